"""A real cohort, as a released version stored it."""

import pytest

import regcore


def test_a_released_cohort_is_collected_and_run_on_with_its_exclusion(released):
    scans, out = released / "cohort/scans", released / "cohort/study"
    first, excluded = regcore.Result(out / "sub-0001").measures, (out / "sub-0002/summary.json").read_bytes()
    collected = regcore.collect(out, formats=[])
    assert collected["sub-0001"].measures.items() <= first.items()
    run_on = regcore.run_batch("cine", scans, out=out, workers=1, threads=1)
    for statuses in (collected, run_on):
        states = {name: (own.status, own.reason) for name, own in statuses.items()}
        assert states == {"sub-0001": ("ok", ""), "sub-0002": ("excluded", "breathing artefact")}
    volume = "end_diastolic_volume_ml"
    assert run_on["sub-0001"].measures[volume] == pytest.approx(first[volume], rel=0.05)  # it is the same person
    assert (out / "sub-0002/summary.json").read_bytes() == excluded
