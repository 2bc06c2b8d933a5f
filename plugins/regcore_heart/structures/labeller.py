"""Naming the left ventricle's wall and cavity and the right ventricle, whatever their numbers."""

from __future__ import annotations

from collections.abc import Iterable

import attrs
import numpy as np

from regcore import Array, Grid, InputError, Series, component, option
from regcore_heart.size import heart_scale
from regcore_heart.structures.contact import border_share, is_within_wall
from regcore_heart.structures.fit import LabelFit
from regcore_heart.structures.shells import Shell, find_shell
from regcore_standard.numerics.boxes import bounding_box

_NAMED = ("wall", "cavity", "right_ventricle")
MAX_LABELS = 128

_NOTE = "Labels: "
_CLEARLY_MORE_CLOSED = 0.08
_CAVITY_FILLS = 0.4
_NESTED_SHELL_FILLS = 0.1
_SEPTUM_SHARE_OF_RAYS = 0.06
_SMALLEST_RIGHT_VENTRICLE = 0.1  # of the wall's volume; a smaller neighbour is a scar or a marker
_WALLED_IN = 0.7  # of its outline; the septum is at most half of the right ventricle's
_WRAPS = 0.95  # of the rays; a right ventricle that hugs the wall stops up to about 0.8

Values = int | tuple[int, ...] | None


@component
class Heart:
    """The wall is the label that is a ring or a U, the cavity fills it, and the right ventricle lies against it.

    Options come first, then names that the file gives, then the shapes.
    """

    wall: Values = option(default=None, help="The left ventricular wall's value, or a list of values to merge.")
    cavity: Values = option(default=None, help="The left ventricular cavity's value, or a list of values to merge.")
    right_ventricle: Values = option(default=None, help="The right ventricle's value, or a list; 0 for none.")

    def problems(self) -> list[str]:
        values = [value for listed in self._stated().values() for value in set(listed) if value]
        return [f"label {value} is given to two structures" for value in set(values) if values.count(value) > 1]

    def name_labels(self, series: Series) -> Series:
        labels = series.labels
        assert labels is not None
        if labels.automatic:
            return series
        values = labels.values
        present = np.unique(values[values != 0]).tolist()
        if not present:
            raise InputError("the labels are empty: every voxel is 0")
        if len(present) > MAX_LABELS:
            raise InputError(f"the labels hold {len(present):,} different values, like an image; give a mask")
        held = self._held(present)
        values, stated = _merged(values, held), {name: (*own, 0)[0] for name, own in held.items()}
        others = {frame: _merged(own, held) for frame, own in labels.other_frames.items()}
        present = np.unique(values[values != 0]).tolist()
        free = set(present) - set(stated.values())
        known = {name: value for name, value in labels.names.items() if value in free} | stated
        found = _by_shape(values, series.grid, present, known)
        names = {name: value for name, value in (found | known).items() if value}
        notes = [note for note in series.notes if not note.startswith(_NOTE)]
        return attrs.evolve(
            series,
            labels=attrs.evolve(labels, values=values, names=names, other_frames=others),
            notes=(*notes, _describe(names, found, present)),
        )

    def frame_of(self, series: Series) -> int:
        wall = series.mask("wall")
        return LabelFit(series).frame() if wall is not None and wall.any() else series.reference

    def _stated(self) -> dict[str, tuple[int, ...]]:
        given = {name: getattr(self, name) for name in _NAMED}
        return {name: (v,) if isinstance(v, int) else v for name, v in given.items() if v not in (None, ())}

    def _held(self, present: list[int]) -> dict[str, list[int]]:
        """Each option's values, with one that the reference frame holds first."""
        for name, listed in self._stated().items():
            if any(listed) and not set(listed) & set(present):
                raise InputError(f"labels.{name} is {_listed(listed)}, but the labels hold only {_listed(present)}")
        return {name: sorted(filter(None, own), key=lambda v: v not in present) for name, own in self._stated().items()}


def _merged(values: Array, held: dict[str, list[int]]) -> Array:
    for own in held.values():
        if len(own) > 1:
            values = np.where(np.isin(values, own), own[0], values)
    return values


