"""The public binning verbs. They turn arrays, frames, paths and Dask collections into sources."""
