"""STEAM studies as they are scanned, a series for each breath-hold, of a ring whose tensors are known."""

import json

import attrs
import numpy as np
import pytest

import regcore
from regcore import Context, Grid, InputError, Labels, Study, write_nifti
from regcore.cli import execute
from regcore.testing import check_arranger
from regcore_dtcmr.analysis.diffusion import Diffusion
from regcore_dtcmr.study.arranger import DiffusionSlices
from regcore_dtcmr.study.places import places_of
from tests.dtcmr.analysis.ring import (
    EIGENVALUES,
    NAMES,
    Ring,
    analyse,
    encoding,
    fibres,
    registered,
    signals,
    write_fsl,
)
from tests.standard.dicom.scanner import CORNER, FOUR_CHAMBER, SHORT_AXIS, TO_LPS, weighted, with_pixels, write

SHAPE, SPACING = (40, 36), np.array([2.0, 2.0])
MD = EIGENVALUES.mean()
E2A_DEG = {300: 60.0, 720: 20.0}
QUICK = {"analyses.diffusion.resamples": 5}


def grid_at(depth, slices=1, axes=SHORT_AXIS):
    affine, normal = np.eye(4), np.cross(*axes)
    affine[:3] = (np.array([*(axes * SPACING[:, None]), 16 * normal, CORNER + depth * normal]) * TO_LPS).T
    return Grid((*SHAPE, slices), affine)


def ring_at(depth, trigger_ms=300):
    ring = Ring(grid_at(depth))
    first, second = fibres(ring.radial, ring.long_axis, ring.helix_deg, e2a_deg=E2A_DEG[trigger_ms])
    vectors = np.stack([first, second, np.cross(first, second)], axis=-1)
    ring.tensors = vectors * EIGENVALUES @ vectors.swapaxes(-1, -2)
    return ring


def breath_hold(series, depth, trigger_ms, rr_ms, first=0):
    ring, (nominal, directions) = ring_at(depth, trigger_ms), encoding()
    frames = 50 * signals(ring.tensors, nominal * rr_ms / 1000, directions) * np.where(ring.wall, 1, 0.2)
    frames += np.random.default_rng(series + first).normal(0, 10, frames.shape)
    header = {"SeriesNumber": series, "TriggerTime": trigger_ms, "NominalInterval": rr_ms, "ProtocolName": "STEAM"}
    return [
        with_pixels(
            weighted(first + n, int(b), g * TO_LPS if b else None, depth=depth, shape=SHAPE, spacing=SPACING, **header),
            frame[..., 0].T,
        )
        for n, (b, g, frame) in enumerate(zip(nominal, directions, frames, strict=True))
    ]


def labels_file(folder):
    write_nifti(folder / "labels.nii", np.repeat(ring_at(0).labels, 3, axis=2), grid_at(0, 3))
    return folder / "labels.nii"


def whole_wall(result):
    table = result.tables["regions"]
    rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    return {(row["phase"], row["slice"]): row for row in rows if row["sector"] == row["layer"] == "all"}


@pytest.fixture(scope="module")
def examination(tmp_path_factory):
    """Three slices in systole, with unequal repeats and heart rates, and the middle one in diastole."""
    folder = tmp_path_factory.mktemp("study")
    holds = [(0, 300, 850), (0, 300, 870), (16, 300, 1000), (32, 300, 1150), (16, 720, 950)]
    write(folder / "dicom", [one for number, hold in enumerate(holds, 1) for one in breath_hold(number, *hold)])
    return regcore.run("dtcmr-rigid", folder / "dicom", labels=labels_file(folder), overrides=QUICK, out=folder / "out")


