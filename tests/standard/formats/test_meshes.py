"""Meshes in and out, with VTK, on which ParaView and 3D Slicer are built, as the oracle."""

from xml.etree import ElementTree

import meshio
import numpy as np
import pytest
from vtkmodules import vtkFiltersCore as filters
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter
from vtkmodules.vtkIOGeometry import vtkOBJWriter, vtkSTLWriter
from vtkmodules.vtkIOLegacy import vtkDataSetWriter
from vtkmodules.vtkIOPLY import vtkPLYWriter
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader, vtkXMLUnstructuredGridWriter

import regcore
from regcore import Findings, InputError, Series, component, read_image
from regcore.testing import check_label_reader
from regcore_heart.labels.mesh import MeshReader
from regcore_standard.formats import export_meshes
from tests.standard.formats.waves import GRIDS, make_result, ring_labels, true_position

LPS = np.array([-1, -1, 1])
GRID = GRIDS["left-handed"]
SERIES = Series.on_grid([np.zeros(GRID.shape)], GRID)
INNER, OUTER, HALF_LENGTH, SIDES = 9, 15, 12, 96


def tube():
    """Hexahedra in RAS, with segment 1 where the grid's second axis is positive and 7 elsewhere."""
    index = np.arange(SIDES * 4).reshape(SIDES, 2, 2)
    angle, radius, height = np.meshgrid(
        np.arange(SIDES) * 2 * np.pi / SIDES, [INNER, OUTER], [-HALF_LENGTH, HALF_LENGTH], indexing="ij"
    )
    local = np.stack([radius * np.cos(angle), radius * np.sin(angle), height], -1).reshape(-1, 3)
    squares = index.reshape(SIDES, 4)[:, [0, 1, 3, 2]]
    cells = [("hexahedron", np.hstack([squares, np.roll(squares, -1, 0)]))]
    segments = np.where(np.arange(SIDES) < SIDES / 2, 1, 7)
    return meshio.Mesh((GRID.centre + local @ GRID.basis) * LPS, cells, cell_data={"AHA17": [segments]})


def read_vtu(path):
    reader = vtkXMLUnstructuredGridReader(file_name=str(path))
    reader.Update()
    return reader.GetOutput()


def through(data, *steps):
    for step in steps:
        step.SetInputData(data)
        step.Update()
        data = step.GetOutput()
    return data


def save(writer, data, path):
    writer.SetFileName(str(path))
    writer.SetInputData(data)
    writer.Write()
    return path


@pytest.fixture(scope="module")
def solid(tmp_path_factory):
    path = tmp_path_factory.mktemp("tube") / "tube.vtu"
    tube().write(path)
    return read_vtu(path)


@pytest.fixture(scope="module")
def surface(solid):
    return through(solid, vtkGeometryFilter(), filters.vtkTriangleFilter())


def require_tube(path, series=SERIES, with_segments=True):
    labels = MeshReader().read(path, series)
    x, y, z = np.moveaxis((series.grid.points() - GRID.centre) @ GRID.basis.T, -1, 0)
    radius = np.hypot(x, y)
    truth = np.select([np.abs(z) > HALF_LENGTH, radius < INNER, radius < OUTER], [0, 3, 2])
    clear = np.minimum(abs(radius - INNER), abs(radius - OUTER)) > 0.02
    assert np.array_equal(labels.values[clear], truth[clear])
    if with_segments:
        assert np.array_equal(labels.segments, np.where(labels.values == 2, np.where(y > 0, 1, 7), 0))


