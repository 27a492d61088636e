"""`Sweep`, with which users declare their own."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax

from ptojax.errors import PtoError, listing
from ptojax.launch.kernel import Kernel
from ptojax.numerics.host import as_integer
from ptojax.sweep.base.compare import Comparison
from ptojax.sweep.base.origins import running_module
from ptojax.sweep.base.subject import MAX_CASES, setting_text
from ptojax.sweep.declaring.interop import LIBRARIES
from ptojax.targets import find_target

if TYPE_CHECKING:
    from ptojax.sweep.reporting.outcome import Outcome

MAX_VARIANTS = 2**16


class Sweep:
    """Generated cases for a kernel, and the reference that its results must match.

    kernel: a `Kernel`, or a function of some of the axes that returns one.
    reference: a function that takes any of the kernel's arguments and the axes by name, and returns the output, or
        several as a dict or a tuple. Or another `Kernel`, or the name of a target to run this one on.
    arguments: the kernel's by name, each an `Input`, an `Output` or a constant. Or a function of some of the axes that
        returns them. An axis named like one of the kernel's other parameters is passed to it.
    axes: the values of each. Cases take all their combinations in turn.
    targets: where the kernel runs; by default on its own target.
    lowered: run the lowering on each target too.
    ulps, rtol, atol: a lane passes within `ulps`, or within `atol + rtol * abs(reference)`. By default bits must agree.
    nan_bits: hold NaNs to the reference's bits too. By default any NaN equals another.
    library: the arrays that a reference function takes: "numpy" (the default), "torch" or "jax", which compiles it.
    cases: how many to run by default; 1,024, or one for each combination if that is more.
    name: in reports; by default that of its variable in a file, or else the kernel's.
    """

    def __init__(
        self,
        kernel: Kernel | Callable[..., Kernel],
        reference: Callable[..., Any] | Kernel | str,
        arguments: Mapping[str, Any] | Callable[..., Mapping[str, Any]],
        *,
        axes: Mapping[str, Iterable[Any]] | None = None,
        targets: str | Iterable[str] | None = None,
        lowered: bool = False,
        ulps: int | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        nan_bits: bool = False,
        library: str | None = None,
        cases: int | None = None,
        name: str | None = None,
    ) -> None:
        _require(callable(kernel), "kernel", "a Kernel", kernel)
        _require(callable(reference) or isinstance(reference, str), "reference", "a function or a Kernel", reference)
        _require(callable(arguments) or isinstance(arguments, Mapping), "arguments", "a dict or a function", arguments)
        _require(axes is None or isinstance(axes, Mapping), "axes", "a dict of lists", axes)
        _require(isinstance(lowered, bool), "lowered", "True or False", lowered)
        _require(library in (None, *LIBRARIES), "library", listing(map(repr, LIBRARIES)), library)
        _require(name is None or (isinstance(name, str) and name != ""), "name", "some text", name)
        self._kernel, self._arguments, self._lowered, self._name = kernel, arguments, lowered, name
        self._reference = find_target(reference) if isinstance(reference, str) else reference
        self._library = library or ("jax" if isinstance(reference, jax.stages.Wrapped) else "numpy")
        self._comparison = Comparison(ulps, rtol, atol, nan_bits)
        self._axes, variants = dict[str, tuple[Any, ...]](), 1
        for axis, values in (axes or {}).items():
            self._axes[axis] = _axis(axis, values)
            if (variants := variants * len(self._axes[axis])) > MAX_VARIANTS:
                limit = f"and the limit is {MAX_VARIANTS:,}"
                raise PtoError(f"the axes up to {axis} have {variants:,} combinations, {limit}")
        self._cases = max(1024, variants) if cases is None else _within("cases", cases, 1, MAX_CASES)
        names = (
            []
            if targets is None
            else [targets]
            if isinstance(targets, str) or not isinstance(targets, Iterable)
            else list(targets)
        )
        _require(targets is None or names != [], "targets", "one or more targets", targets)
        self._targets = tuple(dict.fromkeys(map(find_target, names)))
        self._module = running_module()

    def run(
        self,
        cases: int | None = None,
        seed: int = 0,
        *,
        first: int = 0,
        out: str | PathLike[str] | None = None,
        scheduler: str | None = None,
        threads: int | None = None,
        chunk: int | None = None,
    ) -> "Outcome":
        """Run it, with the options of `ptojax sweep`. The outcome prints, and in a notebook shows, as a report."""
        # They import this module, to know a sweep when they find one in a file.
        from ptojax.sweep.declaring.subject import Declared
        from ptojax.sweep.running.run import make_job, run_jobs

        cases, threads, chunk = (
            None if given is None else _within(name, given, 1, most)
            for name, given, most in (("cases", cases, MAX_CASES), ("threads", threads, 4096), ("chunk", chunk, 2**20))
        )
        first, seed = _within("first", first, 0, MAX_CASES - 1), _within("seed", seed, 0, 2**32 - 1)
        job = make_job(Declared(self), cases, first, seed, chunk)
        return run_jobs([job], None if out is None else Path(out), scheduler, threads)[0]

    def verify(self, cases: int | None = None, seed: int = 0, **options: Any) -> None:
        """As `run`, but a mismatch raises an `AssertionError` that holds the report."""
        __tracebackhide__ = True
        if (outcome := self.run(cases, seed, **options)).mismatches:
            raise AssertionError(str(outcome))

    def __repr__(self) -> str:
        return f"<Sweep of {self._name or setting_text(self._kernel)}>"


def _require(holds: bool, name: str, what: str, given: Any) -> None:
    if not holds:
        raise PtoError(f"a sweep's {name} must be {what}, not {given!r}")


def _within(name: str, given: Any, least: int, most: int) -> int:
    if not least <= (number := as_integer(name, given)) <= most:
        raise PtoError(f"{name} must be from {least} to {most}, not {number}")
    return number


def _axis(name: str, values: Any) -> tuple[Any, ...]:
    _require(isinstance(name, str), "axis", "named by a string", name)
    # A set has another order in each process.
    _require(
        isinstance(values, Iterable) and not isinstance(values, str | set | frozenset), f"axis {name}", "a list", values
    )
    listed = tuple(value for value, _ in zip(values, range(MAX_VARIANTS + 1), strict=False))
    if not 1 <= len(listed) <= MAX_VARIANTS:
        raise PtoError(f"the axis {name} must have from 1 to {MAX_VARIANTS:,} values")
    return listed
