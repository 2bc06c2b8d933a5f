"""Reading the cases to train on, with the label files that lie beside each."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from regcore import Array, InputError, Series, Spec, read_image, read_series


def read_case(spec: Spec, source: str | Path | Series, label_names: Sequence[str], index: int) -> Series:
    """One input. Each of `label_names` is `NAME` or `FRAME=NAME`, a path from the folder that holds the input."""
    name = f"input {index}" if isinstance(source, Series) else source
    if len(case := read_image(source, spec.readers)) < 2:
        raise InputError(f"each input is one case of several frames, and {name} has 1; label files go to --labels")
    try:
        if not label_names or isinstance(source, Series):
            return read_series(spec, [case], reference=None if case.labels is None else case.reference)
        drawn = _drawn(spec, case, Path(source).parent, label_names)
        labels = np.zeros((*case.grid.shape, len(case)), np.int16)
        for frame, values in drawn.items():
            labels[..., frame] = values
        return read_series(spec, [case], labels=labels, reference=min(drawn))
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _drawn(spec: Spec, case: Series, folder: Path, label_names: Sequence[str]) -> dict[int, Array]:
    drawn: dict[int, Array] = {}
    for text in label_names:
        number, equals, rest = text.partition("=")
        frame, file = (int(number), rest) if equals and number.strip().isdecimal() else (None, text)
        read = read_series(spec, [case], labels=folder / file, reference=frame)
        assert read.labels is not None
        found = {read.reference: read.labels.values, **read.labels.other_frames}
        if twice := sorted(found.keys() & drawn.keys()):
            raise InputError(f"two label files are for frame {twice[0]}; give each its own, as in --labels 9={file}")
        drawn |= found
    return drawn
