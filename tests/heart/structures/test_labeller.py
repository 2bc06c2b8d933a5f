import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st

import regcore
from regcore import InputError, Labels, Series, read_image
from regcore.testing import check_labeller
from regcore_heart.structures.labeller import Heart
from regcore_heart.structures.names import structures_named
from tests.grids import oblique_grid, restored

RV, WALL, CAVITY, RV_WALL, ATRIUM, PAPILLARY, SCAR, PERICARDIUM = range(1, 9)
THREE = {"right_ventricle": RV, "wall": WALL, "cavity": CAVITY}
TWO = {"wall": WALL, "cavity": CAVITY}


def anatomy(x, y, z):
    """Half ellipsoids with their base at z = 0 and their apex below it."""

    def within(centre, *radii):
        return sum(((part - at) / size) ** 2 for part, at, size in zip((x, y, z), centre, radii, strict=True)) < 1

    below = z < 0
    wall = within((0, 0, 0), 33, 33, 85) & below
    parts = {
        PAPILLARY: within((12, 8, -40), 5, 5, 18),
        CAVITY: within((0, 0, 0), 24, 24, 77) & below,
        SCAR: wall & (x > 22) & (z < -20),
        WALL: wall,
        RV: within((-25, 0, 0), 38, 36, 70) & below,
        RV_WALL: within((-25, 0, 0), 42, 40, 74) & below,
        ATRIUM: within((0, 0, 18), 22, 22, 22),
        PERICARDIUM: within((-15, 0, -10), 60, 52, 90),
    }
    return np.select(list(parts.values()), list(parts))


def view(name, *kept):
    across, along = np.arange(-80, 50, 1.5), np.arange(-104, 44, 1.5)
    axes, spacing = {
        "stack": ((across, across + 15, np.arange(-96, 40, 9.0)), (1.5, 1.5, 9)),
        "coarse slice": ((across[::2], across[::2] + 15, [-30]), (3, 3, 8)),
        "four-chamber": ((across, [0], along), (1.5, 8, 1.5)),
        "two-chamber": (([0], across + 15, along), (8, 1.5, 1.5)),
    }[name]
    values = anatomy(*np.meshgrid(*axes, indexing="ij"))
    for value, otherwise in {PAPILLARY: CAVITY, SCAR: WALL}.items():
        values[values == value] = value if value in kept else otherwise
    return np.where(np.isin(values, kept), values, 0), oblique_grid(values.shape, spacing)


def named(values, grid, **options):
    values = np.asarray(values, np.int32)
    return Heart(**options).name_labels(Series.on_grid([values], grid, labels=Labels(values)))


VIEWS = ["stack", "coarse slice", "four-chamber", "two-chamber"]


def test_it_conforms():
    check_labeller(Heart())


@pytest.mark.parametrize("name", VIEWS)
@pytest.mark.parametrize(
    "extras", [(), (RV_WALL,), (ATRIUM,), (PAPILLARY,), (SCAR,), (PERICARDIUM,), (RV_WALL, ATRIUM, PAPILLARY)], ids=str
)
def test_other_structures_change_nothing(name, extras):
    found = named(*view(name, RV, WALL, CAVITY, *extras)).labels.names
    assert {key: found.get(key) for key in TWO} == TWO
    assert found.get("right_ventricle") in ((RV, None) if name == "two-chamber" else (RV,))


@pytest.mark.parametrize("name", VIEWS)
@pytest.mark.parametrize("extras", [(), (ATRIUM,), (SCAR,), (PERICARDIUM,)], ids=str)
def test_no_right_ventricle_is_made_up(name, extras):
    assert named(*view(name, WALL, CAVITY, *extras)).labels.names == TWO


@pytest.mark.parametrize("name", VIEWS)
@pytest.mark.parametrize("extras", [(), (PAPILLARY,), (ATRIUM,)], ids=str)
def test_a_wall_needs_no_cavity(name, extras):
    assert named(*view(name, WALL, *extras)).labels.names == {"wall": WALL}


