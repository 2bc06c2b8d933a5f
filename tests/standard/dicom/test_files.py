import shutil

import gdcm
import pytest
from pydicom import config, dcmread, uid

import regcore
from regcore_standard.dicom.reader import DicomReader
from tests.standard.dicom.scanner import assert_ramp, cine, cine_slice, enhanced, image, write


def transcode(path, syntax):
    reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
    reader.SetFileName(str(path))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.GetTSType(syntax)))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(f"{path}.packed")
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    # GDCM rewrites the geometry as well, so only its pixels are kept.
    original, packed = dcmread(path), dcmread(f"{path}.packed")
    original["PixelData"] = packed["PixelData"]
    original.file_meta.TransferSyntaxUID = packed.file_meta.TransferSyntaxUID
    original.save_as(path)
    path.with_suffix(".packed").unlink()


@pytest.mark.parametrize("multi_frame", [False, True])
@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless])
def test_compressed_syntaxes(tmp_path, read, syntax, multi_frame):
    images = cine_slice(0, frames=3, shape=(40, 36))
    for path in write(tmp_path, [enhanced(images)] if multi_frame else images):
        transcode(path, syntax)
        assert dcmread(path).file_meta.TransferSyntaxUID == syntax
    found = read()
    assert len(found) == 3
    assert_ramp(found)


@pytest.mark.parametrize("claims", [{"Rows": 300}, {"Columns": 10}, {"BitsAllocated": 8, "BitsStored": 8}])
def test_a_header_that_disagrees_with_its_jpeg_ls_stream(tmp_path, read, claims):
    (path,) = write(tmp_path, [image(shape=(40, 36))])
    transcode(path, uid.JPEGLSLossless)
    one = dcmread(path)
    one.update(claims)
    one.save_as(path)
    with pytest.raises(regcore.InputError, match="cannot be decoded"):
        read()


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian]
)
def test_other_encodings(read, syntax):
    one = enhanced(cine(series=1))
    if not syntax.is_little_endian:
        one.PixelData = one.pixel_array.byteswap().tobytes()
    one.file_meta.TransferSyntaxUID = syntax
    assert_ramp(read([one]))


@pytest.mark.parametrize("start", ["implicit", "explicit", "big endian", "file meta", "prefix"])
def test_files_without_a_preamble(tmp_path, read, start):
    images = cine_slice(0, ImageType=["ORIGINAL", "PRIMARY", *["OTHER"] * 30])  # This puts off the first UID.
    for one, path in zip(images, write(tmp_path, images), strict=True):
        if start in {"file meta", "prefix"}:
            path.write_bytes(path.read_bytes()[128 if start == "prefix" else 132 :])
            continue
        one.PixelData = one.pixel_array.astype(">u2" if start == "big endian" else "<u2").tobytes()
        del one.file_meta
        one.save_as(path, implicit_vr=start == "implicit", little_endian=start != "big endian")
    assert len(read()) == 5
    assert_ramp(read())


@pytest.mark.parametrize(("bits", "signed"), [(15, False), (16, False), (16, True)])
def test_a_reversed_grey_scale(read, bits, signed):
    images = cine_slice(0, RescaleSlope=1, RescaleIntercept=100)
    for one in images:
        stored = (-1 if signed else 2**bits - 1) - (one.pixel_array.astype(int) - 100)
        one.set_pixel_data(stored.astype("i2" if signed else "u2"), "MONOCHROME1", bits)
    assert_ramp(read(images))


def test_strays_copies_and_nesting(tmp_path, read):
    images = cine()
    write(tmp_path / "a" / "b", images[::2])
    write(tmp_path / "c", images[1::2])
    shutil.copytree(tmp_path / "c", tmp_path / "c copy")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    (tmp_path / "dangling").symlink_to(tmp_path / "nowhere")
    (tmp_path / ".DS_Store").write_bytes(bytes(300))
    (tmp_path / "empty").touch()
    capture = image(SOPClassUID=uid.SecondaryCaptureImageStorage)
    del capture.ImagePositionPatient
    report = image(SOPClassUID=uid.BasicTextSRStorage)
    del report.PixelData, report.Rows
    found = read([capture, report])
    assert found.grid.shape == (12, 10, 4)
    assert_ramp(found)
    assert "Left out 10 duplicate files." in found.notes


@pytest.mark.parametrize("series", [None, 3])
@pytest.mark.parametrize("repeated", [False, True])
def test_invalid_and_repeated_uids_and_dates(read, repeated, series):
    with config.disable_value_validation():
        images = cine(series=series, StudyDate="00000000", AcquisitionTime="unknown")
        for n, one in enumerate(images):
            one.SOPInstanceUID = one.SeriesInstanceUID = one.StudyInstanceUID = f"anon-{0 if repeated else n}"
        found = read(images)
    assert (found.grid.shape, len(found)) == ((12, 10, 4), 5)
    assert_ramp(found)


def test_a_second_export_of_some_files_adds_no_frames(read):
    again = cine_slice(0)[1:3]  # With UIDs of their own.
    again[0].compress(uid.RLELossless)
    found = read(cine_slice(0) + again)
    assert len(found) == 5
    assert_ramp(found)


def test_files_that_a_shell_has_listed_are_ordered_by_their_headers(tmp_path):
    paths = sorted(write(tmp_path, cine()))
    found = regcore.read_series(regcore.load_spec("pair"), paths)
    assert (found.grid.shape[2], len(found)) == (4, 5)
    assert_ramp(found)


def test_a_single_file(tmp_path):
    path, _ = write(tmp_path, [enhanced(cine(series=1)), image(SeriesNumber=2)])
    assert DicomReader().accepts(path)
    assert_ramp(DicomReader().read(path))
