"""What this package offers to the registry."""

from pathlib import Path

from regcore import Entry, hookimpl, presets_in
from regcore_cine import analysis, network, phantoms, tracking, views


@hookimpl
def regcore_entries() -> list[Entry]:
    return [
        *analysis.ENTRIES,
        *network.ENTRIES,
        *phantoms.ENTRIES,
        *tracking.ENTRIES,
        *views.ENTRIES,
        *presets_in(Path(__file__).parent / "presets"),
    ]
