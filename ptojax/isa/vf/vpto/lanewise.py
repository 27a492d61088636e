"""Arithmetic, logic, comparison and selection."""

from ptojax.errors import PtoError
from ptojax.isa.vf.builder import Numeric
from ptojax.isa.vf.enums import DuplicatePos, MergeMode
from ptojax.isa.vf.operation import Operation, one_type
from ptojax.isa.vf.ops import arithmetic, logic, shuffles
from ptojax.isa.vf.ops.arithmetic import VADDC, VADDCS, VAXPY, VMADD, VMULA, VSUBC, VSUBCS, lanewise, with_carry
from ptojax.isa.vf.ops.casts import BITCAST
from ptojax.isa.vf.record import Mask, RegInstr, Register, lanes
from ptojax.isa.vf.vpto.spelling import Scalar, Spellings, Statement, Use, as_lane, choice, option, plain, values_of
from ptojax.numerics.dtypes import ALL, FLOATS, I16, INTEGERS, NUMBERS

FAMILY = Spellings()
_UNARY = {
    "vabs": arithmetic.abs_,
    "vneg": arithmetic.neg,
    "vrelu": arithmetic.relu,
    "vnot": logic.not_,
}
_FUNCTIONS = {"vexp": arithmetic.exp, "vln": arithmetic.ln, "vsqrt": arithmetic.sqrt}
_PRECISIONS = {"DEFAULT": False, "HIGH_PRECISION": True}
_BINARY = {
    "vadd": arithmetic.add,
    "vsub": arithmetic.sub,
    "vmul": arithmetic.mul,
    "vmax": arithmetic.max_,
    "vmin": arithmetic.min_,
    "vprelu": arithmetic.prelu,
    "vabsdif": arithmetic.abs_sub,
    "vmull": arithmetic.mull,
    "vand": logic.and_,
    "vor": logic.or_,
    "vxor": logic.xor,
    "vshl": logic.shift_left,
    "vshr": logic.shift_right,
}
_WITH_SCALAR: dict[str, tuple[Operation, Operation]] = {
    "vadds": (arithmetic.adds, arithmetic.add),
    "vsubs": (arithmetic.subs, arithmetic.sub),
    "vmuls": (arithmetic.muls, arithmetic.mul),
    "vmaxs": (arithmetic.maxs, arithmetic.max_),
    "vmins": (arithmetic.mins, arithmetic.min_),
    "vlrelu": (arithmetic.leaky_relu, arithmetic.prelu),
}
"""Also the operation for a scalar that fills a register."""
_RELATIONS = {x.name: x for x in (logic.eq, logic.ne, logic.lt, logic.le, logic.gt, logic.ge)}
_CARRYING = {op.mnemonic: op for op in (VADDC, VSUBC, VADDCS, VSUBCS)}
FAMILY.writes(*_UNARY, *_WITH_SCALAR, "vshls", "vshrs", "vsel", "vmadd", "vmod")(plain)


def _alike(first: Register, other: Register) -> Register:
    """Integers of one width mix, since a type may leave its sign unsaid."""
    is_alike = not first.dtype.is_float and not other.dtype.is_float and first.dtype.size == other.dtype.size
    return other.seen_as(first.dtype) if is_alike else other


def _merging(use: Use, old: Register | None) -> MergeMode:
    """An instruction merges into its own target, so that takes the old value first."""
    if old is None:
        return MergeMode.ZEROING
    use.vf.emit(BITCAST, [old], old.dtype, keeps_lanes=True)
    return MergeMode.MERGING


@FAMILY.reads(*_UNARY)
def _unary(use: Use, src: Register, mask: Mask) -> object:
    return _UNARY[use.name].build(use.vf, src, mask)


@FAMILY.reads(*_FUNCTIONS)
def _function(use: Use, src: Register, mask: Mask, *, precision: str = "DEFAULT") -> object:
    return _FUNCTIONS[use.name].build(use.vf, src, mask, precision=choice("precision", precision, _PRECISIONS))


