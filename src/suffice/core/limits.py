"""Sizes past which a search is refused."""

MOST_BINS = 1024
MOST_PARAMETERS = 100
