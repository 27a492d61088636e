"""The cost of one instruction, and the chips that price it."""

import json
from contextlib import suppress

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ptojax
from ptojax import PtoError, cost
from ptojax.cost import instruction
from ptojax.cost.constants import CONSTANTS
from ptojax.isa.tile import FORMS
from ptojax.isa.vf.ops import OPERATIONS
from ptojax.numerics.dtypes import ALL
from ptojax.targets import CHIPS
from support.cost import only


def priced(name, target, dst_dtypes=(None,)):
    """For every type that it takes."""
    found = []
    for dtype in ALL:
        for dst_dtype in dst_dtypes:
            with suppress(PtoError):
                found.append(instruction(name, dtype, (16, 64), dst_dtype=dst_dtype, target=target).cycles)
    return found


@pytest.mark.parametrize("target", CHIPS, ids=str)
def test_every_tile_instruction_has_a_cost_where_it_exists(target):
    for name, forms in FORMS.items():
        cycles = priced(name, target.name, ALL if name == "TCVT" else (None,))
        assert bool(cycles) == any(op.is_on(target) for op in forms), name
        assert all(x > 0 for x in cycles), name


def test_every_register_operation_has_a_cost_on_a5_alone():
    for name in OPERATIONS:
        cycles = priced(name, "a5") or priced(name, "a5", ("f16", "u16"))
        assert cycles and min(cycles) > 0, name
    with pytest.raises(PtoError, match="950 only"):
        instruction("vf.abs_sub", "f32", (1, 64), target="a2a3")


@pytest.mark.parametrize(
    ("call", "constants", "expected"),
    [
        (("tadd", "f32", (64, 64)), {"vector_start": 20, "binary_repeat": 2}, 20 + 64 * 2),
        (("tadd", "f16", (16, 256)), {"binary_repeat": 2, "partial_mask": 7}, 32 * 2),
        (("tadd", "f16", (64, 64)), {"binary_repeat": 2, "partial_mask": 7}, 64 * 2 + 7),
        (("tabs", "f16", (64, 64)), {"unary_repeat": 1}, 32),
        (("tabs", "f32", (10, 128), (10, 65)), {"unary_repeat": 1}, 20),
        (("texp", "f16", (4, 128)), {"function_start": 30, "function_repeat": 2}, 30 + 8 * 2),
        (("trowsum", "f32", (8, 256)), {"reduce_repeat": 7, "fold_repeat": 1}, 8 * (7 + 3)),
        (("tmov", "f32", (8, 64), (8, 60)), {"copy_start": 5, "copy_block": 1}, 8 * (5 + 8)),
        (("tprelu", "f32", (8, 64)), {"binary_repeat": 1, "compare_repeat": 10, "barrier": 100}, 16 + 80 + 200),
        (("tload", "f32", (16, 8), (16, 1)), {"load_start": 50, "load_byte": 1}, 50 + 16 * 32),
    ],
)
def test_a2a3_by_hand(call, constants, expected):
    assert instruction(*call, chip=only(**constants)).cycles == expected


@pytest.mark.parametrize(
    ("call", "constants", "expected"),
    [
        (("tadd", "f32", (10, 64)), {"vf_start": 50, "simple_latency": 7, "store_issue": 1, "loop_entry": 5}, 67),
        (("tadd", "f32", (10, 256), (10, 129)), {"store_issue": 1, "loop_entry": 5}, 10 * (5 + 3)),
        (("tadd", "f32", (10, 256), (10, 64)), {"store_issue": 1, "loop_entry": 5}, 10),
        (("tadd", "f32", (1, 640)), {"store_issue": 1, "load_issue": 3}, 10 * 2 * 3),
        (("trsqrt", "f16", (1, 640)), {"function_latency": 100, "function_issue": 1}, 200 + 2 * 10),
        (("tdiv", "i64", (1, 64)), {"wide_issue": 6}, 2 * 6),
        (("tadd", "i64", (1, 64)), {"alu_issue": 1}, 3 + 2 + 1),  # masks, the two words' sums, and joining them
        (("abs_sub", "f32", (4, 64)), {"other_latency": 9, "load_issue": 1}, 9 + 4 * 2),
    ],
)
def test_a5_by_hand(call, constants, expected):
    assert instruction(*call, chip=only("950", **constants)).cycles == expected


