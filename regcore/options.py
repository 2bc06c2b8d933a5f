"""Declaring a component: a frozen attrs class whose fields are its TOML options."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar, dataclass_transform, runtime_checkable

import attrs

T = TypeVar("T")
P = TypeVar("P", bound=type)

SLOT_KINDS: dict[type, str] = {}


def option(
    *,
    default: Any = attrs.NOTHING,
    factory: Any = None,
    help: str = "",
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
) -> Any:
    """A field with its help and its bounds. On a tuple, the bounds hold for each item."""
    bounds = {"minimum": at_least, "exclusiveMinimum": above, "maximum": at_most}
    metadata = {"help": help, "bounds": {key: limit for key, limit in bounds.items() if limit is not None}}
    return attrs.field(default=default, factory=factory, metadata=metadata)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(option,))
def component(cls: type[T]) -> type[T]:
    """Make a class a component.

    A field may be a bool, int, float, str, Path, Literal, union, `tuple[T, ...]`, `dict[str, T]`, a nested
    component, or a protocol, which makes it a slot for any plugin of that kind.
    """
    return attrs.frozen(kw_only=True)(cls)


@runtime_checkable
class HasProblems(Protocol):
    """Optional for any component."""

    def problems(self) -> Iterable[str]:
        """A sentence for each combination of options that cannot work."""


@runtime_checkable
class Publishes(Protocol):
    """Optional for a component whose options may identify a patient."""

    def published(self) -> Any:
        """The component as a result may store it."""


def slot(kind: str) -> Callable[[P], P]:
    """Tie a protocol to a kind of registry entry, so that a field of that type takes `{ use = "name" }`."""

    def declare(protocol: P) -> P:
        SLOT_KINDS[protocol] = kind
        return runtime_checkable(protocol)

    return declare
