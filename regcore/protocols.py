"""What a plugin can be. F counts frames and N points; points are world millimetres."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import attrs

from regcore.options import slot

if TYPE_CHECKING:
    from torch import Tensor

    from regcore.context import Context
    from regcore.findings import Findings
    from regcore.geometry import Array
    from regcore.series import Labels, Series
    from regcore.transform import Domain, Field, Transform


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


@slot("preprocessor")
class Preprocessor(Protocol):
    def process(self, series: Series, context: Context) -> Series:
        """Other intensities on the same grids. Only solvers see them."""


@slot("model")
class Model(Protocol):
    """A family of transforms. One whose fields have a `velocity` sets `has_velocity = True`."""

    def build(self, domain: Domain) -> Field:
        """A transform at, or very near, the identity. Its tensors' shapes follow from the arguments alone."""


@runtime_checkable
class Initialises(Protocol):
    """Optional for a model: its parameters can come from the images, as a network's do."""

    def initialise(self, field: Field, series: Series, context: Context) -> None: ...


@slot("loss")
class Loss(Protocol):
    """Dissimilarity. One that needs neighbourhoods has `window`, the side of a patch in samples."""

    def __call__(self, fixed: Tensor, moved: Tensor) -> Tensor:
        """A scalar from two (F, N, K) sets of intensities in about [0, 1]: N patches of K samples, or K = 1."""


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


Penalty = Callable[[Step], "Tensor"]


@slot("regularizer")
class Regularizer(Protocol):
    """A prior on the transform. One that reads `Field.velocity` sets `needs_velocity = True`."""

    def prepare(self, series: Series, context: Context) -> Penalty:
        """A function that gives each step's weighted, scalar penalty."""


@slot("sampler")
class Sampler(Protocol):
    def prepare(self, series: Series, context: Context) -> Callable[[], Tensor]:
        """A function that draws each step's (N, 3) reference points."""


@slot("solver")
class Solver(Protocol):
    def solve(self, series: Series, earlier: Transform | None, context: Context) -> Transform:
        """This stage's own part: the pipeline goes on with `earlier(returned(x))`."""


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
    def analyse(self, registration: Registration, context: Context) -> Findings: ...


@runtime_checkable
class Checks(Protocol):
    """Optional for a preprocessor, solver or analysis: refuse a series before any long work starts."""

    def check(self, series: Series) -> None: ...


@runtime_checkable
class Trainable(Protocol):
    """Optional for a component that has learnt weights."""

    def train(self, cases: Sequence[Series], out: Path, context: Context) -> None:
        """Learn from unlabelled cases, or from simulated ones if there are none, and write `out`."""


@attrs.frozen(eq=False, kw_only=True)
class Example:
    """A series with its labels, and the preset that suits it."""

    spec: str
    series: Series


@slot("demo")
class Demo(Protocol):
    def example(self) -> Example: ...
