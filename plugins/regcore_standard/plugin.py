"""What this package offers to the registry."""

from pathlib import Path

from regcore import Entry, hookimpl, presets_in
from regcore_standard import alignment, anatomy, dicom, formats, models, objectives, solvers


@hookimpl
def regcore_entries() -> list[Entry]:
    return [
        *alignment.ENTRIES,
        *anatomy.ENTRIES,
        *dicom.ENTRIES,
        *formats.ENTRIES,
        *models.ENTRIES,
        *objectives.ENTRIES,
        *solvers.ENTRIES,
        *presets_in(Path(__file__).parent / "presets"),
    ]
