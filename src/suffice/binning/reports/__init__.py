"""Exact figures for any labels, and the results that show them."""
