"""What this package offers to the registry."""

from regcore import Entry, hookimpl


@hookimpl
def regcore_entries() -> list[Entry]:
    return [
        Entry("command", "batch", "regcore_cohort.commands:batch", "Run a cohort, and make its tables and figures."),
        Entry("command", "collect", "regcore_cohort.commands:collect", "Make a cohort's tables and figures again."),
        Entry("command", "exclude", "regcore_cohort.commands:exclude", "Leave subjects out of a cohort's statistics."),
        Entry("python", "run_batch", "regcore_cohort.driver:run_batch", "The command `batch`."),
        Entry("python", "collect", "regcore_cohort.collecting:collect", "The command `collect`."),
        Entry("python", "exclude", "regcore_cohort.collecting:exclude", "The command `exclude`."),
        Entry("python", "CohortFigure", "regcore_cohort.figures:CohortFigure", "The protocol of a cohort-figure."),
    ]
