import itertools

import numpy as np
import pytest

from regcore import InputError, read_image, write_nifti
from regcore_bench import Outcome
from regcore_bench.datasets.acdc import Acdc
from regcore_bench.datasets.folders import Folders, case_in, made_once
from regcore_bench.datasets.spoilt import Spoilt
from regcore_bench.datasets.stacom import Stacom
from regcore_bench.metrics.landmarks import Landmarks
from regcore_bench.metrics.overlap import Overlap
from regcore_standard.formats.points import read_points
from tests.bench.cases import GRID, STEP_MM, Linear, heart_labels, write_case
from tests.standard.dicom import scanner


def write_vtk(path, points, faces=()):
    lines = ["# vtk DataFile Version 3.0", "vtk output", "ASCII", "DATASET POLYDATA", f"POINTS {len(points)} float"]
    lines += [" ".join(map(str, point)) for point in points]
    if len(faces):
        lines += [f"POLYGONS {len(faces)} {4 * len(faces)}", *(f"3 {a} {b} {c}" for a, b, c in faces)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")


def tube_mesh(centre, radii, heights, sides=24):
    angles = np.arange(sides) * 2 * np.pi / sides
    outline = [(radii[0], heights[0]), (radii[1], heights[0]), (radii[1], heights[1]), (radii[0], heights[1])]
    points = [(centre[0] + r * np.cos(a), centre[1] + r * np.sin(a), z) for r, z in outline for a in angles]
    faces = []
    for ring, side in itertools.product(range(4), range(sides)):
        a, b, c, d = ((ring + i) % 4 * sides + (side + j) % sides for i, j in ((0, 0), (0, 1), (1, 1), (1, 0)))
        faces += [(a, b, c), (a, c, d)]
    return points, faces


def test_folders_finds_cases_and_names_what_is_wrong(tmp_path):
    write_case(tmp_path / "cine" / "a")
    (tmp_path / "cine" / "notes.txt").touch()
    (case,) = Folders(pattern="cine/*").cases(tmp_path, tmp_path)
    assert (case.name, case.reference, case.end_systole) == ("a", 0, 1)
    (tmp_path / "cine" / "b").mkdir()
    with pytest.raises(InputError, match=r"b is no case: it has no cine\.nii\.gz"):
        Folders(pattern="cine/*").cases(tmp_path, tmp_path)
    with pytest.raises(InputError, match="--data"):
        Folders(pattern="cine/*").cases(None, tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_case_json_is_read_as_editors_save_it(tmp_path, encoding):
    write_case(tmp_path)
    (tmp_path / "case.json").write_text('{"Reference_Frame": 2,\r\n "end_systole_frame": 1}', encoding=encoding)
    assert case_in(tmp_path).reference == 2


@pytest.mark.parametrize(
    "text", ["[1]", "{", '{"reference": 2}', '{"reference_frame": "2"}', '{"end_systole_frame": 3}']
)
def test_a_faulty_case_json_is_refused(tmp_path, text):
    write_case(tmp_path)
    (tmp_path / "case.json").write_text(text)
    with pytest.raises(InputError, match="frame"):
        _ = case_in(tmp_path).series


def test_a_case_that_was_cut_off_is_made_again(tmp_path):
    def interrupted(folder):
        write_case(folder)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        made_once(tmp_path / "case", interrupted)
    assert len(made_once(tmp_path / "case", lambda folder: write_case(folder, 4)).series) == 4
    assert len(made_once(tmp_path / "case", interrupted).series) == 4


def test_each_fault_spoils_one_thing_and_leaves_no_truth(tmp_path):
    write_case(tmp_path / "data" / "a")
    labels = heart_labels() * [1, 1, 1, 0]
    write_nifti(tmp_path / "data" / "a" / "labels.nii.gz", labels, GRID)
    sound = case_in(tmp_path / "data" / "a").series.stack()
    frozen = sound.copy()
    frozen[..., 1] = sound[0, ..., 1]
    for fault, (frames, spoilt) in {
        "rows-reversed": (sound, labels[:, ::-1]),
        "slices-reversed": (sound, labels[..., ::-1]),
        "slice-off": (sound, np.roll(labels, 1, 2)),
        "shifted": (sound, np.roll(labels, 3, 1)),
        "frozen-slice": (frozen, labels),
    }.items():
        (case,) = Spoilt(pattern="*", fault=fault).cases(tmp_path / "data", tmp_path / fault)
        assert np.array_equal(case.series.stack(), frames) and np.array_equal(case.series.labels.values, spoilt)
        assert (case.name, case.end_systole, case.truth) == ("a", 1, {})


def test_acdc_takes_its_phases_from_info_cfg(tmp_path):
    patient = tmp_path / "database" / "training" / "patient007"
    for name, frame in {"frame12": 0, "frame04": 1}.items():
        write_nifti(patient / f"patient007_{name}.nii.gz", heart_labels(frame) * 9.0, GRID)
        write_nifti(patient / f"patient007_{name}_gt.nii.gz", heart_labels(frame), GRID)
    (patient / "Info.cfg").write_bytes(b"ED: 12\r\nES: 4\r\nGroup: DCM\r\nNbFrame: 30\r\n")
    (case,) = Acdc().cases(tmp_path, tmp_path)
    assert Overlap().score(Outcome(case, None, Linear(STEP_MM)))["dice_wall"] == 1
    (patient / "patient007_frame04.nii.gz").unlink()
    with pytest.raises(InputError, match="lacks an image"):
        Acdc().cases(tmp_path, tmp_path)


def test_acdc_as_published_scores_as_its_converted_copy(data, tmp_path):
    (published,) = Acdc(folder="cine/acdc-001").cases(data, tmp_path)
    converted = case_in(data / "cine" / "acdc-001")
    assert Overlap().score(Outcome(published)) == pytest.approx(Overlap().score(Outcome(converted)))


def test_stacom_places_mesh_and_landmarks_on_the_stack(tmp_path):
    root = tmp_path / "download"
    for index, image in enumerate(scanner.cine(series=7, frames=12, step_ms=70.0, shape=(32, 20))):
        path = root / "v7" / "cSAX" / f"time_{index % 12 + 1}" / f"IM_{index:04}"
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save_as(path, enforce_file_format=True)
    with pytest.raises(InputError, match="no GT/SSFP/v7"):
        Stacom().cases(root, tmp_path / "work")
    truth = root / "cMAC" / "GT" / "SSFP" / "v7"
    write_vtk(truth / "MESH" / "INRIA_COORDINATES" / "v7.vtk", *tube_mesh((-20, -18), (7, 14), (-2, 20)))
    for observer, frame in itertools.product((1, 2), range(14)):
        write_vtk(
            truth / "LMKS" / "INRIA_COORDINATES" / f"obs{observer}_groundTruth{frame:02}.vtk", [(-5, -4, 8 + frame)]
        )
    (case,) = Stacom().cases(root, tmp_path / "work")
    assert (case.name, case.end_systole) == ("v7", 9)
    lps = scanner.CORNER + np.array([5, 4]) @ scanner.SHORT_AXIS + 8 * np.cross(*scanner.SHORT_AXIS)
    assert np.allclose(read_points(case.truth["landmarks"]).positions, lps * scanner.TO_LPS, atol=1e-3)
    scores = Landmarks().score(Outcome(case))
    assert (scores["landmark_es_mm"], scores["landmark_last_mm"]) == pytest.approx((11, 13), abs=1e-3)
    assert np.argwhere(case.series.mask("wall")).mean(axis=0) == pytest.approx([16, 9, 1], abs=0.05)


def test_stacom_coordinates_hold_for_the_real_volunteer(data):
    """The challenge lists volunteer 1's first landmark at (-177.802, -136.329, 19.604)."""
    volunteer = data / "cine" / "stacom-v1"
    grid = read_image(volunteer / "dicom-frame0").grid
    listed = grid.to_index(read_points(volunteer / "landmarks.csv").positions[0]) * grid.spacing * (-1, -1, 1)
    assert listed == pytest.approx([-177.802, -136.329, 19.604], abs=2e-3)
