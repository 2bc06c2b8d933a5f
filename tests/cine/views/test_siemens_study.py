import csv

import numpy as np
import pytest

import regcore

SCANS = {"Se6": "scan-14001", "Se7": "scan-16001", "Se8": "scan-17001"}


def distance_mm(result, rows, series):
    """From the moved endocardium of frame 0, dropped onto its plane, to the line of frame 9."""
    start, line = (
        np.array([[-float(r["l"]), -float(r["p"]), float(r["s"])] for r in rows if (r["series"], r["frame"]) == key])
        for key in ((series, "0"), (series, "9"))
    )
    moved, normal = regcore.move_points(result.transform, start, [9])[0], result.series.grid.normal
    dense = np.linspace(line[:-1], line[1:], 20).reshape(-1, 3)
    return np.linalg.norm(np.cross(moved[:, None] - dense, normal), axis=-1).min(axis=1).mean()


def test_a_scanners_folder_gives_one_result_near_another_programs_contours(data, tmp_path):
    case = data / "cine" / "siemens-study"
    result = regcore.run("cine", case / "dicom", out=tmp_path / "result")
    measures = result.summary["measures"]
    assert measures["views"] == dict(zip(SCANS.values(), ("four-chamber", "three-chamber", "two-chamber"), strict=True))
    assert measures["peak_longitudinal_engineering_strain_percent"] == pytest.approx(-19, abs=3)
    assert measures["mapse_mm"] == pytest.approx(13.8, abs=3)
    assert measures["ejection_fraction_percent"] == pytest.approx(66, abs=6)
    alone = regcore.run("cine", result.series, out=tmp_path / "stack").measures
    name = "peak_circumferential_engineering_strain_percent"
    assert measures[name] == pytest.approx(alone[name], abs=2)
    with (case / "contours.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["label"].endswith("LV_ENDOCARDIAL")]
    assert max(distance_mm(result.of(scan), rows, series) for series, scan in SCANS.items()) <= 2.5
    assert np.mean([distance_mm(result, rows, f"Se{number}") for number in range(2, 6)]) <= 2.5
    again = regcore.analyze(result.folder, labels=result.folder / "maps/labels.nii.gz").measures
    for name in ("end_diastolic_volume_ml", "ejection_fraction_percent", "mass_g"):
        assert again[name] == pytest.approx(measures[name], rel=0.01)
