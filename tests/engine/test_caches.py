"""Nothing that is remembered gives a stale result, and nothing is remembered for each shape of tensor."""

import numpy as np
import pytest

import ptojax
from ptojax import TFILLPAD, TLOAD, TSTORE, Tile, isa
from support import ENGINES, Compilations, assert_same_bits

PADS = [0.0, -0.0, 0, False, 1, 1.0, True, np.float32(-0.0), float("nan"), -float("nan")]
ONES = np.ones((2, 3), np.float32)


def padded(pad, rows):
    return np.pad(ONES, ((0, rows - 2), (0, 5)), constant_values=np.float32(pad))


@pytest.mark.parametrize("engine", ENGINES)
def test_pads_that_python_calls_equal_within_one_launch(engine):
    @ptojax.kernel
    def fill(x, loaded, filled):
        for number, pad in enumerate(PADS):
            tile, whole = Tile((4, 8), "f32", valid=x.shape, pad=pad), Tile((4, 8), "f32", pad=pad)
            TLOAD(tile, x)
            TFILLPAD(whole, tile)
            TSTORE(filled[number], whole)
            tile.set_valid(2, 8)
            TSTORE(loaded[number], tile)

    arguments = ONES, np.ones((len(PADS), 2, 8), np.float32), np.ones((len(PADS), 4, 8), np.float32)
    for kernel in (fill, ptojax.parse(str(fill.trace(*arguments)))):
        got = kernel.on(engine=engine)(*arguments)
        for name, rows in (("loaded", 2), ("filled", 4)):
            assert_same_bits(np.reshape(got[name], (-1, rows, 8)), np.stack([padded(pad, rows) for pad in PADS]))


def test_pads_of_a_pure_function():
    for pad in PADS:
        assert_same_bits(isa.tfillpad(ONES, (4, 8), pad), padded(pad, 4))


def test_a_nan_pad_is_compiled_once():
    isa.tfillpad(ONES, (4, 8), float("nan"))
    with Compilations() as compilations:
        isa.tfillpad(ONES, (4, 8), float("nan"))
    assert compilations.count == 0


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_a_new_shape_of_tensor_compiles_nothing(dtype):
    @ptojax.kernel
    def copy(x, out):
        tile = Tile((64, 64), x.dtype, valid=(out.size // 7, 7))
        TLOAD(tile, x)
        TSTORE(out, tile)

    with Compilations() as compilations:
        for rows in (37, 41):
            x = np.arange(7 * rows, dtype=dtype).reshape(rows, 7)
            given = ptojax.Int64Pair.from_numpy(x) if x.itemsize == 8 else x
            assert_same_bits(copy(given, given)["out"], x)
    assert compilations.count == 0


def test_a_result_does_not_change_with_the_array_that_was_passed():
    raw = np.zeros(1024, np.uint8)
    x = raw[-raw.ctypes.data % 64 :][:256].view(np.float32).reshape(1, 64)  # JAX shares only aligned bytes

    @ptojax.kernel
    def store_nothing(out):
        TSTORE(out[:0], Tile((1, 64), "f32", valid=(0, 64)))

    result = store_nothing(x)["out"]
    x += 1
    assert not np.asarray(result).any()
