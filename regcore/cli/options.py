"""Arguments that several commands share, as Typer's annotations. A plugin's commands may use them too."""

import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from regcore.specs.registry import registry

SpecName = Annotated[str, Argument(metavar="SPEC", help="A preset's name or a TOML file.")]
ResultFolder = Annotated[Path, Argument(metavar="DIR", help="A result folder.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change one key of the spec; may be repeated."),
]
LabelsFiles = Annotated[
    list[Path] | None,
    Option(
        metavar="FILE",
        help="Labels or a mesh of the reference frame. In a study it may be repeated, and NAME=FILE names the series.",
    ),
]
SegmentsFiles = Annotated[
    list[Path] | None, Option(metavar="FILE", help="A map of numbered regions to report by, given like --labels.")
]
Reference = Annotated[int | None, Option(metavar="N", help="The reference frame, counted from 0.")]
Seed = Annotated[int, Option(metavar="N", help="The same seed and threads give the same result on a CPU.")]
Device = Annotated[str, Option(metavar="auto|cpu|cuda[:N]", help="Where to compute.")]
Threads = Annotated[int | None, Option(metavar="N", help="CPU threads; by default one for each core.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing result.")]
DiscardEdits = Annotated[
    bool, Option("--discard-edits", help="Drop the labels and settings that were given to `analyze`.")
]


def with_shortcuts(command: Callable[..., None]) -> Callable[..., None]:
    """The command with an option for each `shortcut` entry: `--NAME TEXT` joins its `settings` as `TARGET="TEXT"`."""
    signature = inspect.signature(command, eval_str=True)
    offered = {entry.name.replace("-", "_"): entry for entry in registry().entries("shortcut")}
    shortcuts = {name: entry for name, entry in offered.items() if name not in signature.parameters}

    @functools.wraps(command)
    def extended(*, settings: list[str] | None, **given: Any) -> None:
        texts = {entry.target: given.pop(name) for name, entry in shortcuts.items()}
        more = [f"{key}={json.dumps(text, ensure_ascii=False)}" for key, text in texts.items() if text is not None]
        command(settings=[*(settings or ()), *more], **given)

    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=Option(None, metavar="TEXT", help=entry.summary),
            annotation=str | None,
        )
        for name, entry in shortcuts.items()
    ]
    vars(extended)["__signature__"] = signature.replace(parameters=[*signature.parameters.values(), *added])
    return extended
