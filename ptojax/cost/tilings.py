"""Ranks the combinations of a grid: each from samples, and then the best of them whole."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from ptojax.cost import chips
from ptojax.cost.chips import ChipLike
from ptojax.cost.grids import Maker, points_of
from ptojax.cost.launch import KernelEstimate, price
from ptojax.cost.ranking import Candidate, Ranking, SetAside
from ptojax.cost.traffic import CACHES, Cache
from ptojax.errors import Finding, PtoError, SourceLine
from ptojax.numerics.host import as_choice
from ptojax.shortages import shortage
from ptojax.trace.blame import failing_line

_AGREEMENT = 0.01
"""A sample may differ from the whole trace by this share."""
_TIE, _MOST_TIES = 2e-4, 4
"""Samples so close to the best could be the best. So many of them are recorded whole too."""
_MOST_HELD = 1_000_000
"""Instructions in the graphs that a ranking keeps."""


class Assessment(NamedTuple):
    """What checking and pricing one launch gave."""

    estimate: KernelEstimate | None
    """None if the launch cannot run, or its tiles do not fit."""
    fault: Finding | None = None
    could_be_surer: bool = False
    """It rests on samples, though the whole launch would fit."""


def rank(
    make_kernel: Callable[..., Any],
    /,
    *args: Any,
    grid: Mapping[str, Iterable[Any]] | None = None,
    chip: ChipLike = None,
    cache: Cache = "warm",
    whole: bool = False,
    **kwargs: Any,
) -> Ranking:
    """Check and price a kernel for every combination in a grid, as in `rank(kernel, {"rows": [8, 16]}, x, out)`.

    make_kernel: a Kernel, or a function of the settings that returns one, or returns `(kernel, arguments)`.
    grid: the values of each name. It may stand first among `args`, and a keyword that is given a list joins it. A name
        is a parameter of `make_kernel` or of the kernel, `cores`, or a constant in the kernel's source.
    args, kwargs: the arguments and settings that do not vary.
    chip, cache: as for `Kernel.cost`, except that a chip implies its target.
    whole: record all of every launch. By default, each is sampled, and only the best is recorded whole.

    The result is a sequence, with the quickest first. Those with errors are in its `set_aside`, with the reason.
    """
    if grid is None and args and isinstance(args[0], Mapping):
        grid, args = args[0], args[1:]
    listed = {name: kwargs.pop(name) for name, x in list(kwargs.items()) if isinstance(x, list | range)}
    if not isinstance(grid, Mapping | None) or not (grid or listed):
        example = "rank(kernel, {'rows': [8, 16], 'cores': [24, 48]}, x, out)"
        raise PtoError(f"rank needs a grid: a dict of lists, or keywords that are given lists, as in {example}")
    for name in (grid or {}).keys() & {*listed, *kwargs}:
        raise PtoError(f"{name} is given twice")
    points, maker = points_of({**(grid or {}), **listed}), Maker(make_kernel, args, kwargs)
    ranker = _Ranker(maker, points, chip, as_choice("cache", cache, *CACHES))
    return ranker.ranking(as_choice("whole", whole, True, False))


class _Ranker:
    def __init__(self, maker: Maker, points: list[dict[str, Any]], chip: ChipLike, cache: Any) -> None:
        self._maker, self._points, self._cache = maker, points, cache
        self._chip, self._targets = chip, {x.target for x in chips.chips_of(chip)}
        self._ranked: dict[int, Candidate] = {}
        self._faulty: dict[int, Candidate] = {}
        self._reasons: dict[int, str] = {}
        """All by the number of a point."""
        self._shared_error: Exception | None = None
        """The first point's. If all raise it, it is no fault of a tiling."""
        self._unsure: set[int] = set()
        self._constants: set[str] = set()
        self._held = 0

    def ranking(self, is_whole: bool) -> Ranking:
        for number in range(len(self._points)):
            self._assess(number, is_whole)
        if self._shared_error and not self._ranked and len(set(self._reasons.values())) == 1:
            raise self._shared_error
        for name in sorted(self._constants & self._points[0].keys()):
            self._require_effect(name)
        if not self._confirms_the_best():
            for number in sorted(self._unsure):
                self._assess(number, is_whole=True)
        aside = [SetAside(self._points[number], reason) for number, reason in sorted(self._reasons.items())]
        ranked, faulty = ([x for _, x in sorted(found.items())] for found in (self._ranked, self._faulty))
        return Ranking(ranked, aside, faulty)

    def _confirms_the_best(self) -> bool:
        """False once a whole trace disagrees with its sample, as the kernel is then irregular."""
        while order := sorted(self._ranked, key=lambda x: (self._ranked[x].cycles, x)):
            tied = [
                x for x in order[:_MOST_TIES] if self._ranked[x].cycles <= self._ranked[order[0]].cycles * (1 + _TIE)
            ]
            if (number := next((x for x in tied if x in self._unsure), None)) is None:
                break
            sampled = self._ranked[number].cycles
            self._assess(number, is_whole=True)
            if number not in self._ranked or abs(self._ranked[number].cycles / sampled - 1) > _AGREEMENT:
                return False
        return True

    def _assess(self, number: int, is_whole: bool) -> None:
        self._unsure.discard(number)
        self._ranked.pop(number, None)
        try:
            kernel, args, kwargs = self._maker(self._points[number])
            kernel = kernel.on(min(self._targets)) if len(self._targets) == 1 else kernel
            self._constants |= kernel._set_constants
            chip = chips.chip(self._chip, kernel._options.target.name)
            if any(np.ndim(x) for x in jax.tree.leaves(chip)):
                raise PtoError("rank takes one chip, not a batch of them")
            estimate, fault, could_be_surer = kernel._assessed(args, kwargs, chip, self._cache, is_whole)
        except Exception as error:
            if shortage(error) or not (isinstance(error, PtoError) or failing_line(error)):
                raise
            self._reasons[number], self._shared_error = _reason(error), self._shared_error if number else error
            return
        if fault:
            self._reasons[number] = _reason(fault._as_error())
        if estimate:
            candidate = Candidate(self._points[number], estimate, self._keeping(estimate), self._reasons.get(number))
            (self._faulty if fault else self._ranked)[number] = candidate
        self._unsure.update([number] * could_be_surer)

    def _keeping(self, estimate: KernelEstimate) -> Callable[[], KernelEstimate]:
        trace = estimate._parts[0].graph.trace
        self._held += len(trace.instrs)
        if self._held > _MOST_HELD and not estimate.is_sampled:
            return partial(price, trace, estimate.chip, cache=self._cache)
        return lambda: estimate

    def _require_effect(self, name: str) -> None:
        """A source may mention a constant that its kernel never meets, or fix it where we cannot see."""
        rivals = defaultdict(list)
        for number, point in enumerate(self._points):
            rivals[tuple(id(value) for other, value in point.items() if other != name)].append(number)
        if not self._ranked or len({repr(point[name]) for point in self._points}) == 1:
            return
        for read in (self._figure, self._instructions):
            if any(len(set(map(read, numbers))) > 1 for numbers in rivals.values()):
                return
        raise PtoError(f"the kernel issues the same instructions for every value of {name}, so it does not use that")

    def _figure(self, number: int) -> float | None:
        return self._ranked[number].cycles if number in self._ranked else None

    def _instructions(self, number: int) -> int:
        parts = self._ranked[number].estimate._parts if number in self._ranked else ()
        return hash(tuple(repr(instr[:4]) for part in parts for instr in part.graph.trace.instrs))


def _reason(error: Exception) -> str:
    if isinstance(error, PtoError):
        message, sources = error._message, error._sources
    else:
        message, sources = f"{type(error).__name__}: {error}", tuple(filter(None, [failing_line(error)]))
    lines = ", ".join(dict.fromkeys(str(SourceLine(*source[:2])) for source in sources))
    return f"{message} ({lines})" if lines else message
