"""All that is known of a series before its pixels are read. Every fault in the headers is found here."""

from collections.abc import Iterator

import attrs

from regcore import Array, InputError, check_size

from .bvalues import SequenceOptions, gradient_table
from .choice import Choice
from .diffusion import arrange_encodings
from .folder import Folder
from .mapping import arrange_preparations, preparation_table
from .phases import arrange_phases, frame_times_ms
from .pixels import philips_gains
from .preparations import times_of_one
from .scans import Scan
from .slices import ScanSlice, StackGeometry, ordered_slices, place
from .wording import listed


@attrs.frozen(kw_only=True, eq=False)
class Arrangement:
    slices: list[ScanSlice]
    """Each with one image for every frame."""
    stack: StackGeometry
    times_ms: Array | None
    facts: dict[str, Array]
    notes: list[str]

    @property
    def frames(self) -> int:
        return len(self.slices[0].images)


def arrange(folder: Folder, choice: Choice, options: SequenceOptions, *, to_map: bool = False) -> Arrangement:
    """With `to_map`, a scan of any kind is read as a mapping scan is."""
    scan = choice.scan
    slices = ordered_slices(scan, choice.slices)
    _check_size(scan, slices, 1)
    require_undamaged(folder, scan, slices, whole=choice.slices is None)
    if scan.kind == "diffusion":
        _check_size(
            scan, slices, max(len(one.images) for one in slices)
        )  # Matching encodings is quadratic in the frames.
        slices, notes = arrange_encodings(scan, slices)
        facts, corrections = gradient_table(scan, slices, options, folder.images)
        times_ms, notes = None, notes + corrections
    elif scan.kind == "mapping" or (to_map and scan.kind != "volume"):
        slices, notes = arrange_preparations(scan, slices)
        _check_size(scan, slices, len(slices[0].images))
        facts, listing = preparation_table(scan, slices)
        times_ms, notes = None, notes + listing
    else:
        slices, notes = arrange_phases(scan, slices)
        _check_size(scan, slices, len(slices[0].images))
        # A volume to map is one of several inputs.
        facts, times_ms = times_of_one(slices[0].images[0]) if to_map else {}, frame_times_ms(scan, slices)
        if scan.kind == "cine" and times_ms is not None and len(slices) > 1:
            notes.append("Frame times are the slices' mean trigger times.")
    stack = place(slices, scan.key)
    if moved := [one.index for one in slices if not all(map(stack.fits, one.images))]:
        notes.append(f"Resampled in plane, because the field of view differs from the stack's: slice {listed(moved)}.")
    if philips_gains([image for one in slices for image in one.images]):
        notes.append("Philips' private scale slope varies between images, and has been divided out.")
    if slices[0].images[0].monochrome1:
        notes.append("The images are stored with their grey scale reversed (MONOCHROME1), which has been undone.")
    if scan.main.coil:
        notes.append("The images are those of a single coil.")
    notes += _numbering_gaps(folder, scan)
    return Arrangement(slices=slices, stack=stack, times_ms=times_ms, facts=facts, notes=notes)


def _numbering_gaps(folder: Folder, scan: Scan) -> Iterator[str]:
    """Losses that only instance numbers show. They are no fault: people delete spoilt diffusion frames."""
    for series in scan.numbers:
        present = {file.instance for file in folder.files if file.series == series}
        numbers = range(min(present), max(present) + 1)
        if len(present) < len(numbers) < 2 * len(present):  # Sparser numbers were never consecutive.
            missing = listed(number for number in numbers if number not in present)
            yield f"Series {series} is missing instance {missing}; unless that is meant, export it again."


def _check_size(scan: Scan, slices: list[ScanSlice], frames: int) -> None:
    for fov, stored in {(p.fov, p.stored_shape) for one in slices for p in one.images}:
        check_size(f"scan {scan.key}", (*fov.shape, len(slices)), frames)
        check_size(f"scan {scan.key}", stored, 1)


def require_undamaged(folder: Folder, scan: Scan, slices: list[ScanSlice], *, whole: bool) -> None:
    used = {image.file for one in slices for image in one.images}
    damaged = [file for file in folder.files if file.damage and file in used]
    damaged += [file for file in folder.unplaced if whole and file.series in scan.numbers]
    if damaged:
        raise InputError(folder.describe_damage(damaged))
