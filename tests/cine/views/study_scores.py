"""The cine preset's errors on simulated studies: python tests/cine/views/study_scores.py SEED COUNT [akinetic]"""

import sys

import numpy as np

from regcore import Study, move_points, register
from regcore_cine.analysis.deformation import wall_strain
from regcore_cine.analysis.long_axes import longitudinal_curves, measured_views
from regcore_cine.phantoms.study import CineStudy
from regcore_cine.views.layout import layout_of


def scores(phantom):
    """At end-systole. Strains are in points, and the errors of segments 1 to 16 are given as their SD."""
    study, frame, true = Study(series=phantom.series, main="stack"), phantom.end_systole(), phantom.true_strain()
    found, stack = register("cine", study, threads=1), study.main_series
    own = wall_strain(stack, found["stack"].transform)
    curves = longitudinal_curves(measured_views(layout_of(study), found), stack, own)
    regions = ["global", *(f"segment_{number:02}" for number in range(1, 17))]
    strains = {
        "longitudinal": {curve.region: curve.engineering[frame] for curve in curves},
        "circumferential": {name: own.engineering("circumferential", name)[frame] for name in own.regions},
    }
    moved = [move_points(one, own.wall.points, [frame]) for one in (found["stack"].transform, phantom.truth["stack"])]
    result = {"views": len(found) - 1, "motion_mm": np.linalg.norm(np.subtract(*moved), axis=-1).mean()}
    for name, measured in strains.items():
        values = np.array([measured.get(region, np.nan) for region in regions])
        errors = values - [true[name][number] for number in range(17)]
        result |= {
            name: errors[0],
            f"{name}_spread": np.nanstd(errors[1:]),
            f"{name}_weakest": np.nanargmax(values[1:]) + 1,
        }
    return result


if __name__ == "__main__":
    first, count, rows = int(sys.argv[1]), int(sys.argv[2]), []
    for seed in range(first, first + count):
        segment = 1 + 7 * seed % 16 if sys.argv[3:] else None
        failure = 0.3 if segment else (seed - first) / max(count - 1, 1)
        rows.append(scores(CineStudy(seed=seed, failure=failure, akinetic_segment=segment).make()))
        print(seed, segment, {key: round(float(value), 2) for key, value in rows[-1].items()}, flush=True)
    print("mean sizes", {key: round(float(np.mean([abs(row[key]) for row in rows])), 2) for key in rows[0]})
