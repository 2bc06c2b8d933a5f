"""Checks for the steps of a pipeline. Each takes a series of your own where the example does not suit."""

import tempfile
from functools import partial
from itertools import islice, product
from pathlib import Path

import attrs
import numpy as np
import torch

from regcore.data.series import Series
from regcore.data.study import Study
from regcore.data.trace import Trace
from regcore.inputs.reading import read_series
from regcore.protocols import (
    Analysis,
    Arranger,
    Demo,
    Labeller,
    LabelReader,
    Minimiser,
    Preprocessor,
    Reader,
    Registration,
    Segmenter,
    Solver,
)
from regcore.results.folder import replacing
from regcore.results.provenance import of_run
from regcore.results.writing import write_findings
from regcore.runtime import running
from regcore.specs.spec import Spec, load_pipeline
from regcore.testing.common import check_options, check_transform, require, require_close
from regcore.testing.examples import devices, example_series, inner_points
from regcore.transforms.resampling import warp
from regcore.transforms.transform import Transform


class _Identity(Transform):
    def forward(self, points: torch.Tensor, frames: torch.Tensor) -> torch.Tensor:
        return points.expand(len(frames), -1, -1) * 1


def _cases(series: Series | None) -> list[Series]:
    return [example_series(2), example_series(3)] if series is None else [series]


def _require_untouched(series: Series, before: list[np.ndarray]) -> None:
    require(all(map(np.array_equal, series.frames, before)), "it changes the frames that it is given")


def check_arranger(arranger: Arranger, study: Study | None = None) -> None:
    """A study with no more images than it was given, and a note if it has fewer."""
    check_options(arranger, Arranger)
    for case in [Study.of(series) for series in _cases(None)] if study is None else [study]:
        arranged = arranger.arrange(case)
        require(isinstance(arranged, Study), "it gives no Study")
        before, after = (sum(frame.size for one in own.values() for frame in one.frames) for own in (case, arranged))
        require(after <= before, "it uses some images twice")
        require(after == before or set(arranged.all_notes) - set(case.all_notes), "it leaves images out with no note")


def check_preprocessor(preprocessor: Preprocessor, series: Series | None = None) -> None:
    """Finite frames on the same grids, with the input left as it was."""
    check_options(preprocessor, Preprocessor)
    for case in _cases(series):
        before = [frame.copy() for frame in case.frames]
        for device in devices():
            with running(device=device) as context:
                result = preprocessor.process(case, context)
            same = len(result) == len(case) and all(a.matches(b) for a, b in zip(result.grids, case.grids, strict=True))
            require(same and result.reference == case.reference, "it changes the geometry")
            require(all(np.isfinite(frame).all() for frame in result.frames), "its frames are not finite")
        _require_untouched(case, before)


def check_segmenter(segmenter: Segmenter, series: Series | None = None) -> None:
    """Named uint8 labels and probabilities for every frame, or a note that says why there are none."""
    check_options(segmenter, Segmenter)
    for case, device in product(_cases(series), devices()):
        before = [frame.copy() for frame in case.frames]
        with running(device=device) as context:
            found = segmenter.segment(attrs.evolve(case, labels=None), context)
        _require_untouched(case, before)
        if found is None:
            require(context.notes, "it declines a series with no note that says why")
            continue
        require(found.values.shape == (len(case), *case.grid.shape), "its labels are not (F, X, Y, Z) on the grid")
        require(found.values.dtype == np.uint8, "its labels are not uint8")
        require(set(np.unique(found.values)) <= {0, *found.names.values()}, "a label has no name")
        if found.probabilities is not None:
            shape = (len(case), len(found.names), *case.grid.crop(found.box).shape)
            require(found.probabilities.shape == shape, "its probabilities are not (F, S, ...) within its box")
            require(found.probabilities.min() >= 0 and found.probabilities.max() <= 1, "a probability is not 0 to 1")


