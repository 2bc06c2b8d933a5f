"""regcore: plugin-based image registration. Everything public is imported from here.

Names load on first use, so that listing plugins does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_PUBLIC = {
    "batch": ("run_batch",),
    "data.digest": ("digest_files",),
    "results.charts": ("line_chart",),
    "context": ("Context",),
    "errors": ("InputError", "RegcoreError", "suggest"),
    "results.findings": ("CYCLE_PERCENT", "Check", "Film", "Findings", "Picture", "Section", "Table"),
    "data.grid": ("Array", "Box", "Grid"),
    "inputs.reading": ("read_image", "read_series"),
    "inputs.labels": ("match_labels",),
    "data.nifti": ("read_nifti", "write_nifti"),
    "options": ("component", "option", "slot"),
    "specs.parsing": ("parse", "unparse"),
    "pipeline": ("analyze", "register", "run"),
    "specs.registry": ("Entry", "hookimpl", "presets_in", "registry"),
    "transforms.points": ("invert_points", "jacobians", "move_points"),
    "protocols": (
        *("Analysis", "Checks", "Demo", "Example", "Initialises", "LabelReader", "Labeller", "Loss", "Model"),
        *("Penalty", "Preprocessor", "Reader", "Registration", "Regularizer", "Sampler", "Solver", "Step"),
        *("ReadsMany", "Trainable", "FindsFrame", "HasStepSize", "HasVelocity", "Minimiser", "NeedsFixedSamples"),
        *("NeedsVelocity", "Segmenter", "TakesWeights", "Windowed"),
    ),
    "results.report": ("render_page",),
    "transforms.resampling": ("resample", "sample", "warp", "warped"),
    "results.result": ("Result",),
    "runtime": ("running",),
    "data.series": ("Labels", "Segmentation", "Series", "check_size"),
    "specs.spec": ("Spec", "components_of", "load_spec"),
    "data.text": ("read_text",),
    "data.staging": ("staged_file",),
    "data.tables": ("read_table", "write_table"),
    "specs.toml": ("merge", "parse_settings", "read_toml"),
    "transforms.transform": ("Domain", "Field", "Slicewise", "Transform", "compose"),
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names}

if TYPE_CHECKING:
    from regcore.batch import run_batch as run_batch
    from regcore.context import Context as Context
    from regcore.data.digest import digest_files as digest_files
    from regcore.data.grid import Array as Array
    from regcore.data.grid import Box as Box
    from regcore.data.grid import Grid as Grid
    from regcore.data.nifti import read_nifti as read_nifti
    from regcore.data.nifti import write_nifti as write_nifti
    from regcore.data.series import Labels as Labels
    from regcore.data.series import Segmentation as Segmentation
    from regcore.data.series import Series as Series
    from regcore.data.series import check_size as check_size
    from regcore.data.staging import staged_file as staged_file
    from regcore.data.tables import read_table as read_table
    from regcore.data.tables import write_table as write_table
    from regcore.data.text import read_text as read_text
    from regcore.errors import InputError as InputError
    from regcore.errors import RegcoreError as RegcoreError
    from regcore.errors import suggest as suggest
    from regcore.inputs.labels import match_labels as match_labels
    from regcore.inputs.reading import read_image as read_image
    from regcore.inputs.reading import read_series as read_series
    from regcore.options import component as component
    from regcore.options import option as option
    from regcore.options import slot as slot
    from regcore.pipeline import analyze as analyze
    from regcore.pipeline import register as register
    from regcore.pipeline import run as run
    from regcore.protocols import Analysis as Analysis
    from regcore.protocols import Checks as Checks
    from regcore.protocols import Demo as Demo
    from regcore.protocols import Example as Example
    from regcore.protocols import FindsFrame as FindsFrame
    from regcore.protocols import HasStepSize as HasStepSize
    from regcore.protocols import HasVelocity as HasVelocity
    from regcore.protocols import Initialises as Initialises
    from regcore.protocols import Labeller as Labeller
    from regcore.protocols import LabelReader as LabelReader
    from regcore.protocols import Loss as Loss
    from regcore.protocols import Minimiser as Minimiser
    from regcore.protocols import Model as Model
    from regcore.protocols import NeedsFixedSamples as NeedsFixedSamples
    from regcore.protocols import NeedsVelocity as NeedsVelocity
    from regcore.protocols import Penalty as Penalty
    from regcore.protocols import Preprocessor as Preprocessor
    from regcore.protocols import Reader as Reader
    from regcore.protocols import ReadsMany as ReadsMany
    from regcore.protocols import Registration as Registration
    from regcore.protocols import Regularizer as Regularizer
    from regcore.protocols import Sampler as Sampler
    from regcore.protocols import Segmenter as Segmenter
    from regcore.protocols import Solver as Solver
    from regcore.protocols import Step as Step
    from regcore.protocols import TakesWeights as TakesWeights
    from regcore.protocols import Trainable as Trainable
    from regcore.protocols import Windowed as Windowed
    from regcore.results.charts import line_chart as line_chart
    from regcore.results.findings import CYCLE_PERCENT as CYCLE_PERCENT
    from regcore.results.findings import Check as Check
    from regcore.results.findings import Film as Film
    from regcore.results.findings import Findings as Findings
    from regcore.results.findings import Picture as Picture
    from regcore.results.findings import Section as Section
    from regcore.results.findings import Table as Table
    from regcore.results.report import render_page as render_page
    from regcore.results.result import Result as Result
    from regcore.runtime import running as running
    from regcore.specs.parsing import parse as parse
    from regcore.specs.parsing import unparse as unparse
    from regcore.specs.registry import Entry as Entry
    from regcore.specs.registry import hookimpl as hookimpl
    from regcore.specs.registry import presets_in as presets_in
    from regcore.specs.registry import registry as registry
    from regcore.specs.spec import Spec as Spec
    from regcore.specs.spec import components_of as components_of
    from regcore.specs.spec import load_spec as load_spec
    from regcore.specs.toml import merge as merge
    from regcore.specs.toml import parse_settings as parse_settings
    from regcore.specs.toml import read_toml as read_toml
    from regcore.transforms.points import invert_points as invert_points
    from regcore.transforms.points import jacobians as jacobians
    from regcore.transforms.points import move_points as move_points
    from regcore.transforms.resampling import resample as resample
    from regcore.transforms.resampling import sample as sample
    from regcore.transforms.resampling import warp as warp
    from regcore.transforms.resampling import warped as warped
    from regcore.transforms.transform import Domain as Domain
    from regcore.transforms.transform import Field as Field
    from regcore.transforms.transform import Slicewise as Slicewise
    from regcore.transforms.transform import Transform as Transform
    from regcore.transforms.transform import compose as compose
else:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'regcore' has no attribute {name!r}")
        return getattr(import_module(f"regcore.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
