"""Values of DICOM elements, taken from their bytes.

pydicom parses the file, but its conversion of each value costs more than the parsing, objects to
the invalid UIDs that anonymisers leave, and cannot type a private element in implicit VR.
"""

import math
import struct
from collections.abc import Iterator
from functools import cache

from pydicom import Dataset
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.multival import MultiValue

Key = str | tuple[int, str]
"""A public element's keyword, or a private element's tag and value representation."""

_BINARY = {"FD": "d", "FL": "f", "US": "H", "SS": "h", "UL": "I", "SL": "i"}


@cache
def _resolve(key: Key) -> tuple[int, str]:
    if not isinstance(key, str):
        return key
    tag = tag_for_keyword(key)
    if tag is None:
        raise KeyError(key)
    return tag, dictionary_VR(tag)


class Header:
    """The elements of one image, in one flat namespace."""

    def __init__(self, dataset: Dataset) -> None:
        self._elements: dict[int, DataElement | RawDataElement] = {
            int(element.tag): element for element in dataset.values()
        }

    def overlaid(self, dataset: Dataset) -> "Header":
        """Return a copy in which the elements of `dataset` take precedence."""
        header = Header(dataset)
        header._elements = self._elements | header._elements
        return header

    def raw(self, key: Key) -> bytes:
        """Return an element's bytes; empty when it is absent."""
        element = self._elements.get(_resolve(key)[0])
        return element.value if element is not None and isinstance(element.value, bytes) else b""

    def text(self, key: Key) -> str:
        """Return a coded string, with backslashes between its values; empty when it is absent."""
        element = self._elements.get(_resolve(key)[0])
        value = None if element is None else element.value
        if isinstance(value, bytes):
            return value.decode("latin-1").strip("\0 ")
        if isinstance(value, MultiValue | list):
            return "\\".join(map(str, value))
        return "" if value is None else str(value)

    def numbers(self, key: Key, count: int = 1) -> tuple[float, ...] | None:
        """Return the first `count` values, or None unless there are that many finite ones."""
        tag, vr = _resolve(key)
        element = self._elements.get(tag)
        if element is None:
            return None
        code = _BINARY.get(vr if element.VR in {None, "UN", "OB"} else str(element.VR))
        try:
            if code and isinstance(element.value, bytes):
                order = "<" if getattr(element, "is_little_endian", True) else ">"
                values = struct.unpack_from(f"{order}{count}{code}", element.value)
            else:
                values = tuple(map(float, self.text(key).split("\\")[:count]))
        except (ValueError, struct.error):
            return None
        return values if len(values) == count and all(map(math.isfinite, values)) else None

    def number(self, *keys: Key) -> float | None:
        """Return the first value of the first of these elements that has one."""
        for key in keys:
            if values := self.numbers(key):
                return values[0]
        return None

    def integer(self, *keys: Key) -> int:
        """Return `number` as an integer; 0 when there is none."""
        return int(self.number(*keys) or 0)


def items(dataset: Dataset, key: Key) -> Iterator[Dataset]:
    """Yield the items of a sequence; none when it is absent or cannot be parsed as one."""
    element = dataset.get(_resolve(key)[0])
    if element is not None and element.VR == "SQ":
        yield from element.value
