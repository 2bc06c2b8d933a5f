"""What this package offers to the registry."""

from pathlib import Path

from regcore import Entry, hookimpl, presets_in


@hookimpl
def regcore_entries() -> list[Entry]:
    return [
        Entry(
            "solver",
            "elastix",
            "regcore_elastix.solver:Elastix",
            "elastix, pairwise or groupwise, with any of its parameters (extra `elastix`).",
        ),
        *presets_in(Path(__file__).parent / "presets"),
    ]
