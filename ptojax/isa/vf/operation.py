"""The record that defines a `vf` operation, once, for the PyPTO Pro front end and the pure functions."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any, Literal, get_args

from ptojax.errors import PtoError, listing
from ptojax.isa.vf.builder import AddressRegister, Builder, Pointer, UnalignRegister
from ptojax.isa.vf.enums import MergeMode
from ptojax.isa.vf.integers import Expr
from ptojax.isa.vf.record import Mask, Register
from ptojax.numerics.dtypes import I32, I64, DType, mismatch_hint
from ptojax.targets import Target

Extra = Literal["dst", "src_dtype", "at", "vec_mask"]

_NOUNS: dict[type, str] = {
    Register: "a register",
    Mask: "a mask",
    Pointer: "a tile",
    AddressRegister: "an address register",
    UnalignRegister: "an unalign register",
    DType: "a data type",
    bool: "True or False",
    int: "an integer",
    Expr: "an integer",
    float: "a float",
    tuple: "a list",
}


def lacks_registers(target: Target) -> str | None:
    return None if target.has_registers else "vector registers and vf operations are Ascend 950 only; use target a5"


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    summary: str
    build: Callable[..., Any]
    """Takes a `Builder` and the operands, and emits instructions. Its annotations say what each operand may be."""
    is_lanewise: bool = False
    extras: tuple[Extra, ...] = ()
    """Keywords that only the pure function has, for what a kernel would know from its context."""
    may_merge: bool = False

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.Signature(list(inspect.signature(self.build).parameters.values())[1:])

    @cached_property
    def kinds(self) -> dict[str, tuple[Any, ...]]:
        return {name: get_args(x.annotation) or (x.annotation,) for name, x in self.signature.parameters.items()}

    def __call__(self, vf: Builder, /, *args: Any, **kwargs: Any) -> Any:
        try:
            if "preg" in kwargs:  # the API pages' name for it
                kwargs["mask"] = kwargs.pop("preg")
            stated = None if "dtype" in self.signature.parameters else kwargs.pop("dtype", None)
            try:
                given = self.signature.bind(*args, **kwargs).arguments
            except TypeError as error:
                raise PtoError(f"{error}; it takes {', '.join(self.signature.parameters) or 'nothing'}") from None
            result = self.build(vf, **{name: x for name, x in given.items() if self._is_given(name, x)})
            made = {x.dtype for x in (result if isinstance(result, tuple) else [result]) if isinstance(x, Register)}
            if stated is not None and made - {stated}:
                raise PtoError(f"dtype is {stated}, but the result is {made.pop()}")
            return result
        except PtoError as error:
            raise PtoError(f"vf.{self.name}: {error._message}", *error._sources) from None

    def _is_given(self, name: str, value: Any) -> bool:
        """False for a None that stands for the default. Raises if `value` is of the wrong kind."""
        if value is None and self.signature.parameters[name].default is not inspect.Parameter.empty:
            return False
        kinds = self.kinds[name]
        if not isinstance(value, kinds):
            nouns = [
                _NOUNS.get(kind) or f"a pl.{kind.__name__}"
                for kind in kinds
                if kind in _NOUNS or issubclass(kind, Enum)
            ]
            raise PtoError(f"{name} must be {listing(dict.fromkeys(nouns))}, not {describe(value)}")
        if value is MergeMode.MERGING and not self.may_merge:
            raise PtoError("it supports only MergeMode.ZEROING, not MERGING")
        return True


def describe(value: Any) -> str:
    if isinstance(value, Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, int | float | str | None | DType):
        return repr(value)
    return _NOUNS.get(type(value)) or getattr(type(value), "noun", f"a {type(value).__name__}")


def operation(
    *extras: Extra, lanewise: bool = False, may_merge: bool = False
) -> Callable[[Callable[..., Any]], Operation]:
    """Makes the record from a function's name and docstring."""
    return lambda build: Operation(build.__name__, inspect.getdoc(build) or "", build, lanewise, extras, may_merge)


def one_type(types: tuple[DType, ...], **registers: Register | Pointer) -> DType:
    """The type that all of `registers` have, which must be among `types`."""
    (first, dtype), *others = ((name, register.dtype) for name, register in registers.items())
    for name, other in others:
        if other is not dtype:
            raise PtoError(
                f"{name} is {other} but {first} is {dtype}; they must have one type{mismatch_hint(dtype, other)}"
            )
    return among(types, first, dtype)


def among(types: tuple[DType, ...], name: str, dtype: DType) -> DType:
    if dtype not in types:
        hint = mismatch_hint(I64, I32) if dtype is I32 and I64 in types else ""
        raise PtoError(f"{name} must be {listing(types)}, not {dtype}{hint}")
    return dtype
