"""A launch takes an earlier trace only where recording it again would give the same."""

import gc
import pickle
import sys
import warnings
import weakref
from dataclasses import dataclass

import jax
import numpy as np
import pytest

import ptojax
from ptojax import TLOAD, TMULS, TSTORE, PtoError, Tile
from ptojax.kernels import prelu_twin
from ptojax.launch import reuse
from support import assert_same_bits
from support.vf import pl

ONES = np.ones((1, 8), np.float32)


def multiply(x, factor):
    tile = Tile(x.shape, x.dtype)
    TLOAD(tile, x)
    TMULS(tile, tile, factor)
    TSTORE(x, tile)
    return tile


def counted(function):
    """A kernel that reuses traces, and a list with an item for each recording."""
    recordings = []

    def body(x, *args):
        recordings.append(None)
        function(x, *args)

    return ptojax.kernel(body).on(reuse=True), recordings


def first_of(result):
    return float(result["x"][0, 0])


def test_python_reuses_only_when_asked_and_never_reuses_a_result():
    kernel, recordings = counted(multiply)
    assert [first_of(kernel(k * ONES, 2.0)) for k in (1, 2, 3)] == [2, 4, 6] and len(recordings) == 1
    assert kernel.trace(ONES, 2.0) is kernel.on(engine="graph").trace(ONES, 2.0)
    for other in (kernel.on(reuse=False), ptojax.kernel(kernel._function)):
        assert other.trace(ONES, 2.0) is not other.trace(ONES, 2.0)
    with pytest.raises(PtoError, match="reuse must be True or False"):
        kernel.on(reuse="yes")


def test_arguments_that_python_calls_equal_have_their_own_traces():
    kernel, recordings = counted(multiply)
    number = np.array(5, np.float32)
    factors = [(0.0, 1), (-0.0, 2), (1, 3), (1.0, 4), (True, 5), (np.nan, 6), (float("nan"), 6), (number, 7)]
    for factor, count in factors:
        assert_same_bits(kernel(ONES, factor)["x"], ONES * np.float32(factor))
        assert len(recordings) == count
    number[()] = 6
    assert first_of(kernel(ONES, number)) == 6 and first_of(kernel(ONES, np.array(5, np.float32))) == 5


def test_settings_shapes_and_types_have_their_own_traces():
    kernel, recordings = counted(multiply)
    for settings in ({}, {"target": "a2a3"}, {"cores": 2}, {"lowered": True}, {"subnormals": "flush"}):
        kernel.on(**settings).trace(ONES, 2.0)
    for shape, dtype in (((2, 8), "f4"), ((1, 16), "f4"), ((1, 16), "i4")):
        assert kernel.trace(np.ones(shape, dtype), 2).parameters["x"].shape == shape
    assert len(recordings) == 8 + 1  # one of them has two cores
    with pytest.raises(PtoError, match="over 2 instructions"):
        kernel.on(max_instructions=2).trace(np.ones((1, 16), "i4"), 2)


def test_an_argument_that_may_change_unseen_prevents_reuse():
    kernel, _ = counted(lambda x, settings: multiply(x, settings.factor))
    settings = type("Settings", (), {})()
    for settings.factor in (2.0, 3.0):
        assert first_of(kernel(ONES, settings)) == settings.factor


def test_traced_scalars_are_never_kept():
    kernel, _ = counted(multiply)
    held = []
    closing, _ = counted(lambda x: multiply(x, held[-1]))

    def through_a_closure(factor):
        held.append(factor)
        return closing(ONES)["x"].sum()

    for factor in (2.0, 3.0):
        assert jax.value_and_grad(lambda k: kernel(ONES, k)["x"].sum())(factor) == (8 * factor, 8)
        assert jax.value_and_grad(through_a_closure)(factor) == (8 * factor, 8)


@pytest.mark.parametrize("is_computed", [False, True])
def test_each_value_read_is_read_again(is_computed):
    def steered(x):
        multiply(x, float(multiply(x, 1.0).get_value(0, 1) if is_computed else x.get_value(0, 1)))

    kernel, recordings = counted(steered)
    for first, factor, count in [(1, 2, 1), (5, 2, 1), (5, 0.0, 2), (5, -0.0, 3), (7, -0.0, 3)]:
        x = np.array([[first, factor, *[0] * 6]], np.float32)
        assert_same_bits(kernel(x)["x"], x * np.float32(factor))
        assert len(recordings) == count
    with pytest.raises(PtoError, match=r"test_reuse.py:\d+: .*its data is needed"):
        kernel.trace(jax.ShapeDtypeStruct(x.shape, x.dtype))
    kernel(x)
    with pytest.raises(PtoError, match="get_value cannot depend on it"):
        jax.jit(kernel)(x)


