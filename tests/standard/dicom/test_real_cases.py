import json
import shutil

import nibabel
import numpy as np
import pytest
from nibabel.processing import resample_from_to
from pydicom import dcmread

from regcore import InputError
from regcore_standard.dicom.reader import DicomReader

DIALECTS = [
    *("canon-classic", "ge-classic", "philips-classic", "philips-enhanced", "siemens-classic-sag"),
    *("siemens-mosaic-sag", "siemens-xa30-enhanced", "uih-mosaic"),
]


def assert_same_image(found, path, slope):
    image = nibabel.load(path)
    np.testing.assert_allclose(found.grid.affine, image.affine, atol=1e-3)
    expected = np.moveaxis(np.asarray(image.dataobj[..., : len(found)]), -1, 0)
    assert np.abs(found.stack() / slope - expected).max() < 1e-2


def test_sunnybrook_shuffled_and_renamed(data, tmp_path):
    paths = sorted((data / "cine/sunnybrook-101/dicom").iterdir())
    for path, n in zip(paths, np.random.default_rng(0).permutation(len(paths)), strict=True):
        (tmp_path / str(n % 7)).mkdir(exist_ok=True)
        shutil.copy(path, tmp_path / str(n % 7) / f"x{n}")
    for folder in (paths[0].parent, tmp_path):
        found = DicomReader().read(folder)
        assert len(found) == 20
        assert_same_image(found, data / "cine/sunnybrook-101/cine.nii.gz", 1)


def test_stacom_frame_0(data):
    found = DicomReader().read(data / "cine/stacom-v1/dicom-frame0")
    assert_same_image(found, data / "cine/stacom-v1/cine.nii.gz", 3.84420024420024)


def test_siemens_study(data):
    stack = DicomReader().read(data / "cine/siemens-study/dicom")
    assert (stack.grid.shape[2], len(stack)) == (6, 25)
    assert stack.grid.spacing[2] == pytest.approx(17.7, abs=1e-3)
    four_chamber = DicomReader(series="Se6").read(data / "cine/siemens-study/dicom")
    assert (four_chamber.grid.shape[2], len(four_chamber)) == (1, 25)
    assert abs(four_chamber.grid.normal @ stack.grid.normal) < 0.2


@pytest.mark.parametrize("dialect", DIALECTS)
def test_vendors_agree_with_dcm2niix(data, dialect):
    found = DicomReader().read(data / "vendor-dwi" / dialect / "dicom")
    reference = json.loads((data / "vendor-dwi" / dialect / "reference.json").read_text())
    assert [*found.grid.shape, len(found)] == reference["shape"]
    np.testing.assert_allclose(found.grid.centre, reference["centre_ras_mm"], atol=0.01)
    np.testing.assert_allclose(np.sort(found.facts["bvalue"]), np.sort(reference["b"]), atol=0.01)
    ours = found.facts["direction"][found.facts["bvalue"] > 50]
    theirs = np.array(reference["direction_ras"])[np.array(reference["b"]) > 50]
    assert np.abs(np.sum(ours * theirs, axis=1)).min() > np.cos(np.radians(0.1))


def test_mosaic_tiles_land_on_the_classic_slices_of_the_same_head(data):
    mosaic, classic = (
        DicomReader().read(data / "vendor-dwi" / name / "dicom")
        for name in ("siemens-mosaic-sag", "siemens-classic-sag")
    )
    whole = nibabel.Nifti1Image(mosaic.frames[0], mosaic.grid.affine)
    tiles = resample_from_to(whole, (classic.grid.shape, classic.grid.affine), order=1).get_fdata()
    assert np.corrcoef(tiles.ravel(), classic.frames[0].ravel())[0, 1] > 0.85  # Two scans, minutes apart.


def test_a_mosaic_without_its_layout_is_refused(data, tmp_path):
    mosaic = dcmread(min((data / "vendor-dwi/siemens-mosaic-sag/dicom").iterdir()))
    del mosaic[0x00291010]
    mosaic.save_as(tmp_path / "mosaic")
    with pytest.raises(InputError, match="private slice layout has been removed"):
        DicomReader().read(tmp_path)


@pytest.mark.parametrize("case", ["indi-static", "indi-moving"])
def test_indi_keeps_every_frame_and_its_nominal_b_values(data, case):
    found = DicomReader().read(data / "dtcmr" / case / "dicom")
    assert len(found) == 56
    assert set(found.facts["bvalue"]) == {0, 150, 750 if case == "indi-static" else 600}
    np.testing.assert_allclose(
        found.grid.affine, nibabel.load(data / "dtcmr" / case / "labels.nii.gz").affine, atol=1e-3
    )
