import json
import sys

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk

import regcore
from regcore import InputError, read_image, write_nifti
from regcore.testing import check_reader
from regcore_standard.formats.frames import FrameFolder
from regcore_standard.formats.metaimage import MetaImageReader
from regcore_standard.formats.nifti import NiftiReader
from regcore_standard.formats.nrrd_file import write_nrrd
from regcore_standard.formats.nrrd_image import NrrdReader
from tests.grids import oblique_grid

GRID = oblique_grid((5, 6, 4), left_handed=True)
VOXELS = np.random.default_rng(0).integers(0, 999, (*GRID.shape, 4)).astype(np.int16)
SLICER_SEQUENCE = {
    "space": "right-anterior-superior",
    "space directions": np.vstack([np.full(3, np.nan), GRID.affine[:3, :3].T]),
    "space origin": GRID.affine[:3, 3],
    "kinds": ["list", "domain", "domain", "domain"],
}


def require_same(series, voxels=VOXELS, grid=GRID):
    assert series.grid.matches(grid)
    assert np.array_equal(np.stack(series.frames, -1), voxels)


def sequence(path, **header):
    nrrd.write(str(path), np.moveaxis(VOXELS, -1, 0), SLICER_SEQUENCE | header)
    return path


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr", "a.mha", "a.mhd"])
@pytest.mark.parametrize("shape", [(5, 6, 4), (5, 6, 1), (5, 6, 4, 4), (5, 6, 1, 4)])
def test_a_file_from_itk_is_the_same_image_as_its_nifti(tmp_path, name, shape):
    voxels = VOXELS[tuple(map(slice, shape))].reshape(*shape[:3], -1)[..., : (*shape, 1)[3]]
    grid = oblique_grid(shape[:3], left_handed=True)
    write_nifti(tmp_path / "a.nii", voxels.reshape(shape), grid)
    sitk.WriteImage(sitk.ReadImage(tmp_path / "a.nii"), tmp_path / name, useCompression=True)
    require_same(read_image(tmp_path / name), voxels, grid)
    check_reader(MetaImageReader() if "mh" in name else NrrdReader(), tmp_path / name)
    check_reader(NiftiReader(), tmp_path / "a.nii")


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha"])
def test_a_2d_image_is_a_slice_where_itk_puts_it(tmp_path, name):
    image = sitk.GetImageFromArray(VOXELS[..., 0, 0].T)
    image.SetSpacing((1.5, 2.0))
    image.SetOrigin((7, 9))
    sitk.WriteImage(image, tmp_path / name)
    assert read_image(tmp_path / name).grid.to_world([2, 3, 0]).tolist() == [-10, -15, 0]


def test_itk_reads_the_nrrd_that_is_written(tmp_path):
    write_nrrd(tmp_path / "a.nrrd", VOXELS[..., 0], GRID)
    sitk.WriteImage(sitk.ReadImage(tmp_path / "a.nrrd"), tmp_path / "a.nii")
    require_same(read_image(tmp_path / "a.nii"), VOXELS[..., :1])
    assert b"#" not in (tmp_path / "a.nrrd").read_bytes().partition(b"\n\n")[0]


@pytest.mark.parametrize(("unit", "times"), [("ms", [0, 0.03, 0.07, 0.1]), ("", None)])
def test_a_slicer_sequence_has_times_only_in_a_unit_of_time(tmp_path, unit, times):
    header = {"units": [unit, "", "", ""], "axis 0 index values": "0 30 70 100"}
    series = read_image(sequence(tmp_path / "a.seq.nrrd", **header))
    require_same(series)
    assert series.times_s is None if times is None else np.allclose(series.times_s, times)


@pytest.mark.parametrize(("unit", "size"), [("cm", 10), ("microns", 1e-3), ("Millimeters", 1)])
def test_nrrd_space_units_are_honoured(tmp_path, unit, size):
    header = {key: SLICER_SEQUENCE[key] / size for key in ("space directions", "space origin")}
    require_same(read_image(sequence(tmp_path / "a.nrrd", **header, **{"space units": [unit] * 3})))


