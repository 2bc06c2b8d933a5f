"""How often the intervals hold the truth, on simulated slices that are resampled with their true motion.

python -m tests.dtcmr.analysis.coverage
"""

import attrs
import numpy as np
from scipy.ndimage import map_coordinates

from regcore import Labels
from regcore_dtcmr.analysis.diffusion import Diffusion
from regcore_dtcmr.analysis.measuring import wall_columns
from regcore_dtcmr.analysis.regions import segment_rows
from regcore_dtcmr.analysis.slices import RegisteredSlice
from regcore_dtcmr.analysis.wall import walls_of
from regcore_dtcmr.simulator.case import simulate
from tests.dtcmr.analysis.ring import NAMES

MEASURES = ("mean_diffusivity_mm2_s", "fractional_anisotropy", "e2a_deg")


def measured(series, frames, rng, **options):
    """The wall, and the rows of tables/segments.csv for all layers, from (F, X, Y) registered frames."""
    wall, everywhere = walls_of(series)[0][0], np.ones(frames.shape, bool)
    part = RegisteredSlice(
        index=0,
        grid=series.grid,
        before=frames,
        after=frames,
        gradients=(series.facts["bvalue"], series.facts["direction"]),
        wall=series.mask("wall")[..., 0],
        shifts_mm=np.zeros((*frames.shape, 3)),
        axes=np.eye(3),
        usable=everywhere,
    )
    one = Diffusion(reorient=False, **options).measure_slice(part, wall, np.full(len(frames), "kept", "U32"), rng)
    return wall, [row for row in segment_rows(one.wall) if row["layer"] == "all"]


def held(rows, truths, names=MEASURES):
    """(regions, measures)."""
    return [
        [row[f"interval_low_{name}"] <= truth[name] <= row[f"interval_high_{name}"] for name in names]
        for row, truth in zip(rows, truths, strict=True)
    ]


def slice_coverage(seed):
    case = simulate(seed, shape=(48, 48))
    clean = simulate(seed, shape=(48, 48), snr=np.inf, corrupted=0, fading=False)
    series = attrs.evolve(case.series(), labels=Labels(case.labels, NAMES))
    places = np.indices((48, 48)) + np.moveaxis(case.motion.from_reference(), -1, 1)
    noisy, ideal = (
        np.array([map_coordinates(f[..., 0], at, mode="nearest") for f, at in zip(c.frames, places, strict=True)])
        for c in (case, clean)
    )
    rng = np.random.default_rng(seed)
    wall, rows = measured(series, noisy, rng)
    voxels, segments = wall_columns(case.tensors_ras[case.labels == 2], wall), wall.places["segment"]
    regions = [segments >= 0, *(segments == number for number in np.unique(segments[segments > 0]))]
    tissue = [{name: np.median(voxels[name][region]) for name in MEASURES} for region in regions]
    noiseless = measured(series, ideal, rng, resamples=0, max_signal_loss_percent=100)[1]
    errors = [[row[name] - truth[name] for name in MEASURES] for row, truth in zip(rows, tissue, strict=True)]
    reaches = [[row[f"interval_high_{name}"] - row[name] for name in MEASURES] for row in rows]
    return np.stack([held(rows, tissue), held(rows, noiseless), errors, reaches], axis=1)


if __name__ == "__main__":
    found = [slice_coverage(seed) for seed in range(100, 200)]
    for name, rows in {"whole wall": [one[0] for one in found], "segments": np.vstack([f[1:] for f in found])}.items():
        print(name, len(rows), MEASURES)
        print("  share that holds the tissue's value, and the noise-free scan's", np.mean(rows, axis=0)[:2].round(3))
        print("  median error, and half-width", np.median(rows, axis=0)[2:])
