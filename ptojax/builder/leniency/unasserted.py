"""What even a debug build lets pass, as the vendor's code never asks. A strict launch concedes these too."""

from collections.abc import Callable, Mapping

from ptojax.builder.leniency.concession import Concession, Warn, using
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.regions import Pair
from ptojax.isa.tile.arithmetic import TMAXS, TMINS, TMULS
from ptojax.isa.tile.compare import TCMP
from ptojax.isa.tile.expand import TCOLEXPAND
from ptojax.isa.tile.gather import TGATHERB
from ptojax.isa.tile.moves import TMOV
from ptojax.isa.tile.shuffle import TFILLPAD, TFILLPAD_EXPAND, TFILLPAD_INPLACE, TTRANS
from ptojax.isa.tile.unary import TNEG
from ptojax.numerics.dtypes import I32, U32
from ptojax.targets import Target, by_target


def _copying_bits(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """To pad or transpose, the manual asks only for types of one size."""
    is_other = o.src.dtype is not o.dst.dtype and o.src.dtype.bits == o.dst.dtype.bits
    return o._replace(src=o.src._replace(dtype=o.dst.dtype)) if is_other else o


def _gathering_bytes(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """To gather blocks, it asks not even that."""
    if o.offset.dtype is I32:
        o = o._replace(offset=o.offset._replace(dtype=U32))
    if o.src.dtype is not o.dst.dtype and o.src.layout == "row_major" and o.dst.dtype.bits > 4:
        shape = o.src.shape[0], o.src.pitch // o.dst.dtype.size
        o = o._replace(src=o.src._replace(dtype=o.dst.dtype, shape=shape, valid=shape))
    return o


def _moving_bits(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """Within vec memory, TMOV copies bytes whatever their types."""
    if o.src.memory.space != "vec" or o.dst.memory.space != "vec" or (copying := _copying_bits(op, o, warn)) is o:
        return o
    warn("constraint", f"dst is {o.dst.dtype} but src is {o.src.dtype}, and the bits are copied [rule element-type]")
    return copying


def _taking(valids: Callable[[Operands], Mapping[str, Pair]]) -> Concession:
    return lambda op, o, warn: using(valids(o), o, warn, "the manual forbids that, though no build checks it")


_EVERYWHERE: dict[Instruction, Concession] = {
    **dict.fromkeys((TFILLPAD, TFILLPAD_INPLACE, TFILLPAD_EXPAND, TTRANS), _copying_bits),
    TGATHERB: _gathering_bytes,
    TMOV: _moving_bits,
}
_ROWS_OF_DST = _taking(lambda o: {"src": o.dst.valid} if o.src.valid[1] == o.dst.valid[1] else {})
UNASSERTED: dict[Target, dict[Instruction, Concession]] = by_target(
    a2a3={**_EVERYWHERE, TCOLEXPAND: _taking(lambda o: {"src": (o.src.valid[0], o.dst.valid[1])})},
    a5={
        **_EVERYWHERE,
        **dict.fromkeys((TMULS, TMAXS, TMINS, TNEG), _ROWS_OF_DST),
        TCMP: _taking(lambda o: {"src1": o.src0.valid, "dst": (o.src0.valid[0], o.dst.valid[1])}),
    },
    cpu_sim=_EVERYWHERE,
)
