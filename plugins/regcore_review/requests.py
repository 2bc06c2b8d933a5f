"""What a page asks of the server."""

from typing import Literal

import numpy as np

from regcore import InputError, Result, component, option
from regcore_standard.viewer import Document, Edit

_FURTHEST_VOXEL = 1e5


@component
class Request:
    action: Literal["start", "edit", "undo", "track", "reset", "accept", "exclude", "undecide"]
    revision: str = option(help="That of the result and the decision which the page shows.")
    reason: str = ""
    tool: tuple[int, ...] = option(default=(), at_least=0, help="Its viewer's place, its view's and its own.")
    frame: int = option(default=0, at_least=0)
    slice: int = option(default=0, at_least=0)
    voxel: tuple[float, ...] = ()
    lines: tuple[tuple[tuple[float, ...], ...], ...] = option(default=(), help="For each of the tool's: x, y, x, y …")
    changed: tuple[str, ...] = ()

    def edit(self, document: Document, result: Result) -> Edit:
        """It must be one that the document offers."""
        try:
            viewer, place, own = self.tool
            tool = (view := document["viewers"][viewer]["views"][place])["tools"][own]
            named = zip(tool["lines"], self.lines, strict=True)
            lines = {name: [np.reshape(line, (-1, 2)) for line in each] for name, each in named}
        except (LookupError, ValueError) as error:
            raise InputError("the page has no such tool") from error
        offered = any(frame in (None, self.frame) and index in (None, self.slice) for frame, index in tool["places"])
        if not offered or self.frame >= len(view["times"]) or all(self.slice != n["index"] for n in view["slices"]):
            raise InputError("that tool is not offered in this image")
        drawn = [line for each in lines.values() for line in each]
        if (
            len(self.voxel) != 3 * (tool["kind"] == "point")
            or bool(lines) != bool(self.changed)
            or not all(lines.get(name) for name in self.changed)
            or not all(len(line) > 1 and np.abs(line).max() < _FURTHEST_VOXEL for line in drawn)
        ):
            raise InputError("the points do not suit the tool")
        series = view["series"] or result.main
        return Edit(
            tool=tool["name"],
            series=series,
            frame=self.frame,
            slice=self.slice,
            point=result.of(series).grid.to_world(np.array(self.voxel)) if self.voxel else None,
            lines=lines,
            changed=self.changed,
        )
