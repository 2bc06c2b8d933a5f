"""Each vendor's way of stating a b-value and a gradient direction.

The private tags and the vendors' own frames are those that dcm2niix documents
(Li et al. 2016, J Neurosci Methods 264:47).
"""

import math
import re

import numpy as np

from .header import Header
from .images import UNWEIGHTED_S_MM2, Encoding, FieldOfView, Vector

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)"
_UNIT = r"(?:[(\[][^)\]]*[)\]])?"
_SPOILER = re.compile(rf"bspoil\w*\s*{_UNIT}\s*[=:]?\s*({_NUMBER})", re.IGNORECASE)
_ASSUMED_RR = re.compile(rf"(?<![a-z])r-?r[a-z_ ]*{_UNIT}\s*[=:]?\s*(\d{{3,4}}(?:\.\d+)?)", re.IGNORECASE)
_CANON = re.compile(rf"b=\s*{_NUMBER}\s*\(\s*({_NUMBER}),\s*({_NUMBER}),\s*({_NUMBER})\s*\)")
_MAPS = {"ADC", "EADC", "ADC MAP", "FA", "COLFA", "TRACEW", "ISOTROPIC", "TENSOR", "TENSOR_B0"}
_VENDORS = {
    "siemens": re.compile("SIEMENS"),
    "ge": re.compile(r"^GE\b|GEMS"),
    "philips": re.compile("PHILIPS"),
    "uih": re.compile("UIH|UNITED IMAGING"),
    "canon": re.compile("CANON|TOSHIBA"),
}


def vendor_of(header: Header) -> str:
    """Name the vendor, by its private elements where an anonymiser has removed its name."""
    names = header.text("Manufacturer").upper(), header.creators
    return next((vendor for name in names for vendor, pattern in _VENDORS.items() if pattern.search(name)), "")


def siemens_csa(header: Header, name: str, count: int = 1) -> Vector | None:
    """Return numbers from the CSA image header of Siemens' classic files; None if an anonymiser has spoilt it."""
    from nibabel.nicom import csareader

    try:
        values = csareader.read(header.values("SiemensCSA")[0])["tags"][name]["items"]
        return tuple(float(values[n]) for n in range(count))
    except Exception:  # nibabel's parser has no one exception for corrupt bytes.
        return None


def read_encoding(header: Header, vendor: str, fov: FieldOfView, kinds: set[str]) -> Encoding | None:
    """Return an image's diffusion weighting, or None when it is no diffusion image.

    `kinds` holds the values of its image type. The direction is a unit vector in LPS.
    """
    declared = "DIFFUSION" in kinds
    readout = header.text("ScanningSequence").split("\\")
    if "GR" in readout and not (declared or header.number("DiffusionBValue")):
        return None  # Gradient echoes may keep other things in the private elements.
    bvalue, gradient = _stated(header, vendor, fov, declared)
    # GE and Philips write b = 0 into every image, cine included.
    gated_b0 = bvalue is not None and "EP" in readout and header.integer("CardiacNumberOfImages") < 2
    if not (declared or bvalue or gated_b0 or (gradient and any(gradient) and bvalue is not None)):
        return None
    length = math.hypot(*gradient) if gradient else 0.0
    direction = tuple(x / length for x in gradient) if gradient and length > 1e-3 else None
    comments = f"{header.text('ImageComments')} {header.text('FrameComments')}"
    names = " ".join(map(header.text, ("SequenceName", "PulseSequenceName", "ProtocolName")))
    spoiler = _SPOILER.search(comments)
    assumed_rr = spoiler and _ASSUMED_RR.search(comments)
    return Encoding(
        bvalue=bvalue,
        direction=direction,
        trace=bool(kinds & _MAPS)
        or header.text("DiffusionDirectionality") == "ISOTROPIC"
        or ((bvalue or 0) > UNWEIGHTED_S_MM2 and direction is None),
        steam="bspoil" in comments.lower() or "steam" in names.lower(),
        spoiler=float(spoiler[1]) if spoiler else None,
        assumed_rr_ms=float(assumed_rr[1]) if assumed_rr else None,
    )


def _stated(header: Header, vendor: str, fov: FieldOfView, declared: bool) -> tuple[float | None, Vector | None]:
    bvalue = header.number("DiffusionBValue")
    gradient = header.numbers("DiffusionGradientOrientation", 3)
    if bvalue is not None and gradient is not None and any(gradient):
        return bvalue, gradient
    if vendor == "siemens":
        bvalue = header.number("SiemensBValue", "DiffusionBValue")
        gradient = header.numbers("SiemensGradient", 3)
        if declared and bvalue is None:
            bvalue = (siemens_csa(header, "B_value") or (None,))[0]
        if bvalue and gradient is None:
            gradient = siemens_csa(header, "DiffusionGradientDirection", 3)
    elif vendor == "philips":
        bvalue = header.number("DiffusionBValue", "PhilipsBValue")
        gradient = _three(header, "PhilipsGradient")
    elif vendor == "uih":
        bvalue = header.number("UIHBValue", "DiffusionBValue")
        if own := header.numbers("UIHGradient", 3):
            gradient = tuple(np.array(own) @ fov.axes)
    elif vendor == "ge":
        bvalue = header.number("GEBValue", "DiffusionBValue")
        bvalue = bvalue and bvalue % 1e9  # Some software versions add 10⁹.
        # Other sequences keep unrelated user variables in the direction's elements.
        if bvalue and (own := _three(header, "GEGradient")):
            gradient = _from_logical_axes(own, header, fov)
            if 0.03 < (length := math.hypot(*own)) < 0.97:  # An inner shell.
                bvalue *= length**2
    elif vendor == "canon" and (found := _CANON.search(header.text("ImageComments"))):
        phase, frequency, through = map(float, found.groups())
        gradient = _from_logical_axes((frequency, phase, through), header, fov)
    return bvalue, gradient


def _three(header: Header, name: str) -> Vector | None:
    found = tuple(value for axis in range(3) for value in header.numbers(f"{name}{axis}") or ())
    return found if len(found) == 3 else None


def _from_logical_axes(gradient: Vector, header: Header, fov: FieldOfView) -> Vector | None:
    """Turn (frequency, phase, slice) components into LPS; None if the phase axis is unknown."""
    frequency, phase, through = gradient
    if np.abs(fov.axes[2]).argmax() == 1:  # Nearest to coronal.
        phase = -phase
    along_image = {
        "COL": (frequency, phase, -through),
        "ROW": (phase, -frequency, -through),
    }.get(header.text("InPlanePhaseEncodingDirection")[:3])
    return None if along_image is None else tuple(np.array(along_image) @ fov.axes)
