"""Evasion of tree ensembles, on a grid of cells that hides each library's rules from the search."""
