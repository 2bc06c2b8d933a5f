"""What this package offers to the registry."""

from pathlib import Path

from regcore import Entry, hookimpl, presets_in
from regcore_standard import (
    alignment,
    dicom,
    formats,
    learning,
    losses,
    minimisers,
    models,
    regularizers,
    samplers,
    solvers,
)


@hookimpl
def regcore_entries() -> list[Entry]:
    return [
        *alignment.ENTRIES,
        *dicom.ENTRIES,
        *formats.ENTRIES,
        *learning.ENTRIES,
        *models.ENTRIES,
        *losses.ENTRIES,
        *minimisers.ENTRIES,
        *regularizers.ENTRIES,
        *samplers.ENTRIES,
        *solvers.ENTRIES,
        *presets_in(Path(__file__).parent / "presets"),
    ]
