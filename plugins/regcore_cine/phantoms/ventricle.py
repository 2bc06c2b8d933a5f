"""Simulated cine images of a beating left ventricle, with its true motion and strain."""

from __future__ import annotations

import math
from typing import Literal

import attrs
import numpy as np
import torch
from torch import Tensor

from regcore import Array, Grid, Labels, Series, jacobians
from regcore_cine.phantoms import anatomy
from regcore_cine.phantoms.motion import Beat, BreathHolds, VentricleMotion, activation
from regcore_heart.structures import STRUCTURES, WALL

View = Literal["stack", "short-axis", "four-chamber", "two-chamber"]

# The voxel axes as rows, and the image's centre, in heart coordinates.
_VIEWS = {
    "stack": (np.eye(3), (10, 0, -24)),
    "short-axis": (np.eye(3), (10, 0, -20)),
    "four-chamber": (np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]), (10, 0, -20)),
    "two-chamber": (np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]]), (0, 0, -20)),
}
# As in a chest: the base lies to the right of the apex, behind it and above it.
OBLIQUE = np.array([[0.8, 0, 0.6, -25], [0.48, 0.6, -0.64, 30], [-0.36, 0.8, 0.48, 5], [0, 0, 0, 1]])
_CYCLE_S = 0.9
_SAMPLE_GAP_MM = 2.5


@attrs.frozen(eq=False, kw_only=True)
class Phantom:
    series: Series
    """With times, and with the reference frame's labels named `right_ventricle`, `wall` and `cavity`."""
    truth: BreathHolds
    """The transform that a perfect tracker would find in the ventricles."""
    end_systole: int
    segments: Array
    """The wall's true AHA segments, on the series' grid."""
    view: View

    @property
    def long_axis(self) -> Array:
        """The world direction from apex to base at end-diastole."""
        return self.truth.motion.placement[:3, 2].double().numpy()

    def labels_in(self, frame: int) -> Array:
        """The true labels of any frame."""
        return anatomy.labels_at(self.truth.motion.material(self.truth.centres(), frame)).numpy()

    def true_strain(self) -> dict[str, Array]:
        """(F,) mean engineering strain from end-diastole in percent, by direction, over the imaged segments 1–16.

        In a long-axis view, the mean is over the whole wall and the directions follow it.
        """
        material = self.truth.motion.material(self.truth.centres(), 0)
        long_axis_view = self.view.endswith("chamber")
        kept = anatomy.labels_at(material) == WALL
        at = material[kept & (long_axis_view | (anatomy.segments_at(material) < 17))].numpy()
        midwall = np.add(anatomy.ENDOCARDIUM_MM, anatomy.EPICARDIUM_MM) / 2
        radial = _unit(at / midwall**2 if long_axis_view else at * (1, 1, 0))
        around = _unit(np.cross((0, 0, 1), radial))
        from_diastole = VentricleMotion(self.truth.motion.beat, activation(len(self.series)), 0, np.eye(4))
        gradients = jacobians(from_diastole, at, range(len(self.series)))
        directions = {"radial": radial, "circumferential": around, "longitudinal": np.cross(radial, around)}
        return {
            name: 100 * (np.linalg.norm(np.einsum("fnij,nj->fni", gradients, along), axis=-1).mean(axis=1) - 1)
            for name, along in directions.items()
        }


