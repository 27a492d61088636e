"""The least loop body that uses a register operation: it loads the operands and stores the results."""

import inspect
from collections.abc import Iterator
from enum import Enum
from functools import cache
from itertools import product
from typing import Any

from ptojax.cost.registers import Body, body_of
from ptojax.errors import PtoError, SourceLine
from ptojax.isa.operands import TileRef
from ptojax.isa.regions import Memory
from ptojax.isa.vf.builder import Builder, Pointer, UnalignRegister
from ptojax.isa.vf.call import VF, vf_operands
from ptojax.isa.vf.operation import Operation
from ptojax.isa.vf.ops.loads import load_align
from ptojax.isa.vf.ops.masks import create_mask
from ptojax.isa.vf.ops.stores import store_align
from ptojax.isa.vf.record import Mask, Register, lanes
from ptojax.numerics.dtypes import U16, UNSIGNED, DType
from ptojax.targets import A5
from ptojax_lowering import parts_of

_LINE = SourceLine(__file__, 0)


@cache
def operation_body(operation: Operation, dtype: DType, dst_dtype: DType | None) -> Body:
    """It tries each way to give the operands, as an annotation does not say which of its kinds an operation wants."""
    parameters = operation.signature.parameters.values()
    wanted = [x.name for x in parameters if x.default is inspect.Parameter.empty or x.name in ("dtype", "mask")]
    faults = []
    for reads_target, *kinds in product((False, True), *(_kinds(operation, name) for name in wanted)):
        try:
            return _body(operation, dict(zip(wanted, kinds, strict=True)), reads_target, dtype, dst_dtype or dtype)
        except PtoError as error:
            faults.append(error._message)
    raise PtoError(faults[0])


def _kinds(operation: Operation, name: str) -> Iterator[Any]:
    for kind in operation.kinds[name]:
        if kind in (Register, Mask, Pointer, DType, int, UnalignRegister, type(None)):
            yield from (kind, "indices") if kind is Register else (kind,)
        elif isinstance(kind, type) and issubclass(kind, Enum):
            yield next(iter(kind))


def _body(operation: Operation, kinds: dict[str, Any], reads_target: bool, dtype: DType, dst_dtype: DType) -> Body:
    vf = Builder(_LINE)
    vf.special = lambda: _tile(UNSIGNED[4])
    mask = create_mask(vf, dtype=dtype)
    made: dict[Any, Any] = {
        Register: lambda: load_align(vf, _tile(dtype)),
        "indices": lambda: load_align(vf, _tile(U16 if dtype.size == 1 else UNSIGNED[dtype.size])),
        Mask: lambda: mask,
        Pointer: lambda: _tile(dtype),
        DType: lambda: dst_dtype,
        int: lambda: 1,
        UnalignRegister: lambda: UnalignRegister("dst" in operation.kinds, is_primed=True),
        type(None): lambda: None,
    }
    operands = {name: made[kind]() if kind in made else kind for name, kind in kinds.items()}
    if reads_target:
        vf.targets = [load_align(vf, _tile(dst_dtype)).name]
    results = operation(vf, **operands)
    vf.targets = ()
    for result in results if isinstance(results, tuple) else [results]:
        if isinstance(result, Register):
            store_align(vf, _tile(result.dtype), result, mask)
    shape = 1, lanes(dtype)
    call = vf_operands(vf, {"tile": TileRef("tile", Memory("vec"), 0, dtype, shape, "row_major", shape)})
    ((_, lowered),) = parts_of(VF, call, _LINE, A5)
    return body_of(lowered.program)


def _tile(dtype: DType) -> Pointer:
    return Pointer("tile", dtype, None)
