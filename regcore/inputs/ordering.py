"""Putting several inputs in order as one series, and choosing its reference frame."""

import re
from collections.abc import Sequence

import attrs
import numpy as np

from regcore.data.series import Series, check_size
from regcore.errors import InputError
from regcore.inputs.sources import Source, name_of

_BRIGHTEST = "the brightest. For labels drawn on another, run with --reference N."


def in_frame_order(inputs: Sequence[Source]) -> Sequence[Source]:
    """A shell expands `frame*.nii` to 1, 10, 2; such files go by their numbers. Any other order is the user's."""
    pieces = [re.split(r"(\d+)", name_of(source, "")) for source in inputs]
    if len(inputs) < 3 or len({tuple(parts[::2]) for parts in pieces}) > 1:
        return inputs
    numbers = [parts[1::2] for parts in pieces]
    # Locales differ on whether 1 comes before or after 10.
    if numbers not in (sorted(numbers), sorted(numbers, key=lambda texts: [text + "~" for text in texts])):
        return inputs
    return [inputs[index] for index in sorted(range(len(inputs)), key=lambda index: list(map(int, numbers[index])))]


def joined(parts: list[Series]) -> Series:
    """One series of all the parts' frames, in order, with the facts that they all have."""
    frames = [frame for part in parts for frame in part.frames]
    check_size("the joined input", [sum(frame.size for frame in frames) // len(frames)], len(frames))
    forms = [{(name, np.shape(values)[1:]) for name, values in part.facts.items()} for part in parts]
    shared = sorted(name for name, _ in set.intersection(*forms))
    lost = sorted({name for part in parts for name in part.facts} - set(shared))
    notes = [note for part in parts for note in part.notes]
    notes += [f"Only some inputs have {' and '.join(lost)}, so none is used."] if lost else []
    return Series(
        frames=frames,
        grids=tuple(grid for part in parts for grid in part.grids),
        facts={name: np.concatenate([part.facts[name] for part in parts]) for name in shared},
        notes=tuple(dict.fromkeys(notes)),
    )


def with_reference(series: Series, choice: int | str) -> Series:
    if choice == "first":
        return series
    frame = int(np.argmax([frame.mean() for frame in series.frames])) if isinstance(choice, str) else choice
    if not 0 <= frame < len(series):
        raise InputError(f"reference frame {frame} is out of range: the frames are 0 to {len(series) - 1}")
    notes = [note for note in series.notes if frame == series.reference or not note.endswith(_BRIGHTEST)]
    notes += [f"The reference is frame {frame}, {_BRIGHTEST}"] if frame and choice == "brightest" else []
    return attrs.evolve(series, reference=frame, notes=tuple(notes))
