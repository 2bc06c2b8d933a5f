"""What the stored specs of earlier releases need."""

from collections.abc import Mapping
from typing import Any


def upgraded(options: Mapping[str, Any]) -> dict[str, Any]:
    """Release 0.2 had a term that evened out the sectors of a study's rings."""
    return {name: value for name, value in options.items() if name != "even_sectors"}
