"""What the assembler works out about a function's register code before it compiles it."""

from collections.abc import Container, Iterable, Iterator
from itertools import groupby

from ptojax.frontends.asm.tree import Block, Function, Name, Op, Word
from ptojax.frontends.asm.vpto import loaded
from ptojax.frontends.asm.vpto.translation import IMPLIED, ON_THE_HOST, SCOPES, STATEMENTS
from ptojax.isa.vf.vpto.streams import STORED

_IN_SCOPES = frozenset([*STATEMENTS, *ON_THE_HOST, "scf.for", "scf.if", "scf.yield"])
_REMADE = ("pset_", "pge_", "vbr", "vdup", "vci")
"""Cheap statements. If one stands outside any scope, each scope that uses its result makes it again."""


def mark_scopes(function: Function) -> None:
    """Puts all its register statements in scopes, and notes what each scope takes from outside."""
    if not function.has_marked_scopes and any(
        op.name in SCOPES or op.name in STATEMENTS for op in function.body.walk()
    ):
        _remake(function.body, {})
        _mark(function.body, set())
    function.has_marked_scopes = True


def _remake(block: Block, outer: dict[str, Op]) -> None:
    makers, registers, present, ops = dict(outer), set[str](), set[str](), list[Op]()

    def needed(op: Op, present: set[str]) -> Iterator[Op]:
        for name in _free([op]):
            if name in makers and name not in present:
                present.add(name)
                yield from (*needed(makers[name], present), makers[name])

    for op in block.ops:
        if op.name.startswith(_REMADE) and len(op.results) == 1 and registers.isdisjoint(_free([op])):
            makers[op.results[0]] = op
            continue
        present = present if _fits_a_scope(op) else set()
        if op.name == "vecscope":
            op.blocks[0].ops[:0] = needed(op, set())
        elif _fits_a_scope(op) or not op.blocks:
            ops += needed(op, present)
        elif op.name not in SCOPES:
            for inner in op.blocks:
                _remake(inner, makers)
        registers.update(op.results if _has(op, STATEMENTS) else ())
        ops.append(op)
    block.ops = ops


def _mark(block: Block, constants: set[str]) -> None:
    """`constants` holds the names whose latest definition is one."""
    runs, used_later = [(fits, [*run]) for fits, run in groupby(block.ops, _fits_a_scope)], set[str]()
    for fits, run in reversed(runs):
        run[:] = _scoped(run, used_later) if fits else run
        used_later.difference_update(name for op in run for name in op.results)
        used_later.update(_free(run))
    block.ops = [op for _, run in runs for op in run]
    constants.difference_update(name for name, _ in block.parameters)
    for op in block.ops:
        if op.name == "vecscope" and not _has(op, (*STATEMENTS, *loaded.ACCESSES, "call", "func.call")):
            op.name = "scf.execute_region"
        if op.name in SCOPES:
            _name_unused_results(op.blocks[0])
            op.blocks[0].captured = {name: name in constants for name in _free([op])}
            _note_stored_squeezes(op.blocks[0])
        else:
            for inner in op.blocks:
                _mark(inner, constants)
        (constants.update if op.name == "arith.constant" else constants.difference_update)(op.results)


def _free(ops: Iterable[Op]) -> list[str]:
    """The values that they use without making them."""
    free, made = dict[str, None](), set[str]()
    for op in ops:
        inner = (name for block in op.blocks for name in _free(block.ops) if name not in dict(block.parameters))
        free |= dict.fromkeys(name for name in (*(x.text for x in op.uses()), *inner) if name not in made)
        made.update(op.results)
    return [*free]


def _within(op: Op) -> list[Op]:
    return [op, *(inner for block in op.blocks for inner in block.walk())]


def _has(op: Op, names: Container[str]) -> bool:
    return any(inner.name in names for inner in _within(op))


def _fits_a_scope(op: Op) -> bool:
    return op.name != "scf.yield" and all(inner.name in _IN_SCOPES for inner in _within(op))


def _scoped(run: list[Op], used_later: set[str]) -> list[Op]:
    """A scope from the first register statement to the last. It passes on the values that later statements use."""
    if not (positions := [position for position, op in enumerate(run) if _has(op, STATEMENTS)]):
        return run
    body, where = run[positions[0] : positions[-1] + 1], run[positions[0]].where
    used_next = set(_free(run[positions[-1] + 1 :]))
    results = [name for op in body for name in op.results if name in used_next or name in used_later]
    block = Block([], [*body, Op("scf.yield", where, [], [Name(name, where) for name in results])])
    scope = Op("vecscope", where, results, attributes={IMPLIED: True}, blocks=[block])
    return [*run[: positions[0]], scope, *run[positions[-1] + 1 :]]


def _name_unused_results(block: Block) -> None:
    """MLIR lets a statement leave them out, but their number says whether an access post-updates."""
    for op in block.walk():
        if not op.results and (op.name in STATEMENTS or op.name in ("scf.for", "scf.if")):
            op.results = [f"unused.{position}" for position, _ in enumerate(op.result_types)]


def _note_stored_squeezes(block: Block) -> None:
    makers: dict[str, Op] = {}
    for op in block.walk():
        makers |= dict.fromkeys(op.results, op)
        if op.name == "vstur" and [type(item) for item in op.operands[1::2]] == [Name, Word]:
            value, mode = op.operands[1::2]
            if isinstance(value, Name) and (maker := makers.get(value.text)) and maker.name == "vsqz":
                maker.attributes.setdefault(STORED, mode)
