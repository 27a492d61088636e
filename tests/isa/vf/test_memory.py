"""Loads and stores, on both engines, against NumPy."""

import jax
import numpy as np
import pytest

from ptojax import PtoError, isa
from ptojax.numerics.dtypes import find_dtype
from support import BF16, ENGINES, assert_same_bits, bits, random_values
from support.vf import kernel_around, lanes, mask_bytes, pl, run, vf


def padded(x, step):
    return np.stack([x, *[0 * x] * (step - 1)], axis=1).ravel()


LOADS = {
    "NORM": lambda x: x,
    "BRC": lambda x: np.full(256, x[0]),
    "US": lambda x: np.repeat(x, 2),
    "DS": lambda x: x[::2],
    "UNPK": lambda x: padded(x, 2),
    "UNPK4": lambda x: padded(x.view(np.uint8), 4).view(x.dtype),
    "BLK": lambda x: np.tile(x[: 32 // x.itemsize], 8),
    "E2B": lambda x: np.repeat(x, 32 // x.itemsize),
}


def test_load_distributions(rng):
    dists = tuple(dist for dist in pl.LoadDist if "DINTLV" not in dist.name)

    def body(src, out):
        vf.store_align(out, vf.load_align(src, 48, dist=dists[-1]), vf.create_mask(dtype=pl.DT_UINT8))

    src = random_values(rng, (512,), BF16)
    pure = jax.jit(lambda src: [isa.vf.load_align(src, 48, dist=dist.name) for dist in dists])(src)
    for dist, got in zip(dists, pure, strict=True):
        name, _, width = dist.name.partition("_B")
        assert_same_bits(got, LOADS[name](src[48:].view(f"uint{width or 16}")).copy().view(BF16)[:128])
    assert_same_bits(run(body, src, src[:128])[1][0], pure[-1])


@pytest.mark.parametrize("width", [8, 16, 32])
def test_two_registers_at_once(rng, width):
    dist = pl.LoadDist[f"DINTLV_B{width}"]

    def body(src, apart, together):
        every = vf.create_mask(dtype=pl.DT_UINT8)
        even, odd = vf.load_align(src, 0, dist=dist)
        vf.store_align(apart, even, every)
        vf.store_align(apart, odd, every, [1, 0])
        vf.store_align(together, odd, even, every, dist=pl.StoreDist.INTLV)

    src = random_values(rng, (2, 2048 // width), np.dtype(f"uint{width}"))
    _, apart, together = run(body, src, src, src)
    assert_same_bits(apart, src.reshape(-1, 2).T.copy())
    assert_same_bits(together.reshape(-1, 2), src.reshape(-1, 2)[:, ::-1])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("dist", "dtype", "lane", "kept"),
    [
        ("NORM", "f4", 4, 4),
        ("NORM", "i8", 8, 8),
        ("NORM_B16", "u1", 2, 2),
        ("PACK", "u4", 4, 2),
        ("PACK", "f2", 2, 1),
        ("PACK4", "f4", 4, 1),
    ],
)
def test_store_distributions(rng, engine, dist, dtype, lane, kept):
    def body(src, masks, out):
        mask = vf.create_mask()
        mask = vf.load_align(masks)
        vf.store_align(out, vf.load_align(src), mask, 32, dist=pl.StoreDist[dist])
        vf.store_align(out + 1, vf.load_align(src), vf.create_mask(pl.MaskPattern.ALLF), dist=first)

    first = pl.StoreDist.NORM if dtype == "i8" else pl.StoreDist.FIRST_ELEMENT
    src, out, active = (
        random_values(rng, (lanes(dtype),), dtype),
        random_values(rng, (512,), dtype),
        rng.random(256 // lane) < 0.6,
    )
    if dtype == "i8":
        with pytest.raises(PtoError, match=r"alignment error.* at byte 8 of out needs a multiple of 32"):
            run(body, src, mask_bytes(active), out, engine=engine)
        return
    want = out.copy()
    want[32:].view(np.uint8)[: kept * len(active)].reshape(-1, kept)[active] = src.view(np.uint8).reshape(-1, lane)[
        active, :kept
    ]
    assert_same_bits(isa.vf.store_align(out, src, active, 32, dist=dist), want)
    bits(want)[1] = bits(src)[0]
    assert_same_bits(run(body, src, mask_bytes(active), out, engine=engine)[2][0], want)


def test_mask_distributions(rng):
    def body(given, out):
        mask = vf.create_mask()
        mask = vf.load_align(given, dist=pl.LoadDist.US)
        vf.store_align(out, mask)
        mask = vf.load_align(given, dist=pl.LoadDist.DS)
        vf.store_align(out, mask, vf.create_addr_reg(1, 8, dtype=pl.DT_UINT32))
        vf.store_align(out + 64, mask, dist=pl.StoreDist.PACK)

    given = rng.integers(0, 256, 64, np.uint8)
    source = np.unpackbits(given, bitorder="little")
    want = np.concatenate([np.repeat(source[:128], 2), source[::2], source[::4], np.zeros(128)])
    assert (np.unpackbits(run(body, given, np.zeros(96, np.uint8))[1], bitorder="little") == want).all()


@pytest.mark.parametrize("engine", ENGINES)
def test_strided_blocks(engine):
    def body(src, out):
        mask = vf.update_mask(41)  # five blocks, and one lane of the sixth
        for _ in pl.range(2):
            x = vf.load_align(
                src,
                mask,
                data_copy_mode=pl.DataCopyMode.DATA_BLOCK_COPY,
                block_stride=3,
                repeat_stride=1,
                post_update=True,
            )
            vf.store_align(out, x, mask, 2, 1, data_copy_mode=pl.DataCopyMode.DATA_BLOCK_COPY, post_update=True)
        vf.store_align(out, x, vf.create_mask(), 128)

    src, want = np.arange(1, 193, dtype=np.float32).reshape(24, 8), np.full((24, 8), -1, np.float32)
    got = run(body, src, want.copy(), engine=engine)[1]
    want[0:12:2], want[1:12:2], want[16:22], want[22:] = src[0:18:3], src[1:18:3], src[1:18:3], 0
    assert_same_bits(got, want)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_cursor_belongs_to_its_pointer_and_plain_accesses_ignore_it(engine):
    def body(src, out):
        every = vf.create_mask()
        for row in pl.range(2):
            for column in pl.range(2):
                vf.store_align(out, vf.load_align(src, 64, post_update=True), every, 64, post_update=True)
                at = vf.create_addr_reg(row, 64, column, 128)
                vf.store_align(out + 256, vf.load_align(src, at), every, 64, post_update=True)
        vf.mem_bar(mode=pl.MemBarMode.VST_VLD)
        vf.store_align(src, vf.load_align(out, 64), every)

    src = np.repeat(np.arange(4, dtype=np.int32), 64).reshape(4, 64)
    changed, out = run(body, src, np.zeros((8, 64), np.int32), engine=engine)
    assert (out[:, 63].tolist(), changed[:, 0].tolist()) == ([0, 1, 2, 3, 0, 2, 1, 3], [1, 1, 2, 3])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.int64])
def test_unaligned_runs(rng, engine, dtype):
    def body(src, out, count):
        loading, storing = vf.load_unalign_init(), vf.unalign_reg_for_store()
        vf.load_unalign_pre(loading, src + 3)
        for _ in pl.range(3):
            x = vf.load_unalign(loading, src + 3, count + 2)
            vf.store_unalign(out + 1, x, storing, count, post_update=True)
        vf.store_unalign_post(out + 1, storing, 0, post_update=True)
        for _ in pl.range(2):
            vf.store(out + 101, vf.load(src + 7, 1, post_update=True), 5, post_update=True)
        vf.store(out + 131, vf.load(src + 9))

    src, want = (random_values(rng, (512,), dtype) for _ in range(2))
    got = run(body, src, want.copy(), integers=[11], engine=engine)[1][0]
    bits(want)[1:34] = bits(src)[3:42].reshape(3, 13)[:, :11].ravel()
    bits(want)[101:111] = bits(src)[[*range(7, 12), *range(8, 13)]]
    bits(want)[131:][: lanes(dtype)] = bits(src)[9:][: lanes(dtype)]
    assert_same_bits(got, want)


@pytest.mark.parametrize("engine", ENGINES)
def test_squeezing_a_stream_together(rng, engine):
    @pl.vector_function
    def positives(src, out, flags):
        vf.clear_spr()
        values, marks = vf.unalign_reg_for_store(), vf.unalign_reg_for_store()
        for row in pl.range(3):
            x = vf.load_align(src, [row, 0])
            mask = vf.gt(x, 0.0, vf.create_mask())
            vf.store_unalign(out, vf.squeeze(x, mask, gather_mode=pl.SqueezeMode.STORE_REG), values)
            vf.store_unalign(flags, mask, marks)
        vf.store_unalign_post(out, values)
        vf.store_unalign_post(flags, marks)

    x = rng.normal(size=(3, 64)).astype(np.float32)
    _, out, flags = run(positives, x, 0 * abs(x), np.zeros(8, np.uint32), engine=engine)
    assert_same_bits(out.ravel(), np.pad(x[x > 0], (0, (x <= 0).sum())))
    assert (np.unpackbits(flags.view(np.uint8), bitorder="little")[:192] == (x > 0).ravel()).all()

    @pl.jit
    def counted(src: pl.Tensor[[3, 64], pl.DT_FP32]):
        tiles = pl.make_tile_group(type=pl.TileType([3, 64], pl.DT_FP32), addrs=0, depth=3)
        pl.load(tiles[0], src, [0, 0])
        positives(tiles[0], tiles[1], tiles[2])
        pl.add(tiles[0], tiles[0], pl.get_spr())
        pl.store(src, tiles[0], [0, 0])

    assert_same_bits(counted.on(engine=engine)(x)["src"], x + np.float32(4 * (x > 0).sum()))


@pytest.mark.parametrize(
    ("engine", "dtype", "index_type"),
    [
        *(("step", *types) for types in [("i1", "u2"), ("f2", "u4"), ("f4", "u4"), ("i8", "u8")]),
        *(("graph", *types) for types in [("f2", "u2"), ("i8", "u4")]),
    ],
)
def test_gather_and_scatter(rng, engine, dtype, index_type):
    count, size = min(lanes(dtype), lanes(index_type)), np.dtype(dtype).itemsize
    scatters, element = (dtype, index_type) != ("f2", "u4"), find_dtype(np.dtype(dtype))

    def body(table, indices, masks, out):
        mask, index = vf.create_mask(), vf.load_align(indices)
        mask = vf.load_align(masks)
        given = vf.load_align(out)
        vf.store_align(out, vf.gather(table + 32, index, mask), vf.create_mask(dtype=element))
        if scatters:
            vf.scatter(table + 32, given, index, mask)

    table, given = random_values(rng, (256,), dtype), random_values(rng, (lanes(dtype),), dtype)
    indices, active = rng.integers(0, 224, lanes(index_type)).astype(index_type), rng.random(count) < 0.7
    indices[:count][~active] = 60000
    scattered, _, _, gathered = run(body, table, indices, mask_bytes(active), given, engine=engine)
    live = indices[:count][active] + 32
    want = np.zeros((count, 256 // count // size), bits(table).dtype)
    want[active, 0] = bits(table)[live]
    assert (bits(gathered) == want.ravel()).all()
    for index, value in zip(live, bits(given)[:: lanes(dtype) // count][active], strict=True) if scatters else ():
        bits(table)[index] = value
    assert_same_bits(scattered[0], table)


def test_gathering_blocks_and_lanes(rng):
    def body(table, indices, out):
        every, index = vf.create_mask(), vf.load_align(indices)
        blocks = vf.gather(table, vf.muls(index, 32, every), every, data_copy_mode=pl.DataCopyMode.DATA_BLOCK_LOAD)
        vf.store_align(out, blocks, every)
        vf.store_align(out, vf.gather(vf.load_align(table), index), every, 64)

    table, indices = rng.normal(size=(100, 8)).astype(np.float32), rng.integers(0, 100, 64).astype(np.uint32)
    blocks, picked = run(body, table, indices, np.zeros((2, 64), np.float32))[2]
    assert_same_bits(blocks, table[indices[:8]].ravel())
    assert_same_bits(picked, table.ravel()[indices % 64])


def test_an_index_outside_its_tile_is_never_clamped():
    def body(table, indices):
        every = vf.create_mask()
        vf.store_align(table, vf.gather(table, vf.load_align(indices), every), every)

    table, indices = np.ones((1, 64), np.float32), np.arange(1, 65, dtype=np.uint32)[None]
    with pytest.raises(PtoError, match=f":{body.__code__.co_firstlineno + 2}: .*vgather2 indexes outside table"):
        run(body, table, indices)
    assert np.isnan(jax.jit(kernel_around(body, table, indices))(table, indices)["a"]).all()
    with pytest.raises(PtoError, match="indexes outside"):
        isa.vf.gather(table, indices[0], np.ones(64, bool))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_pointer_may_leave_its_tile_for_a_neighbour(engine):
    def body(first, second):
        every = vf.create_mask()
        vf.store_align(first + 4096, vf.adds(vf.load_align(first, 4096), 1, every), every)
        vf.store_align(first, vf.load_align(second), vf.update_mask(8))

    first, second = run(body, np.zeros(8, np.int32), np.arange(64, dtype=np.int32), engine=engine)
    assert (first[0].tolist(), second[0].tolist()) == (list(range(1, 9)), list(range(1, 65)))


MEMORY = np.zeros(128, np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: isa.vf.load_align(MEMORY, 72), "reaches bytes 288 to 544, but the array has 512"),
        (lambda: isa.vf.load_align(MEMORY, -8), "reaches bytes -32"),
        (lambda: isa.vf.load_align(MEMORY, 1), "needs a multiple of 32"),
        (lambda: isa.vf.load_align(MEMORY, dist="US"), "8 or 16 bits, not f32"),
        (lambda: isa.vf.load_align(MEMORY, 64, post_update=True), "keeps no cursor"),
        (lambda: isa.vf.load(MEMORY, count=3), "not supported"),
        (lambda: isa.vf.store(MEMORY, MEMORY[:64], 65), "0 to 64 elements"),
        (lambda: isa.vf.load_unalign(isa.vf.load_unalign_init(), MEMORY), "load_unalign_pre must come first"),
        (lambda: isa.vf.store_align(MEMORY, MEMORY[:64]), "stored under a mask"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(PtoError, match=message):
        call()


def test_pure_loads_and_stores_leave_their_argument_alone():
    memory, register = np.arange(128, dtype=np.float32), isa.vf.load_unalign_init()
    isa.vf.load_unalign_pre(register, memory, at=3)
    assert_same_bits(isa.vf.load_unalign(register, memory, at=3), memory[3:67])
    assert isa.vf.store(memory, -memory[1:65], 2, at=5)[4:8].tolist() == [4, -1, -2, 7]
    assert memory[5] == 5
    assert isa.vf.load_align(np.full(32, 1, np.uint8), dst=np.ones(32, bool)).tolist() == [True] * 32
