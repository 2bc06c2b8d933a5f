"""The frames of each slice of a cine scan, time series or volume: rescans, gaps and times."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from regcore import Array, InputError

from .images import Image, grouped
from .scans import Scan
from .slices import ScanSlice, chronological
from .subseries import LONGEST_BEAT_MS, without_pause
from .wording import counted, listed

Pass = list[Image]
"""One acquisition of one slice, in order of time."""

_FEWEST_IN_A_BEAT = 5  # frames


def arrange_phases(scan: Scan, slices: Sequence[ScanSlice]) -> tuple[list[ScanSlice], list[str]]:
    """Slices with equally many frames, in order of time, and a note on each rescan.

    Of a slice that was scanned more than once, the last complete pass is kept.
    """
    when = chronological(scan.images)
    part_of = {image: part for part in scan.parts for image in part.images}
    passes, unexplained = [], []
    for one in slices:
        if len({(part_of[p], p.trigger_ms, p.phase_percent, when(p)) for p in one.images}) < len(one.images):
            raise InputError(
                f"{one} of scan {scan.key} has different images with the same times and instance number, so "
                "their order is unknown. Export it again with those kept, into an empty folder"
            )
        by_part = [_passes(scan, sorted(images, key=when)) for images in grouped(one.images, part_of.get)]
        unexplained += [(one, found) for found in by_part if scan.kind == "cine" and _simultaneous(found)]
        passes.append(sorted(chain(*by_part), key=lambda images: max(map(when, images))))
    for one, found in unexplained:
        # Coils and echoes repeat every slice. A rescan repeats a few, and is numbered on from the first pass.
        if len(unexplained) >= len(slices) or found[0][-1].instance >= found[1][0].instance:
            raise InputError(
                f"{one} of scan {scan.key} has {len(found)} images of each frame, and nothing shows that it was "
                "scanned again: they may be of single coils, echoes or reconstructions. Export one kind alone"
            )
    counts = Counter(max(map(len, found)) for found in passes)
    expected = max(counts, key=lambda count: (counts[count], count))
    kept, notes = [], []
    for one, found in zip(slices, passes, strict=True):
        best = max(reversed(found), key=lambda images: (len(images) == expected, len(images)))
        kept.append(ScanSlice(one.index, best))
        if len(found) > 1:
            rule = "the last" if best is found[-1] else "the last complete one"
            verb = "reconstructed" if best[0].time_of_day_s and _simultaneous(found) else "scanned"
            notes.append(
                f"Slice {one.index} was {verb} {len(found)} times (series "
                f"{listed(images[0].file.series for images in found)}); {rule} is used, "
                f"from series {best[0].file.series}."
            )
    if shared := _shared_frames(kept):
        notes.append(f"The slices have one frame rate but cover more or less of the beat; {shared} frames are kept.")
        return [ScanSlice(one.index, one.images[:shared]) for one in kept], notes
    for one in sorted(kept, key=lambda one: len(one.images)):
        _require_complete(scan, one, expected, kept)
    return kept, notes


def frame_times_ms(scan: Scan, slices: Sequence[ScanSlice]) -> Array | None:
    """Each frame's time, averaged over the slices; None unless the headers give increasing times."""
    triggers, when = np.array([_triggers(one.images) for one in slices]), chronological(scan.images)
    times, steps = triggers.mean(axis=0), np.diff(triggers)
    clocks = 1000 * np.array([[when(image)[0] for image in one.images] for one in slices]).mean(axis=0)
    if scan.kind == "cine" and (steps < 0).any():  # In real time, each R wave may restart the trigger time.
        times = np.arange(len(times)) * np.median(steps)
    elif not (np.diff(times) > (100 if scan.kind == "time series" else 0)).all():
        times = clocks - clocks[0] if scan.kind == "time series" or without_pause(clocks) else times
    return times if len(times) > 1 and (np.diff(times) > 0).all() else None


def _simultaneous(passes: Sequence[Pass]) -> bool:
    """Whether there are several, with nothing to show that they were acquired at different times."""
    stamps = {
        tuple((p.phase, p.time_of_day_s, p.acquisition, p.temporal_position, p.rr_ms) for p in one) for one in passes
    }
    return len(passes) > len(stamps) == 1


def _triggers(images: Iterable[Image]) -> Array:
    return np.array([image.trigger_ms or 0.0 for image in images])


def _passes(scan: Scan, images: list[Image]) -> list[Pass]:
    """The passes that one series made of one slice, given its images in the order acquired."""
    if scan.kind == "volume":
        return [[image] for image in images]
    if scan.kind == "time series":
        # A trigger time that outlasts a beat is the time since the scan began.
        elapsed = np.ptp(_triggers(images)) >= LONGEST_BEAT_MS and len({p.time_of_day_s for p in images}) == 1
        return [sorted(images, key=lambda image: (image.temporal_position, image.phase if elapsed else 0))]
    steps = np.diff(sorted(image.phase for image in images))
    if len(images) < 2 or (steps.min() > 0 and (steps.max() < 1.5 * steps.min() or len(images) == images[0].phases)):
        return [_by_phase(images)]  # The times make one whole pass, whatever the other numbers say.
    if without_pause([1000 * image.time_of_day_s for image in images]) and images[0].phases < len(images):
        return [images]
    for groups in _possible_passes(images):
        passes = [_by_phase(group) for group in groups]
        if len(passes) > 1 and _all_start_together(passes):
            return passes
    return [images if _beat_after_beat(images) else _by_phase(images)]


