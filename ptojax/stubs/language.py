"""The stub of `pypto_pro.language`, from the stand-in's own definitions."""

import inspect
from collections.abc import Callable, Iterator
from enum import Enum, EnumType, Flag, IntEnum
from inspect import Parameter, Signature
from types import UnionType
from typing import Any, get_args

import numpy as np

from ptojax.frontends.pypto import language
from ptojax.frontends.pypto.declarations import BOOL, Builtin, Held, Namespace, Ptr, Tensor
from ptojax.frontends.pypto.interpreter import Range
from ptojax.frontends.pypto.memory import PlacedTile, TensorValue, TileGroup
from ptojax.isa.vf.builder import AddressRegister, UnalignRegister
from ptojax.isa.vf.integers import Expr, Runtime
from ptojax.isa.vf.operation import Operation
from ptojax.isa.vf.record import Mask, Register
from ptojax.numerics.dtypes import DType
from ptojax.stubs.syntax import block, docstring, exports, function, signature, typed, union

_PRELUDE = '''\
"""The PyPTO Pro language, as far as ptojax has it."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, Flag, IntEnum
from typing import Any, TypeAlias, TypeVar, overload

from ptojax.frontends.pypto.kernel import PyptoKernel

_Function = TypeVar("_Function", bound=Callable[..., Any])
_anything: Any
MYPY = False  # which mypy alone takes to be true'''
_HELD: tuple[type[Held], ...] = PlacedTile, TileGroup, TensorValue
_REGISTERS = Register, Mask, AddressRegister, UnalignRegister
_TYPES: dict[Any, str] = {
    **{kind: f"_{kind.__name__}" for kind in (*_HELD, *_REGISTERS)},
    **{kind: kind.__name__ for kind in (bool, int, float, str)},
    **dict.fromkeys((Expr, Runtime), "int"),
    **dict.fromkeys((None, type(None)), "None"),
    Range: "Iterator[int]",
    DType: "type[float]",
    tuple: "Sequence[int]",
}
"""A data type is an alias of `int` or `float`, so that it can annotate a scalar."""
_ENUMS = {kind: name for name in reversed(language.__all__) if isinstance(kind := getattr(language, name), EnumType)}
"""The first name under which the language has each."""
_DECORATED = {"jit": ("Callable[..., Any]", "PyptoKernel"), "vector_function": ("_Function", "_Function")}
"""Decorators that work with brackets and without: what each takes, and gives."""


def language_stub() -> str:
    own = [*map(_held, _HELD), *(block(f"class {_TYPES[kind]}") for kind in _REGISTERS)]
    if "Tile" not in language.__all__:  # helpers are annotated with it, though nothing reads that
        own.append(_subscripted("Tile", _TYPES[PlacedTile], "The annotation `Tile[[rows, columns], dtype]`."))
    names = [_declaration(name, getattr(language, name)) for name in language.__all__]
    return "\n\n".join([_PRELUDE, *own, *names, exports(language.__all__)])


def _declaration(name: str, value: Any, decorator: str = "") -> str:
    if isinstance(value, Builtin):
        return function(name, [_after_first(value.function)], inspect.getdoc(value.function), decorator)
    if isinstance(value, Operation):
        return function(name, list(_register_forms(value)), value.summary, decorator)
    if isinstance(value, Namespace):
        members = (_declaration(x, member, "staticmethod") for x, member in vars(value).items() if x[0] != "_")
        return block(f"class {name}", *members)
    if isinstance(value, DType):
        scalar = "bool" if value is BOOL else "float" if value.is_float or value.name[0] in "fh" else "int"
        return f"{name}: TypeAlias = {scalar}\n{docstring(f'The data type {value}.')}"
    if isinstance(value, Enum):
        return f"{name}: {_type(type(value))}"
    if isinstance(value, type) and value.__module__.startswith("ptojax"):
        return _class(name, value)
    if name in _DECORATED:
        return function(name, _decorator_forms(value, *_DECORATED[name]), inspect.getdoc(value))
    return f"{name}: Callable[..., Any]" if callable(value) else f"{name}: Any"


