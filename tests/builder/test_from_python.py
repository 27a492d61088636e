"""What the builder offers, as a Python kernel reaches it."""

import numpy as np
import pytest

import ptojax
from ptojax import (
    TADDS,
    TASSIGN,
    TEXTRACT,
    TLOAD,
    TMATMUL,
    TMOV,
    TRESHAPE,
    TSTORE,
    PtoError,
    Queue,
    Tile,
    core_kind,
    sub_block_idx,
)
from support.round_trip import assert_survives_printing

A = (np.arange(256) % 7 - 3).astype(np.float16).reshape(16, 16)
SQUARE = A.astype(np.float32) @ A.astype(np.float32)
X = np.arange(128, dtype=np.float32).reshape(8, 16)


def squared(a, total=None, **options):
    staged, left, right = (Tile((16, 16), "f16", loc) for loc in ("mat", "left", "right"))
    total = total or Tile((16, 16), "f32", "acc")
    TLOAD(staged, a)
    TMOV(left, staged)
    TMOV(right, staged)
    TMATMUL(total, left, right, **options)
    return total


@pytest.mark.parametrize("target", ["a5", "a2a3"])
@pytest.mark.parametrize("split", ["rows", "columns"])
def test_a_queue_gives_each_vector_core_its_half(target, split):
    @ptojax.kernel(mixed=True)
    def relay(a, out, frees):
        queue, half = Queue("vector", depth=1, split=split), slice(8 * sub_block_idx(), 8 * sub_block_idx() + 8)
        for trip in range(3):
            if core_kind() == "cube":
                queue.push(squared(a))
                continue
            window = out[trip, half] if split == "rows" else out[trip, :, half]
            queue.pop(tile := Tile(window.shape, "f32"))
            TADDS(tile, tile, trip)
            TSTORE(window, tile)
            if frees:
                queue.free()

    arguments = {"a": A, "out": np.zeros((3, 16, 16), np.float32), "frees": 1}
    assert np.array_equal(relay.on(target)(**arguments)["out"], SQUARE + np.arange(3)[:, None, None])
    assert not assert_survives_printing(relay.on(target), arguments, ["dps"])["findings"]
    with pytest.raises(PtoError, match=r"deadlock.*waits for the release of entry 0"):
        relay.on(target)(**arguments | {"frees": 0})


@pytest.mark.parametrize(("phase", "kinds"), [(None, ["race"]), ("final", [])])
def test_the_unit_flag_orders_the_uses_of_an_accumulator(phase, kinds):
    @ptojax.kernel
    def kernel(a, out):
        TASSIGN(total := Tile((16, 16), "f32", "acc"), 0)
        TSTORE(out, squared(a, total, phase=phase), phase=phase)

    assert [finding.kind for finding in kernel.check(A, 0 * SQUARE)] == kinds
    assert np.array_equal(kernel(A, 0 * SQUARE)["out"], SQUARE)


def test_assembly_has_the_unit_flag_too():
    @ptojax.kernel
    def kernel(a, out):
        TASSIGN(total := Tile((16, 16), "f32", "acc"), 0)
        TSTORE(out, squared(a, total))

    phases = {"pto.tmatmul": " {accPhase = #pto<acc_phase final>}", "pto.tstore": " {stPhase = #pto<st_phase final>}"}
    lines = str(kernel.trace(A, SQUARE)).splitlines()
    text = "\n".join(line + phases.get(line.split()[0], "") for line in lines)
    assert ptojax.parse("\n".join(lines)).check(A, SQUARE) and not ptojax.parse(text).check(A, SQUARE)


def test_a_quantisation_word_scales_and_knows_the_sign():
    @ptojax.kernel
    def kernel(a, out):
        TSTORE(out, squared(a), pre_quant=ptojax.quant_word(0.5, out.dtype))

    for dtype, least in ((np.int8, -128), (np.uint8, 0)):
        assert np.array_equal(kernel(A, np.zeros((16, 16), dtype))["out"], np.maximum(np.rint(SQUARE / 2), least))


