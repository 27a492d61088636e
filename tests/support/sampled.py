"""Kernels whose loops and cores differ in the ways that sampling has to notice."""

import jax
import numpy as np

import ptojax
from ptojax import (
    PIPE_MTE2,
    PIPE_MTE3,
    PIPE_V,
    SYNCALL,
    TADD,
    TASSIGN,
    TEXP,
    TLOAD,
    TMATMUL,
    TSTORE,
    Queue,
    Tile,
    block_idx,
    core_kind,
    set_cross_core,
    set_flag,
    sub_block_idx,
    wait_cross_core,
    wait_flag,
)

X = jax.ShapeDtypeStruct((1 << 22, 64), np.float32)
ROOM = 4096
"""The rows of each block."""


def own_rows(x, trip, rows):
    top = (block_idx() * ROOM + trip * rows % ROOM) % len(x)
    return x[top : top + rows]


@ptojax.kernel
def unplaced(x, out, trips, rows=8, buffers=2, inner=lambda trip: 1, meeting=None):
    """`trips` is a function of the block. Without `buffers`, each trip makes a tile."""
    tiles, count = [Tile((rows, 64), "f32") for _ in range(buffers)], trips(block_idx())
    for trip in range(count):
        tile = tiles[trip % buffers] if buffers else Tile((rows, 64), "f32")
        TLOAD(tile, own_rows(x, trip, rows))
        for _ in range(inner(trip)):
            TEXP(tile, tile)
        TSTORE(own_rows(out, trip, rows), tile)
        if meeting == "each trip":
            SYNCALL()
    if meeting == "signal":
        set_cross_core(PIPE_MTE3, 0, "inter_block")
        wait_cross_core(PIPE_MTE2, 0, "inter_block")
        for trip in range(60 - count % 60):
            TLOAD(tile, own_rows(out, trip, rows))


@ptojax.kernel
def placed(x, out, trips, rows=8, buffers=2, inner=lambda trip: 1, forgets=False):
    tiles, count = [Tile((rows, 64), "f32") for _ in range(buffers)], trips(block_idx())
    for number, tile in enumerate(tiles):
        TASSIGN(tile, number * rows * 256)
        set_flag(PIPE_MTE3, PIPE_MTE2, number)
    for trip in range(count):
        tile = tiles[number := trip % buffers]
        wait_flag(PIPE_MTE3, PIPE_MTE2, number)
        TLOAD(tile, own_rows(x, trip, rows))
        if not forgets:
            set_flag(PIPE_MTE2, PIPE_V, number)
            wait_flag(PIPE_MTE2, PIPE_V, number)
        for _ in range(inner(trip)):
            done = TADD(tile, tile, tile)
        TSTORE(own_rows(out, trip, rows), tile, done)
        set_flag(PIPE_MTE3, PIPE_MTE2, number)
    for number in range(buffers):
        wait_flag(PIPE_MTE3, PIPE_MTE2, number)


@ptojax.kernel(mixed=True)
def pipelined(x, out, trips, rows=16, buffers=2, inner=lambda trip: 1, products=1):
    """`buffers` is the depth of the queue from the cube to the vector cores."""
    queue, count = Queue("vector", depth=buffers, split="rows"), trips(block_idx())
    if core_kind() == "cube":
        a, b = Tile((2 * rows, 64), "f16", "left"), Tile((64, 64), "f16", "right")
        sums = [Tile((2 * rows, 64), "f32", "acc") for _ in range(2)]
        for trip in range(count):
            for _ in range(products):
                TMATMUL(sums[trip % 2], a, b)
            queue.push(sums[trip % 2])
        return
    tile = Tile((rows, 64), "f32")
    for trip in range(count):
        queue.pop(tile)
        for _ in range(inner(trip)):
            TEXP(tile, tile)
        queue.free()
        TSTORE(own_rows(out, 2 * trip + sub_block_idx(), rows), tile)


@ptojax.kernel(mixed=True)
def side_by_side(x, out, loads, sums):
    """The cube's loop and the vector cores' never wait for each other. The cube's does not even repeat."""
    if core_kind() == "cube":
        for trip in range(loads):
            rows = 16 * (1 + bin(trip).count("1") % 2)
            TLOAD(Tile((rows, 64), "f32", "mat"), own_rows(x, 0, rows))
        return
    tile = Tile((8, 64), "f32")
    for trip in range(sums):
        TLOAD(tile, own_rows(x, trip, 8))
        TEXP(tile, tile)
