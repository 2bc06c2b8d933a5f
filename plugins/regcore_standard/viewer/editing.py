"""How an analysis lets a reader correct it in `regcore review`: its views offer tools, and it takes the edits."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Protocol, runtime_checkable

import attrs

from regcore import Array, Labels, Study


@attrs.frozen(eq=False)
class Tool:
    """One kind of edit in a `View`.

    A `press` is a button. A `point` is a button and then a click in the image. With `draw`, the reader clicks along
    each of `lines` in turn. A `drag` has no button, and moves the lines of the outlines in `group`.
    """

    name: str
    label: str
    kind: Literal["press", "point", "draw", "drag"] = "press"
    places: Collection[tuple[int | None, int | None]] = attrs.field(default=((None, None),), kw_only=True)
    """The (frame, slice) of each image that it is offered in, where None means all."""
    key: str = attrs.field(default="", kw_only=True)
    """A letter that neither the viewer nor the review has taken."""
    group: str = attrs.field(default="", kw_only=True)
    """The outlines that it works on. While it is in use, they alone are shown."""
    lines: Sequence[str] = attrs.field(default=(), kw_only=True)
    closed: bool = attrs.field(default=True, kw_only=True)
    """Whether drawn lines are loops."""
    hint: str = attrs.field(default="", kw_only=True)


@attrs.frozen(eq=False, kw_only=True)
class Edit:
    """A use of the tool of that name."""

    tool: str
    series: str
    frame: int
    slice: int
    point: Array | None = None
    """(3,) in RAS millimetres."""
    lines: Mapping[str, Sequence[Array]] = attrs.field(factory=dict)
    """By name, (N, 2) lines as in `Paths`: those that were drawn, or all of the group in which one was dragged."""
    changed: Collection[str] = ()
    """Which of them are new."""


@attrs.frozen(eq=False, kw_only=True)
class Change:
    """What to give `regcore.analyze`."""

    options: Mapping[str, Any] = attrs.field(factory=dict)
    """The analysis's own, by dotted name."""
    labels: Labels | None = None
    """For the series that was edited."""
    run_again: bool = False
    """Whether the registration was made without something that it needs, and is made again at once."""


@runtime_checkable
class TakesEdits(Protocol):
    """Optional for an analysis whose views have tools."""

    def change_for(self, edit: Edit, study: Study) -> Change | None:
        """None for another's tool. `study` is as it is stored. The reader is shown any `InputError`."""