@pytest.mark.parametrize("version", [42, 51])
@pytest.mark.parametrize("file_type", [1, 2], ids=["ascii", "binary"])
@pytest.mark.parametrize("kind", ["solid", "surface", "seams", "strips"])
def test_legacy_vtk_as_vtk_writes_it(tmp_path, solid, surface, version, file_type, kind):
    steps = {"seams": [filters.vtkPolyDataNormals()], "strips": [filters.vtkStripper()]}.get(kind, [])
    data = through(solid if kind == "solid" else surface, *steps, filters.vtkPassThrough())
    text = vtkStringArray(name="remark")
    for length in (0, 5, 200):
        text.InsertNextValue("a b"[:length] * length)
    data.GetFieldData().AddArray(text)
    data.GetPointData().SetScalars(numpy_to_vtk(np.arange(data.GetNumberOfPoints(), dtype=np.float32), deep=True))
    data.GetPoints().GetData().GetRange(-1)  # from now on VTK writes METADATA
    path = save(vtkDataSetWriter(file_version=version, file_type=file_type), data, tmp_path / "a.vtk")
    require_tube(path, with_segments=kind != "strips")


@pytest.mark.parametrize(
    ("name", "writer"), {"a.stl": vtkSTLWriter, "a.ply": vtkPLYWriter, "a.obj": vtkOBJWriter}.items()
)
def test_surface_formats_as_vtk_writes_them(tmp_path, surface, name, writer):
    require_tube(save(writer(), surface, tmp_path / name), with_segments=False)


def test_vtu_as_paraview_saves_it_on_a_stack_and_on_one_slice(tmp_path, solid):
    path = save(vtkXMLUnstructuredGridWriter(), solid, tmp_path / "a.vtu")
    require_tube(path)
    require_tube(path, SERIES.crop(GRID.slice_box(4)))
    check_label_reader(MeshReader(), path, SERIES)


def test_a_mesh_in_ras_must_say_so(tmp_path):
    mesh = tube()
    mesh.points *= LPS
    mesh.write(tmp_path / "a.vtu")
    with pytest.raises(InputError, match="fits better in the other"):
        MeshReader().read(tmp_path / "a.vtu", SERIES)
    writer = vtkDataSetWriter(header="3D Slicer output. SPACE=RAS")
    require_tube(save(writer, read_vtu(tmp_path / "a.vtu"), tmp_path / "a.vtk"))


@pytest.mark.parametrize("space", ["LPS", "RAS"])
def test_a_vtu_that_names_its_space_as_slicer_does_is_never_misread(tmp_path, solid, space):
    data = through(solid, filters.vtkPassThrough())
    text = vtkStringArray(name="SPACE")
    text.InsertNextValue(space)
    data.GetFieldData().AddArray(text)
    with pytest.raises(InputError, match=r"save it as \.vtk"):
        MeshReader().read(save(vtkXMLUnstructuredGridWriter(), data, tmp_path / "a.vtu"), SERIES)


