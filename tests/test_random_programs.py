"""Seeded random programs give NumPy's bits on both engines, eagerly and under `jit` and `vmap`.

A program is written once against a small interface, and played either on ptojax or on NumPy arrays.
"""

from types import SimpleNamespace

import jax
import numpy as np
import pytest

import ptojax
import support
from ptojax import Tile
from support import BF16, assert_same_bits, random_values


class NumpyTile:
    """Bytes in a buffer, which are all ones until they are written."""

    def __init__(self, shape, dtype):
        self.shape, self.valid, self.dtype = shape, shape, np.dtype(dtype)
        self.buffer, self.start = np.full(shape[0] * shape[1] * self.dtype.itemsize, 255, np.uint8), 0

    def set_valid(self, rows, cols):
        self.valid = rows, cols

    @property
    def data(self):
        strides = self.shape[1] * self.dtype.itemsize, self.dtype.itemsize
        return np.ndarray(self.valid, self.dtype, self.buffer, self.start, strides)


def numpy_machine():
    memory = np.full(1 << 16, 255, np.uint8)

    def put(dst, values):
        support.bits(dst.data if isinstance(dst, NumpyTile) else dst)[...] = support.bits(values)

    def assign(tile, address):
        tile.buffer, tile.start = memory, address

    def subview(dst, src, row, col):
        dst.buffer, dst.start = src.buffer, src.start + (row * src.shape[1] + col) * src.dtype.itemsize

    def compare(mask, src, scalar, mode):
        mask.bools = support.COMPARISONS[mode](src.data, src.dtype.type(scalar))

    return SimpleNamespace(
        Tile=NumpyTile,
        TASSIGN=assign,
        TSUBVIEW=subview,
        TLOAD=put,
        TSTORE=lambda window, tile: put(window, tile.data),
        TEXPANDS=lambda dst, scalar: put(dst, np.array(scalar, dst.dtype)),
        TMUL=lambda dst, a, b: put(dst, support.multiply(a.data, b.data)),
        TADD=lambda dst, a, b: put(dst, support.one_nan(a.data + b.data)),
        TSUBS=lambda dst, a, scalar: put(dst, support.one_nan(a.data - a.dtype.type(scalar))),
        TRELU=lambda dst, a: put(dst, support.relu(a.data)),
        TPRELU=lambda dst, a, b, tmp: put(dst, support.prelu(a.data, b.data)),
        TCMPS=compare,
        TSEL=lambda dst, mask, a, b, tmp: put(dst, np.where(mask.bools, support.bits(a.data), support.bits(b.data))),
    )


def arithmetic(pto, rng, tensors):
    """A chain of instructions over a few tiles, often in place, each result rounded before the next."""
    x, y, out = tensors
    tiles = [pto.Tile((8, 16 * int(rng.integers(3, 6))), x.dtype) for _ in range(4)]
    mask, tmp = pto.Tile((8, 32), "uint8"), pto.Tile((9, 32), "uint8")
    if rng.random() < 0.5:
        for number, tile in enumerate([*tiles, mask, tmp]):
            pto.TASSIGN(tile, 4096 * number)
    mask.set_valid(x.shape[0], 32)
    for tile, source in zip(tiles, (x, y, y, x), strict=True):
        tile.set_valid(*x.shape)
        pto.TLOAD(tile, source)
    for trip in range(out.shape[0]):
        for _ in range(4):
            dst, a, b = (tiles[i] for i in rng.integers(0, 4, 3))
            match rng.choice(["mul", "mul", "add", "add", "shift", "prelu", "prelu", "relu", "select", "constant"]):
                case "mul":
                    pto.TMUL(dst, a, b)
                case "add":
                    pto.TADD(dst, a, b)
                case "shift":
                    pto.TSUBS(dst, a, float(rng.choice([-0.0, 0, 1024])))
                case "relu":
                    pto.TRELU(dst, a)
                case "prelu":
                    dst, a, b = (tiles[i] for i in rng.permutation(4)[:3])
                    pto.TPRELU(dst, a, b, tmp)
                case "select":
                    pto.TCMPS(mask, b, float(rng.choice([0, -1, 0.5])), str(rng.choice(list(support.COMPARISONS))))
                    pto.TSEL(dst, mask, a, b, tmp)
                case "constant":
                    pto.TEXPANDS(a, float(rng.choice([1, -0.0, 3, 2.0**-14])))
                    pto.TMUL(dst, b, a)
        pto.TSTORE(out[trip], dst)


