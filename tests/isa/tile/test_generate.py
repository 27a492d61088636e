"""Counting, triangles, random bits, histograms, and unfolding a feature map for a convolution."""

import jax
import numpy as np
import pytest

import ptojax
from ptojax import TLOAD, TSTORE, ConvTile, PtoError, Tile, isa
from support import CHIPS, ENGINES, assert_same_bits
from support.moves import (
    OUT,
    TMP,
    Case,
    Place,
    broken,
    check_batched,
    check_case,
    each,
    integers,
    result,
    values,
)

A5 = ("a5",)
WORD = 2**32


def philox(counter, key, rounds):
    """From the paper, on Python's integers. The counter has 128 bits."""
    (a, b, c, d), (k0, k1) = (counter >> 32 * i & WORD - 1 for i in range(4)), key
    for _ in range(rounds):
        (high0, low0), (high1, low1) = divmod(0xD2511F53 * a, WORD), divmod(0xCD9E8D57 * c, WORD)
        a, b, c, d = high1 ^ b ^ k0, low1, high0 ^ d ^ k1, low0
        k0, k1 = (k0 + 0x9E3779B9) % WORD, (k1 + 0xBB67AE85) % WORD
    return a, b, c, d


def random_bits(shape, dtype, rounds):
    """As an A5 makes them: 64 counters at a time, of whose last group in a row only some count as used."""

    def oracle(key, words):
        counter, rows = sum(word << 32 * i for i, word in enumerate(words)), []
        for _ in range(shape[0]):
            rows.append([])
            while len(rows[-1]) < shape[1]:
                rows[-1] += [word for lane in range(64) for word in philox(counter + lane, key, rounds)]
                counter += 64 if len(rows[-1]) < shape[1] else (shape[1] - 1) % 64 + 1
        return np.array(rows, np.uint32)[:, : shape[1]].view(dtype)

    operands = OUT, (0xDEADBEEF, 7), (WORD - 70, WORD - 1, WORD - 1, 5)
    return Case("TRANDOM", operands, oracle, {"rounds": rounds}, {"shape": shape, "dtype": dtype}, A5)


def counting(start, dtype, descending, *tmp):
    def oracle(start):
        return (start + np.arange(45) * (-1 if descending else 1)).astype(dtype)[None]

    operands = result(shape=(1, 64)), start, *tmp
    return Case("TCI", operands, oracle, {"descending": descending}, {"shape": (1, 45), "dtype": dtype})


def triangle(diagonal, dtype, upper, targets=CHIPS):
    def oracle(diagonal):
        return (np.triu if upper else np.tril)(np.ones((13, 21), dtype), diagonal)

    return Case("TTRI", (OUT, diagonal), oracle, {"upper": upper}, {"shape": (13, 21), "dtype": dtype}, targets)


def histogram(dtype, byte):
    size = np.dtype(dtype).itemsize
    octets = integers((5, 150, size), 2, np.uint8)
    octets[..., byte] = integers((5, 150), 256, seed=1)
    idx = np.array([[1], [0], [1], [1], [0]], np.uint8)

    def oracle(src, idx):
        counts = []
        for row, line in enumerate(src.astype(np.int64)):
            prefix = idx[row] if size == 2 else idx[:, 0]
            chosen = line[line >> 8 * byte + 8 == int.from_bytes(bytes(prefix[: size - 1 - byte]))]
            counts.append(np.bincount(chosen >> 8 * byte & 255, minlength=256).cumsum())
        return np.array(counts, np.uint32)

    filters = Place(idx, shape=(32, 1), layout="col_major") if size == 2 else idx[:3].repeat(32, 1)
    return Case("THISTOGRAM", (OUT, octets.view(dtype)[..., 0], filters), oracle, {"hist_byte": byte}, targets=A5)


CASES = [
    counting(-7, np.int32, False),
    counting(20, np.uint16, True, TMP),
    triangle(3, np.float16, False),
    triangle(-2, np.int32, True),
    triangle(-20, np.int64, True, A5),
    random_bits((3, 300), np.uint32, 10),
    random_bits((4, 70), np.int32, 7),
    *(histogram(np.uint16, byte) for byte in (0, 1)),
    *(histogram(np.uint32, byte) for byte in (0, 2)),
]
SETTINGS = "SETFMATRIX", "SET_IMG2COL_PADDING", "SET_IMG2COL_RPT"
TESTED = {case.name for case in CASES} | {"TIMG2COL", *SETTINGS}


@each(CASES)
def test_against_numpy(case):
    check_case(case, CASES)


def test_histograms_under_jit_and_vmap():
    check_batched(histogram(np.uint16, 0))


# Random123's known answers for Philox4x32: the counter, the key, and the results of 7 and of 10 rounds.
KNOWN_ANSWERS = [
    "00000000 00000000 00000000 00000000  00000000 00000000"
    "  5f6fb709 0d893f64 4f121f81 4f730a48  6627e8d5 e169c58d bc57ac4c 9b00dbd8",
    "ffffffff ffffffff ffffffff ffffffff  ffffffff ffffffff"
    "  5207ddc2 45165e59 4d8ee751 8c52f662  408f276d 41c83b0e a20bc7c6 6d5451fd",
    "243f6a88 85a308d3 13198a2e 03707344  a4093822 299f31d0"
    "  4dfccaba 190a87f0 c47362ba b6b5242a  d16cfe09 94fdcceb 5001e420 24126ea1",
]


