"""Each term of the preset earns its place: without it, the fit is worse in the way that the term is there for."""

import functools

import attrs
import numpy as np
import pytest

import regcore
from regcore import Study, jacobians, move_points
from regcore_cine.analysis.deformation import wall_strain
from regcore_cine.phantoms.study import CineStudy
from regcore_cine.phantoms.ventricle import Ventricle
from regcore_heart.wall import wall_of
from regcore_heart.wall.geometry import unit

CLINICAL = Ventricle(frames=2).realistic()
HEARTS = {
    "stack": CLINICAL,
    "emptying": attrs.evolve(CLINICAL, ejection_fraction=0.85),
    "noisy": attrs.evolve(CLINICAL, noise=0.12),
    "long-axis": attrs.evolve(CLINICAL, view="two-chamber", frames=12, shortening=0.2, noise=0.05),
}


@functools.cache
def phantom(name):
    return CineStudy(seed=60, failure=0.2, frames=12).make() if name == "study" else HEARTS[name].make()


@functools.cache
def tracked(name, key=None, value=None):
    made, changes = phantom(name), {"segmenter": False} | ({f"stages.track.{key}": value} if key else {})
    spec = regcore.load_spec("cine", changes)
    if name == "study":
        stack = regcore.register(spec, Study(series=made.series, main="stack"))["stack"]
        return stack.series, stack.transform, made.truth["stack"], made.end_systole()
    return made.series, regcore.register(spec, made.series).transform, made.truth, made.end_systole


def wall(series):
    return series.grid.to_world(np.argwhere(series.mask("wall")))


def motion_error(series, found, true, frame):
    misses = move_points(found, wall(series), [frame]) - move_points(true, wall(series), [frame])
    return np.linalg.norm(np.cross(misses, series.grid.normal) if series.grid.ndim == 2 else misses, axis=-1).mean()


def gradient_error(series, found, true, frame):
    return np.abs(jacobians(found, wall(series), [frame]) - jacobians(true, wall(series), [frame])).mean()


def shear_error(series, found, true, frame):
    """Of the cosine between lines that ran across and along the wall."""
    own = wall_of(series)

    def cosines(transform):
        gradients = jacobians(transform, own.points, [frame])[0]
        across, along = (unit(np.einsum("nij,nj->ni", gradients, lines)) for lines in (own.radial, own.along))
        return (across * along).sum(axis=1)

    return np.abs(cosines(found) - cosines(true)).mean()


def change_of_volume(series, found, true, frame):
    return np.abs(np.linalg.det(jacobians(found, wall(series), [frame])) - 1).mean()


def folded_share(series, found, true, frame):
    return np.mean(np.linalg.det(jacobians(found, series.grid.to_world(np.argwhere(series.mask())), [frame])) <= 0)


def segmental_error(series, found, true, frame):
    own, real = (wall_strain(series, one) for one in (found, true))
    segments = [name for name in own.regions if name.startswith("segment_") and name != "segment_17"]
    return np.std(
        [own.engineering(own.along, name)[frame] - real.engineering(own.along, name)[frame] for name in segments]
    )


def uneven_stretch(series, found, true, frame):
    return wall_strain(series, found).stretches["longitudinal"][frame].std()


@pytest.mark.parametrize(
    ("key", "without", "name", "fault"),
    [
        ("regularizers.incompressibility", False, "stack", change_of_volume),
        ("regularizers.wall-shear", False, "noisy", shear_error),
        ("regularizers.fold-barrier", False, "emptying", folded_share),
        ("regularizers.even-stretch", False, "long-axis", uneven_stretch),
        ("neighbour_weight", 0.0, "long-axis", motion_error),
        ("bending_mm2", 1e-4, "noisy", gradient_error),
        ("bending_across_mm2", 1e-4, "noisy", gradient_error),
        ("views_per_mm2", 1e-6, "study", motion_error),
        ("even_sectors", 0.0, "study", segmental_error),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_fit_is_worse_without(key, without, name, fault):
    """The prediction's term and the segmentation's have their tests beside the network's and the solver's."""
    with_it, without_it = fault(*tracked(name)), fault(*tracked(name, key, without))
    assert with_it < 0.9 * without_it
