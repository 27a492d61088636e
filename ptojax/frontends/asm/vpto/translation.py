"""Makes a vector function of a scope. What is known when it starts is worked out now; its loops stay loops."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ptojax.errors import PtoError
from ptojax.frontends.asm import places, pointers, scalars
from ptojax.frontends.asm.frame import Frame, Handler, Pointer, callee
from ptojax.frontends.asm.tree import Block, Item, Name, Op, Word
from ptojax.frontends.asm.types import GlobalType, MaskType, RegisterType, ScalarType, Type
from ptojax.frontends.asm.vpto import carrying, counting, loaded
from ptojax.frontends.asm.vpto.reached import Tiles
from ptojax.isa.vf.builder import UNDEFINED, Builder, MaskOf
from ptojax.isa.vf.control_flow import MAX_COUNTER
from ptojax.isa.vf.integers import Expr, Integer, Runtime
from ptojax.isa.vf.operation import describe
from ptojax.isa.vf.program import MAX_STATEMENTS, Assign, Branch
from ptojax.isa.vf.record import Mask, Register
from ptojax.isa.vf.vpto import SPELLINGS
from ptojax.isa.vf.vpto.spelling import Address, Use
from ptojax.isa.vf.vpto.streams import AnyAlignment
from ptojax.numerics.dtypes import U8, UNSIGNED, DType

SCOPES = ("vecscope", "strict_vecscope")
IMPLIED = "ptojax.implied"
"""Marks a scope that the text leaves to the assembler."""
_UNDEFINED = ("llvm.mlir.undef", "ub.poison")
STATEMENTS = frozenset([*SPELLINGS.readers, *_UNDEFINED])
ON_THE_HOST: dict[str, Handler] = scalars.HANDLERS | scalars.QUERIES | pointers.HANDLERS | places.QUERIES
"""What a scope may also hold. These issue nothing."""
_ENDS = ("scf.yield", "return", "func.return")
_MOST_TERMS = 32
"""An integer with more goes into a variable, or a chain of statements could double them at each."""


class Translation:
    def __init__(self, frame: Frame, leads: Mapping[str, int]) -> None:
        assert frame.builder.line
        self.vf = Builder(frame.builder.line)
        self.tiles = Tiles(frame, self.vf, leads)
        self.vf.special = self.tiles.special
        self._core, self._taken = frame.core, set[str]()
        self._statements, self._has_scalar_accesses = 0, False

    def scope(self, frame: Frame, op: Op) -> list[Any]:
        self._has_scalar_accesses |= any(inner.name in loaded.ACCESSES for inner in op.blocks[0].walk())
        if op.name == "vecscope":
            return self._block(frame, op.blocks[0], [])
        return self._block(Frame(frame.core, {}), op.blocks[0], [*map(frame.value, op.operands)])

    def _block(self, frame: Frame, block: Block, arguments: Sequence[Any]) -> list[Any]:
        """What its last statement passes on."""
        if len(arguments) != len(block.parameters):
            raise PtoError(f"{len(arguments)} values are passed to a block that takes {len(block.parameters)}")
        frame.values.update(zip((name for name, _ in block.parameters), arguments, strict=True))
        for op in block.ops:
            self.vf.source, self._statements = op.where, self._statements + 1
            try:
                if self._statements > 4 * MAX_STATEMENTS:  # integers have statements of their own here
                    raise PtoError(
                        f"a vector scope and what it calls have over {4 * MAX_STATEMENTS} statements, the limit"
                    )
                if op.name in _ENDS:
                    return [*map(frame.value, op.operands)]
                if len(results := self._statement(frame, op)) != len(op.results):
                    raise PtoError(f"{op.name} gives {len(results)} values, not {len(op.results)}")
                frame.values.update(zip(op.results, map(self._short, results), strict=True))
            except PtoError as error:
                raise (error if error._sources else PtoError(error._message, op.where)) from None
        return []

    def _statement(self, frame: Frame, op: Op) -> list[Any]:
        if op.name in SPELLINGS.readers:
            return self._instruction(frame, op)
        if op.name in _UNDEFINED:
            return [self._undefined(op)]
        if op.name in loaded.ACCESSES:
            return [*filter(None, [loaded.accessed(self.vf, op, self._operands(frame, op.operands))])]
        if op.name in ON_THE_HOST:
            return self._scalar(frame, op)
        if op.name == "scf.for":
            return self._loop(frame, op)
        if op.name == "scf.if":
            return self._branch(frame, op, op.blocks)
        if op.name == "scf.execute_region" or IMPLIED in op.attributes:
            return self._block(frame, op.blocks[0], [])
        if op.name in ("call", "func.call"):
            function = frame.core.functions[callee(op)].version_for("vector")
            return self._block(Frame(frame.core, {}), function.body, [*map(frame.value, op.operands[1:])])
        raise PtoError(f"{op.name} cannot stand in a vector scope with register statements")

    def _short(self, value: Any) -> Any:
        if isinstance(value, Address):
            return replace(value, offset=self._short(value.offset))
        if isinstance(value, Expr) and value.terms > _MOST_TERMS:
            self.vf.add(Assign(name := self.vf.fresh("t"), value, self.vf.source))
            return Expr(name)
        return value

    def _name(self, stated: str) -> str:
        """Regions side by side may use the same names."""
        name = stated if self._core.is_as_recorded else stated.replace("$", ".")
        name = self.vf.fresh(name) if name in self._taken or "." in name.partition("$")[0] else name
        self._taken.add(name)
        return name

    def _operands(self, frame: Frame, items: Sequence[Item]) -> list[Any]:
        """An offset in brackets follows its pointer."""
        flat = [x for item in items for x in (item, *((isinstance(item, Name) and item.indices) or ()))]
        return [self._addressed(frame.value(x), x.text) if isinstance(x, Name) else x for x in flat]

    def _addressed(self, value: Any, name: str = "pointer") -> Any:
        return self.tiles.address(value, name) if isinstance(value, Pointer) else value

    def _instruction(self, frame: Frame, op: Op) -> list[Any]:
        kinds = [*map(_lanes_of, op.result_types or op.types[: len(op.results)])]
        if len(kinds) != len(op.results):
            raise PtoError(f"{op.name} has {len(op.results)} results, but types for {len(kinds)}")
        operands = self._operands(frame, op.operands)
        if op.name == "mem_bar" and self._has_scalar_accesses:
            operands = [loaded.BARRIERS.get(x, x) if isinstance(x, Word) else x for x in operands]
        attributes = {key.removeprefix("ptojax."): x for key, x in op.attributes.items() if not key.startswith("pto.")}
        attributes |= {key: frame.value(op.group(key, 1)[0]) for key in op.groups}
        self.vf.targets = [self._name(name) for name, kind in zip(op.results, kinds, strict=True) if kind]
        try:
            results = SPELLINGS.read(Use(self.vf, op.name, kinds), operands, attributes)
            return [*map(_as_stated, results, kinds), *results[len(kinds) :]]
        except PtoError as error:
            raise PtoError(f"{op.name}: {error._message}") from None

    def _undefined(self, op: Op) -> Any:
        kind, name = [None, *op.types][-1], self._name([*op.results, "undefined"][0])
        if isinstance(kind, RegisterType):
            self.vf.targets = [name]
            return self.vf.emit(UNDEFINED, (), kind.dtype, dtype=kind.dtype)
        if isinstance(kind, MaskType):
            return Mask(name, None).of(UNSIGNED[kind.size])
        if isinstance(kind, ScalarType):
            raise PtoError("an undefined scalar is not supported")
        return Address("", U8) if isinstance(kind, GlobalType) else AnyAlignment(is_for_store=False)

    def _scalar(self, frame: Frame, op: Op) -> list[Any]:
        values = [frame.value(name) for name in op.uses()]
        if op.name == "arith.select" and not isinstance(frame.value(op.inputs(3)[0]), int):
            if all(isinstance(x, int | Expr) for x in values) and not _is_float(op):
                return [Expr("if", tuple(map(self.vf.integer, values)))]
            return self._branch(frame, op, [Block([], [Op("scf.yield", op.where, [], [x])]) for x in op.operands[1:]])
        if op.name == "arith.select" or not any(isinstance(x, Expr | Register | Mask | Address) for x in values):
            results = ON_THE_HOST[op.name](frame, op)
            is_constant = op.name in scalars.HANDLERS and not any(isinstance(x, Runtime) for x in values)
            listed = results if type(results) is list else [results]
            return [Runtime(x) if isinstance(x, int) and not is_constant else x for x in listed]
        if op.name in pointers.HANDLERS:
            return [self._pointer(op, self._operands(frame, op.operands))]
        if all(isinstance(x, int | Expr) for x in values) and not _is_float(op, 0):
            return [counting.computed(self.vf, op, values)]
        return [loaded.computed(self.vf, op, values)]

    def _pointer(self, op: Op, operands: Sequence[Any]) -> Address:
        match op.name, operands, op.result_types:
            case "addptr", [Address() as pointer, int() | Expr() as count], _:
                return pointer.moved(self.vf, count)
            case "castptr", [Address() as pointer], [GlobalType(dtype, None, "vec")]:
                return replace(pointer, dtype=dtype)
            case "castptr", [Expr() as address], [GlobalType(dtype, None, "vec")]:
                start = pointers.at_address(self._core.builder, "vec", 0, dtype)
                return replace(self.tiles.address(start, "ub"), likely_end=None).moved(self.vf, address, 1)
        raise PtoError(f"{op.name} of {' and '.join(map(describe, operands))} is not supported in a vector scope")

    def _integer(self, frame: Frame, item: Item) -> Integer:
        if not isinstance(value := frame.value(item), int | Expr):
            if isinstance(value, Register):
                raise PtoError("a scalar that a vector scope has loaded cannot steer it")
            return frame.integer(item)
        return value

    def _variables(self, names: Sequence[str], values: Sequence[Any], op: Op) -> list[Any]:
        kinds = [*(op.result_types or op.types), *[None] * len(values)]
        return [
            carrying.variable_for(self.vf, self._name(x), *rest) for x, *rest in zip(names, values, kinds, strict=False)
        ]

    def _loop(self, frame: Frame, op: Op) -> list[Any]:
        vf, (counter, *carried) = self.vf, (name for name, _ in op.blocks[0].parameters)
        start, stop, step = bounds = [self._integer(frame, item) for item in op.operands[:3]]
        if isinstance(step, int) and step <= 0:
            raise PtoError(f"a loop's step must be positive, not {step}")
        variables = self._variables(carried, firsts := self._operands(frame, op.operands[3:]), op)
        carrying.assign(vf, self.tiles, variables, firsts)
        # The chip counts in 16 bits, so the assembler has it count trips.
        is_counted = self._core.is_as_recorded or all(isinstance(x, int) and 0 <= x <= MAX_COUNTER for x in bounds)
        if not is_counted:
            length = vf.compute("+", vf.compute("-", stop, start), vf.compute("-", step, 1))
            bounds = [0, vf.compute("max", vf.compute("//", length, step), 0), 1]
        with vf.loop(self._name(counter), *bounds) as count:
            value = count if is_counted else vf.compute("+", start, vf.compute("*", count, step))
            passed = self._block(frame, op.blocks[0], [value, *variables])
            carrying.assign(vf, self.tiles, variables, [*map(self._addressed, passed)])
        return variables

    def _branch(self, frame: Frame, op: Op, blocks: Sequence[Block]) -> list[Any]:
        if not isinstance(condition := self._integer(frame, op.operands[0]), Expr):
            return self._block(frame, blocks[0 if condition else 1], [])
        variables, sides = None, []
        for block in blocks:
            with self.vf.nested() as side:
                passed = [*map(self._addressed, self._block(frame, block, []))]
                variables = self._variables(op.results, passed, op) if variables is None else variables
                carrying.assign(self.vf, self.tiles, variables, passed)
            sides.append(tuple(side))
        self.vf.add(Branch(condition, sides[0], sides[1], op.where))
        return variables or []


def _is_float(op: Op, position: int = -1) -> bool:
    return bool(op.types) and isinstance(kind := op.types[position], ScalarType) and kind.is_float


def _lanes_of(kind: Type) -> DType | MaskOf | None:
    if isinstance(kind, MaskType):
        return MaskOf(UNSIGNED[kind.size])
    return kind.dtype if isinstance(kind, RegisterType) else None


def _as_stated(result: Any, kind: DType | MaskOf | None) -> Any:
    """A type may give integers another sign than their instruction does."""
    if isinstance(result, Mask) and isinstance(kind, MaskOf):
        return result.of(kind.dtype)
    if isinstance(result, Register) and isinstance(kind, DType):
        if result.dtype is kind or (result.dtype.size == kind.size and not result.dtype.is_float and not kind.is_float):
            return result.seen_as(kind)
    elif kind is None and not isinstance(result, Register | Mask):
        return result
    what = f"a register of {result.dtype}" if isinstance(result, Register) else describe(result)
    raise PtoError(f"it gives {what}, but the type written for that result is another")
