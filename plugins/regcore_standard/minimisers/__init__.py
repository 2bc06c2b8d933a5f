"""How an objective is lowered."""

from regcore import Entry

ENTRIES = [
    Entry("minimiser", "adam", f"{__name__}.adam:Adam", "Adam, for samples that change at each step."),
    Entry("minimiser", "soap", f"{__name__}.soap:Soap", "Adam along each layer's principal axes, for networks."),
    Entry("minimiser", "lbfgs", f"{__name__}.lbfgs:LBFGS", "Limited-memory BFGS, for fixed samples."),
]
