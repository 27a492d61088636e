"""Arrays and text as users have them: in files, from NumPy and from torch."""

import codecs
import linecache
import tracemalloc
import warnings
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from jax import ShapeDtypeStruct

import ptojax
from ptojax import TLOAD, TSTORE, PtoError, Tile
from ptojax.calibrate.sheets import read_rows
from ptojax.cli import main
from ptojax.cli.values import make, read_value
from ptojax.errors import SourceLine
from ptojax.frontends.pypto import language as pl
from ptojax.ops import relu

X = np.arange(-20, 44, dtype=np.float32).reshape(2, 32)
COPY = """func.func @copy(%x: !pto.partition_tensor_view<2x32xTYPE>, %y: !pto.partition_tensor_view<2x32xTYPE>) {
  %t = pto.alloc_tile : !pto.tile_buf<vec, 2x32xTYPE>  // REMARK
  pto.tload ins(%x) outs(%t)
  pto.tstore ins(%t) outs(%y)
  return
}"""
TYPES = {
    "f32": np.float32,
    "i64": np.int64,
    "bf16": ml_dtypes.bfloat16,
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e8m0": ml_dtypes.float8_e8m0fnu,
}


@ptojax.kernel
def copy(x, out):
    t = Tile((2, 32), x.dtype)
    TLOAD(t, x)
    TSTORE(out, t)


@pl.jit()
def double(x: pl.Tensor[[2, 32], pl.DT_FP32], out: pl.Tensor[[2, 32], pl.DT_FP32]):
    t = pl.make_tile(pl.TileType([2, 32], pl.DT_FP32), addr=0)
    with pl.section_vector():
        pl.load(t, x, [0, 0])
        pl.add(t, t, t)
        pl.store(out, t, [0, 0])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def big_endian(array):
    return array.view(f"u{array.itemsize}").byteswap().view(array.dtype.newbyteorder(">"))


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("stored", [np.asarray, np.asfortranarray, big_endian])
def test_every_type_and_order_as_numpy_saves_it(name, stored):
    x = X.astype(TYPES[name])
    np.save("x.npy", stored(x))
    np.savez_compressed("x.npz", x=stored(x), other=X)
    for text in (f"x.npy:{name}", f"x.npz:{name}", f"x.npz:x:{name}", f"x.npz:x:64x{name}"):
        got = read_value("x", text)
        assert (got.dtype, got.tobytes(), got.shape) == (x.dtype, x.tobytes(), (64,) if "64x" in text else (2, 32))


@pytest.mark.parametrize("name", ["f32", "bf16", "f8e5m2"])
def test_a_saved_result_reads_back(name):
    x = X.astype(TYPES[name])
    np.save("x.npy", big_endian(x))
    Path("k.pto").write_text(COPY.replace("TYPE", {"f8e5m2": "f8E5M2"}.get(name, name)))
    assert main(["run", "k.pto", "x=x.npy", "y=x.npy", "--out", "a"]) == 0
    assert main(["run", "k.pto", "x=a/y.npy", "y=zeros", "--out", "b"]) == 0
    saved = np.load("b/y.npy")
    assert saved.tobytes() == x.tobytes() and saved.dtype.kind == ("f" if name == "f32" else "V")


@pytest.mark.parametrize("word", ["u2", "i2", ">u2"])
def test_integers_may_hold_the_bits_of_a_type_that_numpy_lacks(word):
    np.save("x.npy", np.array([0x3FC0, 0x4000], word))
    assert read_value("x", "x.npy:bf16").tolist() == [1.5, 2.0]


@pytest.mark.parametrize(
    ("stored", "name", "message"),
    [
        (np.float32, "f16", "holds float32, not f16"),
        (np.float32, "i32", "holds float32, not i32"),
        (np.float16, "bf16", "holds float16, not bf16"),
        (np.int32, "f32", "holds int32, not f32"),
        (np.int32, "i16", "holds int32, not i16"),
        (ml_dtypes.float8_e5m2, "f8e4m3", "holds float8_e5m2, not f8e4m3"),
        (ml_dtypes.bfloat16, "f32", "2-byte elements, so not f32"),
        (ml_dtypes.float4_e2m1fn, "f4e2m1", "one value in each byte"),
    ],
)
def test_a_type_that_does_not_fit_the_file_is_refused(stored, name, message):
    np.save("x.npy", X.astype(stored))
    np.savez("x.npz", x=X.astype(stored))
    for source in ("x.npy", "x.npz"):
        with pytest.raises(PtoError, match=f"^x: .*{message}"):
            read_value("x", f"{source}:{name}")


