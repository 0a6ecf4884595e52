"""The binning engine: information, the search over labels and the search over rules."""
