"""Row and column reductions, against each target's order written out as NumPy loops."""

from functools import partial, reduce

import jax
import numpy as np
import pytest

import ptojax
from ptojax import TLOAD, TSTORE, PtoError, Tile, isa
from support import BF16, ENGINES, Compilations, assert_same_bits, is_float, one_nan, random_values

ORDERED = ["TROWSUM", "TROWPROD", "TCOLSUM", "TCOLPROD"]
EXTREMES = [f"T{line}{arg}{end}" for line in ("ROW", "COL") for arg in ("", "ARG") for end in ("MAX", "MIN")]
TESTED = {*ORDERED, *EXTREMES, "TPAIRREDUCESUM"}


# Each oracle combines the entries along axis 0, in the type that they have.


def pieces(x, size):
    step = size // x.itemsize
    return [x[start : start + step] for start in range(0, len(x), step)]


def merged(op, total, piece):
    """A short piece leaves the other lanes as they are."""
    return np.concatenate([op(total[: len(piece)], piece), total[len(piece) :]])


def tree(entries, odd_joins):
    while len(entries) > 1:
        entries = level(entries, odd_joins)
    return entries[0]


def level(entries, odd_joins):
    sums = [entries[i] + entries[i + 1] for i in range(0, len(entries) - 1, 2)]
    if len(entries) % 2 and odd_joins is None:
        sums.append(entries[-1])
    elif len(entries) % 2:
        sums[odd_joins] = sums[odd_joins] + entries[-1]
    return sums


def across_register(lanes):
    return tree(lanes.astype("f4"), None).astype(lanes.dtype)


def row_sum(x, target):
    registers = pieces(x, 256)
    if target == "a5":
        return reduce(np.add, map(across_register, registers), np.zeros_like(x[0]))
    tail = registers.pop() if len(registers[-1]) < len(registers[0]) else x[:0]
    sums = level(registers, 0) if len(registers) > 1 else registers
    return across_register(tree([merged(np.add, sums[0], tail), *sums[1:]], -1))


