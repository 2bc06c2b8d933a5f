"""Legacy .vtk meshes, versions 2 to 5.1. meshio reads no POLYDATA, which is what Slicer and most tools save."""

from __future__ import annotations

import io
import itertools
import re

import attrs
import numpy as np

from regcore import Array

_DTYPES = {
    "char": "i1",
    "signed_char": "i1",
    "short": "i2",
    "int": "i4",
    "long": "i8",
    "vtkidtype": "i4",
    "unsigned_char": "u1",
    "unsigned_short": "u2",
    "unsigned_int": "u4",
    "unsigned_long": "u8",
    "float": "f4",
    "double": "f8",
    "vtktypeint32": "i4",
    "vtktypeint64": "i8",
    "vtktypeuint64": "u8",
}
_POLYDATA_CELLS = {"VERTICES": "vertex", "LINES": "line", "POLYGONS": "polygon", "TRIANGLE_STRIPS": "strip"}
_CELL_TYPES = {1: "vertex", 2: "vertex", 3: "line", 4: "line", 5: "polygon", 6: "strip", 7: "polygon", 9: "polygon"}
_CELL_TYPES |= {10: "tetra", 12: "hexahedron", 13: "wedge", 22: "triangle6", 24: "tetra10", 25: "hexahedron20"}
_COMPONENTS = {"VECTORS": 3, "NORMALS": 3, "TENSORS": 9, "TENSORS6": 6, "GLOBAL_IDS": 1, "PEDIGREE_IDS": 1}
_WORD = re.compile(rb"\S+")


@attrs.define(eq=False)
class RawMesh:
    """A mesh as its file has it."""

    points: Array = attrs.field(factory=lambda: np.empty((0, 3)))
    cells: list[Array] = attrs.field(factory=list)
    """The point indices of each cell."""
    kinds: list[str] = attrs.field(factory=list)
    """Each cell's type, by meshio's name."""
    point_data: dict[str, Array] = attrs.field(factory=dict)
    cell_data: dict[str, Array] = attrs.field(factory=dict)


class _Stream:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self.file = io.BytesIO(content)
        version, _title, encoding = (self.file.readline().strip().upper() for _ in range(3))
        if not version.startswith(b"# VTK DATAFILE VERSION") or encoding not in (b"ASCII", b"BINARY"):
            raise ValueError("it has no VTK header")
        self.has_offsets = float(version.split()[-1]) >= 5
        self.binary = encoding == b"BINARY"

    def words(self) -> list[str]:
        """Of the next line that says something; none at the end."""
        for line in self.file:
            if line.strip() == b"METADATA":
                while self.file.readline().strip():
                    pass
            elif line.strip():
                return line.decode("latin-1").split()
        return []

    def numbers(self, count: int, kind: str) -> Array:
        dtype = np.dtype(">" + _DTYPES[kind.lower()])
        if self.binary:
            values = np.frombuffer(self.content, dtype, count, self.file.tell())
            self.file.seek(values.nbytes, io.SEEK_CUR)
            return values
        words = []
        for word in itertools.islice(_WORD.finditer(self.content, self.file.tell()), count):
            words.append(word[0])
            self.file.seek(word.end())
        return np.array(words, dtype=np.float64).reshape(count)

    def skip_strings(self, count: int) -> None:
        for _ in range(min(count, len(self.content))):
            if not self.binary:
                self.file.readline()
                continue
            # The two highest bits say how many bytes hold the length.
            size = 8 >> (self.content[self.file.tell()] >> 6)
            self.file.seek(int.from_bytes(self.file.read(size)) % 2 ** (8 * size - 2), io.SEEK_CUR)

    def cells(self, count: int, size: int) -> list[Array]:
        if self.has_offsets:
            offsets = self.numbers(count, self.words()[1]).astype(int)
            indices = self.numbers(size, self.words()[1]).astype(int)
            return [indices[start:stop] for start, stop in itertools.pairwise(offsets)]
        indices, cells, start = self.numbers(size, "int").astype(int), [], 0
        for _ in range(min(count, size)):
            cells.append(indices[start + 1 : start + 1 + indices[start]])
            start += 1 + indices[start]
        return cells

    def arrays(self, words: list[str], count: int) -> dict[str, Array]:
        """The arrays of the attribute section that starts with these words."""
        colour = "unsigned_char" if self.binary else "float"
        match words[0].upper(), words[1:]:
            case "SCALARS", [name, kind, *components]:
                self.words()  # LOOKUP_TABLE
                return {name: self.numbers(count * int([*components, "1"][0]), kind)}
            case "FIELD", [_, total]:
                arrays = {}
                for _ in range(int(total)):
                    name, components, tuples, kind = self.words()
                    if kind.lower() == "string":
                        self.skip_strings(int(components) * int(tuples))
                    else:
                        arrays[name] = self.numbers(int(components) * int(tuples), kind)
                return arrays
            case section, [_, kind] if section in _COMPONENTS:
                self.numbers(count * _COMPONENTS[section], kind)
            case "TEXTURE_COORDINATES", [_, components, kind]:
                self.numbers(count * int(components), kind)
            case "COLOR_SCALARS", [_, components]:
                self.numbers(count * int(components), colour)
            case "LOOKUP_TABLE", [_, size]:
                self.numbers(4 * int(size), colour)
            case _:
                raise ValueError(f"it has an unknown section, {words[0][:20]!r}")
        return {}


def parse_legacy_vtk(content: bytes) -> RawMesh:
    """Raises ValueError or LookupError for a faulty file."""
    stream, mesh = _Stream(content), RawMesh()
    arrays: dict[str, Array] = {}
    count = 0
    while words := stream.words():
        section = words[0].upper()
        if section == "DATASET":
            if words[1].upper() not in ("POLYDATA", "UNSTRUCTURED_GRID"):
                raise ValueError(f"it holds {words[1]}; save a label image as NIfTI or NRRD")
        elif section == "POINTS":
            mesh.points = stream.numbers(3 * int(words[1]), words[2]).reshape(-1, 3)
        elif section == "CELLS":
            mesh.cells = stream.cells(int(words[1]), int(words[2]))
        elif section == "CELL_TYPES":
            codes = stream.numbers(int(words[1]), "int").astype(int).tolist()
            mesh.kinds = [_CELL_TYPES.get(code, f"VTK type {code}") for code in codes]
        elif section in _POLYDATA_CELLS:
            cells = stream.cells(int(words[1]), int(words[2]))
            mesh.cells += cells
            mesh.kinds += [_POLYDATA_CELLS[section]] * len(cells)
        elif section in ("POINT_DATA", "CELL_DATA"):
            arrays, count = mesh.point_data if section == "POINT_DATA" else mesh.cell_data, int(words[1])
        else:
            arrays.update(stream.arrays(words, count))
    return mesh
