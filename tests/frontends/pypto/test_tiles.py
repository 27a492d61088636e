"""PyPTO Pro's operations on tiles in vector memory, against NumPy."""

import ml_dtypes
import numpy as np
import pytest

from ptojax import PtoError
from support import assert_same_bits
from support.vf import pl, written_kernel

KERNEL = """\
from support.vf import pl

Matrix = pl.Tensor[[8, 32], pl.{dtype}]

@pl.jit
def kernel(x: Matrix, y: Matrix, out: Matrix):
    a, b, c, tmp = placed(x, 0), placed(x, 1), placed(x, 2), placed(x, 3)
    column = pl.make_tile(pl.TileType([8, 1], x.dtype), addr=4096)
    row = pl.make_tile(pl.TileType([1, 32], x.dtype), addr=5120)
    mask = pl.make_tile(pl.TileType([8, 32], pl.DT_UINT8), addr=6144)
    half = pl.make_tile(pl.TileType([8, 32], pl.DT_FP16), addr=7168)
    pl.load(a, x, [0, 0])
    pl.load(b, y, [0, 0])
    pl.load(c, out, [0, 0])
    {lines}
    pl.store(out, c, [0, 0])

def placed(tensor, number):
    return pl.make_tile(pl.TileType([8, 32], tensor.dtype), addr=1024 * number)
"""


def relu(x):
    return np.maximum(x, 0)


def rows_of(values, like):
    return np.broadcast_to(values, like.shape)


# Small whole numbers, so that the order of a sum changes nothing.
ON_FLOATS = {
    "pl.sub(out=c, lhs=a, rhs=b); pl.div(c, c, 4.0); pl.adds(c, c, 1)": lambda a, b, c: (a - b) / 4 + 1,
    "pl.neg(c, a); pl.abs(c, c); pl.sqrt(c, c)": lambda a, b, c: np.sqrt(abs(a)),
    "pl.maximum(c, a, 2.0); pl.maximum(c, c, b)": lambda a, b, c: np.maximum(np.maximum(a, 2), b),
    "pl.sub_relu(c, a, b); pl.add(c, c, a)": lambda a, b, c: relu(a - b) + (a - b),
    "pl.mul_add_dst(c, a, b)": lambda a, b, c: a * b + c,
    "pl.fused_mul_add(c, a, b)": lambda a, b, c: a * c + b,
    "pl.fused_mul_add_relu(c, a, b)": lambda a, b, c: relu(a * c + b),
    "pl.addc(c, a, b, c)": lambda a, b, c: a + b + c,
    "pl.axpy(c, a, 3.0)": lambda a, b, c: 3 * a + c,
    "pl.add_relu_cast(half, a, b, target_type=pl.DT_FP16); pl.cast(c, half)": lambda a, b, c: relu(a + b),
    "pl.lt(mask, a, b); pl.select(c, mask, a, c, tmp)": lambda a, b, c: np.where(a < b, a, c),
    "pl.ge(mask, a, 1.0); pl.select(c, mask, b, 7.0, tmp)": lambda a, b, c: np.where(a >= 1, b, 7),
    "pl.sum(column, a, tmp); pl.expand_sub(c, b, column)": lambda a, b, c: b - a.sum(1, keepdims=True),
    "pl.sum(row, a, tmp, dim=1); pl.expand_add(c, b, row, dim=1)": lambda a, b, c: b + a.sum(0),
    "pl.maximum(row, a, tmp, dim=1); pl.col_expand(c, row)": lambda a, b, c: rows_of(a.max(0), a),
    "pl.row_min(column, a, tmp); pl.row_expand_mul(c, b, column)": lambda a, b, c: b * a.min(1, keepdims=True),
    "pl.set_validshape(b, [3, 32]); pl.partadd(c, a, b)": lambda a, b, c: np.vstack([(a + b)[:3], a[3:]]),
    "pl.move(c[4:, 8:16], a[:4, 16:24])": lambda a, b, c: np.block([[c[:4]], [c[4:, :8], a[:4, 16:24], c[4:, 16:]]]),
    "pl.expands(c, a[2, 5] * y[1, 3]); pl.setval(c, 33, pl.getval(b, 7))": lambda a, b, c: np.where(
        np.arange(256).reshape(8, 32) == 33, b[0, 7], a[2, 5] * b[1, 3]
    ),
    "pl.store(out, a, [0, 0], atomic=pl.AtomicType.AtomicAdd); pl.load(c, out, [0, 0])": lambda a, b, c: a + c,
    "pl.set_stride(x, [64, 1]); pl.load(c[:4, :], x, [1, 0])": lambda a, b, c: np.vstack([a[1::2], c[4:]]),
}
ON_INTEGERS = {
    "pl.xor(c, a, b, tmp); pl.not_(c, c); pl.or_(c, c, 16); pl.and_(c, c, a)": lambda a, b, c: (~(a ^ b) | 16) & a,
    "pl.shl(c, a, 3); pl.rem(c, c, 5)": lambda a, b, c: (a << 3) % 5,
    "pl.fill_index(row, 4); pl.col_expand(tmp, row); pl.gather(c, a, tmp, b)": lambda a, b, c: rows_of(a.flat[4:36], a),
    "pl.argmax(row, a, tmp, dim=1); pl.col_expand(c, row)": lambda a, b, c: rows_of(a.argmax(0), a),
    "pl.gathermask(c, a, pattern_mode=2)": lambda a, b, c: np.vstack([a[:, 1::2].reshape(4, 32), c[4:]]),
}