@pytest.mark.parametrize("command", ["run", "check", "cost", "lower"])
@pytest.mark.parametrize(
    ("declared", "value", "message"),
    [
        ("f32", "random:f16", "takes f32, not f16"),
        ("f32", "x.npy:f16", "holds float32, not f16"),
        ("!pto.hif8", "zeros:f4e2m1", "takes hif8, not f4e2m1"),
    ],
)
def test_no_command_ignores_a_type(command, declared, value, message, capsys):
    np.save("x.npy", X)
    Path("k.pto").write_text(COPY.replace("TYPE", declared))
    assert main([command, "k.pto", f"x={value}", "y=zeros"]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("dtype", [np.int8, np.float16, ml_dtypes.bfloat16])
def test_random_data_is_one_stream_in_the_memory_of_its_tensor(dtype):
    shape = (2001, 2001)
    tracemalloc.start()
    try:
        x = make({"x": ("random", ShapeDtypeStruct(shape, dtype))}, seed=5)["x"]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    generator = np.random.default_rng([5, ord("x")])
    whole = generator.integers(0, 8, shape) if dtype is np.int8 else generator.random(shape, np.float32) * 2 - 1
    assert x.tobytes() == whole.astype(dtype).tobytes() and peak < 1.25 * x.nbytes


@pytest.mark.parametrize("engine", ["step", "graph"])
@pytest.mark.parametrize(
    "x",
    [big_endian(X), np.asfortranarray(X), X[::-1, ::-1], np.broadcast_to(X[0], X.shape)],
    ids=["big-endian", "Fortran", "reversed", "read-only"],
)
def test_any_layout_of_a_numpy_array(x, engine):
    assert copy.on(engine=engine)(x, x)["out"].tolist() == x.tolist()


def test_big_endian_arrays_are_written_in_place():
    x = big_endian(X)
    double(x, x)
    assert relu(x).tolist() == np.maximum(2 * X, 0).tolist()
    assert relu(x, out=x) is x and x.tolist() == np.maximum(2 * X, 0).tolist()
    with pytest.raises(PtoError, match="neither may be big-endian"):
        double(x.view("<f4"), x)


@pytest.mark.parametrize(("kernel", "factor"), [(copy, 1), (double, 2)], ids=["tile", "pypto"])
def test_a_lost_torch_gradient_is_warned_of_at_the_callers_line(kernel, factor):
    torch = pytest.importorskip("torch")
    weight, out = torch.nn.Parameter(torch.tensor(X)), torch.zeros(2, 32)
    with pytest.warns(UserWarning, match=r"^x requires grad.*jax\.grad.*detach") as caught:
        assert kernel(weight, out)["out"].tolist() == (factor * X).tolist()
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        kernel(weight.detach(), out)
        kernel.trace(weight, out)
        kernel.check(weight, out)
        with torch.no_grad():
            kernel(weight, out)


def test_a_sparse_torch_tensor_is_refused():
    torch = pytest.importorskip("torch")
    with pytest.raises(PtoError, match="x is not a plain tensor"):
        copy(torch.tensor(X).to_sparse(), X)


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(b"", "utf-8"), (b"", "gbk"), (codecs.BOM_UTF8, "gbk"), (b"", "utf-16"), (codecs.BOM_UTF16_BE, "utf-16-be")],
)
def test_a_name_in_assembly_survives_its_encoding(mark, encoding):
    text = COPY.replace("TYPE", "f32").replace("%y", "%输出")
    assert list(ptojax.parse(mark + text.encode(encoding))(X, X)) == ["输出"]


@pytest.mark.parametrize("remark", [b"caf\xe9", b"\xff\x81", b"\x85 pto.nothing"])
def test_stray_bytes_in_a_comment_do_no_harm(remark):
    kernel = ptojax.parse(COPY.replace("TYPE", "f32").encode().replace(b"REMARK", remark))
    assert kernel(X, 0 * X)["y"].tolist() == X.tolist()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("time", ["1024,5", "1\N{NO-BREAK SPACE}024,5"])
def test_a_short_sheet_keeps_its_micro_sign_and_its_numbers(encoding, time):
    Path("m.csv").write_bytes(f"März\nkernel;time_\N{MICRO SIGN}s\ngemm;{time}\n".encode(encoding))
    assert read_rows(Path("m.csv"))[0].number("time_us") == 1024.5


@pytest.mark.parametrize("data", [b"", codecs.BOM_UTF8])
def test_an_empty_sheet_gets_only_our_error(data, caplog):
    Path("m.csv").write_bytes(data)
    with pytest.raises(PtoError, match="no header row"):
        read_rows(Path("m.csv"))
    assert not caplog.records


def test_an_error_quotes_an_edited_file_as_it_now_is(tmp_path):
    (file := tmp_path / "k.py").write_text("old()\n")
    linecache.getlines(str(file))
    file.write_text("newer()\n")
    assert str(PtoError("no", SourceLine(str(file), 1))).endswith("| newer()")
