"""A network that predicts the wall's motion, having learnt from simulated motion of real images."""

from regcore import Entry

ENTRIES = [
    Entry("solver", "motion-unet", f"{__name__}.solver:MotionUNet", "Predicts the wall's motion in a short-axis cine."),
    Entry("model", "plane-windows", f"{__name__}.field:PlaneWindows", "What `motion-unet` predicts."),
]
