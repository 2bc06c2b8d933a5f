"""The `regcore train` command."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from regcore import parse_settings


def train(
    spec: Annotated[str, Argument(metavar="SPEC", help="A preset or TOML file with networks, such as cine.")],
    out: Annotated[Path, Option(metavar="WEIGHTS", help="A folder for the weights and the spec that uses them.")],
    inputs: Annotated[list[Path] | None, Argument(help="One series or DICOM folder for each case.")] = None,
    labels: Annotated[
        list[str] | None,
        Option(metavar="[FRAME=]NAME", help="A segmenter's label file, beside each input; may be repeated."),
    ] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="Epochs for each network, in place of the spec's.")] = None,
    simulated: Annotated[
        int | None, Option(metavar="N", help="Simulated cases to add; by default 150 if there is no input.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the last finished epoch in WEIGHTS.")] = False,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one key of the spec; may be repeated.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Decides the simulated cases, the split and the batches.")] = 0,
    device: Annotated[str, Option(metavar="auto|cpu|cuda", help="Where to compute.")] = "auto",
    threads: Annotated[int | None, Option(metavar="N", help="CPU threads; by default one for each core.")] = None,
) -> None:
    """Train a spec's networks on your cases or on simulated ones."""
    from regcore_standard.learning import training  # late, so that --help needs no torch

    trained = training.train(
        spec,
        *inputs or (),
        out=out,
        labels=labels or (),
        overrides=parse_settings(settings or ()),
        epochs=epochs,
        simulated=simulated,
        resume=resume,
        seed=seed,
        device=device,
        threads=threads,
        progress=sys.stderr.isatty(),
    )
    for note in trained.notes:
        echo(note)
    echo(f"Use the weights with: regcore run {trained.spec} INPUT --out DIR")
