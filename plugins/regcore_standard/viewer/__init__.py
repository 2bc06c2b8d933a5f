"""The report's viewer: what an analysis may put into it, and the page that shows it."""

from regcore_standard.viewer.editing import Change, Edit, TakesEdits, Tool
from regcore_standard.viewer.items import Bullseye, Chart, Curve, Map, Outlines, Paths, View, Viewer
from regcore_standard.viewer.page import Document, page_of, stored_document
from regcore_standard.viewer.paths import mask_paths, mesh_paths
from regcore_standard.viewer.report import document_of
from regcore_standard.viewer.stills import Tile, thumbnail

__all__ = [
    "Bullseye",
    "Change",
    "Chart",
    "Curve",
    "Document",
    "Edit",
    "Map",
    "Outlines",
    "Paths",
    "TakesEdits",
    "Tile",
    "Tool",
    "View",
    "Viewer",
    "document_of",
    "mask_paths",
    "mesh_paths",
    "page_of",
    "stored_document",
    "thumbnail",
]