def _beat_after_beat(images: list[Image]) -> bool:
    """Whether trigger times rise by one step and restart now and then, as in real time."""
    steps = np.diff(_triggers(images))
    rising = steps[steps >= 0]
    restarts = len(steps) - len(rising)
    return restarts > 0 and len(rising) >= _FEWEST_IN_A_BEAT * restarts and rising.max() < 1.2 * rising.min()


def _by_phase(images: Iterable[Image]) -> Pass:
    return sorted(
        images,
        key=lambda image: (image.phase, image.phase_percent, image.temporal_position, image.instance, image.frame),
    )


def _possible_passes(images: list[Image]) -> Iterator[list[list[Image]]]:
    """Ways to tell passes apart; vendors differ in which one works."""
    yield grouped(images, lambda image: image.temporal_position)
    yield grouped(images, lambda image: image.acquisition)
    yield grouped(images, lambda image: image.time_of_day_s)
    for ordered in (sorted(images, key=lambda image: (image.instance, image.frame)), images):
        restarts = np.cumsum([0, *(np.diff([image.phase for image in ordered]) < 0)])
        yield grouped(ordered, dict(zip(ordered, restarts, strict=True)).get)
    ties = grouped(images, lambda image: image.phase)
    if len({len(tie) for tie in ties}) == 1:
        yield [list(group) for group in zip(*ties, strict=True)]


def _all_start_together(passes: list[Pass]) -> bool:
    steps = [np.median(np.diff([image.phase for image in images])) for images in passes if images[1:]]
    return bool(steps) and bool(np.ptp([images[0].phase for images in passes]) < 0.4 * min(steps))


def _shared_frames(slices: Sequence[ScanSlice]) -> int:
    """How many frames all slices have, where prospective triggering fitted more into slower beats; else 0."""
    counts = [len(one.images) for one in slices]
    if not 1 < min(counts) < max(counts) or counts != [one.images[0].phases for one in slices]:
        return 0
    triggers = np.array([_triggers(one.images[: min(counts)]) for one in slices])
    return min(counts) if np.ptp(triggers, axis=0).max() < 0.25 * np.diff(triggers).min() else 0


def _require_complete(scan: Scan, one: ScanSlice, expected: int, everything: Sequence[ScanSlice]) -> None:
    count = len(one.images)
    stated = one.images[0].phases if scan.kind == "cine" else 0
    gaps = _gaps(one.images) if scan.kind == "cine" and count != stated else []
    if count == expected and count >= stated and not gaps:
        return
    remedy = f"Export it again, or read other slices with --series {scan.key}:FIRST-LAST"
    if count == stated or (count > max(expected, stated) and not gaps):
        raise InputError(
            f"{one} of scan {scan.key} has {counted(count, 'frame')} and the other slices have "
            f"{expected}, so they make no stack. {remedy}"
        )
    due = max(expected, stated, count + sum(len(frames) for frames, _ in gaps))
    where = [f"{'frame' if len(frames) == 1 else 'frames'} {listed(frames)}, {times}" for frames, times in gaps]
    if scan.kind == "cine" and not gaps and np.ptp(_triggers(one.images)) > 0:
        triggers = _triggers(one.images)
        earliest = min(other.images[0].trigger_ms or 0.0 for other in everything) if len(everything) > 1 else 0
        late = triggers[0] - earliest > 0.75 * np.median(np.diff(triggers))
        where = [f"before {triggers[0]:.0f} ms" if late else f"after {triggers[-1]:.0f} ms"]
    raise InputError(
        f"{one} of scan {scan.key} is missing {counted(due - count, 'frame')}"
        f"{f' ({listed(where)})' if where else ''}: it has {count} of {due}. {remedy}"
    )


def _gaps(images: Pass) -> list[tuple[range, str]]:
    """The frames that evenly spaced trigger times leave room for, and between which times."""
    triggers = _triggers(images)
    steps = np.sort(np.diff(triggers))
    if (
        len(steps) < 2
        or (step := steps[(len(steps) - 1) // 2]) < 1
        or steps[0] < 0.8 * step
        or steps[-1] > LONGEST_BEAT_MS
    ):
        return []
    gaps: list[tuple[range, str]] = []
    frame = 0
    for before, after in pairwise(triggers):
        room = (after - before) / step
        if room > 1.75:
            gaps.append((range(frame + 1, frame + round(room)), f"between {before:.0f} and {after:.0f} ms"))
        frame += round(room) if room > 1.75 else 1
    return gaps