def test_nrrd_gradients_follow_the_measurement_frame(tmp_path):
    header = {
        f"DWMRI_gradient_{frame:04}": text for frame, text in enumerate(["0 0 0", "1 0 0", "0 0.5 0", "0 0 1"])
    } | {"DWMRI_b-value": "600", "space": "LPS", "measurement frame": np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]])}
    facts = read_image(sequence(tmp_path / "a.nrrd", **header)).facts
    assert facts["bvalue"].tolist() == [0, 600, 150, 600]
    assert facts["direction"].tolist() == [[0, 0, 0], [0, -1, 0], [0, 0, 1], [-1, 0, 0]]


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ({"space": "scanner-xyz"}, "not the patient's"),
        ({"space units": ["inch"] * 3}, "save it in mm"),
        ({"kinds": ["RGBA-color", "domain", "domain", "domain"]}, "colours"),
        ({"DWMRI_b-value": "600"}, "no DWMRI_gradient_0000"),
        ({"units": ["s", "", "", ""], "axis 0 index values": "0 1"}, "4 rising times"),
    ],
)
def test_a_faulty_nrrd_header_is_refused_with_its_cause(tmp_path, header, cause):
    with pytest.raises(InputError, match=cause):
        read_image(sequence(tmp_path / "a.nrrd", **header))


def test_a_cut_or_oversized_nrrd_is_refused(tmp_path):
    whole = sequence(tmp_path / "a.nrrd").read_bytes()
    for length in range(0, len(whole) - 8, 37):
        (tmp_path / "cut.nrrd").write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"cut\.nrrd"):
            read_image(tmp_path / "cut.nrrd")
    (tmp_path / "huge.nrrd").write_bytes(whole.replace(b"sizes: 4 5 6 4", b"sizes: 4 5000 6000 400"))
    with pytest.raises(InputError, match="too large"):
        read_image(tmp_path / "huge.nrrd")


def test_a_sidecar_gives_times_and_notes(tmp_path):
    write_nifti(tmp_path / "a.nii.gz", VOXELS, GRID)
    known = {"VolumeTiming": [0, 0.03, 0.07, 0.1], "RegcoreNotes": ["Corrected."], "PatientName": "Quillfeather"}
    (tmp_path / "a.json").write_text(json.dumps(known))
    series = read_image(tmp_path / "a.nii.gz")
    assert (series.times_s.tolist(), series.notes) == (known["VolumeTiming"], ("Corrected.",))
    (tmp_path / "a.json").write_text('{"VolumeTiming": [0, 1]}')
    with pytest.raises(InputError, match="4 rising times"):
        read_image(tmp_path / "a.nii.gz")


def test_a_sidecar_gives_facts_of_each_frame(tmp_path):
    write_nifti(tmp_path / "a.nii", VOXELS, GRID)
    (tmp_path / "a.json").write_text('{"RegcoreFacts": {"rr_interval_ms": [900, 910, 920, 930]}}')
    assert read_image(tmp_path / "a.nii").facts["rr_interval_ms"].tolist() == [900, 910, 920, 930]
    (tmp_path / "a.json").write_text('{"RegcoreFacts": {"rr_interval_ms": [900, 910, null, 930]}}')
    with pytest.raises(InputError, match="rr_interval_ms must list 4 numbers"):
        read_image(tmp_path / "a.nii")


def test_the_skewed_measurement_frame_of_dcm2niix_means_the_images_axes(tmp_path):
    steps = GRID.affine[:3, :3].T
    header = {f"DWMRI_gradient_{n:04}": text for n, text in enumerate(["0 0 0", "1 0 0", "0 1 0", "0 0.6 0.8"])}
    header |= {"DWMRI_b-value": "600", "measurement frame": (steps / GRID.spacing).round(6)}
    x, y, z = steps / GRID.spacing[:, None]
    found = read_image(sequence(tmp_path / "a.nrrd", **header)).facts["direction"]
    np.testing.assert_allclose(found, [0 * x, x, y, 0.6 * y + 0.8 * z], atol=1e-6)
    header["measurement frame"] = np.array([[1, 0, 0], [0.2, 1, 0], [0, 0, 1]])
    with pytest.raises(InputError, match="not at right angles"):
        read_image(sequence(tmp_path / "a.nrrd", **header))