def test_a_kernel_that_prints_or_warns_does_so_each_time(capsys):
    printing, _ = counted(lambda x: print("out") or print("err", file=sys.stderr))
    printing(ONES), printing(ONES)
    assert capsys.readouterr() == ("out\nout\n", "err\nerr\n")
    warning, _ = counted(lambda x: warnings.warn("mind", stacklevel=1))
    with warnings.catch_warnings(action="ignore"):
        warning(ONES)
    with pytest.warns(UserWarning, match="mind") as caught:
        warning(ONES), warning(ONES)
    assert len(caught) == 2


def test_traces_are_bounded_and_end_with_their_kernel(monkeypatch):
    kernel, _ = counted(multiply)
    traces = [weakref.ref(kernel.trace(ONES, float(k))) for k in range(reuse.MOST_TRACES + 1)]
    gc.collect()
    assert [trace() is not None for trace in traces] == [False] + [True] * reuse.MOST_TRACES
    assert not pickle.loads(pickle.dumps(kernel._traces))._kept
    monkeypatch.setattr(reuse, "MOST_INSTRUCTIONS", reuse._size_of(kernel._launch((ONES, 1.0), {}).recorded))
    other, _ = counted(multiply)
    kept = weakref.ref(other.trace(ONES, 1.0))
    assert not kernel._traces._kept and kept()
    del other
    gc.collect()
    assert kept() is None


def test_assembly_reuses_by_itself_even_where_it_makes_its_results():
    kernel = ptojax.parse("%y = tmuls %x, %k : !pto.tile<f32, 1, 8>, f32 -> !pto.tile<f32, 1, 8>")
    assert kernel.trace(ONES, 2.0) is kernel.trace(ONES, 2.0)
    results = [kernel(x * ONES, k)["y"] for x, k in ((1, 2.0), (3, 2.0), (3, 4.0))]
    assert [result[0, 0] for result in results] == [2, 6, 12]


def test_cpp_reuses_when_asked_unless_it_may_print(monkeypatch):
    kernel, x = ptojax.load(prelu_twin.CPP), np.full((8, 64), -2, np.float32)
    assert kernel.trace(x, x, x, 8) is not kernel.trace(x, x, x, 8)
    kernel = kernel.on(reuse=True)
    assert kernel.trace(x, x, x, 8) is kernel.trace(x, x, x, 8) is not kernel.trace(x, x, x, 7)
    assert kernel(x, 3 * x, x, 8)["out"][7, 0] == 12
    units = kernel._snapshot._units
    for build, unit in units.items():
        monkeypatch.setitem(units, build, unit._replace(own_code=unit.own_code + " printf( );"))
    assert kernel.trace(x, x, x, 6) is not kernel.trace(x, x, x, 6)


Row = pl.Tensor[[1, 8], pl.DT_FP32]
TABLE = {"factors": [1.0, 2.0]}
KINDS = {"tile": pl.TileType([1, 8], pl.DT_FP32, valid_shape=[1, 8])}


@dataclass
class Tiling:
    which: int


def loaded(x, more=1.0):
    tile = pl.make_tile(KINDS["tile"], addr=0)
    pl.load(tile, x, [0, 0])
    pl.mul(tile, tile, more)
    return tile


@pl.jit
def by_table(x: Row, out: Row, tiling: Tiling):
    tile, table = loaded(x), TABLE
    pl.mul(tile, tile, table["factors"][tiling.which])
    pl.store(out, tile, [0, 0])


def test_pypto_reuses_until_something_that_it_read_changes(monkeypatch):
    tiling, factors, valid = Tiling(0), [1.0, 2.0], [1, 8]
    monkeypatch.setitem(TABLE, "factors", factors)
    monkeypatch.setitem(KINDS, "tile", pl.TileType([1, 8], pl.DT_FP32, valid_shape=valid))
    changes = [
        (lambda: None, 8),
        (lambda: setattr(tiling, "which", 1), 16),
        (lambda: factors.insert(1, 3.0), 24),
        (lambda: valid.__setitem__(1, 4), 12),
        (lambda: monkeypatch.setattr(loaded, "__defaults__", (5.0,)), 60),
        (lambda: monkeypatch.setitem(TABLE, "factors", (0.0, 1.0)), 20),
    ]
    for change, total in changes:
        change()
        assert by_table(ONES, 0 * ONES, tiling)["out"].sum() == total
        assert by_table.trace(ONES, ONES, tiling) is by_table.trace(ONES, ONES, tiling)


def test_pypto_tells_arrays_that_share_memory_from_those_that_do_not():
    @pl.jit
    def kernel(x: Row, y: Row):
        pl.store(y, loaded(x, 2.0), [0, 0])
        pl.store(y, loaded(x, 3.0), [0, 0])

    whole = np.ones((1, 8), np.float32)
    assert kernel(ONES, ONES.copy())["y"][0, 0] == 3
    assert kernel(whole, whole)["x"][0, 0] == 6
