"""elastix as a solver."""
