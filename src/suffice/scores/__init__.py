"""From what people have (a model, varied weights, a classifier or an outcome) to named scores."""
