"""Checks a model's file before its library follows the indices in it, which none of them checks in full."""
