"""Training every component of a spec that has learnt weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import attrs

from regcore import (
    Context,
    InputError,
    Series,
    Spec,
    Trainable,
    components_of,
    load_spec,
    read_series,
    registry,
    running,
    staged_file,
)
from regcore_standard.learning.cases import read_case
from regcore_standard.learning.schedule import Schedule

SPEC_FILE = "spec.toml"


@runtime_checkable
class ChecksTraining(Protocol):
    """Optional for a trainable component: fail before any long work if what training needs cannot be had."""

    def check_training(self) -> None: ...


@runtime_checkable
class Simulates(Protocol):
    """Optional for a trainable component that can learn from simulated cases."""

    def simulate(self, count: int | None, context: Context) -> list[Series]:
        """`count` cases, or as many as it takes to train from scratch."""


@attrs.frozen(kw_only=True)
class Trained:
    """What `train` made."""

    spec: Path
    """The spec that was trained, now naming the new weights. It can be run as it is."""
    validation_losses: dict[str, list[float]]
    """For each weights file's stem, the loss after each epoch of this run."""
    notes: list[str]


def train(
    spec: str | Path | Mapping[str, Any] | Spec,
    *inputs: str | Path | Series,
    out: str | Path,
    labels: Sequence[str] | str = (),
    overrides: Mapping[str, Any] | None = None,
    epochs: int | None = None,
    simulated: int | None = None,
    resume: bool = False,
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
    progress: bool = False,
) -> Trained:
    """Train a spec's networks, each on what the preprocessors before it give.

    Args:
        spec: A preset's name, a TOML file, its table, or a `Spec`.
        *inputs: One series, file or DICOM folder for each case.
        out: A folder for each network's best weights, its checkpoint, and the spec that uses them.
        labels: The label files beside each input, as `NAME` or `FRAME=NAME`.
        overrides: Values by the spec's dotted keys.
        epochs: For each network, in place of the spec's.
        simulated: How many simulated cases to add. By default there are some only if there is no input.
        resume: Go on from the last finished epoch in `out`.
        seed: Decides the simulated cases, the split and the batches.
        device: `auto`, `cpu` or `cuda`.
        threads: CPU threads; by default one for each core.
        progress: Show progress bars.
    """
    spec, out = load_spec(spec, overrides), Path(out).expanduser()
    if epochs is not None:
        spec = _with_epochs(spec, epochs)
    if simulated is not None and simulated < (0 if inputs else 1):
        raise InputError(f"there is nothing to train on with --simulated {simulated}; give inputs or a count above 0")
    labelled = bool(labels) or any(isinstance(source, Series) and source.labels for source in inputs)
    files = _weights_files(spec, out, labelled)
    simulator = next((part for part, _ in files if isinstance(part, Simulates)), None)
    if simulator is None and (simulated or not inputs):
        raise InputError("this spec's networks learn from real, labelled cases alone; give inputs and --labels NAME")
    _check_destination(out, [path for _, path in files], resume)

    with running(seed=seed, device=device, threads=threads, progress=progress) as context:
        for part, _ in files:
            if isinstance(part, ChecksTraining):
                part.check_training()
        names = [labels] if isinstance(labels, str) else labels
        cases = [read_case(spec, source, names, index) for index, source in enumerate(inputs)]
        if simulator and (simulated or not inputs):
            cases += [read_series(spec, [case]) for case in simulator.simulate(simulated, context)]
        pending = list(files)
        for step in [spec.segmenter, *spec.preprocess.values(), *spec.stages.values()]:
            ready: Any = step
            while pending and any(part is pending[0][0] for part in components_of(step)):
                part, path = pending.pop(0)
                context.stage = path.stem
                part.train(cases, path, context)
                ready = _replaced(ready, part, attrs.evolve(part, weights=path))
            if pending and any(step is preprocessor for preprocessor in spec.preprocess.values()):
                for index in context.steps(len(cases), "preprocessing cases"):
                    cases[index] = cases[index].with_frames(ready.process(cases[index], context).frames)

    for part, path in files:
        spec = _replaced(spec, part, attrs.evolve(part, weights=Path(path.name)))
    origin = f"# Trained on {len(inputs)} own and {len(cases) - len(inputs)} simulated cases, with seed {seed}.\n"
    with staged_file(out / SPEC_FILE) as staged:
        staged.write_text(origin + spec.to_toml(), encoding="utf-8")
    return Trained(spec=out / SPEC_FILE, validation_losses=context.losses, notes=context.notes)


def _weights_files(spec: Spec, out: Path, labelled: bool) -> list[tuple[Any, Path]]:
    """Each trainable component, in the order of the pipeline, and the file for its weights.

    A segmenter learns from labels, so without any it keeps its weights while the spec's other networks are trained.
    """
    others = [part for part in components_of((spec.preprocess, spec.stages)) if isinstance(part, Trainable)]
    files: list[tuple[Any, Path]] = []
    names: list[str] = []
    for part in [*components_of(spec.segmenter if labelled or not others else None), *others]:
        if isinstance(part, Trainable):
            name = registry().entry_of(type(part)).name
            if not hasattr(part, "weights"):
                raise InputError(f"{name!r} has no `weights` option, so a spec could not use what it learns")
            names.append(name)
            suffix = f"-{names.count(name)}" if names.count(name) > 1 else ""
            files.append((part, out / f"{name}{suffix}.safetensors"))
    if not files:
        raise InputError("nothing in this spec learns from cases; train one with a network, such as cine")
    return files


def _check_destination(out: Path, weights: list[Path], resume: bool) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, and --out names a folder for the weights and their spec; choose another")
    if resume:
        if not any(path.exists() for path in weights):
            raise InputError(f"{out} holds no training to resume; check --out, or leave out --resume")
    elif out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty; pass --resume to go on training there, or choose another --out")


def _with_epochs(spec: Spec, epochs: int) -> Spec:
    if epochs < 1:
        raise InputError(f"--epochs must be at least 1, not {epochs}")
    for part in list(components_of(spec)):
        if isinstance(getattr(part, "training", None), Schedule):
            spec = _replaced(spec, part.training, attrs.evolve(part.training, epochs=epochs))
    return spec


def _replaced(value: Any, old: Any, new: Any) -> Any:
    """`value` with the component `old`, however deep within it, replaced. What is untouched stays the same object."""
    if value is old:
        return new
    is_component = attrs.has(type(value))
    if not is_component and not isinstance(value, dict | tuple):
        return value
    items = attrs.asdict(value, recurse=False) if is_component else value
    items = dict(enumerate(items)) if isinstance(items, tuple) else items
    changed = {key: _replaced(item, old, new) for key, item in items.items()}
    if all(changed[key] is item for key, item in items.items()):
        return value
    if is_component:
        return attrs.evolve(value, **changed)
    return changed if isinstance(value, dict) else tuple(changed.values())
