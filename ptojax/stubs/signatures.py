"""The typed signatures of intrinsics and pure functions, from the records."""

from collections.abc import Iterator, Sequence
from enum import Enum
from inspect import Parameter, Signature
from typing import Any

import numpy as np

from ptojax.builder.calls import Phase
from ptojax.builder.moves import MOVES, MoveMode
from ptojax.isa.forms import arrangements, parameters
from ptojax.isa.pure import OPTIONS, pure_signature
from ptojax.isa.record import REQUIRED, Instruction, Operand, Pipe
from ptojax.isa.roles import attribute
from ptojax.isa.vf.builder import AddressRegister, Pointer, UnalignRegister
from ptojax.isa.vf.integers import Expr
from ptojax.isa.vf.operation import Operation
from ptojax.isa.vf.record import Mask, Register
from ptojax.numerics.dtypes import DType
from ptojax.numerics.host import ARRAY_TYPES
from ptojax.stubs.syntax import choice, signature, typed, union

_VALUES = {
    "scalar": "Number",
    "words": "Sequence[Number] | Array",
    "integer": "SupportsIndex",
    "integers": "SupportsIndex | Sizes",
    "flag": "bool",
    "pad": "Pad",
}
_IN_KERNELS = _VALUES | {
    "tile": "Tile",
    "mask": "Tile",
    "image": "ConvTile",
    "window": "GlobalTensor",
    "scalar or tile": "Tile | Number",
}
_ON_ARRAYS = _VALUES | dict.fromkeys(("tile", "mask", "image", "window"), "Array") | {"scalar or tile": "Number"}
_ON_REGISTERS: dict[type, str] = {
    **dict.fromkeys((Register, Mask, Pointer, *ARRAY_TYPES), "Array"),
    **dict.fromkeys((Expr, int), "SupportsIndex"),
    DType: "ElementType",
    tuple: "Sizes",
    type(None): "None",
}
_KEYWORDS = {
    "shape": "SupportsIndex | Sizes",
    "dtype": "ElementType",
    "src_dtype": "ElementType | Sequence[ElementType]",
    "dst": "Array",
    "at": "SupportsIndex",
    "vec_mask": "SupportsIndex",
    "target": "TargetName",
    "subnormals": "Literal['keep', 'flush']",
}
"""Those that a pure function has besides its record's operands."""
_EVENTS = typed(Parameter("events", Parameter.VAR_POSITIONAL), "Event")


class Signatures:
    """It notes the classes that its annotations name, for the stub to import."""

    def __init__(self) -> None:
        self.classes: set[type] = set()

    def of_intrinsic(self, forms: Sequence[Instruction]) -> list[Signature]:
        """One for each choice of what stands before the events. The rest goes by name."""
        return [self._arranged(op, taken) for op in forms for taken in _positional_choices(op)]

    def of_pure_function(self, op: Instruction) -> Signature:
        listed = [
            typed(x, self._operand(op.operand[x.name], _ON_ARRAYS) if x.name in op.operand else _KEYWORDS[x.name])
            for x in (*pure_signature(op).parameters.values(), *OPTIONS)
        ]
        count = sum(x.default is REQUIRED for x in op.results)
        return signature(listed, "Result" if count == 1 else f"tuple[{', '.join(['Result'] * count)}]")

    def of_register_function(self, op: Operation, published: Signature) -> Signature:
        listed = [
            typed(x, self._kinds(op.kinds[x.name]) if x.name in op.kinds else _KEYWORDS[x.name])
            for x in published.parameters.values()
        ]
        made = op.build.__annotations__["return"]
        if made is None and "dst" not in op.kinds:  # a store gives its memory
            return signature(listed, "None")
        return signature(listed, self._named(made) if made in (AddressRegister, UnalignRegister) else "Result")

    def _arranged(self, op: Instruction, taken: Sequence[Operand]) -> Signature:
        def parameter(operand: Operand, is_positional: bool) -> Parameter:
            default = getattr(operand.default, "value", operand.default)
            made = typed(Parameter(operand.name, Parameter.KEYWORD_ONLY, default=default), self._operand(operand))
            return made.replace(kind=Parameter.POSITIONAL_OR_KEYWORD, default=REQUIRED) if is_positional else made

        named = [x for x in (*parameters(op), *_builder_keywords(op)) if x not in taken]
        return signature(
            [*(parameter(x, True) for x in taken), _EVENTS, *(parameter(x, False) for x in named)], "Event"
        )

    def _operand(self, operand: Operand, types: dict[str, str] = _IN_KERNELS) -> str:
        if isinstance(operand.kind, str):
            return types[operand.kind]
        if operand.kind is Pipe:
            return "PipeLike"
        self._named(operand.kind)
        return choice(operand.kind, [*(x.value for x in operand.kind), *operand.kind.__members__])

    def _kinds(self, kinds: tuple[Any, ...]) -> str:
        return "Number" if np.generic in kinds else union(map(self._kind, kinds))

    def _kind(self, kind: type) -> str:
        if kind in _ON_REGISTERS:
            return _ON_REGISTERS[kind]
        name = self._named(kind)
        return choice(kind, kind.__members__) if issubclass(kind, Enum) else name

    def _named(self, kind: type) -> str:
        if kind.__module__ != "builtins":
            self.classes.add(kind)
        return kind.__name__


def _positional_choices(op: Instruction) -> Iterator[tuple[Operand, ...]]:
    required = [x.name for x in parameters(op) if x.role == "attribute" and x.default is REQUIRED]
    for first_named in reversed(range(len(required) + 1)):
        for count in range(len(parameters(op)) + 1):
            yield from arrangements(op, count, required[first_named:])


def _builder_keywords(op: Instruction) -> Iterator[Operand]:
    """Those that no record lists."""
    if not op.binds and any(x.kind == "tile" and (not x.spaces or "acc" in x.spaces) for x in op.operands):
        yield attribute("phase", Phase, None)
    if op.name in MOVES:
        yield attribute("mode", MoveMode, None)
