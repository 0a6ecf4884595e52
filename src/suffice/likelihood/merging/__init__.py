"""Merging the adjacent bins of a model, in all its channels together."""
