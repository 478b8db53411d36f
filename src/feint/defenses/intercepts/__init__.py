"""Adds a constant to each class's margin, in a model's own numbers, so that it stays its library's plain model."""
