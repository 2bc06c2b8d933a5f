"""Which scan of a folder is read, and why."""

import re
from typing import Literal

import attrs
import numpy as np

from regcore import InputError

from .scans import Scan, join
from .stacks import FEWEST_SLICES
from .subseries import Kind, Subseries
from .wording import counted, listed, quoted

Content = Literal["auto", "cine", "diffusion", "mapping"]

USUAL_LONG_AXIS_LPS = np.array([0.64, -0.61, -0.47]) / np.linalg.norm([0.64, -0.61, -0.47])
"""The left ventricle points left, forwards and down. Every scanner axis is 50° or more from this."""
SHORT_AXIS_DEGREES = 40.0

_NAMED_SHORT_AXIS = re.compile(r"sax|(?<![a-z])sa(?![a-z])|short.?ax", re.IGNORECASE)
_SLICES = re.compile(r"(.*):(\d{1,9})(?:-(\d{1,9}))?")
_PREFERRED: dict[Content, tuple[Kind, ...]] = {
    "auto": ("cine", "diffusion", "mapping", "time series", "volume"),
    "cine": ("cine", "time series", "volume"),
    "diffusion": ("diffusion",),
    "mapping": ("mapping", "time series", "volume"),
}
_ONLY_BY_NAME: dict[Content, Kind] = {"cine": "mapping", "mapping": "cine"}
"""Headers can make one look like the other, so the user has the last word."""


@attrs.frozen
class Choice:
    scan: Scan
    reason: str
    slices: range | None = None
    """The slices asked for, when not all."""


def choose(scans: list[Scan], content: Content, series: str) -> Choice:
    """The scan that `series` names, or else the likeliest of the kind that `content` asks for."""
    wanted, slices = series.strip(), None
    if found := _SLICES.fullmatch(wanted):
        wanted, slices = found[1], range(int(found[2]), int(found[3] or found[2]) + 1)
    if not wanted:
        suitable = _suitable(scans, content, asked=False)
        if suitable[0].main.coil:
            raise InputError(
                f"the images of each coil were exported uncombined: {_menu(suitable)}. "
                "Export the combined images, or name one coil's scan with --series"
            )
        kind = suitable[0].kind
        plainest = len(suitable) < sum(scan.kind == kind for scan in scans)
        return attrs.evolve(_likeliest(suitable, f"plain {kind}" if plainest else kind), slices=slices)
    named = _suitable(_named(scans, wanted), content, asked=True)
    if len(named) > 1:
        raise InputError(
            f"the series asked for make {len(named)} separate scans: {_menu(named)}. Name one with --series"
        )
    return Choice(named[0], "it was asked for", slices)


def _suitable(scans: list[Scan], content: Content, *, asked: bool) -> list[Scan]:
    kinds, present = list(_PREFERRED[content]), {scan.kind for scan in scans}
    if (other := _ONLY_BY_NAME.get(content)) and other in present:
        kinds[-1:] = [other] * asked  # in place of the still images, which are then the localisers
    for kind in kinds:
        if found := [scan for scan in scans if scan.kind == kind]:
            best = min(map(processing, found))
            return [scan for scan in found if processing(scan) == best]
    remedy = "Diffusion scans are read by the dtcmr presets"
    if content == "diffusion" or other in present:
        remedy = "If it is one, " + ("name it with --series" if other else "export it again with its private tags")
    where = "the series asked for" if asked else "the folder"
    raise InputError(f"there is no {content} scan in {where}, only {_menu(scans)}. {remedy}")


def processing(scan: Scan) -> tuple[bool, ...]:
    """Lowest for plain images, which are preferred. Some reconstructions call a cine stack derived."""
    contrast = scan.main.contrast
    return (
        contrast.component != "magnitude",
        contrast.tagged,
        bool(contrast.coil),
        contrast.derived and scan.kind != "cine",
    )


