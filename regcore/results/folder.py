"""Telling a result folder from any other, and what in it is regcore's own. Imports nothing heavy."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from regcore.errors import InputError

FORMAT = "regcore-result"
FORMAT_VERSION = 1
_SUMMARY_KEYS = (
    *("format_version", "frames", "measures", "files", "components", "versions", "description"),
    *("registration_notes", "registration_seconds", "seed", "threads", "device", "tag"),
)


def read_summary(folder: Path) -> dict[str, Any]:
    try:
        summary = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        summary = None
    if not isinstance(summary, dict) or summary.get("format") != FORMAT:
        if (folder / "transform.safetensors").exists():
            raise InputError(f"{folder / 'summary.json'} is missing or damaged")
        raise InputError(f"{folder} is not a regcore result" if folder.exists() else f"{folder} does not exist")
    if summary.get("format_version", 0) > FORMAT_VERSION:
        raise InputError(
            f"{folder} has result format {summary['format_version']} and this regcore reads up to "
            f"{FORMAT_VERSION}; upgrade regcore-imaging"
        )
    if lacking := [key for key in _SUMMARY_KEYS if key not in summary]:
        raise InputError(f"{folder / 'summary.json'} is damaged: it lacks {', '.join(lacking)}")
    return summary


def check_destination(out: Path, overwrite: bool, inputs: Iterable[Any] = ()) -> None:
    """Refuse, before any work, a destination that cannot or must not be written."""
    parent = next(parent for parent in out.resolve().parents or [out] if parent.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"{out} cannot be written: {parent} is not a folder that you may write to")
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    try:
        own = {(out / name).resolve() for name in read_summary(out)["files"]}
    except InputError as error:
        raise InputError(f"{error}, so it will not be replaced; choose another --out") from error
    if not overwrite:
        raise InputError(f"{out} already holds a result; pass --overwrite to replace it")
    for source in inputs:
        if isinstance(source, str | Path) and Path(source).expanduser().resolve() in own:
            raise InputError(f"{source} is part of the result that would be replaced; choose another --out")


def files_in(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def carry_over(names: Iterable[str], old: Path, new: Path) -> None:
    """Put files of an old folder into a new one, beside any that have taken their names."""
    for name in names:
        target = new / name
        while target.exists():
            target = target.with_name(f"kept-{target.name}")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(old / name, target, follow_symlinks=False)


def keep_users_files(old: Path, new: Path) -> None:
    """What a user added to a result, such as labels they drew, outlives its replacement."""
    if old.exists() and (present := set(files_in(old))):
        carry_over(sorted(present - set(read_summary(old)["files"])), old, new)
