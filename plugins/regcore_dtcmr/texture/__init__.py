"""The texture-conserving method: PCA, a contrast-swapping VAE and a B-spline U-Net."""

from regcore import Entry

PAPER = (
    "Wang et al., Efficient post-processing of diffusion tensor cardiac magnetic imaging using texture-conserving "
    "deformable registration"
)

ENTRIES = [
    Entry("preprocessor", "pca", f"{__name__}.denoising:PCADenoising", "Groupwise PCA denoising."),
    Entry(
        "preprocessor",
        "contrast-vae",
        f"{__name__}.contrast:ContrastSwap",
        "A VAE that gives every frame the reference frame's contrast.",
    ),
    Entry("model", "unet", f"{__name__}.model:VelocityUNet", "A U-Net that predicts a slice's B-spline velocities."),
]
