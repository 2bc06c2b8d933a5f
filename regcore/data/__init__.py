"""Grids, series, and the files that hold them."""
