"""A thread's blocks, branches, loops and calls, and its place in the launch."""

from collections.abc import Callable, Sequence
from functools import partial

from ptojax.errors import PtoError
from ptojax.frontends.asm.frame import Frame, callee
from ptojax.frontends.asm.simt import accesses, arithmetic
from ptojax.frontends.asm.simt.arithmetic import Reader, result_of
from ptojax.frontends.asm.simt.translation import Translation
from ptojax.frontends.asm.simt.values import Held, element_of, rebuilt
from ptojax.frontends.asm.tree import Block, Item, Op
from ptojax.frontends.asm.types import Type
from ptojax.isa.simt import program
from ptojax.isa.simt.program import Statement, Var
from ptojax.isa.simt.record import BIT
from ptojax.numerics.dtypes import I64

_TERMINATORS = ("return", "func.return", "scf.yield", "scf.condition")


def read_block(threads: Translation, block: Block, arguments: Sequence[Held] = ()) -> list[Held]:
    """What its last statement passes on."""
    if len(arguments) != len(block.parameters):
        raise PtoError(f"{len(arguments)} values are passed to a block that takes {len(block.parameters)}")
    threads.values.update(zip((name for name, _ in block.parameters), arguments, strict=True))
    outer = threads.builder.source
    try:
        for op in block.ops:
            threads.builder.source = op.where
            if op.name in _TERMINATORS:
                first = [threads.number(x, BIT) for x in op.operands[:1] if op.name == "scf.condition"]
                return [*first, *_passed(threads, op.operands[len(first) :], op.types)]
            if op.name not in READERS:
                raise PtoError(f"{op.name} is not supported in a SIMT function")
            results = READERS[op.name](threads, op)
            results = results if isinstance(results, list) else [] if results is None else [results]
            if op.results and len(results) != len(op.results):
                raise PtoError(f"{op.name} gives {len(results)} values, not {len(op.results)}")
            threads.values.update(zip(op.results, results, strict=False))
        return []
    except PtoError as error:
        raise error._at(threads.builder.source) from None
    finally:
        threads.builder.source = outer


def _passed(threads: Translation, items: Sequence[Item], types: Sequence[Type]) -> list[Held]:
    return [threads.passed(item, kind) for item, kind in zip(items, [*types, *[None] * len(items)], strict=False)]


def _nested(threads: Translation, read: Callable[[], list[Held]]) -> tuple[tuple[Statement, ...], list[Held]]:
    with threads.builder.inside(statements := list[Statement]()):
        given = read()
    return tuple(statements), given


def _if(threads: Translation, op: Op) -> list[Held]:
    condition = threads.number(op.operands[0], BIT)
    sides = [_nested(threads, partial(read_block, threads, block)) for block in op.blocks]
    models = sides[0][1]
    blocks = (program.Block(statements, threads.flattened(given, models)) for statements, given in sides)
    return rebuilt(models, iter(threads.builder.branch(condition, *blocks)))


def _loop(
    threads: Translation,
    initial: list[Held],
    head: Callable[[list[Held]], list[Held]],
    body: Callable[[list[Held]], list[Held]],
) -> list[Held]:
    starts = threads.flattened(initial, initial)
    carried = threads.builder.like(starts)
    testing, tested = _nested(threads, partial(head, rebuilt(initial, iter(carried))))
    if not tested or not isinstance(tested[0], Var):
        raise PtoError("the first region of scf.while must end with scf.condition")
    gives = threads.flattened(tested, tested)
    received = threads.builder.like(gives[1:])
    working, following = _nested(threads, partial(body, rebuilt(tested[1:], iter(received))))
    trip = program.Block(working, threads.flattened(following, initial))
    return rebuilt(
        tested[1:], iter(threads.builder.loop(starts, carried, program.Block(testing, gives), received, trip))
    )


def _while(threads: Translation, op: Op) -> list[Held]:
    head, body = (partial(read_block, threads, block) for block in op.blocks)
    return _loop(threads, _passed(threads, op.operands, op.types), head, body)


def _for(threads: Translation, op: Op) -> list[Held]:
    dtype = element_of(op.types[-1])[0] if op.types else I64
    start, stop, step = (threads.number(item, dtype) for item in op.operands[:3])
    if threads.literals.get(step, 1) <= 0:
        raise PtoError(f"a loop's step must be positive, not {threads.literals[step]}")

    def head(values: list[Held]) -> list[Held]:
        predicate = "ult" if "unsigned" in op.attributes else "slt"
        return [threads.emit("arith.cmpi", *threads.flattened(values[:1], [start]), stop, predicate=predicate), *values]

    def body(values: list[Held]) -> list[Held]:
        following = read_block(threads, op.blocks[0], values)
        return [threads.emit("arith.addi", *threads.flattened(values[:1], [start]), step), *following]

    return _loop(threads, [start, *_passed(threads, op.operands[3:], op.result_types)], head, body)[1:]


def _call(threads: Translation, op: Op) -> list[Held]:
    function = threads.frame.core.functions[callee(op)]
    if "pto.simt_entry" in function.attributes:
        raise PtoError(f"a thread cannot launch @{function.name}")
    arguments, outer, threads.values = _passed(threads, op.operands[1:], op.types), threads.values, {}
    results = read_block(threads, function.body, arguments)
    threads.values = outer
    return results


def _sharers(frame: Frame) -> int:
    """The vector cores of a block."""
    return 2 if frame.builder.core_id.kind == "vector" else 1


_OF_THE_CORE: dict[str, Callable[[Frame], int]] = {
    "get_block_idx": lambda frame: frame.builder.core_id.block,
    "get_block_num": lambda frame: frame.builder.blocks,
    "get_subblock_idx": lambda frame: frame.builder.core_id.sub_block,
    "get_subblock_num": _sharers,
    **dict.fromkeys(
        ("get_block_idx_x", "get_veccoreid"),
        lambda frame: frame.builder.core_id.block * _sharers(frame) + frame.builder.core_id.sub_block,
    ),
    "get_grid_dim_x": lambda frame: frame.builder.blocks * _sharers(frame),
}


def _query(threads: Translation, op: Op) -> Held:
    dtype, find = result_of(op)[0] if op.types else I64, _OF_THE_CORE.get(op.name)
    if find:
        return threads.builder.size(op.name, dtype, lambda frame, _: find(frame))
    count = threads.builder.dims["xyz".index(op.name[-1])] if "block_dim" in op.name else "grid_dim" in op.name
    return threads.builder.constant(count, dtype)


READERS: dict[str, Reader] = {
    **arithmetic.READERS,
    **accesses.READERS,
    "scf.if": _if,
    "scf.while": _while,
    "scf.for": _for,
    "scf.execute_region": lambda threads, op: read_block(threads, op.blocks[0]),
    **dict.fromkeys(("call", "func.call"), _call),
    **dict.fromkeys((f"get_{x}_{axis}" for x in ("block_dim", "block_idx", "grid_dim") for axis in "xyz"), _query),
    **dict.fromkeys(_OF_THE_CORE, _query),
}