def test_every_slice_and_phase_is_measured_with_its_own_b_values(examination):
    frames = {name: len(series) for name, series in examination.study.items()}
    assert frames == {"systole-0": 14, "systole-1": 7, "systole-2": 7, "diastole-1": 7}
    rows = whole_wall(examination)
    assert set(rows) == {*(("systole", n) for n in ("all", "0", "1", "2")), ("diastole", "all"), ("diastole", "1")}
    for (phase, _), row in rows.items():
        assert row["trigger_time_ms"] == {"systole": 300, "diastole": 720}[phase]
        assert row["mean_diffusivity_mm2_s"] == pytest.approx(MD, rel=0.02)
        assert row["e2a_deg"] == pytest.approx(E2A_DEG[row["trigger_time_ms"]], abs=3)


def test_measures_name_their_phase_and_segments_pool_the_slices(examination):
    measures, segments = examination.measures, examination.tables["segments"]
    assert measures["e2a_mobility_deg"] == pytest.approx(40, abs=3)
    assert {"e2a_mobility_deg", "systole_e2a_deg", "diastole_trigger_time_ms"} <= set(examination.summary["headline"])
    assert "e2a_deg" not in measures
    found = set(zip(segments["phase"], segments["region"], strict=True))
    assert {region for phase, region in found if phase == "systole"} == {
        "global",
        *(f"segment_{n}" for n in range(1, 17)),
    }
    assert examination.tables["mobility"]["region"] == ["global", *(f"segment_{n}" for n in range(7, 13))]
    assert [check["name"] for check in examination.summary["checks"] if not check["passed"]] == []
    assert not any("other voxels" in note for note in examination.summary["notes"])


def test_a_frame_is_rejected_in_one_slice_at_one_phase(examination):
    result = regcore.analyze(examination.folder, overrides={"analyses.diffusion.reject_in_slice.systole-0": [12]})
    assert (result.measures["systole_rejected_frames"], result.measures["diastole_rejected_frames"]) == ([12], [])
    with pytest.raises(InputError, match="systole-1: there is no frame 12"):
        regcore.analyze(result.folder, overrides={"analyses.diffusion.reject": [12]})


def test_points_move_with_the_series_that_they_lie_in(examination, tmp_path, capsys):
    (tmp_path / "points.csv").write_text("label,r,a,s\nA," + ",".join(map(str, grid_at(0).centre)))
    command = [
        "apply",
        str(examination.folder),
        "--points",
        str(tmp_path / "points.csv"),
        "--out",
        str(tmp_path / "m.csv"),
    ]
    assert execute(command) != 0
    assert "add --series systole-0" in capsys.readouterr().err
    assert execute([*command, "--series", "systole-0"]) == 0
    assert len((tmp_path / "m.csv").read_text().splitlines()) == 1 + 14


def test_figures_and_fields_cover_the_further_series(examination, tmp_path):
    assert {"diffusion-systole-slice-0-maps", "diffusion-diastole-slice-1-maps"} <= set(examination.figures())
    assert execute(["export", str(examination.folder), "--series", "systole-0", "--fields", str(tmp_path)]) == 0
    assert len(list(tmp_path.iterdir())) == 14


def test_two_phases_in_one_dicom_series_share_no_tensor(tmp_path):
    write(tmp_path, breath_hold(1, 0, 300, 1000) + breath_hold(1, 0, 720, 1000, first=7))
    study = regcore.read_study("dtcmr", tmp_path)
    assert {name: set(one.facts["trigger_time_ms"]) for name, one in study.items()} == {
        "systole-0": {300},
        "diastole-0": {720},
    }


def test_nifti_files_are_joined_by_slice_and_parted_by_phase(tmp_path):
    files = []
    for n, (depth, trigger_ms) in enumerate([(0, 300), (0, 720), (0, 300), (16, 300)]):
        series = ring_at(depth, trigger_ms).series(noise=0.1 * n)
        image, _ = write_fsl(
            tmp_path / str(n), np.stack(series.frames, -1), series.labels.values, series.grid, *encoding()
        )
        image.with_name("dwi.json").write_text(json.dumps({"TriggerDelayTime": trigger_ms}))
        files.append(image)
    for given, expected in ((files, {"systole-1": 7}), (files[:3], {})):
        frames = {name: len(one) for name, one in regcore.read_study("dtcmr", given).items()}
        assert frames == {"systole-0": 14, "diastole-0": 7} | expected


