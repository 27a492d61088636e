"""What an instruction asks of a chip, before any constant has a value."""

from dataclasses import dataclass
from typing import Any, TypeAlias

Count: TypeAlias = Any
"""A number, or an array of them, which JAX may be tracing. Rules therefore use `either` in place of `if`."""
Terms: TypeAlias = dict[str, Count]
"""How often each constant is spent."""


@dataclass(frozen=True, slots=True)
class Work:
    """It takes as long as the slowest of its bounds, each of which is a sum of constants."""

    bounds: tuple[Terms, ...] = ({},)

    def __add__(self, other: "Work") -> "Work":
        """One after the other."""
        return Work(tuple(_summed(ours, theirs) for ours in self.bounds for theirs in other.bounds))

    def __or__(self, other: "Work") -> "Work":
        """Side by side."""
        return Work(self.bounds + other.bounds)

    def times(self, factor: Count) -> "Work":
        return Work(tuple({name: count * factor for name, count in terms.items()} for terms in self.bounds))


def spend(**counts: Count) -> Work:
    return Work((counts,))


def either(condition: Count, then: Count, otherwise: Count) -> Count:
    return then * condition + otherwise * (1 - condition)


def _summed(ours: Terms, theirs: Terms) -> Terms:
    return ours | {name: ours.get(name, 0) + count for name, count in theirs.items()}
