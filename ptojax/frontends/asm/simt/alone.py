"""The atomics and functions of threads that a kernel's own code may use too. Its scalar unit performs them at once."""

from functools import partial
from typing import Any

import jax
import numpy as np

from ptojax.builder.calls import writing
from ptojax.errors import PtoError
from ptojax.frontends.asm.frame import Frame, Handler
from ptojax.frontends.asm.scalars import as_element
from ptojax.frontends.asm.simt.arithmetic import names_in, options_of, result_of
from ptojax.frontends.asm.simt.values import element_of
from ptojax.frontends.asm.tree import Name, Op
from ptojax.isa.simt.builder import Builder
from ptojax.isa.simt.ops import OPS
from ptojax.isa.simt.record import ThreadOp, signless
from ptojax.numerics.dtypes import I64, DType
from ptojax.numerics.host import is_traced, to_numpy, to_value


def _applied(record: ThreadOp, frame: Frame, op: Op, dtype: DType, values: list[Any]) -> Any:
    """`values` have `dtype`, and leave out an atomic's offset."""
    result, width = result_of(op)
    if width > 1:
        raise PtoError(f"{op.name} takes vectors only in a SIMT function")
    builder, is_atomic = Builder(op.name, (1,), op.where), record.kind == "atomic"
    operands = [builder.fresh(I64 if is_atomic and not position else dtype) for position in range(record.arity)]
    builder.emit(record.name, *operands, dtype=result, **options_of(record, op, (dtype, result)))
    program = builder.finish().program
    function = program.function(program.instructions[0], flush=False)
    with jax.ensure_compile_time_eval():
        made = function(*(to_value(x.reshape(1)) for x in values))
    if is_traced(made):
        return made[0]
    return to_numpy(made)[0] if result.is_float else int(to_numpy(made)[0])


def _given(frame: Frame, names: list[Name], dtype: DType) -> list[Any]:
    return [as_element(f"%{name.text}", frame.value(name), dtype) for name in names]


def _function(record: ThreadOp, frame: Frame, op: Op) -> Any:
    dtype = element_of([*op.types, None][0])[0]
    return _applied(record, frame, op, dtype, _given(frame, names_in(op, record.arity), dtype))


def _atomic(record: ThreadOp, frame: Frame, op: Op) -> Any:
    pointer, *names = names_in(op, record.arity)
    element = frame.pointer(pointer)
    element, builder = element._replace(dtype=signless(element.dtype)), frame.builder
    old, is_current = None, False
    while not is_current:  # if other cores ran meanwhile, it may have changed
        count = len(builder.recorder.table)
        old = builder.read(element, is_cached=False, is_atomic=True)
        is_current = len(builder.recorder.table) == count + 1
    values = [np.asarray(old, element.dtype.numpy), *_given(frame, names, element.dtype)]
    builder.issue(*writing(element, _applied(record, frame, op, element.dtype, values), False, True))
    return old


HANDLERS: dict[str, Handler] = {
    name.removeprefix("pto."): partial(_atomic if record.kind == "atomic" else _function, record)
    for name, record in OPS.items()
    if name.startswith("pto.") and record.kind in ("own", "atomic")
}
