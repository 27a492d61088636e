"""Prices launches of gemm and flash_attention that would take minutes to record, from a few short ones.

Once a core's pipes are full, each further step and each further block adds the same time. So four launches of the
busiest core alone, of two lengths each way, give the time for any number of steps and blocks.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from copy import copy
from itertools import product
from math import prod
from typing import Any

import numpy as np

from ptojax.cost.chips import Chip
from ptojax.cost.launch import KernelEstimate, price
from ptojax.cost.traffic import Cache
from ptojax.cost.workload import room_for, sampled
from ptojax.errors import PtoError
from ptojax.isa.operands import Window
from ptojax.isa.regions import Pair, ceil_div
from ptojax.kernels import flash_attention, gemm
from ptojax.kernels.loops import Loops
from ptojax.launch.kernel import Kernel
from ptojax.launch.sampling import estimate as by_cores

LOOPS: dict[str, Callable[..., Loops]] = {"gemm": gemm.loops, "flash_attention": flash_attention.loops}
MOST_STEPS = 64
"""A launch with no more steps than this, over all its blocks, is recorded whole."""
MOST_WHOLE_STEPS = 8192
MOST_BLOCKS = 1 << 22
_BLOCKS, _STEPS = (2, 3), (6, 12)


def estimate(
    name: str, kernel: Kernel, arguments: Mapping[str, Any], chip: Chip, is_whole: bool = False, cache: Cache = "warm"
) -> KernelEstimate:
    """`kernel`, on its cores, and `arguments` are what the reference kernel `name` gave. Idle cores are left out."""
    kernel, loops = kernel.on(chip.target), LOOPS[name](**arguments)
    cores, steps = min(kernel._options.cores, loops.blocks), loops.blocks * loops.steps
    if loops.blocks > MOST_BLOCKS:
        raise PtoError(f"this {name} has {loops.blocks} blocks; the limit is {MOST_BLOCKS}")
    if is_whole and steps > MOST_WHOLE_STEPS:
        fault = f"this {name} has {steps} steps, and over {MOST_WHOLE_STEPS} are too many to record whole"
        raise PtoError(f"{fault}, as a timeline needs; take a smaller problem")
    if is_whole or steps <= MOST_STEPS:
        return price(kernel.on(cores=cores).trace(**arguments), chip, cache=cache)

    own, waves = _busiest_blocks(loops, cores), ceil_div(cores, room_for(cores, "cube", chip))
    excerpts, weights = [], []
    for (result, weight), (length, more) in product(_results(own, loops.block), _line(loops.steps, _STEPS)):
        excerpts.append(_cropped(kernel, loops.shapes(result, length)).trace(**arguments))
        weights.append(weight * more)
    cores_worth = prod(loops.result) / sum(prod(shape) * count for shape, count in own.items())
    sizes = {name: x.size * x.dtype.itemsize for name, x in arguments.items() if hasattr(x, "shape")}
    copies, turns = [cores_worth * x for x in weights], [[waves * x for x in weights]]
    return KernelEstimate(sampled(excerpts, copies, turns, cores, chip, sizes), chip, cache)


def best_estimate(
    name: str, kernel: Kernel, arguments: Mapping[str, Any], chip: Chip, is_whole: bool, cache: Cache
) -> KernelEstimate:
    """Short launches only guess which bytes the cores share. So one that misses the cache has real cores recorded."""
    quick, loops = estimate(name, kernel, arguments, chip, is_whole, cache), LOOPS[name](**arguments)
    misses = quick.is_sampled and chip.cache_mib is not None and quick.memory_bytes > 0
    if misses and loops.blocks * loops.steps <= MOST_WHOLE_STEPS:
        return by_cores(kernel.on(chip.target, quick.cores), (), arguments, chip, cache, every_block_up_to=0)
    return quick


def if_too_long(
    name: str, kernel: Kernel, arguments: Mapping[str, Any], chip: Chip, cache: Cache
) -> KernelEstimate | None:
    """None for a launch that can be sampled as any other is."""
    loops = LOOPS[name](**arguments)
    is_long = loops.blocks * loops.steps > MOST_WHOLE_STEPS
    return estimate(name, kernel, arguments, chip, cache=cache) if is_long else None


def _busiest_blocks(loops: Loops, cores: int) -> dict[Pair, int]:
    """How many blocks of each shape the busiest core gets. Those at the edges are smaller."""
    sizes = (np.diff([*range(0, size, most), size]) for size, most in zip(loops.result, loops.block, strict=True))
    heights, widths = (x.ravel() for x in np.meshgrid(*sizes, indexing="ij"))
    places = np.arange(len(heights)) % cores
    is_own = places == np.bincount(places, heights * widths).argmax()
    shapes, counts = np.unique(np.stack([heights[is_own], widths[is_own]], axis=1), axis=0, return_counts=True)
    return {(rows, cols): count for (rows, cols), count in zip(shapes.tolist(), counts.tolist(), strict=True)}


def _results(own: Mapping[Pair, int], block: Pair) -> list[tuple[Pair, float]]:
    """Results to sample, with weights: a row of the largest blocks, and then what each smaller one saves."""
    rows, cols = largest = max(own, key=prod)
    weights: defaultdict[Pair, float] = defaultdict(float)
    for count, weight in _line(sum(own.values()), _BLOCKS):
        weights[(rows * count, cols) if rows == block[0] else (rows, cols * count)] += weight
    for shape, count in own.items():
        weights[shape] += count
        weights[largest] -= count
    return [(result, weight) for result, weight in weights.items() if weight]


def _line(wanted: int, known: Pair) -> list[tuple[int, float]]:
    """Lengths to sample, and the weights that carry the straight line through them on to `wanted`."""
    if wanted <= known[1]:
        return [(wanted, 1.0)]
    beyond = (wanted - known[0]) / (known[1] - known[0])
    return [(known[0], 1 - beyond), (known[1], beyond)]


def _cropped(kernel: Kernel, shapes: Mapping[Any, tuple[int, ...]]) -> Kernel:
    """It sees tensors of those shapes, whose rows stay as far apart as they really are. Nothing reads their bytes."""

    def wrap(window: Window) -> Any:
        shape = shapes.get(window.memory.owner, window.shape)
        return kernel._wrap(window._replace(shape=shape, memory=window.memory._replace(size=2**200)))

    cropped = copy(kernel.on(cores=1, reuse=False))
    cropped._wrap = wrap
    return cropped
