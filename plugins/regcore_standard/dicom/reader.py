"""The `dicom` reader."""

import math
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, cast

import attrs
import numpy as np

from regcore import InputError, Series, Study, check_size, component, option

from .arrangement import Arrangement, arrange
from .bvalues import PLAUSIBLE_RR_MS, PulseSequence, SequenceOptions
from .choice import Choice, Content, choose
from .folder import Folder, read_files, read_folder
from .pixels import read_pixels
from .scans import Scan, find_scans
from .search import MAX_FILES, is_dicom, walk
from .study import as_series, companions
from .wording import counted, listed

_KEY = r"\d{1,5}(-\d{1,5})?(\.\d\d?)?"
_NUMBERS_ONLY = re.compile(rf"({_KEY}(, ?{_KEY})*)?(:\d+(-\d+)?)?")


@component
class DicomReader:
    """One scan from a DICOM file, or from anywhere under a folder; or as a study, with the scans that go with it.

    Diffusion has the facts `bvalue` and `direction` and, where known, `trigger_time_ms` and `rr_interval_ms`;
    `scan` numbers the DICOM series that were joined. If the headers cannot tell STEAM from spin echo,
    `bvalue_if_steam` has the b-values that STEAM would have. In a study, cine has `body_surface_area_m2` where height
    and weight are stated; they themselves are not kept. Mapping has the times that differ between its frames, such as
    `inversion_time_ms`. A scan whose positions cannot be compared with the main one's has `other_frame_of_reference`.

    The inversion time is the first of these that differs between the frames: (0018,0082), (0018,9079), Philips'
    (2005,1572), Siemens' (0021,1189), Philips' (2001,101B), and `TI` or `TIeff` in the image comments. Trigger times
    serve instead if the headers show an inversion recovery, the description names a T1 method, or they cluster as
    MOLLI's do. The comments also give `TS` and `T2 prep. duration`. The echo time is (0018,9082) or (0018,0081).
    """

    content: Content = option(default="auto", help="What to look for. `auto` prefers cine, diffusion, then mapping.")
    series: str | int = option(
        default="",
        help="The scan to read: a key that `inspect` prints, series numbers (`7` or `7,9-12`) or a subfolder's "
        "name. Add `:2` or `:0-5` for some of its slices. Empty picks the short-axis stack, "
        "and in a study the scans that go with it.",
    )
    sequence: PulseSequence = option(
        default="auto", help="Whether diffusion b-values get the STEAM corrections. `auto` goes by the headers."
    )
    spoiler_s_mm2: float | None = option(
        default=None,
        at_least=0,
        at_most=1000,
        help="STEAM's true weighting at the nominal b = 0, in place of the headers'.",
    )

    assumed_rr_ms: float | None = option(
        default=None,
        at_least=PLAUSIBLE_RR_MS[0],
        at_most=PLAUSIBLE_RR_MS[1],
        help="The R–R interval that STEAM's nominal b-values assume. Without it, the headers' or else 1000.",
    )

    def accepts(self, path: Path) -> bool:
        return any(map(is_dicom, islice(walk(path), MAX_FILES)))

    def read(self, path: Path) -> Series:
        return self._read(read_folder(Path(path)))

    def read_all(self, paths: Sequence[Path]) -> Series:
        """One scan from files that a shell has listed. Their headers order them, and their names do not."""
        return self._read(read_files(paths))

    def read_study(self, paths: Sequence[Path]) -> Study:
        """The chosen scan as the main series and, unless `series` names it, the other views, slices and phases."""
        folder = read_folder(Path(paths[0])) if len(paths) == 1 else read_files(paths)
        scans = find_scans(folder.images)
        choice = self.choose(folder, scans)
        parts, used, notes = as_series(folder, choice, self._options), [choice.scan], []
        main = next(iter(parts))
        for scan in companions(scans, choice.scan) if self.series == "" else []:
            try:
                parts |= as_series(folder, Choice(scan, ""), self._options)
            except InputError:  # Its message may name files.
                notes.append(f"Left out {scan.kind} scan {scan.key}, which has a fault; `regcore inspect` names it.")
            used.append(scan)
        if choice.scan.kind == "diffusion" and len(parts) > 1:  # none is preferred to the others
            parts = {name: (attrs.evolve(own, reason=""), arranged) for name, (own, arranged) in parts.items()}
        check_size("the study", [sum(math.prod(one.stack.grid.shape) * one.frames for _, one in parts.values())], 1)
        series = {name: _series(folder, *part) for name, part in parts.items()}
        if choice.scan.kind == "cine" and (area := choice.scan.main.file.body_surface_area_m2):
            for name, one in series.items():
                series[name] = attrs.evolve(one, facts={"body_surface_area_m2": np.full(len(one), area)})
        for name, (own, _) in parts.items():
            if _frames_of_reference(own) - _frames_of_reference(choice) and _frames_of_reference(choice):
                elsewhere = {"other_frame_of_reference": np.ones(len(series[name]), bool)}
                series[name] = attrs.evolve(series[name], facts={**series[name].facts, **elsewhere})
        return Study(series=series, main=main, notes=(*notes, *_what_was_not(folder, scans, used)))

    @property
    def _options(self) -> SequenceOptions:
        return SequenceOptions(
            sequence=self.sequence, spoiler_s_mm2=self.spoiler_s_mm2, assumed_rr_ms=self.assumed_rr_ms
        )

    def _read(self, folder: Folder) -> Series:
        scans = find_scans(folder.images)
        choice = self.choose(folder, scans)
        arranged = arrange(folder, choice, self._options, to_map=self.content == "mapping")
        return _series(folder, choice, arranged, _what_was_not(folder, scans, [choice.scan]))

    def choose(self, folder: Folder, scans: list[Scan]) -> Choice:
        """The scan that these options pick among a folder's."""
        if mixed := folder.mixed_patients():
            raise InputError(mixed)
        if not scans:
            raise InputError(folder.describe_damage(folder.unplaced))
        choice = choose(scans, self.content, str(self.series))
        if lost := folder.may_have_lost(choice.scan, asked=self.series != ""):
            raise InputError(folder.describe_damage(lost) + ", or remove it")
        return choice

    def published(self) -> "DicomReader":
        """As a result records it. A subfolder's name or a description may be the patient's, so only numbers stay."""
        return self if _NUMBERS_ONLY.fullmatch(str(self.series)) else attrs.evolve(cast(Any, self), series="(withheld)")


