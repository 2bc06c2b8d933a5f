import re

import attrs
import nibabel as nib
import numpy as np
import pytest

from regcore import InputError, Result, load_spec, registry, run
from regcore.cli import execute
from regcore.testing import check_analysis
from regcore_dtcmr.analysis.diffusion import Diffusion
from tests.dtcmr.analysis.ring import Ring, apart, encoding, slice_grid, write_fsl
from tests.grids import restored

QUICK = {"stages.slices.stages.groupwise.steps": [0, 1, 1, 2]}


def write(ring, folder, order=(0, 1, 2), flips=(), frames=None, repeats=2):
    frames = ring.series(repeats=repeats).stack() if frames is None else frames
    stored, grid = restored(np.moveaxis(frames, 0, -1), ring.grid, order, flips)
    return write_fsl(folder, stored, restored(ring.labels, ring.grid, order, flips)[0], grid, *encoding(repeats))


def read_map(folder, name):
    return nib.load(folder / "maps" / f"{name}.nii.gz").get_fdata()


def titles(folder):
    return re.findall(r"<h[23]>(.*?)</h[23]>", (folder / "report.html").read_text(encoding="utf-8"))


def test_the_analysis_conforms():
    check_analysis(Diffusion())
    check_analysis(Diffusion(fit="robust"), Ring(slice_grid(slices=2)).series())


def test_every_diffusion_preset_resamples_and_measures_alike():
    names = [entry.name for entry in registry().entries("preset") if entry.name.startswith("dtcmr")]
    assert {"dtcmr", "dtcmr-rigid"} < set(names)
    for spec in map(load_spec, names):
        assert (spec.interpolation, spec.reference) == ("cubic", "brightest")
        assert spec.analyses == {"diffusion": Diffusion()}


@pytest.mark.parametrize("left_handed", [False, True])
def test_flipped_or_permuted_storage_gives_the_same_angles_round_the_ring(tmp_path, left_handed):
    ring, first = Ring(slice_grid(left_handed)), {}
    storages = [((0, 1, 2), ()), ((0, 1, 2), (0,)), ((1, 0, 2), ()), ((2, 0, 1), (0, 1)), ((1, 2, 0), (2,))]
    for index, storage in enumerate(storages):
        image, labels = write(ring, tmp_path / f"in{index}", *storage)
        out = run("dtcmr", image, labels=labels, out=tmp_path / f"out{index}", overrides=QUICK).folder
        wall, helix = (restored(array, ring.grid, *storage)[0] for array in (ring.wall, ring.helix_deg))
        assert apart(read_map(out, "helix"), helix)[wall].mean() < 1.5
        for name in ("helix", "transverse", "e2a", "depth", "sectors"):
            first.setdefault(name, read_map(out, name))
            assert apart(read_map(out, name), restored(first[name], ring.grid, *storage)[0])[wall].max() < 0.5


def test_register_then_draw_then_analyse_then_override(tmp_path, capsys):
    ring, out = Ring(slice_grid(left_handed=True)), tmp_path / "out"
    frames = ring.series(repeats=5, noise=1.0).stack()
    frames[9] *= 1 - 0.75 * np.exp(4 * (ring.radial @ ring.septal - 1))
    frames[14] *= 1.02
    image, _ = write(ring, tmp_path, frames=frames, repeats=5)
    assert execute(["run", "dtcmr", str(image), "--out", str(out), "--set", "segmenter=false"]) == 0
    assert "draw the wall on maps/mean.nii.gz" in capsys.readouterr().out
    assert Result(out).summary["reference"] == 14
    transform = (out / "transform.safetensors").read_bytes()

    mean = nib.load(out / "maps/mean.nii.gz")
    drawn = (mean.get_fdata() > 0.6 * mean.get_fdata().max()).astype(np.uint8)
    assert (drawn != ring.wall).mean() < 0.005
    nib.save(nib.Nifti1Image(drawn, mean.affine), tmp_path / "wall.nii.gz")
    assert execute(["analyze", str(out), "--labels", str(tmp_path / "wall.nii.gz")]) == 0
    assert np.nanmean(apart(read_map(out, "helix"), ring.helix_deg)) < 3
    assert Result(out).measures["rejected_frames"] == [9]
    shown = {"Diffusion", "Helix angle", "Tensor", "Profiles", "Frames", "Stacked lines", "Rejected frames"}
    assert shown <= set(titles(out))

    settings = ["--set", "analyses.diffusion.keep=[9]", "--set", "analyses.diffusion.reject=[2, 4]"]
    assert execute(["analyze", str(out), *settings]) == 0
    assert Result(out).measures["rejected_frames"] == [2, 4]
    assert "kept by the user" in (out / "tables/frames.csv").read_text(encoding="utf-8")
    assert (out / "transform.safetensors").read_bytes() == transform


def test_a_stack_may_have_blank_and_unlabelled_slices(tmp_path):
    ring = Ring(slice_grid(slices=3))
    frames = ring.series(repeats=2).stack()
    frames[..., 0], ring.labels[..., :2] = 0, 0
    image, labels = write(ring, tmp_path, frames=frames)
    out = run("dtcmr", image, labels=labels, out=tmp_path / "out", overrides=QUICK).folder
    helix = read_map(out, "helix")
    assert np.isnan(helix[..., :2]).all()
    assert np.nanmean(apart(helix, ring.helix_deg)) < 1.5
    assert np.median(read_map(out, "md")[..., 1]) == pytest.approx(1.1e-3, rel=0.01)


def test_without_gradients_it_registers_and_says_what_tensors_need(tmp_path):
    image, labels = write(Ring(slice_grid()), tmp_path)
    for ending in ("bval", "bvec"):
        (tmp_path / f"dwi.{ending}").unlink()
    result = run("dtcmr", image, labels=labels, out=tmp_path / "out", overrides=QUICK)
    assert any("tensors need gradients" in note for note in result.summary["notes"])
    assert [path.name for path in (result.folder / "maps").iterdir()] == ["mean.nii.gz"]


def test_bad_gradients_are_refused_with_cause_and_remedy(tmp_path):
    image, _ = write(Ring(slice_grid()), tmp_path)
    bvecs = np.loadtxt(tmp_path / "dwi.bvec")
    np.savetxt(tmp_path / "dwi.bvec", bvecs[:, :-1])
    with pytest.raises(InputError, match=r"13 directions but .* 14 frames\. Use the table"):
        run("dtcmr", image, out=tmp_path / "out")
    bvecs[:, [6, 13]] = bvecs[:, [5]]
    np.savetxt(tmp_path / "dwi.bvec", bvecs)
    with pytest.raises(InputError, match=r"5 independent .* needs 6; .* analyses\.diffusion=false"):
        run("dtcmr", image, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    assert run("dtcmr", image, out=tmp_path / "out", overrides=QUICK | {"analyses.diffusion": False}).frame_count == 14


@pytest.mark.parametrize("factor", [0, 1])
def test_segments_that_do_not_divide_the_wall_are_refused(factor):
    series = Ring(slice_grid()).series()
    labels = attrs.evolve(series.labels, segments=factor * series.labels.values)
    with pytest.raises(InputError, match="does not divide the wall"):
        Diffusion().check(attrs.evolve(series, labels=labels))
