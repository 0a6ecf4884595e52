"""A binned fit: its model, its figures, the merging of its bins, and pyhf and Combine in and out."""
