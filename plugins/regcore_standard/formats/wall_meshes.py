"""The wall as a mesh in each frame, with its strain, for ParaView."""

from __future__ import annotations

from contextlib import ExitStack, suppress
from pathlib import Path
from xml.etree import ElementTree

import meshio
import numpy as np

from regcore import Array, InputError, Prepares, Result, jacobians, registry, staged_file
from regcore_standard.formats.fields import Exported
from regcore_standard.formats.mask_surface import MaskSurface, mask_surface
from regcore_standard.formats.nifti_file import read_nifti
from regcore_standard.formats.outputs import ResultSource, check_outputs, frame_files, open_result, steps
from regcore_standard.formats.space import LPS
from regcore_standard.numerics.determinants import determinant
from regcore_standard.numerics.strain import engineering_strain, green_lagrange_strain, stretch

DIRECTIONS = ("radial", "circumferential", "longitudinal")


def export_meshes(
    result: ResultSource, folder: str | Path, *, overwrite: bool = False, progress: bool = False
) -> Exported:
    """Write the wall's surface in each frame, in LPS mm, and `wall.pvd`, which plays them.

    Strain and J are those of the wall's voxels just under the surface. They count from end-diastole, as the
    result's tables do, or from the reference frame where it names no end-diastole.

    Args:
        result: A result that has labels, or its folder.
        folder: Gets one .vtu file for each frame.
        overwrite: Replace files that exist.
        progress: Show a progress bar.
    """
    result = open_result(result)
    folder = Path(folder).expanduser()
    files = [*frame_files(folder, "wall", ".vtu", result), folder / "wall.pvd"]
    check_outputs(files, result, overwrite)
    series = result.series
    surface = mask_surface(_wall(result), series.grid)
    centres = series.grid.to_world(surface.voxels)
    stored = {name: _stored_map(result, f"{name}_direction", surface) for name in DIRECTIONS}
    if result.measures.get("view") == "stack":  # as in the tables: thick slices do not show it
        stored["longitudinal"] = None
    rest = int(result.measures.get("end_diastolic_frame", series.reference))
    at_rest = jacobians(result.transform, centres, [rest])[0].astype(np.float64)
    from_rest = np.linalg.pinv(at_rest)
    directions = {name: np.einsum("vij,vj->vi", at_rest, line) for name, line in stored.items() if line is not None}
    cell_data = _segments(result, surface)
    with ExitStack() as all_or_none, steps(len(series), "meshes", progress) as frames:
        *meshes, collection = (all_or_none.enter_context(staged_file(file)) for file in files)
        for frame, file in zip(frames, meshes, strict=True):
            moved = result.move_points(surface.points, [frame])[0]
            gradients = jacobians(result.transform, centres, [frame])[0] @ from_rest
            measures = _measures(gradients, directions, series.grid.basis)
            point_data = {name: surface.at_points(values) for name, values in measures.items()}
            point_data["displacement_mm"] = (moved - surface.points) * LPS
            meshio.write_points_cells(
                file,
                (moved * LPS).astype(np.float32),
                [("triangle", surface.triangles.astype(np.int32))],
                point_data={name: values.astype(np.float32) for name, values in point_data.items()},
                cell_data=cell_data,
            )
        _write_collection(collection, files[:-1], series.times_s)
    bare = "The result has no strain analysis, so the meshes carry principal strains but no anatomical ones."
    return Exported(files, (f"Strain and J count from frame {rest}.", *(() if directions else (bare,))))


def _wall(result: Result) -> Array:
    series = result.series
    with suppress(InputError):  # the analysis's plugin may be missing
        for analysis in result.analysis_spec().analyses.values() if result.name == result.main else ():
            series = analysis.prepare(series) if isinstance(analysis, Prepares) else series
    if series.labels is None:
        raise InputError(
            f"meshes need labels of the wall; add them with: regcore analyze {result.folder} --labels FILE"
        )
    wall = series.mask("wall")
    if wall is None:
        wall = registry().load("labeller", "heart")().name_labels(series).mask("wall")
    assert wall is not None
    return wall


def _stored_map(result: Result, name: str, surface: MaskSurface) -> Array | None:
    """(V, C) values under the surface, if an analysis wrote this map."""
    file = result.series_folder / f"maps/{name}.nii.gz"
    if file.relative_to(result.folder).as_posix() not in result.summary["files"]:
        return None
    return np.stack([part[tuple(surface.voxels.T)] for part in read_nifti(file).frames], axis=-1)


def _segments(result: Result, surface: MaskSurface) -> dict[str, list[Array]]:
    segments, labels = _stored_map(result, "segments", surface), result.series.labels
    if segments is None and labels is not None and labels.segments is not None:
        segments = labels.segments[tuple(surface.voxels.T)]
    return {} if segments is None else {"aha_segment": [segments.ravel().astype(np.int32)[surface.voxel_of_triangle]]}


def _measures(gradients: Array, directions: dict[str, Array], basis: Array) -> dict[str, Array]:
    """From (V, 3, 3) deformation gradients. On a slice, J and the principal strains are those within it."""
    principal = np.linalg.svd(gradients @ basis.T, compute_uv=False)
    stretches = {name: stretch(gradients, vectors) for name, vectors in directions.items()}
    stretches |= {"max_principal": principal[:, 0], "min_principal": principal[:, -1]}
    measures = {"J": determinant(gradients)}
    for name, ratios in stretches.items():
        measures[f"{name}_strain_engineering"] = engineering_strain(ratios)
        measures[f"{name}_strain_green_lagrange"] = green_lagrange_strain(ratios)
    return measures


def _write_collection(path: Path, meshes: list[Path], times_s: Array | None) -> None:
    if times_s is None or (np.diff(times_s) <= 0).any():
        times_s = np.arange(len(meshes))
    root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    collection = ElementTree.SubElement(root, "Collection")
    for time, mesh in zip(times_s, meshes, strict=True):
        ElementTree.SubElement(collection, "DataSet", timestep=f"{time:.7g}", part="0", file=mesh.name)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
