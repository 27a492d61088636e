"""The sweeps: their reference, their inputs, and that they catch faults."""

import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import support
from ptojax.cli import main
from ptojax.isa.tile.arithmetic import TPRELU
from ptojax.isa.tile.compare import TSEL
from ptojax.isa.vf.ops import arithmetic, shuffles
from ptojax.numerics import elements
from ptojax.sweep.builtin import reference
from ptojax.sweep.builtin.suite import DEFAULT_SUITE, SWEEPS
from ptojax.sweep.running.replay import replay
from ptojax_lowering import a2a3, a5
from ptojax_lowering.a5 import chains, elementwise, loops
from support import assert_same_bits, bits, pairs
from support.sweeps import sweep_json

pytestmark = pytest.mark.usefixtures("cases_in_tmp_path")


def inputs_of(name, seed, cases):
    return jax.vmap(SWEEPS[name].inputs, (None, 0))(jnp.uint32(seed), jnp.asarray(cases, jnp.uint32))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_the_float_reference_equals_numpy(dtype):
    a, b = pairs(dtype, 200_000)
    near = (bits(a) + np.random.default_rng(1).integers(0, 4, a.shape, bits(a).dtype)).view(dtype)
    for second in (b, near):
        assert_same_bits(jax.jit(reference.prelu)(bits(a), bits(second)), bits(support.prelu(a, second)))
        distance = support.one_nan(abs(a - second))
        assert_same_bits(jax.jit(reference.float_distance)(bits(a), bits(second)), bits(distance))


def test_the_int64_reference_equals_numpy():
    a, b = pairs(np.int64, 10_000)
    words = [tuple(x.view(np.uint32).reshape(-1, 2).T) for x in (a, b)]
    assert_same_bits(np.stack(jax.jit(reference.int64_distance)(*words), axis=-1).view(np.int64)[:, 0], abs(a - b))


@pytest.mark.parametrize(("name", "dtype"), [("tprelu-f16-64x64", np.float16), ("tprelu-f32-64x64", np.float32)])
def test_one_case_holds_every_kind_of_edge(name, dtype):
    info = np.finfo(dtype)
    edges = np.array([0, info.smallest_subnormal, info.smallest_normal, 1, info.max, np.inf], dtype)
    for (words,) in inputs_of(name, 0, [0]).values():
        assert np.isin(bits(np.concatenate([edges, -edges])), words).all()
        assert 0 < np.isnan(np.asarray(words).view(dtype)).mean() < 0.1
        assert len(np.unique(words)) > 2000


def test_int64_cases_hold_limits_borrows_and_mixed_masks():
    inputs = inputs_of("abs_sub-i64", 0, [0])
    a, b = (np.stack(inputs[name], axis=-1).view(np.int64) for name in "ab")
    assert np.isin([0, -1, 2**63 - 1, -(2**63), 2**32 - 1, 2**31], a).all()
    assert 0.2 < (a % 2**32 < b % 2**32).mean() < 0.8
    assert 0.4 < reference.active_lanes(inputs["mask"][0], 32).mean() < 0.6


def test_inputs_depend_on_seed_case_and_operand_but_not_on_the_chunk():
    name = "tprelu-f32-64x64"
    first, moved, reseeded = inputs_of(name, 1, [5, 6]), inputs_of(name, 1, [4, 9, 5]), inputs_of(name, 2, [5])
    x = first["x"][0]
    assert (x[0] == moved["x"][0][2]).all()
    for other in (x[1], first["slope"][0][0], reseeded["x"][0][0]):
        assert (x[0] == other).mean() < 0.02


def test_the_exhaustive_sweep_counts_through_every_pair():
    sweep, cases = SWEEPS["tprelu-f16-exhaustive"], [0, 1, 77_777, 2**18 - 1]
    inputs = inputs_of(sweep.name, 0, cases)
    numbers = np.asarray(inputs["slope"][0], np.int64) * 2**16 + np.asarray(inputs["x"][0])
    assert (numbers[:, 0] == np.array(cases)[:, None] * sweep.lanes + np.arange(sweep.lanes)).all()
    assert sweep.cases * sweep.lanes == 2**32
    assert sweep not in DEFAULT_SUITE


@pytest.mark.parametrize("name", SWEEPS)
def test_every_built_in_kernel_is_legal(name):
    sweep = SWEEPS[name]
    for target in sweep.targets:
        assert sweep.kernel.on(target.name, lowered=True).trace(**sweep.arguments).first_error is None