def _by_shape(values: Array, grid: Grid, present: list[int], known: dict[str, int]) -> dict[str, int]:
    """The structures that are not yet known."""
    free = [value for value in present if value not in known.values()]
    if not free or known.get("wall") == 0:
        return {}
    values = values[bounding_box(values)]
    as_in_adult = grid.spacing / heart_scale(values != 0, grid)
    across = grid.slices_first if grid.ndim == 3 else [grid.slice_axis]
    for axis in across:
        slices, spacing = np.ascontiguousarray(np.moveaxis(values, axis, 0)), np.delete(as_in_adult, axis)
        candidates = [known["wall"]] if "wall" in known else free
        if shells := [shell for value in candidates if (shell := find_shell(slices, spacing, value))]:
            wall = _left_ventricle(shells)
            found = {"wall": wall.label} | _neighbours(wall, slices, spacing, free, known)
            return {name: value for name, value in found.items() if name not in known}
    if "wall" in known:
        return {}
    raise InputError(
        f"the labels ({_listed(present)}) show no ventricular wall: none is a ring or a U. A cavity alone is not "
        "enough, so draw the myocardium. If the wall is there, name it, as in --set labels.wall=2, or "
        "--set 'labels.wall=[2,4]' if it has several values. A map of AHA segments goes to --segments."
    )


def _left_ventricle(shells: list[Shell]) -> Shell:
    """Not a pericardium, which holds another shell, nor the right ventricle's wall, which is more open."""
    inner = [
        shell
        for shell in shells
        if all(shell.inside.get(other.label, 0) < _NESTED_SHELL_FILLS for other in shells if other is not shell)
    ]
    best, *others = sorted(inner or shells, key=lambda shell: -shell.closure)
    if others and best.closure - others[0].closure < _CLEARLY_MORE_CLOSED:
        raise InputError(
            f"labels {_listed(sorted([best.label, others[0].label]))} are both rings or Us, so either may be the "
            f"left ventricular wall; name it, as in --set labels.wall={best.label}"
        )
    return best


def _neighbours(wall: Shell, slices: Array, spacing: Array, free: list[int], known: dict[str, int]) -> dict[str, int]:
    found = {}
    filling = next((value for value in wall.inside if value in free), None)
    if filling is not None and wall.inside[filling] > _CAVITY_FILLS:
        found["cavity"] = filling
    smallest = _SMALLEST_RIGHT_VENTRICLE * np.count_nonzero(slices == wall.label)
    cavity = known.get("cavity") or found.get("cavity")
    shares = {0: 0.0}
    for value in set(free) - {wall.label, *found.values()}:
        if np.count_nonzero(slices == value) <= smallest or _wraps(find_shell(slices, spacing, value), wall):
            continue
        if border_share(slices, value, wall.label) < _WALLED_IN:
            if not (cavity and is_within_wall(slices, spacing, value, wall.label, cavity)):
                shares[value] = wall.behind.get(value, 0.0)
        elif "wall" not in known and value not in wall.inside:
            raise InputError(
                f"label {wall.label} also surrounds label {value}. If it holds the walls of both ventricles, give the "
                f"left one a value of its own. If {value} is part of the wall, merge them with "
                f"--set 'labels.wall=[{wall.label},{value}]'"
            )
    best = max(shares, key=shares.__getitem__)
    if shares.pop(best) > max([_SEPTUM_SHARE_OF_RAYS, *(2 * share for share in shares.values())]):
        found["right_ventricle"] = best
    return found


def _wraps(outer: Shell | None, inner: Shell) -> bool:
    """As a pericardium does the wall."""
    return outer is not None and outer.closure > _WRAPS and outer.inside.get(inner.label, 0) >= _NESTED_SHELL_FILLS


def _describe(names: dict[str, int], found: dict[str, int], present: list[int]) -> str:
    parts = [
        f"{names[name]} is the {name.replace('_', ' ')} ({'by its shape' if name in found else 'as named'})"
        for name in _NAMED
        if name in names
    ]
    text = f"{_NOTE}{', '.join(parts) or 'no structure is named'}."
    if unused := [value for value in present if value not in names.values()]:
        text += f" Not measured: {_listed(unused)}; labels.wall, .cavity and .right_ventricle can name or merge them."
    return text


def _listed(values: Iterable[int]) -> str:
    return ", ".join(map(str, values))
