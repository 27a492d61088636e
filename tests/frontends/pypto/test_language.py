"""PyPTO Pro kernels: launching, the language, and what is refused."""

from __future__ import annotations

import dataclasses

import jax
import numpy as np
import pytest

from ptojax import Int64Pair, Kernel, PtoError
from support import ENGINES, Compilations, assert_same_bits
from support.vf import kernel_around, line_of, pl, run, written_kernel

WIDTH = 192
Matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]


@pl.vector_function
def softmax_rows(src, dst, rows, columns):
    every = vf.create_mask()  # `vf` is never imported
    registers = (columns + 63) // 64
    for row in pl.range(rows):
        top, total = vf.full(-1e30, dtype=pl.DT_FP32), vf.full(0.0, dtype=pl.DT_FP32)
        for i in pl.range(registers):
            live = vf.update_mask(columns - 64 * i)
            top = vf.max(top, vf.full(vf.reduce_max(vf.load_align(src, [row, 64 * i]), live), every), every)
        for i in pl.range(registers):
            live = vf.update_mask(pl.min(64, columns - 64 * i))
            powers = vf.exp_sub(vf.load_align(src, [row, 64 * i]), top, live)
            total = vf.add(total, powers, every)
        total = vf.full(vf.reduce_sum(total, every), every)
        for i in pl.range(registers):
            live = vf.update_mask(columns - 64 * i)
            powers = vf.exp_sub(vf.load_align(src + row * WIDTH, 64 * i), top, live)
            vf.store_align(dst + (row * WIDTH + 64 * i), vf.div(powers, total, live), live)


