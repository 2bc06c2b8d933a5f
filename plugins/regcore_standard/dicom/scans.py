"""Scans: the things that can be read as one series of frames.

A scan is one subseries, or several that belong together: the slices of a stack, a slice's rescans, a
diffusion scan's repetitions.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import attrs
import numpy as np

from .images import Image
from .preparations import varying_times
from .stacks import separate_stacks
from .subseries import FEWEST_MAPPING_TIMES, SAME_CARDIAC_PHASE_MS, Kind, Subseries, by_position, find_subseries
from .wording import printable

PARALLEL_DEGREES = 2.0
SAME_ECHO_MS = 0.5


@attrs.frozen(kw_only=True, eq=False)
class Scan:
    key: str
    """What `inspect` prints and the `series` option takes."""
    parts: list[Subseries]

    @property
    def main(self) -> Subseries:
        """The subseries that the others were matched to."""
        return self.parts[0]

    @cached_property
    def kind(self) -> Kind:
        if self.main.kind == "volume" and len(self.parts) >= FEWEST_MAPPING_TIMES:  # Each time may be a series.
            times = varying_times(min(self.slices, key=len)).values()
            if any(len(set(each)) == len(self.parts) for each in times):
                return "mapping"
        return self.main.kind

    @property
    def content(self) -> str:
        """Its kind, and what sets it apart from plain images."""
        contrast = self.main.contrast
        traits = {
            "STEAM": self.main.steam,
            "derived": contrast.derived,
            "tagged": contrast.tagged,
            contrast.component: contrast.component != "magnitude",
            f"echo {contrast.echo}": contrast.echo > 1 or self.main.echo,
            f"coil {printable(contrast.coil)}": contrast.coil,
            f"at {self.main.trigger_ms:.0f} ms": self.kind == "diffusion" and self.main.trigger_ms,
        }
        return ", ".join([self.kind, *(trait for trait, holds in traits.items() if holds)])

    @cached_property
    def images(self) -> list[Image]:
        return [image for part in self.parts for image in part.images]

    @cached_property
    def numbers(self) -> list[int]:
        return sorted({part.file.series for part in self.parts})

    @cached_property
    def slices(self) -> list[list[Image]]:
        return by_position(self.images, self.main.fov.axes[2])


def find_scans(images: Sequence[Image]) -> list[Scan]:
    """The scans among some images, in order of series number, each with a key of its own."""
    groups = [
        stack
        for parts in join(find_subseries(images))
        for stack in (separate_stacks(parts) if parts[0].kind == "cine" else [parts])
    ]
    groups.sort(key=lambda parts: (min(part.file.series for part in parts), _tiebreak(parts[0])))
    stems = [_key_for(parts) for parts in groups]
    total, so_far = Counter(stems), Counter[str]()
    scans = []
    for stem, parts in zip(stems, groups, strict=True):
        so_far[stem] += 1
        scans.append(Scan(key=stem if total[stem] == 1 else f"{stem}.{so_far[stem]}", parts=parts))
    return scans


def _key_for(parts: Sequence[Subseries]) -> str:
    numbers = [part.file.series for part in parts]
    return f"{min(numbers)}" if min(numbers) == max(numbers) else f"{min(numbers)}-{max(numbers)}"


def join(parts: Iterable[Subseries]) -> list[list[Subseries]]:
    """Group the parts that could make one scan."""
    families: dict[tuple[object, ...], list[list[Subseries]]] = defaultdict(list)
    for part in sorted(parts, key=lambda part: (-len(part.slices), part.file.series, _tiebreak(part))):
        named = part.file.description if part.kind in {"volume", "time series", "mapping"} else ""
        groups = families[part.study, part.contrast, part.kind, named]
        if group := next((group for group in groups if _belongs(part, group[0])), None):
            group.append(part)
        else:
            groups.append([part])
    # A cine slice that has lost all its frames but one must be missed, not taken for a still image.
    return [
        apart
        for groups in families.values()
        for group in groups
        if not _adopted(group, families.get((group[0].study, group[0].contrast, "cine", ""), []))
        for apart in _without_repeated_maps(group)
    ]


def _without_repeated_maps(parts: list[Subseries]) -> list[list[Subseries]]:
    """A slice that is mapped again is no rescan: a contrast agent may have been given in between."""
    if parts[0].kind != "mapping":
        return [parts]
    firsts = [images[0] for part in parts for images in part.slices]
    return [parts] if len(by_position(firsts, parts[0].fov.axes[2])) == len(firsts) else [[part] for part in parts]


def _adopted(still: list[Subseries], cines: list[list[Subseries]]) -> bool:
    """Add single gated images to the cine scan whose field of view they share, if there is one."""
    main = still[0]
    if Scan(key="", parts=still).kind != "volume" or len(main.images) > 1 or main.images[0].trigger_ms is None:
        return False
    for cine in cines:
        if main.fov.matches(cine[0].fov):
            cine.extend(still)
            return True
    return False


def _belongs(part: Subseries, main: Subseries) -> bool:
    same_fov = part.fov.matches(main.fov)
    if part.kind == "diffusion":
        shift = main.fov.axes[:2] @ np.subtract(part.images[0].origin, main.images[0].origin)
        return (
            same_fov
            and (len(main.slices) == 1 or np.abs(shift).max() < min(main.fov.spacing))
            and part.steam == main.steam
            and abs(part.images[0].echo_ms - main.images[0].echo_ms) < SAME_ECHO_MS
            and abs(part.trigger_ms - main.trigger_ms) < SAME_CARDIAC_PHASE_MS
        )
    if part.kind == "cine":
        # An operator may widen the field of view of one slice, or swap its phase direction.
        return part.fov.degrees_from(main.fov.axes[2]) < PARALLEL_DEGREES
    return same_fov and len(main.slices) == 1


def _tiebreak(part: Subseries) -> tuple[object, ...]:
    """An order for parts of one series number that owes nothing to file names."""
    first = min((image.instance, image.frame, image.origin) for image in part.images)
    return part.study, part.contrast.component != "magnitude", first, str(part.contrast), part.file.series_uid
