"""Labels from 3D Slicer's segmentations."""

from __future__ import annotations

from pathlib import Path

import attrs

from regcore import Labels, Series, component, labels_from
from regcore_heart.structures.names import structures_named
from regcore_standard.formats.nrrd_file import read_header, read_nrrd
from regcore_standard.formats.nrrd_image import NrrdReader, flattened_segments, segment_keys


@component
class SlicerReader:
    """Slicer's .seg.nrrd. Names such as "Myocardium" count. Where segments overlap, the smaller one wins."""

    def accepts(self, path: Path) -> bool:
        return NrrdReader().accepts(path) and bool(segment_keys(read_header(path)))

    def read(self, path: Path, series: Series) -> Labels:
        layers, grid, header = read_nrrd(path)
        frames, titles = flattened_segments(layers, header, path)
        return attrs.evolve(
            labels_from(Series.on_grid(frames, grid), series, str(path)), names=structures_named(titles)
        )
