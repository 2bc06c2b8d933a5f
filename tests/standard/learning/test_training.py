import re
import subprocess
import sys

import attrs
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from regcore import Context, InputError, RegcoreError, Series, Trainable, components_of, load_spec, register
from regcore_dtcmr.simulator.case import simulate
from regcore_dtcmr.texture.pairs import split
from regcore_dtcmr.texture.unet import SHIPPED
from regcore_standard.learning import loop
from regcore_standard.learning.loop import learn
from regcore_standard.learning.schedule import Schedule
from regcore_standard.learning.training import train
from regcore_standard.learning.weights import Network, read_tensors
from tests.accelerator import simulated_accelerator
from tests.grids import oblique_grid

VAE, UNET = "preprocess.contrast-vae", "stages.slices.stages.predict.model"
BRIEF = {"epochs": 2, "steps_per_epoch": 2, "batch_size": 1}
QUICK = {f"{VAE}.training": BRIEF, f"{UNET}.training": BRIEF, f"{VAE}.perceptual_weight": 0}


@pytest.fixture(autouse=True)
def short_validation(monkeypatch):
    monkeypatch.setattr(loop, "VALIDATION_BATCHES", 2)


@pytest.fixture(scope="module")
def cases():
    return [simulate(seed, shape=(48, 70), frames=7, protocol="steam").series() for seed in (1, 2)]


def numbered(case, frames=8):
    """A series in which each frame's pattern gives away the case and the frame."""
    stack = np.ones((frames, 64, 64, 1))
    for frame, image in enumerate(stack):
        image.flat[: case * frames + frame + 1] = 5
    return Series.on_grid(stack, oblique_grid((64, 64, 1), (2.8, 2.8, 8)))


def drawn(pairs):
    moving = pairs.draw(200, np.random.default_rng(0))[1].flatten(1)
    return set(((moving > moving.mean(1, keepdim=True)).sum(1) - 1).tolist())


def test_whole_cases_are_held_out():
    training, validation = ({number // 8 for number in drawn(p)} for p in split([*map(numbered, range(8))], 0.25, 0))
    assert len(validation) == 2
    assert training == set(range(8)) - validation


def test_frames_are_held_out_of_a_single_case():
    training, validation = map(drawn, split([numbered(0)], 0.3, 0))
    assert len(validation) == 2
    assert training == set(range(1, 8)) - validation


class Number(Network):
    kind = "number"

    def __init__(self):
        super().__init__()
        self.value = torch.nn.Parameter(torch.zeros(()))


def test_the_best_epoch_is_kept_and_not_the_last(tmp_path):
    network, context, out = Number(), Context(), tmp_path / "number.safetensors"
    schedule = Schedule(epochs=6, steps_per_epoch=10, batch_size=1, learning_rate=0.1)
    # Training pushes the value up for ever, and validation wants 1.
    learn(
        network,
        lambda *_: -network.value if network.training else (network.value - 1).abs(),
        split([numbered(0)], 0.1, 0),
        schedule,
        out,
        context,
    )
    tensors, metadata = read_tensors(out, "number")
    losses = context.losses[""]
    assert 1 < int(metadata["epoch"]) == 1 + np.argmin(losses) < 6
    assert abs(tensors["value"].item() - 1) == pytest.approx(min(losses))


def test_divergence_stops_training_and_spares_the_weights(tmp_path):
    network, out = Number(), tmp_path / "number.safetensors"
    with pytest.raises(RegcoreError, match="diverged"):
        learn(
            network,
            lambda *_: network.value.sqrt(),
            split([numbered(0)], 0.1, 0),
            Schedule(batch_size=1),
            out,
            Context(),
        )
    assert load_file(out)["value"] == 0


def test_a_rate_that_is_far_too_high_gets_a_message(cases, tmp_path):
    with pytest.raises(RegcoreError, match=r"diverged.*lower learning_rate"):
        train("dtcmr-noisy", *cases, out=tmp_path, overrides={f"{UNET}.training": BRIEF | {"learning_rate": 1e30}})


def test_training_from_scratch_lowers_the_validation_loss(cases, tmp_path):
    schedule = {"from_scratch": True, "epochs": 1, "steps_per_epoch": 12, "batch_size": 2, "learning_rate": 1e-2}
    result = train("dtcmr-noisy", *cases, out=tmp_path, overrides={f"{UNET}.training": schedule})
    before, after = map(float, re.findall(r"\d\.\d+", result.notes[0]))
    assert after < before - 0.002


@pytest.mark.parametrize("interrupted", ["contrast-vae", "unet"])
def test_an_interrupted_run_resumes_to_the_same_weights(interrupted, cases, tmp_path, monkeypatch):
    train("dtcmr-texture", *cases, out=tmp_path / "whole", overrides=QUICK)

    def record(context, loss):
        if (tmp_path / "broken" / f"{interrupted}.checkpoint").exists():
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Context, "record", record)
        train("dtcmr-texture", *cases, out=tmp_path / "broken", overrides=QUICK)
    resumed = train("dtcmr-texture", *cases, out=tmp_path / "broken", overrides=QUICK, resume=True)
    assert len(resumed.validation_losses[interrupted]) == 1
    for name in ("contrast-vae.checkpoint", "unet.checkpoint", "contrast-vae.safetensors", "unet.safetensors"):
        torch.testing.assert_close(*(load_file(tmp_path / run / name) for run in ("whole", "broken")), rtol=0, atol=0)


def test_the_trained_spec_runs_after_its_folder_is_moved(cases, tmp_path):
    train("dtcmr-texture", out=tmp_path / "first", overrides=QUICK, simulated=1, epochs=1)
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    spec = load_spec(moved / "spec.toml")
    assert spec.preprocess["contrast-vae"].weights == moved / "contrast-vae.safetensors"
    assert spec.stages["slices"].stages["predict"].model.weights == moved / "unet.safetensors"
    assert np.isfinite(register(spec, cases[0]).registered).all()


def test_earlier_training_is_neither_overwritten_nor_resumed_on_another_split(cases, tmp_path):
    def attempt(**options):
        return train("dtcmr-noisy", *cases, out=tmp_path, overrides={f"{UNET}.training": BRIEF}, **options)

    attempt()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=r"not empty.*--resume"):
        attempt()
    with pytest.raises(InputError, match="resume with --seed 0"):
        attempt(resume=True, seed=1)
    assert "already done" in attempt(resume=True).notes[0]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert len(attempt(resume=True, epochs=3).validation_losses["unet"]) == 1