@pytest.mark.parametrize("lines", [*ON_FLOATS, *ON_INTEGERS])
def test_operations(tmp_path, rng, lines):
    dtype, name = (np.float32, "DT_FP32") if lines in ON_FLOATS else (np.int32, "DT_INT32")
    a, b, c = rng.integers(-9, 10, (3, 8, 32)).astype(dtype)
    got = written_kernel(tmp_path, KERNEL.format(dtype=name, lines=lines)).on()(a, b, c)["out"]
    np.testing.assert_array_equal(got, (ON_FLOATS | ON_INTEGERS)[lines](a, b, c))


def test_the_two_zeros_are_different_scalars():
    @pl.jit
    def kernel(out: pl.Tensor[[2, 8], pl.DT_FP32]):
        tile, zeros = pl.make_tile(pl.TileType([1, 8], pl.DT_FP32), addr=0), (0.0, -0.0)
        for i in pl.range(2):
            pl.expands(tile, zeros[i])
            pl.store(out, tile, [i, 0])

    assert np.signbit(kernel(np.ones((2, 8), np.float32))["out"][:, 0]).tolist() == [False, True]


def test_a_tail_is_padded_and_a_group_seen_as_another_type(rng):
    @pl.jit
    def kernel(x: pl.Tensor[[pl.DYNAMIC, ...], pl.DT_BF16, pl.Input], out: pl.Tensor[[4, 16], pl.DT_INT16, pl.Output]):
        kind = pl.TileType([4, 16], pl.DT_BF16, valid_shape=[-1, -1], pad=pl.TilePad.min)
        tiles = pl.make_tile_group(type=kind, addrs=0, mutex_ids="auto", depth=3)
        bits = pl.reinterpret(tiles, dtype=pl.DT_INT16, shape=[4, 16])
        with pl.section_vector():
            pl.set_validshape(tiles.next(), x.shape)
            pl.load(tiles.current(), x, [0, 0])
            pl.fillpad(tiles[1], tiles.current())
            pl.store(out, bits.next(), [0, 0])

    x, out = rng.normal(size=(3, 5)).astype(ml_dtypes.bfloat16), np.zeros((4, 16), np.int16)
    kernel(x, out)
    assert_same_bits(out.view(x.dtype), np.pad(x, ((0, 1), (0, 11)), constant_values=-np.inf))
    assert kernel.check(x, out) == []


def test_one_valid_shape_decides_and_check_says_so(tmp_path):
    kernel = written_kernel(
        tmp_path, KERNEL.format(dtype="DT_FP32", lines="pl.set_validshape(b, [2, 32]); pl.add(c, a, b)")
    )
    ones = np.ones((3, 8, 32), np.float32)
    assert (kernel.on()(*ones)["out"] == 2).all()
    (warning,) = (str(finding) for finding in kernel.check(*ones) if finding.kind == "constraint")
    assert "warning" in warning and "src1 is 2x32, but 8x32 of it is used" in warning


