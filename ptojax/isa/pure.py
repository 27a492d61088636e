"""Private. Turns an instruction's record into a pure function of arrays, which checks what it is given."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

from ptojax.errors import PtoError, dims
from ptojax.isa.operands import Scalar, ceil_div
from ptojax.isa.record import Instruction, Operand
from ptojax.isa.steps import Mode, bind, jitted
from ptojax.numerics.bits import Value, reinterpret
from ptojax.numerics.dtypes import U8, DType, find_dtype
from ptojax.numerics.host import as_array, as_shape, element_type, flushes, in_form_of, to_scalar, to_value
from ptojax.targets import DEFAULT, find_target

_OPTIONS = [
    Parameter("target", Parameter.KEYWORD_ONLY, default=DEFAULT.name),
    Parameter("subnormals", Parameter.KEYWORD_ONLY, default="keep"),
]


def publish(name: str, doc: str, parameters: list[Parameter], apply: Callable[..., Any]) -> Callable[..., Any]:
    """A function with this signature, plus `target` and `subnormals`, that calls `apply(arguments, mode)`."""
    signature = Signature([*parameters, *_OPTIONS])

    def function(*args: Any, **kwargs: Any) -> Any:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise PtoError(f"{name}{signature}: {error}") from None
        bound.apply_defaults()
        given = bound.arguments
        return apply(given, Mode(find_target(given["target"]), flushes(given["subnormals"])))

    function.__name__, function.__qualname__, function.__doc__ = name, name, doc
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def one_shape(name: str, arrays: dict[str, Any]) -> tuple[int, ...]:
    (first, array), *others = arrays.items()
    for other, given in others:
        if given.shape != array.shape:
            shapes = f"{other} is {dims(given.shape)} but {first} is {dims(array.shape)}"
            raise PtoError(f"{name}: {shapes}; they must have one shape")
    shape: tuple[int, ...] = array.shape
    return shape


def pure_function(op: Instruction) -> Callable[..., Any]:
    inputs = [operand for operand in op.operands if operand.role == "in"]
    attributes = [operand for operand in op.operands if operand.role == "attribute"]
    has_arrays = any(operand.kind in ("tile", "window") for operand in inputs)
    has_masks = any(operand.kind == "mask" for operand in op.operands)
    names = [operand.name for operand in inputs + attributes] + ([] if has_arrays else ["shape", "dtype"])

    def apply(given: dict[str, Any], mode: Mode) -> Any:
        arrays = {o.name: as_array(o.name, given[o.name]) for o in inputs if o.kind in ("tile", "window")}
        types = {name: element_type(name, array) for name, array in arrays.items()}
        dtype = next(iter(types.values())) if arrays else find_dtype(given["dtype"])
        shape = one_shape(op.name, arrays) if arrays else as_shape(given["shape"])
        if has_masks and not shape:
            raise PtoError(f"{op.name}: a mask packs the last axis, so its arrays need at least one")

        described: dict[str, Any] = {o.name: Scalar(types.get(o.name, dtype), None) for o in inputs}
        described |= {o.name: o.choose(given[o.name], op.name) for o in attributes}
        operands = op.pack(*(described.get(operand.name) for operand in op.operands))
        for _, fault in op.broken_rules(operands, mode.target, on_arrays=True):
            raise PtoError(fault)

        values = [_value(operand, given[operand.name], dtype, shape) for operand in inputs]
        function = op.function(operands, mode)
        result = jitted(function if arrays else bind(function, shape=shape))(*values)
        return in_form_of(next(iter(arrays.values()), None), result)

    parameters = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    return publish(op.name.lower(), op.summary, parameters, apply)


def _value(operand: Operand, given: Any, dtype: DType, shape: tuple[int, ...]) -> Value:
    if operand.kind == "mask":
        return _packed(operand.name, given, shape)
    return to_value(given if operand.kind in ("tile", "window") else to_scalar(operand.name, given, dtype))


def _packed(name: str, given: Any, shape: tuple[int, ...]) -> Value:
    """The bytes of a packed mask for arrays of `shape`."""
    mask = as_array(name, given)
    needed = (*shape[:-1], ceil_div(shape[-1], 8))
    has_the_rows = len(mask.shape) == len(shape) and mask.shape[:-1] == shape[:-1]
    if mask.dtype.kind in "iu" and has_the_rows and mask.shape[-1] * mask.dtype.itemsize >= needed[-1]:
        return reinterpret(to_value(mask), U8)
    raise PtoError(
        f"{name} must be packed bits as tcmps returns them, {dims(needed)} of u8 or wider,"
        f" not {dims(mask.shape)} of {mask.dtype}"
    )
