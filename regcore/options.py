"""Declaring a component: a frozen attrs class whose fields are its TOML options."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar, dataclass_transform, runtime_checkable

import attrs

T = TypeVar("T")
P = TypeVar("P", bound=type)

SLOT_KINDS: dict[type, str] = {}
"""The kind of entry that fills a field of each protocol's type."""


def option(
    *,
    default: Any = attrs.NOTHING,
    factory: Any = None,
    help: str = "",
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
) -> Any:
    """A component's field, with its help and its bounds. On a tuple, the bounds hold for each item.

    Without a `default`, or a `factory` that makes one, a spec must give it. Its name ends in its unit, as in `_mm`.

    Examples:
        >>> @component
        ... class Blur:
        ...     sigma_mm: float = option(default=2.0, above=0, help="The Gaussian's standard deviation.")
        >>> regcore.parse(Blur, {"sigma_mm": -1})
        Traceback (most recent call last):
        regcore.errors.SpecError: the spec is not valid:
          sigma_mm: must be above 0, not -1
    """
    bounds = {"minimum": at_least, "exclusiveMinimum": above, "maximum": at_most}
    metadata = {"help": help, "bounds": {key: limit for key, limit in bounds.items() if limit is not None}}
    return attrs.field(default=default, factory=factory, metadata=metadata)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(option,))
def component(cls: type[T]) -> type[T]:
    """Make a class a component: frozen, keyword-only, and with its fields as its options in TOML.

    A field may be a bool, int, float, str, Path, Literal, union, `tuple[T, ...]`, `dict[str, T]`, a nested
    component, or a protocol, which makes it a slot for any plugin of that kind.

    Examples:
        >>> @component
        ... class Twice:
        ...     loss: regcore.Loss
        >>> regcore.parse(Twice, {"loss": {"use": "nmi", "bins": 8}}).loss.bins
        8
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


@runtime_checkable
class Described(Protocol):
    """Optional for any component."""

    @property
    def in_words(self) -> str:
        """A noun phrase for the methods paragraph, such as "cubic B-splines (Rueckert et al. 1999)"; "" if idle."""


def slot(kind: str) -> Callable[[P], P]:
    """Tie a protocol to a kind of registry entry, so that a field of that type takes `{ use = "name" }`."""

    def declare(protocol: P) -> P:
        SLOT_KINDS[protocol] = kind
        return runtime_checkable(protocol)

    return declare