def test_training_takes_the_same_path_on_another_device(cases, tmp_path):
    spec = load_spec("dtcmr-texture", QUICK | {"segmenter": False})
    parts = [part for part in components_of(spec) if isinstance(part, Trainable)]
    for index, part in enumerate(parts):
        part = attrs.evolve(part, training=Schedule(epochs=1, steps_per_epoch=1, batch_size=1))
        here = Context()
        part.train(cases, tmp_path / f"here-{index}", here)
        with simulated_accelerator() as device:
            there = Context(device=device)
            part.train(cases, tmp_path / f"there-{index}", there)
        assert there.losses[""] == pytest.approx(here.losses[""], rel=0.01)


def test_the_perceptual_loss_takes_part(cases, tmp_path):
    shapes = {0: (64, 3), 2: (64, 64), 5: (128, 64), 7: (128, 128)}
    vgg = {f"features.{index}.weight": 0.1 * torch.randn(*shape, 3, 3) for index, shape in shapes.items()}
    vgg |= {f"features.{index}.bias": torch.zeros(shape[0]) for index, shape in shapes.items()}
    save_file(vgg, tmp_path / "vgg.safetensors")
    losses = []
    for weight in (0, 0.03):
        options = {"training": BRIEF, "perceptual_weight": weight, "vgg_weights": str(tmp_path / "vgg.safetensors")}
        result = train({"preprocess": {"contrast-vae": options}}, *cases, out=tmp_path / str(weight), epochs=1)
        losses += result.validation_losses["contrast-vae"]
    assert losses[1] > 1.01 * losses[0]


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("dtcmr-texture", {}, r"needs the `train` extra: pip install 'regcore-imaging\[train\]'"),
        ("dtcmr-texture", {"overrides": {f"{VAE}.vgg_weights": __file__}}, "does not hold VGG16's weights"),
        ("dtcmr-texture", {"overrides": QUICK | {f"{UNET}.weights": __file__}}, "cannot be read as a safetensors"),
        ("pair", {}, "nothing in this spec learns"),
        ("dtcmr-noisy", {"simulated": 0}, "nothing to train on"),
        ("dtcmr-noisy", {"epochs": 0}, "at least 1"),
        ("dtcmr-noisy", {"resume": True}, "no training to resume"),
    ],
)
def test_what_cannot_be_trained_is_refused_before_any_work(spec, options, message, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(InputError, match=message):
        train(spec, out=tmp_path / "weights", **options)
    assert not (tmp_path / "weights").exists()


def test_a_single_image_is_no_case(tmp_path):
    simulate(0, shape=(48, 48), frames=7).write(tmp_path)
    with pytest.raises(InputError, match=r"labels\.nii\.gz has 1;"):
        train("dtcmr-noisy", tmp_path / "dwi.nii.gz", tmp_path / "labels.nii.gz", out=tmp_path / "weights")


def test_the_command_trains_on_a_file(tmp_path):
    simulate(0, shape=(48, 48), frames=7).write(tmp_path)
    settings = [f"--set={UNET}.training.{name}=1" for name in BRIEF]
    command = [sys.executable, "-m", "regcore", "train", "dtcmr-noisy", "dwi.nii.gz", "--out", "weights", *settings]
    done = subprocess.run([*command, "--threads", "1"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "kept epoch" in done.stdout
    learnt, shipped = load_file(tmp_path / "weights/unet.checkpoint"), load_file(SHIPPED / "noisy/unet.safetensors")
    assert 0 < (learnt["unet.head.weight"] - shipped["unet.head.weight"]).abs().max() < 1e-3
