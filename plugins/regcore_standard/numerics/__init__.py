"""Smoothing, pyramids, splines, sampling and determinants, once for all plugins."""
