"""Each vendor's way of stating a b-value and a gradient direction.

The private tags and the vendors' own frames are those that dcm2niix documents
(Li et al. 2016, J Neurosci Methods 264:47). Public elements come first, except for United Imaging.
"""

import math
import re

import attrs
import numpy as np

from .header import Header
from .images import UNWEIGHTED_S_MM2, Encoding, FieldOfView, Vector

_NUMBER = r"[-+]?(?:\d{1,9}(?:\.\d*)?|\.\d+)"
_UNIT = r"(?:[(\[][^)\]]*[)\]])?"
_SPOILER = re.compile(rf"bspoil\w*\s*{_UNIT}\s*[=:]?\s*({_NUMBER})", re.IGNORECASE)
_ASSUMED_RR = re.compile(rf"(?<![a-z])r-?r[a-z_ ]*{_UNIT}\s*[=:]?\s*(\d{{3,4}}(?:\.\d+)?)", re.IGNORECASE)
_CANON = re.compile(rf"b=\s*{_NUMBER}\s*\(\s*({_NUMBER}),\s*({_NUMBER}),\s*({_NUMBER})\s*\)")
_SPIN_ECHO = re.compile(r"(?<![a-z])(?:se|mcse|m2se|m0?1?2|spin.?echo)(?![a-z\d])", re.IGNORECASE)
_LONGEST_COMMENT = 1024
_HIGHEST_BVALUE = 100_000.0
_OFF_AXIS_SHARE = 0.2
"""Of a b-matrix's largest eigenvalue: imaging gradients add less than this to the other two."""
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
    from nibabel.nicom import csareader  # late, as it warns on import, and the callers silence warnings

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
    comments = " ".join(f"{header.text('ImageComments')} {header.text('FrameComments')}".split())[:_LONGEST_COMMENT]
    stated = _stated(header, vendor, fov, declared, comments)
    if not any(stated.direction or ()):
        stated = _from_b_matrix(header, stated)
    bvalue, gradient = stated.bvalue, stated.direction or ()
    # GE and Philips write b = 0 into every image, cine included.
    gated_b0 = bvalue is not None and "EP" in readout and header.integer("CardiacNumberOfImages") < 2
    if not (declared or bvalue or gated_b0 or (any(gradient) and bvalue is not None)):
        return None
    length = math.hypot(*gradient)
    direction = tuple(x / length for x in gradient) if length > 1e-3 else None
    names = " ".join(map(header.text, ("SequenceName", "PulseSequenceName", "ProtocolName")))
    spoiler = _SPOILER.search(comments)
    assumed_rr = spoiler and _ASSUMED_RR.search(comments)
    return attrs.evolve(
        stated,
        direction=direction,
        trace=bool(kinds & _MAPS)
        or header.text("DiffusionDirectionality") == "ISOTROPIC"
        or ((bvalue or 0) > UNWEIGHTED_S_MM2 and direction is None and not stated.fault),
        steam="bspoil" in comments.lower() or "steam" in names.lower(),
        spin_echo=bool(_SPIN_ECHO.search(names)),
        spoiler=float(spoiler[1]) if spoiler and 0 <= float(spoiler[1]) < _HIGHEST_BVALUE else None,
        assumed_rr_ms=float(assumed_rr[1]) if assumed_rr else None,
        fault=stated.fault if 0 <= (bvalue or 0) < _HIGHEST_BVALUE else f"state a b-value of {bvalue:g} s/mm²",
    )