@pytest.mark.parametrize(
    ("constant", "dtype", "names"),
    [
        ("multiply_latency", "f32", "mul muls mul_add_dst mul_dst_add axpy neg tmuladddst tfusedmuladd taxpy"),
        ("multiply_latency", "i32", "mull"),
        ("simple_latency", "i32", "add abs relu and_ or_ xor not_ shift_left shift_right addc subc tand tshls"),
        ("convert_latency", "f32", "truncate"),
        ("other_latency", "f32", "prelu leaky_relu select squeeze"),
    ],
)
def test_a5_latencies(constant, dtype, names):
    for name in names.split():
        assert instruction(name, dtype, (1, 64), chip=only("950", **{constant: 7})).cycles == 7, name


def test_the_parameters_of_a_measurement():
    chip = only(load_start=100, strided_row=1, mat_load_byte=1, mat_cut_byte=3, cube_block=1, drain_byte=2)

    def cycles(name, dtype="f16", **params):
        return instruction(name, dtype, (32, 16), chip=chip, **params).cycles

    assert cycles("TLOAD", path="GM>UB", gm_outer="8", layout="ND", pad="max", shape="dynamic") == 800
    assert cycles("tload", strided="true") == 132
    assert cycles("tload", path="GM>L1", layout="NC1HWC0", N="1", C1="2", H="4", W="4") == 1024
    assert cycles("tload", path="gm>mat") == 3072
    assert cycles("tstore", "f32", path="L0C>GM", dst_dtype="f16") == 2048
    assert cycles("tmatmul", k="33", n=48) == 2 * 3 * 3
    assert cycles("tgemv", k=32, n=48) == 2 * 3
    a5 = only("950", loop_entry=1, precise_divide_32=300)
    assert instruction("tadd", "f32", (8, 128), chip=a5, impl="2d_post_update").cycles == 8
    assert instruction("trecip", "f32", (1, 128), chip=a5, precision="high").cycles == 600


def test_costs_do_not_carry_over_between_targets():
    """For a long k, f32 takes about twice as long as bf16 on A2A3, and about eight times on A5."""
    for target, ratio in (("a2a3", 2), ("a5", 8)):
        f32, bf16 = (instruction("tmatmul", x, (128, 128), k=2048, n=128, target=target) for x in ("f32", "bf16"))
        assert f32.cycles / bf16.cycles == pytest.approx(ratio, rel=0.15)
        assert f32.assumed_share > 0.99 > 0.01 > bf16.assumed_share
        assert f32.constants[0][:2] == ("cube_f32_block", "assumed")
    with pytest.raises(PtoError, match="cpu_sim is no chip"):
        instruction("tadd", "f32", (8, 8), target="cpu_sim")
    with pytest.raises(PtoError, match="no constants for a5"):
        instruction("tadd", "f32", (8, 8), target="a5", chip="910B2")


