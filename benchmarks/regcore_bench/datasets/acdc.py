"""ACDC in its publisher's layout."""

from __future__ import annotations

import re
from pathlib import Path

from regcore import InputError, component, option
from regcore_bench.datasets.folders import require_data
from regcore_bench.protocols import Case


@component
class Acdc:
    """Each patient's end-diastole and end-systole, as a series of two (Bernard et al. 2018).

    Patients are found by their `patientNNN_frameNN_gt.nii.gz`, and `Info.cfg` names end-diastole. This has been tested
    on patient 1's published images alone.
    """

    folder: str = option(default=".", help="Within --data. Patients are found at any depth.")

    def cases(self, data: Path | None, workspace: Path) -> list[Case]:
        patients: dict[tuple[str, Path], dict[int, Path]] = {}
        for path in (require_data(data) / self.folder).rglob("patient*_frame*_gt.nii*"):
            if (match := re.fullmatch(r"(patient\d+)_frame(\d+)_gt\.nii(\.gz)?", path.name)) and path.is_file():
                patients.setdefault((match[1], path.parent), {})[int(match[2])] = path
        return [_patient(name, folder, labels) for (name, folder), labels in sorted(patients.items())]


def _patient(name: str, folder: Path, labels: dict[int, Path]) -> Case:
    phases = sorted(labels)
    if (info := folder / "Info.cfg").exists():
        stated = dict(re.findall(r"\b(ED|ES)\s*:\s*(\d+)", info.read_text(encoding="latin-1")))
        phases = [int(stated.get(phase, -1)) for phase in ("ED", "ES")]
    images = {frame: path.with_name(path.name.replace("_gt", "")) for frame, path in labels.items()}
    if len(phases) != 2 or not all(frame in images and images[frame].exists() for frame in phases):
        raise InputError(f"{folder} lacks an image or labels of {name} at end-diastole or end-systole")
    return Case(
        name=name,
        inputs=tuple(images[frame] for frame in phases),
        labels=labels[phases[0]],
        end_systole=1,
        truth={"labels": labels[phases[1]]},
    )
