"""A loaded C++ kernel is an ordinary kernel."""

import inspect
import json
from functools import partial

import jax
import numpy as np
import pytest

import ptojax
from ptojax import Input, Output, PtoError, Sweep
from ptojax.cc.headers import INCLUDE
from ptojax.cli import main
from ptojax.frontends.cpp import declarations
from ptojax.kernels import prelu_twin
from ptojax.sweep.storing.dependencies import Dependencies
from support.cpp import line_of, loaded

ROWS = 40


@pytest.fixture(scope="module")
def prelu():
    return ptojax.load(prelu_twin.CPP)


def reference(x, slope):
    return np.where(x > 0, x, x * slope)


@pytest.mark.parametrize(
    ("dtype", "flags", "target"),
    [(np.float32, [], "a5"), (np.float16, ["-DELEMENT=half", "--cce-aicore-arch=dav-c220-vec"], "a2a3")],
)
def test_any_bits_give_those_of_the_python_twin(rng, dtype, flags, target):
    x, slope = np.frombuffer(rng.bytes(2 * ROWS * 64 * np.dtype(dtype).itemsize), dtype).reshape(2, ROWS, 64)
    kernel, arguments = ptojax.load(prelu_twin.CPP, flags=flags).on(cores=2), (x, slope, np.zeros_like(x), ROWS)
    twin, result = prelu_twin.prelu.on(target, cores=2), kernel(*arguments)["out"]
    assert result.tobytes() == twin(*arguments)["out"].tobytes()
    assert np.array_equal(result, reference(x, slope), equal_nan=True)
    assert kernel.check(*arguments) == []
    assert kernel.cost(*arguments).cycles == twin.cost(*arguments).cycles


def test_parameters_keep_their_names_and_arrays_are_read_flat(prelu, rng):
    x, slope = rng.standard_normal((2, 3 * 64), np.float32)
    assert list(inspect.signature(prelu).parameters) == ["x", "slope", "out", "rows"]
    results = prelu(rows=3, out=np.zeros((2, 2, 48), np.float32), slope=slope, x=x)
    assert list(results) == ["out"] and np.array_equal(results["out"], reference(x, slope).reshape(2, 2, 48))


def test_jit_of_vmap_and_the_gradient_of_the_slopes(prelu, rng):
    x, slope = rng.standard_normal((2, 3, ROWS, 64), np.float32)

    def run(x, slope):
        return prelu.on(cores=2)(x, slope, np.zeros((ROWS, 64), np.float32), ROWS)["out"]

    assert np.array_equal(jax.jit(jax.vmap(run))(x, slope), reference(x, slope))
    assert np.array_equal(jax.grad(lambda slope: run(x[0], slope).sum())(slope[0]), np.minimum(x[0], 0))


def test_its_trace_prints_as_assembly_that_runs(prelu, rng):
    x, slope = rng.standard_normal((2, ROWS, 64), np.float32)
    printed = ptojax.parse(str(prelu.trace(x, slope, x, ROWS)))
    assert np.array_equal(printed(x, slope, x)["out"], reference(x, slope))


def test_a_sweep_passes_and_one_with_a_wrong_reference_fails(prelu, tmp_path):
    def arguments(rows):
        x = Input((ROWS, 64), "f32")
        return {"x": x, "slope": x.uniform(-1, 1), "out": Output((ROWS, 64), "f32", valid=(rows, 64))}

    sweep = partial(Sweep, prelu, arguments=arguments, axes={"rows": [17]})
    assert sweep(reference=reference).run(cases=4)
    assert not sweep(reference=lambda x, slope: np.maximum(x, 0)).run(cases=2, out=tmp_path)
    assert list(tmp_path.rglob("*.case"))


def test_a_missing_wait_is_a_race_that_names_both_lines(prelu, tmp_path, capsys):
    text = prelu_twin.CPP.read_text().replace("wait_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);", "")
    (path := tmp_path / "racy.cpp").write_text(text)
    lines = {next(n for n, line in enumerate(text.splitlines(), 1) if call in line) for call in ("TLOAD(s", "TPRELU(")}
    assert main(["check", f"{path}:prelu", "rows=16", "--json"]) == 1
    races = [finding for finding in json.loads(capsys.readouterr().out)["findings"] if finding["kind"] == "race"]
    assert any(set(race["lines"]) == lines and set(race["files"]) == {str(path)} for race in races)
    racy = ptojax.load(path)
    assert Dependencies([racy]).digest == Dependencies([ptojax.load(path)]).digest != Dependencies([prelu]).digest


