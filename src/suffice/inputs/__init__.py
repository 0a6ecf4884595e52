"""The door: from whatever a caller passes to checked rows, with the role of every column."""
