"""How an outcome is scored. Each metric's docstring defines its scores."""

from regcore import Entry

ENTRIES = [
    Entry("metric", name, f"{__name__}.{target}", summary)
    for name, target, summary in [
        ("landmarks", "landmarks:Landmarks", "Distances from tracked landmarks to the true ones."),
        ("overlap", "overlap:Overlap", "Dice and surface distance against the labels of other frames."),
        ("segmentation", "segmentation:FoundLabels", "Dice of the structures that a pipeline found for itself."),
        (
            "ejection-fraction",
            "ejection_fraction:EjectionFraction",
            "Both ventricles' ejection fractions less the drawn.",
        ),
        ("jacobian", "jacobian:Jacobian", "The wall's change of volume, and folds."),
        ("motion", "motion:MotionMetric", "Distance from the wall's true positions."),
        ("strain", "strain:StrainMetric", "Global strain, and its error where the truth is known."),
        ("regional", "regional:Regional", "Segmental strain, twist and motion against a simulation's truth."),
        ("tagged-rings", "tagged_rings:TaggedRings", "Narrowing and twist of rings of landmarks."),
        ("similarity", "similarity:Similarity", "MSE and SSIM between the reference and a registered frame."),
        (
            "diffusion",
            "diffusion:DiffusionMetric",
            "Helix error, helix profiles, negative eigenvalues and rejected frames.",
        ),
        ("size", "size:Size", "The input's frames and voxels."),
    ]
]
