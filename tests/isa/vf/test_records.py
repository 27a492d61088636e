"""Every register instruction that can be emitted has one record, and that record is complete."""

import gc
from contextlib import suppress
from enum import Enum
from functools import cache
from itertools import product
from typing import get_args

import pytest

from ptojax.cost.registers import body_of
from ptojax.cost.rules import specimen
from ptojax.errors import PtoError, SourceLine
from ptojax.isa.operands import TileRef
from ptojax.isa.regions import Memory
from ptojax.isa.vf.builder import UNDEFINED, Builder, Pointer, UnalignRegister
from ptojax.isa.vf.call import SHOW, VF, vf_operands
from ptojax.isa.vf.flow import ByteGraph, Flow
from ptojax.isa.vf.ops import OPERATIONS
from ptojax.isa.vf.ops.loads import load_align
from ptojax.isa.vf.ops.masks import create_mask
from ptojax.isa.vf.program import Program
from ptojax.isa.vf.record import CostClass, Mask, Number, RegInstruction, Register, Span
from ptojax.isa.vf.vpto import SPELLINGS
from ptojax.isa.vf.vpto.spelling import Address, Use
from ptojax.numerics.dtypes import F16, F32, I32, I64, U16, U32, DType
from ptojax_lowering import a5

LINE = SourceLine(__file__, 0)
TYPES = (F32, F16), (U32, U16), (U16, U32), (U32, U32), (I64, I64)
"""Of the registers, and of a `dtype` operand."""


def tile(dtype):
    return TileRef("tile", Memory("vec"), 0, dtype, (8, 64), "row_major", (8, 64))


def choices(operation, name):
    """The kinds of operand to try. Most options choose no other instruction, so only their first values are tried."""
    for kind in operation.kinds[name]:
        if kind in (Register, Mask, Pointer, DType, UnalignRegister, int, type(None)):
            yield kind
        elif kind is bool:
            yield from (False, True) if name == "datablock" else (False,)
        elif issubclass(kind, Enum):
            yield from list(kind)[: 1 if name in ("dist", "layout", "saturate") else 2]


def calls_of(operation):
    names = list(operation.signature.parameters)
    for (dtype, other), has_target, *kinds in product(TYPES, (0, 1), *(choices(operation, name) for name in names)):
        vf = Builder(LINE)
        vf.special = lambda: Pointer("tile", I32, None)
        pointer = Pointer("tile", dtype, None)
        values = {Register: load_align(vf, pointer), Mask: create_mask(vf), Pointer: pointer, DType: other, int: 0}
        values |= {UnalignRegister: UnalignRegister("store" in operation.name, is_primed=True), type(None): None}
        vf.targets = [values[Mask if operation is load_align else Register].name] * has_target
        with suppress(PtoError):
            operation(vf, **{name: values.get(kind, kind) for name, kind in zip(names, kinds, strict=True)})
            yield vf_operands(vf, {"tile": tile(dtype)})


def lowered_calls():
    for (op, lowering), dtype in product(a5.LOWERINGS.items(), (F32, I32, I64)):
        if op is not VF:
            with suppress(PtoError):
                yield from (operands for part, operands in lowering(specimen(op, {}, dtype), LINE) if part is VF)
    for call in calls_of(OPERATIONS["abs_sub"]):
        yield from (operands for _, operands in a5.LOWERINGS[VF](call, LINE))


def assembly_calls():
    """Of the instructions that only assembly can name."""
    vf = Builder(LINE)
    vf.special = lambda: Pointer("tile", I32, None)
    x, mask = load_align(vf, Pointer("tile", U16, None)), create_mask(vf, dtype=U16)
    for name in ("vcbmax", "vcbmin", "vcadd"):
        SPELLINGS.read(Use(vf, name, [U32]), [x, mask], {})
    SPELLINGS.read(Use(vf, "sprsti", []), ["AR", Address("tile", I32), 0], {})
    yield vf_operands(vf, {"tile": tile(U16)})


@cache
def emitted():
    """For each record, a use of it."""
    calls = [*(call for operation in OPERATIONS.values() for call in calls_of(operation)), *lowered_calls()]
    calls += assembly_calls()
    return {instr.op: instr for call in calls for instr in call.program.instructions}


def test_every_record_is_emitted_and_has_a_mnemonic_of_its_own():
    records = {x for x in gc.get_objects() if type(x) is RegInstruction}
    assert records == {*emitted(), SHOW} and len({op.mnemonic for op in records}) == len(records)


def test_every_instruction_says_where_each_byte_of_its_registers_comes_from():
    for op, instr in emitted().items():
        graph = ByteGraph()
        sizes = [x.size if isinstance(x, Span) else 256 for x in instr.arguments]
        given = [1 if isinstance(x, Number) else graph.leaves(n) for x, n in zip(instr.arguments, sizes, strict=True)]
        results = op.flow(Flow(graph, instr), *given, **dict(instr.function.keywords))
        shapes = [x.shape for x in (results if isinstance(results, list) else [results]) if not isinstance(x, tuple)]
        registers = [x for x in instr.results if isinstance(x, Register | Mask) and op is not UNDEFINED]
        assert shapes == [(256,)] * len(registers), op


def test_every_instruction_of_the_chip_keeps_a_port_busy():
    for op, instr in emitted().items():
        ports = body_of(Program(("tile",), (), (), (instr,))).ports
        is_busy = any(count for work in ports for terms in work.bounds for count in terms.values())
        assert op.cost_class in get_args(CostClass) and is_busy == (op.mnemonic not in ("bitcast", "undefined")), op


def test_every_instruction_of_the_chip_can_be_printed():
    assert {op.mnemonic for op in emitted()} - SPELLINGS.writers.keys() <= {"bitcast", "undefined"}


@pytest.mark.parametrize("missing", ["meaning", "flow", "cost_class"])
def test_no_part_of_a_record_has_a_default(missing):
    parts = {name: getattr(SHOW, name) for name in ("mnemonic", "meaning", "flow", "cost_class")}
    del parts[missing]
    with pytest.raises(TypeError, match=missing):
        RegInstruction(**parts)
