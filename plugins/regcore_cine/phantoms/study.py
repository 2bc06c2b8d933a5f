"""A simulated cine study: a stack and three long-axis views of one random heart, each slice in its own breath-hold."""

from __future__ import annotations

import math
from collections.abc import Mapping

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Array, Grid, Labels, Series, jacobians
from regcore_cine.phantoms import anatomy
from regcore_cine.phantoms.motion import AkineticBeat, BreathHolds, VentricleMotion, WideBeat, activation
from regcore_cine.phantoms.ventricle import OBLIQUE
from regcore_heart.structures import STRUCTURES, WALL

STACK = "stack"
VIEW_BEARINGS_DEG = {"two-chamber": 0.0, "three-chamber": 60.0, "four-chamber": 115.0}
"""From the anterior wall towards the septum."""

_FIELD_MM = 156.0
_CENTRE_MM = (10.0, 0.0, -20.0)
_DEPTHS = 3
_TRUTH_GAP_MM = 2.0


@attrs.frozen(kw_only=True)
class Shape:
    """A bend and then a stretch, which change all volumes alike."""

    bend_per_mm: tuple[float, float]
    stretch: tuple[float, float, float]

    def given(self, points: Tensor) -> Tensor:
        return (points + self._bend(points)) * points.new_tensor(self.stretch)

    def undone(self, points: Tensor) -> Tensor:
        bent = points / points.new_tensor(self.stretch)
        return bent - self._bend(bent)

    def _bend(self, points: Tensor) -> Tensor:
        return (points[..., 2:] - _CENTRE_MM[2]).square() * points.new_tensor([*self.bend_per_mm, 0])


class ShapedMotion(VentricleMotion):
    """A beat, seen through a shape. Its reference is end-diastole."""

    beat: WideBeat

    def __init__(self, beat: WideBeat, shape: Shape, amounts: Array) -> None:
        super().__init__(beat, amounts, 0, OBLIQUE)
        self.shape = shape

    def forward(self, points: Tensor, frames: Tensor) -> Tensor:
        return self._placed(self.beat.deform(self.in_body(points, 0), self.amounts.to(points)[frames]))

    def in_world(self, material: Tensor) -> Tensor:
        """Where points of the standard heart lie at end-diastole."""
        return self._placed(self.beat.widened(material))

    def material(self, points: Tensor, frame: int) -> Tensor:
        return self.beat.narrowed(super().material(points, frame))

    def _placed(self, points: Tensor) -> Tensor:
        placement = self.placement.to(points)
        return self.shape.given(points) @ placement[:3, :3].T + placement[:3, 3]

    def in_body(self, points: Tensor, frame: int) -> Tensor:
        return self.shape.undone(super().in_body(points, frame))


