"""pyhf workspaces: reading them, their likelihood, and merging their bins."""
