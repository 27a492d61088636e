"""Random kernels that repeat a body: with carries, double buffers, tails, workspaces, and stores that overlap."""

from functools import partial
from random import Random
from typing import NamedTuple

import numpy as np

import ptojax
from ptojax import TADD, TADDS, TLOAD, TMAX, TMIN, TMOV, TMUL, TSTORE, TSUB, Tile, block_idx, block_num
from support import BF16, random_values

ROWS, COLS = 4, 32
SINGLES, PAIRS = 3, 2
"""How many tiles stay as they are, and how many pairs swap on every trip."""
TILES = SINGLES + 2 * PAIRS


class Trip(NamedTuple):
    """What a statement sees. The tensors are cut down to the rows of its band."""

    number: int
    tiles: list
    x: object
    work: object
    out: object


def window(tensor, left, tile, top=0):
    rows, cols = tile.valid
    return tensor[top : top + rows, left : left + cols]


def load(trip, tile, tensor, step, ahead):
    tile = trip.tiles[tile]
    TLOAD(tile, window(getattr(trip, tensor), step * (trip.number + ahead), tile))


def store(trip, tile, step, atomic):
    tile = trip.tiles[tile]
    TSTORE(window(trip.out, step * trip.number, tile), tile, atomic=atomic)


def combine(trip, op, tiles):
    op(*(trip.tiles[number] for number in tiles))


def add_scalar(trip, tile, growth):
    TADDS(trip.tiles[tile], trip.tiles[tile], 1 + growth * trip.number)


def pass_through_workspace(trip, sources, target, slots, shift):
    """Stores tiles side by side, and loads one that may straddle them."""
    left = 2 * COLS * (trip.number % slots)
    for position, source in enumerate(sources):
        TSTORE(window(trip.work, left + position * COLS, trip.tiles[source]), trip.tiles[source])
    TLOAD(trip.tiles[target], window(trip.work, left + shift, trip.tiles[target]))


def sometimes(trip, statement, period, phase):
    if trip.number % period == phase:
        statement(trip)


def repeatedly(trip, statement, times):
    for _ in range(times):
        statement(trip)


def draw_statement(random, trips):
    tile, other, third = (random.randrange(TILES) for _ in range(3))
    op, step = random.choice([TADD, TADD, TSUB, TMUL, TMAX, TMIN]), random.choice([COLS, COLS, COLS // 2, 5, 0])
    slots, shift = random.choice([1, 2, trips]), random.choice([0, 0, 8])
    weighted = [
        (3, partial(load, tile=tile, tensor="x", step=step, ahead=random.randrange(2))),
        (1, partial(load, tile=tile, tensor="out", step=step, ahead=0)),
        (2, partial(store, tile=tile, step=step, atomic=random.choice(["none", "add"]))),
        (4, partial(combine, op=op, tiles=(tile, tile, other))),
        (2, partial(combine, op=op, tiles=(tile, other, third))),
        (1, partial(combine, op=TMOV, tiles=(tile, (tile + 1 + other % (TILES - 1)) % TILES))),
        (1, partial(add_scalar, tile=tile, growth=random.randrange(2))),
        (
            2,
            partial(
                pass_through_workspace, sources=(other, third)[: 1 + tile % 2], target=tile, slots=slots, shift=shift
            ),
        ),
    ]
    weights, statements = zip(*weighted, strict=True)
    (statement,), period = random.choices(statements, weights), random.choice([2, 3, trips])
    variants = [
        statement,
        partial(sometimes, statement=statement, period=period, phase=random.choice([0, period - 1])),
        partial(repeatedly, statement=statement, times=random.randint(2, 3)),
    ]
    return random.choices(variants, [14, 1, 1])[0]


def looping_program(seed, trips=None, dtype=None):
    """A kernel and its arguments. Its cores take turns at bands of rows, and walk along each band."""
    random = Random(seed)
    usual_trips, usual_dtype = (
        random.randint(6, 24),
        random.choice([np.float32, np.float32, np.float16, BF16, np.int32]),
    )
    trips, dtype = trips or usual_trips, dtype or usual_dtype
    bands, cores = random.choice([1, 2, 3, 5]), random.randint(1, 3)
    height, last_cols = bands * ROWS - random.choice([0, 0, 1]), random.choice([COLS, COLS, 11])
    fewer_trips, is_reset = random.choice([0, 0, 1, 2]), random.random() < 0.8
    body = [draw_statement(random, trips) for _ in range(random.randint(3, 9))]

    @ptojax.kernel
    def looping(x, work, out, last):
        tiles = [Tile((ROWS, COLS), x.dtype) for _ in range(TILES)]
        swapped = tiles[:SINGLES] + tiles[SINGLES + PAIRS :] + tiles[SINGLES : SINGLES + PAIRS]
        for band in range(block_idx(), bands, block_num()):
            rows = slice(band * ROWS, min((band + 1) * ROWS, height))
            for position, tile in enumerate(tiles):
                tile.set_valid(rows.stop - rows.start, COLS)
                if is_reset or band == block_idx():
                    TLOAD(tile, window(x[rows], position, tile))
            for number in range(trips - band * fewer_trips):
                for tile in tiles:
                    tile.set_valid(rows.stop - rows.start, last_cols if number == trips - 1 else COLS)
                for statement in body:
                    statement(Trip(number, swapped if number % 2 else tiles, x[rows], work[rows], out[rows]))
            for position, tile in enumerate(tiles):
                TSTORE(window(last[rows], position * COLS, tile), tile)

    rng = np.random.default_rng(seed)
    shapes = [(height, COLS * count) for count in (trips + 1, 2 * trips + 2, trips, TILES)]
    if random.random() < 0.3:
        return looping.on(cores=cores), [random_values(rng, shape, dtype) for shape in shapes]
    spread = 99 if dtype is np.int32 else 1
    return looping.on(cores=cores), [rng.uniform(-spread, spread, shape).astype(dtype) for shape in shapes]
