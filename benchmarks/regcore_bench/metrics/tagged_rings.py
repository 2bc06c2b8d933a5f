"""Narrowing and twist of rings of landmarks, such as those that observers have followed in tagged images."""

from __future__ import annotations

import numpy as np

from regcore import Array, component, option
from regcore_bench.protocols import Outcome, Scores
from regcore_heart.wall.geometry import in_plane
from regcore_standard.formats.points import read_points


@component
class TaggedRings:
    """At end-systole, within the slices' plane and from each ring's own centre, as means over the observers.

    A landmark's label is its observer's name, a hyphen, and its own name.

    `ring_narrowing_error` is the worst ring's error of narrowing, in points. `ring_twist_deg` is the apical ring's turn
    against the basal one's, and `tagged_twist_deg` is the true turn.
    """

    rings: tuple[tuple[str, ...], ...] = option(help="The landmarks' own names in each ring, from base to apex.")

    def score(self, outcome: Outcome) -> Scores:
        case, frame = outcome.case, outcome.case.scored_frame
        if not {"landmarks", "moved_landmarks"} <= set(case.truth):
            return {}
        start, true = read_points(case.truth["landmarks"]), read_points(case.truth["moved_landmarks"])
        observers = sorted({label.rpartition("-")[0] for label in start.labels})
        rings = [[[f"{observer}-{name}" for name in ring] for observer in observers] for ring in self.rings]
        kept = np.asarray(true.frames) == frame

        def spokes(labels: Array, points: Array) -> list[Array]:
            flat = dict(zip(labels, in_plane(points, case.series.grid.normal), strict=True))
            each = [np.array([[flat[label] for label in own] for own in ring]) for ring in rings]
            return [ring - ring.mean(axis=1, keepdims=True) for ring in each]

        def change(moved: list[Array]) -> tuple[Array, float]:
            pairs = list(zip(spokes(np.array(start.labels), start.positions), moved, strict=True))
            narrowing = [100 * (1 - np.abs(b).mean(axis=1) / np.abs(a).mean(axis=1)).mean() for a, b in pairs]
            turns = [np.angle(b / a, deg=True).mean() for a, b in pairs]
            return np.array(narrowing), turns[-1] - turns[0]

        narrowing, twist = change(spokes(np.array(start.labels), outcome.move(start.positions, [frame])[0]))
        tagged, tagged_twist = change(spokes(np.array(true.labels)[kept], true.positions[kept]))
        return {
            "ring_narrowing_error": np.abs(narrowing - tagged).max(),
            "ring_twist_deg": twist * np.sign(tagged_twist),
            "tagged_twist_deg": abs(tagged_twist),
        }