@pytest.mark.parametrize(("comment", "sign"), [(b"# dcm2niix v1.0", -1), (b"# another program", 1)])
def test_on_right_handed_axes_only_dcm2niix_lists_fsl_vectors(tmp_path, comment, sign):
    axes = np.array([[0.0, -1, 0], [0, 0, 1], [-1, 0, 0]])
    header = {f"DWMRI_gradient_{n:04}": "0.6 0.8 0" for n in range(4)} | {"DWMRI_b-value": "600"}
    header |= {"measurement frame": axes, "space directions": np.vstack([np.full(3, np.nan), 2 * axes])}
    path = sequence(tmp_path / "a.nrrd", **header)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\n" + comment + b"\n", 1))
    np.testing.assert_allclose(read_image(path).facts["direction"][0], [0, -0.6 * sign, 0.8])


@pytest.mark.parametrize("compressed", [False, True])
def test_a_faulty_metaimage_is_refused(tmp_path, compressed):
    sitk.WriteImage(sitk.GetImageFromArray(VOXELS.T, isVector=False), tmp_path / "a.mha", compressed)
    whole = (tmp_path / "a.mha").read_bytes()
    for content, cause in [
        (whole[:-200], "truncated"),
        (whole[:60], "truncated"),
        (whole.replace(b"DimSize = 5 6 4 4", b"DimSize = 5 6 4 5"), "truncated"),
        (whole.replace(b"DimSize = 5 6 4 4", b"DimSize = 5000 6000 400 4"), "too large"),
    ]:
        (tmp_path / "a.mha").write_bytes(content)
        with pytest.raises(InputError, match=cause):
            read_image(tmp_path / "a.mha")


def test_a_metaimage_without_its_library_names_the_extra(tmp_path, monkeypatch):
    (tmp_path / "a.mha").touch()
    monkeypatch.setitem(sys.modules, "SimpleITK", None)
    with pytest.raises(InputError, match=r"\[metaimage\]"):
        read_image(tmp_path / "a.mha")


def test_a_folder_of_pairs_has_one_frame_for_each(tmp_path):
    for index in range(4):
        nibabel.save(nibabel.Nifti1Pair(VOXELS[..., index], GRID.affine), tmp_path / f"f{index}.img")
    require_same(read_image(tmp_path))
    require_same(read_image(tmp_path / "f0.img"), VOXELS[..., :1])


def write_frames(folder, names):
    for index, name in enumerate(names):
        (write_nrrd if name.endswith("nrrd") else write_nifti)(folder / name, VOXELS[..., index], GRID)


@pytest.mark.parametrize(
    ("pattern", "numbers"), [("p07_frame{}.nii.gz", (8, 9, 10, 11)), ("{}ms.nrrd", (0, 33, 67, 100))]
)
def test_a_folder_of_frames_is_read_in_number_order(tmp_path, pattern, numbers):
    write_frames(tmp_path, map(pattern.format, numbers))
    for stray in ("notes.txt", "._" + pattern.format(1)):
        (tmp_path / stray).write_text("stray")
    require_same(read_image(tmp_path))
    check_reader(FrameFolder(), tmp_path)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["f1.nii", "f2.nii", "f4.nii"], "no frame between f2.nii and f4.nii"),
        (["t0.nii", "t30.nii", "t90.nii", "t120.nii"], "no frame between t30.nii and t90.nii"),
        (["f1.nii", "f2.nii", "f1_gt.nii"], "more than one kind"),
        (["s1_f1.nii", "s1_f2.nii", "s2_f1.nii"], "order is unknown"),
    ],
)
def test_a_folder_with_no_plain_order_is_refused(tmp_path, names, cause):
    write_frames(tmp_path, names)
    with pytest.raises(InputError, match=cause):
        read_image(tmp_path)


def test_acdc_as_published_is_read_at_its_true_spacing(data):
    case = data / "cine" / "acdc-001"
    frames = [case / "as-published" / f"patient001_frame{number}.nii.gz" for number in ("01", "12")]
    spec = regcore.load_spec({"labels": {"use": "heart"}})
    series = regcore.read_series(spec, frames, labels=case / "as-published" / "patient001_frame01_gt.nii.gz")
    assert series.grid.spacing.tolist() == pytest.approx([1.5625, 1.5625, 10])
    assert series.labels.names == {"right_ventricle": 1, "wall": 2, "cavity": 3}
    assert np.array_equal(series.labels.values, read_image(case / "labels.nii.gz").frames[0])
