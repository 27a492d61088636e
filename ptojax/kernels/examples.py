"""A legal use of each form of each instruction, derived from its record. Sweeps run these, and tests break them."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple, cast

from jax import ShapeDtypeStruct

from ptojax.builder.tiles import usual_layout
from ptojax.errors import PtoError
from ptojax.frontends.python import INTRINSICS, kernel
from ptojax.isa.forms import parameters, read_attribute
from ptojax.isa.hints import Location
from ptojax.isa.operands import TRANSPOSED
from ptojax.isa.record import REQUIRED, Instruction, Operand, Operands, Signature
from ptojax.isa.regions import Pair, ceil_div, round_up
from ptojax.isa.sizes import WHOLE
from ptojax.isa.tile import FORMS
from ptojax.isa.tile.sync import SET_FLAG, WAIT_FLAG
from ptojax.kernels.single import TileSpec, WindowSpec, body_around, packed_axis
from ptojax.launch.kernel import Kernel
from ptojax.numerics.dtypes import F32, U8, DType, find_dtype
from ptojax.targets import BLOCK_BYTES, FRACTAL_ROWS, Target

_VALID, _SHAPE, _SCRATCH = (13, 61), (16, 64), (32, 256)
"""Both valid sizes leave a tail."""
_WALK = {"filter": (3, 3), "padding": (1, 1, 1, 1)}


class Example(NamedTuple):
    op: Instruction
    target: Target
    operands: Mapping[str, Any]
    """As `body_around` takes them. One that is left out is None."""
    attributes: Mapping[str, Any]

    def issue(self, **tensors: Any) -> None:
        """Within a kernel. The tensors are those of `body_around`."""
        if self.op is WAIT_FLAG:
            INTRINSICS[SET_FLAG.name](**self.attributes)
        body_around(self.op.name, self.operands, self.attributes)(**tensors)

    @property
    def kernel(self) -> Kernel:
        return kernel(self.issue).on(self.target.name)

    @property
    def windows(self) -> dict[str, ShapeDtypeStruct]:
        """The tensors that the kernel cannot do without."""
        return {name: tensor_for(spec) for name, spec in self.operands.items() if isinstance(spec, WindowSpec)}

    def recorded(self) -> Operands:
        """The operands as the instruction gets them. Raises if the use is not legal."""
        trace = self.kernel.trace(**self.windows)
        for finding in trace.findings:
            raise PtoError(finding._message)
        if trace.instrs[-1].op is not self.op:
            raise PtoError(f"these operands select {form_name(trace.instrs[-1].op)}")
        return trace.instrs[-1].operands


def form_name(op: Instruction) -> str:
    """`TADD`, or where a name has several forms, `TDIVS.2`."""
    forms = FORMS[op.name]
    return op.name if len(forms) == 1 else f"{op}.{forms.index(op) + 1}"


def signatures_of(op: Instruction, target: Target) -> tuple[Signature, ...]:
    """Where a record lists no types, any will do."""
    if op.types is None:
        return ((F32,) * len(op.letters),)
    return tuple(dict.fromkeys(signature[: len(op.letters)] for signature in op.types[target]))


def tensor_for(spec: TileSpec | WindowSpec, shape: tuple[int, ...] | None = None) -> ShapeDtypeStruct:
    """The array that holds all of an operand, or `shape` of it. Two 4-bit elements share a byte."""
    sizes = list(shape or spec.shape)
    if spec.dtype.bits == 4:
        axis = packed_axis(spec)
        sizes[axis] = ceil_div(sizes[axis], 2)
    return ShapeDtypeStruct(tuple(sizes), spec.dtype.numpy)


def example(op: Instruction, target: Target, signature: Signature) -> Example:
    """Some types need other attributes than the record's example has, or fewer operands, so two may change."""
    faults = []
    for count in range(3):
        for changes in combinations(_changes(op), count):
            candidate = _derived(op, target, signature, {**op.example, **dict(changes)})
            try:
                candidate.recorded()
            except PtoError as error:
                faults.append(error._message)
            else:
                return candidate
    raise PtoError(faults[0])