@pl.jit(auto_mutex=True)
def softmax(x: Matrix, out: Matrix):
    kind = pl.TileType(shape=[4, WIDTH], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Vec, valid_shape=[-1, -1])
    sources = pl.make_tile_group(type=kind, addrs=0, mutex_ids=[0, 1])
    results = pl.make_tile_group(type=kind, addrs=[0x4000, 0x8000], mutex_ids=[2, 3])
    with pl.section_vector():
        for block in pl.range(pl.get_block_idx(), (x.shape[0] + 3) // 4, pl.get_block_num()):
            src, dst, rows = sources.next(), results.next(), min(4, x.shape[0] - 4 * block)
            pl.set_validshape(src, [rows, x.shape[1]])
            pl.set_validshape(results, [rows, x.shape[1]])
            pl.load_tile(src, x, [block, 0])
            softmax_rows(src, dst, rows, x.shape[1])
            pl.store(out, dst, [4 * block, 0])


def numpy_softmax(x):
    powers = np.exp(x.astype(np.float64))
    return powers / powers.sum(axis=-1, keepdims=True)


def test_a_launch_writes_in_place_and_a_configured_kernel_does_not(rng):
    x = rng.normal(size=(23, 130)).astype(np.float32)
    for launch in (softmax, softmax[3], softmax[None, 8]):
        out = np.zeros((130, 23), np.float32).T
        launch(x, out)
        np.testing.assert_allclose(out, numpy_softmax(x), rtol=1e-6)
    untouched = np.zeros_like(x)
    for engine in ENGINES:
        assert_same_bits(softmax.on(cores=2, engine=engine)(x, out=untouched)["out"], out)
    assert_same_bits(softmax[2](jax.numpy.asarray(x), jax.numpy.asarray(untouched))["out"], out)
    assert isinstance(softmax, Kernel) and not untouched.any() and softmax.check(x, out) == []


def test_jit_vmap_and_grad(rng):
    x, weights = rng.normal(size=(2, 3, 6, 70)).astype(np.float32)
    batched = jax.jit(jax.vmap(softmax.on(cores=2)))(x, x)["out"]
    assert_same_bits(batched[1], softmax.on()(x[1], x[1])["out"])
    gradient = jax.grad(lambda x: (softmax(x, 0 * x)["out"] * weights[0]).sum())(x[0])
    y = numpy_softmax(x[0])
    np.testing.assert_allclose(gradient, y * (weights[0] - (y * weights[0]).sum(axis=1, keepdims=True)), atol=1e-6)


def test_launches_that_differ_in_dynamic_sizes_compile_once(rng):
    softmax(*np.ones((2, 5, 70), np.float32))
    with Compilations() as compilations:
        for shape in [(1, 1), (9, 192), (30, 65), (2, 64), (3, 8), (4, 128), (7, 129), (8, 63), (13, 191), (21, 100)]:
            softmax[2](*np.ones((2, *shape), np.float32))
    assert compilations.count == 0
    assert str(softmax.trace(*np.ones((2, 4, 192), np.float32))).count("pto.vexpdif") == 2


def test_arguments_that_share_memory():
    @pl.jit
    def twice(x: Matrix, y: Matrix):
        tile = pl.make_tile(pl.TileType([1, 8], pl.DT_FP32), addr=0)
        for _ in pl.range(2):
            pl.load(tile, x, [x.shape[0] - 1, 0])
            pl.mul(tile, tile, 3.0)
            pl.store(y, tile, [0, 0])

    same, whole = np.ones((1, 8), np.float32), np.ones((3, 8), np.float32)
    twice(same, same)
    twice(whole, whole[2:])
    assert (same[0, 0], whole[:, 0].tolist()) == (9, [1, 1, 9])
    with pytest.raises(PtoError, match="share only some"):
        twice(whole[:2], whole[1:])
    with pytest.raises(PtoError, match="writes y, which is read-only"):
        twice(same, np.broadcast_to(np.float32(1), (1, 8)))


@dataclasses.dataclass
class Tiling:
    shape: int[2]
    pitch: int
    offset: float
    subtracts: bool


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("subtracts", [False, True])
def test_pointers_and_tiling_classes(rng, engine, subtracts):
    @pl.jit()
    def kernel(x: pl.Ptr[pl.DT_FP16], out: pl.Ptr[pl.DT_FP16], tiling: Tiling):
        first = pl.make_tensor(x, tiling.shape, [tiling.pitch, 1])
        second = pl.make_tensor(pl.addptr(x, 1), tiling.shape, stride=[tiling.pitch, 1])
        tiles = pl.make_tile_group(type=pl.TileType([4, 16], pl.DT_FP16), addrs=64, depth=2)
        pl.set_validshape(tiles, tiling.shape)
        pl.load(tiles.next(), first, [0, 0])
        pl.load(tiles.next(), second, [0, 0])
        pl.system.sync_src(set_pipe=pl.PipeType.MTE2, wait_pipe=pl.PipeType.V, event_id=3)
        pl.system.sync_dst(set_pipe=pl.PipeType.MTE2, wait_pipe=pl.PipeType.V, event_id=3)
        if tiling.subtracts:
            pl.sub(tiles[0], tiles.previous(), tiles.current())
        else:
            pl.add(tiles[0], tiles[0], tiles[1])
        pl.add(tiles[0], tiles[0], tiling.offset)
        pl.system.bar_all()
        pl.store_tile(pl.make_tensor(out, tiling.shape), tiles[0], [0, 0])

    x, out = rng.normal(size=(3, 10)).astype(np.float16), np.zeros(21, np.float16)
    got = kernel.on(engine=engine)(x, out, Tiling([3, 7], 10, 0.1, subtracts))["out"]
    assert_same_bits(got, ((np.subtract if subtracts else np.add)(x[:, :7], x[:, 1:8]) + np.float16(0.1)).ravel())
    with pytest.raises(PtoError, match="bytes 0 to 62 of x, which has 60"):
        kernel(x, out, Tiling([3, 7], 12, 0.1, subtracts))
    with pytest.raises(PtoError, match=r"tiling\.shape must be a list of 2"):
        kernel(x, out, Tiling([3], 10, 0.1, subtracts))


@pytest.mark.parametrize("engine", ENGINES)
def test_higher_ranks_orders_and_unsigned_parameters(engine):
    @pl.jit
    def kernel(x: pl.Tensor[[2, pl.STATIC, 8], pl.DT_UINT32], out: pl.Tensor[[pl.DYNAMIC], pl.DT_UINT32]):
        block = pl.make_tile(pl.TileType([2, 8], pl.DT_UINT32), addr=0)
        row = pl.make_tile(pl.TileType([1, 16], pl.DT_UINT32), addr=0, size=64)
        pl.load(block, x, [0, 2, 0], order=[0, 2])
        pl.store(out, row, [3])

    x = -np.arange(48, dtype=np.int32).reshape(2, 3, 8)
    assert_same_bits(kernel.on(engine=engine)(x, np.ones(20, np.int32))["out"], np.int32([1, 1, 1, *x[:, 2].flat, 1]))


def test_division_floors_for_constants_and_truncates_at_run_time():
    def halved(value):
        return value // 2

    @pl.jit
    def kernel(out: pl.Tensor[[6, 8], pl.DT_INT32], n: pl.DT_INT32):
        tile = pl.make_tile(pl.TileType([1, 8], pl.DT_INT32), addr=0)
        changed = -3
        while True:
            changed -= 4
            if changed < 0 and not changed > -7:
                break
        results = (halved(-7), halved(n), -7 % 2, n % 2, changed // 2, 1 if n / 2 == -3.5 else 0)
        for i in pl.range(len(results)):
            pl.load(tile, out, [i, 0])
            pl.add(tile, tile, results[i])
            pl.store(out, tile, [i, 0])

    assert kernel(np.zeros((6, 8), np.int32), -7)["out"][:, 0].tolist() == [-4, -3, 1, -1, -3, 1]


@pytest.mark.parametrize("engine", ENGINES)
def test_integers_pointers_and_branches_in_a_vector_functions_loop(engine):
    @pl.vector_function
    def put(value, where):
        vf.store_align(where, value, vf.update_mask(1), dist=pl.StoreDist.FIRST_ELEMENT)

    def body(out, n):
        a, b, where = 0, 1, out
        total = vf.full(0, dtype=pl.DT_INT32)
        for i in pl.range(1, n, 2):
            a, b = b, a + b
            if i % 3 == 0 or i > 8:
                step = (4 - i) // 2
                total = vf.adds(total, step, vf.create_mask())
            else:
                last = vf.full(b if i < 4 else -a, dtype=pl.DT_INT32)
            put(total, where)
            put(last, where + 8)
            where += 1
        put(vf.full(a * 100 + i, dtype=pl.DT_INT32), out + 16)

    (got,) = run(body, np.full(24, 77, np.int32), integers=[12], engine=engine)
    assert got.reshape(3, 8).tolist() == [
        [0, 0, 0, 0, -2, -5, 77, 77],
        [1, 1, -2, -3, -3, -3, 77, 77],
        [811] + [77] * 7,
    ]


def test_a_name_may_be_used_afresh_in_each_loop():
    def body(first, second):
        for i in pl.range(2):
            where, value, tail = first + i, 0.5, vf.unalign_reg_for_store()
            vf.store(where, vf.full(value, dtype=pl.DT_FP32), 1)
        for i in pl.range(3):
            where, value, tail = second + i, 4.0, vf.unalign_reg_for_store()
            vf.store_unalign(where, vf.full(value, dtype=pl.DT_FP32), tail, 1)
            vf.store_unalign_post(where, tail)

    assert [x.sum() for x in run(body, *np.zeros((2, 8), np.float32))] == [1, 12]


def test_assignment_names_a_register():
    @pl.vector_function
    def bump(register, mask):
        register = vf.adds(register, 1, mask)

    def body(out):
        every = vf.create_mask()
        a, b = vf.full(1, dtype=pl.DT_INT32), vf.full(2, dtype=pl.DT_INT32)
        kept = a
        a, b = b, a
        bump(a, every)
        fresh = vf.move(a, vf.update_mask(1))
        vf.store(out, a, 1)
        vf.store(out + 1, b, 1)
        vf.store(out + 2, kept, 1)
        vf.store(out + 3, fresh, 2)

    assert run(body, np.zeros(8, np.int32))[0][0, :5].tolist() == [3, 1, 1, 3, -1]


def test_64_bit_scalars_and_traced_ones():
    @pl.vector_function
    def fill(tile, value):
        vf.store_align(tile, vf.full(value, dtype=pl.DT_INT64), vf.create_mask(dtype=pl.DT_INT64))

    @pl.jit
    def kernel(out: pl.Tensor[[1, 32], pl.DT_INT64], value: pl.DT_INT64):
        tile = pl.make_tile(pl.TileType([1, 32], pl.DT_INT64), addr=0)
        fill(tile, value)
        pl.store(out, tile, [0, 0])

    out = np.zeros((1, 32), np.int64)
    assert (kernel.on()(out, -(2**50))["out"] == -(2**50)).all()
    values = Int64Pair.from_numpy(np.array([2**40, -1]))
    assert jax.vmap(kernel, (None, 0))(Int64Pair.from_numpy(out), values)["out"].to_numpy()[:, 0, 5].tolist() == [
        2**40,
        -1,
    ]
    with pytest.raises(PtoError, match=r"out is declared i64, but the array is i32.*Int64Pair"):
        jax.jit(kernel)(out, 1)


def test_a_traced_integer_cannot_steer():
    def body(out, count):
        for i in pl.range(count // 2):
            vf.store(out + i, vf.load(out), 1)

    out = np.zeros((1, 64), np.float32)
    with pytest.raises(PtoError, match=f":{line_of('pl.range', body)}: a value that JAX is tracing cannot steer"):
        jax.jit(kernel_around(body, out, scalars=1))(out, first=4)


def test_a_missing_dtype_is_inferred_and_check_warns():
    def body(out):
        vf.store_align(out, vf.full(2.5), vf.create_mask())

    out = np.zeros((1, 64), np.float32)
    assert (run(body, out)[0] == 2.5).all()
    (finding,) = (x for x in kernel_around(body, out).check(out) if x.kind != "race")  # the wrapper has no flags
    assert (finding.severity, finding.lines) == ("warning", (line_of("vf.full", body),))


def test_registers_are_ascend_950_only():
    with pytest.raises(PtoError, match=f":{line_of('softmax_rows(', softmax._function)}: .*Ascend 950 only"):
        softmax.on("a2a3")(*np.ones((2, 1, 8), np.float32))


def test_a_tile_larger_than_a_whole_small_array_warns():
    @pl.jit
    def copy(x: Matrix, out: Matrix, column: int):
        tile = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32), addr=0)
        pl.load(tile, x, [0, 0])
        pl.store(out, tile, [0, column])

    x, backing = np.ones((1, 64), np.float32), np.zeros((1, 64), np.float32)
    with pytest.warns(RuntimeWarning, match="1x64 but out is 1x40"):
        copy(x, backing[:, :40], 0)
    assert backing.sum() == 40
    with pytest.raises(PtoError, match="out-of-bounds error"):
        copy(x, backing, 8)


@pytest.mark.parametrize(
    ("launch", "message"),
    [
        (lambda x: softmax(x.astype(np.float16), x), "x is declared f32, but the array is f16"),
        (lambda x: softmax(x[0], x), "x is declared DYNAMICxDYNAMIC, but the array is 8"),
        (lambda x: softmax(x, 3), "out must be a torch, NumPy or JAX array"),
        (lambda x: softmax(x), "missing a required argument: 'out'"),
        (lambda x: softmax[None, 0], "cores must be between 1"),
        (lambda x: softmax[None, 1, {"key": 1}], "takes no tiling key"),
        (lambda x: pl.load(x), "pl.load works only inside a kernel"),
        (lambda x: pl.simt.frobnicate(x), "pl.simt.frobnicate is not supported"),
    ],
)
def test_bad_launch(launch, message):
    with pytest.raises(PtoError, match=f"test_language.py:{launch.__code__.co_firstlineno}: .*{message}"):
        launch(np.ones((1, 8), np.float32))


HEAD = """\
from support.vf import pl

def forever(x):
    return forever(x)

@pl.vector_function
def inner(tile, n):
    every = vf.create_mask()
    x = vf.load_align(tile)
    {}

@pl.jit
def kernel(out: pl.Tensor[[1, 64], pl.DT_FP32], n: int):
    tile = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32), addr=0)
    inner(tile, n)
    {}
"""


def refusal(tmp_path, in_function, in_kernel):
    kernel = written_kernel(tmp_path, HEAD.format(in_function, in_kernel))
    with pytest.raises(PtoError) as caught:
        kernel(np.zeros((1, 64), np.float32), 3)
    return str(caught.value).splitlines()[0].removeprefix(str(tmp_path))[1:]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("y = vf.frobnicate(x)", "vf.frobnicate is not supported"),
        ("vf.abs(x, every)", "the result is not assigned"),
        ("y = vf.abs(x)", "missing a required argument: 'mask'"),
        ("y = vf.abs(x, x)", "mask must be a mask, not a register"),
        ("y = vf.abs(x, every, fast=True)", "unexpected keyword argument 'fast'"),
        ("y = vf.abs(x, every, dtype=pl.DT_FP16)", "dtype is f16, but the result is f32"),
        ("y = vf.full(x, every, pos='HIGHEST')", "pos must be a pl.DuplicatePos, not 'HIGHEST'"),
        ("y = vf.full(x, every, pos=pl.PackPart.UPPER)", "not PackPart.UPPER"),
        ("y = vf.full(x, every, pos=pl.DuplicatePos.MIDDLE)", "MIDDLE"),
        ("y = vf.full(preg, pos=pl.DuplicatePos.LOWEST)", "name 'preg' is not defined"),
        ("y = vf.axpy(x, 2.0, every)", "give it a value first"),
        (
            "x = vf.astype(x, every, dtype=pl.DT_FP16)",
            "made x a register of f32, so it cannot become a register of f16",
        ),
        ("x = vf.eq(x, x, every)", "cannot become a mask"),
        ("x = 1", "made x a register"),
        ("y, z = vf.abs(x, every)", "assigned to 2"),
        ("y = x + x", "+ is not supported between a register and a register"),
        ("if every: pass", "a mask cannot be a condition"),
        ("while n: pass", "`while n:` is not supported in a vector function"),
        ("for i in pl.range(n): break", "`break` is not supported"),
        ("for i in pl.range(n): return", "`return` inside"),
        ("for i in pl.range(n): y = i * 0.5", "only integers combine"),
        ("for i in pl.range(n - 4): pass", "cannot run from 0 to -1"),
        ("for i in pl.range(n): y = 6 // i", "6 // 0 is not defined"),
        ("for i in pl.range(n): y = vf.load_align(tile, i)", "at byte 4 of tile needs a multiple of 32"),
        ("for i in pl.range(n): vf.store(tile, x, 40 * i)", "0 to 64 lanes, not 80"),
        ("y = vf.load_align(tile, -8)", "byte -32 of tile is outside"),
        ("vf.store_align(tile, x, every, 65536)", "outside the 262144 bytes"),
        ("vf.store_unalign(tile, x, vf.unalign_reg_for_store(), 3)", "store_unalign_post, which never follows"),
        ("s = 0.5\n    for i in pl.range(n): s = s * 2", "s changes at run time"),
        ("pl.load(tile)", "pl.load is not supported in a vector function"),
        ("forever(1)", "can call only another"),
    ],
)
def test_a_vector_function_names_what_it_refuses(tmp_path, line, message):
    text = refusal(tmp_path, line, "pass")
    assert text.startswith(f"mine.py:{9 + len(line.splitlines())}: ") and message in text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pl.matmul(tile, tile, tile)", "TMATMUL on a5: "),
        ("pl.simt.launch(forever, threads=1, args=())", "only a SIMT function that states max_threads"),
        ("pl.system.frobnicate()", "pl.system.frobnicate is not supported"),
        ("y = vf.create_mask()", "only inside a @pl.vector_function"),
        ("y = n ** 2", "the operator ** is not supported"),
        ("y = [i * n for i in (1, 2)]", "a list comprehension is not supported on run-time values"),
        ("y = lambda: 1", "(Lambda) is not supported"),
        ("assert n", "`assert n` (Assert) is not supported"),
        ("repr(n)", "calling repr is not supported"),
        ("for i in range(n): pass", "calling range is not supported"),
        ("for i in (1, 2): pass", "takes only pl.range"),
        ("for i in pl.range(n, 0, -1): pass", "count upwards"),
        ("y = tile[0, 64]", "element [0, 64] is outside a 1x64 tile"),
        ("out.shape[0] = 1", "assigning to `out.shape[0]` is not supported"),
        ("y = pl.struct('S', a=1).b", "S has no field b, only a"),
        ("pl.make_tuple(a=1).a = 2", "assigning to `pl.make_tuple(a=1).a` is not supported"),
        ("y = pl.struct('S', a=[1, 2]).a[n]", "index 3 is outside a list of 2"),
        ("y = (1, 2)[n - 4]", "index -1 is outside a list of 2"),
        ("y = tile.ref", "the attribute ref of a tile is not supported"),
        ("y = 1 if pl.constexpr(n) else 0", "known only at run time"),
        ("pl.printf('%d %d', n)", "takes 2 values, not 1"),
        ("pl.printf('%s', n)", "the conversion '%s' is not supported"),
        ("pl.printf('%d', 0.5)", "%d cannot print 0.5"),
        ("y = n // 0", "ZeroDivisionError"),
        ("pl.store(out, tile, [0, 0], scale=2.0)", "need a tile in Acc memory"),
        ("pl.store(out, tile, [0])", "takes 2 offsets"),
        ("pl.store(out, tile, [1, 0])", "outside its tensor"),
        ("pl.store(tile, out, [0, 0])", "must be a tile, not a tensor"),
        ("pl.make_tile(pl.TileType([1, 8], pl.DT_FP32), addr=32 * n)", "must be constants"),
        ("pl.make_tile(pl.TileType([1, 8], pl.DT_FP32), addr=8)", "not a multiple of 32"),
        ("pl.make_tile(pl.TileType([16, 16], pl.DT_FP16, pl.MemorySpace.Left), addr=32)", "a multiple of 512"),
        ("pl.make_tile(pl.TileType([1, 32], pl.DT_HF4), addr=0)", "pl.DT_HF4 is not supported"),
        ("pl.make_tile_group(type=pl.TileType([1, 8], pl.DT_FP32), addrs=0, mutex_ids=[32])", "0 to 31"),
        ("pl.system.sync_dst(set_pipe=pl.PipeType.V, wait_pipe=pl.PipeType.S, event_id=0)", "deadlock"),
    ],
)
def test_a_kernel_names_what_it_refuses(tmp_path, line, message):
    text = refusal(tmp_path, "pass", line)
    assert text.startswith("mine.py:16: ") and message in text


def test_recursion_is_refused(tmp_path):
    assert refusal(tmp_path, "pass", "forever(1)") == "mine.py:4: forever calls itself, which is not supported"
