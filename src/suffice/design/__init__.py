"""From labelled simulation to categories, templates and files that a fit can run."""
