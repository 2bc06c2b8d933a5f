"""The analysis of cardiac diffusion: from registered frames to tensors, angles and tables."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from regcore import Study, component, option
from regcore_dtcmr.analysis.gradient_axes import axes_of
from regcore_dtcmr.analysis.tensor import Fit
from regcore_heart.wall import Level

if TYPE_CHECKING:
    from regcore import Context, Findings, Registration, Series

AS_READ = "x,y,z"
_REGION_NAME = re.compile(r"(?!global$|segment_\d+$)[^\W_][\w -]*")


@component
class Diffusion:
    """Reject frames with signal loss, fit tensors, and measure them in the wall of short-axis slices."""

    fit: Fit = option(
        default="weighted", help="Least squares on the log signal (plain, weighted, or robust too), or on the signal."
    )
    reorient: bool = option(default=True, help="Turn the gradient directions with each voxel's rotation.")
    max_signal_loss_percent: float = option(
        default=25.0, help="Reject a frame with a patch that lost more; 100 rejects none.", above=0, at_most=100
    )
    reject: tuple[int, ...] = option(default=(), help="Frames to leave out as well, counted from 0.", at_least=0)
    keep: tuple[int, ...] = option(default=(), help="Frames to use whatever they lost.", at_least=0)
    reject_in_slice: dict[str, tuple[int, ...]] = option(
        factory=dict,
        help="As `reject`, by slice number: `{ 0 = [4, 9] }`, or at one phase `{ systole-0 = [4] }`. "
        "It outranks `keep`.",
    )
    keep_in_slice: dict[str, tuple[int, ...]] = option(
        factory=dict, help="As `keep`, by slice number. It outranks `reject`."
    )
    gradient_axes: str = option(
        default=AS_READ, help="Swap or reverse the directions' components along the image's axes, such as `y,-x,z`."
    )
    levels: tuple[Level, ...] = option(
        default=(), help="For the AHA's segments, the level of each labelled slice in order. Else thirds of the stack."
    )
    regions: dict[str, int] = option(
        factory=dict, help="Your own regions, by their values in `--segments` or else the labels: `{ scar = 4 }`."
    )
    resamples: int = option(
        default=100, at_least=0, at_most=1000, help="Bootstrap resamples for the intervals; 0 for none."
    )

    def problems(self) -> list[str]:
        pairs = [(self.reject, self.keep)]
        pairs += [(frames, self.keep_in_slice.get(key, ())) for key, frames in self.reject_in_slice.items()]
        found = [f"frame {f} is both to reject and to keep" for reject, keep in pairs for f in reject if f in keep]
        if axes_of(self.gradient_axes) is None:
            found.append(f"gradient_axes names x, y and z once each, as in y,-x,z, and not {self.gradient_axes!r}")
        if len(set(self.regions.values())) < len(self.regions):
            found.append("two regions have the same value")
        return found + [
            f"{name!r} cannot name a region; use letters, digits, - and _, and neither global nor segment_1"
            for name in self.regions
            if not _REGION_NAME.fullmatch(name)
        ]

    def check(self, series: Series) -> None:
        self.check_study(Study.of(series))

    def check_study(self, study: Study) -> None:
        from regcore_dtcmr.analysis.examination import check_study

        check_study(self, study)

    def analyse(self, registration: Registration, context: Context) -> Findings:
        return self.analyse_study(Study.of(registration.series), {"main": registration}, context)

    def analyse_study(self, study: Study, registrations: Mapping[str, Registration], context: Context) -> Findings:
        from regcore_dtcmr.analysis.examination import analyse_study

        return analyse_study(self, study, registrations, context)
