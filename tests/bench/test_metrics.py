from types import SimpleNamespace

import attrs
import numpy as np
import pytest

from regcore import InputError, Labels, parse, write_nifti
from regcore_bench import Case, Metric, Outcome
from regcore_bench.datasets.diffusion import SimulatedSlice, SimulatedSlices
from regcore_bench.datasets.folders import case_in
from regcore_bench.datasets.ring import RingPair
from regcore_bench.datasets.ventricles import SimulatedHeart, Ventricles
from regcore_bench.metrics.overlap import surface_distances
from regcore_bench.metrics.similarity import Similarity
from regcore_bench.true_motion import TrueMotion
from regcore_cine.phantoms.ring import ring
from regcore_cine.phantoms.ventricle import Ventricle
from tests.bench.cases import GRID, STEP_MM, Linear, heart_labels, write_case
from tests.grids import oblique_grid


def score(metric, case, transform=None):
    return parse(Metric, {"use": metric}).score(Outcome(case) if transform is None else Outcome(case, None, transform))


@pytest.fixture(scope="module")
def tube(tmp_path_factory):
    return write_case(tmp_path_factory.mktemp("tube"))


def test_landmarks_are_matched_by_label_and_frame(tube):
    still = score("landmarks", tube)
    names = ("landmark_es_mm", "landmark_last_mm", "landmark_pooled_mm", "landmark_max_mm")
    assert [still[name] for name in names] == pytest.approx([3, 6, 4.5, 6], abs=1e-3)
    assert score("landmarks", tube, Linear(STEP_MM))["landmark_max_mm"] < 1e-3


def test_a_landmark_without_a_start_is_named(tmp_path):
    case = write_case(tmp_path)
    path = tmp_path / "landmarks.csv"
    path.write_text(path.read_text().replace("\nb,", "\nd,"))
    with pytest.raises(InputError, match="exactly once"):
        score("landmarks", case)


def test_overlap_is_perfect_only_for_the_true_motion(tube):
    right, still, backwards = (score("overlap", tube, Linear(sign * STEP_MM)) for sign in (1, 0, -1))
    assert (right["dice_wall"], right["dice_cavity"], right["surface_wall_mm"]) == (1, 1, 0)
    lens = 2 * (np.arccos(0.2) - 0.2 * np.sqrt(0.96)) / np.pi  # of discs of radius 5 whose centres are 2 apart
    assert still["dice_cavity"] == pytest.approx(lens, abs=0.02)
    assert backwards["dice_wall"] < still["dice_wall"] < 1


def test_labels_in_every_frame_are_averaged_over_the_moving_ones(tmp_path):
    labels = np.stack([heart_labels(frame) for frame in (0, 0, 1)], axis=-1)
    write_nifti(tmp_path / "frames.nii.gz", labels * 9.0, GRID)
    write_nifti(tmp_path / "truth" / "labels.nii.gz", labels, GRID)
    moved = ((heart_labels(0) == 2) & (heart_labels(1) == 2)).sum() / (heart_labels() == 2).sum()
    assert score("overlap", case_in(tmp_path))["dice_wall"] == pytest.approx((1 + moved) / 2)
    write_nifti(tmp_path / "truth" / "labels.nii.gz", labels[..., :2], GRID)
    with pytest.raises(InputError, match="a frame for each"):
        score("overlap", case_in(tmp_path))


def test_ejection_fractions_are_less_the_drawn_one(tmp_path):
    case, emptied = write_case(tmp_path, frames=2), heart_labels()
    emptied[..., :1][emptied[..., :1] == 3] = 2  # a quarter of the cavity
    write_nifti(tmp_path / "truth" / "labels_es.nii.gz", emptied, GRID)
    result = SimpleNamespace(transform=Linear(stretch=-0.1), measures={"ejection_fraction_percent": 20.0})
    scores = parse(Metric, {"use": "ejection-fraction"}).score(Outcome(case, result))
    assert scores == pytest.approx({"ejection_fraction_error": -5, "tracked_ejection_fraction_error": 2.1}, abs=1e-3)


def test_only_labels_that_a_segmenter_found_are_scored(tube):
    def found(labels):
        series = attrs.evolve(tube.series, labels=labels)
        result = SimpleNamespace(series=series, summary={"components": {"segmenter:any": ""}})
        return parse(Metric, {"use": "segmentation"}).score(Outcome(tube, result))

    half = Labels(heart_labels() * [5, 5, 0, 0], {"wall": 10, "cavity": 15}, automatic=True)
    assert found(half) == pytest.approx({"found_dice_wall": 2 / 3, "found_dice_cavity": 2 / 3})
    assert found(None) == {"found_dice_wall": 0, "found_dice_cavity": 0}
    assert found(tube.series.labels) == {}


def test_folds_outside_the_wall_are_seen(tube):
    class Creased(Linear):
        def forward(self, points, frames):  # mirrors the last three voxels of 31 along the first axis
            beyond = (points @ points.new_tensor(GRID.inverse[0, :3]) + GRID.inverse[0, 3] - 28).clamp(min=0)
            return super().forward(points, frames) - beyond[..., None] * points.new_tensor(STEP_MM)

    scores = score("jacobian", tube, Creased())
    assert (scores["folded_percent"], scores["field_folded_percent"]) == pytest.approx((0, 300 / 31), abs=0.3)


