"""Checks and holds the arguments with which a user declares a sweep."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import jax

from ptojax.errors import PtoError, listing
from ptojax.launch.kernel import Kernel
from ptojax.numerics.host import as_integer
from ptojax.sweep.base.compare import Comparison
from ptojax.sweep.base.origins import running_module
from ptojax.sweep.base.subject import MAX_CASES
from ptojax.sweep.declaring.interop import LIBRARIES
from ptojax.targets import find_target

MAX_VARIANTS = 2**16


class Declaration:
    """A `Sweep` without its ways to run, so that the code which runs sweeps can know one when it finds it."""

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
        library: Literal["numpy", "torch", "jax"] | None = None,
        cases: int | None = None,
        name: str | None = None,
        check: bool = False,
        skip: Callable[..., object] | None = None,
    ) -> None:
        _require(callable(kernel), "kernel", "a Kernel", kernel)
        _require(callable(reference) or isinstance(reference, str), "reference", "a function or a Kernel", reference)
        _require(callable(arguments) or isinstance(arguments, Mapping), "arguments", "a dict or a function", arguments)
        _require(axes is None or isinstance(axes, Mapping), "axes", "a dict of lists", axes)
        _require(isinstance(lowered, bool), "lowered", "True or False", lowered)
        _require(isinstance(check, bool), "check", "True or False", check)
        _require(skip is None or callable(skip), "skip", "a function of some of the axes", skip)
        _require(library in (None, *LIBRARIES), "library", listing(map(repr, LIBRARIES)), library)
        _require(name is None or (isinstance(name, str) and name != ""), "name", "some text", name)
        self._kernel, self._arguments, self._lowered, self._name = kernel, arguments, lowered, name
        self._is_checked, self._skip = check, skip
        self._reference = find_target(reference) if isinstance(reference, str) else reference
        self._library = library or ("jax" if isinstance(reference, jax.stages.Wrapped) else "numpy")
        self._comparison = Comparison(ulps, rtol, atol, nan_bits)
        self._axes, variants = dict[str, tuple[Any, ...]](), 1
        for axis, values in (axes or {}).items():
            self._axes[axis] = _axis(axis, values)
            if (variants := variants * len(self._axes[axis])) > MAX_VARIANTS:
                limit = f"and the limit is {MAX_VARIANTS:,}"
                raise PtoError(f"the axes up to {axis} have {variants:,} combinations, {limit}")
        self._cases = max(1024, variants) if cases is None else integer_within("cases", cases, 1, MAX_CASES)
        is_one = isinstance(targets, str) or not isinstance(targets, Iterable)
        names: list[Any] = [] if targets is None else [targets] if is_one else list(targets)
        _require(targets is None or names != [], "targets", "one or more targets", targets)
        self._targets = tuple(dict.fromkeys(map(find_target, names)))
        self._module = running_module()


def _require(holds: bool, name: str, what: str, given: Any) -> None:
    if not holds:
        raise PtoError(f"a sweep's {name} must be {what}, not {given!r}")


def integer_within(name: str, given: Any, least: int, most: int) -> int:
    if not least <= (number := as_integer(name, given)) <= most:
        raise PtoError(f"{name} must be from {least} to {most}, not {number}")
    return number


def _axis(name: str, values: Any) -> tuple[Any, ...]:
    _require(isinstance(name, str), "axis", "named by a string", name)
    is_list_like = not isinstance(values, str | set | frozenset)  # a set has another order in each process
    _require(isinstance(values, Iterable) and is_list_like, f"axis {name}", "a list", values)
    listed = tuple(value for value, _ in zip(values, range(MAX_VARIANTS + 1), strict=False))
    if not 1 <= len(listed) <= MAX_VARIANTS:
        raise PtoError(f"the axis {name} must have from 1 to {MAX_VARIANTS:,} values")
    return listed
