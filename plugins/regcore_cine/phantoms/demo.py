"""The study of `regcore demo`."""

from __future__ import annotations

import attrs

from regcore import Example, Labels, Study, component
from regcore_cine.phantoms.study import STACK, CineStudy
from regcore_heart.structures import STRUCTURES

STUDY = CineStudy(seed=1, failure=0.1, frames=16, free_wall_mm=13.0, breath_hold_mm=3.0, texture=0.06)
_NAMES = {STACK: STACK, "two-chamber": "2ch", "three-chamber": "3ch", "four-chamber": "4ch"}


@component
class CineDemo:
    """A simulated stack and three long-axis views, with the true strain in a note to compare with.

    The networks know only scans of people, so the stack comes with its true labels, and the fit alone tracks it.
    """

    def example(self) -> Example:
        return example_of(STUDY)


def example_of(study: CineStudy) -> Example:
    phantom = study.make()
    stack = phantom.series[STACK]
    first, *others = (phantom.labels_in(STACK, frame) for frame in range(len(stack)))
    stack = attrs.evolve(stack, labels=Labels(first, STRUCTURES, other_frames=dict(enumerate(others, 1))))
    truth = " and ".join(f"{regions[0]:.1f}% {name}" for name, regions in phantom.true_strain().items())
    notes = (
        "These images are simulated.",
        "They come with their outlines. In a scan of a person, a network draws those.",
        f"The true strain at end-systole is {truth}.",
    )
    series = {_NAMES[name]: own for name, own in {**phantom.series, STACK: stack}.items()}
    return Example(spec="cine", series=Study(series=series, main=STACK, notes=notes), overrides={"segmenter": False})
