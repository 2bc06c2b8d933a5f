"""Simulated cardiac diffusion slices with known motion and tensors: see `case.simulate`."""
