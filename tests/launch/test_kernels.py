"""Launching Python tile kernels."""

import jax
import numpy as np
import pytest

import ptojax
import support
from ptojax import TASSIGN, TEXPANDS, TLOAD, TMUL, TSTORE, TSUBVIEW, Int64Pair, PtoError, Tile
from support import BF16, CHIPS, ENGINES, Compilations, assert_same_bits, line_of, random_values, tiled_prelu

ROW = np.arange(8, dtype=np.float32)[None]


@ptojax.kernel
def copy(x, out):
    tile = Tile((8, 32), x.dtype, valid=x.shape)
    TLOAD(tile, x)
    TSTORE(out, tile)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("target", CHIPS)
@pytest.mark.parametrize("cores", [1, 3, 8])
def test_tiled_kernel_with_tails(rng, engine, target, cores):
    x, slope = (random_values(rng, (70, 63), np.float16) for _ in range(2))
    out, before = np.zeros_like(x), x.copy()
    result = tiled_prelu.on(target, cores=cores, engine=engine)(x, slope, out=out)
    assert list(result) == ["out"]
    assert_same_bits(result["out"], support.prelu(x, slope))
    assert_same_bits(x, before)
    assert not out.any()


@pytest.mark.parametrize("engine", ENGINES)
def test_tiles_at_one_address_share_their_bytes(engine):
    @ptojax.kernel
    def shared(out, as_bits):
        first, second, words = Tile((1, 8), "f32"), Tile((1, 8), "f32"), Tile((1, 8), "u32")
        for tile in (first, second, words):
            TASSIGN(tile, 0)
        filled = TEXPANDS(first, 3)
        TSTORE(out, second, filled)
        TSTORE(as_bits, words, filled)

    run, arguments = shared.on(engine=engine), (ROW, ROW.astype(np.uint32))
    assert run(*arguments)["out"].tolist() == [[3.0] * 8]
    assert run(*arguments)["as_bits"].tolist() == [[0x40400000] * 8]
    assert run.check(*arguments) == []


@pytest.mark.parametrize("engine", ENGINES)
def test_cores_do_not_share_tiles_and_fresh_memory_is_poison(engine):
    @ptojax.kernel
    def only_the_first_fills(out):
        tile = Tile((1, 8), "f32")
        TASSIGN(tile, 64)
        if ptojax.block_idx() == 0:
            TEXPANDS(tile, 1)
        TSTORE(out[ptojax.block_idx()], tile)

    out = only_the_first_fills.on(cores=2, engine=engine)(np.zeros((3, 8), np.float32))["out"]
    np.testing.assert_array_equal(out[:, 0], [1, np.nan, 0])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("dtype", [np.float16, BF16, np.float32, np.int8, np.int64, np.uint64])
def test_moves_keep_every_bit(rng, engine, dtype):
    x = random_values(rng, (7, 58), dtype)[:, ::2]
    assert_same_bits(copy.on(engine=engine)(x, np.zeros_like(x))["out"], x)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "window",
    [
        lambda x: x[1, 2],
        lambda x: x[:, 1, 2:5],
        lambda x: x[..., 1, :],
        lambda x: x[:, 1:3, :3, 1:],
        lambda x: x[1, ::2, 2],
        lambda x: x[0, 0, None, 3],
        lambda x: x[1, 1, 2, 1:4],
        lambda x: x[1, 1, :, 2:3],
        lambda x: x.reshape(-1, 5)[3:9],
    ],
)
def test_windows_select_what_numpy_selects(engine, window):
    x = np.arange(2 * 3 * 5 * 7, dtype=np.int32).reshape(2, 3, 5, 7)
    flat = window(x).reshape(-1, window(x).shape[-1])

    @ptojax.kernel
    def there_and_back(x, gathered, scattered):
        tile = Tile((16, 8), "i32", valid=flat.shape)
        TLOAD(tile, window(x))
        TSTORE(gathered, tile)
        TSTORE(window(scattered), tile)

    result = there_and_back.on(engine=engine)(x, np.zeros_like(flat), -x)
    assert_same_bits(result["gathered"], flat)
    assert_same_bits(result["scattered"], np.where(np.isin(x, flat), x, -x))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_column_major_tile_lies_column_by_column(engine):
    @ptojax.kernel
    def transposing(x, raw, back):
        columns, rows = Tile((8, 3), "i32", layout="col_major"), Tile((3, 8), "i32")
        TASSIGN(columns, 0)
        TASSIGN(rows, 0)
        loaded = TLOAD(columns, x.T)
        TSTORE(raw, rows, loaded)
        TSTORE(back.T, columns, loaded)

    x = np.arange(24, dtype=np.int32).reshape(3, 8)
    for result in transposing.on(engine=engine)(x, 0 * x, 0 * x).values():
        assert_same_bits(result, x)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_subview_writes_into_its_parent(engine):
    @ptojax.kernel
    def square_a_corner(x):
        whole, corner = Tile((4, 16), "f32"), Tile((4, 16), "f32", valid=(2, 8))
        TLOAD(whole, x)
        TSUBVIEW(corner, whole, 2, 8)
        TMUL(corner, corner, corner)
        TSTORE(x, whole)

    x = np.arange(64, dtype=np.float32).reshape(4, 16)
    want = x.copy()
    want[2:, 8:] **= 2
    assert_same_bits(square_a_corner.on(engine=engine)(x)["x"], want)