@attrs.frozen(eq=False, kw_only=True)
class StudyPhantom:
    series: Mapping[str, Series]
    """`stack`, which alone has labels, and the views by their true names."""
    truth: Mapping[str, BreathHolds]
    """For each series, the motion at its frames and its slices' (Z, 3) shifts."""
    free_wall_mm: float = 0.0

    def end_systole(self, name: str = STACK) -> int:
        return int(self.truth[name].motion.amounts.argmax())

    def labels_in(self, name: str, frame: int = 0) -> Array:
        """The true labels of any series and frame."""
        truth = self.truth[name]
        inwards_mm = self.free_wall_mm * float(truth.motion.amounts[frame])
        return anatomy.labels_at(truth.motion.material(truth.centres(), frame), inwards_mm).numpy()

    def true_strain(self) -> dict[str, dict[int, float]]:
        """Mean end-systolic engineering strain in percent, by direction and AHA segment. Key 0 is the whole wall.

        Longitudinal strain follows the wall, and is the mean over all planes through the long axis. Circumferential
        strain is the mean over the wall's volume without the cap.
        """
        motion = self.truth[STACK].motion
        assert isinstance(motion, ShapedMotion)
        reach = torch.arange(-100, 100, _TRUTH_GAP_MM) + 0.1
        lattice = torch.cartesian_prod(reach[20:-20], reach[20:-20], reach[:65])
        material = motion.beat.narrowed(motion.shape.undone(lattice))
        material = material[anatomy.labels_at(material) == WALL]
        points, segments = motion.in_world(material), anatomy.segments_at(material).numpy()
        outwards = (
            material / (material.new_tensor(anatomy.ENDOCARDIUM_MM) + material.new_tensor(anatomy.EPICARDIUM_MM)) ** 2
        )
        around = torch.linalg.cross(material.new_tensor([[0, 0, 1]]), outwards)
        gradients = jacobians(motion, points.numpy(), [self.end_systole()])[0]
        found = {}
        for name, line in {"circumferential": around, "longitudinal": torch.linalg.cross(outwards, around)}.items():
            step = 0.05 * line / line.norm(dim=1, keepdim=True)
            along = (motion.in_world(material + step) - motion.in_world(material - step)).numpy()
            stretch = np.linalg.norm(np.einsum("nij,nj->ni", gradients, along), axis=1) / np.linalg.norm(along, axis=1)
            weights = material[:, :2].norm(dim=1).clamp(min=1).numpy() ** -float(name == "longitudinal")
            parts = {0: (segments < 17) | (name == "longitudinal")} | {n: segments == n for n in range(1, 18)}
            found[name] = {
                key: float(100 * (np.average(stretch[own], weights=weights[own]) - 1)) for key, own in parts.items()
            }
        return found


