"""What a reader can decide about a cine. The decisions are options, so a result keeps them and applies them again."""

from __future__ import annotations

from typing import Literal

import attrs
import numpy as np

from regcore import Array, InputError, Series, component, option
from regcore_cine.analysis.counting import SLICE_CHOICES
from regcore_cine.analysis.cycles import REVERSED
from regcore_cine.end_diastole import PHASES, beats_of
from regcore_heart.ordering import mended
from regcore_heart.wall.septum import INSERTION, MIRRORED

Auto = Literal["auto"]


@component
class Decisions:
    end_diastole: int | Auto = option(default="auto", at_least=0, help="Its frame. By default the fullest.")
    end_systole: int | Auto = option(default="auto", at_least=0, help="Its frame. By default the emptiest.")
    count_at_end_diastole: tuple[int, ...] = option(
        default=(), at_least=0, help="Slices that are in the left ventricle then."
    )
    drop_at_end_diastole: tuple[int, ...] = option(default=(), at_least=0, help="Slices that are not.")
    count_at_end_systole: tuple[int, ...] = option(
        default=(), at_least=0, help="Slices that are in the left ventricle then."
    )
    drop_at_end_systole: tuple[int, ...] = option(default=(), at_least=0, help="Slices that are not.")
    mirror_image: bool | Auto = option(default="auto", help="Whether the images show the heart's mirror image.")
    anterior_insertion_ras_mm: tuple[float, ...] = option(
        default=(),
        help="A point where the right ventricle meets the anterior wall at end-diastole. It places the segments.",
    )
    frames_reversed: bool | Auto = option(default="auto", help="Whether the frames are stored with the last one first.")

    def problems(self) -> list[str]:
        found = [
            f"slice {index} is both counted and dropped at {phase.replace('_', '-')}"
            for phase in PHASES
            for index in set(getattr(self, f"count_at_{phase}")) & set(getattr(self, f"drop_at_{phase}"))
        ]
        if self.end_diastole == self.end_systole != "auto":
            found.append("end_diastole and end_systole cannot be one frame")
        if len(self.anterior_insertion_ras_mm) not in (0, 3):
            found.append("anterior_insertion_ras_mm is a point of three numbers, such as [-12.5, 40, 3]")
        return found

    def prepare(self, series: Series) -> Series:
        """The series in its right order, with the decisions among its facts."""
        count, facts = len(series), dict[str, Array]()
        for name in PHASES:
            if (frame := getattr(self, name)) != "auto":
                if frame >= count:
                    raise InputError(f"{name} is frame {frame}, and the frames are 0 to {count - 1}")
                facts[name] = np.arange(count) == frame
        for name, value in {MIRRORED: self.mirror_image, REVERSED: self.frames_reversed}.items():
            facts |= {} if value == "auto" else {name: np.full(count, value)}
        if self.anterior_insertion_ras_mm:
            facts[INSERTION] = np.tile(self.anterior_insertion_ras_mm, (count, 1))
        series = mended(series)
        series = attrs.evolve(series, facts={**series.facts, **facts})
        return attrs.evolve(series, facts={**series.facts, **self._slice_choices(series)})

    def _slice_choices(self, series: Series) -> dict[str, Array]:
        choices = np.zeros((len(series), series.grid.shape[series.grid.slice_axis]), int)
        for phase, name in enumerate(PHASES):
            for key, choice in {f"count_at_{name}": 1, f"drop_at_{name}": -1}.items():
                if not (slices := list(getattr(self, key))):
                    continue
                if max(slices) >= choices.shape[1]:
                    raise InputError(f"{key} names slice {max(slices)}, and the slices are 0 to {choices.shape[1] - 1}")
                beat = beats_of(series)[0]
                if beat[0] == beat[1] or series.mask("cavity", beat[phase]) is None:
                    raise InputError(f"{key} needs labels of the cavity at end-diastole and at end-systole")
                choices[beat[phase], slices] = choice
        return {SLICE_CHOICES: choices} if choices.any() else {}
