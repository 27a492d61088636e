"""A trace keeps each distinct instruction once, and gives every use back as it was issued."""

import gc

import jax
import numpy as np

import ptojax
from ptojax import TLOAD, TMULS, TSTORE, Tile


@ptojax.kernel
def scale(x, out, factors):
    tile = Tile((1, 8), "f32")
    for row, factor in enumerate(factors):
        TLOAD(tile, x[row : row + 1, :8])
        TMULS(tile, tile, factor)
        TSTORE(out[row : row + 1, :8], tile)


def test_a_loop_over_a_tensor_adds_no_rows():
    x = jax.ShapeDtypeStruct((1000, 8), np.float32)
    instrs = scale.trace(x, x, (2,) * 1000).instrs
    assert (len(instrs), len(instrs.distinct_rows())) == (3000, 3)
    assert [instr.operands.src.start for instr in instrs[::3]] == list(range(0, 32000, 32))


def test_windows_that_start_inside_a_block_keep_their_places():
    x = np.arange(900, dtype=np.float32).reshape(100, 9)
    for engine in ("step", "graph"):
        out = scale.on(engine=engine)(x, np.zeros_like(x), (2,) * 100)["out"]
        np.testing.assert_array_equal(out, 2 * x * (np.arange(9) < 8))


def test_scalars_that_are_equal_but_not_the_same_have_rows_of_their_own():
    x = np.ones((2, 8), np.float32)
    assert np.signbit(scale(x, x, (0.0, -0.0))["out"][:, 0]).tolist() == [False, True]


def test_only_the_use_that_leaves_its_tensor_is_at_fault():
    x = jax.ShapeDtypeStruct((50, 8), np.float32)
    assert scale.check(x, x, (2,) * 50) == []
    assert {"50:51" in str(finding) for finding in scale.check(x, x, (2,) * 51)} == {True}


def test_the_callers_collector_is_left_alone(monkeypatch):
    calls, x = [], np.ones((2, 8), np.float32)
    monkeypatch.setattr(gc, "disable", lambda: calls.append("disable"))
    parsed = ptojax.parse(str(scale.trace(x, x, (2, 3))))
    assert parsed.on(engine="graph")(x, x)["out"][:, 0].tolist() == [2, 3] and calls == []
