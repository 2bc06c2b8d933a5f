"""Write reference/checks.md from the limits in the code: python docs/checks.py"""

from pathlib import Path

from regcore_cine.analysis import checks as tracking, soundness
from regcore_dtcmr.analysis import checks as diffusion
from regcore_standard.alignment import analysis as alignment

PAGE = Path(__file__).parent / "reference/checks.md"
OPENING = """# Quality checks

A check that fails is *flagged*. The run goes on, and the report says what is in doubt and what to do. A clear fault in
a cine also [withholds the measures](../concepts/strain.md#quality-checks) that it spoils. J is the ratio of a piece of
tissue's volume after the motion to its volume before. Where J is 0 or less, the motion *folds*, which no tissue can.
"""
TABLES = {
    "Cine: the scan": soundness.CRITERIA,
    "Cine: the labels and the tracking": tracking.CRITERIA,
    "Diffusion": diffusion.CRITERIA,
    "Pairs and other series": alignment.CRITERIA,
}


def page():
    lines = [OPENING]
    for title, criteria in TABLES.items():
        rows = [f"| `{name}` | {when} |" for name, when in criteria.items()]
        lines += [f"## {title}", "", "| Check | Flagged when |", "|---|---|", *rows, ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
