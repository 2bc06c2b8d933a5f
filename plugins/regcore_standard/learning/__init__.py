"""Networks: one U-Net, one training loop, weights files, and `regcore train`."""

from regcore import Entry

ENTRIES = [Entry("command", "train", f"{__name__}.command:train", "Train a spec's networks on your own cases.")]
