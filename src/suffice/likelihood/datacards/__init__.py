"""Combine datacards: reading them, their likelihood, and merging the bins of their shapes."""
