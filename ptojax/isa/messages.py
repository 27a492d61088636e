"""What a kernel prints as it runs. Unlike TPRINT, which a chip limits, these show any type in any memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

import jax
import numpy as np

from ptojax.isa.operands import Scalar
from ptojax.isa.record import Instruction, Operands, Pipe
from ptojax.isa.roles import ANYWHERE, attribute, global_window, scalar, source
from ptojax.isa.steps import Mode, Step, bind
from ptojax.numerics.dtypes import U8
from ptojax.numerics.host import to_numpy

_HEARD: list[tuple[int, str, Any]] = []
_ONE_LISTENER = Lock()


def text_operand(text: str) -> Scalar:
    """Text as data, padded so that most texts share their compiled code."""
    encoded = text.encode(errors="backslashreplace")
    return Scalar(U8, np.frombuffer(encoded.ljust(max(256, 1 << len(encoded).bit_length()), b"\0"), np.uint8))


@contextmanager
def overhearing() -> Iterator[list[tuple[int, str, Any]]]:
    """Collects what `show_register` is given meanwhile. Compiled code may call it on any thread."""
    with _ONE_LISTENER:
        heard: list[tuple[int, str, Any]] = []
        try:
            yield heard
        finally:
            heard += _HEARD
            _HEARD.clear()


def show_register(value: Any, *, look: int, name: str, flush: bool) -> tuple[()]:
    return on_host(value, action=lambda lanes: _HEARD.append((look, name, np.array(lanes))))


def on_host(*values: Any, action: Callable[..., None]) -> tuple[()]:
    """Calls `action` on NumPy arrays, in program order."""
    jax.debug.callback(lambda *arrays: action(*map(to_numpy, arrays)), *values, ordered=True)
    return ()


def _spelled(row: Any) -> str:
    return " ".join(map(str, row))


def text_of(codes: Any) -> str:
    return bytes(codes).rstrip(b"\0").decode()


def _print_text(text: Any, *numbers: Any) -> None:
    print(text_of(np.asarray(text)) % tuple(number.item() for number in numbers), end="", flush=True)


def _print_rows(values: Any, rows: Any, columns: Any) -> None:
    print(*map(_spelled, values[: int(rows), : int(columns)]), sep="\n", flush=True)


def _text_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    yield Step(bind(on_host, action=_print_text), o.values, (), is_output=True)


def _row_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    region = o.src.region()._replace(origin=o.origin)
    yield Step(bind(on_host, action=_print_rows), (region,), (), region.valid, is_output=True)


PRINTF = Instruction(
    name="printf",
    summary="Print numbers in a format. The first of the values is the format's text.",
    operands=(scalar("values")._replace(type=None),),
    pipe=Pipe.S,
    cost_class="scalar",
    effects=_text_steps,
)
SHOW_TILE, SHOW_WINDOW = (
    Instruction(
        name="show",
        summary="Once every pipe has finished its earlier work, print a valid region or a window, a row to a line.",
        operands=(operand, attribute("origin", "integers", (0, 0))),
        pipe=Pipe.ALL,
        cost_class="scalar",
        effects=_row_steps,
    )
    for operand in (source("src", None, None, **ANYWHERE), global_window("src", "in", None))
)
