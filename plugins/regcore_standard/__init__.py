"""General models, losses, regularizers, solvers and file formats."""
