"""regcore: plugin-based image registration. Everything public is imported from here.

Names load on first use, so that listing plugins does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_PUBLIC = {
    "batch": ("run_batch",),
    "digest": ("digest_files",),
    "charts": ("line_chart",),
    "context": ("Context",),
    "errors": ("InputError", "RegcoreError", "suggest"),
    "findings": ("Check", "Film", "Findings", "Picture", "Section", "Table"),
    "geometry": ("Array", "Box", "Grid"),
    "inputs": ("read_image", "read_series"),
    "labels": ("match_labels",),
    "nifti": ("read_nifti", "write_nifti"),
    "options": ("component", "option", "slot"),
    "parsing": ("parse", "unparse"),
    "pipeline": ("analyze", "register", "run"),
    "plugins": ("Entry", "hookimpl", "presets_in", "registry"),
    "points": ("invert_points", "jacobians", "move_points"),
    "protocols": (
        *("Analysis", "Checks", "Demo", "Example", "Initialises", "LabelReader", "Labeller", "Loss", "Model"),
        *("Penalty", "Preprocessor", "Reader", "Registration", "Regularizer", "Sampler", "Solver", "Step"),
        *("ReadsMany", "Trainable"),
    ),
    "report": ("render_page",),
    "resampling": ("resample", "sample", "warp", "warped"),
    "result": ("Result",),
    "runtime": ("running",),
    "series": ("Labels", "Series", "check_size"),
    "spec": ("Spec", "components_of", "load_spec"),
    "staging": ("staged_file",),
    "tables": ("read_table", "write_table"),
    "toml": ("merge", "parse_settings", "read_toml"),
    "transform": ("Domain", "Field", "Slicewise", "Transform", "compose"),
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names}

if TYPE_CHECKING:
    from regcore.batch import run_batch as run_batch
    from regcore.charts import line_chart as line_chart
    from regcore.context import Context as Context
    from regcore.digest import digest_files as digest_files
    from regcore.errors import InputError as InputError
    from regcore.errors import RegcoreError as RegcoreError
    from regcore.errors import suggest as suggest
    from regcore.findings import Check as Check
    from regcore.findings import Film as Film
    from regcore.findings import Findings as Findings
    from regcore.findings import Picture as Picture
    from regcore.findings import Section as Section
    from regcore.findings import Table as Table
    from regcore.geometry import Array as Array
    from regcore.geometry import Box as Box
    from regcore.geometry import Grid as Grid
    from regcore.inputs import read_image as read_image
    from regcore.inputs import read_series as read_series
    from regcore.labels import match_labels as match_labels
    from regcore.nifti import read_nifti as read_nifti
    from regcore.nifti import write_nifti as write_nifti
    from regcore.options import component as component
    from regcore.options import option as option
    from regcore.options import slot as slot
    from regcore.parsing import parse as parse
    from regcore.parsing import unparse as unparse
    from regcore.pipeline import analyze as analyze
    from regcore.pipeline import register as register
    from regcore.pipeline import run as run
    from regcore.plugins import Entry as Entry
    from regcore.plugins import hookimpl as hookimpl
    from regcore.plugins import presets_in as presets_in
    from regcore.plugins import registry as registry
    from regcore.points import invert_points as invert_points
    from regcore.points import jacobians as jacobians
    from regcore.points import move_points as move_points
    from regcore.protocols import Analysis as Analysis
    from regcore.protocols import Checks as Checks
    from regcore.protocols import Demo as Demo
    from regcore.protocols import Example as Example
    from regcore.protocols import Initialises as Initialises
    from regcore.protocols import Labeller as Labeller
    from regcore.protocols import LabelReader as LabelReader
    from regcore.protocols import Loss as Loss
    from regcore.protocols import Model as Model
    from regcore.protocols import Penalty as Penalty
    from regcore.protocols import Preprocessor as Preprocessor
    from regcore.protocols import Reader as Reader
    from regcore.protocols import ReadsMany as ReadsMany
    from regcore.protocols import Registration as Registration
    from regcore.protocols import Regularizer as Regularizer
    from regcore.protocols import Sampler as Sampler
    from regcore.protocols import Solver as Solver
    from regcore.protocols import Step as Step
    from regcore.protocols import Trainable as Trainable
    from regcore.report import render_page as render_page
    from regcore.resampling import resample as resample
    from regcore.resampling import sample as sample
    from regcore.resampling import warp as warp
    from regcore.resampling import warped as warped
    from regcore.result import Result as Result
    from regcore.runtime import running as running
    from regcore.series import Labels as Labels
    from regcore.series import Series as Series
    from regcore.series import check_size as check_size
    from regcore.spec import Spec as Spec
    from regcore.spec import components_of as components_of
    from regcore.spec import load_spec as load_spec
    from regcore.staging import staged_file as staged_file
    from regcore.tables import read_table as read_table
    from regcore.tables import write_table as write_table
    from regcore.toml import merge as merge
    from regcore.toml import parse_settings as parse_settings
    from regcore.toml import read_toml as read_toml
    from regcore.transform import Domain as Domain
    from regcore.transform import Field as Field
    from regcore.transform import Slicewise as Slicewise
    from regcore.transform import Transform as Transform
    from regcore.transform import compose as compose
else:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'regcore' has no attribute {name!r}")
        return getattr(import_module(f"regcore.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
