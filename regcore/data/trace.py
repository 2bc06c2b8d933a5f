"""What the report shows of the registration itself: each preprocessor's output and the loss curves."""

from __future__ import annotations

import json
from pathlib import Path

import attrs
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from regcore.data.grid import Array
from regcore.data.series import Series
from regcore.errors import InputError

_FRAMES_SHOWN = 6


def preview(series: Series) -> Array:
    """A uint8 strip of the middle slice of the reference frame and of a few others."""
    others = [index for index in range(len(series)) if index != series.reference]
    shown = [series.reference, *others[:: -(-len(others) // (_FRAMES_SHOWN - 1))]]
    tiles = []
    for index in shown:
        axis = series.grids[index].slice_axis
        tiles.append(series.frames[index].take(series.grids[index].shape[axis] // 2, axis).T)
    height = max(len(tile) for tile in tiles)
    strip = np.hstack([np.pad(tile, ((0, height - len(tile)), (0, 0)), "minimum") for tile in tiles])
    return np.ascontiguousarray(np.interp(strip, np.percentile(strip, (0.5, 99.5)), (0, 255)), dtype=np.uint8)


@attrs.frozen(eq=False)
class Trace:
    previews: dict[str, Array]
    losses: dict[str, Array]
    seconds: float = 0.0
    notes: tuple[str, ...] = ()
    """The context's, when the last stage ended. These two go into the summary, and not into the trace's file."""

    def save(self, path: Path) -> None:
        arrays = {f"previews/{name}": strip for name, strip in self.previews.items()}
        arrays |= {f"losses/{name}": curve for name, curve in self.losses.items()}
        path.write_bytes(save(arrays, metadata={"order": json.dumps(list(arrays))}))

    @classmethod
    def load(cls, path: Path) -> Trace:
        trace = cls({}, {})
        try:
            with safe_open(path, "np") as file:
                for key in json.loads(file.metadata()["order"]):
                    part, name = key.split("/", 1)
                    (trace.previews if part == "previews" else trace.losses)[name] = file.get_tensor(key)
        except (OSError, SafetensorError) as error:
            raise InputError(f"{path} is missing or damaged: {error}") from error
        return trace
