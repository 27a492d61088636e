"""Turns one use of an instruction into steps."""

import inspect
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import jax.numpy as jnp

from ptojax.isa.operands import Scalar, TileRef
from ptojax.isa.record import Instruction, Operand, Operands, measure
from ptojax.isa.regions import Memory, Pair, Region
from ptojax.isa.steps import Bound, Mode, Step, bind, spoil
from ptojax.numerics.bits import Value, fitted
from ptojax.numerics.convert import pack_nibbles, unpack_nibbles
from ptojax.numerics.dtypes import U8
from ptojax.numerics.unwritten import unwritten_bytes
from ptojax.targets import Target


def steps_of(op: Instruction, o: Operands, mode: Mode) -> list[Step]:
    """Those that touch anything."""
    if op.effects is None and (op.meaning is None or op.binds):
        return []
    steps = [*(op.effects or usual_steps)(op, o, mode), *_leftovers(op, o, mode)]
    if mode.unwritten != "poison":
        steps = [_refilled(step, mode) if step.writes_poison else step for step in steps]
    return [step for step in steps if step.faults or step.is_output or any(all(w.valid) for w in step.writes)]


def _refilled(step: Step, mode: Mode) -> Step:
    dtype, start = step.writes[0].dtype, step.writes[0].start
    element = unwritten_bytes(mode.unwritten, dtype.size, start).view(dtype.numpy).reshape(())
    return step._replace(reads=(Scalar(dtype, element),))


def usual_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    sizes, bounds = op.sizes(o), op.sizes(o, are_bounds=True)
    reads, writes = ([_region(x, o, sizes, bounds) for x in operands] for operands in (op.sources, op.results))
    yield computed(op, o, mode, reads, writes, sizes)


def _region(operand: Operand, o: Operands, sizes: Mapping[str, Any], bounds: Mapping[str, Any]) -> Any:
    given = getattr(o, operand.name)
    if given is None or isinstance(given, Scalar):
        return given
    if operand.extent is None:
        return given.region()
    box, valid = measure(operand.extent, given, bounds), measure(operand.extent, given, sizes)
    if operand.kind == "mask":
        return given.rows_of(U8, box, valid)
    if operand.is_dense(o):
        return Region.rows(given.memory, given.start, given.dtype, max(valid[1], 1) * given.dtype.size, box, valid)
    return given.region(box, valid)


def computed(
    op: Instruction,
    o: Operands,
    mode: Mode,
    reads: Sequence[Region | Scalar | None],
    writes: Sequence[Region | None],
    sizes: Mapping[str, Any] | None = None,
) -> Step:
    """The step that applies the meaning of `op` to `reads`. None stands for an absent operand."""
    first = next(write for write in writes if write)
    shape = _unpacked(first.box, _nibble_axis(first))
    meaning, wanted = bound_meaning(op, o, mode, shape=shape, dtype=first.dtype)
    function = bind(
        _apply,
        meaning=meaning,
        size_names=wanted,
        reads=tuple(read and (_nibble_axis(read),) for read in reads),
        writes=tuple(write and (_nibble_axis(write), write.box) for write in writes),
    )
    gradient = op.gradient if isinstance(op.gradient, str) else op.gradient(o)
    return Step(
        function,
        tuple(filter(None, reads)),
        tuple(filter(None, writes)),
        tuple((sizes or {})[name] for name in wanted),
        is_piecewise_constant=gradient == "zero",
        refusal=f"{op} has no derivative here" if gradient == "refused" else None,
        faults=((f"out-of-bounds error: {op} on {mode.target}: {op.fault}", None),) if op.fault else (),
    )


def bound_meaning(op: Instruction, o: Operands, mode: Mode, **result: Hashable) -> tuple[Bound, tuple[str, ...]]:
    """The meaning with its static keywords filled in, and the names of the sizes that it has yet to be given."""
    meaning = op.meaning[mode.target] if isinstance(op.meaning, Mapping) else op.meaning
    assert meaning is not None
    offered = {operand.name: getattr(o, operand.name) for operand in op.attributes}
    sources = (getattr(o, operand.name) for operand in op.sources)
    offered |= {"flush": mode.flush, "types": tuple(x and x.dtype for x in sources)}
    offered |= {**result, **op.statics(o, mode.target)}
    wanted = keywords_of(meaning)
    static = bind(meaning, **{name: offered[name] for name in wanted if name in offered})
    return static, tuple(name for name in wanted if name not in offered)


@cache
def keywords_of(meaning: Callable[..., Any]) -> tuple[str, ...]:
    parameters = inspect.signature(meaning).parameters.values()
    return tuple(p.name for p in parameters if p.kind is p.KEYWORD_ONLY and p.default is p.empty)


def _nibble_axis(region: Region | Scalar) -> int | None:
    return region.inner_axis if isinstance(region, Region) and region.dtype.bits == 4 else None


def _unpacked(box: Pair, axis: int | None) -> Pair:
    return box[0] * (1 + (axis == 0)), box[1] * (1 + (axis == 1))


def _along(axis: int | None, function: Callable[[Any], Any], value: Value) -> Value:
    return value if axis is None else jnp.moveaxis(function(jnp.moveaxis(jnp.asarray(value), axis, -1)), -1, axis)


def _apply(*values: Any, meaning: Bound, size_names: tuple[str, ...], reads: Any, writes: Any) -> tuple[Any, ...]:
    """A meaning sees one 4-bit code in each byte, and None for an absent source. It need not fill a result's box."""
    given = iter(values)
    sources = [read and _along(read[0], unpack_nibbles, next(given)) for read in reads]
    results = meaning(*sources, **dict(zip(size_names, given, strict=True)))
    results = results if isinstance(results, tuple) else (results,)
    stored = (
        _along(write[0], pack_nibbles, fitted(value, _unpacked(write[1], write[0])))
        for write, value in zip(writes, results, strict=False)
        if write
    )
    return (*stored, *results[len(writes) :])


def _leftovers(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    """Poison in what the target has used for its own ends, unless a result lies there too."""
    used = [getattr(o, name).region() for name in op.spoils.get(mode.target, ())]
    for region in filter(None, [*used, scratch_region(op, o, mode.target)]):
        results = (getattr(o, operand.name) for operand in op.results)
        if not any(isinstance(tile, TileRef) and tile.footprint.overlaps(region) for tile in results):
            yield spoil(region)


def borrowed_region(op: Instruction, o: Operands, target: Target) -> Region | None:
    """The bytes that `target` overwrites, though no operand names them."""
    if (borrowing := op.borrows.get(target)) is None or not (size := borrowing.size(o)):
        return None
    memory = Memory(borrowing.space, next(x.memory.core for x in o if isinstance(x, TileRef)))
    return Region.rows(memory, borrowing.start, U8, size, (1, size), (1, size))


def scratch_region(op: Instruction, o: Operands, target: Target) -> Region | None:
    """The bytes that `target` uses from the start of tmp, which may go on past its end."""
    if not ((needs := op.scratch.get(target)) and isinstance(tmp := o.tmp, TileRef)):
        return None
    rows, width = needs(o)
    box = (1, max(tmp.size, width)) if rows == 1 else (max(tmp.shape[0], rows), tmp.pitch)
    return tmp.rows_of(U8, box, (rows, width))
