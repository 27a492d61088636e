"""The graph engine runs like steps as one. That changes no bit, and its program stops growing with the launch.

The step engine, which keeps plain bytes and is tested against NumPy, gives the expected values.
"""

from itertools import product

import jax
import numpy as np
import pytest

import ptojax
from ptojax import TASSIGN, TLOAD, TSTORE, Tile, block_idx, block_num
from ptojax.engine.graph.history import History, Write
from ptojax.engine.graph.short_rows import computed_flat
from ptojax.engine.step import reporting
from ptojax.isa.regions import GLOBAL, Axis, Memory, Region
from ptojax.kernels.gemm import gemm
from ptojax.kernels.prelu import prelu
from ptojax.kernels.softmax import softmax
from ptojax.numerics.dtypes import U8, U16, U32
from support import BF16, Compilations, assert_same_bits, random_values, tiled_prelu
from support.gradients import pulled_back
from support.vf import pl

vf, Rows = pl.Vf, pl.Tensor[[3, 64], pl.DT_FP32]


def assert_engines_agree(kernel, *arrays, how=jax.jit):
    wide = [ptojax.Int64Pair.from_numpy(x) if x.itemsize == 8 else x for x in arrays]
    want, got = kernel.on(engine="step")(*arrays), how(kernel.on(engine="graph"))(*wide)
    assert want and want.keys() == got.keys()
    for name in want:
        assert_same_bits(got[name], want[name])


def unspecialised(kernel):
    return kernel


def stages(seed):
    """Tiled copies between tensors, in any direction. Windows have tails and may overlap, and so may the tiles."""

    @ptojax.kernel
    def copies(*tensors):
        rng = np.random.default_rng(seed)
        for _ in range(3):
            source, target = (tensors[i] for i in rng.integers(len(tensors), size=2))
            rows, cols, top, left = (int(rng.integers(*span)) for span in ((1, 7), (5, 17), (0, 3), (0, 3)))
            down, across = max(rows + int(rng.integers(-1, 2)), 1), cols + int(rng.choice([-2, 0, 0, 1]))
            way, is_ragged = rng.choice(["rows", "rows", "columns", "flat"]), rng.random() < 0.2
            shape, layout = ((32, 8), "col_major") if way == "columns" else ((8, 32), "row_major")
            loaded, stored = (Tile(shape, tensor.dtype, layout=layout) for tensor in (source, target))
            TASSIGN(loaded, 0)
            TASSIGN(stored, int(rng.choice([0, 0, 0, 32])))
            corners = list(product(range(0, 12, down), range(0, 29, across)))
            for i, j in corners[block_idx() :: block_num()]:
                m, n = min(rows, 12 - i), max(min(cols, 29 - j) - is_ragged * i, 1)
                before, after = source[i + top : i + top + m, j + left : j + left + n], target[i : i + m, j : j + n]
                if way == "columns":
                    before, after = before.T, after.T
                elif way == "flat":
                    before = source.reshape(-1)[None, 7 * i + j : 7 * i + j + n]
                    after = after[:1]
                for tile in (loaded, stored):
                    tile.set_valid(*before.shape)
                TSTORE(after, stored, TLOAD(loaded, before))

    return copies


@pytest.mark.parametrize("seed", range(3))
def test_tiled_copies(seed):
    rng, types = np.random.default_rng(seed), [np.float32, BF16, np.int64, np.float16, np.int8]
    tensors = [random_values(rng, (14, 31), types[(seed + i * (seed % 3 == 2)) % 5]) for i in range(3)]
    assert_engines_agree(stages(seed).on(cores=1 + seed % 3), *tensors, how=jax.jit if seed % 4 else unspecialised)


@pytest.mark.parametrize("seed", [7])
def test_the_gradient_of_tiled_copies_goes_back_to_where_each_element_came_from(seed):
    numbers = np.arange(3 * 14 * 31, dtype=np.float32).reshape(3, 14, 31)
    run = stages(seed).on(cores=1 + seed % 3)

    def copied(numbers):
        return jax.numpy.stack(list(run(*numbers).values()))

    origins = np.asarray(copied(numbers))
    weights, is_copy = np.random.default_rng(seed).integers(1, 99, origins.shape), ~np.isnan(origins)
    want = np.bincount(origins[is_copy].astype(int), weights[is_copy], numbers.size)
    np.testing.assert_array_equal(pulled_back(copied, [numbers], weights)[0].ravel(), want)


@pytest.mark.parametrize(("dtype", "is_turned", "how"), [(BF16, False, jax.jit), (np.int64, True, unspecialised)])
def test_windows_that_lie_edge_to_edge_inside_a_tensor(rng, dtype, is_turned, how):
    @ptojax.kernel
    def moved(x, out):
        source, target = (part.T if is_turned else part for part in (x[1:20, 3:], out[2:, 1:38]))
        tile = Tile((16, 8), x.dtype, layout="col_major") if is_turned else Tile((8, 16), x.dtype)
        cuts = [range(0, size, step) for size, step in zip(source.shape, tile.shape, strict=True)]
        for top, left in list(product(*cuts))[block_idx() :: block_num()]:
            rows, cols = min(tile.shape[0], source.shape[0] - top), min(tile.shape[1], source.shape[1] - left)
            tile.set_valid(rows, cols)
            TLOAD(tile, source[top : top + rows, left : left + cols])
            TSTORE(target[top : top + rows, left : left + cols], tile)

    x, out = (random_values(rng, (21, 40), dtype) for _ in range(2))
    result = how(moved.on(cores=2, engine="graph"))(x, out)["out"]
    out[2:, 1:38] = x[1:20, 3:]
    assert_same_bits(result, out)


