"""Rules outlive their fits: each is a small predictor that reads columns by name, and saves and loads."""