def test_faulty_meshes_are_refused_with_their_cause(tmp_path, surface):
    whole = save(vtkDataSetWriter(), surface, tmp_path / "a.vtk").read_bytes()
    misnumbered = tube()
    misnumbered.cell_data["AHA17"][0] += 20
    misnumbered.write(tmp_path / "misnumbered.vtu")
    meshio.write_points_cells(tmp_path / "open.vtu", tube().points, [("triangle", [[0, 1, 2]])])
    (tmp_path / "cut.vtk").write_bytes(whole[: len(whole) // 2])
    for name in ("text.vtk", "text.vtu", "a.vtp"):
        (tmp_path / name).write_text("not a mesh")
    causes = {"misnumbered.vtu": "from 1 to 17", "open.vtu": "not a closed surface", "a.vtp": "as .vtk or .vtu"}
    for name, cause in (causes | dict.fromkeys(["cut.vtk", "text.vtk", "text.vtu"], "damaged")).items():
        with pytest.raises(InputError, match=cause):
            MeshReader().read(tmp_path / name, SERIES)


def test_the_stacom_mesh_gives_its_masks(data):
    case = data / "cine" / "stacom-v1"
    series = read_image(case / "labels.nii.gz")
    labels, drawn = MeshReader().read(case / "lv_surface.vtk", series), series.frames[0]
    ours, theirs = labels.values == 2, drawn == 2
    assert 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()) > 0.99
    assert (labels.values[drawn == 3] != 0).mean() > 0.99
    assert np.array_equal(labels.segments[ours & theirs], read_image(case / "aha17.nii.gz").frames[0][ours & theirs])


@component
class Directions:
    rest: int = 0
    view: str = "long-axis"

    def analyse(self, registration, context):
        grid = registration.series.grid
        maps = {
            "radial_direction": np.broadcast_to(grid.basis[0], (*grid.shape, 3)),
            "longitudinal_direction": np.broadcast_to(grid.basis[1], (*grid.shape, 3)),
            "segments": np.full(grid.shape, 5),
        }
        return Findings(maps=maps, measures={"end_diastolic_frame": self.rest, "view": self.view})


regcore.registry().add("analysis", "toy-directions", Directions)


def points_of(mesh):
    return vtk_to_numpy(mesh.GetPoints().GetData()) * LPS


def test_paraview_is_given_each_frame_at_its_time(result, tmp_path, command):
    assert "wall.pvd" in command("export", result.folder, "--meshes", tmp_path)
    steps = ElementTree.parse(tmp_path / "wall.pvd").findall("Collection/DataSet")
    assert [float(step.get("timestep")) for step in steps] == [0, 0.04, 0.1]
    first, _, last = (read_vtu(tmp_path / step.get("file")) for step in steps)
    assert np.abs(points_of(last) - true_position(GRID, points_of(first), 2)).max() < 1e-3
    moved = vtk_to_numpy(last.GetPointData().GetArray("displacement_mm")) * LPS
    assert np.abs(points_of(first) + moved - points_of(last)).max() < 1e-3


@pytest.mark.parametrize("name", ["right-handed", "left-handed", "slice", "sagittal slice"])
def test_a_mesh_holds_the_wall_with_its_strain_and_j(tmp_path, name):
    grid = GRIDS[name]
    labels = ring_labels(grid)
    analyses = {"toy-directions": {}}
    result = make_result(tmp_path / "result", grid, labels=labels, analyses=analyses, rate=0.05, wave=0.0)
    first, _, last, _ = export_meshes(result, tmp_path).files
    mesh = read_vtu(last)
    for array, value in {
        "J": 1.1**grid.ndim,
        "radial_strain_engineering": 0.1,
        "radial_strain_green_lagrange": 0.105,
        "min_principal_strain_engineering": 0.1,
    }.items():
        assert np.allclose(vtk_to_numpy(mesh.GetPointData().GetArray(array)), value, atol=1e-4), array
    assert set(vtk_to_numpy(mesh.GetCellData().GetArray("aha_segment"))) == {5}
    reference = meshio.read(first)
    outward_volume = np.linalg.det(reference.points[reference.cells[0].data].astype(float)).sum() / 6
    assert outward_volume == pytest.approx((labels == 2).sum() * grid.spacing.prod(), rel=0.04)
    read_back = MeshReader().read(first, result.series)
    assert ((read_back.values == 2) != (labels == 2)).sum() < 0.02 * (labels == 2).sum()


def test_strain_counts_from_end_diastole(tmp_path):
    analyses = {"toy-directions": {"rest": 2}}
    result = make_result(tmp_path / "result", GRID, labels=ring_labels(GRID), analyses=analyses, rate=0.125, wave=0.0)
    first, _, last, _ = export_meshes(result, tmp_path).files
    for file, stretch in {first: 0.8, last: 1}.items():
        arrays = meshio.read(file).point_data
        assert np.allclose(arrays["J"], stretch**3, atol=1e-4)
        assert np.allclose(arrays["radial_strain_engineering"], stretch - 1, atol=1e-4)


@pytest.mark.parametrize("view", ["stack", "long-axis"])
def test_a_stack_has_no_longitudinal_strain(tmp_path, view):
    result = make_result(tmp_path / "r", GRID, labels=ring_labels(GRID), analyses={"toy-directions": {"view": view}})
    arrays = meshio.read(export_meshes(result, tmp_path).files[1]).point_data
    assert ("longitudinal_strain_engineering" in arrays) == (view != "stack")


def test_meshes_need_labels(tmp_path):
    with pytest.raises(InputError, match="regcore analyze"):
        export_meshes(make_result(tmp_path / "result", GRIDS["slice"]), tmp_path / "meshes")
    assert not (tmp_path / "meshes").exists()
