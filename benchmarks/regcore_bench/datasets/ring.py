"""WarpPINN's simulated ring."""

from __future__ import annotations

from pathlib import Path

from regcore import component, jacobians, move_points
from regcore_bench.datasets.folders import made_once
from regcore_bench.datasets.simulated import write_cine
from regcore_bench.protocols import Case
from regcore_cine.phantoms.ring import ring


@component
class RingPair:
    """The incompressible ring of the WarpPINN paper, on 100 × 100 pixels of 1 mm."""

    def cases(self, data: Path | None, workspace: Path) -> list[Case]:
        return [made_once(workspace / "ring", self._write)]

    def _write(self, folder: Path) -> None:
        made = ring()
        grid = made.series.grid
        gradient = jacobians(made.truth, grid.points(), [1])[0].reshape(*grid.shape, 3, 3)
        displacement = move_points(made.truth, grid.points(), [1])[0].reshape(*grid.shape, 3) - grid.points()
        write_cine(folder, made.series, made.truth, gradient_map=gradient, displacement_map=displacement)