def _changes(op: Instruction) -> Iterator[tuple[str, Any]]:
    for operand in parameters(op):
        if operand.role != "attribute" and operand.default is None:
            yield operand.name, None
        elif isinstance(operand.kind, type):
            yield from ((operand.name, member) for member in operand.kind)  # type: ignore[attr-defined]


def _derived(op: Instruction, target: Target, signature: Signature, hints: Mapping[str, Any]) -> Example:
    letters: dict[Any, DType] = dict(zip(op.letters, signature, strict=True))
    settable = [x for x in parameters(op) if x.role == "attribute"]
    attributes = {x.name: read_attribute(x, hints.get(x.name, x.default), op.name) for x in settable}
    known = {x.name: x.default for x in op.attributes if x.default is not REQUIRED} | dict(hints) | attributes
    types = {x.name: letters.get(x.type, x.type) for x in op.typed}
    known["itemsize"] = find_dtype(types[op.typed[0].name]).size if op.typed else 1
    for operand in (*op.sources, *op.results):
        for axis, size in enumerate(operand.extent or ()):
            if size.formula is None and size is not WHOLE and size.text not in known:
                known[size.text] = size.otherwise(known) if size.otherwise else _VALID[axis]

    operands: dict[str, Any] = {}
    for operand in (x for x in parameters(op) if x not in settable):
        hint = hints.get(operand.name, {})
        if not isinstance(hint, Mapping):
            operands[operand.name] = hint
        elif not operand.is_place:
            operands[operand.name] = (1,) * hint["shape"][0] if operand.kind == "words" else 1
        else:
            usual = U8 if operand.kind == "mask" else next(iter(types.values()), F32)
            dtype = find_dtype(types.get(operand.name) or hint.get("dtype", usual))
            operands[operand.name] = _place(operand, dtype, hint, known, target)
    return Example(op, target, operands, attributes)


def _place(
    operand: Operand, dtype: DType, hint: Mapping[str, Any], known: Mapping[str, Any], target: Target
) -> TileSpec | WindowSpec:
    if operand.kind == "image":
        sizes = hint.get("shape", (1, 2, 6, 7, BLOCK_BYTES // dtype.size))
        return TileSpec(sizes, dtype, loc=cast(Location, operand.spaces[0]), walk=hint.get("walk", _WALK))
    whole = hint.get("shape", _SCRATCH if operand.role == "tmp" else _SHAPE)
    if operand.extent is None:
        rows, columns = whole if operand.role == "tmp" or "shape" in hint else _VALID
    else:
        rows, columns = (whole[axis] if size is WHOLE else size.of(known) for axis, size in enumerate(operand.extent))
    valid = hint.get("valid", (rows, columns))
    if operand.kind == "window":
        packed = valid[0], ceil_div(valid[1], 2) if dtype.bits == 4 else valid[1]
        return WindowSpec(hint.get("shape", _rounded(valid, "row_major", dtype)), dtype, packed)
    loc = hint.get("loc", next(iter(operand.spaces), "vec"))
    layout = hint.get("layout", next(iter(operand.layouts), None)) or usual_layout(loc, valid, target)
    shape = hint.get("shape", whole if operand.extent is None else _rounded(valid, layout, dtype))
    return TileSpec(shape, dtype, valid, loc, layout, hint.get("pad"))


def _rounded(valid: Pair, layout: str, dtype: DType) -> Pair:
    """The least shape that is whole blocks in every type. A single stored row stays one."""
    order = -1 if layout in TRANSPOSED else 1
    outer, inner = valid[::order]
    stored = 1 if outer == 1 else round_up(outer, FRACTAL_ROWS), round_up(inner, 64 if dtype.bits == 4 else 32)
    return stored if order == 1 else (stored[1], stored[0])
