"""What a plugin can be. F counts frames and N points; points are RAS millimetres."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from inspect import get_annotations
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeGuard, TypeVar, cast, runtime_checkable

import attrs
from torch import Tensor

from regcore.context import Context
from regcore.data.grid import Array
from regcore.data.series import Labels, Segmentation, Series
from regcore.data.study import Study
from regcore.options import slot
from regcore.transforms.transform import Domain, Field, Transform

if TYPE_CHECKING:
    from regcore.results.findings import Findings

P = TypeVar("P")


def declares(part: object, protocol: Callable[..., P]) -> TypeGuard[P]:
    """Whether a component has an optional protocol, with its flag true. `isinstance` sees only that a flag is there.

    Examples:
        >>> class Bending:
        ...     needs_velocity = False
        >>> declares(Bending(), NeedsVelocity)
        False
    """
    return isinstance(part, cast(type, protocol)) and all(getattr(part, flag) for flag in get_annotations(protocol))


@slot("reader")
class Reader(Protocol):
    def accepts(self, path: Path) -> bool:
        """Whether the path looks like this format. Quick: every reader may be asked."""

    def read(self, path: Path) -> Series:
        """The one or more frames that the path holds."""


@runtime_checkable
class ReadsMany(Protocol):
    """Optional for a reader whose files are pieces of a scan, which it puts in order itself."""

    def read_all(self, paths: Sequence[Path]) -> Series: ...


@runtime_checkable
class ReadsStudy(Protocol):
    """Optional for a reader whose folders hold several series. It is asked when the spec has an arranger."""

    def read_study(self, paths: Sequence[Path]) -> Study:
        """From one file or folder, or from the files of one examination."""


@slot("arranger")
class Arranger(Protocol):
    def arrange(self, study: Study) -> Study:
        """The series to work on, named, with the main one chosen and a note of what was left out and why.

        It is given every study, a lone series too. Reference frames are chosen and labels are read afterwards.
        """


@slot("label-reader")
class LabelReader(Protocol):
    """For labels that are more than an image, such as a mesh. Plain label images need only a `Reader`."""

    def accepts(self, path: Path) -> bool: ...

    def read(self, path: Path, series: Series) -> Labels:
        """Labels on `series.grid`."""


@slot("labeller")
class Labeller(Protocol):
    def name_labels(self, series: Series) -> Series:
        """The series, which has labels, with its structures named and a note of what was found."""


@runtime_checkable
class FindsFrame(Protocol):
    """Optional for a labeller. It is asked when the user gives labels of one frame, and does not say which."""

    def frame_of(self, series: Series) -> int:
        """The frame that the labels were drawn on: the reference, unless they clearly fit another better."""


@slot("segmenter")
class Segmenter(Protocol):
    def segment(self, series: Series, context: Context) -> Segmentation | None:
        """Labels for every frame. None, with a note that says why, for images that it does not know."""


@runtime_checkable
class SegmentsStudy(Protocol):
    """Optional for a segmenter, in place of a call for each series."""

    def segment_study(self, study: Study, context: Context) -> Mapping[str, Segmentation | None]: ...


@runtime_checkable
class SeesRegistered(Protocol):
    """Optional for a segmenter that runs after the stages, on the registered frames of series that have no labels."""

    sees_registered: ClassVar[bool]


@slot("preprocessor")
class Preprocessor(Protocol):
    def process(self, series: Series, context: Context) -> Series:
        """Other intensities on the same grids. Only solvers see them."""


@slot("model")
class Model(Protocol):
    """A family of transforms."""

    def build(self, domain: Domain) -> Field:
        """A transform at, or very near, the identity. Its tensors' shapes follow from the arguments alone."""


@runtime_checkable
class HasVelocity(Protocol):
    """Optional for a model whose fields have a `velocity`."""

    has_velocity: ClassVar[bool]


@runtime_checkable
class HasStepSize(Protocol):
    """Optional for a model. Without it, the parameters are taken for a network's weights."""

    def step_size(self, voxel_mm: float) -> float:
        """How far a parameter may change in one step, when images are matched at this resolution."""


@runtime_checkable
class Initialises(Protocol):
    """Optional for a model: its parameters can come from the images, as a network's do."""

    def initialise(self, field: Field, series: Series, context: Context) -> None: ...


@slot("loss")
class Loss(Protocol):
    """Dissimilarity, as a mean over the samples.

    Examples:
        >>> @regcore.component
        ... class Quartic:
        ...     def __call__(self, fixed, moved):
        ...         return (moved - fixed).pow(4).mean()
        >>> regcore.testing.check_loss(Quartic())
    """

    def __call__(self, fixed: Tensor, moved: Tensor) -> Tensor:
        """A scalar from two (F, N, K) sets of intensities in about [0, 1]: N patches of K samples, or K = 1."""


@runtime_checkable
class Windowed(Protocol):
    """Optional for a loss that compares patches, and not single samples."""

    @property
    def window(self) -> int:
        """The side of a patch, in samples."""


@runtime_checkable
class TakesWeights(Protocol):
    """Optional for a loss. Without it, a solver repeats or leaves out samples in proportion to their weights."""

    takes_weights: ClassVar[bool]

    def __call__(self, fixed: Tensor, moved: Tensor, weights: Tensor | None = None) -> Tensor:
        """As a `Loss`, with each patch counted by its (F, N) weight, which is 0 or more."""


