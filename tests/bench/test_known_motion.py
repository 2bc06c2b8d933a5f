"""Simulated beats of a scan as a data set, and the scores that they are judged by."""

import attrs
import numpy as np
import pytest
import torch

from regcore import InputError, Transform, write_nifti
from regcore_bench import Outcome
from regcore_bench.datasets.folders import case_in
from regcore_bench.datasets.known_motion import KnownMotion
from regcore_bench.metrics.landmarks import Landmarks
from regcore_bench.metrics.regional import Regional
from regcore_bench.metrics.tagged_rings import TaggedRings
from regcore_bench.two_frames import with_two_frames
from regcore_cine.phantoms.ventricle import Ventricle
from regcore_heart.wall.geometry import plane_basis
from regcore_standard.formats.points import Points, write_points
from tests.bench.cases import GRID, write_case


class Wringing(Transform):
    """Every frame but the first narrows by a share about an axis, and turns by an angle that grows along it."""

    def __init__(self, centre, axis, narrowing, degrees_per_mm):
        super().__init__()
        self.centre, self.narrowing, self.turn = torch.tensor(centre).float(), narrowing, np.radians(degrees_per_mm)
        self.basis = torch.tensor(np.array([*plane_basis(axis), axis])).float()

    def forward(self, points, frames):
        x, y, z = ((points - self.centre) @ self.basis.T).unbind(-1)
        cos, sin = ((1 - self.narrowing) * wave(self.turn * z) for wave in (torch.cos, torch.sin))
        moved = torch.stack([cos * x - sin * y, sin * x + cos * y, z], dim=-1) @ self.basis + self.centre
        return torch.where(frames[:, None, None] > 0, moved, points)


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    data, series = tmp_path_factory.mktemp("data"), Ventricle(frames=2).realistic().make().series
    write_nifti(data / "own" / "a" / "cine.nii.gz", np.moveaxis(series.stack(), 0, -1), series.grid)
    write_nifti(data / "own" / "a" / "labels.nii.gz", series.labels.values, series.grid)
    (data / "own" / "a" / "case.json").write_text('{"end_systole_frame": 1}')
    return KnownMotion(pattern="own/*", kinds=("weak", "failing"), frames=8).cases(data, data / "made")


def test_each_scan_gives_a_case_of_each_kind_and_no_labels_to_the_pipeline(cases):
    assert [(case.name, case.motion, case.labelled) for case in cases] == [
        ("weak-a", "weak", False),
        ("failing-a", "failing", False),
    ]
    weak, failing = (case.true_arrays["circumferential_percent"][case.scored_frame] for case in cases)
    assert weak.mean() < failing.mean() < 0
    assert weak.std() > 2 * failing.std()


def test_no_motion_misses_the_whole_strain_and_twist(cases):
    case = cases[0]
    truth = case.true_arrays["circumferential_percent"][case.scored_frame]
    scores = Regional().score(Outcome(case))
    assert scores["global_circumferential_error"] == pytest.approx(-truth.mean(), abs=0.3)
    assert scores["segmental_circumferential_error"] > 2
    assert scores.get("twist_recovered_percent", 0) == pytest.approx(0, abs=0.1)
    assert scores["in_plane_error_mm"] > 2


def test_the_true_motion_has_no_error_and_one_a_fifth_short_has_that_much(cases):
    case = attrs.evolve(cases[1])
    grid, truth = case.series.grid, case.true_arrays
    points = grid.to_world(truth["voxels"])
    true = Wringing(points.mean(axis=0), grid.normal, 0.2, 0.2)
    moved = true(torch.tensor(points).float(), torch.arange(8)).numpy()
    truth["displacement_ras_mm"][:] = moved - points
    truth["circumferential_percent"][1:] = truth["radial_percent"][1:] = -20

    right = Regional().score(Outcome(case, None, true))
    assert right["global_circumferential_error"] == pytest.approx(0, abs=0.05)
    assert right["segmental_circumferential_error"] < 0.05
    assert max(right["in_plane_error_mm"], right["through_plane_error_mm"]) < 1e-3
    assert right["twist_recovered_percent"] == pytest.approx(100, abs=5)

    short = Regional().score(Outcome(case, None, Wringing(points.mean(axis=0), grid.normal, 0.16, 0.16)))
    assert short["global_circumferential_error"] == pytest.approx(4, abs=0.05)
    assert short["twist_recovered_percent"] == pytest.approx(0.8 * right["twist_recovered_percent"], abs=0.5)


def test_two_frames_keep_their_truth(cases, tmp_path):
    scores = Regional().score(Outcome(with_two_frames(cases[0], tmp_path)))
    assert scores == pytest.approx(Regional().score(Outcome(cases[0])), abs=1e-3)
    tube = with_two_frames(write_case(tmp_path / "tube", frames=4), tmp_path)
    assert Landmarks().score(Outcome(tube))["landmark_es_mm"] == pytest.approx(6, abs=1e-3)


def test_a_scan_without_labels_is_named(tmp_path):
    write_case(tmp_path / "own" / "bare")
    (tmp_path / "own" / "bare" / "labels.nii.gz").unlink()
    with pytest.raises(InputError, match="bare"):
        KnownMotion(pattern="own/*").cases(tmp_path, tmp_path / "made")


def test_rings_of_tags_give_narrowing_and_twist_in_the_tags_own_sense(tmp_path):
    write_case(tmp_path)
    names = [f"{level}{corner}" for level in "ba" for corner in range(4)]
    places = [(i, j, z) for z in (0, 3) for i, j in ((6, 15), (13, 22), (20, 15), (13, 8))]
    labels, start = tuple(f"first-{name}" for name in names), GRID.to_world(places)

    def wringing(narrowing, degrees):
        return Wringing(start.mean(axis=0), GRID.normal, narrowing, degrees / 24)

    moved = wringing(0.25, -12)(torch.tensor(start).float(), torch.tensor([1]))[0].numpy()
    write_points(tmp_path / "landmarks.csv", Points(labels, start))
    write_points(tmp_path / "truth" / "landmarks.csv", Points(labels, moved, np.ones(8, int)))
    metric, case = TaggedRings(rings=(tuple(names[:4]), tuple(names[4:]))), case_in(tmp_path)
    for degrees, twist in ((-9, 9), (9, -9)):
        scores = metric.score(Outcome(case, None, wringing(0.2, degrees)))
        expected = {"ring_narrowing_error": 5, "ring_twist_deg": twist, "tagged_twist_deg": 12}
        assert scores == pytest.approx(expected, abs=0.01)