def row_product(x, target):
    size = 256 if target == "a5" else 32
    lanes = reduce(partial(merged, np.multiply), pieces(x, size), np.ones((size // x.itemsize, x.shape[1]), x.dtype))
    if target == "a2a3":
        return reduce(np.multiply, lanes.astype("f4")).astype(x.dtype)
    while len(lanes) > 1:
        lanes = np.multiply(*np.split(lanes, 2))
    return lanes[0]


def in_order(name, x, target, is_binary=False):
    op = np.add if "SUM" in name else np.multiply
    if not is_float(x.dtype):
        return reduce(op, x)
    if target == "cpu_sim":
        return reduce(op, x.astype("f4"), np.float32(op.identity)).astype(x.dtype)
    if "ROW" in name:
        return (row_sum if op is np.add else row_product)(x, target)
    if is_binary:
        return tree(x, 0) if target == "a2a3" else tree(x, -1) if len(x) > 1 else x[0] + np.zeros_like(x[0])
    if target == "a2a3":
        return reduce(op, x)
    return reduce(op, (reduce(op, x[i : i + 2]) for i in range(1, len(x), 2)), x[0])


def extreme(name, x):
    """The value and its first position. NaN wins, and +0 is above -0."""

    def key(number):
        sign = 1 if "MAX" in name else -1
        if not is_float(x.dtype):
            return sign * int(number)
        return (1, 0, 0) if number != number else (0, sign * float(number), -sign * int(np.signbit(number)))

    index = np.array([max(range(len(line)), key=lambda i: key(line[i])) for line in x.T], "u4")
    return x[index, np.arange(x.shape[1])], index


def expected(name, x, target, **attributes):
    """The results, each a column or a row."""
    lines = x.T if "ROW" in name else x
    results = [in_order(name, lines, target, **attributes)] if name in ORDERED else extreme(name, lines)
    results = results if "ARG" in name else results[:1]
    return [np.expand_dims(one_nan(result), int("ROW" in name)) for result in results]


def inputs(name, dtype, shape):
    """The first line has any values, the second only -0 and the third tiny ones. The others round at every step."""
    rng = np.random.default_rng(4)
    shape = shape if "ROW" in name else shape[::-1]
    x = random_values(rng, shape, dtype)
    if is_float(dtype):
        signs, spread = rng.choice([-1, 1], shape), rng.normal(size=shape)
        x[1:] = (signs * 2 ** (spread * (0.1 if "PROD" in name else 2)))[1:]
        x[1], x[2] = -0.0, x[2] * np.array(2.0 ** (-20 if x.dtype == "f2" else -130), dtype)
        if name in EXTREMES:
            x[3], x[4] = rng.choice([0.0, -0.0], shape[1]), rng.integers(-2, 3, shape[1])
    elif "PROD" in name:
        x[1:] |= 1
    return x if "ROW" in name else np.ascontiguousarray(x.T)


@ptojax.kernel
def reducing(x, out, index, name, rows, cols, is_binary=False):
    """Loads and stores whole tiles, so that what is not valid holds something too."""
    src, tmp, dst, idx = (Tile(tensor.shape, tensor.dtype) for tensor in (x, x, out, index))
    results = [(dst, out), (idx, index)] if "ARG" in name else [(dst, out)]
    for tile, tensor in [(src, x), *results]:
        TLOAD(tile, tensor)
        tile.set_valid(*((rows, cols) if tile is src else (rows, 1) if "ROW" in name else (1, cols)))
    scratch = [tmp] * ("ROW" in name or "ARG" in name or is_binary)
    getattr(ptojax, name)(*(tile for tile, _ in results), src, *scratch, *[True] * is_binary)
    for tile, tensor in results:
        tile.set_valid(*tile.shape)
        TSTORE(tensor, tile)


def blanks(name, x):
    shape = (len(x), 32) if "ROW" in name else (2, x.shape[1])
    return np.full(shape, 7, x.dtype), np.full(shape, 7, "u4")


def check_kernel(name, dtype, target, engine, **attributes):
    lanes = 256 // np.dtype(dtype).itemsize
    if "ROW" in name:
        shape = (8, 7 * lanes + 32)
        valids = [(6, whole * lanes + rest) for whole in range(8) for rest in (0, 1, 27) if whole or rest]
    else:
        shape, valids = (24, 32), [(rows, 29) for rows in range(1, 25)]
    x, run = inputs(name, dtype, shape), reducing.on(target, engine=engine)
    for number, (rows, cols) in enumerate(valids if name in ORDERED else valids[::5]):
        with Compilations() as compilations:
            got = run(x, *blanks(name, x), name, rows, cols, **attributes).values()
        assert not (number and compilations.count)
        wanted = expected(name, x[:rows, :cols], target, **attributes)
        for result, whole, want in zip(got, blanks(name, x), wanted, strict=False):
            whole[: want.shape[0], : want.shape[1]] = want
            assert_same_bits(result, whole)
        assert len(got) == len(wanted)


def check_pure(name, dtype, target, **attributes):
    x = inputs(name, dtype, (6, 421) if "ROW" in name else (23, 9))
    got = getattr(isa, name.lower())(x, target=target, **attributes)
    wanted = expected(name, x, target, **attributes)
    assert_same_bits(got, wanted[-1])


def form(text):
    name, _, binary = text.partition(" ")
    return name, {"is_binary": True} if binary else {}


FORMS = [*ORDERED, "TCOLSUM binary"]


@pytest.mark.parametrize("text", FORMS)
@pytest.mark.parametrize(
    ("dtype", "target", "engine"),
    [("f4", "a2a3", "step"), ("f4", "a5", "graph"), ("f2", "a2a3", "step"), ("f2", "a5", "step")],
)
def test_a_chip_keeps_its_order_at_every_valid_size_with_one_compilation(text, dtype, target, engine):
    name, attributes = form(text)
    check_kernel(name, dtype, target, engine, **attributes)


@pytest.mark.parametrize("text", FORMS)
@pytest.mark.parametrize(("dtype", "target"), [("f4", "a5"), (BF16, "cpu_sim"), ("i2", "a2a3")])
def test_pure_sums_and_products(text, dtype, target):
    name, attributes = form(text)
    check_pure(name, dtype, target, **attributes)


@pytest.mark.parametrize("text", FORMS)
@pytest.mark.parametrize("target", ["a2a3", "a5", "cpu_sim"])
def test_a_single_term_is_arithmetic_too(text, target):
    name, attributes = form(text)
    x = np.uint32([0xFFC00001, 0x7F800001, 1, 0x3F800000]).view("f4").reshape((-1, 1) if "ROW" in name else (1, -1))
    got = getattr(isa, name.lower())(x, target=target, subnormals="flush", **attributes)
    assert_same_bits(got.ravel(), np.float32([np.nan, np.nan, 0, 1]))


def test_the_inputs_tell_the_orders_apart():
    for name, attributes in map(form, FORMS):
        x = inputs(name, "f4", (8, 421) if "ROW" in name else (23, 32))
        a2a3, a5 = (expected(name, x, target, **attributes)[0] for target in ("a2a3", "a5"))
        assert a2a3.tobytes() != a5.tobytes()


@pytest.mark.parametrize("name", EXTREMES)
def test_extremes_and_their_first_positions(name):
    if "MAX" in name:
        check_kernel(name, "f4", "a2a3", "step")
    else:
        check_kernel(name, "u4" if "ARG" in name else "i2", "a5", "graph")
    check_pure(name, "f2", "a5")


@pytest.mark.parametrize(("name", "dtype"), [("TROWSUM", "i8"), ("TROWMIN", "u8"), ("TCOLMAX", "i8")])
def test_64_bit_integers_stay_whole(name, dtype):
    check_pure(name, dtype, "a5")


@ptojax.kernel
def pair_sums(x, out, rows, cols):
    src, dst = (Tile((8, 32), x.dtype, valid=(rows, cols)) for _ in range(2))
    TLOAD(src, x[:rows, :cols])
    ptojax.TPAIRREDUCESUM(dst, src)
    TSTORE(out[:rows, :cols], dst)


@pytest.mark.parametrize(("dtype", "engine"), list(zip(("f2", "f4"), ENGINES, strict=True)))
def test_pair_sums(dtype, engine):
    x = random_values(np.random.default_rng(0), (7, 27), dtype)
    want, even = np.zeros_like(x), np.pad(x, ((0, 0), (0, 1)))
    want[:, :14] = one_nan(even[:, 0::2] + even[:, 1::2])
    assert_same_bits(isa.tpairreducesum(x, target="cpu_sim"), want)
    want[:, 13] = 0  # a chip drops the odd column
    assert_same_bits(isa.tpairreducesum(x), want)
    assert_same_bits(pair_sums.on(engine=engine)(x, np.ones_like(x), 7, 27)["out"], want)


def test_only_a5_packs_full_rows_of_pair_sums():
    x = np.zeros((8, 32), "f4")
    (finding,) = pair_sums.on("a5").check(x, x, 8, 32)
    assert finding.severity == "warning" and "packed-rows" in str(finding)
    assert not pair_sums.on("a2a3").check(x, x, 8, 32)


@pytest.mark.parametrize(("target", "total"), [("a5", 0), ("cpu_sim", 1)])
def test_the_order_belongs_to_the_target_and_not_to_the_batch(target, total):
    x = np.float32([[1e8, 1, -1e8, 1, 5, 5, 5, 5]])

    def launched(x):
        return reducing.on(target)(x, *blanks("TROWSUM", x), "TROWSUM", 1, 4)["out"][:, :1]

    for function in (lambda x: isa.trowsum(x[:, :4], target=target)), launched:
        assert function(x) == total and jax.jit(function)(x) == total
        assert (jax.jit(jax.vmap(function))(np.tile(x, (1024, 1, 1))) == total).all()


def test_a_large_batch_keeps_every_bit_and_every_nan():
    x = inputs("TROWSUM", "f4", (8, 200))
    batch = np.tile(x, (128, 1, 1))
    for name in ("TROWSUM", "TROWMAX"):
        want = np.tile(expected(name, x, "a5")[0], (128, 1, 1))
        assert_same_bits(jax.jit(jax.vmap(getattr(isa, name.lower())))(batch), want)


def test_flushing_reaches_each_partial_sum():
    least_normal = 2.0**-126
    x = np.float32([[1.5 * least_normal, -least_normal, least_normal, 0]])
    assert isa.trowsum(x) == np.float32(1.5 * least_normal)
    assert isa.trowsum(x, subnormals="flush") == np.float32(least_normal)


@ptojax.kernel
def row_maxima(x, out, scratch):
    src, dst = Tile(x.shape, x.dtype), Tile(out.shape, x.dtype, layout="col_major")
    TLOAD(src, x)
    ptojax.TROWMAX(dst, src, Tile(scratch[:2], x.dtype, layout=scratch[2]))
    TSTORE(out, dst)


def test_only_a2a3_needs_scratch():
    x, out = np.random.default_rng(0).normal(size=(8, 512)).astype("f4"), np.zeros((8, 1), "f4")
    (finding,) = row_maxima.on("a2a3").check(x, out, (8, 1, "col_major"))
    assert (finding.kind, finding.severity) == ("scratch", "error")
    with pytest.raises(PtoError, match=r"TROWMAX on a2a3: tmp is 8x1 f32, 32 bytes.*8x64, 2048 bytes"):
        row_maxima.on("a2a3")(x, out, (8, 1, "col_major"))
    for target, scratch in ("a5", (8, 1, "col_major")), ("a2a3", (8, 64, None)), ("a2a3", (8, 512, None)):
        assert_same_bits(row_maxima.on(target)(x, out, scratch)["out"], x.max(axis=1, keepdims=True))


@pytest.mark.parametrize("name", [*ORDERED, "TROWMAX", "TCOLMIN", "TROWARGMIN", "TCOLARGMAX"])
def test_gradients_ignore_dead_lanes(name):
    rng, axis = np.random.default_rng(1), int("ROW" in name)
    x, live = np.full((8, 16), np.nan, "f4"), rng.uniform(0.5, 2, (5, 11))
    x[5:, ::2], live[2, 3] = np.inf, 0
    x[:5, :11] = live
    weights = rng.normal(size=(5, 1) if axis else (1, 11)).astype("f4")

    def loss(x):
        out = reducing(x, *blanks(name, x), name, 5, 11)["out"]
        return (out[: weights.shape[0], : weights.shape[1]] * weights).sum()

    if "SUM" in name:
        slopes = np.ones_like(live)
    elif "PROD" in name:
        slopes = np.stack([np.delete(live, i, axis).prod(axis) for i in range(live.shape[axis])], axis)
    else:
        slopes = live == (np.max if "MAX" in name else np.min)(live, axis, keepdims=True)
    np.testing.assert_allclose(jax.jit(jax.grad(loss))(x), np.pad(slopes * weights, ((0, 3), (0, 5))), rtol=1e-5)


def test_gradients_of_ties_and_of_pair_sums():
    x, weights = np.float32([[1, 3, 3, 2, 0]]), np.float32([1, 2, 3, 4, 5])
    assert jax.jit(jax.grad(lambda x: isa.trowmax(x).sum()))(x).tolist() == [[0, 1, 0, 0, 0]]
    assert jax.jit(jax.grad(lambda x: (isa.tpairreducesum(x) * weights).sum()))(x).tolist() == [[1, 1, 2, 2, 0]]
