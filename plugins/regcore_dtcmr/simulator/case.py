"""One simulated cardiac diffusion slice, with its true motion and tensors."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

import attrs
import nibabel as nib
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from regcore import Grid, Labels, Series
from regcore_dtcmr.simulator import scanner
from regcore_dtcmr.simulator.anatomy import draw_anatomy
from regcore_dtcmr.simulator.canvas import Canvas, Floats
from regcore_dtcmr.simulator.motion import Motion, draw_motion
from regcore_heart.structures import WALL

SLICE_THICKNESS_MM = 8.0
WALL_SIGNAL = 200.0


@attrs.frozen(kw_only=True, eq=False, slots=False)
class SimulatedCase:
    """Frames and their truth. Frame 0 is the reference, and vectors and tensors are in RAS."""

    frames: NDArray[np.float32]
    """(F, X, Y, 1)."""
    affine: Floats
    bvalues: Floats
    """(F,) in s/mm²."""
    directions_ras: Floats
    """(F, 3), zero where b is."""
    protocol: scanner.Acquisition
    labels: NDArray[np.uint8]
    """(X, Y, 1): 1 right ventricle, 2 left ventricular wall, 3 its cavity."""
    tensors_ras: Floats
    """(X, Y, 1, 3, 3) in mm²/s."""
    helix_deg: Floats
    """(X, Y, 1), meaningful in the wall."""
    radial_ras: Floats
    """(X, Y, 1, 3)."""
    long_axis_ras: Floats
    corrupted_frames: tuple[int, ...]
    motion: Motion

    @cached_property
    def displacement_ras_mm(self) -> Floats:
        """(F, X, Y, 1, 3): from each voxel of frame 0 to that tissue in each frame."""
        return np.asarray(self.motion.from_reference() @ self.affine[:3, :2].T)[:, :, :, None]

    def series(self, *, labelled: bool = False) -> Series:
        """The frames and their gradients, without any truth unless the labels are asked for."""
        return Series.on_grid(
            self.frames,
            Grid(self.labels.shape, self.affine),
            facts={"bvalue": self.bvalues, "direction": self.directions_ras},
            labels=Labels(self.labels) if labelled else None,
            notes=("The images are simulated.",),
        )

    def write(self, folder: Path) -> None:
        """Write dwi.nii.gz with its FSL gradients, labels.nii.gz, and the wall's truth.npz."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, voxels in [
            ("dwi", np.moveaxis(self.frames, 0, -1)),
            ("labels", self.labels),
        ]:
            image = nib.Nifti1Image(voxels, self.affine)
            image.set_qform(self.affine, code=1)
            image.set_sform(self.affine, code=1)
            image.header.set_xyzt_units("mm")
            nib.save(image, folder / f"{name}.nii.gz")
        axes = self.affine[:3, :3] / np.linalg.norm(self.affine[:3, :3], axis=0)
        bvecs = self.directions_ras @ axes
        bvecs[:, 0] *= -np.sign(np.linalg.det(axes))
        np.savetxt(folder / "dwi.bval", self.bvalues[None], fmt="%g")
        np.savetxt(folder / "dwi.bvec", bvecs.T, fmt="%.8f")
        wall = self.labels == WALL
        np.savez_compressed(
            folder / "truth.npz",
            voxels=np.argwhere(wall),
            displacement_ras_mm=self.displacement_ras_mm[:, wall],
            tensor_ras=self.tensors_ras[wall],
            helix_deg=self.helix_deg[wall],
            radial_ras=self.radial_ras[wall],
            long_axis_ras=self.long_axis_ras,
            corrupted_frames=np.array(self.corrupted_frames, dtype=int),
        )


def simulate(
    seed: int,
    *,
    shape: tuple[int, int] = (96, 96),
    frames: int = 63,
    pixel_mm: float | None = None,
    protocol: scanner.Acquisition | None = None,
    snr: float | None = None,
    motion: float = 1.0,
    corrupted: int = 3,
    fading: bool = True,
) -> SimulatedCase:
    """Simulate a short-axis slice on an oblique grid of either handedness.

    What is left at None is drawn from `seed`, and changing one option leaves the other draws
    as they were. Tissue moves within the slice, and its tensors do not turn with it.

    Args:
        seed: Decides the anatomy, the orientation, the motion and the noise.
        shape: Pixels along the two image axes.
        frames: Number of frames, in averages of b = 0 and six directions.
        pixel_mm: The pixels' side; drawn between 2.2 and 3.2.
        protocol: STEAM (dark blood, b = 600) or spin echo (bright blood at b = 0, b = 450).
        snr: The wall's signal at b = 0 over the noise; drawn between 9 and 40, `inf` for none.
        motion: Multiplies the motion; 0 for none.
        corrupted: How many frames at the high b-value lose signal in part of the wall, at most.
        fading: Whether the signal varies smoothly from frame to frame, mostly outside the heart.
    """
    setup, tissue, moving, gains, noise = np.random.default_rng(seed).spawn(5)
    drawn_pixel_mm, drawn_snr = (
        setup.uniform(2.2, 3.2),
        np.exp(setup.uniform(*np.log([9, 40]))),
    )
    drawn_protocol: scanner.Acquisition = "steam" if setup.random() < 0.7 else "spin-echo"
    pixel_mm, protocol = pixel_mm or drawn_pixel_mm, protocol or drawn_protocol
    handedness = int(setup.choice([-1, 1]))
    axes = handedness * Rotation.from_quat(setup.standard_normal(4)).as_matrix()
    affine = np.eye(4)
    affine[:3, :3] = axes * [pixel_mm, pixel_mm, SLICE_THICKNESS_MM]
    affine[:3, 3] = setup.uniform(-40, 40, 3) - affine[:3, :2] @ shape / 2

    over = scanner.OVERSAMPLING
    fine = Canvas((shape[0] * over, shape[1] * over), pixel_mm / over, tissue)
    anatomy = draw_anatomy(fine, bright_blood=protocol == "spin-echo", handedness=handedness)
    ventricle = anatomy.ventricle
    movement = draw_motion(Canvas(shape, pixel_mm, moving), ventricle, frames, motion)
    to_reference = movement.to_reference()
    bvalues, directions = scanner.draw_encoding(protocol, frames, setup)
    images = scanner.encode_and_move(anatomy, bvalues, directions, to_reference)

    canvas = Canvas(shape, pixel_mm, gains)
    images *= scanner.draw_fading(canvas, ventricle, bvalues * fading)
    strongest = np.flatnonzero((bvalues == bvalues.max()) & (bvalues > 0))
    lost = gains.permutation(strongest)[:corrupted]
    for frame in lost:
        images[frame] *= scanner.draw_signal_loss(canvas, ventricle, to_reference[frame])
    images = scanner.add_noise(images, 1 / (snr or drawn_snr), noise)

    centres = np.s_[over // 2 :: over, over // 2 :: over, None]
    return SimulatedCase(
        frames=(WALL_SIGNAL * images[..., None]).astype(np.float32),
        affine=affine,
        bvalues=bvalues,
        directions_ras=directions @ axes.T,
        protocol=protocol,
        labels=anatomy.labels[centres].copy(),
        tensors_ras=axes @ anatomy.tensors[centres] @ axes.T,
        helix_deg=ventricle.helix_deg[centres].copy(),
        radial_ras=ventricle.radial[centres] @ axes.T,
        long_axis_ras=axes[:, 2],
        corrupted_frames=tuple(sorted(lost.tolist())),
        motion=movement,
    )
