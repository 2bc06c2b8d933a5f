"""The time that sets each image's contrast in a mapping series, wherever a scanner keeps it.

Besides the public elements, the places are those that Oxford's T1 mapping library, Tomato, looks in.
"""

import re
from collections.abc import Sequence

import numpy as np

from regcore import Array

from .header import Header
from .images import Image, Source

INVERSION, ECHO = "inversion_time_ms", "echo_time_ms"
SATURATION, T2_PREPARATION = "saturation_time_ms", "t2_preparation_time_ms"

_ELEMENTS = ("InversionTime", "InversionTimes", "PhilipsInversionDelay", "SiemensInversionTime", "PhilipsPrepulseDelay")
_MS = r"\s*(?:[(\[]ms[)\]])?\s*[=:]?\s*(\d{1,6}(?:\.\d+)?)"
_IN_COMMENTS = {  # as in Siemens' "TIeff 180 ms" and "T2 prep. duration = 25 ms"
    INVERSION: re.compile(rf"(?<![a-z])(?:TI[ _]?(?:eff)?|inversion time){_MS}", re.IGNORECASE),
    SATURATION: re.compile(rf"(?<![a-z])(?:TS(?:at)?|saturation time){_MS}", re.IGNORECASE),
    T2_PREPARATION: re.compile(rf"T2[ _-]?p(?:rep(?:aration)?)?\.?(?: ?(?:duration|time))?{_MS}", re.IGNORECASE),
}
_LONGEST_COMMENT = 1024
_NAMED_T1 = re.compile(r"molli|sasha|sapphire|smart1|look.?locker|ti.?scout|t1.?map", re.IGNORECASE)
_NAMED_T2 = re.compile(r"t2(?:\*|.?star|s)?.?map|t1.?rho|multi.?map", re.IGNORECASE)
_FRAMES_FOR_EACH_TIME = 3  # at most; perfusion has two inversion times in sixty frames
_MOST_SINGLE_SHOTS = 20  # in one breath-hold
_LEAST_SPAN_MS = 100.0  # of most inversion times; triggers at one delay jitter by less
_SHORTEST_BEAT_MS = 400.0  # less the step between two inversions' first images, in MOLLI
_LONGEST_LOOK_LOCKER_MS = 2500.0


def stated_times(header: Header) -> dict[Source, float]:
    """Milliseconds by fact and place, the most trusted place first."""
    found = {(INVERSION, name): header.number(name) for name in _ELEMENTS}
    comments = " ".join(f"{header.text('ImageComments')} {header.text('FrameComments')}".split())[:_LONGEST_COMMENT]
    for fact, pattern in _IN_COMMENTS.items():
        found[fact, "comments"] = float(match[1]) if (match := pattern.search(comments)) else None
    found[ECHO, "EchoTime"] = header.number("EffectiveEchoTime", "EchoTime")
    return {source: ms for source, ms in found.items() if ms is not None and ms >= 0}


def varying_times(images: Sequence[Image]) -> dict[str, Array]:
    """By fact, the (F,) times of one slice's images from the first place where they differ; NaN where one has none."""
    found: dict[str, Array] = {}
    sources = dict.fromkeys(source for image in images for source in image.times_ms)
    for source in sorted(sources, key=lambda source: [*_ELEMENTS, source[1]].index(source[1])):
        times = np.array([image.times_ms.get(source, np.nan) for image in images])
        if _distinct(times) > 1 or (source[1] == "comments" and np.isnan(times).any()):  # an unprepared image has none
            found.setdefault(source[0], times)
    return found


def times_of_one(image: Image) -> dict[str, Array]:
    """By fact, as (1,): the time in the first place that has one. Elements that are not in use hold 0."""
    stated = sorted(image.times_ms.items(), key=lambda item: item[1] == 0)
    return {fact: np.array([ms]) for (fact, _), ms in reversed(stated)}


def in_trigger_times(images: Sequence[Image]) -> bool:
    """Whether one slice's trigger times are inversion times, as Philips and GE may store them."""
    triggers = np.sort([image.trigger_ms or 0.0 for image in images])
    if np.ptp(np.percentile(triggers, (20, 80))) < _LEAST_SPAN_MS or varying_times(images).keys() - {ECHO}:
        return False
    if named_as_mapping(images[0]):
        return bool(_NAMED_T1.search(images[0].file.description))
    few, steps = len(images) <= _MOST_SINGLE_SHOTS, np.diff(triggers)
    if images[0].inversion_recovery:
        return bool(few or np.ptp(triggers) < _LONGEST_LOOK_LOCKER_MS)
    # MOLLI's times come in clusters a beat apart, and those of a cine or of perfusion evenly.
    return bool(few and (steps > _SHORTEST_BEAT_MS).sum() > 1 and 0 < steps.min() < steps.max() / 3)


def is_mapping(images: Sequence[Image]) -> bool:
    """Whether one slice's times or description show a mapping series."""
    most = max(map(_distinct, varying_times(images).values()), default=0)
    varied = most > 1 and _FRAMES_FOR_EACH_TIME * most >= len(images)
    return varied or named_as_mapping(images[0]) or in_trigger_times(images)


def named_as_mapping(image: Image) -> bool:
    name = image.file.description
    return bool(_NAMED_T1.search(name) or _NAMED_T2.search(name)) and "cine" not in name.casefold()


def _distinct(times: Array) -> int:
    return len(set(times[np.isfinite(times)].round(2)))