@pytest.mark.parametrize(
    "name",
    [
        *("tprelu-f16-64x63", "tprelu-f16-2048x16", "tprelu-f16-exhaustive", "tprelu-f32-63x63", "tprelu-f32-2048x8"),
        *("abs_sub-f16", "abs_sub-f32", "abs_sub-i64", "full-hif8", "full-bf16", "full-f4e2m1", "full-i64"),
    ],
)
def test_no_mismatch(capsys, name):
    status, report = sweep_json(capsys, name, "--cases", "70", "--first", "190000", "--seed", "3")
    assert (status, report["cases"], report["mismatches"]) == (0, 70, 0)
    assert report["elements"] == 70 * SWEEPS[name].lanes
    assert report["seconds"] > 0 and report["compile_seconds"] > 0


def drop_the_borrow(monkeypatch):
    def forgetful(vf, op, a, b, *masks):
        return arithmetic.with_carry(vf, arithmetic.VSUBC, a, b, masks[-1])

    monkeypatch.setattr(chains, "with_carry", forgetful)


def swap_the_tile_select(monkeypatch):
    def swapped(*given):
        return [(op, o._replace(src0=o.src1, src1=o.src0) if op is TSEL else o) for op, o in a2a3.prelu(*given)]

    monkeypatch.setitem(a2a3.LOWERINGS, TPRELU, swapped)


def flush_in_the_register_loop(monkeypatch):
    def flushing(x, slope, flush):
        return elements.prelu(x, slope, flush=True)

    def body(vf, x, slope, mask):
        return arithmetic.lanewise(vf, arithmetic.elementwise("v", flushing, "other"), [x, slope], mask)

    monkeypatch.setitem(a5.LOWERINGS, TPRELU, partial(elementwise.register_loop, TPRELU, body))


def skip_the_last_register(monkeypatch):
    monkeypatch.setattr(loops, "ceil_div", lambda a, b: a // b)


@pytest.mark.parametrize(
    ("plant", "name", "target", "instruction"),
    [
        (drop_the_borrow, "abs_sub-i64", "a5", "abs_sub"),
        (swap_the_tile_select, "tprelu-f16-64x63", "a2a3", "TPRELU"),
        (flush_in_the_register_loop, "tprelu-f32-63x63", "a5", "TPRELU"),
        (skip_the_last_register, "tprelu-f32-63x63", "a5", "TPRELU"),
    ],
)
def test_a_planted_fault_is_caught_named_shrunk_and_replayed(monkeypatch, capsys, plant, name, target, instruction):
    # A kept trace is already lowered, so it would outlast a change to the lowering.
    monkeypatch.setattr("ptojax.launch.reuse.Traces.launch", lambda _, record, *rest: record())
    with monkeypatch.context() as planted:
        plant(planted)
        status, report = sweep_json(capsys, name, "--cases", "1", "--first", "11", "--seed", "5", "--target", target)
        found = report["sweeps"][0]["first_mismatch"]
        case = Path(found["shrunk"]["file"])
        assert (status, replay(case)) == (1, 1)
    assert replay(case) == 0
    assert [how for how, result in found["results"].items() if result != found["reference"]] == [f"{target} lowered"]
    assert shlex.split(found["reproduce"])[2:] == [
        name,
        "--seed",
        "5",
        "--first",
        "11",
        "--cases",
        "1",
        "--target",
        target,
    ]

    dtype = {"f16": np.float16, "f32": np.float32, "i64": np.int64}[name.split("-")[1]]
    given = {key: np.array(int(text, 16), bits(dtype(0)).dtype).view(dtype) for key, text in found["inputs"].items()}
    want = abs(given["a"] - given["b"]) * given["mask"] if "a" in given else support.prelu(**given)
    assert int(found["reference"], 16) == bits(want)

    sides = [(side["side"], side["instruction"]) for side in found["parting"]]
    assert sides == [(f"{target} lowered", instruction), (f"{target} direct", instruction)]
    assert found["shrunk"]["telling"] <= 3


def test_the_full_sweep_catches_the_wrong_lane(monkeypatch, capsys):
    def wrong(*given, lane, **rest):
        return shuffles._fill(*given, lane=lane and -2, **rest)

    monkeypatch.setattr(shuffles, "VDUP", replace(shuffles.VDUP, meaning=wrong))
    assert main(["sweep", "full-u8", "--cases", "2"]) == 1
    lines = [line.split() for line in capsys.readouterr().out.partition("first mismatch")[2].splitlines()]
    assert "[1," in lines[0] and lines[1][0] == "highest" and lines[3] == ["reference", *lines[1][1:]]
    assert lines[4][:2] == ["a5", "direct"] and lines[4][-2:] == ["<-", "differs"]
