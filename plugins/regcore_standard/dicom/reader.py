"""The `dicom` reader."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from regcore import InputError, Series, component, option

from .arrangement import Arrangement, arrange
from .choice import Choice, Content, choose
from .diffusion import PulseSequence
from .folder import Folder, read_files, read_folder
from .pixels import read_pixels
from .scans import Scan, find_scans
from .search import MAX_FILES, is_dicom, walk
from .wording import counted, listed


@component
class DicomReader:
    """One scan from a DICOM file, or from anywhere under a folder."""

    content: Content = option(default="auto", help="What to look for. `auto` prefers cine, then diffusion.")
    series: str | int = option(
        default="",
        help="The scan to read: a key that `inspect` prints, series numbers (`7` or `7,9-12`) or a subfolder's "
        "name. Add `:2` or `:0-5` for some of its slices. Empty picks the short-axis stack.",
    )
    sequence: PulseSequence = option(
        default="auto", help="Whether diffusion b-values get the STEAM corrections. `auto` goes by the headers."
    )
    spoiler_s_mm2: float | None = option(
        default=None, at_least=0, help="STEAM's true weighting at the nominal b = 0, in place of the headers'."
    )

    def accepts(self, path: Path) -> bool:
        return any(map(is_dicom, islice(walk(path), MAX_FILES)))

    def read(self, path: Path) -> Series:
        return self._read(read_folder(Path(path)))

    def read_all(self, paths: Sequence[Path]) -> Series:
        """One scan from files that a shell has listed. Their headers order them, and their names do not."""
        return self._read(read_files(paths))

    def _read(self, folder: Folder) -> Series:
        scans = find_scans(folder.images)
        choice = self.choose(folder, scans)
        arranged = arrange(folder, choice, self.sequence, self.spoiler_s_mm2)
        return Series.on_grid(
            read_pixels(folder, arranged.slices, arranged.stack),
            arranged.stack.grid,
            times_s=None if arranged.times_ms is None else arranged.times_ms / 1000,
            facts=arranged.facts,
            notes=(_what_was_read(choice, arranged), *_what_was_not(folder, scans, choice), *arranged.notes),
        )

    def choose(self, folder: Folder, scans: list[Scan]) -> Choice:
        """The scan that these options pick among a folder's."""
        if mixed := folder.mixed_patients():
            raise InputError(mixed)
        # A file that was cut off in its header may be any slice, unless its series is known to be another.
        readable = {number for scan in scans for number in scan.numbers}
        lost = [
            file
            for file in folder.unplaced
            if not file.series or (file.series not in readable and self.series == "" and "truncated" in file.damage)
        ]
        if lost or not scans:
            raise InputError(folder.describe_damage(lost or folder.unplaced) + ", or remove it")
        return choose(scans, self.content, str(self.series))


def _what_was_read(choice: Choice, arranged: Arrangement) -> str:
    slices = counted(len(arranged.slices), "slice")
    if choice.slices is not None:
        slices += f" ({listed(choice.slices)} of {len(choice.scan.slices)})"
    if len(arranged.slices) > 1:
        slices += f" {arranged.stack.grid.spacing[2]:.4g} mm apart"
    joined = f" from {len(choice.scan.numbers)} series" if len(choice.scan.numbers) > 1 else ""
    return (
        f"Read DICOM scan {choice.scan.key}{joined}, {slices} × {counted(arranged.frames, 'frame')}, "
        f"because {choice.reason}."
    )


def _what_was_not(folder: Folder, scans: list[Scan], choice: Choice) -> list[str]:
    notes = []
    for kind in dict.fromkeys([choice.scan.kind, "cine", "diffusion"]):
        if others := [scan.key for scan in scans if scan.kind == kind and choice.scan.main not in scan.parts]:
            notes.append(f"Other {kind} scans, which --series picks: {listed(others)}.")
    if folder.strays:
        notes.append(f"Left out {counted(folder.strays, 'file')} without a grey DICOM image.")
    if folder.copies:
        notes.append(f"Left out {counted(folder.copies, 'duplicate file')}.")
    return notes