@given(
    name=st.sampled_from(VIEWS[:3]),
    numbers=st.lists(st.integers(1, 1000), min_size=3, max_size=3, unique=True),
    order=st.sampled_from(list(itertools.permutations(range(3)))),
    flips=st.sets(st.integers(0, 2)),
)
def test_numbering_and_storage_do_not_matter(name, numbers, order, flips):
    values, grid = restored(*view(name, RV, WALL, CAVITY), order, flips)
    assert named(np.array([0, *numbers])[values], grid).labels.names == dict(zip(THREE, numbers, strict=True))


@pytest.mark.parametrize("name", VIEWS)
@pytest.mark.parametrize("kept", [(CAVITY,), (RV, CAVITY)], ids=str)
def test_cavities_alone_are_refused(name, kept):
    with pytest.raises(InputError, match="no ventricular wall"):
        named(*view(name, *kept))


@pytest.mark.parametrize("name", VIEWS[:3])
def test_one_label_for_the_walls_of_both_ventricles_is_refused(name):
    values, grid = view(name, RV, WALL, CAVITY, RV_WALL)
    with pytest.raises(InputError, match="walls of both ventricles"):
        named(np.where(values == RV_WALL, WALL, values), grid)


@given(offset=st.integers(10, 25), size=st.integers(37, 46), pixel=st.integers(1, 3), edge=st.integers(-70, -52))
def test_a_thin_hugging_or_cut_crescent_is_a_right_ventricle(offset, size, pixel, edge):
    x, y = np.mgrid[edge:60:pixel, -60:60:pixel]
    radius = np.hypot(x, y)
    values = np.select([radius < 32, radius < 40, np.hypot(x + offset, y) < size], [CAVITY, WALL, RV])[..., None]
    assert named(values, oblique_grid(values.shape, (pixel, pixel, 8))).labels.names == THREE


def test_options_name_and_merge_and_the_note_says_what_was_found():
    values, grid = view("stack", RV, WALL, CAVITY, SCAR, ATRIUM)
    series = named(values, grid, wall=(WALL, SCAR), right_ventricle=0)
    assert series.labels.names == TWO
    assert np.array_equal(series.mask("wall"), np.isin(values, (WALL, SCAR)))
    assert "2 is the wall (as named), 3 is the cavity (by its shape). Not measured: 1, 5" in series.notes[0]


def test_faulty_options_are_refused():
    with pytest.raises(InputError, match=r"labels\.wall is 9, but the labels hold only 2, 3"):
        named(*view("coarse slice", WALL, CAVITY), wall=9)
    with pytest.raises(InputError, match="given to two structures"):
        regcore.load_spec({"labels": {"use": "heart", "wall": 2, "cavity": [2, 3]}})


def test_an_image_given_as_labels_is_refused():
    with pytest.raises(InputError, match="like an image"):
        named(np.arange(400).reshape(20, 20, 1), oblique_grid((20, 20, 1)))


@pytest.mark.parametrize(
    ("titles", "names"),
    [
        (["RV", "LV myocardium", "left_ventricle_cavity"], THREE),
        (["heart right ventricle", "Myo", "BloodPool"], THREE),
        (["RV myocardium", "LV", "left atrium cavity"], {}),
        (["wall", "Wall 2", "Segment_3"], {}),
    ],
)
def test_only_plain_titles_name_a_structure(titles, names):
    assert structures_named(dict(enumerate(titles, 1))) == names


def real_labels(data):
    for path in sorted([*data.glob("*/*/labels.nii.gz"), *data.glob("cine/acdc-*/truth/labels_es.nii.gz")]):
        series = read_image(path)
        box = series.grid.box_around(series.grid.to_world(np.argwhere(series.frames[0])))
        yield path, np.rint(series.frames[0][box]).astype(int), series.grid.crop(box)


def test_real_labels_in_uk_biobanks_numbering_whole_and_by_slice(data):
    cases = list(real_labels(data))
    assert len(cases) > 10
    for path, values, grid in cases:
        for box in [(slice(None),) * 3, grid.slice_box(grid.shape[2] // 2)]:
            expected = {name: 4 - value for name, value in THREE.items() if value in values[box]}
            assert named(np.array([0, 3, 2, 1])[values[box]], grid.crop(box)).labels.names == expected, path
            assert named(values[box] == WALL, grid.crop(box)).labels.names == {"wall": 1}, path
        with pytest.raises(InputError, match="no ventricular wall"):
            named(np.where(values == WALL, 0, values), grid)
