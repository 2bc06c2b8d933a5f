import csv

import numpy as np
import pytest

from regcore import InputError
from regcore_standard.formats import Points, apply_points, read_points
from regcore_standard.formats.points import write_points
from tests.standard.formats.waves import GRIDS, make_result, true_position


def some_points(grid, labels=("apex", "base")):
    fractions = np.random.default_rng(0).uniform(0.3, 0.7, (len(labels), 3))
    return Points(labels, grid.to_world(fractions * (np.array(grid.shape) - 1)))


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_points_go_to_every_frame_and_back(any_result, tmp_path, command):
    grid = any_result.series.grid
    points, start, moved, back = some_points(grid), tmp_path / "a.csv", tmp_path / "b.csv", tmp_path / "c.csv"
    write_points(start, points)
    command("apply", any_result.folder, "--points", start, "--out", moved)
    header, *rows = rows_of(moved)
    assert header == ["label", "frame", "r", "a", "s"]
    assert [row[:2] for row in rows] == [[label, frame] for frame in "012" for label in points.labels]
    truth = np.concatenate([true_position(grid, points.positions, frame) for frame in range(3)])
    assert np.abs(np.array([row[2:] for row in rows], float) - truth).max() < 1e-3
    command("apply", any_result.folder, "--points", moved, "--to-reference", "--out", back)
    assert np.abs(read_points(back).positions - np.tile(points.positions, (3, 1))).max() < 0.01
    assert [row[-1] for row in rows_of(back)] == ["from_frame", *"001122"]


def test_one_frame_in_either_direction(result):
    points = some_points(result.series.grid)
    there = apply_points(result, points, frame=2)
    assert there.frames.tolist() == [2, 2]
    back = apply_points(result, Points(there.labels, there.positions), frame=2, to_reference=True)
    assert np.abs(back.positions - points.positions).max() < 0.01


def test_labels_stay_text(result, tmp_path):
    formulas = ("=1+1", "+A1", "-A1", "@SUM(A1)", " =1+1")
    plain = ("<script>alert(1)</script>", 'a "b", c', "Größe", "007", "two\nlines")
    apply_points(result, some_points(result.series.grid, formulas + plain), tmp_path / "out.csv", frame=1)
    assert [row[0] for row in rows_of(tmp_path / "out.csv")[1:]] == [*(f"'{text}" for text in formulas), *plain]


def test_a_point_with_no_inverse_gets_empty_cells(tmp_path):
    result = make_result(tmp_path / "result", GRIDS["slice"], rate=-0.5, wave=0.0)
    moved = apply_points(result, some_points(GRIDS["slice"]), tmp_path / "out.csv", frame=2, to_reference=True)
    assert "2 of the points have no inverse" in moved.notes[0]
    assert rows_of(tmp_path / "out.csv")[1] == ["apex", "0", "", "", "", "2"]


def test_points_outside_the_image_are_counted(result):
    points = some_points(result.series.grid)
    points.positions[0] += 300
    assert "1 of the 2 points lie outside" in apply_points(result, points).notes[0]


def test_refusals_name_their_cause(result, tmp_path):
    points = some_points(result.series.grid)
    of_frames = Points(points.labels, points.positions, np.array([1, 7]))
    for given, options, cause in [
        (Points(points.labels, points.positions * (-1, -1, 1)), {}, "RAS and LPS swapped"),
        (Points(points.labels, points.positions + 300), {}, "not voxel indices"),
        (points, {"frame": 3}, "frames are 0 to 2"),
        (points, {"to_reference": True}, "say which frame"),
        (of_frames, {}, "has points of frame 1"),
        (of_frames, {"to_reference": True}, "frame 7 is out of range"),
        (of_frames, {"to_reference": True, "frame": 1}, "frames other than 1"),
        (points, {"out": tmp_path / "out.xlsx"}, "must end in .csv"),
        (tmp_path / "absent.csv", {}, "absent.csv cannot be read"),
    ]:
        with pytest.raises(InputError, match=cause):
            apply_points(result, given, **options)


def test_the_command_refuses_what_is_ambiguous_or_would_lose_the_input(result, tmp_path, command):
    file = tmp_path / "points.csv"
    write_points(file, some_points(result.series.grid))
    common = ["apply", result.folder, "--out", file, "--overwrite"]
    assert "either --points or --image" in command(*common, status=1)
    assert "which way" in command(*common, "--points", file, "--frame", 1, status=1)
    assert "only one of" in command(*common, "--points", file, "--to-frame", "--to-reference", status=1)
    assert "is the input" in command(*common, "--points", file, status=1)
    assert len(rows_of(file)) == 3
