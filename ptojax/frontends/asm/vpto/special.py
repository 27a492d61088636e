"""The special registers, which configure later copies, products and drains."""

from typing import Any

import numpy as np

from ptojax.builder.control import ATOMIC_KINDS, ATOMIC_TYPES, Control
from ptojax.errors import PtoError
from ptojax.frontends.asm.frame import Frame, Handler, describe
from ptojax.frontends.asm.scalars import wrapped
from ptojax.frontends.asm.tree import Item, Op, shown
from ptojax.frontends.asm.vpto.clauses import WORD_BITS, numbers, operands, word
from ptojax.numerics.host import is_traced

ATOMIC_TYPE_NAMES = [dtype.name.replace("i", "s") for dtype in ATOMIC_TYPES if dtype]
"""In the order of their codes, which start at 1."""
_WORDS = ["quant_pre", "relu_alpha", "fix_clip_relu", "fpc", "mte2_nz_para", "pad_val_outtol1"]
_WORDS += ["loop1_stride_outtol1", "loop2_stride_outtol1", "loop_size_outtol1"]
_PAIRS = ["loop3_para", "channel_para"]
_PAIRS += [f"loop{x}_{route}" for x in ("1_stride", "2_stride", "_size") for route in ("outtoub", "ubtoout")]
STRIDE_BITS, COUNT_BITS = 40, 21
"""Of the low part of a register that holds two strides, and of one that holds two counts."""


def read(frame: Frame, name: str, default: int | None = None) -> int:
    """Without a default, the kernel must have set it."""
    value: int | None = frame.core.settings.get(("special", name), default)
    if value is None:
        raise PtoError(f"pto.set_{name} must come first, as this operation reads that register")
    return value


def write(frame: Frame, name: str, value: int) -> None:
    frame.core.settings["special", name] = value


def control(frame: Frame) -> Control:
    return Control(read(frame, "ctrl", Control().word))


def bits_of(frame: Frame, item: Item) -> int:
    """Those of a scalar of any type."""
    value = frame.value(item)
    if isinstance(value, np.generic):
        return int.from_bytes(value.tobytes(), "little")
    if isinstance(value, int) or is_traced(value):
        return word(frame, item)
    raise PtoError(f"{shown(item)} must be a scalar with a type, not {describe(value)}")


def _set(frame: Frame, op: Op) -> None:
    write(frame, op.name.removeprefix("set_"), word(frame, *operands(op, 1)))


def _set_pair(frame: Frame, op: Op) -> None:
    if "size" in op.name:
        (high, low), shift = numbers(frame, operands(op, 2), loop2=COUNT_BITS, loop1=COUNT_BITS), COUNT_BITS
    else:
        (low, high), shift = numbers(frame, operands(op, 2), first=STRIDE_BITS, second=24), STRIDE_BITS
    write(frame, op.name.removeprefix("set_"), high << shift | low)


def _get_control(frame: Frame, op: Op) -> Any:
    operands(op, 0)
    return wrapped(control(frame).word, WORD_BITS)


def _setting_bit(frame: Frame, op: Op) -> Any:
    value, position = operands(op, 2)
    bit = 1 << numbers(frame, [position], position=6)[0]
    return wrapped(word(frame, value) & ~bit | bit * (op.name == "sbitset1"), WORD_BITS)


def _changing(**fields: int) -> Handler:
    def change(frame: Frame, op: Op) -> None:
        operands(op, 0)
        write(frame, "ctrl", control(frame).changed(**fields).word)

    return change


HANDLERS: dict[str, Handler] = {
    **{f"set_{name}": _set for name in _WORDS},
    **{f"set_{name}": _set_pair for name in _PAIRS},
    "set_mov_pad_val": lambda frame, op: write(frame, "mov_pad_val", bits_of(frame, *operands(op, 1))),
    "get_ctrl": _get_control,
    "set_ctrl": lambda frame, op: write(frame, "ctrl", Control.checked(word(frame, *operands(op, 1))).word),
    **dict.fromkeys(("sbitset0", "sbitset1"), _setting_bit),
    **{f"set_atomic_{name}": _changing(atomic_type=code) for code, name in enumerate(["none", *ATOMIC_TYPE_NAMES])},
    **{f"set_atomic_{kind}": _changing(atomic_kind=code) for code, kind in enumerate(ATOMIC_KINDS)},
}
