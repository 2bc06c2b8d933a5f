from .cli import execute as execute
from .context import Context as Context
from .data.grid import Array as Array, Box as Box, Grid as Grid
from .data.nifti import write_nifti as write_nifti
from .data.paths import without_paths as without_paths
from .data.series import (
    Labels as Labels,
    Segmentation as Segmentation,
    Series as Series,
    check_size as check_size,
    facts_for_json as facts_for_json,
)
from .data.staging import recover_within as recover_within, staged_file as staged_file, staged_folder as staged_folder
from .data.study import Study as Study
from .data.tables import (
    NUMBER as NUMBER,
    typed_cell as typed_cell,
    write_table as write_table,
    written_cell as written_cell,
)
from .data.text import read_text as read_text
from .data.trace import Trace as Trace
from .errors import InputError as InputError, RegcoreError as RegcoreError, gathered as gathered, suggest as suggest
from .inputs.labels import labels_from as labels_from, match_labels as match_labels
from .inputs.ordering import joined as joined
from .inputs.reading import read_series as read_series, read_study as read_study
from .inputs.sources import read_image as read_image
from .options import (
    SLOT_KINDS as SLOT_KINDS,
    Described as Described,
    HasProblems as HasProblems,
    Publishes as Publishes,
    component as component,
    option as option,
    slot as slot,
)
from .pipeline import analyze as analyze, register as register, run as run, run_again as run_again
from .protocols import (
    AnalysesStudy as AnalysesStudy,
    Analysis as Analysis,
    Arranger as Arranger,
    Checks as Checks,
    ChecksStudy as ChecksStudy,
    Demo as Demo,
    Example as Example,
    FindsEdits as FindsEdits,
    FindsFrame as FindsFrame,
    HasStepSize as HasStepSize,
    HasVelocity as HasVelocity,
    Initialises as Initialises,
    Labeller as Labeller,
    LabelReader as LabelReader,
    Loss as Loss,
    Minimiser as Minimiser,
    Model as Model,
    NeedsFixedSamples as NeedsFixedSamples,
    NeedsVelocity as NeedsVelocity,
    Penalty as Penalty,
    Prepares as Prepares,
    Preprocessor as Preprocessor,
    Reader as Reader,
    ReadsMany as ReadsMany,
    ReadsStudy as ReadsStudy,
    Registration as Registration,
    Regularizer as Regularizer,
    Sampler as Sampler,
    SeesRegistered as SeesRegistered,
    Segmenter as Segmenter,
    SegmentsStudy as SegmentsStudy,
    Solver as Solver,
    SolvesStudy as SolvesStudy,
    Step as Step,
    TakesWeights as TakesWeights,
    Trainable as Trainable,
    Windowed as Windowed,
    declares as declares,
)
from .results.findings import (
    CYCLE_PERCENT as CYCLE_PERCENT,
    Check as Check,
    Film as Film,
    Findings as Findings,
    Picture as Picture,
    Section as Section,
    Table as Table,
)
from .results.report import readable as readable, title_of as title_of
from .results.result import Result as Result
from .runtime import figure_style as figure_style, running as running
from .specs.parsing import (
    describe_type as describe_type,
    parse as parse,
    union_members as union_members,
    unparse as unparse,
)
from .specs.registry import Entry as Entry, hookimpl as hookimpl, presets_in as presets_in, registry as registry
from .specs.spec import (
    Spec as Spec,
    SpecSource as SpecSource,
    components_of as components_of,
    load_pipeline as load_pipeline,
    load_spec as load_spec,
)
from .specs.toml import merge as merge, parse_settings as parse_settings, read_toml as read_toml
from .specs.wording import in_words as in_words
from .transforms.points import invert_points as invert_points, jacobians as jacobians, move_points as move_points
from .transforms.resampling import resample as resample, sample as sample, warp as warp, warped as warped
from .transforms.transform import (
    Domain as Domain,
    Field as Field,
    Slicewise as Slicewise,
    Transform as Transform,
    compose as compose,
)
