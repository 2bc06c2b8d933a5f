import gzip
import json
from pathlib import Path

import nibabel
import numpy as np
import pytest

import regcore
from regcore.cli import execute
from regcore.testing import check_reader
from regcore_standard.dicom.conversion import convert
from regcore_standard.dicom.inspection import inspect
from regcore_standard.dicom.reader import DicomReader
from tests.standard.dicom.scanner import FOUR_CHAMBER, IDENTIFIER, cine, cine_slice, diffusion, write

SECRETS = ["quillfeather", "zebedee", IDENTIFIER.lower(), "19610412", "20190723", "2019-07-23", "2019.07.23"]
TELLTALE = f"Zebedee QUILLFEATHER {IDENTIFIER} 20190723 19610412"


def steam(**elements):
    images = diffusion(**{"ImageComments": "bspoil = 31"} | elements)
    for n, one in enumerate(images):
        one.NominalInterval = 811 + 37 * n
    return images


def uneven_cine(**elements):
    images = cine(**elements)
    for one in images:
        one.TriggerTime = [12.5, 160, 312.5, 457.5, 611][one.InstanceNumber - 1]
    return images


def test_the_reader_keeps_the_protocol(tmp_path):
    write(tmp_path, cine())
    check_reader(DicomReader(), tmp_path)


