"""Cine's methods paragraph and the meanings of its measures, against what was done."""

import attrs
import numpy as np
import pytest

import regcore
from regcore import Segmentation, Study
from regcore_cine.phantoms.study import CineStudy
from regcore_cohort.measures import is_measure
from tests.cine.analysis import hearts
from tests.cine.analysis.hearts import phantom, segmented

QUICK = {"stages.track.steps": 1, "segmenter": False}
NETWORK = "by a network that learnt from simulated motion of ACDC's end-diastolic images"


def run(images, out, **overrides):
    summary = regcore.run("cine", images, out=out, overrides=QUICK | overrides).summary
    pooled = [name for name, value in summary["measures"].items() if is_measure(name, value)]
    assert [name for name in pooled if name not in summary["meanings"]] == []
    return summary["methods"]


def analysed(series):
    return hearts.analysed(series, phantom().truth)[0].methods


@pytest.mark.parametrize("case", ["as it is", "left out", "declined"])
def test_the_motion_network_is_named_only_where_it_took_part(tmp_path, case):
    series = phantom().series if case == "declined" else segmented(phantom().series)  # it trusts the segmenter
    methods = run(series, tmp_path, **({"stages.predict": False} if case == "left out" else {}))
    assert (NETWORK in methods, "network" in methods) == (case == "as it is",) * 2
    assert "change of volume in the wall" in methods
    assert ("images and their outlines" in methods) == (case != "declined")
    for absent in ("long-axis", "mitral", "U-Net", "along the wall"):
        assert absent not in methods


def test_the_trackers_terms_are_those_of_the_run(tmp_path):
    changes = {"stages.track.loss": "l1", "stages.track.incompressibility": 0, "stages.predict": False}
    methods = run(phantom(frames=2).series, tmp_path, **changes)
    assert "by their mean absolute difference, with a penalty on bending, shear across the wall and folding." in methods


def test_volumes_say_whose_outlines_they_count():
    series = phantom().series
    assert "slice by slice from the automatic outlines." in analysed(segmented(series, automatic=True))
    assert "reader's outlines in 1 of the 8 frames, and the automatic ones, scaled" in analysed(segmented(series))
    assert "1 of the 8 frames, and the tracked endocardium where a frame had none" in analysed(series)


def test_a_readers_decisions_are_named():
    series = segmented(phantom().series)
    assert "A reader set" not in analysed(series)
    decided = hearts.analysed(series, phantom().truth, end_systole=4, drop_at_end_systole=(9,))[0].methods
    assert "A reader set end-systole and which slices count." in decided


def test_a_study_says_that_volumes_end_at_the_mitral_ring(tmp_path):
    series = CineStudy(seed=51, frames=12).make().series
    labels = series["stack"].labels
    found = Segmentation(values=np.stack([labels.values] * 12).astype(np.uint8), names=labels.names)
    stack = attrs.evolve(series["stack"], segmentation=found, facts={"body_surface_area_m2": np.full(12, 1.8)})
    methods = run(Study(series={**series, "stack": stack}, main="stack"), tmp_path)
    for said in ("cut at the mitral ring", "held to those tracks", "carried from the stack", "body's surface area"):
        assert said in methods
    assert "slice by slice" not in methods
