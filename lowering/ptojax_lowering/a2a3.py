"""A2 and A3 build some tile instructions from others."""

from collections.abc import Iterator

import numpy as np

from ptojax.errors import SourceLine
from ptojax.isa.operands import Scalar
from ptojax.isa.record import Instruction, Operands, Pipe
from ptojax.isa.tile.compare import TCMPS, TSEL
from ptojax.isa.tile.elementwise import TMUL, TPRELU
from ptojax.isa.tile.memory import TSUBVIEW
from ptojax.isa.tile.sync import PIPE_BARRIER
from ptojax.numerics.elements import CmpMode
from ptojax.targets import BLOCK_BYTES


def prelu(o: Operands, source: SourceLine) -> Iterator[tuple[Instruction, Operands]]:
    dst, x, slope, tmp = o
    rows = dst.valid[0]
    mask = tmp._replace(valid=(rows, tmp.valid[1]))
    scratch = tmp._replace(
        name=f"{tmp.name}_sel",
        start=tmp.start + tmp.offset_of(rows, 0),
        shape=(1, BLOCK_BYTES),
        valid=(1, BLOCK_BYTES),
        parent_end=tmp.start + tmp.size,
    )
    yield TMUL, TMUL.pack(dst, x, slope)
    yield PIPE_BARRIER, PIPE_BARRIER.pack(Pipe.V)
    yield TCMPS, TCMPS.pack(mask, x, Scalar(x.dtype, np.zeros((), x.dtype.numpy)), CmpMode.GT)
    yield PIPE_BARRIER, PIPE_BARRIER.pack(Pipe.V)
    yield TSUBVIEW, TSUBVIEW.pack(scratch, tmp, rows, 0)
    yield TSEL, TSEL.pack(dst, mask, x, dst, scratch)


LOWERINGS = {TPRELU: prelu}
