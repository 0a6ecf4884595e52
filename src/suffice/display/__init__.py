"""Summaries, plots and pages, made from plain arrays and dictionaries."""
