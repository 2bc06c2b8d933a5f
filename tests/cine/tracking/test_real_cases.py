"""The preset on a real heart, against landmarks that two observers tracked."""

import numpy as np

import regcore
from regcore_standard.formats import read_points


def test_landmarks_and_wall_volume_of_the_stacom_volunteer(data):
    case = data / "cine/stacom-v1"
    series = regcore.read_series(regcore.load_spec("cine"), [case / "cine.nii.gz"], labels=case / "labels.nii.gz")
    transform = regcore.register("cine", series, threads=1).transform
    start, truth = read_points(case / "landmarks.csv"), read_points(case / "truth/landmarks.csv")
    moved = regcore.move_points(transform, start.positions, range(len(series)))
    rows = [list(start.labels).index(label) for label in truth.labels]
    errors = np.linalg.norm(moved[truth.frames, rows] - truth.positions, axis=-1)
    assert np.median(errors[np.equal(truth.frames, 10)]) <= 4.0
    assert np.median(errors) <= 2.91
    volumes = np.linalg.det(regcore.jacobians(transform, series.grid.to_world(np.argwhere(series.mask("wall"))), [10]))
    assert abs(volumes.mean() - 1) <= 0.05 and volumes.std() <= 0.06 and volumes.min() > 0
