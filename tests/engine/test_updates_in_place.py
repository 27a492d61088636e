"""Compiled code that updates a buffer must not read what it has just overwritten."""

import jax
import numpy as np
import pytest

import ptojax
from fuzz import readings
from fuzz.programs import Loop, Program, Register, Slot, Step, VectorFunction
from ptojax import TLOAD, TSTORE, Tile, isa

ROWS = np.arange(768, dtype=np.float32).reshape(3, 8, 32)


@ptojax.kernel
def push_down(rows):
    tile = Tile((5, 32), "f32")
    for _ in range(2):
        TLOAD(tile, rows[0, :5])
        TSTORE(rows[0, 2:7], tile)


def pushed_down(rows):
    rows = rows.copy()
    for _ in range(2):
        rows[0, 2:7] = rows[0, :5].copy()
    return rows


def test_rows_that_move_inside_one_tensor():
    np.testing.assert_array_equal(jax.jit(push_down)(ROWS)["rows"], pushed_down(ROWS))
    np.testing.assert_array_equal(jax.vmap(push_down)(ROWS[None])["rows"][0], pushed_down(ROWS))


def test_their_tangents_move_with_them():
    tangents = jax.jit(lambda x, tangent: jax.jvp(push_down, (x,), (tangent,))[1])(ROWS, -ROWS)
    np.testing.assert_array_equal(tangents["rows"], pushed_down(-ROWS))


def test_part_of_an_array_inserted_into_itself():
    def insert(x):
        flat = (-x).ravel()
        for _ in range(2):
            flat = isa.tinsert(flat.reshape(24, 32), flat[:160].reshape(5, 32), 2, 0).ravel()
        return flat.reshape(x.shape)

    np.testing.assert_array_equal(jax.jit(insert)(ROWS), pushed_down(-ROWS))


@pytest.mark.parametrize(
    ("register", "trips"),
    [
        (Register("BRC", 0, 0, "mul", 0, 0, 40), None),
        (Register("BRC", 0, 0, "add", 0, 0, 128), 2),
        (Register("NORM", 0, 0, "add", 0, 1, 128), None),
        (Register("NORM", 0, 0, "interleave", 0, 0, 128), 1),
        (Register("gather", 0, 0, "mul", 0, 0, 128), 2),
    ],
)
def test_a_register_stored_over_the_lanes_that_it_came_from(register, trips):
    loop = Loop([Step(VectorFunction([register], trips, 1), 0, 0, 0, 0)], 1, False, False)
    case = readings.Case(Program([loop], [Slot(4, 128, 0)], ["f32"], "none", "a5", 1, 0))
    readings.launched(case)
    readings.jitted(case)
