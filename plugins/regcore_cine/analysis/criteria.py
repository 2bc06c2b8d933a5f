"""What a check of the scan looks for, and the measures that are withheld when it fails."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from enum import Enum
from typing import Any

import attrs
import numpy as np

from regcore import Check
from regcore_cine.analysis.curves import Curve
from regcore_cine.analysis.deformation import Deformation


class Measures(Enum):
    """A kind of measure: its name in a flag, and a pattern in its keys."""

    VOLUMES = "volumes and mass", r"_ml|mass_g|_cm2"
    FRACTIONS = "ejection fractions", r"ejection_fraction|fractional_area"
    LENGTHS = "lengths", r"thickness|mapse|length_cm|torsion"
    MOTION = (
        "strain and twist",
        r"strain|twist|rotation|torsion|mapse|dispersion|shortening|_to_peak|jacobian|peak_frame",
    )
    REGIONS = "regional measures", r"^(segment_|base$|mid$|apex$|septum_|free_wall_)|twist|_rotation|torsion|dispersion"
    TIMING = "strain rates and timing", r"_rate_|dispersion|post_systolic|time_to_peak"


EVERYTHING = (Measures.VOLUMES, Measures.FRACTIONS, Measures.MOTION)


@attrs.frozen
class Verdict:
    check: Check
    spoiled: tuple[Measures, ...] = ()


@attrs.frozen
class Criterion:
    """A check's name, when it is flagged, and what it then spoils. The manual's table is made of these."""

    name: str
    flagged_when: str
    spoils: tuple[Measures, ...] = ()

    def passed(self, detail: str) -> Verdict:
        return Verdict(Check(self.name, True, detail))

    def flagged(self, detail: str, *, clearly: bool = True) -> Verdict:
        """`detail` says what is in doubt, what was measured against which limit, and what to do."""
        return Verdict(Check(self.name, False, detail), self.spoils if clearly else ())

    def __str__(self) -> str:
        return self.flagged_when + f". It withholds {_listed(self.spoils)}" * bool(self.spoils)


@attrs.frozen
class Withholding:
    """Turns the measures that some verdicts spoil into NaN, which is written as null."""

    verdicts: Collection[Verdict]
    accepted: Collection[str]
    """The names of checks whose flags the user has looked into."""

    @property
    def checks(self) -> list[Check]:
        """With a sentence on what each withholds."""
        found = []
        for verdict in self.verdicts:
            check, remedy = verdict.check, f"--set 'analyses.strain.accept=[\"{verdict.check.name}\"]'"
            if verdict.spoiled and check.name not in self.accepted:
                told = (
                    f"{_listed(verdict.spoiled).capitalize()} are withheld; if the scan is sound, {remedy} gives them"
                )
                check = attrs.evolve(check, detail=f"{check.detail}. {told}")
            found.append(check)
        return found

    def spoils(self, *names: str) -> bool:
        kinds = {
            kind for verdict in self.verdicts if verdict.check.name not in self.accepted for kind in verdict.spoiled
        }
        return any(re.search(kind.value[1], name) for kind in kinds for name in names)

    def in_beat(self, deformation: Deformation) -> Deformation:
        """Without the spoiled curves of volume and rotation."""
        return attrs.evolve(deformation, beat=attrs.evolve(deformation.beat, curves=self.of(deformation.beat.curves)))

    def curves(self, curves: Iterable[Curve]) -> list[Curve]:
        def kept(curve: Curve) -> Curve:
            blank = np.full(len(curve.rate), np.nan)
            if self.spoils("strain", curve.region):
                return attrs.evolve(curve, engineering=blank, green_lagrange=blank, rate=blank)
            return attrs.evolve(curve, rate=blank) if self.spoils("strain_rate_per_s") else curve

        return [kept(curve) for curve in curves]

    def of(self, named: Mapping[str, Any], spoiled: bool = False) -> dict[str, Any]:
        """Measures, columns or maps by name, or tables of such."""
        if not any(verdict.spoiled for verdict in self.verdicts):
            return dict(named)
        found = {}
        for name, value in named.items():
            if isinstance(value, Mapping):
                value = self.of(value, spoiled or self.spoils(name))
            elif (spoiled or self.spoils(name)) and not isinstance(value, str | None):
                value = np.full(np.shape(value), np.nan) if np.ndim(value) else np.nan
            found[name] = value
        return found


def _listed(kinds: Iterable[Measures]) -> str:
    return ", ".join(kind.value[0] for kind in kinds)