def test_surface_distance_is_in_millimetres():
    radius = np.hypot(*(np.indices(GRID.shape)[:2] - 15.5))
    assert surface_distances(radius < 8, radius < 12, GRID).mean() == pytest.approx(4 * 1.5, abs=0.5)


def test_jacobian_is_of_end_systole_and_folds_of_every_frame(tube):
    scores = score("jacobian", tube, Linear(stretch=0.1))
    assert (scores["jacobian_mean"], scores["jacobian_sd"]) == pytest.approx((1.331, 0), abs=1e-4)
    assert scores["folded_percent"] == 0
    assert score("jacobian", tube, Linear(stretch=-0.6))["folded_percent"] == 50


@pytest.mark.parametrize("slices", [1, 2, 8])
def test_ssim_sees_an_offset_as_brightness_alone_however_few_the_slices(tmp_path, slices):
    grid = oblique_grid((12, 10, slices), (1.0, 1.5, 8.0))
    faint = 1e-3 * np.random.default_rng(0).normal(size=(*grid.shape, 1))
    write_nifti(tmp_path / "pair.nii", np.float32(faint + np.array([1, 3])), grid)
    found = Similarity(data_range=100).score(Outcome(Case(name="pair", inputs=(tmp_path / "pair.nii",))))
    assert found == pytest.approx({"mse": 4, "ssim": (2 * 1 * 3 + 1) / (1 + 9 + 1)}, abs=1e-3)  # C₁ = (0.01 · 100)²


def test_the_rings_truth_leaves_only_noise(tmp_path):
    (case,) = RingPair().cases(None, tmp_path)
    motion = score("motion", case, ring().truth)
    assert max(motion["motion_error_es_mm"], motion["jacobian_error"]) < 1e-4
    assert np.allclose(motion["profiles"], motion["true_profiles"], atol=1e-4)
    assert 1e-4 < score("similarity", case, ring().truth)["mse"] < 2e-4  # both images have a noise variance of 1e-4
    assert score("motion", case)["motion_error_es_mm"] > 2


def test_the_ventricles_truth_has_no_strain_error(tmp_path):
    size = {"shape": (48, 48, 12), "spacing_mm": (2.5, 2.5, 10.0), "thickness_mm": 2.0, "frames": 4}
    (case,) = Ventricles(hearts={"small": SimulatedHeart(**size)}).cases(None, tmp_path)
    truth = Ventricle(**size).make().truth
    assert abs(score("strain", case, truth)["circumferential_strain_error"]) < 1
    assert score("strain", case)["circumferential_strain_error"] > 15
    assert score("motion", case, truth)["motion_error_es_mm"] < 1e-3


def test_true_motion_restores_the_helix_and_rejections_are_counted(tmp_path):
    (case,) = SimulatedSlices(slices={"one": SimulatedSlice(pixels=64, frames=21, snr=None)}).cases(None, tmp_path)
    assert score("motion", case, TrueMotion(case))["motion_error_mm"] < 1e-4
    assert (
        score("diffusion", case, TrueMotion(case))["helix_error_deg"] < 4 < score("diffusion", case)["helix_error_deg"]
    )
    with pytest.raises(InputError, match="true_motion"):
        score("jacobian", case, TrueMotion(case))
    rejected = [0, *case.true_arrays["corrupted_frames"][:2]]
    result = SimpleNamespace(transform=Linear(), measures={"rejected_frames": rejected})
    counts = parse(Metric, {"use": "diffusion"}).score(Outcome(case, result))
    assert (counts["corrupted_rejected"], counts["good_rejected"]) == (2, 1)


@pytest.mark.parametrize("metric", ["landmarks", "overlap", "motion", "strain", "diffusion"])
def test_a_metric_without_its_truth_gives_nothing(tmp_path, metric):
    write_case(tmp_path / "whole")
    (tmp_path / "whole" / "cine.nii.gz").rename(tmp_path / "cine.nii.gz")
    assert score(metric, case_in(tmp_path)) == {}


@pytest.mark.parametrize(
    ("pattern", "metric", "known", "published"),
    [
        ("cine/stacom-v1", "landmarks", False, {"landmark_es_mm": "9.36", "landmark_pooled_mm": "3.97"}),
        ("cine/acdc-*", "overlap", False, {"dice_wall": "0.515", "dice_cavity": "0.679"}),
        ("cine/sunnybrook-*", "overlap", False, {"dice_cavity": "0.852"}),
        ("dtcmr/sim-*", "motion", False, {"motion_error_mm": "3.98"}),
        ("dtcmr/sim-*", "diffusion", False, {"helix_error_deg": "16.7", "negative_percent": "16.0"}),
        ("dtcmr/sim-*", "diffusion", True, {"helix_error_deg": "3.8", "negative_percent": "0.0"}),
        ("mapping/stone-*", "overlap", False, {"dice_wall": "0.734"}),
        ("mapping/multimapping-*", "overlap", False, {"dice_wall": "0.680"}),
        ("pairs/lung-ct", "landmarks", False, {"landmark_mean_mm": "35.3"}),
    ],
)
def test_rows_without_a_pipeline_equal_the_cases_own_figures(data, pattern, metric, known, published):
    scores = [score(metric, case, TrueMotion(case) if known else None) for case in map(case_in, data.glob(pattern))]
    for name, figure in published.items():
        assert f"{np.mean([one[name] for one in scores]):.{len(figure.partition('.')[2])}f}" == figure
