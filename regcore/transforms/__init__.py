"""Transforms: their composition, and points and images moved through them."""
