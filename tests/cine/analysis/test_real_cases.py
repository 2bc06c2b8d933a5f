import numpy as np
import pytest

import regcore
from regcore_cine.analysis.deformation import wall_strain
from regcore_heart.wall import segments_of, wall_of
from regcore_heart.wall.segments import level_of
from regcore_standard.dicom.reader import DicomReader
from tests.cine.analysis.drawn_study import distances_mm, rasterise, read_contours


def labelled(case, **options):
    """A series that is its own labels: enough for the anatomy, and quick to read."""
    labels = case / "labels.nii.gz"
    return regcore.read_series(regcore.load_spec("cine"), [labels, labels], labels=labels, **options)


def test_thirds_agree_with_the_stacom_challenges_segments(data):
    case = data / "cine" / "stacom-v1"
    wall = wall_of(labelled(case))
    theirs = regcore.read_image(case / "aha17.nii.gz").frames[0][tuple(wall.voxels.T)]
    assert (wall.levels == level_of(theirs)).mean() > 0.8
    assert wall.axis @ (0.69, -0.53, 0.5) > 0.99


@pytest.mark.parametrize("number", ["001", "021", "041", "061", "081"])
def test_acdcs_anterior_wall_is_away_from_the_diaphragm_although_its_header_is_mirrored(data, number):
    series = labelled(data / "cine" / f"acdc-{number}")
    segments = segments_of(series, wall := wall_of(series))
    assert wall.axis[2] == -1  # the stacks start at the base
    assert wall.voxels[segments == 7, 1].mean() < wall.voxels[segments == 10, 1].mean()  # the diaphragm is at high y


@pytest.mark.parametrize(
    ("scan", "drawn", "view"),
    [("", ["Se1", "Se2", "Se3", "Se4", "Se5"], "stack"), ("Se6", ["Se6"], "long-axis"), ("Se8", ["Se8"], "long-axis")],
)
def test_tracked_contours_land_on_another_programs_in_the_siemens_study(data, scan, drawn, view):
    study = data / "cine" / "siemens-study"
    series = DicomReader(content="cine", series=scan).read(study / "dicom")
    diastole, systole = (read_contours(study / "contours.csv", frame, drawn) for frame in (0, 9))
    series = regcore.read_series(regcore.load_spec("cine"), [series], labels=rasterise(diastole, series.grid))
    deformation = wall_strain(series, regcore.register("cine", series).transform)
    assert deformation.wall.view == view
    assert deformation.beat.end_systole in range(8, 12)
    assert -26 < deformation.engineering(deformation.along)[9] < -12
    assert deformation.jacobian.min() > 0
    assert max(map(np.mean, distances_mm(systole, deformation, 9))) < 2.5