@pytest.mark.parametrize("target", ["a2a3", "a5"])
def test_what_nothing_measures_says_so(target):
    assert instruction("tadd", "f32", (64, 64), target=target).assumed_share == 0
    for name in ("tprelu", "tstore", "set_flag", *["tload"] * (target == "a5")):
        estimate = instruction(name, "f32", (64, 64), target=target)
        assert estimate.assumed_share > 0.05, name
        assert sum(estimate.basis.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "more", "message"),
    [
        (("tplus", "f32", (8, 8)), {}, "unknown instruction 'tplus'"),
        (("tput", "f32", (8, 8)), {}, "multi-card"),
        (("tmatmul_mx", "f8e4m3", (16, 64)), {"target": "a2a3"}, "a2a3 does not have TMATMUL_MX"),
        (("texp", "i32", (8, 8)), {}, "does not take i32"),
        (("tcvt", "f32", (8, 8)), {}, "needs dst_dtype"),
        (("tadd", "f32", (8, 0)), {}, "shape must be positive"),
        (("tadd", "f32", (10**30, 8)), {}, "at most"),
        (("tadd", "f32", (8, 8.5)), {}, "whole number"),
        (("tadd", "f32", 8), {}, r"\(rows, columns\)"),
        (("tadd", "f32", (8, 8)), {"valid": (8, 9)}, "fit in shape"),
        (("tadd", "f32", (np.arange(3), 8)), {}, "shape must be positive"),
        (("tadd", "f32", (np.ones(3, int), np.ones(2, int))), {}, "broadcast"),
        (("tadd", "f32", (8, 8)), {"colour": "red"}, "no parameter 'colour'"),
        (("tadd", "f32", (8, 8)), {"precision": "low"}, "default or high"),
        (("tadd", "f32", (8, 8)), {"path": "gm>vec"}, "no transfer"),
        (("tload", "f32", (8, 8)), {"path": "gm>left"}, "does not move from gm to left"),
        (("tmatmul", "f16", (16, 16)), {"k": 0}, "k must be 1 to"),
        (("tadd", "f32", (8, 8)), {"chip": "910B9"}, "910B1, 910B2"),
    ],
)
def test_bad_questions(call, more, message):
    with pytest.raises(PtoError, match=message):
        instruction(*call, **more)


@pytest.mark.parametrize(
    ("name", "target", "more"),
    [
        ("tprelu", "a2a3", {}),
        ("tcolmax", "a2a3", {}),
        ("tadd", "a5", {}),
        ("tcvt", "a5", {"dst_dtype": "f8e4m3"}),
        ("tcvt", "a5", {"dst_dtype": "f16"}),
        ("tload", "a5", {}),
    ],
)
def test_a_batch_of_shapes_equals_single_calls(name, target, more):
    def cycles(rows, cols, valid_cols):
        return instruction(name, "f32", (rows, cols), valid=(rows, valid_cols), target=target, **more).cycles

    rng = np.random.default_rng(0)
    rows, cols = rng.integers(1, 20, 60), 32 * rng.integers(1, 9, 60)
    sizes = rows, cols, cols - rng.choice([0, 0, 1, 31], 60)
    singly = [cycles(*map(int, x)) for x in zip(*sizes, strict=True)]
    np.testing.assert_allclose(jax.jit(jax.vmap(cycles))(*sizes), singly, rtol=1e-5)
    np.testing.assert_allclose(cycles(*sizes), singly)
    assert all(np.diff(cycles(np.arange(2, 20), 256, 200)) > 0)


def test_a_traced_size_that_is_not_legal_gives_nan():
    cycles = jax.jit(lambda rows: instruction("tadd", "f32", (8, 64), valid=(rows, 64)).cycles)(jnp.array([0, 8, 9]))
    assert np.isnan(cycles).tolist() == [True, False, True]
    with pytest.raises(PtoError, match="explains one case"):
        _ = instruction("tadd", "f32", (np.arange(1, 4), 64)).basis


def test_the_gradient_counts_the_constants():
    slopes = jax.jit(jax.grad(lambda chip: instruction("tadd", "f32", (64, 64), chip=chip).cycles))(cost.chip("A3"))
    assert {name: x for name, x in slopes.constants.items() if x} == {"vector_start": 1, "binary_repeat": 64}


def test_named_chips():
    clocks = {name: cost.chip(name).clock_mhz for name in ("910B1", "910b2", "910B4", "A3", "950")}
    assert list(clocks.values()) == [1850, 1800, 1500, 1800, 1650]
    assert (cost.chip("910B3").cube_cores, cost.chip().target, cost.chip(target="a2a3").name) == (20, "a5", "910B1")
    estimate = ptojax.cost.instruction("tadd", "f32", (64, 64), chip="910B4")
    assert estimate.time_us == estimate.cycles / 1500 and estimate.bottleneck == "V"


