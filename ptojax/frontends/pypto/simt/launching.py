"""`pl.simt`, and a kernel's launch of a SIMT function. Launches whose arguments are alike share one translation."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial, wraps
from typing import Any

import numpy as np

from ptojax.builder.core import keep
from ptojax.errors import PtoError
from ptojax.frontends.pypto.core import Core
from ptojax.frontends.pypto.declarations import Builtin, Namespace, expect, stored_as
from ptojax.frontends.pypto.interpreter import bound_arguments
from ptojax.frontends.pypto.memory import PlacedTile, TensorValue, integers
from ptojax.frontends.pypto.scalars import converted
from ptojax.frontends.pypto.simt.interpreter import ThreadInterpreter, stated_type
from ptojax.frontends.pypto.simt.library import FUNCTIONS
from ptojax.frontends.pypto.simt.numbers import Number, held_as, is_number, type_of
from ptojax.frontends.pypto.simt.threads import Elements, Threads
from ptojax.frontends.pypto.source import SimtFunction, surroundings
from ptojax.isa.operands import Scalar
from ptojax.isa.simt.builder import Builder, Translated
from ptojax.isa.simt.call import SIMT
from ptojax.isa.simt.ops.integers import with_sign
from ptojax.isa.simt.record import MAX_THREADS
from ptojax.isa.vf.operation import describe
from ptojax.numerics.dtypes import U32, DType, find_dtype
from ptojax.numerics.host import integer_between, is_traced


class _Function(SimtFunction):
    def __getitem__(self, threads: Any) -> Builtin:
        """The later spelling of a launch, `function[threads](...)`."""
        return Builtin(self.name, lambda core, *args: launch(core, self, threads=threads, args=args))


def function(fn: Any = None, *, max_threads: int | None = None) -> Any:
    """Mark a function that each thread runs. With `max_threads` a kernel launches it; without, threads call it."""
    if fn is None:
        return partial(function, max_threads=max_threads)
    made = _Function(fn, surroundings(fn))
    try:
        made.max_threads = None if max_threads is None else integer_between("max_threads", max_threads, 1, MAX_THREADS)
    except PtoError as error:
        raise error._at(made.start) from None
    return made


def launch(core: Core, callee: Any, /, *, threads: Any, args: Any) -> None:
    """Run `callee(*args)` on each thread. `threads` is their count, or their counts along x, y and z."""
    if not isinstance(callee, SimtFunction) or callee.max_threads is None:
        raise PtoError("only a SIMT function that states max_threads can be launched")
    shape = tuple(integers("threads", threads if isinstance(threads, tuple) else (threads,)))
    given = bound_arguments(callee.name, core.launch.signature(callee), expect("args", args, tuple, "a tuple"), {})
    values = [*given.values()]
    key = callee, shape, *(_likeness(name, value) for name, value in given.items())
    if (translated := core.launch.translations.get(key)) is None:
        keep(core.launch.translations, key, translated := _translate(core, callee, shape, given))
    core.perform(core.guarded(SIMT, translated.operands(core, values), values))


def _scalar(value: Any, dtype: DType) -> Scalar:
    number = converted(value, dtype)
    if not is_traced(number):
        return Scalar(dtype, np.asarray(number))
    return Scalar(held_as(dtype), number) if dtype.is_float else Scalar(held_as(dtype), with_sign(number, "signed"))


def _likeness(name: str, value: Any) -> Hashable:
    """All that a translation learns from an argument."""
    if isinstance(value, PlacedTile):
        if value.ref.block or value.dtype.bits < 8:
            raise PtoError(f"threads can index only an ND or DN tile of whole bytes, which {name} is not")
        return PlacedTile, value.ref[3:6]
    if isinstance(value, TensorValue):
        if value.shape is None or value.is_fractal or value.dtype.bits < 8:
            raise PtoError(f"threads can index only an ND tensor of whole bytes, which {name} is not")
        return TensorValue, value.window[2:5]
    if not is_number(value) and not is_traced(value):
        raise PtoError(f"{name} must be a tile, a tensor or a number, not {describe(value)}")
    return is_traced(value), _own_type(value)


def _own_type(number: Any) -> DType:
    return find_dtype(number.dtype) if is_traced(number) else type_of(number)


def _translate(core: Core, callee: SimtFunction, shape: Sequence[int], given: dict[str, Any]) -> Translated:
    line, constants = core.line, core.launch.scope(callee).constants
    threads = Threads(Builder(callee.name, shape, line, callee.max_threads or 0))
    arguments = {
        name: _parameter(threads, name, position, value, stated_type(callee.annotation(name, constants)))
        for position, (name, value) in enumerate(given.items())
    }
    if ThreadInterpreter(callee, core, threads).run(arguments) is not None:
        raise PtoError(f"{callee.name} is launched, so it cannot return a value", callee.start)
    core.line = line
    return threads.builder.finish()


def _parameter(threads: Threads, name: str, position: int, value: Any, stated: DType | None) -> Elements | Number:
    def valid() -> tuple[Number, ...]:
        rows = threads.size(f"{name} rows", U32, lambda _, values: values[position].ref.valid[0])
        return rows, threads.size(f"{name} columns", U32, lambda _, values: values[position].ref.valid[1])

    def scalar(dtype: DType) -> Number:
        var = threads.builder.scalar(held_as(dtype), lambda _, values: _scalar(values[position], dtype))
        return Number(var, dtype)

    if isinstance(value, PlacedTile):
        ref, place = value.ref, threads.builder.place(name, lambda _, values: values[position].ref)
        steps: tuple[int, ...] = (1, ref.shape[0]) if ref.layout == "col_major" else (ref.shape[1], 1)
        return Elements(place, ref.shape, steps, ref.dtype, valid)
    if isinstance(value, TensorValue):
        shape, steps = value.window.shape, tuple(x // value.dtype.size for x in value.window.strides)
        place = threads.builder.place(name, lambda _, values: values[position].window)
        return Elements(place, shape, steps, stored_as(value.dtype), None)
    if is_traced(value) and not _own_type(value).is_float:
        return scalar(_own_type(value))
    if (dtype := stated or _own_type(value)).is_float or is_traced(value):
        return scalar(dtype if dtype.is_float else _own_type(value))
    return threads.size(name, dtype, lambda _, values: converted(values[position], dtype))


def _for_threads(name: str, implementation: Callable[..., Any]) -> Builtin:
    """A thread's interpreter calls the implementation. Only other code comes here."""

    @wraps(implementation)
    def refuse(*_: Any, **__: Any) -> None:
        raise PtoError(f"pl.simt.{name} works only inside a SIMT function")

    return Builtin(f"pl.simt.{name}", refuse)


NAMESPACE = Namespace(
    "pl.simt",
    function=function,
    launch=Builtin("pl.simt.launch", launch),
    **{name: _for_threads(name, implementation) for name, implementation in FUNCTIONS.items()},
)
