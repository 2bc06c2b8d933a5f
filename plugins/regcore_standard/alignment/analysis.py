"""The analysis of a registration that knows nothing of what the images show."""

from __future__ import annotations

import attrs
import numpy as np

from regcore import Check, Context, Findings, Registration, Section, Table, component
from regcore_standard.alignment.measuring import FrameAlignment, measure, volume_change
from regcore_standard.alignment.views import LEGEND, views
from regcore_standard.viewer import Viewer

_LEAST_OVERLAP_PERCENT = 25
_LEAST_NMI = 1.05
_NMI_TOLERANCE = 0.02  # as a share of the information that was there before
CRITERIA = {
    "folds": "J is 0 or less in any voxel that the moving image covers",
    "overlap": f"the moving image covers under {_LEAST_OVERLAP_PERCENT}% of the fixed one",
    "likeness": f"normalised mutual information fell, or ended under {_LEAST_NMI}",
}
_MEANINGS = {
    "nmi_before": "Normalised mutual information with the reference at first, in the frame that ended least alike.",
    "nmi_after": "The same after registration: 1 for unrelated images and 2 for equal ones.",
    "overlap_percent": "The least share of the reference that a frame covers.",
    "jacobian_min": "The least Jacobian determinant, or local ratio of volumes, in any frame.",
    "jacobian_max": "The greatest Jacobian determinant in any frame.",
    "folded_percent": "The greatest share of a frame's voxels whose Jacobian determinant is 0 or less.",
    "mean_displacement_mm": "The greatest of the frames' mean displacements.",
}
_TITLES = {
    "nmi_before": "NMI before",
    "nmi_after": "NMI after",
    "mean_displacement_mm": "Displacement (mm)",
    "overlap_percent": "Overlap (%)",
    "jacobian_min": "Least J",
    "jacobian_max": "Greatest J",
    "folded_percent": "Folded (%)",
}
_METHODS = (
    "Alignment was judged by normalised mutual information with the reference (Studholme et al. 1999), and folding by "
    "the Jacobian determinant, from central differences."
)


@component
class Alignment:
    """Likeness before and after, volume change and folds. For a series, the measures are those of the worst frame."""

    def analyse(self, registration: Registration, context: Context) -> Findings:
        series, transform = registration.series, registration.transform
        frames = [frame for frame in range(len(series)) if frame != series.reference]
        volumes = np.empty((*series.grid.shape, len(frames)), np.float32, order="F")
        rows: list[FrameAlignment] = []
        for index in context.steps(len(frames)):
            volumes[..., index], covered = volume_change(transform, series, frames[index])
            rows.append(measure(transform, series, frames[index], volumes[..., index].T[covered.T]))
            if min(rows, key=lambda row: row.nmi_after) is rows[-1]:
                worst, worst_covered = index, covered
        table = {name: [getattr(row, name) for row in rows] for name in attrs.fields_dict(FrameAlignment)}
        measures = {
            "nmi_before": rows[worst].nmi_before,
            "nmi_after": rows[worst].nmi_after,
            **{name: min(table[name]) for name in ("overlap_percent", "jacobian_min")},
            **{name: max(table[name]) for name in ("jacobian_max", "folded_percent", "mean_displacement_mm")},
        }
        shown = Table(
            {title: table[name] for name, title in {"frame": "frame", **_TITLES}.items()},
            "Normalised mutual information (NMI) runs from 1 for unrelated images to 2 for equal ones.",
        )
        viewer = Viewer(views(registration, frames[worst], volumes[..., worst], worst_covered), caption=LEGEND)
        return Findings(
            measures=measures,
            headline=list(measures),
            titles={name: title.partition(" (")[0] for name, title in _TITLES.items()},
            meanings=_MEANINGS,
            methods=_METHODS,
            checks=_checks(rows),
            tables={"alignment": table},
            maps={"jacobian": volumes[..., 0] if len(frames) == 1 else volumes},
            sections=[Section("Alignment", [viewer, shown] if len(rows) > 1 else [viewer])],
        )


def _checks(rows: list[FrameAlignment]) -> list[Check]:
    folded = max(rows, key=lambda row: (row.folded_percent, -row.jacobian_min))
    apart = min(rows, key=lambda row: row.overlap_percent)
    unlike = min(rows, key=_nmi_to_spare)
    return [
        Check(
            "folds",
            folded.folded_percent == 0,
            f"{folded.folded_percent:.2g}% of voxels fold in frame {folded.frame}; "
            f"the least J is {folded.jacobian_min:.2f}",
        ),
        Check(
            "overlap",
            apart.overlap_percent >= _LEAST_OVERLAP_PERCENT,
            f"frame {apart.frame} covers {apart.overlap_percent:.0f}% of the reference; "
            f"under {_LEAST_OVERLAP_PERCENT}% is flagged",
        ),
        Check(
            "likeness",
            _nmi_to_spare(unlike) >= 0,
            f"the NMI of frame {unlike.frame} went from {unlike.nmi_before:.3f} to {unlike.nmi_after:.3f}; "
            f"a fall, or under {_LEAST_NMI}, is flagged",
        ),
    ]


def _nmi_to_spare(row: FrameAlignment) -> float:
    return row.nmi_after - max(_LEAST_NMI, row.nmi_before - _NMI_TOLERANCE * (row.nmi_before - 1))
