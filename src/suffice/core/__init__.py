"""What every layer shares: errors, validation, row blocks, compilation and safe writes."""
