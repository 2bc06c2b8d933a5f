import attrs
import numpy as np
import pytest
import torch

import regcore
from regcore import Study, jacobians, move_points
from regcore_cine.analysis.deformation import wall_strain
from regcore_cine.phantoms.study import CineStudy
from regcore_cine.views.layout import layout_of
from regcore_standard.formats import Points, apply_points


@pytest.fixture(scope="module")
def phantom():
    return CineStudy(seed=51, failure=0.2, frames=12, akinetic_segment=11).make()


@pytest.fixture(scope="module")
def result(phantom, tmp_path_factory):
    stack = attrs.evolve(phantom.series["stack"], facts={"body_surface_area_m2": np.full(12, 1.8)})
    study = Study(series={**phantom.series, "stack": stack}, main="two-chamber")
    return regcore.run("cine", study, out=tmp_path_factory.mktemp("study") / "result")


def test_one_result_has_the_true_strains(phantom, result):
    measures, true = result.summary["measures"], phantom.true_strain()
    assert result.summary["main_series"] == "stack"
    for direction in true:
        assert measures[f"peak_{direction}_engineering_strain_percent"] == pytest.approx(true[direction][0], abs=1.5)
    assert "longitudinal_reliability_in_a_stack" not in measures
    assert measures["end_diastolic_volume_ml_m2"] == pytest.approx(measures["end_diastolic_volume_ml"] / 1.8)


def test_the_valve_and_the_right_free_wall_move_as_they_should(phantom, result):
    measures, motion = result.summary["measures"], phantom.truth["stack"].motion
    angles = torch.arange(6) * torch.pi / 3
    ring = motion.in_world(torch.stack([24 * angles.sin(), 24 * angles.cos(), 18 + 0 * angles], dim=1))
    travel = (ring - motion(ring, torch.tensor([phantom.end_systole()]))[0]).mean(dim=0) @ motion.placement[:3, 2]
    assert measures["mapse_mm"] == pytest.approx(float(travel), abs=2)
    line = layout_of(result.study).views["four-chamber"].free_wall
    moved = move_points(phantom.truth["four-chamber"], line, [0, phantom.end_systole("four-chamber")])
    lengths = np.linalg.norm(np.diff(moved, axis=1), axis=-1).sum(axis=1)
    assert measures["right_ventricle_free_wall_strain_percent"] == pytest.approx(
        100 * (lengths[1] / lengths[0] - 1), abs=5
    )


def test_longitudinal_strain_is_weakest_in_the_akinetic_segments_wall(result):
    regions = result.summary["measures"]["regions"]
    name = "end_systolic_engineering_strain_percent"
    order = sorted(range(1, 17), key=lambda n: regions[f"segment_{n:02}"]["longitudinal"][name])
    assert set(order[-2:]) == {5, 11}


ALONG_THE_WALL = pytest.mark.xfail(reason="a view shows which wall is weak, but hardly at which level")


@pytest.mark.parametrize("direction", ["circumferential", pytest.param("longitudinal", marks=ALONG_THE_WALL)])
def test_the_akinetic_segment_is_the_weakest(result, direction):
    regions = result.summary["measures"]["regions"]
    strains = [regions[f"segment_{n:02}"][direction]["end_systolic_engineering_strain_percent"] for n in range(1, 18)]
    assert np.argmax(strains[:16]) + 1 == 11
    assert (strains[16] is not None) or direction == "circumferential"


def test_a_views_points_stay_in_its_plane_and_follow_the_wall(phantom, result):
    view, frame = phantom.series["four-chamber"], [phantom.end_systole("four-chamber")]
    points = view.grid.to_world(np.argwhere(phantom.labels_in("four-chamber") == 2))
    found = move_points(result.of("four-chamber").transform, points, frame)[0]
    assert np.abs((found - points) @ view.grid.normal).max() < 1e-3
    drawn = Points(("wall",) * len(points), points)
    assert apply_points(result, drawn, frame=frame[0]).positions == pytest.approx(found)
    misses = found - move_points(phantom.truth["four-chamber"], points, frame)[0]
    assert np.linalg.norm(np.cross(misses, view.grid.normal), axis=1).mean() < 1.5


def test_the_stacks_transform_is_exact_on_its_slices(result):
    grid, transform = result.series.grid, result.transform
    assert transform.shifts.abs().max() > 1
    points = grid.points()[::9, ::9]
    with torch.no_grad():
        on_grid = transform.map_grid(grid, torch.tensor([4]))[0, ::9, ::9].numpy()
    assert move_points(transform, points, [4]).reshape(on_grid.shape) == pytest.approx(on_grid, abs=0.02)
    by_autograd = regcore.Transform.with_jacobian(
        transform, torch.tensor(points.reshape(-1, 3)).float(), torch.tensor([4])
    )
    assert jacobians(transform, points, [4]) == pytest.approx(by_autograd[1].detach().numpy(), abs=0.01)


def test_measuring_again_gives_the_same(result):
    before = result.summary["measures"]
    after = regcore.analyze(result.folder).summary["measures"]
    assert after["views"] == before["views"]
    assert after["mapse_mm"] == pytest.approx(before["mapse_mm"], abs=0.2)


def test_a_lone_view_labelled_at_end_systole_gives_the_strain_of_one_labelled_at_end_diastole(phantom):
    view, strains = phantom.series["two-chamber"], []
    for frame in (0, phantom.end_systole("two-chamber")):
        labels = regcore.Labels(phantom.labels_in("two-chamber", frame), phantom.series["stack"].labels.names)
        series = attrs.evolve(view, reference=frame, labels=labels)
        found = wall_strain(series, regcore.register("cine", series).transform)
        strains.append([found.engineering(name)[found.beat.end_systole] for name in found.reported])
    assert strains[1][0] == pytest.approx(strains[0][0], abs=2)
    assert strains[1][1] == pytest.approx(strains[0][1], abs=10)
