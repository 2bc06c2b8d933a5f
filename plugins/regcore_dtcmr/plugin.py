"""What this package offers to the registry."""

from pathlib import Path

from regcore import Entry, hookimpl, presets_in
from regcore_dtcmr import analysis, motion, segmentation, simulator, study, texture


@hookimpl
def regcore_entries() -> list[Entry]:
    return [
        *analysis.ENTRIES,
        *motion.ENTRIES,
        *segmentation.ENTRIES,
        *simulator.ENTRIES,
        *study.ENTRIES,
        *texture.ENTRIES,
        *presets_in(Path(__file__).parent / "presets"),
    ]
