"""PyPTO Pro's own code: structs, keys, control flow on data, and printing."""

import io

import jax
import numpy as np
import pytest

import ptojax
from ptojax import PtoError
from ptojax.frontends.pypto import kernel as launching
from ptojax.frontends.pypto import progress
from ptojax.frontends.pypto.keys import TilingKeyField
from support.vf import line_of, pl, vf

Integers = pl.Tensor[[pl.DYNAMIC], pl.DT_INT32]
Row = pl.Tensor[[1, 8], pl.DT_FP32]


def test_structs_are_shared_and_keep_their_types():
    def bump(slot, by):
        slot.count += by
        slot.history[by] = slot.count * 1.5
        return slot.count

    @pl.jit
    def kernel(out: Integers):
        slots = pl.struct_array(3, "Slot", count=10, history=[0, 0, 0], is_used=False)
        named = pl.make_tuple(first=slots[0], limit=5)
        for i in pl.range(named.limit):
            slot = slots[i % 2]
            slot.is_used = bump(slot, i % 3)
        first, limit = named
        out[0], out[1], out[2] = first.count, slots[1].history[1], slots[1].is_used + slots[2].count
        out[3], out[4] = (2**32 + limit) * -1, pl.astype(300, pl.DT_INT8)

    assert kernel(np.zeros(5, np.int32))["out"].tolist() == [13, 16, 11, -5, 44]


def test_integer_arithmetic_is_that_of_c(rng):
    @pl.jit
    def kernel(x: Integers, y: Integers, out: pl.Tensor[[pl.DYNAMIC, 5], pl.DT_INT32]):
        for i in pl.range(x.shape[0]):
            a, b = x[i], y[i]
            out[i, 0], out[i, 1], out[i, 2] = a // b, a % b, a * b << 20
            out[i, 3], out[i, 4] = (a and b) + (a < 0 or b < 0), (a in pl.range(-9, 60, 3)) + 2 * (b not in (1, 2, 3))

    a, b = rng.integers(-99, 99, 40, np.int32), rng.choice(np.int32([-70, -3, -1, 1, 2, 5, 64]), 40)
    logic = (a != 0).astype(int) + ((a < 0) | (b < 0)), np.isin(a, range(-9, 60, 3)) + 2 * ~np.isin(b, (1, 2, 3))
    want = np.stack([np.trunc(a / b), np.fmod(a, b), a * b << 20, *logic], axis=1)
    np.testing.assert_array_equal(kernel(a, b, np.zeros((40, 5), np.int32))["out"], want)


def test_control_flow_follows_values_that_the_kernel_has_written():
    def position(values, wanted):
        for i in pl.range(values.shape[0]):
            if values[i] < 0:
                continue
            if values[i] == wanted:
                return i
        return -1

    @pl.jit
    def collatz(out: Integers):
        steps = 0
        while out[steps] != 1:
            out[steps + 1] = out[steps] * 3 + 1 if out[steps] % 2 else out[steps] // 2
            steps += 1
        if position(out, 99) >= 0:
            return
        out[steps + 1] = -position(out, 16)

    assert collatz(np.int32([6] + [0] * 9))["out"].tolist() == [6, 3, 10, 5, 16, 8, 4, 2, 1, -4]
    with pytest.raises(PtoError, match=f":{line_of('while', collatz._function)}: a value that JAX is tracing cannot"):
        jax.jit(collatz.on())(np.ones(2, np.int32))


class Key:
    Sign = TilingKeyField(bits=1, values=[1, -1])
    Step = TilingKeyField(bits=2, values=[1, 10, 100])

    def is_valid(self, key):
        return key != (-1, 100)


def signed(value):
    return value * Sign  # noqa: F821


@pl.jit(tiling_key=Key, datatype={"out": "Element"})
def keyed(out: pl.Ptr[pl.DT_UINT8]):
    tensor = pl.make_tensor(out, [2], dtype=Element)  # noqa: F821
    tensor[1] = signed(Step) // 3  # noqa: F821


def test_keys_are_constants_of_a_launch():
    for sign, dtype, element, want in ((1, np.int16, pl.DT_INT16, 3), (-1, np.float32, pl.DT_FP32, -4)):
        configured = keyed[None, 1, {"Sign": sign, "Step": 10}, {"out": element}]
        assert configured(np.zeros(2, dtype))["out"].tolist() == [0, want]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: keyed(None), "a dict for a tiling key and one for data types"),
        (lambda: keyed(), "a dict for a tiling key and one for data types"),
        (lambda: keyed[None, 1, {"Sign": 1}, {"out": pl.DT_FP32}], "must name Sign and Step"),
        (lambda: keyed[None, 1, {"Sign": 1, "Step": 2}, {"out": pl.DT_FP32}], "Step must be 1, 10 or 100, not 2"),
        (lambda: keyed[None, 1, {"Sign": -1, "Step": 100}, {"out": pl.DT_FP32}], "is_valid refuses"),
        (lambda: keyed[None, 1, {"Sign": 1, "Step": 1}, {"out": "f32"}], "must be a data type"),
        (lambda: pl.jit(signed, tiling_key=int), "a class with TilingKeyField members"),
        (lambda: pl.jit(signed, tiling_key=type("K", (), {"A": TilingKeyField(bits=1, values=range(3))})), "1 to 2"),
        (lambda: pl.jit(signed, datatype={"other": "T"}), "which the kernel does not take"),
    ],
)
def test_a_bad_key_is_also_a_value_error(action, message):
    with pytest.raises(ValueError, match=message) as caught:
        action()
    assert isinstance(caught.value, PtoError)