def _series(folder: Folder, choice: Choice, arranged: Arrangement, left_out: Sequence[str] = ()) -> Series:
    if len(arranged.slices) > 1 and (count := len(_frames_of_reference(choice))) > 1:
        moved = f"Its images have {count} frames of reference. If the patient was moved, its slices are out of place."
        left_out = (moved, *left_out)
    return Series.on_grid(
        read_pixels(folder, arranged.slices, arranged.stack),
        arranged.stack.grid,
        times_s=None if arranged.times_ms is None else arranged.times_ms / 1000,
        facts=arranged.facts,
        notes=(_what_was_read(choice, arranged), *left_out, *arranged.notes),
    )


def _frames_of_reference(choice: Choice) -> set[str]:
    """Positions can be compared only within one (PS3.3 C.7.4.1)."""
    return {image.file.frame_of_reference_uid for image in choice.scan.images} - {""}


def _what_was_read(choice: Choice, arranged: Arrangement) -> str:
    slices = counted(len(arranged.slices), "slice")
    if choice.slices is not None:
        slices += f" ({listed(choice.slices)} of {len(choice.scan.slices)})"
    if len(arranged.slices) > 1:
        slices += f" {arranged.stack.grid.spacing[2]:.4g} mm apart"
    frames = counted(arranged.frames, "frame")
    if "trigger_time_ms" in arranged.facts:
        frames += f" at {np.median(arranged.facts['trigger_time_ms']):.0f} ms after the R wave"
    numbers = {p.file.series for one in arranged.slices for p in one.images} if choice.slices else choice.scan.numbers
    joined = f" from {len(numbers)} series" if len(numbers) > 1 else ""
    because = f", because {choice.reason}" if choice.reason else ""
    return f"Read DICOM scan {choice.scan.key}{joined}, {slices} × {frames}{because}."


def _what_was_not(folder: Folder, scans: list[Scan], used: list[Scan]) -> list[str]:
    notes, mains = [], {scan.main for scan in used}
    for kind in dict.fromkeys([used[0].kind, "cine", "diffusion"]):
        if others := [scan.key for scan in scans if scan.kind == kind and mains.isdisjoint(scan.parts)]:
            notes.append(f"Other {kind} scans, which --series picks: {listed(others)}.")
    if damaged := [file for file in folder.files if file.damage]:
        series = listed(file.series or "unknown" for file in damaged)
        notes.append(
            f"Left out {counted(len(damaged), 'damaged file')} of series {series}; `regcore inspect` names them."
        )
    if folder.strays:
        notes.append(f"Left out {counted(folder.strays, 'file')} without a grey DICOM image.")
    if folder.copies:
        notes.append(f"Left out {counted(folder.copies, 'duplicate file')}.")
    return notes