def test_a_vector_function_keeps_the_lanes_that_it_does_not_store(rng):
    @pl.vector_function
    def update(src, counted, chosen, total, count):
        x, every = vf.load_align(src, 0), vf.create_mask()
        vf.store_align(counted, x, vf.update_mask(count))
        vf.store_align(chosen, x, vf.gt(x, 0.0, every))
        vf.store_align(total, vf.max(x, vf.load_align(total, 0), every), every)

    @pl.jit(auto_mutex=True)
    def trips(x: Rows, out: Rows):
        kind = pl.TileType(shape=[1, 64], dtype=pl.DT_FP32)
        tiles = pl.make_tile_group(type=kind, addrs=0, mutex_ids=[0, 1, 2, 3])
        with pl.section_vector():
            for i in pl.range(4):
                pl.load(tiles[i], x, [0, 0])
            for row in pl.range(1, 3):
                pl.load(tiles[0], x, [row, 0])
                update(tiles[0], tiles[1], tiles[2], tiles[3], 60 - 20 * row)
            for i in pl.range(3):
                pl.store(out, tiles[i + 1], [i, 0])

    x = rng.normal(size=(3, 64)).astype(np.float32)
    counted, chosen = np.r_[x[2, :20], x[1, 20:40], x[0, 40:]], np.select([x[2] > 0, x[1] > 0], [x[2], x[1]], x[0])
    assert_same_bits(jax.jit(trips.on())(x, x)["out"], np.stack([counted, chosen, x.max(0)]))


@ptojax.kernel
def staged(x, workspace, out):
    """Swaps pairs of rows by way of a workspace, whose rows after the second come along unchanged."""
    row, block = Tile((1, 16), x.dtype), Tile(workspace.shape, x.dtype)
    for pair in range(len(out)):
        for i in (0, 1):
            TLOAD(row, x[2 * pair + i])
            TSTORE(workspace[1 - i], row)
        TLOAD(block, workspace)
        TSTORE(out[pair], block)


@pytest.mark.parametrize("rows", [2, 3])
def test_a_workspace_that_is_written_by_rows_read_whole_and_used_again(rng, rows):
    x = random_values(rng, (7, 16), np.float16)
    want = x[np.array([[1, 0, 6], [3, 2, 6], [5, 4, 6]])[:, :rows]]
    assert_same_bits(jax.jit(staged)(x, x[-rows:], 0 * want)["out"], want)


