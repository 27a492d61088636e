"""Scalars and structs, single elements of memory, and printing them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ptojax.errors import PtoError, dims
from ptojax.frontends.pypto.core import Core
from ptojax.frontends.pypto.declarations import BOOL, data_type, expect, stored_as
from ptojax.frontends.pypto.interpreter import Range
from ptojax.frontends.pypto.memory import PlacedTile, TensorValue, integers
from ptojax.frontends.pypto.printing import print_formatted, print_line, show
from ptojax.frontends.pypto.scalars import absolute, converted, is_constant, quotient_upwards, rounded
from ptojax.frontends.pypto.structs import MAX_ITEMS, Array, Record, Struct, check_size
from ptojax.isa.operands import Window
from ptojax.isa.regions import Memory, round_up
from ptojax.isa.vf.integers import Expr
from ptojax.numerics.dtypes import NUMBERS
from ptojax.numerics.host import as_integer, to_scalar

MAX_STRUCTS = 65536
SSBUF_BYTES = 65536
"""Our own limit. The vendor does not say how large the buffer is."""


def loop_range(core: Core, start: Any, stop: Any = None, step: Any = 1) -> Range:
    bounds = (0, start, step) if stop is None else (start, stop, step)
    return Range(*[x if isinstance(x, (int, Expr)) else as_integer("a bound of pl.range", x) for x in bounds])


def const(core: Core, value: Any, dtype: Any) -> Any:
    number = to_scalar("value", value, stored_as(data_type("dtype", dtype)))
    return number[()] if dtype.is_float else int(number)


def constexpr(core: Core, condition: Any) -> Any:
    if not is_constant(condition) or isinstance(condition, Expr):
        raise PtoError("pl.constexpr needs a constant, but this is known only at run time")
    return condition


def astype(core: Core, x: Any, dtype: Any) -> Any:
    return converted(x, data_type("dtype", dtype))


def array(core: Core, size: Any, /, *, dtype: Any) -> Array:
    if not is_constant(size) or not 1 <= as_integer("size", size) <= MAX_ITEMS:
        raise PtoError(f"size must be a constant from 1 to {MAX_ITEMS}, not {size}")
    if stored_as(data_type("dtype", dtype)) not in NUMBERS:
        raise PtoError(f"{dtype} is only for storage, so an array cannot hold it")
    return Array.unwritten(size, dtype)


def _fields(given: dict[str, Any]) -> dict[str, Any]:
    if not given:
        raise PtoError("it needs at least one field, as in count=0")
    return given


def struct(core: Core, name: Any, /, **fields: Any) -> Struct:
    return Struct(expect("a struct's name", name, str, "a string"), _fields(fields))


def struct_array(core: Core, size: Any, name: Any, /, **fields: Any) -> tuple[Struct, ...]:
    if not is_constant(size) or not 1 <= as_integer("size", size) <= MAX_STRUCTS:
        raise PtoError(f"size must be a constant from 1 to {MAX_STRUCTS}, not {size}")
    check_size(struct(core, name, **fields), times=size)
    return tuple(struct(core, name, **fields) for _ in range(size))


def make_tuple(core: Core, /, **fields: Any) -> Record:
    return Record("the tuple", _fields(fields))


def getval(core: Core, container: Any, offset: Any) -> Any:
    return core.get(container, as_integer("offset", offset))


def setval(core: Core, container: Any, offset: Any, value: Any) -> None:
    core.set(container, as_integer("offset", offset), value)


def _in_ssbuf(core: Core, record: Any, offset: Any) -> Iterator[tuple[TensorValue, Any, Callable[[Any], None]]]:
    """For each number of a struct laid out as in C: where it lies in the block's buffer, its value, and its setter."""
    memory, start = Memory("ssbuf", core.owner_of("mat")), as_integer("offset", offset)
    for field, held in expect("struct_var", record, Struct).fields.items():
        if record.types[field] is None:
            raise PtoError(f"{record.name}.{field} is no number, so it cannot go through the SSBUF")
        dtype = stored_as(record.types[field])
        for index, value in enumerate(held if isinstance(held, Array) else [held]):
            start = round_up(start, dtype.size)
            if not 0 <= start <= SSBUF_BYTES - dtype.size:
                raise PtoError(f"{record.name}.{field} would be at byte {start}, outside the SSBUF's {SSBUF_BYTES}")
            setter = partial(held.__setitem__, index) if isinstance(held, Array) else partial(record.set, field)
            yield TensorValue(Window(memory, start, dtype, (), ()), None), value, setter
            start += dtype.size


