"""What is amiss with each subject, and with the folder, so that a reader looks there first."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from regcore import Array, readable, title_of
from regcore_cohort.comparing import EVERYONE, Groups
from regcore_cohort.identities import listed
from regcore_cohort.manifest import Manifest, folded
from regcore_cohort.rows import SubjectRow
from regcore_cohort.statistics import outlier_limit, robust_scores

FEWEST_FOR_OUTLIERS = 5
_REVIEW_ORDER = ("failed", "ok", "pending", "excluded")
Concerns = Sequence[tuple[SubjectRow, list[str]]]


def worst_first(rows: Sequence[SubjectRow], values: Mapping[str, Array], groups: Groups) -> Concerns:
    """Every subject with what is amiss: failures, then by flags, then by distance from the rest of its group.

    No subject is held against another group, where a disease would be taken for a fault.
    """
    why = [
        [f"{row.state.status}: {row.state.reason}"] * (not row.state.ok)
        + [f"flagged: {title_of(flag)}: {text}" for flag, text in zip(row.state.flags, row.details, strict=True)]
        for row in rows
    ]
    furthest = np.zeros(len(rows))
    for measure, own in values.items():
        for group, places in groups.items():
            if (known := int(np.isfinite(own[places]).sum())) < FEWEST_FOR_OUTLIERS:
                continue
            scores, median = robust_scores(own[places])
            scores = scores / outlier_limit(known)
            furthest[places] = np.maximum(furthest[places], scores)
            usual = f"median{f' in {group}' * (group != EVERYONE)} {readable(median, measure)}"
            for index in places[scores > 1]:
                why[index].append(f"{title_of(measure)} is {readable(own[index], measure)} ({usual})")
    ranks = [(_REVIEW_ORDER.index(row.state.status), -len(row.state.flags)) for row in rows]
    return [(rows[index], why[index]) for index in sorted(range(len(rows)), key=lambda i: (ranks[i], -furthest[i]))]


def remarks(out: Path, manifest: Manifest, rows: Sequence[SubjectRow]) -> list[str]:
    """What to know before the folder is shared or its tables are used."""
    members, found = {folded(row.id) for row in rows}, []
    results = sorted(path.parent.name for path in out.glob("[!.]*/summary.json"))
    if left := [name for name in results if folded(name) not in members]:
        found.append(
            f"These subjects are no longer in the cohort, but their folders still hold their images: {listed(left)}. "
            "Delete those folders before you share this one."
        )
    alike: dict[str, list[SubjectRow]] = {}
    for row in rows:
        if slices := manifest.identities[row.id].slices:
            alike.setdefault(str(slices), []).append(row)
    twins = [own for own in alike.values() if own[1:] and any(row.state.ok for row in own)]
    if twins:
        sets = [
            f"({listed([row.id + ' [excluded]' * (row.state.status == 'excluded') for row in own])})" for own in twins
        ]
        found.append(f"These subjects have the same images, and each that is not excluded counts: {listed(sets)}.")
    if thin := sum(row.thin_methods for row in rows):
        found.append(
            f"An earlier regcore made {thin:,} of the results, and their methods leave out any network that drew the "
            "outlines. Run the batch again before you quote them."
        )
    return found
