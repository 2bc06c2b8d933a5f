"""Text files, as editors and spreadsheets save them."""

import math
from pathlib import Path

from charset_normalizer import from_bytes

from regcore.errors import InputError

MAX_TEXT_BYTES = 100_000_000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, without its byte order mark."""
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path} is larger than the limit for text files, {MAX_TEXT_BYTES // 10**6} MB")
        matches = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    if not matches:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252")
    # The library's own ranking expects prose, and takes a short table in UTF-8 for Windows-1252.
    return str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding)))
