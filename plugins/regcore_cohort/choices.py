"""The options that `batch` and `collect` share. Each is remembered until it is given again."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs

from regcore import InputError
from regcore_cohort.columns import add_columns, drop_identifying, readings
from regcore_cohort.comparing import groups_of
from regcore_cohort.manifest import Manifest
from regcore_standard.plotting.saving import checked_formats


def as_list(names: Sequence[str]) -> list[str]:
    """One name or several, as Python's callers may give them."""
    return [name.strip() for name in ([names] if isinstance(names, str) else names) if name.strip()]


@attrs.frozen
class Choices:
    columns: str | Path | None = None
    keep_columns: Sequence[str] | None = None
    group: str | None = None
    control: str | None = None
    agreement: Mapping[str, str] | None = None
    measures: Sequence[str] | None = None
    formats: Sequence[str] | None = None

    def apply(self, manifest: Manifest) -> None:
        """Take them in, and refuse before any work those that cannot be honoured."""
        if self.columns is not None:
            add_columns(manifest, Path(self.columns).expanduser())
        if self.keep_columns is not None:
            manifest.kept_columns = [name.lower() for name in as_list(self.keep_columns)]
        drop_identifying(manifest)
        if self.group is not None:
            group = self.group and manifest.column_named(self.group, "--group")
            manifest.group, manifest.control = group, manifest.control if group == manifest.group else ""
        manifest.group = manifest.group and manifest.column_named(manifest.group, "--group")
        if self.control is not None:
            if self.control and not manifest.group:
                raise InputError("--control names one of the groups, so it needs --group")
            manifest.control = self.control
        pairs = manifest.agreement if self.agreement is None else self.agreement
        manifest.agreement = {manifest.column_named(name, "--agreement"): measure for name, measure in pairs.items()}
        if self.measures is not None:
            manifest.measures = as_list(re.split(r"[,;]", ",".join(as_list(self.measures))))
        if self.formats is not None:
            manifest.formats = checked_formats(self.formats)
        groups_of(manifest)
        for name in manifest.agreement:
            readings(manifest, name)
