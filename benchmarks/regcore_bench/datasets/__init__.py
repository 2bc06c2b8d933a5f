"""Where cases come from: the user's folders, two public downloads, and simulations."""

from regcore import Entry

ENTRIES = [
    Entry("dataset", name, f"{__name__}.{target}", summary)
    for name, target, summary in [
        ("folders", "folders:Folders", "Cases under --data, one folder each."),
        ("spoilt", "spoilt:Spoilt", "Cases under --data, with a fault put into their labels or frames."),
        ("acdc-download", "acdc:Acdc", "ACDC as it is published."),
        ("stacom-download", "stacom:Stacom", "The STACOM 2011 motion challenge as it is published."),
        ("ring", "ring:RingPair", "WarpPINN's simulated 2D ring."),
        ("ventricle", "ventricles:Ventricles", "Simulated cine stacks with known motion and strain."),
        ("known-motion", "known_motion:KnownMotion", "Simulated beats of your own end-diastolic stacks."),
        ("diffusion", "diffusion:SimulatedSlices", "Simulated diffusion slices with known motion and tensors."),
    ]
]
