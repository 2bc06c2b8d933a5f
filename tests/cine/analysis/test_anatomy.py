import attrs
import numpy as np
import pytest

from regcore import Grid, InputError, Labels, Series
from regcore_cine.analysis.deformation import wall_strain
from regcore_heart.wall import segments_of, wall_of
from tests.cine.analysis.hearts import analysed, keeping, phantom, relabelled, stored_as

NAMES = {"right_ventricle": 1, "wall": 2, "cavity": 3}


def towards(wall, segments, number):
    return wall.radial[segments == number].mean(axis=0)


@pytest.mark.parametrize("flips", [(), (0,), (2,)])
def test_segments_follow_the_aha_from_the_right_ventricle(flips):
    heart = phantom(shape=(56, 52, 14))  # one slice meets the cap
    series = stored_as(heart.series, (0, 1, 2), flips)
    wall = wall_of(series)
    segments = segments_of(series, wall)
    assert (segments == np.flip(heart.segments, flips)[tuple(wall.voxels.T)]).mean() > 0.93
    assert set(segments) == set(range(1, 18))
    # The phantom lies as a heart does in the chest: its anterior wall is the upper one, and its septum faces right.
    assert all(towards(wall, segments, number)[2] > 0.6 for number in (1, 7, 13))
    assert all(towards(wall, segments, number)[0] > 0.3 for number in (2, 3, 8, 9, 14))


def test_both_septums_hold_their_own_segments():
    heart = phantom()
    deformation = wall_strain(heart.series, heart.truth)
    members = {name: set(deformation.segments[voxels]) for name, voxels in deformation.regions.items()}
    assert members["septum_aha"] == {2, 3, 8, 9, 14}
    assert members["septum_warppinn"] == {1, 2, 3, 7, 8, 9, 13, 14}
    assert members["free_wall_warppinn"] == {4, 5, 10, 11, 15, 16}
    assert members["free_wall_aha"] | members["septum_aha"] == members["global"] == set(range(1, 17))


def test_without_a_right_ventricle_or_map_there_are_global_values_and_a_reason():
    heart = phantom()
    findings, notes = analysed(keeping(heart.series, "wall"), heart.truth)
    assert set(findings.measures["regions"]) == {"global", "base", "mid", "apex"}
    assert "no segments" in notes
    assert "segments" not in findings.maps


def test_a_segment_map_outranks_the_right_ventricle_and_may_miss_a_few_voxels():
    heart = phantom()
    turned = np.where((heart.segments > 0) & (heart.segments < 7), heart.segments % 6 + 1, heart.segments)
    holed = turned * (np.indices(turned.shape).sum(axis=0) % 7 > 0)
    findings, _ = analysed(keeping(heart.series, *NAMES, segments=holed), heart.truth)
    assert (findings.maps["segments"] == turned)[turned > 0].mean() > 0.97


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda s: s * 3, "1 to 17"),
        (lambda s: (s == 0) * 1, "no segment in"),
        (lambda s: (s > 0) * 2, "only the value 2"),
    ],
)
def test_a_map_that_is_not_of_this_walls_segments_is_refused(make, cause):
    heart = phantom()
    with pytest.raises(InputError, match=cause):
        analysed(keeping(heart.series, "wall", segments=make(heart.segments)), heart.truth)


@pytest.mark.parametrize(("level", "expected"), [("base", range(1, 7)), ("mid", range(7, 13)), ("apex", range(13, 17))])
def test_one_slice_is_numbered_for_its_stated_third(level, expected):
    series = phantom(view="short-axis").series
    assert set(segments_of(series, wall_of(series, level=level))) == set(expected)


def test_a_four_chamber_wall_has_the_septum_beside_the_right_ventricle():
    heart = phantom(view="four-chamber")
    findings, _ = analysed(heart.series, heart.truth)
    segments, right = findings.maps["segments"], np.argwhere(heart.series.mask("right_ventricle")).mean(axis=0)
    assert set(np.unique(segments)) == {0, 3, 9, 14, 17, 16, 12, 6}
    across, height = ({n: np.argwhere(segments == n)[:, axis].mean() for n in np.unique(segments)} for axis in (0, 1))
    assert all(abs(across[a] - right[0]) < abs(across[b] - right[0]) for a, b in ((3, 6), (9, 12), (14, 16)))
    assert height[3] > height[9] > height[14] > height[17]
    table = findings.tables["along_wall"]
    positions = heart.series.grid.to_index(np.stack([table[name] for name in "ras"], axis=-1))
    assert abs(positions[0, 0] - right[0]) < abs(positions[-1, 0] - right[0])
    assert np.ptp(table["from_apex_mm"]) == pytest.approx(195, abs=12)


