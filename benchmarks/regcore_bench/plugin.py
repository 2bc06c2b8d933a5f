"""What this package offers to the registry."""

from pathlib import Path

from regcore import Entry, hookimpl, presets_in
from regcore_bench import datasets, metrics


@hookimpl
def regcore_entries() -> list[Entry]:
    return [
        Entry("command", "bench", "regcore_bench.command:bench", "Score pipelines on a suite of cases."),
        Entry("solver", "ants", "regcore_bench.peers.syn:SyN", "ANTs SyN, pairwise (extra `ants`)."),
        Entry("solver", "demons", "regcore_bench.peers.demons:Demons", "SimpleITK demons, pairwise (extra `demons`)."),
        *datasets.ENTRIES,
        *metrics.ENTRIES,
        *presets_in(Path(__file__).parent / "presets"),
        *presets_in(Path(__file__).parent / "suites", "suite"),
    ]