@FAMILY.reads("vdiv")
def _divide(use: Use, lhs: Register, rhs: Register, mask: Mask, *, precision: str = "DEFAULT") -> object:
    is_precise = choice("precision", precision, _PRECISIONS)
    return arithmetic.div.build(use.vf, lhs, _alike(lhs, rhs), mask, precision=is_precise)


@FAMILY.writes(*_FUNCTIONS, "vdiv")
def _write_with_precision(instr: RegInstr) -> Statement:
    precision = option(instr, "precision")
    return plain(instr)._replace(attributes={"ptojax.precision": precision} if precision else {})


@FAMILY.reads("vmod")
def _remainder(use: Use, lhs: Register, rhs: Register, mask: Mask) -> Register:
    one_type(tuple(x for x in INTEGERS if x.size in (2, 4)), lhs=lhs, rhs=(rhs := _alike(lhs, rhs)))
    return lanewise(use.vf, arithmetic.VMOD, [lhs, rhs], mask)


@FAMILY.reads(*_BINARY)
def _binary(use: Use, lhs: Register, rhs: Register, mask: Mask, *, outs: Register | None = None) -> object:
    operation = _BINARY[use.name]
    if outs and not operation.may_merge:
        raise PtoError("it cannot keep the inactive lanes of another register")
    rhs = rhs if use.name in ("vshl", "vshr") else _alike(lhs, rhs)
    return operation.build(use.vf, lhs, rhs, mask, _merging(use, outs))


@FAMILY.writes(*_BINARY, "abs_sub")
def _write_binary(instr: RegInstr) -> Statement:
    old, *others = operands = values_of(instr)
    name = "vabsdif" if instr.op is arithmetic.WIDE_ABS_SUB else instr.mnemonic
    return Statement(name, others, into=old) if option(instr, "merges") else Statement(name, operands)


@FAMILY.writes("vand", "vor", "vxor", "vnot")
def _write_bitwise(instr: RegInstr) -> Statement:
    """The instruction sees its sources as plain words."""
    *sources, mask = values_of(instr)
    return Statement(instr.mnemonic, [*(x.seen_as(instr.results[0].dtype) for x in sources), mask])


@FAMILY.reads(*_WITH_SCALAR)
def _with_scalar(use: Use, src: Register, scalar: Scalar, mask: Mask) -> object:
    usual, by_register = _WITH_SCALAR[use.name]
    if isinstance(scalar, Register):
        return by_register.build(use.vf, src, _alike(src, scalar), mask)
    return usual.build(use.vf, src, as_lane(scalar, src.dtype), mask)


@FAMILY.reads("vshls", "vshrs")
def _shift_by_scalar(use: Use, src: Register, shift: Scalar, mask: Mask) -> object:
    return _BINARY[use.name[:-1]].build(use.vf, src, as_lane(shift, I16), mask)


@FAMILY.reads("vmula", "vmadd")
def _multiply_add(use: Use, acc: Register, lhs: Register, rhs: Register, mask: Mask) -> Register:
    types = FLOATS if use.name == "vmadd" else tuple(x for x in NUMBERS if x.size > 1)
    one_type(types, acc=acc, lhs=lhs, rhs=rhs)
    op, operands = (VMADD, [acc, lhs, rhs]) if use.name == "vmadd" else (VMULA, [lhs, rhs, acc])
    return lanewise(use.vf, op, operands, mask)


@FAMILY.writes("vmula")
def _write_multiply_add(instr: RegInstr) -> Statement:
    lhs, rhs, acc, mask = values_of(instr)
    return Statement("vmula", [acc, lhs, rhs, mask])


@FAMILY.reads("vaxpy")
def _axpy(use: Use, src: Register, addend: Register, alpha: Scalar, mask: Mask) -> Register:
    dtype = one_type(arithmetic.AXPY_TYPES, src=src, addend=addend)
    if isinstance(alpha, Register):
        return _multiply_add(use._replace(name="vmula"), addend, src, alpha, mask)  # type: ignore[no-any-return]
    return lanewise(use.vf, VAXPY, [src, use.vf.number("alpha", as_lane(alpha, dtype), dtype), addend], mask)


