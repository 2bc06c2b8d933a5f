"""What this package offers to the registry."""

from regcore import Entry, hookimpl


@hookimpl
def regcore_entries() -> list[Entry]:
    return [Entry("command", "review", "regcore_review.command:review", "Look, correct and accept in the browser.")]
