"""`regcore bench`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, echo

import regcore_bench

Names = list[str] | None


def bench(
    suite: Annotated[str, Argument(metavar="SUITE", help="A suite's name, such as quick, or a TOML file.")],
    data: Annotated[Path | None, Option(metavar="DIR", help="The folder of cases.")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Keeps the runs and the tables.")] = Path("regcore-bench"),
    pipeline: Annotated[Names, Option(metavar="NAME", help="Run only this; may repeat, and hold a *.")] = None,
    case: Annotated[Names, Option(metavar="NAME", help="Likewise for a case, a data set or a table's title.")] = None,
    seed: Annotated[list[int] | None, Option(metavar="N", help="Likewise for one of the suite's seeds.")] = None,
    baseline: Annotated[str | None, Option(metavar="NAME", help="The pipeline to take differences from.")] = None,
    threads: Annotated[int | None, Option(metavar="N", help="CPU threads; by default one for each core.")] = None,
    device: Annotated[str, Option(metavar="auto|cpu|cuda", help="Where to compute.")] = "cpu",
    one_process: Annotated[
        bool, Option("--one-process", help="Save each run's start-up; the whole command is then not timed.")
    ] = False,
    keep_old: Annotated[bool, Option("--keep-old", help="Keep runs that other code made, and mark them.")] = False,
) -> None:
    """Score pipelines on a suite of cases. Running it again does only what is missing, failed or changed."""
    from regcore_bench.report.text import print_tables  # late, so that --help needs no torch

    results = regcore_bench.bench(
        suite,
        data=data,
        out=out,
        pipelines=pipeline or (),
        cases=case or (),
        seeds=seed or (),
        baseline=baseline,
        threads=threads,
        device=device,
        one_process=one_process,
        keep_old=keep_old,
        tell=lambda text: echo(text, err=True),
    )
    print_tables(results)
    echo(f"Page: {out / results.name}.html, with .md, .csv and .json beside it")
    raise Exit(1 if results.failures else 0)
