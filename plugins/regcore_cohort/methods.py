"""A cohort's methods: what was done to its subjects, what became of them, and its statistics."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from regcore import in_words
from regcore_cohort import statistics
from regcore_cohort.decisions import MAIN_READER
from regcore_cohort.rows import OUTDATED, SubjectRow

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
_COUNT = re.compile(r"(?<= )(\d{1,3}(?= )|\d+(?= (?:frames|images)))")  # no year, version or decimal
_MOST_REASONS = 12
_CITATIONS = {
    statistics.WELCH: " (Welch 1947)",
    statistics.WELCH_ANOVA: " (Welch 1951)",
    statistics.MONTE_CARLO: " (Hope 1968)",
}


def of_results(texts: Sequence[str]) -> str:
    """The results' paragraphs as one. A sentence that is not true of all says of how many, and counts become ranges."""
    order: list[tuple[str, ...]] = []
    subjects: Counter[tuple[str, ...]] = Counter()
    counts: dict[tuple[str, ...], list[list[int]]] = {}
    for text, times in Counter(filter(None, texts)).most_common():
        place, seen = 0, set()
        for sentence in _SENTENCE_END.split(text):
            parts = _COUNT.split(sentence)
            if (words := tuple(parts[::2])) not in counts:
                order.insert(place, words)
            place = order.index(words) + 1
            counts.setdefault(words, []).append(list(map(int, parts[1::2])))
            seen.add(words)
        subjects.update(dict.fromkeys(seen, times))
    sentences = []
    for words in order:
        spans = [
            f"{min(own)} to {max(own)}" if min(own) < max(own) else own[0] for own in zip(*counts[words], strict=True)
        ]
        sentence = "".join(f"{word}{span}" for word, span in zip(words, [*spans, ""], strict=True))
        some = f" (in {subjects[words]:,} of the {len(texts):,} subjects)." * (subjects[words] < len(texts))
        sentences.append(sentence.removesuffix(".") + some if some else sentence)
    return " ".join(sentences)


def of_subjects(rows: Sequence[SubjectRow], removed: Collection[str]) -> str:
    """`removed` has the reason, or "", of each subject who has left the cohort."""
    found = Counter(row.state.status for row in rows)
    excluded = [row.state.reason for row in rows if row.state.status == "excluded"]
    flagged, corrected = sum(bool(row.state.flags) for row in rows), sum(bool(row.corrected) for row in rows)
    fates = [f"{found['ok']:,} {_were(found['ok'])} analysed"]
    fates += [f"{len(excluded):,} {_were(len(excluded))} excluded{_reasons(excluded)}"] * bool(excluded)
    fates += [f"{found['failed']:,} could not be processed"] * bool(found["failed"])
    fates += [f"{found['pending']:,} had not been run"] * bool(found["pending"])
    sentences = [f"Of {len(rows):,} subject{'s' * (len(rows) > 1)}, {in_words(*fates)}."]
    if removed:
        sentences.append(
            f"A further {len(removed):,} had been removed from the cohort{_reasons(filter(None, removed))}."
        )
    sentences.append(
        f"Of those analysed, {flagged:,} had a quality flag and {corrected:,} {_were(corrected)} corrected by a reader."
    )
    reviews = Counter(reader for row in rows for reader, verdict in row.reviews.items() if verdict != OUTDATED)
    reviewed = reviews.pop(MAIN_READER, 0)
    if reviewed or not reviews:
        sentences.append(f"A reader reviewed {reviewed:,} of the subjects." if reviewed else "No review was recorded.")
    sentences += [
        f"A further reader reviewed {count:,} of the subjects, in results of their own." for count in reviews.values()
    ]
    return " ".join(sentences)


def _were(count: int) -> str:
    return "was" if count == 1 else "were"


def _reasons(reasons: Iterable[str]) -> str:
    counts = Counter(reasons).most_common()
    shown, rest = counts[:_MOST_REASONS], sum(count for _, count in counts[_MOST_REASONS:])
    text = "; ".join(f"{reason}: {count:,}" for reason, count in [*shown, *[("other reasons", rest)] * bool(rest)])
    return f" ({text})" if text else ""


def of_statistics(baseline: Mapping[str, Sequence[str]], control: str | None, agreement: bool) -> str:
    """`control` is the group that others were compared with, if any were."""
    counted = any(cell.endswith("%)") for column in baseline.values() for cell in column if cell[:1].isdigit())
    sentences = [f"Values are mean ± SD{', or n (%)' * counted}."] * bool(baseline)
    if tests := [test + _CITATIONS.get(test, "") for test in dict.fromkeys(baseline.get("test", ())) if test]:
        sentences.append(f"The baseline table compares the groups by {in_words(*tests)}.")
    if control is not None:
        sentences.append(
            f"Each other group's measures were compared with those of {control} by Welch's two-sided t test."
        )
    if tests or control is not None:
        sentences.append("There was no correction for multiple comparisons.")
    if agreement:
        sentences.append(
            "Agreement is given as the bias and the 95% limits of agreement (Bland and Altman 1986), and as ICC(2,1) "
            "(Shrout and Fleiss 1979)."
        )
    return " ".join(sentences)
