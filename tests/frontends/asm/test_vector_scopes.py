"""VPTO's register statements give NumPy's values, and are checked and priced as vector functions."""

import re

import jax
import numpy as np
import pytest

import ptojax
from ptojax import PtoError
from support.round_trip import assert_survives_printing

X = np.linspace(-8, 8, 256, dtype=np.float32)
ALIASES = """!v = !pto.vreg<64xf32>
!w = !pto.vreg<64xi32>
!m = !pto.mask<b32>
!p = !pto.ptr<f32, ub>
"""
CONSTANTS = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 3, 4, 8, 64, 128, 256))
ALL = '%all = pto.pset_b32 "PAT_ALL" : !m\n'


def kernel_of(body, parameters="", scope="pto.vecscope {\n" + ALL + "%s\n}"):
    """It takes `x` and `out`, which are buffers of f32."""
    code = scope.replace("%s", body)
    return ptojax.parse(f"{ALIASES}func.func @f(%x: !p, %out: !p{parameters}) {{\n{CONSTANTS}{code}\nreturn\n}}")


LEAKY = """
%left = scf.for %i = %c0 to %c256 step %c64 iter_args(%count = %n) -> (i32) {
  %mask, %rest = pto.plt_b32 %count : i32 -> !m, i32
  %v = pto.vlds %x[%i] : !p -> !v
  %y = pto.vlrelu %v, %slope, %mask : !v, f32, !m -> !v
  pto.vsts %y, %out[%i], %mask : !v, !p, !m
  scf.yield %rest : i32
}"""


def test_a_loop_with_a_tail_runs_differentiates_and_prints():
    kernel, ones = kernel_of(LEAKY, ", %n: i32, %slope: f32"), np.ones_like(X)
    want = np.where(np.arange(256) < 200, np.where(X > 0, X, X * np.float32(0.25)), 1)
    assert np.array_equal(kernel(X, ones, 200, 0.25)["out"], want)
    gradient = jax.grad(lambda slope: kernel(X, ones, 70, slope)["out"].sum())(np.float32(0.25))
    assert np.isclose(gradient, X[:70].sum())
    assert not assert_survives_printing(kernel, {"x": X, "out": ones, "n": 200, "slope": 0.25}, ["dps"])["findings"]


def test_a_loop_carries_registers_and_pointers_and_branches_on_its_counter():
    kernel = kernel_of("""
    %zero = arith.constant 0.0 : f32
    %start = pto.vbr %zero : f32 -> !v
    %r:2 = scf.for %i = %c0 to %c4 step %c1 iter_args(%sum = %start, %at = %x) -> (!v, !p) {
      %v, %next = pto.vlds %at[%c64] : !p -> !v, !p
      %is_second = arith.cmpi eq, %i, %c1 : index
      %new = scf.if %is_second -> (!v) {
        %less = pto.vsub %sum, %v, %all : !v, !v, !m -> !v
        scf.yield %less : !v
      } else {
        %more = pto.vadd %sum, %v, %all : !v, !v, !m -> !v
        scf.yield %more : !v
      }
      scf.yield %new, %next : !v, !p
    }
    scf.for %i = %c0 to %c4 step %c1 iter_args(%at = %out) -> (!p) {
      %next = pto.vsts %r#0, %at[%c64], %all : !v, !p, !m -> !p
      scf.yield %next : !p
    }""")
    a, b, c, d = X.reshape(4, 64)
    assert np.array_equal(kernel(X, X)["out"], np.tile(a - b + c + d, 4))


V, U = X[96:160], X[:64]
ROWS = {
    '%y = pto.vlds %x[%c3] {dist = "BRC_B32"} : !p -> !v': np.full(64, X[3]),
    '%y = pto.vlds %x[%c8] {dist = "BRC_BLK"} : !p -> !v': np.tile(X[8:16], 8),
    '%even, %y = pto.vldsx2 %x[%c0], "DINTLV_B32" : !p, index -> !v, !v': X[1:128:2],
    "%y = pto.uvld %x[%c3] : !p -> !v": X[3:67],
    "%y = pto.vmula %u, %v, %v, %all : !v, !v, !v, !m -> !v": np.float64(V) * V + U,
    '%y = pto.vtrc %v, %all, "F" : !v, !m -> !v': np.floor(V),
    '%y = pto.vdup %v, %all {position = "HIGHEST"} : !v, !m -> !v': np.full(64, V[-1]),
    '%y = pto.vintlvv2 %u, %v, "HIGHER" : !v, !v -> !v': np.stack([U, V], 1).ravel()[64:],
    '%y = pto.vdintlvv2 %u, %v, "LOWER" : !v, !v -> !v': np.concatenate([U, V])[::2],
    "%y = pto.vsqz %v, %positive : !v, !m -> !v": np.pad(V[32:], (0, 32)),
    "%y = pto.vsel %u, %v, %positive : !v, !v, !m -> !v": np.where(V > 0, U, V),
    '%h = pto.vcvt %v, %all {rnd = "R", part = "ODD"} : !v, !m -> !pto.vreg<128xf16>\n'
    '%halves = pto.pset_b16 "PAT_ALL" : !pto.mask<b16>\n'
    '%y = pto.vcvt %h, %halves {part = "ODD"} : !pto.vreg<128xf16>, !pto.mask<b16> -> !v': V.astype(np.float16),
    "%one = arith.constant 1 : i32\n%at = pto.vci %one : i32 -> !w\n"
    "%twice = pto.vadd %at, %at, %all : !w, !w, !m -> !w\n"
    "%y = pto.vgather2 %x, %twice, %all : !p, !w, !m -> !v": X[2:130:2],
    "%number = pto.load_scalar %x[%c3] : !p -> f32\n%y = pto.vmuls %v, %number, %all : !v, f32, !m -> !v": V * X[3],
}