@attrs.frozen(kw_only=True)
class CineStudy:
    """What to simulate; `make()` does it. The seed draws the shape, the motion and how each view is scanned."""

    seed: int = 0
    failure: float | None = None
    """From 0, healthy, to 1, dilated with an ejection fraction near 20%. By default it is drawn."""
    akinetic_segment: int | None = None
    free_wall_mm: float = 0.0
    """The right ventricle ejects only if its free wall moves so far inwards. The true motion leaves that out."""
    breath_hold_mm: float = 6.0
    """Each slice is shifted in a random direction, by a random distance up to this."""
    slice_gap_mm: float = 10.0
    thickness_mm: float = 8.0
    texture: float = 0.02
    noise: float = 0.03
    frames: int = 20
    """Of the stack. The views have from four fewer to five more."""

    @torch.no_grad()
    def make(self) -> StudyPhantom:
        random, generator = np.random.default_rng(self.seed), torch.Generator().manual_seed(self.seed)
        beat, shape = self._heart(random)
        tissue = anatomy.Tissue(self.texture, 2.4, generator)
        beat_s, systole = random.uniform(0.75, 1.1), random.uniform(0.32, 0.42)
        series, truth = {}, {}
        for name, grid in self._grids(shape, random).items():
            frames = self.frames + (0 if name == STACK else int(random.integers(-4, 6)))
            slower = 1 if name == STACK else random.uniform(0.85, 1.15)
            motion = ShapedMotion(beat, shape, activation(frames, systole / slower ** random.uniform(0.3, 0.8)))
            shifts = random.normal(size=(grid.shape[2], 3))
            shifts *= random.uniform(0, self.breath_hold_mm, (len(shifts), 1)) / np.linalg.norm(shifts, axis=1)[:, None]
            truth[name] = BreathHolds(motion, grid, torch.tensor(shifts, dtype=torch.float32))
            images = self._images(truth[name], tissue) * torch.tensor(random.uniform(0.85, 1.15, grid.shape[2])).float()
            series[name] = Series.on_grid(
                (images + self.noise * torch.randn(images.shape, generator=generator)).abs().numpy(),
                grid,
                times_s=np.arange(frames) * beat_s * slower / frames,
                notes=("These images are simulated.",),
            )
        labels = Labels(StudyPhantom(series=series, truth=truth).labels_in(STACK), STRUCTURES)
        series[STACK] = attrs.evolve(series[STACK], labels=labels)
        return StudyPhantom(series=series, truth=truth, free_wall_mm=self.free_wall_mm)

    def _heart(self, random: np.random.Generator) -> tuple[WideBeat, Shape]:
        drawn = random.uniform()
        failure = drawn if self.failure is None else self.failure
        motion = {
            "ejection_fraction": 0.65 - 0.42 * failure + random.uniform(-0.04, 0.04),
            "shortening": 0.18 - 0.12 * failure + random.uniform(-0.025, 0.025),
            "twist_deg": (14 - 10 * failure) * random.uniform(0.7, 1.2),
            "widening": 0.45 * failure + random.uniform(-0.15, 0.15),
            "rigid_turn_deg": 0.0,
            "rigid_shift_mm": 0.0,
        }
        shape = Shape(
            bend_per_mm=(random.uniform(-1e-3, 1e-3), random.uniform(-1e-3, 1e-3)),
            stretch=(random.uniform(0.88, 1.08), random.uniform(0.88, 1.08), random.uniform(0.92, 1.15)),
        )
        if self.akinetic_segment is None:
            return WideBeat(**motion), shape
        return AkineticBeat(**motion, segment=self.akinetic_segment), shape

    def _grids(self, shape: Shape, random: np.random.Generator) -> dict[str, Grid]:
        from scipy.spatial.transform import Rotation

        def planned(axes: Array, centre: Array, slices: int, gap_mm: float) -> Grid:
            pixel_mm = random.uniform(1.4, 1.9)
            size = np.array([*[round(_FIELD_MM / pixel_mm)] * 2, slices])
            off_plan = Rotation.from_rotvec(random.normal(0, 2, 3), degrees=True).as_matrix()
            affine = np.eye(4)
            affine[:3, :3] = off_plan @ axes.T * (pixel_mm * random.choice((-1, 1)), pixel_mm, gap_mm)
            affine[:3, 3] = centre - affine[:3, :3] @ (size - 1) / 2
            return Grid(size, OBLIQUE @ affine)

        apex, base = shape.stretch[2] * np.array([-anatomy.EPICARDIUM_MM[2], anatomy.BASE_MM + 8])
        middle = np.array([_CENTRE_MM[0], 0, (apex + base) / 2 + random.uniform(-0.3, 0.3) * self.slice_gap_mm])
        grids = {STACK: planned(np.eye(3), middle, math.ceil((base - apex) / self.slice_gap_mm), self.slice_gap_mm)}
        for name, bearing in VIEW_BEARINGS_DEG.items():
            angle = math.radians(bearing + random.uniform(-10, 10))
            across = np.array([math.sin(angle), math.cos(angle), 0])
            axes = np.array([across, (0, 0, 1), np.cross(across, (0, 0, 1))])
            grids[name] = planned(axes, across * (across @ _CENTRE_MM) + (0, 0, _CENTRE_MM[2]), 1, self.thickness_mm)
        return grids

    def _images(self, truth: BreathHolds, tissue: anatomy.Tissue) -> Tensor:
        """(F, X, Y, Z) means through the slices' thickness."""
        grid, motion = truth.grid, truth.motion
        depths = ((torch.arange(_DEPTHS) + 0.5) / _DEPTHS - 0.5) * self.thickness_mm
        points = (truth.centres()[..., None, :] + depths[:, None] * torch.tensor(grid.normal).float()).reshape(-1, 3)
        assert isinstance(motion, ShapedMotion)
        body, narrowed = motion.in_body(points, 0), motion.beat.narrowed
        mobility = anatomy.mobility(narrowed(body))[:, None]
        images = tissue(narrowed(body)).repeat(len(motion.amounts), 1)
        for moving in (mobility[:, 0] > 0).nonzero()[:, 0].split(2**15):
            own, share = body[moving], mobility[moving]
            for image, amount in zip(images[1:], motion.amounts[1:], strict=True):
                at_rest = narrowed(own.lerp(motion.beat.undeform(own, amount), share))
                image[moving] = tissue(at_rest, self.free_wall_mm * float(amount))
        return images.reshape(-1, *grid.shape, _DEPTHS).mean(dim=-1)