def test_inspect_lists_scans_picks_and_faults_without_decoding_pixels(tmp_path, monkeypatch, capsys):
    write(tmp_path / "sax", cine())
    write(tmp_path / "Se6", cine_slice(0, 20, axes=FOUR_CHAMBER, CardiacNumberOfImages=6, SeriesDescription="4CH"))
    write(tmp_path / "dti", steam(SeriesNumber=30))
    (tmp_path / "notes.txt").write_text("stray")
    monkeypatch.setattr("regcore_standard.dicom.decoding.dcmread", None)
    found = inspect(tmp_path)
    assert [(scan.key, scan.kind, scan.shape[2], scan.frames, scan.folders) for scan in found.scans] == [
        ("10-13", "cine", 4, 5, "sax"),
        ("20", "cine", 1, 5, "Se6"),
        ("30", "diffusion, STEAM", 1, 7, "dti"),
    ]
    assert execute(["inspect", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    for part in ["1 other file skipped", "1.25 × 2 × 8", "4CH", "cine scan is 10-13", "diffusion scan is 30"]:
        assert part in printed
    assert "Fault: slice 0 (series 20) of scan 20 is missing 1 frame" in printed


def test_inspect_names_two_patients(tmp_path):
    write(tmp_path, cine() + diffusion(SeriesNumber=2, PatientID="other"))
    assert any("2 patients" in fault for fault in inspect(tmp_path).faults)


@pytest.mark.parametrize(
    "images", [uneven_cine, steam, lambda: steam() + steam(depth=-8), lambda: cine(frames=1), lambda: cine(step_ms=0)]
)
def test_a_converted_file_reads_back_as_the_folder_does(tmp_path, images):
    write(tmp_path / "in", images())
    assert execute(["convert", str(tmp_path / "in"), "--out", str(tmp_path / "out.nii.gz")]) == 0
    folder, converted = regcore.read_image(tmp_path / "in"), regcore.read_image(tmp_path / "out.nii.gz")
    np.testing.assert_array_equal(converted.stack(), folder.stack())
    np.testing.assert_array_equal(converted.grid.affine, folder.grid.affine)
    np.testing.assert_array_equal(converted.times_s, folder.times_s)
    assert converted.notes == folder.notes or len(folder) == 1
    assert converted.facts.keys() == folder.facts.keys()
    for name, values in folder.facts.items():
        np.testing.assert_allclose(converted.facts[name], values, atol=1e-14)


@pytest.mark.parametrize("depth", [8, -8])
def test_gradients_are_written_as_fsl_takes_them(tmp_path, depth):
    write(tmp_path / "in", diffusion() + diffusion(depth=depth, SeriesNumber=2))
    series = convert(tmp_path / "in", tmp_path / "dwi.nii")
    axes = nibabel.load(tmp_path / "dwi.nii").affine[:3, :3] / [1.25, 2, 8]
    vectors = np.loadtxt(tmp_path / "dwi.bvec") * [[-1 if depth > 0 else 1], [1], [1]]
    np.testing.assert_allclose((axes @ vectors).T, series.facts["direction"], atol=1e-4)


@pytest.mark.parametrize("existing", ["out.nii.gz", "out.bval", "out.json"])
def test_convert_replaces_files_only_when_told(tmp_path, capsys, existing):
    write(tmp_path / "in", cine())
    (tmp_path / existing).write_text("precious")
    command = ["convert", str(tmp_path / "in"), "--out", str(tmp_path / "out.nii.gz")]
    assert execute(command) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert execute([*command, "--overwrite", "--series", "99"]) == 1
    assert (tmp_path / existing).read_text() == "precious"
    assert execute([*command, "--overwrite"]) == 0
    assert {path.name for path in tmp_path.iterdir()} == {"in", "out.nii.gz", "out.json"}
    assert json.loads((tmp_path / "out.json").read_text("utf-8"))["VolumeTiming"][1] == 0.15


@pytest.mark.parametrize(
    ("arguments", "message"), [(["--out", "a.png"], ".nii.gz"), (["--out", "a.nii", "--sequence", "stem"], "steam")]
)
def test_convert_explains_bad_options(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "in", steam())
    assert execute(["convert", "in", *arguments]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("images", [cine, steam])
def test_a_planted_patient_is_in_no_output(tmp_path, capsys, images):
    planted = dict.fromkeys(["SeriesDescription", "ProtocolName", "StudyDescription"], TELLTALE)
    folder, out = tmp_path / "Quillfeather_2019-07-23", tmp_path / "out"
    paths = write(folder / "Zebedee", images(**planted, ImageComments=f"bspoil = 31 {TELLTALE}"))
    paths = [path.rename(path.with_name(f"QUILLFEATHER_ZEBEDEE.MR.{path.name}.2019.07.23.IMA")) for path in paths]
    quick = ["--set", "stages.affine.steps=1", "--set", "stages.deform.steps=1"]
    assert execute(["inspect", str(folder)]) == 0
    assert execute(["convert", str(folder), "--out", str(out / "scan.nii.gz")]) == 0
    assert execute(["run", "pair", str(folder), "--out", str(out / "result"), "--threads", "1", *quick]) == 0
    paths[1].write_bytes(paths[1].read_bytes()[:-9])
    assert execute(["convert", str(folder), "--out", str(out / "other.nii.gz")]) == 1
    outputs = {"the terminal": "".join(capsys.readouterr()).encode()}
    for path in filter(lambda path: path.is_file(), out.rglob("*")):
        content = path.read_bytes()
        outputs[path.name] = path.name.encode() + (gzip.decompress(content) if path.suffix == ".gz" else content)
    assert {"summary.json", "report.html"} <= outputs.keys()
    assert [(name, word) for name, text in outputs.items() for word in SECRETS if word.encode() in text.lower()] == []


def test_running_from_the_converted_file_gives_the_same_result(tmp_path):
    write(tmp_path / "in", steam())
    convert(tmp_path / "in", tmp_path / "dwi.nii.gz")
    quick = {"stages.affine.steps": 3, "stages.deform.steps": 1}
    direct, converted = (
        regcore.run("pair", tmp_path / name, out=tmp_path / f"from {name}", overrides=quick, threads=1)
        for name in ("in", "dwi.nii.gz")
    )
    np.testing.assert_array_equal(converted.registered, direct.registered)
    np.testing.assert_array_equal(converted.series.facts["bvalue"], direct.series.facts["bvalue"])
    assert any("STEAM" in note for note in converted.summary["notes"])


@pytest.mark.parametrize("written", ["Müller", "MUELLER", "Muller", "M_ller", "Mu\u0308ller"])
def test_a_name_is_hidden_however_the_export_spelt_it(tmp_path, written):
    write(tmp_path / f"{written} sax", cine_slice(0, SpecificCharacterSet="ISO_IR 100", PatientName="Müller^Jo"))
    assert inspect(tmp_path).scans[0].folders == "… sax"


@pytest.mark.parametrize("step", range(8))
def test_an_interrupted_convert_never_mixes_two_scans(tmp_path, monkeypatch, step):
    write(tmp_path / "old", diffusion())
    write(tmp_path / "new", steam(first_frame=9))
    out = tmp_path / "out" / "dwi.nii"
    old = convert(tmp_path / "old", out)
    steps = iter(range(99))

    def interrupted(act):
        def act_or_stop(path, *arguments, **options):
            if path.parent == out.parent and path.exists() and next(steps) == step:
                raise KeyboardInterrupt
            return act(path, *arguments, **options)

        return act_or_stop

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", interrupted(Path.replace))
        patch.setattr(Path, "unlink", interrupted(Path.unlink))
        with pytest.raises(KeyboardInterrupt):
            convert(tmp_path / "new", out, overwrite=True)
    assert out.exists() == (step < 2)
    if out.exists():
        left = regcore.read_image(out)
        np.testing.assert_array_equal(left.stack(), old.stack())
        np.testing.assert_array_equal(left.facts["bvalue"], old.facts["bvalue"])


def test_convert_leaves_the_tables_of_a_twin_file_alone(tmp_path):
    write(tmp_path / "in", diffusion())
    convert(tmp_path / "in", tmp_path / "dwi.nii")
    with pytest.raises(regcore.InputError, match="would share its"):
        convert(tmp_path / "in", tmp_path / "dwi.nii.gz", overwrite=True)


@pytest.mark.parametrize("typed", ["", 7, "7001-12001:0-3", "7, 9-12", "10-13.2"])
def test_a_result_records_series_numbers(typed):
    assert DicomReader(series=typed).published().series == typed


@pytest.mark.parametrize("typed", ["Zebedee", "sax Quillfeather:1", "4417263", "2019-07-23"])
def test_a_result_records_no_other_name_of_a_series(typed):
    assert DicomReader(series=typed).published().series == "(withheld)"
