"""Sentences, plots and the HTML page, from plain result data alone."""