def slice_of(wall, view="short-axis"):
    """A wall drawn as a function of x and y in mm, on a phantom's plane or on one that has no orientation."""
    affine = np.eye(4) if view is None else phantom(view=view).series.grid.affine / [2.0, 2.2, 8.0, 1]
    values = 2 * wall(*(np.indices((120, 120, 1))[:2] - 59.7)).astype(np.int32)
    return Series.on_grid([values, values], Grid(values.shape, affine), labels=Labels(values, {"wall": 2}))


def oval(x, y, length=30, thickness=8):
    return (np.hypot(x / 30, y / length) < 1) & (np.hypot(x / (30 - thickness), y / (length - thickness)) > 1)


def cup(x, y, length):
    return oval(x, y, length) & (y < 20)


def lidded(x, y, length):
    return cup(x, y, length) | ((np.abs(x) < 25) & (np.abs(y - 19) < 0.6))


@pytest.mark.parametrize(
    ("wall", "plane", "expected"),
    [
        (oval, None, "short-axis"),
        (lambda x, y: oval(x, y) & (y < 18), None, "short-axis"),  # open at the outflow tract
        (lambda x, y: oval(x, y) & (y < 27.5), "short-axis", "short-axis"),  # a thinned infarct
        (lambda x, y: oval(x, y, 40), "short-axis", "short-axis"),  # flattened by the right ventricle
        (lambda x, y: cup(x, y, 55), None, "long-axis"),
        (lambda x, y: cup(x, y, 40), "two-chamber", "long-axis"),  # dilated
        (lambda x, y: lidded(x, y, 55), "two-chamber", "long-axis"),
    ],
)
def test_the_view_is_told_from_the_walls_shape(wall, plane, expected):
    assert wall_of(slice_of(wall, plane)).view == expected


def test_an_unclear_view_is_asked_for():
    series = slice_of(lambda x, y: cup(x, y, 40), None)
    with pytest.raises(InputError, match=r"analyses\.strain\.view"):
        wall_of(series)
    assert wall_of(series, "long-axis").view == "long-axis"


@pytest.mark.parametrize(
    ("wall", "plane", "cause"),
    [
        (lambda x, y: oval(x, y, 55), "four-chamber", "leave it open"),
        (lambda x, y: np.hypot(x, y) < 20, "short-axis", "a ring in no plane"),
        (lambda x, y: np.hypot(x, y) < 2, "short-axis", "at least 24"),
    ],
)
def test_a_wall_that_cannot_be_measured_is_refused_with_the_cause(wall, plane, cause):
    with pytest.raises(InputError, match=cause):
        wall_of(slice_of(wall, plane))


@pytest.mark.parametrize("mirror", [1, -1])
def test_a_header_without_orientation_takes_its_handedness_from_the_right_ventricle(mirror):
    heart = phantom(oblique=False)
    x, y, _ = np.moveaxis(heart.series.grid.points(), -1, 0)
    values = heart.series.labels.values.copy()
    values[(values == 1) & (x + 0.5 * y > 45)] = 0  # leaves it reaching furthest on the inferior side, -y
    series = relabelled(heart.series, values)
    grid = Grid(series.grid.shape, np.diag([1, mirror, 1, 1]) @ series.grid.affine)
    series = attrs.evolve(series, grids=(grid,) * len(series))
    wall = wall_of(series)
    assert (segments_of(series, wall) == heart.segments[tuple(wall.voxels.T)]).mean() > 0.85
    motion = phantom(oblique=False, twist_deg=15 * mirror).truth  # the mirror image of a twist is its opposite
    assert wall_strain(series, motion).beat.curves["twist_deg"][heart.end_systole] > 8
