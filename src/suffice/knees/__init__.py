"""Where a curve stops paying off, or why there is no such point. `docs/knee-method.md` gives the method."""