def aliasing(pto, rng, tensors):
    """Tiles of several types and shapes at overlapping addresses, and tensors that are both read and written."""

    def tile_for(tensor, valid):
        block = 32 // tensor.dtype.itemsize
        shape = valid[0] + int(rng.integers(2)), block * (-(-valid[1] // block) + int(rng.integers(2)))
        tile = pto.Tile(shape, tensor.dtype)
        pto.TASSIGN(tile, 32 * int(rng.integers(12)))
        if rng.random() < 0.3:
            parent = pto.Tile((shape[0] + 2, shape[1]), tensor.dtype)
            pto.TASSIGN(parent, 32 * int(rng.integers(6)))
            pto.TSUBVIEW(tile, parent, 1, block * int(rng.integers(shape[1] // block)))
        tile.set_valid(*valid)
        return tile

    def window_of(tensor, rows, cols):
        top, left = (int(rng.integers(size - part + 1)) for size, part in zip(tensor.shape, (rows, cols), strict=True))
        match rng.choice(["block", "block", "flat", "alternate"]):
            case "flat":
                return tensor.reshape(-1)[top : top + rows * cols].reshape(rows, cols)
            case "alternate":
                return tensor[1 : 2 * rows : 2, left : left + cols]
        return tensor[top : top + rows, left : left + cols]

    for position in range(18):
        tensor = tensors[rng.integers(len(tensors))]
        valid = int(rng.integers(1, 6)), int(rng.integers(1, 20))
        tile, action = tile_for(tensor, valid), rng.choice(["load", "store", "store", "mul"])
        if action == "load" or position < 3:
            pto.TLOAD(tile, window_of(tensor, *valid))
            continue
        if action == "mul":
            pto.TMUL(tile, tile_for(tensor, valid), tile_for(tensor, valid))
        pto.TSTORE(window_of(tensor, *valid), tile)


def check(program, seed, make_tensors, **options):
    rng = np.random.default_rng(seed)
    cases = [make_tensors(rng) for _ in range(2)]
    expected = [[tensor.copy() for tensor in case] for case in cases]
    for tensors in expected:
        program(numpy_machine(), np.random.default_rng(seed), tensors)

    run = ptojax.kernel(lambda *t: program(ptojax, np.random.default_rng(seed), t)).on(**options)
    wide = [[ptojax.Int64Pair.from_numpy(t) if t.itemsize == 8 else t for t in case] for case in cases]
    outcomes = [(0, run.on(engine="step")(*cases[0]))]
    if seed % 3 == 0:
        batch = jax.vmap(run)(*jax.tree.map(lambda *leaves: np.stack(leaves), *wide))
        outcomes += [(case, jax.tree.map(lambda leaf, case=case: leaf[case], batch)) for case in range(2)]
    else:
        outcomes.append((1, jax.jit(run)(*wide[1]) if seed % 3 == 1 else run.on(engine="graph")(*cases[1])))
    for case, outcome in outcomes:
        assert outcome
        for position, want in enumerate(expected[case]):
            assert_same_bits(outcome.get(f"t[{position}]", cases[case][position]), want)


@pytest.mark.parametrize("seed", range(7))
def test_arithmetic(seed):
    target, lowered = [("a2a3", False), ("a5", False), ("a2a3", True), ("a5", True), ("cpu_sim", False)][seed % 5]
    dtype = BF16 if target == "cpu_sim" else [np.float16, np.float32][seed % 2]
    shape = 8 - seed % 3, 48 - 5 * (seed % 4)

    def make_tensors(rng):
        return [random_values(rng, shape, dtype), random_values(rng, shape, dtype), np.zeros((2, *shape), dtype)]

    check(arithmetic, seed, make_tensors, target=target, lowered=lowered)


@pytest.mark.parametrize("seed", range(1, 5))
def test_aliasing(seed):
    types = [np.float32, np.float16, BF16, np.int64, np.int16]
    chosen = [types[seed % 5]] * 2 if seed % 2 else [types[(seed + i) % 5] for i in range(3)]
    check(aliasing, seed, lambda rng: [random_values(rng, (11, 21), dtype) for dtype in chosen], target="a5")


def test_a_long_chain_rounds_after_every_instruction(rng):
    @ptojax.kernel
    def chain(x, y, out):
        a, b = Tile((4, 64), x.dtype), Tile((4, 64), x.dtype)
        ptojax.TLOAD(a, x)
        ptojax.TLOAD(b, y)
        for _ in range(128):
            ptojax.TMUL(a, a, b)
        ptojax.TSTORE(out, a)

    x, y = rng.uniform(0.4, 1.1, (2, 4, 64)).astype(np.float32)
    want = x
    for _ in range(128):
        want = want * y
    assert np.any((want > 0) & (want < np.finfo(np.float32).smallest_normal))
    assert_same_bits(jax.jit(chain)(x, y, x)["out"], want)
