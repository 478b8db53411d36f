"""Evasion of linear models."""
