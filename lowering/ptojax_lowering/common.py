"""What both chips do alike."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import numpy as np

from ptojax.errors import SourceLine
from ptojax.isa.operands import Scalar
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.tile.arithmetic import TDIVS_REVERSED, TMULS
from ptojax.isa.tile.unary import TNEG, TRECIP
from ptojax.numerics.dtypes import DType

Use: TypeAlias = tuple[Instruction, Operands]
Lowering: TypeAlias = Callable[[Operands, SourceLine], Iterable[Use]]


def use(op: Instruction, *operands: object) -> Use:
    return op, op.pack(*operands)


def constant(number: int, dtype: DType) -> Scalar:
    """As in C, -1 wraps in an unsigned type."""
    return Scalar(dtype, np.array(number).astype(dtype.numpy))


def _negate(o: Operands, source: SourceLine) -> Iterator[Use]:
    yield use(TMULS, o.dst, o.src, constant(-1, o.dst.dtype))


def _reciprocal(o: Operands, source: SourceLine) -> Iterator[Use]:
    yield use(TDIVS_REVERSED, o.dst, constant(1, o.dst.dtype), o.src, o.precision)


LOWERINGS: dict[Instruction, Lowering] = {TNEG: _negate, TRECIP: _reciprocal}
