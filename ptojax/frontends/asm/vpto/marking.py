"""What the assembler works out about a function's register code before it compiles it."""

from collections import Counter
from collections.abc import Container
from itertools import groupby

from ptojax.frontends.asm.tree import Block, Function, Name, Op, Word
from ptojax.frontends.asm.vpto import loaded
from ptojax.frontends.asm.vpto.translation import IMPLIED, ON_THE_HOST, SCOPES, STATEMENTS
from ptojax.isa.vf.vpto.streams import STORED

_IN_SCOPES = frozenset([*STATEMENTS, *ON_THE_HOST, "scf.for", "scf.if", "scf.yield"])


def mark_scopes(function: Function) -> None:
    """Puts all its register statements in scopes, and notes what each scope takes from outside."""
    if not function.has_marked_scopes and any(
        op.name in SCOPES or op.name in STATEMENTS for op in function.body.walk()
    ):
        uses = Counter(name.text for op in function.body.walk() for name in op.uses())
        _mark(function.body, uses, set())
    function.has_marked_scopes = True


def _mark(block: Block, uses: Counter[str], constants: set[str]) -> None:
    """`constants` holds the names whose latest definition is one."""
    block.ops = [
        op for fits, run in groupby(block.ops, _fits_a_scope) for op in (_scoped([*run], uses) if fits else run)
    ]
    constants.difference_update(name for name, _ in block.parameters)
    for op in block.ops:
        if op.name == "vecscope" and not _has(op, (*STATEMENTS, *loaded.ACCESSES, "call", "func.call")):
            op.name = "scf.execute_region"
        if op.name in SCOPES:
            _name_unused_results(op.blocks[0])
            _note_captures(op, constants)
            _note_stored_squeezes(op.blocks[0])
        else:
            for inner in op.blocks:
                _mark(inner, uses, constants)
        (constants.update if op.name == "arith.constant" else constants.difference_update)(op.results)


def _within(op: Op) -> list[Op]:
    return [op, *(inner for block in op.blocks for inner in block.walk())]


def _has(op: Op, names: Container[str]) -> bool:
    return any(inner.name in names for inner in _within(op))


def _fits_a_scope(op: Op) -> bool:
    return op.name != "scf.yield" and all(inner.name in _IN_SCOPES for inner in _within(op))


def _scoped(run: list[Op], uses: Counter[str]) -> list[Op]:
    """A scope from the first register statement to the last. It passes on the values that later statements use."""
    if not (positions := [position for position, op in enumerate(run) if _has(op, STATEMENTS)]):
        return run
    body, where = run[positions[0] : positions[-1] + 1], run[positions[0]].where
    inside = Counter(name.text for op in body for inner in _within(op) for name in inner.uses())
    results = [name for op in body for name in op.results if uses[name] > inside[name]]
    block = Block([], [*body, Op("scf.yield", where, [], [Name(name, where) for name in results])])
    scope = Op("vecscope", where, results, attributes={IMPLIED: True}, blocks=[block])
    return [*run[: positions[0]], scope, *run[positions[-1] + 1 :]]


def _name_unused_results(block: Block) -> None:
    """MLIR lets a statement leave them out, but their number says whether an access post-updates."""
    for op in block.walk():
        if not op.results and (op.name in STATEMENTS or op.name in ("scf.for", "scf.if")):
            op.results = [f"unused.{position}" for position, _ in enumerate(op.result_types)]


def _note_captures(scope: Op, constants: set[str]) -> None:
    names = (name.text for op in _within(scope) for name in op.uses())
    own = {name for op in _within(scope)[1:] for name in op.results}
    own |= {name for op in _within(scope) for block in op.blocks for name, _ in block.parameters}
    passed = {name.text for name in scope.uses()}
    scope.blocks[0].captured = {name: name in constants for name in names if name in passed or name not in own}


def _note_stored_squeezes(block: Block) -> None:
    makers: dict[str, Op] = {}
    for op in block.walk():
        makers |= dict.fromkeys(op.results, op)
        if op.name == "vstur" and [type(item) for item in op.operands[1::2]] == [Name, Word]:
            value, mode = op.operands[1::2]
            if isinstance(value, Name) and (maker := makers.get(value.text)) and maker.name == "vsqz":
                maker.attributes.setdefault(STORED, mode)
