"""The structures that a pipeline found, against the drawn ones."""

from __future__ import annotations

from regcore import component
from regcore_bench.protocols import Outcome, Scores
from regcore_heart.structures import STRUCTURES
from regcore_standard.numerics.overlap import dice


@component
class FoundLabels:
    """Dice of a segmenter's structures in the reference frame, where the pipeline had no labels. None found is 0.

    The scores are `found_dice_wall`, `found_dice_cavity` and `found_dice_right_ventricle`.
    """

    def score(self, outcome: Outcome) -> Scores:
        result = outcome.result
        if result is None or not any(name.startswith("segmenter:") for name in result.summary["components"]):
            return {}
        found = result.series
        if found.labels is not None and not found.labels.automatic:
            return {}
        masks = {name: (outcome.case.series.mask(name), found.mask(name)) for name in STRUCTURES}
        return {
            f"found_dice_{name}": 0.0 if own is None else dice(drawn, own)
            for name, (drawn, own) in masks.items()
            if drawn is not None
        }