def check_minimiser(minimiser: Minimiser, steps: int = 200) -> None:
    """It lowers a quadratic of two tensors to a tenth, in place, with a finite float for each of at most `steps`."""
    check_options(minimiser, Minimiser)
    for device in devices():
        parameters = [torch.zeros(shape, device=device, requires_grad=True) for shape in ((3, 4), (5,))]
        objective = partial(_quadratic, parameters)
        first = objective().item()
        with running(device=device):
            values = list(islice(minimiser.steps(objective, parameters, steps, 0.1), steps + 1))
        require(0 < len(values) <= steps, f"it yields {len(values)} values for {steps} steps")
        require(all(isinstance(value, float) and np.isfinite(value) for value in values), "it yields no finite floats")
        require(objective() < 0.1 * first, "it does not bring the parameters towards the minimum")


def _quadratic(parameters: list[torch.Tensor]) -> torch.Tensor:
    return (parameters[0] - 1).square().mean() + 3 * (parameters[1] + 0.5).square().mean()


def check_solver(solver: Solver, series: Series | None = None) -> None:
    """A storable transform with a true Jacobian, the same for the same seed, with the input left as it was."""
    check_options(solver, Solver)
    for case in _cases(series):
        before = [frame.copy() for frame in case.frames]
        moved = []
        for device in ["cpu", *devices()]:
            with running(device=device) as context:
                transform = solver.solve(case, None, context).cpu().requires_grad_(False).eval()
            moved.append(transform(inner_points(case.grid), torch.arange(len(case))))
        check_transform(transform, case)
        require_close(moved[1], moved[0], 0, "the same seed gives another result")
        _require_untouched(case, before)


def check_analysis(analysis: Analysis, series: Series | None = None) -> None:
    """Findings that can be written, with maps on the reference grid and headlines among the measures."""
    check_options(analysis, Analysis)
    for case in _cases(series):
        registration = Registration(series=case, transform=_Identity(), registered=warp(case, _Identity()))
        with running(device="cpu") as context:
            findings = analysis.analyse(registration, context)
        require(set(findings.headline) <= set(findings.measures), "a headline names no measure")
        for name, voxels in findings.maps.items():
            require(voxels.shape[:3] == case.grid.shape, f"the map {name} is not on the reference grid")
        for name, columns in findings.tables.items():
            require(len({len(column) for column in columns.values()}) <= 1, f"the columns of {name} differ in length")
        study, trace = Study.of(case), Trace({}, {})
        about = of_run(Spec(), study, study, trace, context)
        with tempfile.TemporaryDirectory() as folder, replacing(Path(folder)) as replacement:
            write_findings(replacement, study, {"checked": findings}, trace, about, paths={})


def _check_accepts(reader: Reader | LabelReader, path: Path) -> None:
    require(reader.accepts(path), f"it does not accept {path}")
    with tempfile.TemporaryDirectory() as folder:
        other = Path(folder, "notes.unknown")
        other.write_text("not an image")
        require(not reader.accepts(other), "it accepts a file of another format")


def check_reader(reader: Reader, path: Path) -> None:
    """It accepts the sample and no other format, and reads finite frames from it."""
    check_options(reader, Reader)
    _check_accepts(reader, path)
    series = reader.read(path)
    require(len(series) and all(np.isfinite(frame).all() for frame in series.frames), "it reads no finite frames")


def check_label_reader(reader: LabelReader, path: Path, series: Series) -> None:
    """It accepts the sample and no other format, and reads integer labels onto the series' grid."""
    check_options(reader, LabelReader)
    _check_accepts(reader, path)
    values = reader.read(path, series).values
    require(values.shape == series.grid.shape, "the labels are not on the reference grid")
    require(values.dtype.kind in "iu" and values.any(), "the labels are empty or not integers")


def check_labeller(labeller: Labeller, series: Series | None = None) -> None:
    """Every name that it gives belongs to some voxels of the reference grid."""
    check_options(labeller, Labeller)
    for case in _cases(series):
        labels = labeller.name_labels(case).labels
        require(labels is not None and labels.values.shape == case.grid.shape, "it loses the labels or their grid")
        for name, value in labels.names.items() if labels else ():
            require(labels and (labels.values == value).any(), f"no voxel is {name}")


def check_demo(demo: Demo) -> None:
    """Its example names a valid spec, which can read its series."""
    check_options(demo, Demo)
    example = demo.example()
    reference = Study.of(example.series).main_series.reference
    read_series(load_pipeline(example.spec, example.overrides), [example.series], reference=reference)
