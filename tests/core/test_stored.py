"""Results as released versions stored them. They must open for good: never make them again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import regcore

STORED = sorted(Path(__file__).parent.glob("stored/format-*/*"))


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_released_result_opens_whole(stored, tmp_path):
    result = regcore.Result(shutil.copytree(stored, tmp_path / "result"))
    interpolation = regcore.load_spec(result.folder / "spec.toml").interpolation
    tolerance = 1e-3 * result.registered.max()
    assert np.abs(result.series.stack() - result.registered).max() > 20 * tolerance
    warped = regcore.warp(result.series, result.transform, interpolation)
    inner = np.s_[:, 3:-3, 3:-3]  # at the border, rounding decides between a value and nothing
    np.testing.assert_allclose(warped[inner], result.registered[inner], atol=tolerance)
    again = regcore.analyze(result.folder)
    assert again.measures.keys() >= result.measures.keys()
    assert set(again.summary["files"]) >= set(result.summary["files"])


def test_every_model_has_a_stored_result():
    stored = b"".join((folder / "transform.safetensors").read_bytes() for folder in STORED)
    ours = [entry.name for entry in regcore.registry().entries("model") if entry.package == "regcore-imaging"]
    assert ours
    assert [name for name in ours if rf"\"use\": \"{name}\"".encode() not in stored] == []


@pytest.mark.parametrize("name", ["corrected", "study", "wall-found"])
def test_a_real_released_result_is_measured_exported_and_validated(released, name):
    result, paths = regcore.Result(released / name), np.load(released / f"{name}.npy")
    np.testing.assert_allclose(result.move_points(paths[result.reference]), paths, atol=1e-3)
    labels, folder = result.series.labels, str(result.folder)
    assert regcore.execute(["validate", str(result.folder / "spec.toml")]) == 0
    assert regcore.execute(["export", folder, "--fields", str(released / "fields")]) == 0
    assert len(list((released / "fields").iterdir())) == result.frame_count
    assert regcore.execute(["analyze", folder]) == 0
    again = regcore.Result(folder)
    assert again.measures.keys() >= result.measures.keys()
    assert again.summary["edits"] == result.summary["edits"]
    assert again.series.labels.automatic == labels.automatic == (name != "corrected")
    np.testing.assert_array_equal(again.series.labels.values, labels.values)