def timed(depth, trigger_ms, rr_ms=1000):
    series = ring_at(depth).series()
    known = {"trigger_time_ms": np.full(7, trigger_ms), "rr_interval_ms": np.full(7, rr_ms)}
    return attrs.evolve(series, facts={**series.facts, **known})


@pytest.mark.parametrize(
    ("scans", "expected"),
    [
        ([(0, 700), (16, 790), (32, 880)], [("diastole", 0), ("diastole", 1), ("diastole", 2)]),
        ([(32, 300), (0, 300), (30, 700)], [("systole", 0), ("systole", 1), ("diastole", 0)]),
        ([(0, 20), (0, 320)], [("diastole", 0), ("systole", 0)]),
        ([(0, 260, 600), (0, 450, 600)], [("systole", 0), ("diastole", 0)]),
        ([(0, 150), (0, 320)], [("phase_1", 0), ("phase_2", 0)]),
    ],
)
def test_phases_are_named_by_trigger_time_and_slices_numbered_by_position(scans, expected):
    places = places_of({str(n): timed(*scan) for n, scan in enumerate(scans)})
    assert [(places[str(n)].phase, *places[str(n)].slices) for n in range(len(scans))] == expected


def test_what_gives_no_short_axis_tensor_is_left_out_with_its_reason():
    full = ring_at(0).series(repeats=2)
    scout = ring_at(16).series(*(values[:3] for values in encoding()))
    across = Ring(grid_at(0, axes=FOUR_CHAMBER)).series()
    given = Study(series={"scout": scout, "full": full, "across": across}, main="scout")
    check_arranger(DiffusionSlices(), given)
    study = DiffusionSlices().arrange(given)
    assert dict(study) == {"slice-0": full}
    assert [note.split(",")[0] for note in study.notes] == ["Left out scout", "Left out across"]


def test_separate_slices_share_the_base_and_the_septum_as_a_stacks_do():
    """The ventricle narrows towards where the base usually lies, and the last slice shows no right ventricle."""
    stack = Ring(grid_at(0, 3))
    labels, towards = stack.labels.copy(), stack.long_axis @ stack.grid.normal
    narrow = 2 if towards > 0 else 0
    labels[..., narrow] = np.select([stack.depth[..., narrow] < 0, stack.depth[..., narrow] < 0.4], [3, 2])
    series = attrs.evolve(stack.series(), labels=Labels(labels, NAMES))
    study = Study(series={f"s{n}": series.crop(stack.grid.slice_box(n)) for n in range(3)}, main="s0")
    registrations = {name: registered(one) for name, one in study.items()}
    apart = Diffusion(resamples=0).analyse_study(study, registrations, Context()).tables["wall_voxels"]
    together = analyse(series, resamples=0).tables["wall_voxels"]
    assert set(together["segment"][together["slice"] == narrow]) == {13, 14, 15, 16}
    np.testing.assert_allclose(apart["transverse_deg"], together["transverse_deg"], atol=0.1)
    assert np.mean(apart["segment"] == together["segment"]) > 0.98


def test_a_stacks_slices_may_have_their_own_b_values():
    ring, (nominal, directions) = Ring(grid_at(0, 2)), encoding()
    by_slice = nominal[:, None] * (0.8, 1.2)
    frames = np.stack([ring.series(by_slice[:, n], directions).stack()[..., n] for n in range(2)], axis=-1)
    series = ring.series().with_frames(frames)
    found = analyse(attrs.evolve(series, facts={**series.facts, "bvalue_by_slice": by_slice}), resamples=0)
    np.testing.assert_allclose(found.tables["wall_voxels"]["mean_diffusivity_mm2_s"], MD, rtol=0.01)
