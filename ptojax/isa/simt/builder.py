"""Writes the program of a launch's threads, one operation at a time."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from math import prod
from typing import Any, NamedTuple, TypeAlias

from ptojax.errors import PtoError, SourceLine, dims, listing
from ptojax.isa.record import Operands
from ptojax.isa.simt.call import SIMT
from ptojax.isa.simt.ops import OPS
from ptojax.isa.simt.program import Block, Branch, Loop, Program, Statement, ThreadInstr, Var, Vars
from ptojax.isa.simt.record import BIT, FIXED_TYPES, MAX_THREADS, ThreadOp
from ptojax.numerics.dtypes import I32, DType

MAX_STATEMENTS = 1 << 14
"""With those of the functions that it calls. Compiling this many takes minutes."""
MAX_NESTING = 32
Finder: TypeAlias = Callable[[Any, Sequence[Any]], Any]
"""Gives a parameter's value, from a front end's state of the core and the arguments of a launch."""


class Translated(NamedTuple):
    """It serves all launches whose arguments are alike."""

    program: Program
    places: tuple[Finder, ...]
    scalars: tuple[Finder, ...]
    sizes: tuple[Finder, ...]

    def operands(self, core: Any, arguments: Sequence[Any]) -> Operands:
        places, scalars, sizes = (tuple(find(core, arguments) for find in finders) for finders in self[1:])
        return SIMT.pack(self.program, places, scalars, tuple(map(int, sizes)))


class Builder:
    def __init__(self, name: str, shape: Sequence[int], source: SourceLine, most: int = MAX_THREADS) -> None:
        """`most` is the number of threads that the function was declared for."""
        if not 1 <= len(shape) <= 3 or min(shape) < 1:
            raise PtoError(f"a launch takes one to three positive counts of threads, not {list(shape)}")
        if prod(shape) > min(most, MAX_THREADS):
            limit = f"the {most} that it is declared for" if most < MAX_THREADS else f"{MAX_THREADS}, the limit"
            raise PtoError(f"{name} is launched with {dims(shape)} threads, which is over {limit}")
        x, y, z = (*map(int, shape), 1, 1)[:3]
        self.name, self.dims, self.source = name, (x, y, z), source
        self.places: list[tuple[str, Finder]] = []
        self._scalars: dict[Var, Finder] = {}
        self._sizes: dict[Var, Finder] = {}
        self._sizes_by_key: dict[Hashable, Var] = {}
        self._invariants: dict[Hashable, ThreadInstr] = {}
        """What has no operands stands once, at the top."""
        self._statements: list[Statement] = []
        self._numbers, self._length, self._depth = count(), 0, 0

    @property
    def threads(self) -> int:
        return prod(self.dims)

    def finish(self) -> Translated:
        body = Block((*self._invariants.values(), *self._statements))
        names, places = tuple(name for name, _ in self.places), tuple(find for _, find in self.places)
        program = _first_equal(Program(self.name, self.dims, names, tuple(self._scalars), tuple(self._sizes), body))
        return Translated(program, places, tuple(self._scalars.values()), tuple(self._sizes.values()))

    def fresh(self, dtype: DType) -> Var:
        return Var(next(self._numbers), dtype)

    def like(self, models: Sequence[Var]) -> Vars:
        return tuple(self.fresh(x.dtype) for x in models)

    def scalar(self, dtype: DType, find: Finder) -> Var:
        self._scalars[var := self.fresh(dtype)] = find
        return var

    def size(self, key: Hashable, dtype: DType, find: Finder) -> Var:
        """An integer that the host knows. It becomes a parameter when it is first asked for."""
        if (key, dtype) not in self._sizes_by_key:
            self._sizes_by_key[key, dtype] = var = self.fresh(dtype)
            self._sizes[var] = find
        return self._sizes_by_key[key, dtype]

    def place(self, name: str, find: Finder) -> int:
        """A tile or tensor. It too becomes a parameter when it is first asked for."""
        if name not in (names := [known for known, _ in self.places]):
            self.places.append((name, find))
        return [*names, name].index(name)

    def constant(self, bits: int, dtype: DType) -> Var:
        var: Var = self.emit("arith.constant", dtype=dtype, bits=bits % 2**dtype.bits)
        return var

    def thread(self) -> Var:
        """Its number in the launch, where x counts fastest."""
        number: Var = self.emit("pto.get_tid_x")
        for axis in (1, 2):
            if self.dims[axis] > 1:
                stride = self.constant(prod(self.dims[:axis]), I32)
                number = self.emit("arith.addi", number, self.emit("arith.muli", self.emit(_TIDS[axis]), stride))
        return number

    def emit(
        self, name: str, *operands: Var, dtype: DType | None = None, place: int | None = None, **options: Any
    ) -> Any:
        """Gives its result, if it has one. `dtype` is needed where the operation leaves that open."""
        op, key = OPS[name], (name, dtype, *options.values())
        if key in self._invariants:
            return self._invariants[key].result
        made = self.fresh(kind) if (kind := _result_type(op, operands, dtype)) else None
        instr = ThreadInstr(op, made, operands, tuple(options.items()), place, self.source)
        if not operands and op.kind in ("own", "position"):
            self._invariants[key] = instr
        else:
            self._add(instr)
        return instr.result

    @contextmanager
    def inside(self, statements: list[Statement]) -> Iterator[None]:
        """What is written meanwhile is added to `statements`, for a block of a branch or loop."""
        if self._depth == MAX_NESTING:
            raise PtoError(f"the branches and loops of a SIMT function nest over {MAX_NESTING} deep, the limit")
        outer, self._statements, self._depth = self._statements, statements, self._depth + 1
        yield
        self._statements, self._depth = outer, self._depth - 1

    def branch(self, condition: Var, then: Block, otherwise: Block) -> Vars:
        _require_alike("the condition of a branch", [condition], [Var(0, BIT)])
        _require_alike("what the second side of a branch gives", otherwise.gives, then.gives)
        self._add(Branch(condition, then, otherwise, results := self.like(then.gives), self.source))
        return results

    def loop(self, initial: Vars, carried: Vars, head: Block, received: Vars, body: Block) -> Vars:
        _require_alike("what a loop's condition gives", head.gives, [Var(0, BIT), *received])
        _require_alike("what a trip of a loop gives", body.gives, carried)
        results = self.like(received)
        self._add(Loop(initial, carried, head, received, body, results, self.source, next(self._numbers)))
        return results

    def _add(self, statement: Statement) -> None:
        self._length += 1
        if self._length > MAX_STATEMENTS:
            raise PtoError(f"a SIMT function and those that it calls have over {MAX_STATEMENTS} operations, the limit")
        self._statements.append(statement)


_TIDS = "pto.get_tid_x", "pto.get_tid_y", "pto.get_tid_z"


def _result_type(op: ThreadOp, operands: Sequence[Var], stated: DType | None) -> DType | None:
    letters, result = op.signature.split(">")
    if len(operands) != len(letters):
        raise PtoError(f"{op} takes {len(letters)} operands, not {len(operands)}")
    known = dict(FIXED_TYPES)
    for letter, operand in zip(letters, operands, strict=True):
        if known.setdefault(letter, operand.dtype) is not operand.dtype:
            raise PtoError(f"{op} needs an operand of {known[letter]} where it is given {operand.dtype}")
    if "T" in known and known["T"] not in op.types:
        raise PtoError(f"{op} takes {listing(op.types)}, not {known['T']}")
    if result == "R" and stated not in op.results:
        raise PtoError(f"{op} gives {listing(op.results)}, not {stated}")
    return stated if result == "R" else known.get(result)


def _require_alike(what: str, given: Sequence[Var], wanted: Sequence[Var]) -> None:
    have, want = (", ".join(str(x.dtype) for x in each) or "nothing" for each in (given, wanted))
    if have != want:
        raise PtoError(f"{what} must be {want}, not {have}")


@lru_cache(maxsize=1024)
def _first_equal(program: Program) -> Program:
    """Comparing two programs is slow unless they are one object, and every cache of compiled code compares them."""
    return program
