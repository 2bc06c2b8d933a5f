"""Values of DICOM elements. Invalid ones, such as the UIDs that anonymisers leave, raise no objection."""

import math
import struct
from functools import cache

from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import dictionary_VR, tag_for_keyword

from .elements import Elements, Syntax, sequence_items

Key = str | tuple[int, str]
"""A public element's keyword, or a private element's tag and value representation."""

_BINARY = {b"FD": "d", b"FL": "f", b"US": "H", b"SS": "h", b"UL": "I", b"SL": "i"}
_ABSENT = b"UN", b""


@cache
def _resolve(key: Key) -> tuple[int, bytes]:
    if not isinstance(key, str):
        return key[0], key[1].encode()
    tag = tag_for_keyword(key)
    if tag is None:
        raise KeyError(key)
    return tag, dictionary_VR(tag).encode()


class Header:
    """The elements of a file, or of one item of a sequence."""

    def __init__(self, elements: Elements, syntax: Syntax) -> None:
        self._elements, self._syntax = elements, syntax

    def overlaid(self, other: "Header") -> "Header":
        """Return a copy in which the elements of `other` take precedence."""
        return Header(self._elements | other._elements, self._syntax)

    def items(self, key: Key) -> list["Header"]:
        """Return the items of a sequence; none when it is absent."""
        vr, value = self._elements.get(_resolve(key)[0], _ABSENT)
        if value and isinstance(value, bytes):
            value = sequence_items(vr, value, self._syntax)
        return [Header(item, self._syntax) for item in value] if isinstance(value, list) else []

    def raw(self, key: Key) -> bytes:
        """Return an element's bytes; empty when it is absent."""
        value = self._elements.get(_resolve(key)[0], _ABSENT)[1]
        return value if isinstance(value, bytes) else b""

    def text(self, key: Key) -> str:
        """Return a coded string, with backslashes between its values; empty when it is absent."""
        return self.raw(key).decode("latin-1").strip("\0 ")

    def free_text(self, key: Key) -> str:
        """Return a name or description, in the file's character set."""
        if (text := self.text(key)).isascii() and text.isprintable():
            return text
        encodings = convert_encodings(self.text("SpecificCharacterSet").split("\\"))
        return decode_bytes(self.raw(key), encodings, set(b"^")).strip("\0 ")

    def numbers(self, key: Key, count: int = 1) -> tuple[float, ...] | None:
        """Return the first `count` values, or None unless there are that many finite ones."""
        tag, usual_vr = _resolve(key)
        vr, value = self._elements.get(tag, _ABSENT)
        if not value or not isinstance(value, bytes):
            return None
        try:
            if code := _BINARY.get(usual_vr if vr in {b"UN", b"OB"} else vr):
                values = struct.unpack_from(f"{self._syntax.order}{count}{code}", value)
            else:
                values = tuple(map(float, value.rstrip(b"\0").split(b"\\")[:count]))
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
