"""What this plugin offers. Listing imports this module, so it imports nothing heavy."""

from pathlib import Path

from regcore import Entry, hookimpl, presets_in

REGCORE_API = 1


@hookimpl
def regcore_entries() -> list[Entry]:
    return [
        Entry("loss", "tukey", "regcore_tukey.loss:Tukey", "Tukey's biweight, which ignores large differences."),
        Entry("metric", "largest-move", "regcore_tukey.metric:LargestMove", "The longest displacement."),
        *presets_in(Path(__file__).parent / "presets"),
    ]
