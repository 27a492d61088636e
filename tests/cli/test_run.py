"""`ptojax run`."""

import json
import os
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from ptojax.cli import main
from support.asm import LEAKY, X, leaky

SCALARS = ["n=9", "slope=0.5"]
COPY = """func.func @copy(%x: !pto.partition_tensor_view<2x16xbf16>, %y: !pto.partition_tensor_view<2x16xbf16>) {
  %t = pto.alloc_tile : !pto.tile_buf<vec, 2x16xbf16>
  pto.tload ins(%x) outs(%t)
  pto.tstore ins(%t) outs(%y)
  return
}"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my k.pto").write_text(LEAKY)
    Path("copy.pto").write_text(COPY)
    np.save("x.npy", X)
    np.save("swapped.npy", np.asfortranarray(X.astype(">f4")))
    np.savez("both.npz", x=X, out=0 * X)
    np.savez_compressed("one.npz", anything=X)
    X.tofile("x 1.bin")
    Path("odd.bin").write_bytes(b"12345")
    Path("cut.npz").write_bytes(Path("both.npz").read_bytes()[:-30])


@pytest.mark.parametrize(
    "tensors",
    [
        ["x=x.npy", "out=zeros"],
        ["%x=swapped.npy", "out=random"],
        ["both.npz"],
        ["x=both.npz", "out=both.npz:x"],
        ["x=one.npz", "out=zeros:9x8xf32"],
        ["x=x 1.bin", "out=x 1.bin:9x8xf32"],
    ],
)
def test_every_source_of_data(tensors):
    assert main(["run", "my k.pto", *tensors, *SCALARS, "--out", "new/folder"]) == 0
    assert os.listdir("new/folder") == ["out.npy"]
    assert np.array_equal(np.load("new/folder/out.npy"), leaky(X, 0.5))


def test_random_data_follows_the_seed(capsys):
    def first(seed):
        assert main(["run", "my k.pto:leaky", "x=random", "out=zeros", *SCALARS, "--seed", seed, "--json"]) == 0
        return json.loads(capsys.readouterr().out)["tensors"]["out"]["first"]

    assert first("1") == first("1") != first("2")


def test_bf16_goes_out_and_comes_back():
    x = np.arange(32).astype(ml_dtypes.bfloat16)
    x.tofile("in.bin")
    assert main(["run", "copy.pto", "x=in.bin", "y=zeros", "--out", "a"]) == 0
    assert main(["run", "copy.pto", "x=a/y.npy", "y=zeros", "--out", "b", "--format", "bin"]) == 0
    assert Path("b/y.bin").read_bytes() == x.tobytes()


def test_an_input_is_never_overwritten(capsys):
    np.save("out.npy", X)
    os.link("out.npy", "alias.npy")
    assert main(["run", "my k.pto", "x=x.npy", "out=alias.npy", *SCALARS, "--out", "."]) == 2
    assert "would overwrite the input" in capsys.readouterr().err and np.array_equal(np.load("out.npy"), X)


def test_a_failed_write_leaves_the_old_result(capsys, monkeypatch):
    def full_disk(file, array):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    os.mkdir("o")
    np.save("o/out.npy", X)
    monkeypatch.setattr(np, "save", full_disk)
    assert main(["run", "my k.pto", "x=x.npy", "out=zeros", *SCALARS, "--out", "o"]) == 2
    assert "No space left" in capsys.readouterr().err
    assert os.listdir("o") == ["out.npy"] and np.array_equal(np.load("o/out.npy"), X)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["x=x.npy"], "missing a required argument: 'out'"),
        (["x=odd.bin", "out=zeros"], "has 5 bytes, which is no whole number of f32"),
        (["x=x 1.bin:8x8xf32", "out=zeros"], "holds 72 elements"),
        (["x=none.bin", "out=zeros"], "cannot read 'none.bin'"),
        (["x=cut.npz", "out=zeros"], "as a .npz file"),
        (["x=both.npz:y", "out=zeros"], "has no array 'y', only x and out"),
        (["x=9x8xf32", "out=zeros"], "x needs data"),
        (["x=zeros:99999999999x8xf32", "out=zeros"], "makes at most"),
        (["x=x.npy", "out=zeros", "--out", "x.npy"], "is not a folder"),
        (["x=x.npy", "out=zeros", "--max-instructions", "4"], "raise the limit"),
        (["x=x.npy", "out=zeros", "--max-bytes", "4"], "raise the limit"),
        (["x=x.npy", "out=zeros", "--func", "other"], "there is no function 'other'"),
    ],
)
def test_bad_input(words, message, capsys):
    assert main(["run", "my k.pto", *SCALARS, *words]) == 2
    assert message in capsys.readouterr().err


def test_other_commands_need_no_tensors(capsys):
    assert main(["check", "my k.pto", *SCALARS]) == 0
    assert main(["lower", "my k.pto", *SCALARS, "--form", "ssa"]) == 0
    assert capsys.readouterr().out.count("pto.tmuls ") == 3


def test_a_reference_kernel_runs_on_random_data(capsys):
    assert main(["run", "prelu", "m=4", "n=8", "dtype=f32"]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split()[:3] == ["out", "f32", "4x8"]