def test_atomic_adds_keep_their_order(rng):
    @ptojax.kernel
    def total(x, out):
        tile = Tile((2, 16), x.dtype)
        for top in range(0, 6, 2):
            TLOAD(tile, x[block_idx(), top : top + 2])
            TSTORE(out[top + block_idx() // 2 :][:2], tile, atomic="add")

    x = (rng.normal(size=(3, 6, 16)) * 30.0 ** rng.integers(3, size=(3, 6, 16))).astype(np.float16)
    want = np.zeros((7, 16), np.float16)
    for core in range(3):
        want[core // 2 :][:6] += x[core]
    assert_same_bits(jax.jit(total.on(cores=3))(x, 0 * want)["out"], want)


def test_windows_cut_into_fractals_and_a_scalar_for_each_tile(rng):
    @ptojax.kernel
    def fractals(x, out, filled):
        tile, row = Tile((16, 32), x.dtype, layout="nz"), Tile((1, 16), x.dtype)
        for i in range(len(x)):
            TLOAD(tile, x[i])
            TSTORE(out[len(x) - 1 - i], tile)
            ptojax.TEXPANDS(row, i)
            TSTORE(filled[i], row)

    x = random_values(rng, (3, 2, 1, 16, 16), np.float16)
    results = jax.jit(fractals)(x, x, np.zeros((3, 16), np.float16))
    assert_same_bits(results["out"], x[::-1])
    assert results["filled"].tolist() == [[i] * 16 for i in range(3)]


def test_a_matmul_with_placed_buffers_and_tails(rng):
    a, b = rng.normal(size=(40, 50)).astype(np.float16), rng.normal(size=(50, 70)).astype(np.float16)
    tiled = ptojax.kernel(lambda a, b, out: gemm._function(a, b, out, 32, 32, 32))
    assert_engines_agree(tiled.on(cores=2), a, b, np.zeros((40, 70), np.float32))


def test_vector_functions_on_several_cores_under_vmap(rng):
    x, slope = (random_values(rng, (2, 60, 50), np.float16) for _ in range(2))
    run = tiled_prelu.on("a5", cores=2, lowered=True)
    assert_same_bits(jax.vmap(run)(x, slope, x)["out"][1], run(x[1], slope[1], x[1])["out"])


@pytest.mark.parametrize("first", [0x7C01, 0x83FE])
def test_short_f16_rows_keep_a_nan_and_what_inverts_to_one(rng, first):
    x = random_values(rng, (256, 16), np.float16)
    x.view(np.uint16)[0, 0] = first
    assert_same_bits(jax.jit(computed_flat)(x), x)


def test_tiles_print_in_order(capsys):
    @ptojax.kernel
    def shown(x):
        tile = Tile((1, 8), x.dtype, valid=(1, 1))
        for i in (2, 0, 2, 1):
            TLOAD(tile, x[i : i + 1])
            ptojax.TPRINT(tile)

    jax.jit(shown)(np.arange(3, dtype=np.int32))
    jax.effects_barrier()
    assert [int(line) for line in capsys.readouterr().out.splitlines()[1::2]] == [2, 0, 2, 1]


def test_tails_of_other_sizes_share_compiled_code(rng):
    @ptojax.kernel
    def first_rows(x, out, rows, cols):
        tile = Tile((4, 16), x.dtype)
        for top in range(0, rows, 4):
            tile.set_valid(min(4, rows - top), cols)
            window = slice(top, top + tile.valid[0]), slice(cols)
            TLOAD(tile, x[window])
            TSTORE(out[window], tile)

    x, run = rng.normal(size=(12, 16)).astype(np.float32), first_rows.on(engine="graph")
    run(x, 0 * x, 12, 16)
    with Compilations() as compilations:
        result = np.asarray(run(x, 0 * x, 9, 5)["out"])
    assert compilations.count == 0
    assert (result == np.pad(x[:9, :5], ((0, 3), (0, 11)))).all()


def operations(kernel, *shapes, dtype=np.float32):
    """How long the program is that XLA would be given."""
    tensors = [jax.ShapeDtypeStruct(shape, dtype) for shape in shapes]
    return len(jax.jit(kernel).lower(*tensors).as_text().splitlines())


@pytest.mark.parametrize(
    ("kernel", "shapes"),
    [
        (prelu, lambda n: [(64 * n, 256)] * 3),
        (tiled_prelu.on(lowered=True), lambda n: [(16 * n, 50)] * 3),
        (staged, lambda n: [(2 * n, 16), (2, 16), (n, 2, 16)]),
        (softmax, lambda n: [(16 * n, 64)] * 2),
        (gemm, lambda n: [(128 * n, 64), (64, 512), (128 * n, 512)]),
    ],
    ids=["prelu", "registers", "workspace", "softmax", "gemm"],
)
def test_the_program_does_not_grow_with_the_number_of_tiles(kernel, shapes):
    few, many = (operations(kernel.on(cores=2), *shapes(n)) for n in (4, 32))
    assert many <= few


def test_a_read_sees_the_last_writer_of_each_of_its_bytes(rng):
    memory, history, writers = Memory(GLOBAL, owner="x", size=4096), History(), np.full(4096, -1)
    regions = []
    for step in range(400):
        dtype, valid = rng.choice([U32] * 3 + [U16, U8][: step // 150]), tuple(map(int, rng.integers(1, 9, 2)))
        axes = Axis(int(rng.choice([32, 64, 100]))), Axis(dtype.size, *[(0, 0), (4, 1024)][rng.integers(2)])
        regions.append(Region(memory, dtype.size * int(rng.integers(300)), dtype, axes, valid, valid))
        region = regions[rng.integers(len(regions)) if step % 3 else -1]
        places = [region.address(*at) + byte for at in np.ndindex(region.valid) for byte in range(region.dtype.size)]
        assert [write.step for write in history.seen_by(region)] == sorted(set(writers[places].tolist()) - {-1})
        if rng.random() < 0.7:
            history.add(Write(step, 0, region))
            writers[places] = step


def test_the_step_engine_reports_its_progress_and_leaves_its_inputs_alone():
    @ptojax.kernel
    def spread(x, out):
        tile = Tile((1, 8), x.dtype)
        TLOAD(tile, x)
        for row in range(len(out)):
            TSTORE(out[row], tile)

    reports, x, out = [], np.arange(8, dtype=np.int32), np.zeros((5000, 8), np.int32)
    with reporting(lambda *report: reports.append(report)):
        result = spread(x, out)["out"]
    assert reports == [(4096, 5001), (5001, 5001)]
    assert (np.asarray(result) == x).all() and not out.any()


def test_a_tensor_too_large_for_32_bit_indices_is_refused():
    @ptojax.kernel
    def two_rows(x, out):
        tile = Tile((1, 32), "u8")
        for position, row in enumerate((0, len(x) - 1)):
            TLOAD(tile, x[row : row + 1, :32])
            TSTORE(out[position : position + 1], tile)

    x, out = (jax.ShapeDtypeStruct(shape, np.uint8) for shape in ((2**16 + 1, 2**15), (2, 32)))
    with pytest.raises(ptojax.PtoError, match="cannot index a tensor of 2147516416 elements"):
        jax.eval_shape(two_rows, x, out)
