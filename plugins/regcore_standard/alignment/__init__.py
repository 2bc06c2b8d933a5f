"""How well any registration aligned its frames, with no labels needed."""

from regcore import Entry

ENTRIES = [
    Entry("analysis", "alignment", f"{__name__}.analysis:Alignment", "Views before and after, the Jacobian and folds."),
]
