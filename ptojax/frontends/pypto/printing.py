"""Prints text, tiles and tensors. They are instructions, so they print when the launch runs and in its order."""

import re
from typing import Any

import numpy as np

from ptojax.errors import PtoError, dims
from ptojax.frontends.pypto.core import Core
from ptojax.frontends.pypto.memory import PlacedTile, TensorValue
from ptojax.isa.messages import PRINTF, SHOW_TILE, SHOW_WINDOW, text_operand
from ptojax.isa.operands import Scalar, Window
from ptojax.isa.regions import Pair
from ptojax.isa.vf.operation import describe
from ptojax.numerics.dtypes import F32, I32, I64
from ptojax.numerics.host import ARRAY_TYPES, is_traced, to_scalar

_CONVERSION = re.compile(r"%([-+ #0]*\d{0,3}(?:\.\d{0,3})?)(?:ll|l|h)?(.?)", re.DOTALL)


def print_formatted(core: Core, template: str, *values: Any) -> None:
    """As C's printf. What is known now is formatted now, which leaves only the numbers that JAX is tracing."""
    count = sum(match[2] != "%" for match in _CONVERSION.finditer(template))
    if count != len(values):
        raise PtoError(f"the format {template!r} takes {count} values, not {len(values)}")
    given, traced = iter(values), list[Scalar]()

    def formatted(match: re.Match[str]) -> str:
        options, letter = match.groups()
        if letter == "%":
            return "%%"
        if letter not in tuple("diuxfp"):
            raise PtoError(f"the conversion {match[0]!r} is not supported, only %d, %i, %u, %x, %f and %p")
        value = next(given)
        if letter == "p" and isinstance(value, TensorValue | None):
            return "(nil)" if value is None else _literal(f"{value.window.memory.owner}+{value.window.start:#x}")
        if not isinstance(value, (int, float, *ARRAY_TYPES)) or letter == "p" or _is_whole(value) == (letter == "f"):
            raise PtoError(f"{match[0]} cannot print {describe(value)}")
        if is_traced(value):
            dtype = F32 if letter == "f" else I64 if value.dtype.itemsize == 8 else I32  # type: ignore[union-attr]
            traced.append(Scalar(dtype, to_scalar("the value", value, dtype)))
            return f"%{options}{letter}"
        number: Any = value
        return f"%{options}{letter}" % (int(number) % 2**64 if letter in "ux" else number)

    text = text_operand(_CONVERSION.sub(formatted, template))
    core.run(core.guarded(PRINTF, PRINTF.pack((text, *traced))))


def print_line(core: Core, text: str) -> None:
    print_formatted(core, _literal(text) + "\n")


def show(core: Core, title: str, value: PlacedTile | Window, origin: Pair = (0, 0)) -> None:
    """A tile's valid shape from `origin`, or a window."""
    if isinstance(value, PlacedTile):
        print_line(core, f"{title}: {value.space} {dims(value.shape)} {value.dtype}, valid {dims(value.ref.valid)}")
        core.run(core.guarded(SHOW_TILE, SHOW_TILE.pack(value.ref, origin)))
    else:
        print_line(core, f"{title}: {dims(value.shape)} {value.dtype}")
        for index in np.ndindex(value.shape[:-2]):
            start = value.start + sum(i * stride for i, stride in zip(index, value.strides, strict=False))
            matrix = value._replace(start=start, shape=value.shape[-2:], strides=value.strides[-2:])
            core.run(core.guarded(SHOW_WINDOW, SHOW_WINDOW.pack(matrix)))


def _is_whole(number: Any) -> bool:
    return isinstance(number, int) or (not isinstance(number, float) and number.dtype.kind in "iub")


def _literal(text: str) -> str:
    return text.replace("%", "%%")