def test_the_shipped_file_has_every_constant_and_assumes_only_starting_values():
    for entry in json.loads(cost.chips.SHIPPED.read_text())["chips"]:
        constants = next(x for target, x in CONSTANTS.items() if target.name == entry["target"])
        assert list(entry["constants"]) == list(constants)
        for name, stored in entry["constants"].items():
            assert stored["label"] == "fitted" or stored == {"value": constants[name].start, "label": "assumed"}, name


def test_a_changed_constant_is_no_longer_fitted():
    chip = cost.chip("910B1")
    assert chip.replace(binary_repeat=3).labels["binary_repeat"] == "assumed" != chip.labels["binary_repeat"]
    mine = chip.replace(label="measured", binary_repeat=3, vector_start=8)
    assert instruction("tadd", "f32", (1, 64), chip=mine).basis == {"measured": 1, "fitted": 0, "assumed": 0}
    for change in ({"binary_repeat": -1}, {"flag": np.nan}, {"clock_mhz": 0}, {"cube_cores": 1.5}, {"speed": 1}):
        with pytest.raises(PtoError, match=next(iter(change))):
            chip.replace(**change)


FILE = {"format": "ptojax calibration", "version": 1}


def test_a_calibration_file_may_leave_constants_out(tmp_path):
    mine = {"target": "a2a3", "clock_mhz": 1000, "constants": {"flag": {"value": 7, "label": "measured"}}}
    (path := tmp_path / "mine.json").write_text(json.dumps(FILE | {"chips": [mine]}))
    assert instruction("set_flag", "f32", (1, 1), chip=path).time_us == 0.007
    assert cost.chip(str(path)).constants == cost.chip("910B1").constants | {"flag": 7}


def test_a_files_own_clock_counts_its_cycles_but_leaves_the_ceiling(tmp_path):
    mine = {
        "name": "950PR",
        "target": "a5",
        "clock_mhz": 3300,
        "constants": {"launch": {"value": 3300, "label": "measured"}},
    }
    (path := tmp_path / "mine.json").write_text(json.dumps(FILE | {"version": 2, "chips": [mine]}))
    assert ptojax.kernel(lambda: None).cost(chip=path).time_us == 1
    assert cost.chip(path).memory_gbps == pytest.approx(cost.chip("950PR").memory_gbps)


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ("{", "Expecting"),
        pytest.param("[" * 100_000, "calibration file", id="deep"),
        ([], "format"),
        (FILE | {"version": 3}, "version 3"),
        (FILE | {"chips": [{"target": "a5", "ranges": {"mine": {"factor": 2, "rows": 5}}}]}, "not for 'mine'"),
        (FILE | {"chips": [{"target": "a5", "ranges": {"kernels": {"factor": 0.5, "rows": 5}}}]}, "1 or more"),
        (FILE | {"chips": []}, "one chip or more"),
        (FILE | {"chips": [{"target": "a7"}]}, "a7"),
        (FILE | {"chips": [{"target": "a5", "clock": 1}]}, "clock_mhz"),
        (FILE | {"chips": [{"target": "a5", "clock_mhz": [1]}]}, "must be a number"),
        (FILE | {"chips": [{"target": "a5", "constants": {"flag": 1}}]}, "a value and a label"),
        (FILE | {"chips": [{"target": "a5", "constants": {"flag": {"value": 1, "label": "x"}}}]}, "a label must be"),
        (FILE | {"chips": [{"target": "a5", "constants": {"self": {"value": 1, "label": "fitted"}}}]}, "no constant"),
    ],
)
def test_bad_calibration_files(tmp_path, stored, message):
    (path := tmp_path / "bad.json").write_text(stored if isinstance(stored, str) else json.dumps(stored))
    with pytest.raises(PtoError, match=message):
        cost.chip(path)