@pytest.mark.parametrize("engine", ENGINES)
def test_an_empty_valid_region_touches_nothing(engine):
    empty = np.zeros((0, 5), np.float32)
    assert copy.on(engine=engine)(empty, empty)["out"].shape == (0, 5)


def test_float_scalars_are_traced_and_agree_with_eager():
    @ptojax.kernel
    def fill(out, value):
        tile = Tile((1, 16), "f16")
        TEXPANDS(tile, value * 3)
        TSTORE(out, tile)

    out, values = np.zeros((1, 16), np.float16), np.array([0.1, -7.3], np.float32)
    batched = jax.vmap(fill, (None, 0))(out, values)["out"]
    assert_same_bits(batched[:, 0, 0], (values * 3).astype(np.float16))
    assert_same_bits(fill(out, 0.1)["out"], batched[0])


def test_64_bit_tensors():
    x = np.array([[2**40 + 5, -(2**63), -1]])
    assert type(copy(x, 0 * x)["out"]) is np.ndarray
    pair = Int64Pair.from_numpy(x)
    assert_same_bits(jax.jit(copy)(pair, pair)["out"], x)

    @ptojax.kernel
    def wants_i64(x):
        TLOAD(Tile((1, 4), "i64", valid=(1, 3)), x)

    with pytest.raises(PtoError, match=r"(?s)i32.*i64.*Int64Pair"):
        jax.jit(wants_i64)(x)


@pytest.mark.parametrize("lowered", [False, True])
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("target", CHIPS)
def test_valid_sizes_share_one_compilation(rng, target, engine, lowered):
    @ptojax.kernel
    def corner(x, slope, out, rows, cols):
        a, s, d = (Tile((8, 80), "f32", valid=(rows, cols)) for _ in range(3))
        TLOAD(a, x[:rows, :cols])
        TLOAD(s, slope[:rows, :cols])
        ptojax.TPRELU(d, a, s, Tile((9, 32), "u8"))
        TSTORE(out[:rows, :cols], d)

    run = corner.on(target, engine=engine, lowered=lowered)
    x, slope = rng.normal(size=(2, 8, 80)).astype(np.float32)
    jax.clear_caches()
    with Compilations() as first:
        run(x, slope, 0 * x, 4, 9)
    with Compilations() as later:
        results = {valid: np.asarray(run(x, slope, 0 * x, *valid)["out"]) for valid in [(1, 1), (8, 33), (5, 63)]}
    assert first.count > 0 or engine == "step"  # its code outlives JAX's caches
    assert later.count == 0
    for (rows, cols), result in results.items():
        want = 0 * x
        want[:rows, :cols] = support.prelu(x, slope)[:rows, :cols]
        assert_same_bits(result, want)


def test_settings_accumulate_and_leave_the_original_alone():
    configured = tiled_prelu.on("a2a3").on(cores=2)
    shapes = [jax.ShapeDtypeStruct((20, 64), np.float32)] * 3
    assert str(configured.trace(*shapes)).startswith("// tiled_prelu on a2a3, 2 cores\n")
    assert str(tiled_prelu.trace(*shapes)).startswith("// tiled_prelu on a5\n")


@pytest.mark.parametrize("lowered", [False, True])
@pytest.mark.parametrize("target", CHIPS)
def test_flushing_reaches_every_instruction(target, lowered):
    x, slope = np.array([[[1e-40, -1e-30, 2]], [[1, 1e-10, 1]]], np.float32)
    flushed = tiled_prelu.on(target, lowered=lowered, subnormals="flush")(x, slope, x)["out"]
    assert_same_bits(flushed, np.array([[0.0, -0.0, 2]], np.float32))