@FAMILY.writes("vaxpy")
def _write_axpy(instr: RegInstr) -> Statement:
    src, alpha, addend, mask = values_of(instr)
    return Statement("vaxpy", [src, addend, alpha, mask])


@FAMILY.reads("vaddc", "vsubc")
def _carry_out(use: Use, lhs: Register, rhs: Register, mask: Mask) -> object:
    return _carrying(use, lhs, rhs, mask)


@FAMILY.reads("vaddcs", "vsubcs")
def _carry_through(use: Use, lhs: Register, rhs: Register, carry: Mask, mask: Mask) -> object:
    return _carrying(use, lhs, rhs, carry, mask)


def _carrying(use: Use, lhs: Register, rhs: Register, *masks: Mask) -> object:
    """The instruction gives its carry first."""
    use.vf.targets = use.vf.targets[::-1]
    return with_carry(use.vf, _CARRYING[use.name], lhs, _alike(lhs, rhs), *masks)[::-1]


@FAMILY.writes(*_CARRYING)
def _write_carrying(instr: RegInstr) -> Statement:
    return plain(instr)._replace(results=instr.results[::-1])


@FAMILY.reads("vcmp", "vcmps")
def _compare(use: Use, lhs: Register, rhs: Scalar, mask: Mask, relation: str) -> object:
    return choice("the relation", relation, _RELATIONS).build(use.vf, lhs, as_lane(rhs, lhs.dtype), mask)


@FAMILY.writes(*(f"{stem}_{name}" for stem in ("vcmp", "vcmps") for name in _RELATIONS))
def _write_comparison(instr: RegInstr) -> Statement:
    name, relation = instr.mnemonic.split("_")
    return Statement(name, [*values_of(instr), relation])


@FAMILY.reads("vsel")
def _select(use: Use, chosen: Register, otherwise: Register, mask: Mask) -> object:
    dtype = one_type(ALL, chosen=chosen, otherwise=(otherwise := _alike(chosen, otherwise)))
    return use.vf.emit(logic.VSEL, [chosen, otherwise, mask.of(dtype)], dtype)


@FAMILY.reads("vmov")
def _move(use: Use, src: Register, mask: Mask | None = None, *, outs: Register | None = None) -> object:
    if (mask is None) != (outs is None):
        raise PtoError("it takes both a mask and into(...), or neither")
    _merging(use, outs)
    return logic.move.build(use.vf, src, mask)


@FAMILY.writes("vmov")
def _write_move(instr: RegInstr) -> Statement:
    src, *merged = values_of(instr)
    return Statement("vmov", [src, *merged[1:]], into=merged[0] if merged else None)


@FAMILY.reads("vbr")
def _broadcast(use: Use, value: Scalar) -> object:
    if isinstance(value, Register):
        return logic.move.build(use.vf, value.seen_as(use.dtype))
    return _fill(use, value)


@FAMILY.reads("vdup")
def _duplicate(use: Use, src: Scalar, mask: Mask, *, position: str = "LOWEST") -> object:
    if isinstance(src, Register):
        return shuffles.full.build(use.vf, src, mask, pos=choice("position", position, DuplicatePos.__members__))
    return _fill(use, src, mask.of(use.dtype))


def _fill(use: Use, value: Numeric, *mask: Mask) -> object:
    number = use.vf.number("value", as_lane(value, use.dtype), use.dtype)
    op = shuffles.VDUP if mask else shuffles.VBR
    return use.vf.emit(op, [number, *mask], use.dtype, lane=None, count=lanes(use.dtype))


@FAMILY.writes("vbr", "vdup")
def _write_fill(instr: RegInstr) -> Statement:
    return plain(instr)._replace(attributes={"position": "HIGHEST"} if option(instr, "lane") == -1 else {})
