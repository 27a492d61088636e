"""Private. Turns a register operation's record into a pure function of arrays, which checks what it is given."""

from collections.abc import Callable
from inspect import Parameter
from typing import Any

from ptojax.errors import PtoError
from ptojax.isa.pure import jitted, one_shape, publish
from ptojax.isa.steps import Mode, bind
from ptojax.isa.vf.record import RegOp, lacks_registers
from ptojax.numerics.dtypes import I32, I64, mismatch_hint
from ptojax.numerics.host import as_array, element_type, in_form_of, to_value


def pure_function(op: RegOp) -> Callable[..., Any]:
    def apply(given: dict[str, Any], mode: Mode) -> Any:
        title = f"vf.{op.name} on {mode.target}"
        if fault := lacks_registers(mode.target):
            raise PtoError(f"{title}: {fault}")
        arrays = {name: as_array(name, given[name]) for name in op.operands}
        one_shape(title, arrays)
        first = next(iter(arrays))
        dtype = element_type(first, arrays[first])
        for name, kind in op.operands.items():
            if kind == "mask" and arrays[name].dtype != bool:
                raise PtoError(f"{title}: {name} must be one bool per lane, not {arrays[name].dtype}")
            if kind == "register" and (other := element_type(name, arrays[name])) is not dtype:
                raise PtoError(f"{title}: {name} is {other} but {first} is {dtype}{mismatch_hint(dtype, other)}")
        if fault := op.type_fault(dtype):
            raise PtoError(f"{title}: {fault}{mismatch_hint(I64, I32) if dtype is I32 else ''}")
        function = jitted(bind(op.meaning, dtype=dtype, flush=mode.flush))
        return in_form_of(arrays[first], function(*map(to_value, arrays.values())))

    parameters = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in op.operands]
    return publish(op.name, op.summary, parameters, apply)
