"""Putting a cohort's tables, pages and figures in place, and never over the user's work."""

import hashlib
import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from regcore import InputError, staged_file
from regcore_cohort.identities import listed
from regcore_cohort.manifest import FIGURES, WRITTEN, Manifest

_SCRATCH = ".writing"
_log = logging.getLogger(__name__)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def check_free(out: Path, manifest: Manifest, names: Iterable[str] = WRITTEN) -> None:
    """Refuse to take the name of a file that regcore did not write."""
    for name in (*(name for name in names if name not in manifest.files), "summary.json"):
        if (out / name).exists():
            raise InputError(f"{out} holds a {name} that a batch must not replace; move it, or use another folder")


@contextmanager
def publishing(out: Path, manifest: Manifest, *, complete: bool = True) -> Iterator[Path]:
    """An empty folder whose files go into `out`, with the manifest. One that the user has edited becomes `kept-NAME`.

    If the new files are `complete`, regcore's others are out of date, and go.
    """
    scratch = out / _SCRATCH
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        yield scratch
        new = {path.relative_to(scratch).as_posix(): checksum(path) for path in scratch.rglob("*") if path.is_file()}
        check_free(out, manifest, new)
        ours = [name for name in manifest.files if name in WRITTEN or Path(name).parent == Path(FIGURES)]
        outdated = [name for name in ours if complete and name not in new]
        _set_aside(out, manifest, [*new, *outdated])
        manifest.files = list(dict.fromkeys([*manifest.files, *new]))
        # Until all are in place, each file may be the old one or the new.
        manifest.checksums |= {name: [*manifest.checksums.get(name, ()), own] for name, own in new.items()}
        manifest.write(out)
        for name in new:
            with staged_file(out / name) as partial:
                (scratch / name).replace(partial)
        for name in outdated:
            (out / name).unlink(missing_ok=True)
        manifest.files = [name for name in manifest.files if name not in outdated]
        manifest.checksums = {name: own[-1:] for name, own in manifest.checksums.items() if name in manifest.files}
        manifest.write(out)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _set_aside(out: Path, manifest: Manifest, names: Iterable[str]) -> None:
    kept = []
    for name in names:
        if (path := out / name).is_file() and checksum(path) not in manifest.checksums.get(name, ()):
            aside = path
            while aside.exists():
                aside = aside.with_name(f"kept-{aside.name}")
            shutil.copy2(path, aside)
            kept.append(aside.relative_to(out).as_posix())
    if kept:
        _log.warning("note: files that you may have edited are kept, and are not brought up to date: %s", listed(kept))