def _likeliest(scans: list[Scan], kind: str) -> Choice:
    if len(scans) == 1:
        return Choice(scans[0], f"it is the only {kind} scan")
    if len(studies := {scan.main.study for scan in scans}) > 1:
        raise InputError(
            f"the folder holds {len(studies)} studies, which may be of different visits or patients: "
            f"{_menu(scans)}. Name one scan with --series, or give each study a folder of its own"
        )
    if scans[0].kind == "mapping":  # Nothing ranks T1 against T2, or before contrast against after.
        raise InputError(
            f"the folder holds {len(scans)} mapping scans: {_menu(scans)}. "
            "Name one with --series; `regcore inspect` describes them"
        )
    among = f"among the {len(scans)} {kind} scans"
    if scans[0].kind != "cine":
        scan = max(reversed(scans), key=lambda scan: (len(scan.images), scan.numbers[-1]))
        tied = sum(len(other.images) == len(scan.images) for other in scans) > 1
        return Choice(scan, f"{among} it {'is the last of those with' if tied else 'has'} the most images")
    stacks = [scan for scan in scans if len(scan.slices) >= FEWEST_SLICES]
    if short_axis := [scan for scan in stacks or scans if _short_axis_evidence(scan)]:
        scan = max(short_axis, key=_merit)
        most = f", and ranks first of the {len(short_axis)} that do" if short_axis[1:] else ""
        what = "stack" if len(scan.slices) > 1 else "view"
        return Choice(scan, f"{among} it looks like the short-axis {what} ({_short_axis_evidence(scan)}){most}")
    if len(stacks) == 1:
        return Choice(stacks[0], f"{among} it is the only stack of parallel slices")
    raise InputError(
        f"none {among} is clearly the short-axis stack: {_menu(scans)}. "
        "Name one with --series; `regcore inspect` describes them"
    )


def _merit(scan: Scan) -> tuple[int, ...]:
    # Balanced cine has a shorter echo time than flow or tagging at the same positions.
    return (
        len(scan.slices),
        not scan.main.contrast.derived,
        -round(scan.images[0].echo_ms),
        -scan.main.contrast.echo,
        scan.numbers[-1],
    )


def _short_axis_evidence(scan: Scan) -> str:
    degrees = scan.main.fov.degrees_from(USUAL_LONG_AXIS_LPS)
    if degrees < SHORT_AXIS_DEGREES:
        return f"its normal is {degrees:.0f}° from the heart's usual long axis"
    return "its description says so" if _NAMED_SHORT_AXIS.search(scan.main.file.description) else ""


def _named(scans: list[Scan], wanted: str) -> list[Scan]:
    if keyed := [scan for scan in scans if scan.key == wanted]:
        return keyed
    parts = _parts_named(scans, wanted)
    if not parts:
        for word in wanted.split(","):
            if not (found := _parts_named(scans, word.strip())):
                raise InputError(
                    f"there is no series {quoted(word.strip())}; the folder holds {_menu(scans)}. --series takes "
                    "one of these keys, a series number, or a subfolder's name"
                )
            parts += [part for part in found if part not in parts]
    known = {frozenset(scan.parts): scan for scan in scans}
    return [known.get(frozenset(group)) or Scan(key=_key_naming(group), parts=group) for group in join(parts)]


def _key_naming(parts: list[Subseries]) -> str:
    """A list of numbers, as a range would take in the series between them."""
    return ",".join(map(str, sorted({part.file.series for part in parts})))


def _parts_named(scans: list[Scan], word: str) -> list[Subseries]:
    parts = [part for scan in scans for part in scan.parts]
    found = [part for scan in scans if scan.key == word for part in scan.parts]
    if not found and (numbers := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", word)):
        found = [part for part in parts if int(numbers[1]) <= part.file.series <= int(numbers[2] or numbers[1])]
    name = word.rstrip("/").casefold()
    return (
        found
        or [part for part in parts if part.file.path.parent.name.casefold() == name]
        or [part for part in parts if name and part.file.description.casefold() == name]
    )


def _menu(scans: list[Scan]) -> str:
    return listed(f"{scan.key} ({scan.content}, {counted(len(scan.slices), 'slice')})" for scan in scans)
