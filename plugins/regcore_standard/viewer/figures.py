"""Which figures a report's sections give, and their names. Nothing is drawn here."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import chain, count

import attrs

from regcore import Film, Picture, Section
from regcore_standard.viewer.items import Bullseye, Chart, View, Viewer
from regcore_standard.viewer.stills import Tile

_MOST_TILES, _MOST_IN_A_ROW, _MAPS_IN_A_ROW = 24, 6, 4
_MOST_FILM_FRAMES = 100
_LONGEST_NAME = 80


@attrs.frozen(eq=False)
class Sheet:
    """Tiles in rows, as one figure."""

    tiles: Sequence[Tile]
    columns: int


@attrs.frozen(eq=False)
class Loop:
    """A row of tiles for each frame, as a film."""

    rows: Sequence[Sequence[Tile]]


Drawable = Picture | Film | Chart | Bullseye | Sheet | Loop


def figures_in(sections: Sequence[Section]) -> dict[str, Drawable]:
    """By the name of their files. Where a report has several viewers of images, the section's title comes first."""
    several = sum(isinstance(item, Viewer) and bool(item.views) for own in sections for item in own.items) > 1
    named: dict[str, Drawable] = {}
    for section in sections:
        for item in section.items:
            found: list[tuple[str, Drawable]] = []
            if isinstance(item, Picture):
                found = [(item.name or section.title, item)]
            elif isinstance(item, Film) and item.pictures:
                found = [(f"{section.title} film", item)]
            elif isinstance(item, Chart):
                found = [(item.title, item)]
            elif isinstance(item, Viewer):
                found = [(f"{section.title} " * several + words, own) for words, own in _of_viewer(item)]
            for words, own in found:
                stem = "-".join(re.findall(r"\w+", words.lower()))[:_LONGEST_NAME] or "figure"
                names = chain([stem], (f"{stem}-{number}" for number in count(2)))
                named[next(name for name in names if name not in named)] = own
    return named


def _of_viewer(viewer: Viewer) -> Iterator[tuple[str, Drawable]]:
    for view in viewer.views:
        yield from ((f"{view.title} {words}", own) for words, own in _of_view(view))
    for item in chain(*viewer.panels.values()):
        if isinstance(item, Chart):
            yield item.title, item
        elif isinstance(item, Bullseye):
            yield f"bullseye {item.scale.label.rsplit(', ', 1)[0]}", item  # without its unit


def _of_view(view: View) -> Iterator[tuple[str, Drawable]]:
    names, middle, first = view.slices, view.middle_slice, view.first_frame
    if len(view.images) > 1:
        tiles = [
            Tile(view, middle, first, name + f", frame {first}" * (view.frame_count > 1), image=name)
            for name in view.images
        ]
        if view.still:
            overlaid = [attrs.evolve(own, label=f"{own.label}, overlaid", against_still=True) for own in tiles]
            tiles = [Tile(view, middle, first, view.still[0], image=view.still[0]), *tiles, *overlaid * view.overlaid]
        yield " and ".join(view.images), Sheet(tiles, len(tiles))
    else:
        for frame, name in (view.key_frames or {first: "slices"}).items():
            yield name, _sheet([Tile(view, index, frame, names[index]) for index in names])
    if view.flagged:
        flagged = [Tile(view, index, frame, f"{names[index]}, frame {frame}") for frame, index in sorted(view.flagged)]
        yield "flagged frames", _sheet(flagged)
    if view.maps:
        under, slices = view.still[0] if view.still else "", spread(view.main_slices, _MOST_IN_A_ROW)
        tiles = [
            Tile(view, index, first if own.frame is None else own.frame, names[index], image=under, map=own)
            for own in view.maps
            for index in slices
        ]
        yield "maps", Sheet(tiles, len(slices) if len(slices) > 1 else min(len(tiles), _MAPS_IN_A_ROW))
    if view.frame_count > 2:
        shown = [
            (index, name) for index in spread(view.main_slices, 3 // len(view.images) or 1) for name in view.images
        ]
        rows = [
            [
                Tile(view, n, frame, f"{name if view.still else names[n]}, frame {frame}", image=name)
                for n, name in shown
            ]
            for frame in spread(range(view.frame_count), _MOST_FILM_FRAMES)
        ]
        yield "film", Loop(rows)


def _sheet(tiles: Sequence[Tile]) -> Sheet:
    tiles = [tiles[place] for place in spread(range(len(tiles)), _MOST_TILES)]
    return Sheet(tiles, -(-len(tiles) // -(-len(tiles) // _MOST_IN_A_ROW)))


def spread(numbers: Sequence[int], most: int) -> list[int]:
    """No more than `most` of them, from the middles of equal parts."""
    parts = min(most, len(numbers))
    return [numbers[(2 * part + 1) * len(numbers) // (2 * parts)] for part in range(parts)]
