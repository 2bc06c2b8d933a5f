"""The frames of a diffusion scan, in one order of encodings for all slices."""

from collections.abc import Sequence

import numpy as np

from regcore import Array, InputError

from .images import UNWEIGHTED_S_MM2, Encoding, Image
from .scans import Scan
from .slices import ScanSlice, chronological
from .wording import counted

_UNSTATED = Encoding()


def arrange_encodings(scan: Scan, slices: Sequence[ScanSlice]) -> tuple[list[ScanSlice], list[str]]:
    """Slices whose frames have the same encodings in the same order, without derived images."""
    when = chronological(scan.images)
    kept = [
        ScanSlice(one.index, sorted((p for p in one.images if not encoding_of(p).trace), key=when)) for one in slices
    ]
    dropped = sum(len(one.images) for one in slices) - sum(len(one.images) for one in kept)
    fullest = max(kept, key=lambda one: len(one.images))
    if fault := next(filter(None, (encoding_of(image).fault for one in kept for image in one.images)), ""):
        raise InputError(f"the images of diffusion scan {scan.key} {fault}. Export it again, as the scanner wrote it")
    _require_gradients(scan, fullest.images, dropped)
    matched = [_matched(scan, one, fullest) for one in kept]
    notes = [f"Left out {counted(dropped, 'derived image')} (trace or ADC), which have no gradient direction."]
    notes *= bool(dropped)
    if caution := max(encoding_of(image).caution for image in fullest.images):
        notes.append(
            f"This vendor states gradients in a frame of its own, which is not validated for {caution}. "
            "Check that the helix angle falls from endocardium to epicardium all round the wall."
        )
    return matched, notes


def encoding_of(image: Image) -> Encoding:
    return image.encoding or _UNSTATED  # Canon leaves every diffusion element out of its b = 0 images.


def nominal_table(images: Sequence[Image]) -> Array:
    """(F, 4): the stored b-value and the LPS direction."""
    rows = [(e.bvalue or 0.0, *(e.direction or (0, 0, 0))) for e in map(encoding_of, images)]
    return np.array(rows, dtype=float).reshape(-1, 4)


def _require_gradients(scan: Scan, images: Sequence[Image], dropped: int) -> None:
    remedy = "Anonymisers often remove the private tags that hold them: export it again with those kept"
    encodings = [encoding_of(image) for image in images]
    if any(e.bvalue is None and e.direction for e in encodings) or all(e.bvalue is None for e in encodings):
        raise InputError(f"diffusion scan {scan.key} has images that state no b-value. {remedy}")
    if dropped and not any((e.bvalue or 0) > UNWEIGHTED_S_MM2 for e in encodings):
        raise InputError(f"the weighted images of diffusion scan {scan.key} state no gradient direction. {remedy}")


def _matched(scan: Scan, one: ScanSlice, fullest: ScanSlice) -> ScanSlice:
    """One slice's images in the order of another's encodings; repetitions keep their own order."""
    table = nominal_table(one.images)
    free = np.ones(len(table), dtype=bool)
    order = []
    for frame, (bvalue, *direction) in enumerate(nominal_table(fullest.images)):
        fits = free & np.isclose(table[:, 0], bvalue, rtol=1e-3, atol=1e-4)
        if bvalue > 0:
            fits &= np.abs(table[:, 1:] - direction).max(axis=1) < 5e-3
        if not fits.any():
            raise InputError(
                f"{one} of scan {scan.key} is missing frame {frame} (b = {bvalue:g} s/mm²) of {fullest}: it has "
                f"{len(table)} frames, against {len(fullest.images)}. Export it again, or read one slice "
                f"at a time, as with --series {scan.key}:{one.index}"
            )
        order.append(int(fits.argmax()))
        free[order[-1]] = False
    return ScanSlice(one.index, [one.images[n] for n in order])