@pytest.mark.parametrize("rounds", [7, 10])
def test_the_published_answers_of_philox_with_traced_keys(rounds):
    words = np.array([[int(word, 16) for word in line.split()] for line in KNOWN_ANSWERS], np.uint32)
    draw = jax.jit(jax.vmap(lambda key, counter: isa.trandom(key, counter, (1, 4), "u32", rounds)[0]))
    assert_same_bits(draw(words[:, 4:6], words[:, :4]), words[:, 6:10] if rounds == 7 else words[:, 10:])


WALK = {"filter": (2, 3), "stride": (2, 1), "dilation": (1, 2), "padding": (2, 1, 1, 0)}
IMAGE, WEIGHTS = (integers(shape, 9, np.float16) - 4 for shape in [(1, 2, 7, 8, 16), (2, 2, 3, 16, 16)])
POSITIONS = 4 * 7


def taps(image, pad):
    """For each tap of WALK's filter, the pixels under it, as (C1, rows, columns, C0)."""
    padded = np.pad(image[0], [(0, 0), (1, 0), (2, 1), (0, 0)], constant_values=pad)
    return {(y, x): padded[:, y : y + 7 : 2, 2 * x : 2 * x + 7] for y in range(2) for x in range(3)}


def convolution(image, weights, pad):
    parts = (np.einsum("chwk,cko->hwo", under, weights[:, y, x]) for (y, x), under in taps(image, pad).items())
    return sum(parts).reshape(POSITIONS, -1)


@ptojax.kernel
def convolve(image, weights, out, mode, settings=SETTINGS):
    """Sixteen positions, and one block of channels, at a time."""
    pixels = ConvTile(image.shape, "f16", **WALK, pad=2)
    staged, right = Tile((96, 16), "f16", "mat"), Tile((96, 16), "f16", "right")
    left, total = Tile((16, 96), "f16", "left"), Tile((16, 16), "f32", "acc")
    TLOAD(pixels, image)
    for name in settings:
        getattr(ptojax, name)(pixels, fmatrix_mode="FMATRIX_B_MANUAL")
    for top in range(0, len(out), 16):
        rows = min(16, len(out) - top)
        left.set_valid(rows, 96)
        total.set_valid(rows, 16)
        for block in range(2):
            TLOAD(staged, weights[block].reshape(96, 16))
            ptojax.TMOV(right, staged)
            ptojax.TIMG2COL(left, pixels, top, 96 * block, fmatrix_mode=mode)
            ptojax.TMATMUL_ACC(total, total, left, right) if block else ptojax.TMATMUL(total, left, right)
        TSTORE(out[top : top + rows], total)


RESULT = np.zeros((POSITIONS, 16), np.float32)


@pytest.mark.parametrize(("target", "engine"), list(zip(CHIPS, ENGINES, strict=True)))
@pytest.mark.parametrize(("mode", "settings"), [("FMATRIX_A_AUTO", ()), ("FMATRIX_B_MANUAL", SETTINGS)])
def test_a_convolution(mode, settings, target, engine):
    got = convolve.on(target, engine=engine)(IMAGE, WEIGHTS, RESULT, mode, settings)["out"]
    np.testing.assert_array_equal(got, convolution(IMAGE.astype(int), WEIGHTS.astype(int), 2))


def test_the_gradient_of_a_convolution():
    got = jax.jit(jax.grad(lambda x: convolve(x, WEIGHTS, RESULT, "FMATRIX_A_AUTO")["out"].sum()))(IMAGE)
    want = np.zeros((2, 8, 11, 16))
    for y, x in np.ndindex(2, 3):
        want[:, y : y + 7 : 2, 2 * x : 2 * x + 7] += WEIGHTS[:, y, x].sum(-1)[:, None, None]
    np.testing.assert_array_equal(got[0], want[:, 1:, 2:-1])


@pytest.mark.parametrize("missing", ["SETFMATRIX", "SET_IMG2COL_RPT"])
def test_a_manual_mode_needs_its_registers(missing):
    arguments = IMAGE, WEIGHTS, RESULT, "FMATRIX_B_MANUAL", tuple(name for name in SETTINGS if name != missing)
    with pytest.raises(PtoError, match=f"{missing} must first be given src"):
        convolve.on("a5")(*arguments)
    assert broken(convolve.on("a2a3"), *arguments) == ([] if missing == "SET_IMG2COL_RPT" else ["registers"])


def test_the_two_sets_of_registers_are_apart():
    assert broken(convolve, IMAGE, WEIGHTS, RESULT, "FMATRIX_A_MANUAL") == ["registers", "padding-register"]
    arguments = IMAGE, WEIGHTS, RESULT, "FMATRIX_B_MANUAL", ("SETFMATRIX", "SET_IMG2COL_RPT")
    assert [finding.severity for finding in convolve.check(*arguments)] == ["warning"]


def test_unfolding_as_a_pure_function():
    image = values(IMAGE.shape, np.float16)
    matrix = np.stack(list(taps(image, -np.inf).values())).transpose(2, 3, 1, 0, 4).reshape(POSITIONS, -1)
    want = np.pad(matrix, (0, 32), constant_values=-np.inf)[5:37, 48:208]
    assert_same_bits(isa.timg2col(image, 5, 48, shape=(32, 160), **WALK, pad="min"), want)
