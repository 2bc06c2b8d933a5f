"""A short-axis ring whose tensors are known everywhere, written without the product's own angles or signal model."""

import nibabel as nib
import numpy as np

from regcore import Context, Domain, Labels, Registration, Series, warp
from regcore_dtcmr.analysis.diffusion import Diffusion
from regcore_dtcmr.analysis.slices import slice_of
from regcore_dtcmr.analysis.wall import walls_of
from regcore_standard.models.translation import Translation
from tests.grids import oblique_grid

INNER_MM, OUTER_MM = 18.0, 30.0
EIGENVALUES = np.array([1.7e-3, 1.0e-3, 0.6e-3])
TRANSVERSE_DEG, E2A_DEG = 12.0, 35.0
NAMES = {"right_ventricle": 1, "wall": 2, "cavity": 3}
SIX = np.array([[1, 1, 0], [1, -1, 0], [1, 0, 1], [1, 0, -1], [0, 1, 1], [0, 1, -1]]) / np.sqrt(2)


def slice_grid(left_handed=False, slices=1):
    return oblique_grid((52, 60, slices), (1.75, 1.5, 8.0), left_handed)


def encoding(repeats=1):
    return np.tile([0.0, *[600] * 6], repeats), np.tile(np.vstack([np.zeros(3), SIX]), (repeats, 1))


def signals(tensors, bvalues, directions):
    return 100 * np.exp(-np.einsum("f,fi,...ij,fj->f...", bvalues, directions, tensors, directions))


def baseward(grid):
    """The base lies to the right of the apex, behind it and above it."""
    return grid.normal * np.sign(grid.normal @ (1, -1, 1))


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def fibres(radial, long_axis, helix_deg, transverse_deg=TRANSVERSE_DEG, e2a_deg=E2A_DEG):
    """The first two eigenvectors that have these angles."""
    helix, transverse, e2a = (np.radians(angle)[..., None] for angle in (helix_deg, transverse_deg, e2a_deg))
    around = np.cross(long_axis, radial)
    first = unit(around + np.tan(helix) * long_axis + np.tan(transverse) * radial)
    projected = unit(around + np.tan(helix) * long_axis)
    second = np.cos(e2a) * np.cross(radial, projected) + np.sin(e2a) * radial
    along = (second * first).sum(-1, keepdims=True) / (projected * first).sum(-1, keepdims=True)
    return first, unit(second - along * projected)


class Ring:
    """The helix angle falls from +60° to −60°. The right ventricle lies towards `septal`."""

    def __init__(self, grid):
        self.grid, self.long_axis, self.septal = grid, baseward(grid), unit(grid.basis[0] + grid.basis[1])
        offsets = grid.points() - grid.centre - 0.3 * grid.basis[0]
        offsets -= (offsets @ self.long_axis)[..., None] * self.long_axis
        radius, self.radial = np.linalg.norm(offsets, axis=-1), unit(offsets)
        self.depth = (radius - INNER_MM) / (OUTER_MM - INNER_MM)
        self.helix_deg = 60 - 120 * self.depth.clip(-0.2, 1.2)
        right = np.linalg.norm(offsets - 26 * self.septal, axis=-1) < 20
        self.labels = np.select([radius < INNER_MM, radius < OUTER_MM, right], [3, 2, 1]).astype(np.int32)
        self.wall = self.labels == 2
        first, second = fibres(self.radial, self.long_axis, self.helix_deg)
        vectors = np.stack([first, second, np.cross(first, second)], axis=-1)
        self.tensors = vectors * EIGENVALUES @ vectors.swapaxes(-1, -2)

    def series(self, bvalues=None, directions=None, *, repeats=1, noise=0.0, labelled=True):
        if bvalues is None:
            bvalues, directions = encoding(repeats)
        frames = signals(self.tensors, bvalues, directions) * np.where(self.wall, 1, 0.2)
        frames += noise * np.random.default_rng(0).standard_normal(frames.shape)
        facts = {"bvalue": bvalues, "direction": directions}
        return Series.on_grid(frames, self.grid, facts=facts, labels=Labels(self.labels, NAMES) if labelled else None)


def registered(series, transform=None):
    transform = transform or Translation().build(Domain.of(series)).requires_grad_(False)
    return Registration(series=series, transform=transform, registered=warp(series, transform, "cubic"))


def measure(series, **options):
    """The first slice, with no report."""
    wall, choices = series.labels and walls_of(series)[0][0], np.full(len(series), "kept", "U32")
    return Diffusion(**options).measure_slice(slice_of(registered(series), 0), wall, choices, np.random.default_rng(0))


def analyse(series, transform=None, context=None, **options):
    analysis = Diffusion(**options)
    analysis.check(series)
    return analysis.analyse(registered(series, transform), context or Context(stage="diffusion"))


def write_fsl(folder, frames, labels, grid, bvalues, directions):
    """From (X, Y, Z, F) frames and RAS directions, by FSL's rule."""
    folder.mkdir(exist_ok=True)
    nib.save(nib.Nifti1Image(frames.astype(np.float32), grid.affine), folder / "dwi.nii.gz")
    nib.save(nib.Nifti1Image(labels.astype(np.uint8), grid.affine), folder / "labels.nii.gz")
    in_image_axes = directions @ (grid.affine[:3, :3] / grid.spacing)
    if np.linalg.det(grid.affine) > 0:
        in_image_axes[:, 0] *= -1
    np.savetxt(folder / "dwi.bval", bvalues[None])
    np.savetxt(folder / "dwi.bvec", in_image_axes.T)
    return folder / "dwi.nii.gz", folder / "labels.nii.gz"


def apart(a, b):
    """Between angles that repeat every 180°."""
    return np.abs((a - b + 90) % 180 - 90)
