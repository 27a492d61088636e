"""Which elements of a step's results are made of which elements that it reads."""

from collections.abc import Sequence
from functools import cache, lru_cache, reduce
from typing import Any, TypeAlias

import jax
import numpy as np

from ptojax.check.shadow import Labels
from ptojax.isa.operands import Scalar
from ptojax.isa.record import Instruction, Operand, Operands
from ptojax.isa.regions import GLOBAL, Pair, Region
from ptojax.isa.sizes import ONE, WHOLE, WHOLE_TILE
from ptojax.isa.steps import Bound, Step, jitted
from ptojax.numerics.dtypes import UNSIGNED, DType
from ptojax.numerics.host import to_numpy
from ptojax.numerics.int64 import halved

_Read: TypeAlias = tuple[Operand | None, Labels]
_PROBE_BYTES = (0xFF, 0x7B, 0xFB, 0x80)
"""As floats a NaN, a great number, a great negative one and nearly zero; as integers, nearly as wide a spread."""


def propagate(op: Instruction, o: Operands, step: Step, labels: Sequence[Labels | None]) -> list[Labels]:
    """The labels of each write from those of each read, where None is a scalar. A 1x1 result stands for all of it."""
    if step.function is None:
        assert labels[0] is not None
        return [labels[0]]
    sources = [operand for operand in op.sources if getattr(o, operand.name) is not None]
    # Steps of its own keep each element in its position, unless it is a gather or a sort.
    has_own_steps = op.effects is not None and not (op.recipe and op.recipe[0] in ("gather", "sort"))
    is_usual = len(sources) == len(labels) and (op.is_lanewise or not has_own_steps)
    operands = sources if is_usual else [None] * len(labels)
    # Of a result that is partly kept, data says which part.
    labels = [np.zeros_like(x) if a and a.role == "merge" else x for a, x in zip(operands, labels, strict=True)]
    reads = [(operand, x) for operand, x in zip(operands, labels, strict=True) if x is not None and x.size]
    results = [operand for operand in op.results if getattr(o, operand.name) is not None]
    if op.fault:
        return [_by_index(reads, result, write) for result, write in zip(results, step.writes, strict=True)]
    if op.is_lanewise or has_own_steps:
        return [_by_position(reads, write, op.results[0].kind == "mask") for write in step.writes]
    if _has_named_axes(op):
        return [_by_name(reads, result, write.valid) for result, write in zip(results, step.writes, strict=True)]
    if all(x.all() for _, x in reads) and results[0].extent != WHOLE_TILE:  # padding is made of nothing that is read
        return [_greatest([x.max() for _, x in reads])] * len(step.writes)
    return _by_experiment(step, labels)


def _greatest(labels: Sequence[Any]) -> Labels:
    return np.atleast_2d(reduce(np.maximum, labels, np.uint16(0)))


def _fitted(labels: Labels, shape: Pair) -> Labels:
    """Cut or padded to `shape`, but an axis of one is left to be broadcast."""
    wanted = tuple(1 if have == 1 else want for have, want in zip(labels.shape, shape, strict=True))
    return labels if labels.shape == wanted else _padded(labels, wanted)


def _padded(labels: Labels, shape: Sequence[int]) -> Labels:
    padded, cut = np.zeros(shape, labels.dtype), labels[: shape[0], : shape[1]]
    padded[: cut.shape[0], : cut.shape[1]] = cut
    return padded


def _if_all(labels: Labels) -> Any:
    """Where data picks among elements, they count only if none was written: a mask is how a tail is left out."""
    return labels if labels.all() else np.uint16(0)


def _by_position(reads: Sequence[_Read], write: Region, is_mask: bool) -> Labels:
    rows, columns = write.valid
    if is_mask:  # a byte that holds both good and spoilt bits counts as good
        bits = _greatest([x for _, x in reads])
        bits = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8)), "edge").reshape(len(bits), -1, 8).min(axis=2)
        return _padded(np.broadcast_to(bits, (rows, bits.shape[1])), write.valid)
    masks = [x.repeat(8, axis=1) for operand, x in reads if operand and operand.kind == "mask"]
    values = [_by_byte(x, write) for operand, x in reads if not (operand and operand.kind == "mask")]
    spread = [_fitted(x, (rows, columns)) for x in (*masks, *values)]
    if masks:
        chosen = spread[len(masks) :]
        spread = [*spread[: len(masks)], *map(_if_all, chosen), *([np.minimum(*chosen)] if len(chosen) > 1 else [])]
    return _greatest(spread)