def _class(name: str, kind: type) -> str:
    if issubclass(kind, Enum):
        if name != _type(kind):
            return f"{name} = {_type(kind)}"
        base = next(base for base in (Flag, IntEnum, Enum) if issubclass(kind, base))
        return block(
            f"class {name}({base.__name__})", *(f"{member} = {n}" for n, member in enumerate(kind.__members__))
        )
    if hasattr(kind, "__class_getitem__"):
        return _subscripted(name, _TYPES[TensorValue] if kind in (Tensor, Ptr) else "Any", str(inspect.getdoc(kind)))
    listed = [Parameter("self", Parameter.POSITIONAL_ONLY), *map(_parameter, _parameters(kind))]
    return block(f"class {name}(Any)", function("__init__", [signature(listed, "None")], None))


def _subscripted(name: str, base: str, doc: str) -> str:
    """Its subscripts are no types. mypy lets those pass only after a variable, and pyright only after such a class."""
    declared = block(f"class {name}({base})", docstring(doc), "def __class_getitem__(cls, key: Any) -> Any: ...")
    return "\n".join([block("if MYPY", f"{name} = _anything"), block("else", declared)])


def _held(kind: type[Held]) -> str:
    """It derives from `Any`, as the interpreter gives it operators that its class lacks."""
    members = (
        f"def {name}(self) -> {_after_first(member).return_annotation}: ..."
        if inspect.isfunction(member := getattr(kind, name, None))
        else f"{name}: Any"
        for name in kind.members
    )
    return block(f"class {_TYPES[kind]}(Any)", *members)


def _after_first(implementation: Callable[..., Any]) -> Signature:
    """The first parameter is the core's state, which no kernel passes."""
    made = inspect.signature(implementation).return_annotation
    return signature(map(_parameter, _parameters(implementation)[1:]), _type(made))


def _register_forms(op: Operation) -> Iterator[Signature]:
    """Every operation takes `dtype`, and `preg` as another name for `mask`."""
    listed, made = list(_after_first(op.build).parameters.values()), _after_first(op.build).return_annotation
    if "dtype" not in op.kinds:
        listed.append(typed(Parameter("dtype", Parameter.KEYWORD_ONLY, default=None), _TYPES[DType]))
    yield signature(listed, made)
    if "mask" in op.kinds:
        position = list(op.kinds).index("mask")
        named = [listed[position].replace(name="preg", default=Parameter.empty), *listed[position + 1 :]]
        yield signature([*listed[:position], *(x.replace(kind=Parameter.KEYWORD_ONLY) for x in named)], made)


def _decorator_forms(decorator: Callable[..., Any], takes: str, gives: str) -> list[Signature]:
    decorated, *options = _parameters(decorator)
    options = list(map(_parameter, options))
    bare = signature([typed(decorated.replace(default=Parameter.empty), takes), *options], gives)
    return [bare, signature(options, f"Callable[[{takes}], {gives}]")]


def _parameters(implementation: Callable[..., Any]) -> list[Parameter]:
    return list(inspect.signature(implementation).parameters.values())


def _parameter(parameter: Parameter) -> Parameter:
    """One that may be anything is known to be a choice by its default."""
    is_choice = parameter.annotation in (Any, Parameter.empty) and isinstance(parameter.default, Enum)
    return typed(parameter, _type(type(parameter.default) if is_choice else parameter.annotation))


def _type(annotation: Any) -> str:
    kinds = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    if np.generic in kinds:  # any number
        kinds = (float, *(kind for kind in kinds if kind in _REGISTERS))
    names = [_TYPES.get(kind) or _ENUMS.get(kind, "Any") for kind in kinds]
    return "Any" if "Any" in names else union(names)