def test_a_plain_launch_inside_jit():
    assert jax.jit(lambda y: y + copy(ROW, ROW)["out"])(ROW).tolist() == (2 * ROW).tolist()


def test_a_traced_integer_cannot_steer():
    @ptojax.kernel
    def looping(x, trips):
        for _ in range(trips):
            TLOAD(Tile((1, 8), "f32"), x)

    with pytest.raises(PtoError, match=f"test_kernels.py:{line_of(looping, 'range')}: a value that JAX is tracing"):
        jax.jit(looping)(ROW, 2)
    assert jax.jit(looping, static_argnames="trips")(ROW, trips=2) == {}


def test_an_endless_kernel_is_stopped():
    @ptojax.kernel
    def endless():
        while True:
            ptojax.pipe_barrier("V")

    with pytest.raises(PtoError, match="over 100 instructions"):
        endless.on(max_instructions=100)()


def test_a_kernels_own_exception_passes_through():
    with pytest.raises(ZeroDivisionError):
        ptojax.kernel(lambda: 1 // 0)()
    with pytest.raises(PtoError, match="only inside a running kernel"):
        ptojax.block_idx()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: copy.on("a9"), "unknown target 'a9'; choose a2a3, a5 or cpu_sim"),
        (lambda: copy.on(cores=0), "cores must be between 1 and 65535, not 0"),
        (lambda: copy.on(cores=1.5), "cores must be an integer"),
        (lambda: copy.on(engine="fast"), "engine must be 'auto', 'graph' or 'step'"),
        (lambda: copy.on(lowered="yes"), "lowered must be True or False"),
        (lambda: copy.on(subnormals=True), "subnormals must be"),
        (lambda: copy(ROW), "missing a required argument: 'out'"),
        (lambda: copy(ROW.astype(np.float64), ROW), "x: unsupported element type float64"),
        (lambda: copy([[1.0]], ROW), "x is a list"),
        (lambda: copy(jax.ShapeDtypeStruct((1, 8), np.float32), ROW), "its data is needed"),
        (lambda: jax.jit(copy.on(engine="step"))(ROW, ROW), "the step engine cannot run under jit"),
        (lambda: ptojax.kernel(lambda x: x)(ROW), "returns a value"),
        (lambda: ptojax.kernel("a5"), "decorates a function"),
    ],
)
def test_bad_launch(call, message):
    with pytest.raises(PtoError, match=message):
        call()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda x: Tile((0, 8), "f32"), "must be positive"),
        (lambda x: Tile((2**20, 2**20), "f32"), "at most 67108864 bytes"),
        (lambda x: Tile((8,), "f32"), r"must be \(rows, columns\)"),
        (lambda x: Tile((1, 8), "f64"), "unsupported element type f64"),
        (lambda x: Tile((1, 8), "f32", loc="l2"), "unsupported loc 'l2'"),
        (lambda x: Tile((1, 8), "f32", layout="zigzag"), "unsupported layout 'zigzag'"),
        (lambda x: TASSIGN(Tile((1, 8), "f32"), -32), "address must be between 0"),
        (lambda x: TLOAD(x, x), "TLOAD: dst must be a Tile, not GlobalTensor"),
        (lambda x: TLOAD(Tile((1, 8), "f32"), ROW), "TLOAD: src must be a GlobalTensor"),
        (lambda x: TLOAD(Tile((1, 8), "f32")), "but got 1 operands"),
        (lambda x: TLOAD(Tile((1, 8), "f32"), x, 3), "then only events, but got 3"),
        (lambda x: TEXPANDS(Tile((1, 32), "u8"), 256), "cannot be 256"),
        (lambda x: x[0, 0, 0], "too many indices"),
        (lambda x: x[::-1], "step must be positive"),
        (lambda x: x[0.5], "must be an integer"),
        (lambda x: x.reshape(3, -1), "cannot reshape"),
        (lambda x: x[:, ::2].reshape(4), "not contiguous"),
        (lambda x: bool(x[0, 0]), "no truth value"),
        (lambda x: ptojax.set_flag("V", "DMA", 0), "dst_pipe must be PIPE_S"),
    ],
)
def test_misuse_names_the_line(body, message):
    with pytest.raises(PtoError, match=rf"test_kernels.py:{body.__code__.co_firstlineno}: .*{message}"):
        ptojax.kernel(body)(ROW)


def test_a_tile_belongs_to_its_core():
    tiles = []

    @ptojax.kernel
    def leaking():
        tiles.append(Tile((1, 8), "f32"))
        TEXPANDS(tiles[0], 0)

    with pytest.raises(PtoError, match="tile of another core or launch"):
        leaking.on(cores=2)()
