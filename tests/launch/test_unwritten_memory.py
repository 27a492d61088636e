"""Choosing what unwritten memory holds, and letting loads leave their tensors."""

import jax
import numpy as np
import pytest

import ptojax
from ptojax import TADD, TASSIGN, TLOAD, TSTORE, Input, Output, PtoError, Sweep, Tile
from ptojax.cli import main
from support import cpp
from support.vf import pl

Matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]
POISON = 0xFFFF_FFFF


@ptojax.kernel
def in_python(x, out, top, left):
    tile = Tile((8, 64), "f32")
    TLOAD(tile, x[top : top + 8, left : left + 64])
    tile.set_valid(*out.shape)
    TADD(tile, tile, tile)
    TSTORE(out, tile)


@pl.jit
def in_pypto(x: Matrix, out: Matrix, top: int, left: int):
    tile = pl.make_tile_group(type=pl.TileType([8, 64], pl.DT_FP32), addrs=0, mutex_ids=[0]).next()
    pl.load(tile, x, [top, left])
    pl.set_validshape(tile, out.shape)
    pl.add(tile, tile, tile)
    pl.store(out, tile, [0, 0])


@pytest.mark.parametrize("kernel", [in_python, in_pypto.on()], ids=["python", "pypto"])
@pytest.mark.parametrize(("top", "left"), [(16, 0), (0, 64), (16, 64), (24, 0)])
def test_a_load_past_the_end_gives_poison_and_a_finding_only_if_that_is_stored(rng, kernel, top, left):
    x, whole = rng.standard_normal((20, 104), np.float32), np.zeros((8, 64), np.float32)
    with pytest.raises(PtoError, match=r"--allow-overread or \.on\(allow_overread=True\)"):
        kernel(x, whole, top, left)
    allowed, inside = kernel.on(allow_overread=True), x[top : top + 8, left : left + 64]
    expected = np.full((8, 64), np.nan, np.float32)
    expected[: len(inside), : inside.shape[1]] = 2 * inside
    for engine in ("step", "graph"):
        np.testing.assert_array_equal(allowed.on(engine=engine)(x, whole, top, left)["out"], expected)
    assert np.array_equal(allowed.on(unwritten="zeros")(x, whole, top, left)["out"], np.nan_to_num(expected))
    (finding,) = allowed.check(x, whole, top, left)
    assert (finding.kind, finding.severity) == ("out-of-bounds", "error") and "past the end of x" in str(finding)
    assert not inside.size or allowed.check(x, inside, top, left) == []
    with pytest.raises(PtoError, match="outside its tensor"):
        kernel(x, whole, top, left)  # nothing that was remembered lets it pass now


def test_the_gradient_of_an_overread_reaches_only_the_tensor():
    x, run = np.ones((20, 64), np.float32), in_python.on(allow_overread=True)
    slopes = jax.grad(lambda x: run(x, x[:4], 16, 0)["out"].sum())(x)
    assert slopes[:, 0].tolist() == [0] * 16 + [2] * 4


def test_stores_and_loads_before_the_start_are_still_refused():
    x, run = np.ones((8, 64), np.float32), in_python.on(allow_overread=True)
    with pytest.raises(PtoError, match="outside its tensor") as caught:
        run(x, x, -1, 0)
    assert "overread" not in str(caught.value)

    @ptojax.kernel
    def storing(x):
        TSTORE(x[4:12], Tile((8, 64), "f32"))

    with pytest.raises(PtoError, match="outside its tensor"):
        storing.on(allow_overread=True)(x)


def test_a_pointer_may_be_overread_too(tmp_path, capsys):
    text = """
    __global__ AICORE void k(__gm__ float* x, __gm__ float* out) {
        Vec<float, 2, 64> tile;
        Matrix<float, 2, 64> from(x), to(out);
        TLOAD(tile, from);
        TSTORE(to, tile);
    }"""
    x, out = np.arange(200, dtype=np.float32), np.zeros(128, np.float32)
    kernel = cpp.loaded(tmp_path, text).on(allow_overread=True)
    got = np.asarray(kernel(x[:100], out)["out"])
    assert np.array_equal(got[:100], x[:100]) and set(got[100:].view(np.uint32)) == {POISON}
    assert main(["check", str(tmp_path / "k.cpp"), "x=100xf32", "out=128xf32", "--allow-overread"]) == 1
    assert "row 1, columns 36 to 63 of src (tile tile), which TLOAD" in capsys.readouterr().out


@ptojax.kernel
def leaking(out):
    near, far = Tile((1, 64), "u32"), Tile((1, 64), "u32")
    TASSIGN(near, 0)
    TASSIGN(far, 4096)
    for row, tile in enumerate((near, far, near)):
        TSTORE(out[row : row + 1], tile)
    out.set_value(3, 0, near.get_value(0, 5))


def test_unwritten_memory_holds_what_is_chosen():
    out = np.ones((4, 64), np.uint32)
    poison, zeros, noise, again = (
        np.asarray(leaking.on(unwritten=holds)(out)["out"]) for holds in ("poison", "zeros", "random", "random")
    )
    assert set(poison[:3].flat) == {POISON} and not zeros[:3].any()
    assert len(set(noise[:2].flat)) == 128 and np.array_equal(noise, again)
    assert np.array_equal(noise[0], noise[2]) and noise[3, 0] == noise[0, 5]
    with pytest.raises(PtoError, match="needs the step engine"):
        leaking.on(unwritten="zeros", engine="graph")(out)
    with pytest.raises(PtoError, match="unwritten"):
        leaking.on(unwritten="ones")


def test_a_sweep_keeps_the_choice():
    @ptojax.kernel
    def accumulating(x, out):
        tile, total = Tile((1, 64), "i32"), Tile((1, 64), "i32")
        TLOAD(tile, x)
        TADD(total, total, tile)
        TSTORE(out, total)

    tensors = {"x": Input((1, 64), "i32"), "out": Output((1, 64), "i32")}
    for holds, passes in (("zeros", True), ("poison", False)):
        assert bool(Sweep(accumulating.on(unwritten=holds), lambda x: x, tensors).run(16)) is passes