def _by_byte(labels: Labels, write: Region) -> Labels:
    """Where just one side has 4-bit elements, two of them count as one."""
    for axis, (have, want) in enumerate(zip(labels.shape, write.valid, strict=True)):
        if have > max(want, 1) and write.dtype.bits == 4:
            labels = np.maximum.reduceat(labels, np.arange(0, have, 2), axis=axis)
        elif 1 < have == (want + 1) // 2 < want:
            labels = labels.repeat(2, axis=axis)
    return labels


def _by_index(reads: Sequence[_Read], result: Operand, write: Region) -> Labels:
    """What is scattered surely lands somewhere. A table counts only if none of it was written."""
    if write.memory.space == GLOBAL or result.extent == (WHOLE, WHOLE):
        return _greatest([x.max() for _, x in reads])
    indices = [x for operand, x in reads if operand and operand.type != result.type]
    tables = [_if_all(x).max() for operand, x in reads if operand and operand.type == result.type]
    by_row = [
        x if x.shape == write.valid else x.max(1, keepdims=True) if len(x) == write.valid[0] else x.max()
        for x in indices
    ]
    return _greatest([*by_row, *tables])


@cache
def _has_named_axes(op: Instruction) -> bool:
    """Whether it reduces, spreads, transposes or multiplies, so that its sizes' names say what meets what."""
    places = [operand for operand in (*op.sources, *op.results) if operand.is_place]
    if op.cost_class == "cube":
        return True
    if any(not x.extent or any(size.formula and size.text != ONE.text for size in x.extent) for x in places):
        return False
    given, made = ({_names(x) for x in places if x.is_written is is_result} for is_result in (False, True))
    return given != made and {name for names in made for name in names} <= {ONE.text}.union(*given) - {WHOLE.text}


def _names(operand: Operand) -> tuple[str, ...]:
    return tuple(size.text for size in operand.extent or ())


def _by_name(reads: Sequence[_Read], result: Operand, shape: Pair) -> Labels:
    """Axes of one name line up, and a source's other axes reach everything."""
    spread, kept = [], _names(result)
    for operand, labels in reads:
        assert operand
        names = _names(operand)
        labels = labels.max(axis=tuple(axis for axis in (0, 1) if names[axis] not in kept), keepdims=True)
        is_turned = any(names[axis] == kept[1 - axis] != ONE.text for axis in (0, 1))
        spread.append(_fitted(labels.T if is_turned else labels, shape))
    return _greatest(spread)


def _by_experiment(step: Step, labels: Sequence[Labels | None]) -> list[Labels]:
    """For the rest, the meaning itself says which results change when the spoilt elements do."""
    assert step.function
    reads = tuple(
        (read.dtype, np.shape(read.value), (), b"")
        if isinstance(read, Scalar)
        else (read.dtype, read.box, read.valid, b"" if x is None else np.packbits(x).tobytes())
        for read, x in zip(step.reads, labels, strict=True)
    )
    label = max(x.max(initial=0) for x in labels if x is not None)
    changes = zip(_changes(step.function, reads, step.sizes), step.writes, strict=False)
    return [changed[: write.valid[0], : write.valid[1]] * label for changed, write in changes]


@lru_cache(maxsize=256)
def _changes(function: Bound, reads: tuple[tuple[DType, Any, Any, bytes], ...], sizes: tuple[int, ...]) -> list[Any]:
    def run(byte: int | None) -> list[Any]:
        operands = [_made_up(*read, byte) for read in reads]
        with jax.ensure_compile_time_eval():
            results = jitted(function)(*operands, *map(np.int32, sizes))
        arrays = map(to_numpy, results if isinstance(results, tuple) else (results,))
        return [array.view(UNSIGNED[array.itemsize].numpy) for array in arrays]

    usual, probed = run(None), [run(byte) for byte in _PROBE_BYTES]
    return [np.any([bits != other for other in others], axis=0) for bits, *others in zip(usual, *probed, strict=True)]


def _made_up(dtype: DType, box: Any, valid: Any, spoilt: bytes, byte: int | None) -> Any:
    """Ones, but `byte` throughout the spoilt elements."""
    array = np.ones(box, dtype.numpy)
    if valid:
        array[valid[0] :], array[:, valid[1] :] = 0, 0
        if byte is not None:
            flags = np.unpackbits(np.frombuffer(spoilt, np.uint8), count=valid[0] * valid[1]).reshape(valid)
            array[: valid[0], : valid[1]][flags > 0] = np.full(dtype.size, byte, np.uint8).view(dtype.numpy)[0]
    return halved(array)
