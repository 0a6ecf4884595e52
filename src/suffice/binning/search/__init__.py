"""The searches: over labels, over planes, along an axis, and for proofs."""
