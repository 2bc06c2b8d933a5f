import attrs
import numpy as np
import pytest
from hypothesis import given, strategies as st

from regcore import Context, Domain, InputError
from regcore_dtcmr.analysis.checks import input_checks
from regcore_dtcmr.analysis.diffusion import Diffusion
from regcore_dtcmr.analysis.gradient_axes import ARRANGEMENTS, gradient_table_check, helix_similarity
from regcore_dtcmr.analysis.wall import walls_of
from regcore_standard.models.translation import translation_from
from tests.dtcmr.analysis.ring import Ring, analyse, apart, fibres, slice_grid


def with_facts(series, **facts):
    return attrs.evolve(series, facts={**series.facts, **facts})


def rearranged(vectors, grid, order, signs):
    axes = grid.affine[:3, :3] / grid.spacing
    return ((vectors @ axes)[:, order] * signs) @ axes.T


def test_a_wrong_table_is_named_and_applied_only_when_asked():
    ring = Ring(slice_grid(left_handed=True))
    series = ring.series(repeats=2, noise=1.0)
    series = with_facts(series, direction=rearranged(series.facts["direction"], ring.grid, [1, 2, 0], (1, -1, 1)))
    found = analyse(series)
    check = next(check for check in found.checks if check.name == "gradient_table")
    assert not check.passed
    assert check.detail.endswith("--set analyses.diffusion.gradient_axes=z,x,-y")
    assert apart(found.maps["helix"], ring.helix_deg)[ring.wall].mean() > 20
    mended = analyse(series, gradient_axes="z,x,-y")
    assert apart(mended.maps["helix"], ring.helix_deg)[ring.wall].mean() < 2
    assert all(check.passed for check in mended.checks)


@given(order=st.permutations(range(3)), signs=st.tuples(*[st.sampled_from([1, -1])] * 3), left_handed=st.booleans())
def test_every_swap_and_reversal_is_undone(order, signs, left_handed):
    ring = Ring(slice_grid(left_handed))
    wall = walls_of(ring.series())[0][0]
    first = rearranged(fibres(ring.radial, ring.long_axis, ring.helix_deg)[0][ring.wall], ring.grid, order, signs)
    likeness = helix_similarity(first, wall, ring.grid, "x,y,z").mean(axis=1)
    assert likeness.max() > 0.93
    right = list(order) == [0, 1, 2] and len(set(signs)) == 1
    assert gradient_table_check(likeness, "x,y,z", ring.grid, "diffusion").passed == right


def test_directions_that_no_arrangement_mends_are_flagged_without_one():
    check = gradient_table_check(np.full(len(ARRANGEMENTS), 0.35), "-X, -Y, -Z", slice_grid(), "diffusion")
    assert not check.passed
    assert "gradient_axes" not in check.detail


@pytest.mark.parametrize("axes", ["x,y", "x,x,z", "xyz", "--x,y,z", ""])
def test_axes_that_are_no_arrangement_are_refused(axes):
    assert "once each" in Diffusion(gradient_axes=axes).problems()[0]


@pytest.mark.parametrize(("rr_s", "passed", "change"), [(0.8, False, "+25%"), (0.97, True, "+3%"), (1.1, False, "-9%")])
def test_an_unnamed_sequence_is_flagged_where_it_would_matter(rr_s, passed, change):
    series = Ring(slice_grid()).series()
    assert input_checks(series) == []
    (check,) = input_checks(with_facts(series, bvalue_if_steam=rr_s * series.facts["bvalue"]))
    assert (check.name, check.passed) == ("sequence", passed)
    assert change in check.detail


def test_values_below_zero_are_refused_or_if_slight_flagged():
    series = Ring(slice_grid()).series()
    with pytest.raises(InputError, match="not magnitude images"):
        Diffusion().check(series.with_frames(series.stack() - 20))
    slight = series.with_frames(series.stack() - 9)
    Diffusion().check(slight)
    assert [(check.name, check.passed) for check in input_checks(slight)] == [("magnitudes", False)]


def test_samples_that_resampling_made_negative_are_counted():
    ring, context = Ring(slice_grid()), Context()
    series = ring.series()
    series = series.with_frames(series.stack() * ring.wall)
    shifts = np.outer(np.arange(7) > 0, ring.grid.affine[:3, 0] / 2)
    found = analyse(series, translation_from(Domain.of(series), shifts).requires_grad_(False), context)
    assert found.measures["negative_samples"] > 500
    assert any(note.startswith(f"{found.measures['negative_samples']} samples are below") for note in context.notes)
