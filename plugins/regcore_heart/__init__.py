"""What cine and diffusion share: the structures of the heart, its segmenter and the coordinates of its wall."""
