"""Simulated cine stacks with known motion and strain."""

from __future__ import annotations

from pathlib import Path

import attrs

from regcore import component, option, write_nifti
from regcore_bench.datasets.folders import made_once, write_frame_numbers
from regcore_bench.datasets.simulated import bad_names, write_cine
from regcore_bench.protocols import Case
from regcore_cine.phantoms.ventricle import Ventricle


@component
class SimulatedHeart:
    """One simulated heart. What is left out is as in `regcore_cine.phantoms.ventricle.Ventricle`."""

    clinical: bool = option(default=False, help="Thick slices, a breath-hold each, and little texture in the wall.")
    failing: bool = option(default=False, help="A third of the normal motion.")
    shape: tuple[int, ...] | None = option(default=None, help="Voxels along the three axes.", at_least=1)
    spacing_mm: tuple[float, ...] | None = option(default=None, help="Their size.", above=0)
    thickness_mm: float | None = option(default=None, help="Of a slice.", above=0)
    frames: int | None = option(default=None, help="Through one beat.", at_least=2)
    seed: int = option(default=0, help="Of the texture, the noise and the breath-holds.", at_least=0)

    def problems(self) -> list[str]:
        return [
            f"{name}: give three numbers" for name in ("shape", "spacing_mm") if len(getattr(self, name) or "xyz") != 3
        ]

    def write(self, folder: Path) -> None:
        heart = Ventricle().realistic() if self.clinical else Ventricle()
        changes = {name: getattr(self, name) for name in ("shape", "spacing_mm", "thickness_mm", "frames", "seed")}
        if self.failing:
            changes |= {name: getattr(heart, name) / 3 for name in ("ejection_fraction", "shortening", "twist_deg")}
        made = attrs.evolve(heart, **{name: value for name, value in changes.items() if value is not None}).make()
        strain = {f"{name}_strain_percent": curve for name, curve in made.true_strain().items()}
        write_cine(folder, made.series, made.truth, **strain)
        write_frame_numbers(folder, made.series.reference, made.end_systole)
        write_nifti(folder / "truth" / "labels_es.nii.gz", made.labels_in(made.end_systole), made.series.grid)


@component
class Ventricles:
    """The cine phantom: a left ventricle that contracts, shortens and twists."""

    hearts: dict[str, SimulatedHeart] = option(
        factory=lambda: {"ventricle": SimulatedHeart()}, help="The cases, by name."
    )

    def problems(self) -> list[str]:
        return bad_names(self.hearts)

    def cases(self, data: Path | None, workspace: Path) -> list[Case]:
        return [made_once(workspace / name, heart.write) for name, heart in self.hearts.items()]