def test_the_cube_reaches_either_vector_core():
    @ptojax.kernel(mixed=True)
    def kernel(a, out):
        if core_kind() == "cube":
            total = squared(a)
            for sub_block in (0, 1):
                TASSIGN(half := Tile((8, 16), "f32", sub_block=sub_block), 0)
                TEXTRACT(half, total, index_row=8 * sub_block)
            ptojax.set_cross_core("FIX", 0)
        else:
            TASSIGN(half := Tile((8, 16), "f32"), 0)
            ptojax.wait_cross_core("MTE3", 0)
            TSTORE(out[sub_block_idx()], half)

    assert np.array_equal(kernel(A, np.zeros((2, 8, 16), np.float32))["out"].reshape(16, 16), SQUARE)


@pytest.mark.parametrize(("compact", "lines"), [(0, 32), (1, 16), (2, 17)])
def test_a_compact_tile_packs_its_valid_rows(compact, lines):
    @ptojax.kernel
    def kernel(x, out):
        fractal, flat = Tile((32, 16), "f32", layout="nz", valid=(8, 16), compact=compact), Tile((64, 8), "f32")
        TASSIGN(fractal, 0)
        TASSIGN(flat, 0)
        TLOAD(plain := Tile((32, 16), "f32", valid=(8, 16)), x)
        ptojax.TINSERT(fractal, plain, 0, 0)
        TSTORE(out, flat[lines : lines + 8, :])

    assert np.array_equal(kernel(X, X[:, :8])["out"], X[:, 8:])


def test_views_slices_and_single_elements():
    @ptojax.kernel
    def kernel(x, out):
        tile, bits = Tile((4, 16), "f32"), Tile((4, 16), "i32")
        TLOAD(tile, x.view((4, 16), (32, 1), offset=16))
        tile.set_value(1, 8, -1.5)
        TRESHAPE(bits, tile)
        TSTORE(out.view((2, 8), (16, 1), dtype="i32"), bits[1:3, 8:])
        out.set_value(7, 15, tile.get_value(0, 0))

    want = np.zeros_like(X)
    want[:2, :8], want[0, 0], want[7, 15] = X[3:7:2, 8:], -1.5, 16
    assert np.array_equal(kernel(X, 0 * X)["out"], want)
    assert_survives_printing(kernel, {"x": X, "out": 0 * X})


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda x: Queue("up"), "a queue goes to 'cube' or 'vector'"),
        (lambda x: Queue("cube", depth=0), "positive depth"),
        (lambda x: Queue("cube").free(), "a queue needs a mixed kernel"),
        (lambda x: Queue("cube").push(x), "push takes a Tile, not GlobalTensor"),
        (lambda x: Tile((8, 8), "f32", sub_block=1), "sub_block is for the cube"),
        (lambda x: Tile((8, 8), "f32", compact=3), "compact must be 0, 1 or 2"),
        (lambda x: Tile((8, 8), "f32")[4:9, :], "5x8 from row 4, col 0 does not fit in 8x8"),
        (lambda x: Tile((8, 8), "f32")[::2, :], "a tile's slice has the form"),
        (lambda x: TLOAD(Tile((8, 16), "f32"), x, phase="final"), "phase is for an instruction on an accumulator"),
        (
            lambda x: TSTORE(x, Tile((16, 16), "f32", "acc"), phase="last"),
            "phase must be unspecified, partial or final",
        ),
        (lambda x: x.view((2, 2), (1,)), "equally long"),
        (lambda x: x.view((2,), dtype="f16").view((2,), offset=1, dtype="f32"), "not on an element of f32"),
        (lambda x: x.set_value(1, 2.0), "set_value takes 2 integers"),
        (lambda x: TLOAD(Tile((8, 16), "f32"), x.view((8, 16), offset=1)), "bytes 4 to 516 of x, which has 512"),
    ],
)
def test_refusals(body, message):
    with pytest.raises(PtoError, match=message):
        ptojax.kernel(lambda x: (body(x), None)[1])(X)


def test_a_queue_has_one_way_and_a_kernel_one_kind():
    with pytest.raises(PtoError, match="a cube core cannot free on queue 0 from cube to vector"):
        ptojax.kernel(lambda: (Queue("vector").free(), None)[1], mixed=True)()
    for options in ({"kind": "scalar"}, {"kind": "cube", "mixed": True}):
        with pytest.raises(PtoError, match="kind must be"):
            ptojax.kernel(**options)
