"""How an objective is lowered."""

from regcore import Entry

ENTRIES = [
    Entry("minimiser", "lbfgs", f"{__name__}.lbfgs:LBFGS", "Limited-memory BFGS, for fixed samples."),
]