@pl.jit
def talkative(x: Row, gain: float, count: int):
    tile = pl.make_tile_group(type=pl.TileType([1, 8], pl.DT_FP32), addrs=0, mutex_ids=[0])[0]
    pl.printf("%3d is %#x, 100%% of %.2f\n", count, count, gain)
    pl.load(tile, x, [0, 0])
    pl.dump_data(tile, [0, 6], [1, 5], flag="%s")
    pl.dump_data(x, offsets=[0, 1], shapes=[1, 2])
    pl.pto_assert(count < 99, "count is %d\n", count)
    if count > 200:
        pl.trap()


def test_printing_waits_for_the_run(capsys):
    x = np.arange(8, dtype=np.float32)[None] / 4
    assert talkative.check(x, 0.5, 26) == [] and not capsys.readouterr().out
    for launch in (talkative, jax.jit(talkative.on(), static_argnums=2)):
        launch(x, 0.5, 26)
        jax.effects_barrier()
        assert capsys.readouterr().out.splitlines() == [
            " 26 is 0x1a, 100% of 0.50",
            "%s",
            "core 0: from [0, 6] of a tile: vec 1x8 f32, valid 1x2",
            "1.5 1.75",
            "core 0: from [0, 1] of x: 1x2 f32",
            "0.25 0.5",
        ]


def test_a_failed_assertion_prints_and_a_trap_stops(capsys):
    x, line = np.zeros((1, 8), np.float32), line_of("pto_assert", talkative._function)
    talkative(x, 0.5, 100)
    assert capsys.readouterr().out.endswith(f":{line}: assertion failed on core 0\ncount is 100\n")
    assert [(finding.severity, finding.lines) for finding in talkative.check(x, 0.5, 100)] == [("warning", (line,))]
    with pytest.raises(PtoError, match=r"core 0 reaches pl\.trap"):
        talkative(x, 0.5, 300)


@pl.vector_function
def double_twice(tile):
    few = vf.update_mask(2)
    for _ in pl.range(2):
        x = vf.load_align(tile)
        y = vf.add(x, x, few)
        vf.store_align(tile, y, few)


@pl.jit
def quadruple(x: pl.Tensor[[1, 64], pl.DT_INT32], times: int):
    tile = pl.make_tile(pl.TileType([1, 64], pl.DT_INT32), addr=0)
    pl.load(tile, x, [0, 0])
    for i in pl.range(times):
        double_twice(tile)
        x[0, 63] = tile[0, i]
    pl.store(x, tile, [0, 0])


def test_a_watched_line_gives_its_registers_tiles_and_numbers():
    inner, outer = line_of("vf.add", double_twice.function), line_of("tile[0, i]", quadruple._function)
    with ptojax.watch(f"{__file__}:{inner}", outer) as seen:
        assert quadruple(np.ones((1, 64), np.int32), 1)["x"][0, :3].tolist() == [4, 4, 1]
    assert [(x.line, x.trip, list(x)) for x in seen] == [
        *((inner, trip, ["y", "x", "few"]) for trip in (0, 1)),
        (outer, 0, ["tile", "i"]),
    ]
    for snapshot, x in zip(seen, (1, 2), strict=False):
        assert (snapshot["x"].tolist(), snapshot["y"].tolist()) == ([x] * 2 + [1] * 62, [2 * x] * 2 + [0] * 62)
        assert snapshot["few"].tolist() == [True] * 2 + [False] * 62
    assert (seen[2]["tile"].tolist(), seen[2]["i"]) == ([[4] * 2 + [1] * 62], 0)


@pytest.mark.parametrize("patience", [0, 1e9])
def test_progress_shows_only_after_a_while_and_clears_its_line(monkeypatch, patience):
    monkeypatch.setattr(launching.DEFAULTS, "terminal", terminal := io.StringIO())
    monkeypatch.setenv("FORCE_COLOR", "1")  # rich then takes any file for a terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "PATIENCE", patience)
    quadruple[3](np.ones((1, 64), np.int32), 0)
    shown = terminal.getvalue()
    assert ("quadruple: recording core 1 of 3" in shown and shown.endswith("\x1b[2K")) if patience == 0 else not shown


def test_a_function_with_no_parameters_stays_python():
    assert pl.jit()(lambda: sorted({2, 1}))() == [1, 2]
