"""Bins of each feature against an observed outcome, as for a scorecard. docs/outcomes.md has the method."""