@attrs.frozen(kw_only=True)
class Ventricle:
    """What to simulate; `make()` does it. Motions are given at end-systole, and frame 0 is end-diastole."""

    view: View = "stack"
    shape: tuple[int, int, int] = (80, 80, 24)
    """Views other than the stack have one slice."""
    spacing_mm: tuple[float, float, float] = (1.75, 1.75, 5.0)
    thickness_mm: float | None = None
    """Each slice is the mean through this thickness, by default its spacing."""
    frames: int = 16
    reference: int = 0
    ejection_fraction: float = 0.62
    shortening: float = 0.15
    """The share of its length that the ventricle loses."""
    twist_deg: float = 15.0
    """Of the apex against the base."""
    rigid_turn_deg: float = 0.0
    rigid_shift_mm: float = 0.0
    texture: float = 0.08
    """The SD of the wall's pattern. Blood is 0.9 and muscle 0.25."""
    noise: float = 0.01
    breath_hold_mm: float = 0.0
    """The SD of each slice's shift within its plane, which its labels share."""
    brightness: float = 0.0
    """The SD of each slice's gain, and of the blood's from frame to frame."""
    oblique: bool = True
    left_handed: bool = False
    tilt_deg: float = 0.0
    """How far the slices are off their plan, about the first voxel axis."""
    seed: int = 0

    def realistic(self) -> Ventricle:
        """The same heart as a clinic images it: thick slices, a breath-hold each, and little texture in the wall."""
        slices = {"shape": (96, 96, 12), "spacing_mm": (1.5, 1.5, 10.0), "thickness_mm": 8.0}
        faults = {"texture": 0.02, "noise": 0.02, "breath_hold_mm": 1.0, "brightness": 0.05}
        return attrs.evolve(self, **slices, **faults)  # type: ignore[arg-type]

    def rigid(self, turn_deg: float = 0.0, shift_mm: float = 0.0) -> Ventricle:
        """The same heart without its beat. With no arguments, nothing moves."""
        return attrs.evolve(
            self, ejection_fraction=0, shortening=0, twist_deg=0, rigid_turn_deg=turn_deg, rigid_shift_mm=shift_mm
        )

    @torch.no_grad()
    def make(self) -> Phantom:
        generator = torch.Generator().manual_seed(self.seed)
        placement = OBLIQUE if self.oblique else np.eye(4)
        grid, amounts = self._grid(placement), activation(self.frames)
        beat = Beat(**{name: getattr(self, name) for name in attrs.fields_dict(Beat)})
        motion = VentricleMotion(beat, amounts, self.reference, placement)
        in_plane = torch.tensor(grid.affine[:3, :2] / grid.spacing[:2], dtype=torch.float32)
        shifts = self.breath_hold_mm * torch.randn(grid.shape[2], 2, generator=generator) @ in_plane.T
        truth = BreathHolds(motion, grid, shifts)
        material = motion.material(truth.centres(), self.reference)
        labels = anatomy.labels_at(material)
        series = Series.on_grid(
            self._frames(truth.centres(), grid, motion, generator).numpy(),
            grid,
            reference=self.reference,
            times_s=np.arange(self.frames) * _CYCLE_S / self.frames,
            labels=Labels(labels.numpy(), STRUCTURES),
            notes=("These images are simulated.",),
        )
        segments = (anatomy.segments_at(material) * (labels == WALL)).numpy()
        return Phantom(series=series, truth=truth, end_systole=int(amounts.argmax()), segments=segments, view=self.view)

    def _grid(self, placement: Array) -> Grid:
        shape = np.array(self.shape if self.view == "stack" else (*self.shape[:2], 1))
        axes, centre = _VIEWS[self.view]
        cos, sin = math.cos(math.radians(self.tilt_deg)), math.sin(math.radians(self.tilt_deg))
        affine = np.eye(4)
        affine[:3, :3] = axes.T @ [[-1 if self.left_handed else 1, 0, 0], [0, cos, -sin], [0, sin, cos]]
        affine[:3, :3] *= self.spacing_mm
        affine[:3, 3] = centre - affine[:3, :3] @ (shape - 1) / 2
        return Grid(shape, placement @ affine)

    def _frames(self, centres: Tensor, grid: Grid, motion: VentricleMotion, generator: torch.Generator) -> Tensor:
        thickness = self.spacing_mm[2] if self.thickness_mm is None else self.thickness_mm
        count = max(1, math.ceil(thickness / _SAMPLE_GAP_MM))
        depths = ((torch.arange(count) + 0.5) / count - 0.5) * thickness
        normal = torch.tensor(grid.affine[:3, 2] / grid.spacing[2], dtype=torch.float32)
        points = (centres[..., None, :] + depths[:, None] * normal).reshape(-1, 3)
        tissue = anatomy.Tissue(self.texture, 1.5 * max(self.spacing_mm[:2]), generator)
        moves_rigidly = self.rigid_turn_deg or self.rigid_shift_mm
        images = torch.empty(self.frames, len(points))
        for chunk, part in zip(points.split(2**15), images.split(2**15, dim=1), strict=True):
            for frame, amount in enumerate(motion.amounts):
                if frame == 0 or moves_rigidly:
                    body = motion.in_body(chunk, frame)
                    mobility = anatomy.mobility(body)[:, None]
                part[frame] = tissue(body.lerp(motion.beat.undeform(body, amount), mobility))
        images = images.reshape(self.frames, *grid.shape, count).mean(dim=-1)
        inflow, gain = self.brightness * torch.randn(2, self.frames, 1, 1, grid.shape[2], generator=generator)
        images = (images + 2 * inflow * (images - 0.5).clamp(min=0)) * (1 + gain[0])
        return torch.abs(images + self.noise * torch.randn(images.shape, generator=generator))


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