@pytest.mark.parametrize(("auto_mutex", "kinds"), [(True, set()), (False, {"race"})])
def test_mutexes_order_the_uses_of_a_group(auto_mutex, kinds):
    @pl.jit(auto_mutex=auto_mutex)
    def kernel(x: pl.Tensor[[8, 32], pl.DT_FP32]):
        tiles = pl.make_tile_group(type=pl.TileType([1, 32], pl.DT_FP32), addrs=0, mutex_ids=[[0, 5], [1, 6]])
        for row in pl.range(8):
            pl.load(tiles.next(), x, [row, 0])
            pl.relu(tiles.current(), tiles.current())
            pl.store(x, tiles.current(), [row, 0])

    assert {finding.kind for finding in kernel.check(np.ones((8, 32), np.float32))} == kinds


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("pl.sum(row, a, tmp, dim=2)", "dim must be 0, for each row, or 1"),
        ("pl.add(c, a)", "pl.add: missing a required argument: 'rhs'"),
        ("pl.add(c, x, b)", "must be a Tile"),
        ("pl.cast(half, a, mode=1)", "mode must be a pl.RoundMode, not 1"),
        ("pl.mul_cast(half, a, b, target_type=pl.DT_BF16)", "target_type is bf16, but out is f16"),
        ("pl.set_validshape(c, [9, 32])", "9x32 does not fit in a 8x32 tile"),
        ("pl.move(c, row)", "for a part, give an offset"),
        ("pl.move(c[9:, :], a)", "outside the tile's valid shape"),
        ("pl.move(c, x[:1, :])", "a tensor cannot be sliced"),
        ("pl.reinterpret(a, shape=[16, 32])", "does not fit in the 1024 bytes"),
        ("pl.reinterpret(a, dtype=pl.DT_FP16)", "the shape whenever the type changes"),
        ("pl.getval(a, 256)", "element 256 of a 8x32 tile"),
        ("pl.setval(x, 256, 1.0)", "bytes 1024 to 1028 of x, which has 1024"),
        ("pl.store(out, a, [0, 0], order=[1, 0])", "a store cannot transpose"),
        ("pl.gathermask(c, a, pattern_mode=0)", "pattern_mode must be 1 to 7"),
        ("with pl.section_cube(): pl.add(c, a, b)", "which a cube core lacks; put it in pl.section_vector"),
    ],
)
def test_refusals(tmp_path, lines, message):
    with pytest.raises(PtoError, match="mine.py:15: .*" + message):
        written_kernel(tmp_path, KERNEL.format(dtype="DT_FP32", lines=lines))(*np.ones((3, 8, 32), np.float32))


@pl.jit
def flattening(x: pl.Tensor[[3, 4, 32], pl.DT_FP32], out: pl.Tensor[[8, 32], pl.DT_FP32], first: int, left: int):
    tile = pl.make_tile_group(type=pl.TileType([8, 32], pl.DT_FP32), addrs=0, mutex_ids=[0])[0]
    pl.load(tile, x, [first, 0, left])
    pl.store(out, tile, [0, 0])


def test_a_load_may_run_on_through_the_axis_before_its_rows():
    x, out = np.arange(384, dtype=np.float32).reshape(3, 4, 32), np.zeros((8, 32), np.float32)
    with pytest.warns(RuntimeWarning, match="leaves its view, though not its array: 0:8 on axis 1"):
        flattening(x, out, 1, 0)
    np.testing.assert_array_equal(out, x[1:].reshape(8, 32))
    for kernel, first, left in ((flattening, 2, 0), (flattening, 0, 8), (flattening.on(strict=True), 1, 0)):
        with pytest.raises(PtoError, match="src lies outside its tensor"):
            kernel(x, out, first, left)


def test_too_large_a_valid_shape_at_run_time_is_refused_only_where_it_is_used():
    @pl.jit
    def kernel(x: pl.Tensor[[16, 32], pl.DT_FP32], rows: int, loads: bool):
        tile = pl.make_tile(pl.TileType([8, 32], pl.DT_FP32), addr=0)
        pl.set_validshape(tile, [rows, 32])
        if loads:
            pl.load(tile, x, [0, 0])

    x = np.ones((16, 32), np.float32)
    with pytest.warns(RuntimeWarning, match="9x32 does not fit in a 8x32 tile"):
        kernel(x, 9, False)
    for refusing, loads in ((kernel, True), (kernel.on(strict=True), False)):
        with pytest.raises(PtoError, match=r"9x32,? does not fit"):
            refusing(x, 9, loads)
