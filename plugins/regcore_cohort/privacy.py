"""Telling the user's columns that may say who a subject is, by their names and by their cells."""

import re
from collections.abc import Sequence

from regcore import NUMBER

_NOT_OF_PEOPLE = (
    "group|arm|site|cent(re|er)|hospital|study|cohort|drug|gene|diagnosis|disease|scanner|vendor|model|sequence|"
    "protocol"
)
_NUMBER_OF = "patient|pat|pt|hospital|hosp|record|chart|case|national|personal|insurance|health|unit"
_BY_NAME = {
    "names": (
        rf"^(?!({_NOT_OF_PEOPLE})_?name$).*name|initials|physician",
        "nom|pr[eé]nom|nombre|apellidos?|naam|(cog)?nome",
    ),
    "identifiers": (
        rf"^({_NUMBER_OF})(en)?(ids?|identifier|no|nr|num|number|nummer|code)$|accession|medicalrecord|socialsecurity|passport",
        "mrn|nhs|nhi|ssn|bsn|chi|pid|urn|uid",
    ),
    "dates": (
        r"birth(?!weight|length)|geburt|geboorte|naissance|nacimiento|nascita|datum|(scan|study|exam)date",
        "dob|yob|born|dates?|fecha",
    ),
    "addresses": (r"add?ress|phone|telefon|email|post(al)?code|zipcode", "zip|street|tel|mobile|mail"),
    "paths": (r"^input\d*$", "paths?|folders?|files?|filepath|dir|directory|url"),
}
"""What a column holds: a pattern to search for in its name's letters and digits, and one for any word of its name."""
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_IN_ANY_CELL = {
    "paths": re.compile(
        r"\w\\\w|\\\\|(^|\s)(\.{1,2}|~|[A-Za-z]:)?[/\\]\w|\w/$"  # Windows', and those that start or end like one
        r"|[^\W\d][^/\s]*/[^/]+/\w|/[^/\s]*_|_[^/\s]*/"  # three parts, or an underscore
        r"|\w\.([a-z][a-z0-9]{1,4}|[A-Z]{3,4})\b"  # a file's ending
    ),
    "dates": re.compile(
        rf"\b(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?|\d\d?[ -]?({_MONTH})\w*[ ,-]*\d{{2,4}}"
        rf"|({_MONTH})\w* \d\d?,? \d{{4}})(?!\d)",
        re.IGNORECASE,
    ),
    "names": re.compile(r"[^\W\d]\^[^\W\d]"),  # as DICOM writes them
    "addresses": re.compile(r"\w@\w"),
}
_IN_EVERY_CELL = {
    "identifiers": re.compile(r"(?<![\d.,])\d{6}|\b\d{3}[ -]\d{2,3}[ -]\d{4}\b"),
    "paths": re.compile(r"[^\W\d]\w*/\w"),
    "names": re.compile(r"^[A-Z][^\W\d_]+(, ?|_)[A-Z][^\W\d_]*\.?$"),
}
"""These count only if the cells all differ too, as a group's may look the same."""
_PERSON = re.compile(r"patient|subject|participant|person|volunteer")
_FEWEST_UNLIKE = 6  # so many texts with no two alike are no categories


def identifying(name: str, cells: Sequence[str]) -> str:
    """What a column may hold that says who someone is, such as `dates`; else "". `cells` are its filled ones."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    for kind, (anywhere, word) in _BY_NAME.items():
        if re.search(anywhere, "".join(words)) or any(re.fullmatch(word, own) for own in (*words, "".join(words))):
            return kind
    distinct = set(cells)
    texts = [cell for cell in distinct if not NUMBER.fullmatch(cell)]
    for kind, pattern in _IN_ANY_CELL.items():
        if any(map(pattern.search, texts)):
            return kind
    if not cells or len(distinct) < len(cells) * 0.9:  # one person may have been scanned twice
        return ""
    for kind, pattern in _IN_EVERY_CELL.items():
        if all(map(pattern.search, distinct)):
            return kind
    worded = sum(bool(re.search(r"[^\W\d_]", cell)) for cell in texts)
    return (
        "names or identifiers"
        if _PERSON.fullmatch("".join(words)) or worded >= max(_FEWEST_UNLIKE, len(distinct) / 2)
        else ""
    )
