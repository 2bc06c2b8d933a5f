"""Step through the data elements of a file (DICOM PS3.5, chapter 7), leaving their values as bytes.

pydicom's own parser takes three times as long, which is too slow for a folder of thousands of files.
"""

import io
import os
import struct
import zlib
from typing import BinaryIO, NamedTuple

from pydicom import uid
from pydicom.valuerep import EXPLICIT_VR_LENGTH_16, EXPLICIT_VR_LENGTH_32

Elements = dict[int, tuple[bytes, "bytes | list[Elements]"]]
"""By tag: the value representation, `UN` where unstated, and the value or a sequence's items."""

UNDEFINED_LENGTH = 0xFFFFFFFF
_ITEM, _SEQUENCE_END = 0xFFFEE000, 0xFFFEE0DD
_PAST_FILE_META = 0x00030000
_TRANSFER_SYNTAX = 0x00020010
_PIXEL_TAGS = (0x7FE00008, 0x7FE00009, 0x7FE00010)
_SHORT = {vr.encode() for vr in EXPLICIT_VR_LENGTH_16}
_LONG = {vr.encode() for vr in EXPLICIT_VR_LENGTH_32}
_OPENING = {order: struct.Struct(f"{order}HHI").unpack for order in "<>"}
_BLANK = bytes(8)
_MAX_INFLATED_BYTES = 2**31


class Syntax(NamedTuple):
    implicit: bool
    order: str
    """`<` for little endian, `>` for big."""


def read_header(stream: BinaryIO) -> tuple[Elements, Syntax, int | None]:
    """The elements before the pixels, and how many bytes of pixels follow.

    That count is None when the file ends sooner. For compressed pixels it is `UNDEFINED_LENGTH`
    when they are all there, and otherwise 0.
    """
    stream.seek(128)
    if stream.read(4) != b"DICM":
        stream.seek(0)
    elements = _elements(stream, Syntax(False, "<"), _PAST_FILE_META)
    stated = elements.get(_TRANSFER_SYNTAX, (b"", b""))[1]
    name = stated.decode("latin-1").strip("\0 ") if isinstance(stated, bytes) else ""
    if name == uid.DeflatedExplicitVRLittleEndian:
        stream = io.BytesIO(zlib.decompressobj(-zlib.MAX_WBITS).decompress(stream.read(), _MAX_INFLATED_BYTES))
    start = stream.tell()
    # Files often state the wrong one of implicit and explicit, so the first element decides.
    syntax = Syntax(stream.read(6)[4:] not in _SHORT | _LONG, ">" if name == uid.ExplicitVRBigEndian else "<")
    stream.seek(start)
    elements |= _elements(stream, syntax, _PIXEL_TAGS[0])
    return elements, syntax, _pixel_bytes(stream, syntax)


def sequence_items(vr: bytes, value: bytes, syntax: Syntax) -> list[Elements]:
    """The items of a sequence that was kept as bytes; none if it is no sequence."""
    return _items(io.BytesIO(value), _within(vr, syntax))


def _elements(stream: BinaryIO, syntax: Syntax, stop_tag: int) -> Elements:
    """Read up to the first tag that is `stop_tag` or higher. A value that is cut off is left out."""
    found: Elements = {}
    read, unpack, (implicit, order) = stream.read, _OPENING[syntax.order], syntax
    while len(opening := read(8)) == 8 and opening != _BLANK:
        group, number, length = unpack(opening)
        if (tag := group << 16 | number) >= stop_tag:
            stream.seek(-8, os.SEEK_CUR)
            break
        vr = b"UN" if implicit else opening[4:6]
        if vr in _SHORT:
            length = length >> 16 if order == "<" else length & 0xFFFF
        elif not implicit and vr in _LONG:
            length = int.from_bytes(read(4), "little" if order == "<" else "big")
        else:  # Some writers change to implicit within a sequence.
            vr = b"UN"
        if length == UNDEFINED_LENGTH:
            found[tag] = vr, _items(stream, _within(vr, syntax), fragments=tag in _PIXEL_TAGS)
        elif len(value := read(length)) == length:
            found[tag] = vr, value
    return found


def _within(vr: bytes, syntax: Syntax) -> Syntax:
    return Syntax(True, "<") if vr == b"UN" else syntax


def _items(stream: BinaryIO, syntax: Syntax, *, fragments: bool = False) -> list[Elements]:
    items = []
    tag, length = _opening(stream, syntax)
    while tag == _ITEM:
        if length == UNDEFINED_LENGTH:
            items.append(_elements(stream, syntax, _ITEM))
            stream.read(8)
        elif fragments:  # Of a compressed icon.
            stream.seek(length, os.SEEK_CUR)
        else:
            items.append(_elements(io.BytesIO(stream.read(length)), syntax, _ITEM))
        tag, length = _opening(stream, syntax)
    return items


def _opening(stream: BinaryIO, syntax: Syntax) -> tuple[int, int]:
    """A tag and the four bytes after it; zeros at the end of the file."""
    opening = stream.read(8)
    group, number, length = _OPENING[syntax.order](opening if len(opening) == 8 else _BLANK)
    return group << 16 | number, length


def _pixel_bytes(stream: BinaryIO, syntax: Syntax) -> int | None:
    tag, length = _opening(stream, syntax)
    if tag not in _PIXEL_TAGS:
        return None
    if not syntax.implicit:
        length = int.from_bytes(stream.read(4), "little" if syntax.order == "<" else "big")
    if length != UNDEFINED_LENGTH:
        start = stream.tell()
        return min(length, stream.seek(0, os.SEEK_END) - start)
    tag, length = _opening(stream, syntax)
    while tag == _ITEM:
        stream.seek(length, os.SEEK_CUR)
        tag, length = _opening(stream, syntax)
    return UNDEFINED_LENGTH if tag == _SEQUENCE_END else 0
