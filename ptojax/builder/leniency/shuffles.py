"""What a chip lets pass in gathering, sorting, merging, splitting and padding."""

from ptojax.builder.leniency.concession import Concession, Warn, using
from ptojax.errors import dims
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.tile.limits.kinds import AssertedShapes
from ptojax.isa.tile.moves import TMOV_SCALES
from ptojax.isa.tile.shuffle import (
    TDEINTERLEAVE,
    TDEINTERLEAVE_ONE,
    TFILLPAD,
    TFILLPAD_INPLACE,
)
from ptojax.isa.tile.sort import RECORD_BYTES, RUN, TMRGSORT, TMRGSORT_LISTS, TSORT32
from ptojax.targets import Target


def in_whole_units(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """The vendor's code divides to count runs, groups, records and pairs, so it leaves out a remainder."""
    for name, (unit, rule) in _units(op, o).items():
        tile = getattr(o, name)
        if tile is not None and unit > 0 and (rest := tile.valid[1] % unit):
            o = o._replace(**{name: tile._replace(valid=(tile.valid[0], tile.valid[1] - rest))})
            fault = f"{name} has {tile.valid[1]} valid columns, not a multiple of {unit}"
            warn("constraint", f"{fault}; the last {rest} are left out [rule {rule}]")
    return o


def _units(op: Instruction, o: Operands) -> dict[str, tuple[int, str]]:
    """For each operand, the columns that go together, and the rule that says so."""
    if op is TSORT32 and o.tmp is None:
        return {"src": (RUN, "whole-runs")}
    if op is TMRGSORT:
        return {"src": (4 * o.block_len, "block-length")}
    if op is TMRGSORT_LISTS:
        return {f"src{number}": (RECORD_BYTES // o.dst.dtype.size, "lists") for number in range(4)}
    if op is TDEINTERLEAVE or op is TDEINTERLEAVE_ONE:
        return {"dst1" if op is TDEINTERLEAVE else "src": (2, "even-columns")}
    return {}


def indexing_each_row(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """Of the valid shape of TSORT32's indices, a chip asks only whether it has one row."""
    if op is not TSORT32 or o.idx.valid[0] in (1, rows := o.src.valid[0]) or rows > o.idx.shape[0]:
        return o
    warn("constraint", f"idx has {o.idx.valid[0]} valid rows, but {rows} are used [rule index-rows]")
    return o._replace(idx=o.idx._replace(valid=(rows, o.idx.valid[1])))


def as_asserted(target: Target) -> Concession:
    """Gives tiles the valid shapes that only a debug build for `target` asks for."""

    def concede(op: Instruction, o: Operands, warn: Warn) -> Operands:
        for rule in op.rules:
            if isinstance(rule.broken, AssertedShapes) and target in rule.targets:
                o = using(rule.broken.wanted(o), o, warn)
        return o

    return concede


def padding_only(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """To pad in place, a chip takes from src only its valid shape, and in mat memory not even that."""
    if op is TFILLPAD and o.dst.memory.space == o.src.memory.space == "mat":
        if o.dst.region() != o.src.region():
            warn("constraint", "in mat memory dst and src should be one tile; dst is only padded [rule in-place]")
            return o._replace(src=o.dst)
        return o
    if op is not TFILLPAD_INPLACE or o.dst.memory.is_private or o.dst.memory != o.src.memory:
        return o
    if o.dst.start != o.src.start:
        fault = f"dst at {o.dst.start:#x} and src at {o.src.start:#x} should have one address"
        warn("constraint", f"{fault}; dst is only padded [rule in-place]")
        return o._replace(src=o.src._replace(start=o.dst.start))
    return o


def regrouping_all(op: Instruction, o: Operands, warn: Warn) -> Operands:
    """A chip moves all the valid exponents of groups along axis 0, and takes from dst only its address."""
    if op is not TMOV_SCALES or o.grp_axis or o.src.shape[0] == 1 or o.dst.valid == (valid := o.src.valid[::-1]):
        return o
    warn("constraint", f"the valid shape of dst is {dims(o.dst.valid)}, but it is filled as {dims(valid)} [rule fits]")
    end = o.dst.parent_end or o.dst.start + o.dst.size
    return o._replace(dst=o.dst._replace(shape=valid, valid=valid, parent_end=end))