def test_statements_against_numpy():
    """All in one kernel, as compiling is what takes time."""
    start = """%c96 = arith.constant 96 : index
    %zero = arith.constant 0.0 : f32
    %u = pto.vlds %x[%c0] : !p -> !v
    %v = pto.vlds %x[%c96] : !p -> !v
    %positive = pto.vcmps %v, %zero, %all, "gt" : !v, f32, !m -> !m\n"""
    store = "%row = arith.constant {} : index\npto.vsts %y, %out[%row], %all : !v, !p, !m"
    parts = [f"scf.execute_region {{\n{text}\n{store.format(64 * row)}\n}}" for row, text in enumerate(ROWS)]
    got = kernel_of(start + "\n".join(parts))(X, np.zeros((len(ROWS), 64), np.float32))["out"]
    for row, (text, want) in zip(np.asarray(got), ROWS.items(), strict=True):
        assert np.array_equal(row, want.astype(np.float32)), text


COPY = "%{0} = pto.vlds %{1} : !p -> !v\npto.vsts %{0}, %{2}, %all : !v, !p, !m\n"


def test_scopes_that_the_text_leaves_out_are_supplied_and_each_makes_its_masks():
    loop = "scf.for %i = %c0 to %c128 step %c64 {{\n{}}}\npto.barrier <PIPE_ALL>\n"
    body = ALL + loop.format(COPY.format("v", "x[%i]", "out[%i]")) + loop.format(COPY.format("v", "x[%c128]", "x[%i]"))
    kernel = kernel_of(body, scope="%s")
    results = kernel(X, 0 * X)
    assert np.array_equal(results["out"], np.pad(X[:128], (0, 128)))
    assert np.array_equal(results["x"], np.concatenate([*[X[128:192]] * 3, X[192:]]))
    assert str(kernel.trace(X, X)).count("func.call") == 2


@pytest.mark.parametrize(("fence", "kinds"), [("", ["race"]), ('pto.mem_bar "VST_VLD"\n', [])])
def test_check_finds_a_missing_barrier_at_its_line(fence, kinds):
    kernel = kernel_of(COPY.format("a", "x[%c0]", "out[%c0]") + fence + COPY.format("b", "out[%c0]", "out[%c64]"))
    findings = kernel.check(X, X)
    assert [finding.kind for finding in findings] == kinds
    assert all("%b = pto.vlds" in str(finding) for finding in findings)


def test_more_work_in_a_loop_costs_more():
    loop = "scf.for %i = %c0 to %c256 step %c64 {{\n%v = pto.vlds %x[%i] : !p -> !v\n{}\n"
    loop += "pto.vsts %y, %out[%i], %all : !v, !p, !m\n}}"
    cheap, dear = (kernel_of(loop.format(f"%y = pto.{op} %v, %all : !v, !m -> !v")) for op in ("vabs", "vexp"))
    assert cheap.cost(X, X).cycles < dear.cost(X, X).cycles


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('%v = pto.vlds %x[%c0] {dist = "ODD"} : !p -> !v', "vlds: dist must be NORM"),
        ("%v = pto.vlds %x[%c0] {fast = true} : !p -> !v", "unexpected keyword argument 'fast'"),
        ("%v = pto.vabs %x, %all : !p, !m -> !v", "src must be a register, not a pointer"),
        ("%v = pto.vlds %x[%c3] : !p -> !v", "32"),
        ("%v = pto.vlds %x[%c0] : !p -> !v\n%h = pto.vcvt %v, %all : !v, !m -> !pto.vreg<128xf16>", "needs a part"),
        ("%v = pto.vlds %x[%c0] : !p -> !v\n%w = pto.vabs %v, %all : !v, !m -> !w", "the type written for that result"),
        ("pto.barrier <PIPE_ALL>", "barrier cannot stand in a vector scope"),
        ("%v = pto.vselrv2 %all, %all : !m, !m -> !m", "'vselrv2' is not supported"),
    ],
)
def test_a_faulty_statement_is_named_with_its_line(body, message):
    with pytest.raises(PtoError, match=re.escape(message)) as caught:
        kernel_of(body)(X, X)
    assert body.splitlines()[-1] in str(caught.value)


def test_a_register_does_not_outlive_its_scope():
    body = ALL + COPY.format("v", "x[%c0]", "out[%c0]").replace("\npto.vsts", "\npto.barrier <PIPE_ALL>\npto.vsts")
    with pytest.raises(PtoError, match="%v is used outside the vector scope"):
        kernel_of(body, scope="%s")(X, X)
    with pytest.raises(PtoError, match="a launch cannot pass one"):
        kernel_of("", ", %v: !v")(X, X, X[:64])
