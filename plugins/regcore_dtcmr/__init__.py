"""Motion correction, tensors and helix angles for cardiac diffusion MRI."""