@attrs.frozen(eq=False, kw_only=True)
class Step:
    """One step of a fit, as a regularizer sees it."""

    field: Field
    """What this stage is fitting."""
    transform: Transform
    """That, composed with the earlier stages."""
    points: Tensor
    """The (N, 3) reference points being matched."""
    frames: Tensor
    """The (F,) frames being matched."""
    progress: float
    """From 0 at the first step to 1 at the last."""
    weights: Tensor | None = None
    """The (N,) share of space that each point stands for, with a sum of 1. None where all are alike."""

    @cached_property
    def moved(self) -> Tensor:
        """(F, N, 3): where `transform` takes the points, computed once for all terms."""
        return self.transform(self.points, self.frames)

    @cached_property
    def jacobians(self) -> Tensor:
        """The (F, N, 3, 3) deformation gradient of `transform` at the points, computed once for all terms."""
        return self.transform.with_jacobian(self.points, self.frames)[1]

    def mean(self, values: Tensor, within: Tensor | None = None) -> Tensor:
        """The mean over frames and space of (F, N) values at the points, or over the (N,) shares `within`."""
        return (values @ self._shares(within)).mean()

    def variance(self, values: Tensor, within: Tensor | None = None) -> Tensor:
        """Likewise their variance over space."""
        return self.mean((values - (values @ self._shares(within))[:, None]).square(), within)

    def _shares(self, within: Tensor | None) -> Tensor:
        weights = self.points.new_ones(len(self.points)) if self.weights is None else self.weights
        weights = weights if within is None else weights * within
        return weights / weights.sum().clamp(min=1e-12)


Penalty = Callable[[Step], Tensor]


@slot("regularizer")
class Regularizer(Protocol):
    """A prior on the transform.

    Examples:
        >>> @regcore.component
        ... class KeepVolume:
        ...     def prepare(self, series, context):
        ...         return lambda step: step.mean((step.jacobians.det() - 1).square())
        >>> regcore.testing.check_regularizer(KeepVolume(), regcore.parse(Model, {"use": "affine"}))
    """

    def prepare(self, series: Series, context: Context) -> Penalty:
        """A function that gives each step's weighted, scalar penalty."""


@runtime_checkable
class NeedsVelocity(Protocol):
    """Optional for a regularizer that reads `Field.velocity`."""

    needs_velocity: ClassVar[bool]


@slot("minimiser")
class Minimiser(Protocol):
    def steps(
        self, objective: Callable[[], Tensor], parameters: Sequence[Tensor], count: int, step_size: float
    ) -> Iterator[float]:
        """Lower the objective by changing the parameters in place, and yield its value after each of `count` steps.

        It may stop early. Between steps the solver may draw other samples, unless the minimiser `NeedsFixedSamples`.
        `step_size` is about how far a parameter should change in one step.
        """


@runtime_checkable
class NeedsFixedSamples(Protocol):
    """Optional for a minimiser that compares values across steps, as a line search does."""

    needs_fixed_samples: ClassVar[bool]


@slot("sampler")
class Sampler(Protocol):
    def prepare(self, series: Series, context: Context) -> Callable[[], Tensor]:
        """A function that draws each step's (N, 3) reference points."""


@slot("solver")
class Solver(Protocol):
    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        """This stage's own part: the pipeline goes on with `earlier(returned(x))`."""


@runtime_checkable
class SolvesStudy(Protocol):
    """Optional for a solver, in place of a call for each series."""

    def solve_study(self, study: Study, earlier: Mapping[str, Transform], context: Context) -> Mapping[str, Transform]:
        """As `solve`, by name; `earlier` is empty in the first stage. A series that gets none leaves the study."""


@attrs.frozen(eq=False, kw_only=True)
class Registration:
    """What an analysis measures."""

    series: Series
    """The original frames."""
    transform: Transform
    """On the CPU, with no gradients."""
    registered: Array
    """(F, X, Y, Z): the original frames on the reference grid."""


@slot("analysis")
class Analysis(Protocol):
    def analyse(self, registration: Registration, context: Context) -> Findings:
        """What is measured in one series. It writes no file itself."""


@runtime_checkable
class AnalysesStudy(Protocol):
    """Optional for an analysis, in place of a call for each series."""

    def analyse_study(self, study: Study, registrations: Mapping[str, Registration], context: Context) -> Findings: ...


@runtime_checkable
class Prepares(Protocol):
    """Optional for an analysis that knows what the images should show, or holds the user's decisions about them."""

    def prepare(self, series: Series) -> Series:
        """The segmented main series as the stages should see it. Analyses get, and results keep, the one as read."""


@runtime_checkable
class FindsEdits(Protocol):
    """Optional for an analysis that writes labels, which the user may correct and give back to `analyze`."""

    def edits_in(self, before: Series, after: Series) -> Series:
        """`after` without the labels that this analysis had only derived from those of `before`."""


@runtime_checkable
class Checks(Protocol):
    """Optional for a preprocessor, solver or analysis: refuse a series before any long work starts."""

    def check(self, series: Series) -> None: ...


@runtime_checkable
class ChecksStudy(Protocol):
    """Optional, in place of `Checks`, which shows a component that works on whole studies only the main series."""

    def check_study(self, study: Study) -> None: ...


@runtime_checkable
class Trainable(Protocol):
    """Optional for a component that has learnt weights."""

    def train(self, cases: Sequence[Series], out: Path, context: Context) -> None:
        """Learn from cases, or from simulated ones if there are none, and write `out`."""


@attrs.frozen(eq=False, kw_only=True)
class Example:
    """A series or a study with its labels, and the preset that suits it."""

    spec: str
    series: Series | Study
    overrides: Mapping[str, Any] = attrs.field(factory=dict)
    """Changes to the preset, as for `run`."""


@slot("demo")
class Demo(Protocol):
    def example(self) -> Example: ...