def _stated(header: Header, vendor: str, fov: FieldOfView, declared: bool, comments: str) -> Encoding:
    bvalue = header.number("DiffusionBValue")
    gradient = header.numbers("DiffusionGradientOrientation", 3)
    if vendor == "uih":
        # The private b-value is the one applied, and the public direction ignores the slice's rotation.
        own = header.numbers("UIHGradient", 3)
        gradient = tuple(np.array(own) @ fov.axes) if own else gradient
        bvalue = header.number("UIHBValue", "DiffusionBValue")
    elif bvalue is not None and any(gradient or ()):
        pass
    elif vendor == "siemens":
        bvalue = header.number("SiemensBValue", "DiffusionBValue")
        gradient = header.numbers("SiemensGradient", 3) or gradient
        if declared and bvalue is None:
            bvalue = (siemens_csa(header, "B_value") or (None,))[0]
        if bvalue and gradient is None:
            gradient = siemens_csa(header, "DiffusionGradientDirection", 3)
    elif vendor == "philips":
        bvalue = header.number("DiffusionBValue", "PhilipsBValue")
        gradient = _three(header, "PhilipsGradient") or gradient
    elif vendor == "ge":
        bvalue = header.number("GEBValue", "DiffusionBValue")
        bvalue = bvalue and bvalue % 1e9  # Some software versions add 10⁹.
        # Other sequences keep unrelated user variables in the direction's elements.
        if bvalue and (own := _three(header, "GEGradient")) and (length := math.hypot(*own)):
            inner_shell = 0.03 < length < 0.97
            return _from_logical_axes(bvalue * length**2 if inner_shell else bvalue, own, header, fov)
    elif vendor == "canon" and (found := _CANON.search(comments)):
        phase, frequency, through = map(float, found.groups())
        return _from_logical_axes(bvalue, (frequency, phase, through), header, fov)
    return Encoding(bvalue=bvalue, direction=gradient)


def _from_b_matrix(header: Header, stated: Encoding) -> Encoding:
    """B = b g gᵀ in the patient's frame: g is its principal eigenvector, and b its trace unless b is stated."""
    public = (header.numbers(f"DiffusionBValue{axes}") or () for axes in ("XX", "XY", "XZ", "YY", "YZ", "ZZ"))
    upper = header.numbers("SiemensBMatrix", 6) or sum(public, ())
    if len(upper) < 6:
        return stated
    values, vectors = np.linalg.eigh(np.array(upper)[[[0, 1, 2], [1, 3, 4], [2, 4, 5]]])
    bvalue = float(values.sum()) if stated.bvalue is None else stated.bvalue
    if bvalue and np.abs(values[:2]).max() < _OFF_AXIS_SHARE * values[2]:
        return Encoding(bvalue=bvalue, direction=tuple(vectors[:, 2]))
    harmless = bvalue <= UNWEIGHTED_S_MM2 or values[0] >= (1 - _OFF_AXIS_SHARE) * values[2]  # Unweighted, or a trace.
    return Encoding(bvalue=bvalue, fault="" if harmless else "state a b-matrix (0018,9601) that is of no one direction")


def _three(header: Header, name: str) -> Vector | None:
    found = tuple(value for axis in range(3) for value in header.numbers(f"{name}{axis}") or ())
    return found if len(found) == 3 else None


def _from_logical_axes(bvalue: float | None, gradient: Vector, header: Header, fov: FieldOfView) -> Encoding:
    """GE's and Canon's (frequency, phase, slice) components in LPS."""
    frequency, phase, through = gradient
    plane = ("sagittal", "coronal", "axial")[np.abs(fov.axes[2]).argmax()]
    phase = -phase if plane == "coronal" else phase
    axis = header.text("InPlanePhaseEncodingDirection")[:3]
    along_image = {"COL": (frequency, phase, -through), "ROW": (phase, -frequency, -through)}.get(axis)
    if along_image is None:
        fault = "lack the phase-encoding direction (0018,1312), on which this vendor's gradient directions depend"
        return Encoding(bvalue=bvalue, fault=fault if any(gradient) else "")
    unproven = {
        f"a plane nearest to {plane}": plane != "axial",
        "phase encoding along rows": axis == "ROW",
        "a patient not head first and supine": header.text("PatientPosition") not in {"", "HFS"},
    }
    caution = " and ".join(case for case, holds in unproven.items() if holds)
    return Encoding(bvalue=bvalue, direction=tuple(np.array(along_image) @ fov.axes), caution=caution)