def test_commands_take_a_file_and_find_the_sizes_of_its_arrays(tmp_path, capsys, rng):
    x = rng.standard_normal((20, 64)).astype(np.float16)
    np.save(tmp_path / "x.npy", x)
    words = [str(prelu_twin.CPP), "rows=20", "-DELEMENT=half", "--flags=--cce-aicore-arch=dav-c220-vec"]
    assert main(["run", *words, f"x={tmp_path}/x.npy", "slope=zeros", "out=zeros", "--out", str(tmp_path)]) == 0
    assert np.array_equal(np.load(tmp_path / "out.npy"), np.maximum(x, 0).ravel())
    for command, printed in (("cost", "cycles"), ("lower", "tsel")):
        assert main([command, *words]) == 0 and printed in capsys.readouterr().out
    assert main(["check", "gemm", "-DN=4"]) == 2 and "for a C++ file" in capsys.readouterr().err


SCALARS = """
namespace mine {
struct Plan { int32_t count; float fill; };
template <class T, int N>
__global__ AICORE void leaky(__gm__ uint8_t* in, __gm__ T* out, float slope, int use, Plan plan, __gm__ T*) {
    Vec<T, 1, N> tile;
    Matrix<T, 1, N> source((__gm__ T*)in), result(out);
    TLOAD(tile, source);
    if (use == 0) TLRELU(tile, tile, (T)slope);
    if (use == 1) TLRELU(tile, tile, slope * 2);
    if (use == 2 && slope > 0) TABS(tile, tile);
    if (use == 3) TLRELU(tile, tile, __builtin_fabsf(slope));
    if (use == 4) TLRELU(tile, tile, (float)(half)slope);
    TSTORE(result, tile);
    for (int i = 0; i < plan.count; ++i) out[i] = ((__gm__ T*)in)[N - 1 - i] + plan.fill;
}
}
"""
X = np.arange(-8, 8).astype(np.float16)
NO_PLAN = bytes(8)


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    return loaded(tmp_path_factory.mktemp("leaky"), SCALARS, "mine::leaky<half, 16>")


def test_structs_null_pointers_and_the_kernels_own_loads_and_stores(leaky):
    plan = np.array((2, 0.5), [("count", np.int32), ("fill", np.float32)])[()]
    assert list(inspect.signature(leaky).parameters) == ["_in", "out", "slope", "use", "plan", "arg5"]
    assert np.array_equal(leaky(X, 0 * X, 0.25, 1, plan, None)["out"], [7.5, 6.5, *reference(X, 0.5)[2:]])


def test_a_float_that_only_passes_through_has_a_gradient(leaky):
    def total(slope):
        return leaky(X, 0 * X, slope, 0, NO_PLAN, None)["out"].astype(np.float32).sum()

    assert jax.jit(jax.value_and_grad(total))(0.5) == (28 - 36 / 2, -36)


@pytest.mark.parametrize("use", [1, 2, 3, 4])
def test_a_traced_float_that_the_kernel_computes_with_is_refused(leaky, use):
    with pytest.raises(PtoError, match=r"k\.cpp:\d+: .*computes with a float that is traced"):
        jax.jit(lambda slope: leaky(X, X, slope, use, NO_PLAN, None))(0.5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"out": X.astype(np.float32)}, "out takes f16, not f32"),
        ({"out": 3}, "out is a pointer"),
        ({"use": 2**31}, "use cannot be 2147483648"),
        ({"use": 1.5}, "use cannot be 1.5"),
        ({"slope": X}, "slope is f32, so it takes a number"),
        ({"plan": b"short"}, "takes its 8 bytes"),
        ({"more": 1}, "unexpected keyword"),
    ],
)
def test_a_wrong_argument_is_named(leaky, changes, message):
    arguments = {"in": X, "out": X, "slope": 1.0, "use": 0, "plan": NO_PLAN, "arg5": None}
    with pytest.raises(PtoError, match=rf"k\.cpp:{line_of(SCALARS, 'void leaky')}: .*{message}"):
        leaky(**arguments | changes)


def test_the_generated_headers_follow_the_records():
    for name, text in declarations.headers().items():
        assert (INCLUDE / name).read_text() == text, "run python -m ptojax.frontends.cpp.declarations"
