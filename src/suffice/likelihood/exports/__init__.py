"""Templates in the formats of fitting programs."""
