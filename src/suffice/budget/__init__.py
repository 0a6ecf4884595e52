"""The curve of information against the number of bins, and its reading."""