def ssbuf_store(core: Core, struct_var: Any, offset: Any) -> None:
    for place, value, _ in _in_ssbuf(core, struct_var, offset):
        core.set(place, 0, value)


def ssbuf_load(core: Core, struct_var: Any, offset: Any) -> None:
    for place, _, setter in _in_ssbuf(core, struct_var, offset):
        setter(core.get(place, 0))


def printf(core: Core, format_str: Any, *args: Any, loc: Any = False) -> None:
    prefix = f"{core.line}: ".replace("%", "%%") if loc else ""
    print_formatted(core, prefix + expect("format_str", format_str, str, "a string"), *args)


def pto_assert(core: Core, condition: Any, format_str: Any = None, *args: Any, loc: Any = False) -> None:
    """As on a chip, the kernel goes on. Unlike there, the line is always given, and `check` reports it."""
    if not converted(condition, BOOL):
        core.warn("constraint", "pl.pto_assert fails")
        print_line(core, f"{core.line}: assertion failed on {core.core_id}")
        if format_str is not None:
            printf(core, format_str, *args)


def trap(core: Core) -> None:
    raise PtoError(f"{core.core_id} reaches pl.trap")


def dump_data(
    core: Core,
    data: Any,
    offsets: Any = None,
    shapes: Any = None,
    *,
    workspace: Any = None,
    loc: Any = False,
    flag: Any = None,
) -> None:
    """`workspace` is left alone: an accumulator needs no way through global memory here."""
    if expect("data", data, (PlacedTile, TensorValue), "a tile or tensor").shape is None:
        raise PtoError("a pointer has no shape; give it one with pl.make_tensor")
    if (offsets is None) != (shapes is None):
        raise PtoError("offsets and shapes go together")
    have = data.ref.valid if isinstance(data, PlacedTile) else data.window.shape
    firsts = [0] * len(have) if offsets is None else integers("offsets", offsets)
    counts = list(have) if shapes is None else integers("shapes", shapes)
    if not len(firsts) == len(counts) == len(have) or min(firsts + counts) < 0:
        raise PtoError(
            f"offsets and shapes must each give {len(have)} sizes for {dims(have)}, not {firsts} and {counts}"
        )
    shown = tuple(max(min(count, size - first), 0) for first, count, size in zip(firsts, counts, have, strict=True))
    if flag is not None:
        print_line(core, expect("flag", flag, str, "a string"))
    title = f"{core.line}, " * bool(loc) + f"{core.core_id}: " + (f"from {firsts} of " if any(firsts) else "")
    if isinstance(data, PlacedTile):
        show(core, f"{title}a tile", data.view(valid=shown), (firsts[0], firsts[1]))
    else:
        start = data.window.start + sum(i * stride for i, stride in zip(firsts, data.window.strides, strict=True))
        show(core, f"{title}{data.window.memory.owner}", data.window._replace(start=start, shape=shown))


OF_SCALARS: dict[str, Callable[..., Any]] = {
    "range": loop_range,
    "const": const,
    "constexpr": constexpr,
    "ceil": lambda core, x, /: rounded(x, upwards=True),
    "floor": lambda core, x, /: rounded(x, upwards=False),
    "ceildiv": lambda core, lhs, rhs, /: quotient_upwards(lhs, rhs),
    "scalar_abs": lambda core, x, /: absolute(x),
}
FUNCTIONS = OF_SCALARS | {
    function.__name__: function
    for function in (
        *(astype, array, struct, struct_array, make_tuple, getval, setval, ssbuf_store, ssbuf_load),
        *(printf, pto_assert, trap, dump_data),
    )
}
