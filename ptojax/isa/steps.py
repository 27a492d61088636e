"""What an instruction does to memory, in the one form that every reading of a trace understands."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import jax

from ptojax.errors import SourceLine
from ptojax.isa.operands import Scalar
from ptojax.isa.regions import Region
from ptojax.numerics.bits import delivered, poisoned
from ptojax.numerics.unwritten import Unwritten
from ptojax.targets import Target


class Mode(NamedTuple):
    """What a result depends on besides the operands."""

    target: Target
    flush: bool
    unwritten: Unwritten = "poison"


@dataclass(frozen=True)
class Bound:
    """Like `functools.partial`, but equal when its parts are, so that it can key a cache of compiled code."""

    function: Callable[..., Any]
    keywords: tuple[tuple[str, Hashable], ...]

    def __call__(self, *args: Any, **more: Any) -> Any:
        return self.function(*args, **dict(self.keywords), **more)


def bind(function: Callable[..., Any], /, **keywords: Hashable) -> Bound:
    return Bound(function, tuple(keywords.items()))


@lru_cache(maxsize=1024)
def jitted(function: Bound) -> Any:
    return jax.jit(lambda *operands: delivered(function(*operands)))


class Step(NamedTuple):
    """`writes = function(*reads, *sizes)`, on arrays of each region's box that are zero outside its valid corner."""

    function: Bound | None
    """Pure. It returns one value, or a tuple with one for each write. None copies the one read to the one write."""
    reads: tuple[Region | Scalar, ...]
    writes: tuple[Region, ...]
    sizes: tuple[int, ...] = ()
    """Integers that compiled code takes at run time."""
    is_piecewise_constant: bool = False
    """True of comparisons, whose derivative is zero whatever they read."""
    refusal: str | None = None
    """Why differentiating it is an error, if it is."""
    is_output: bool = False
    """It prints, so it runs although it writes nothing."""
    faults: tuple[tuple[str, SourceLine | None], ...] = ()
    """What only running can find. If there are any, the function's last result counts them from 1, or is 0."""
    writes_poison: bool = False
    """What it leaves is not defined, so it counts as unwritten."""


def copy(source: Region | Scalar, destination: Region) -> Step:
    return Step(None, (source,), (destination,))


def spoil(region: Region) -> Step:
    """Fill `region` with poison: an instruction used it, and what it left is not defined."""
    return Step(None, (Scalar(region.dtype, poisoned((), region.dtype.numpy)),), (region,), writes_poison=True)
