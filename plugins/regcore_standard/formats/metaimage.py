"""MetaImage, through SimpleITK."""

from __future__ import annotations

import math
import os
import zlib
from importlib import import_module
from pathlib import Path

import numpy as np

from regcore import Grid, InputError, Series, check_size, component
from regcore_standard.formats.gradients import with_gradients
from regcore_standard.formats.paths import METAIMAGE_ENDINGS, ends_with
from regcore_standard.formats.space import LPS, affine_of

_CHUNK_BYTES = 2**14


@component
class MetaImageReader:
    """A .mha or .mhd file in LPS millimetres, with any frames on its fourth axis. It needs the `metaimage` extra."""

    def accepts(self, path: Path) -> bool:
        return ends_with(path, METAIMAGE_ENDINGS) and path.is_file()

    def read(self, path: Path) -> Series:
        try:
            sitk = import_module("SimpleITK")
        except ImportError as error:
            raise InputError(
                f'{path} is a MetaImage; to read it, pip install "regcore-imaging[metaimage]", or save it as NIfTI'
            ) from error
        reader = sitk.ImageFileReader()
        reader.SetImageIO("MetaImageIO")
        reader.SetFileName(str(path))
        try:
            reader.ReadImageInformation()
            axes, sizes = reader.GetDimension(), (*reader.GetSize(), 1, 1)
            if reader.GetNumberOfComponents() > 1 or axes > 4:
                raise InputError(f"{path} holds vectors, colours or complex numbers; give one real value a voxel")
            check_size(str(path), sizes[:3], sizes[3])
            steps = (np.reshape(reader.GetDirection(), (axes, axes)) * reader.GetSpacing()).T[:3, :3]
            grid = Grid(sizes[:3], affine_of(steps, reader.GetOrigin(), LPS))
            voxel_bytes = sitk.Image(1, 1, reader.GetPixelID()).GetSizeOfPixelComponent()
            if _stored_bytes(path) < math.prod(sizes) * voxel_bytes:
                raise InputError(f"{path} is truncated or damaged: it holds fewer voxels than its header promises")
            voxels = sitk.GetArrayFromImage(reader.Execute()).T
        except (RuntimeError, OSError, zlib.error) as error:
            raise InputError(f"{path} is truncated, damaged or not a MetaImage, or its data file is missing") from error
        return with_gradients(Series.on_grid(np.moveaxis(voxels.reshape(*grid.shape, -1), -1, 0), grid), path)


def _stored_bytes(path: Path) -> float:
    """Of voxels in one binary block, else infinity. Where compressed ones end early, ITK makes up the rest."""
    header = {}
    with path.open("rb") as file:
        while b"ElementDataFile" not in header and (line := file.readline()):
            key, _, value = line.partition(b"=")
            header[key.strip()] = value.strip()
        name, start = os.fsdecode(header.get(b"ElementDataFile", b"")), file.tell()
    data, start = (path, start) if name.upper() == "LOCAL" else (path.parent / name, 0)
    if name.startswith("LIST") or "%" in name or header.get(b"BinaryData", b"").lower() == b"false":
        return math.inf
    if header.get(b"CompressedData", b"").lower() != b"true":
        return data.stat().st_size - start
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # with either zlib's or gzip's header
    with data.open("rb") as file:
        file.seek(start)
        return sum(len(inflater.decompress(chunk)) for chunk in iter(lambda: file.read(_CHUNK_BYTES), b""))
