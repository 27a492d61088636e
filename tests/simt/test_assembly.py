"""SIMT functions in VPTO, against NumPy and Python's integers."""

import ml_dtypes
import numpy as np
import pytest

import ptojax
from ptojax import PtoError
from support.round_trip import assert_survives_printing

MODULE = """\
module attributes {{pto.target_arch = "a5", pto.kernel_kind = #pto.kernel_kind<vector>}} {{
func.func @body(%x: !pto.ptr<{kind}, gm>, %ub: !pto.ptr<i32, ub>) attributes {{pto.simt_entry}} {{
%t = pto.get_tid_x : i32
%i = arith.index_castui %t : i32 to index
{body}
return
}}
func.func @kernel(%x: !pto.ptr<{kind}, gm>) attributes {{pto.kernel}} {{
%zero = arith.constant 0 : i64
%one = arith.constant 1 : i32
%n = arith.constant {threads} : i32
%ub = pto.castptr %zero : i64 -> !pto.ptr<i32, ub>
{around}
return
}}
}}
"""
LAUNCH = "pto.simt_launch @body<<<%n, %one, %one>>>(%x, %ub) : (!pto.ptr<{kind}, gm>, !pto.ptr<i32, ub>) -> ()"
WORDS = "!pto.ptr<i32, gm>"


def parsed(body, kind="i32", threads=32, around=LAUNCH):
    """The body starts on line 5."""
    around = around.replace("{kind}", kind)
    return ptojax.parse(MODULE.format(body=body, kind=kind, threads=threads, around=around))


def rows(statements, kind, threads):
    """Each statement's result goes to a row of its own."""
    pointer = f"!pto.ptr<{kind}, gm>"
    return "\n".join(
        f"%r{row} = {statement}\n%c{row} = arith.constant {row * threads} : index\n"
        f"%p{row} = pto.addptr %x, %c{row} : {pointer} -> {pointer}\n"
        f"pto.stg %r{row}, %p{row}[%i] l1cache(uncache) l2cache(wtsred) : {pointer}, {kind}"
        for row, statement in enumerate(statements)
    )


def test_queries_and_warps():
    x, t = np.random.default_rng(0).integers(-(2**31), 2**31, 64), np.arange(64)
    lane, warps = t % 32, x.reshape(2, 32)
    expected = {
        "pto.get_laneid : i32": lane,
        "pto.get_block_dim_x : i32": 64,
        "pto.get_grid_dim_x : i32": 1,
        "pto.get_block_idx_y : i32": 0,
        "pto.get_lanemask_le : i32": (2 << lane) - 1,
        "pto.get_lanemask_gt : i32": 2**32 - (2 << lane),
        "pto.vote_ballot %less : i1 -> i32": ((warps < 0) << lane[:32]).sum(1).repeat(32),
        "pto.shuffle_up %v, %k {width = 16 : i32} : i32, i32 -> i32": x[np.where(t % 16 < 3, t, t - 3)],
        "pto.shuffle_bfly %v, %k : i32, i32 -> i32": x[t ^ 3],
        "pto.redux_add %v signed : i32 -> i32": warps.sum(1).repeat(32),
        "pto.redux_max %v unsigned : i32 -> i32": (warps % 2**32).max(1).repeat(32),
        "pto.mulhi %v, %v signed : i32, i32 -> i32": x * x >> 32,
        "pto.mulhi %v, %k unsigned : i32, i32 -> i32": x % 2**32 * 3 >> 32,
    }
    head = f"""%v = pto.ldg %x[%i] l2cache(idsprs) : {WORDS} -> i32
        %k = arith.constant 3 : i32
        %z = arith.constant 0 : i32
        %less = arith.cmpi slt, %v, %z : i32\n"""
    given = np.tile(x.astype(np.int32), (len(expected), 1))
    found = parsed(head + rows(expected, "i32", 64), threads=64)(given)["x"]
    np.testing.assert_array_equal(found, np.int64([np.broadcast_to(x, 64) for x in expected.values()]).astype(np.int32))


def test_packs_work_on_each_element():
    pack, wide = "vector<2xbf16>", "vector<2xf32>"
    x = (np.random.default_rng(1).integers(-200, 200, (8, 2)) / 16).astype(ml_dtypes.bfloat16)
    exact, other = x.astype(np.float64), np.array([1.5, -3])
    truncated = (np.float32(exact**2).view(np.uint32) & 0xFFFF0000).view(np.float32)
    expected = {
        f"pto.absf %v : {pack} -> {pack}": abs(exact),
        f"pto.fmin %v, %k : {pack}, {pack} -> {pack}": np.minimum(exact, other),
        f"pto.fma %v, %v, %k : {pack}, {pack}, {pack} -> {pack}": exact * exact + other,
        f"pto.convert %square round(z) nosat : {wide} -> {pack}": truncated,
    }
    head = f"""%v = pto.load %x[%i] : !pto.ptr<{pack}, gm> -> {pack}
        %k = arith.constant dense<[1.5, -3.0]> : {pack}
        %wide = pto.convert %v round(r) nosat : {pack} -> {wide}
        %square = arith.mulf %wide, %wide : {wide}\n"""
    found = parsed(head + rows(expected, pack, 8), pack, 8)(np.tile(x, (4, 1, 1)))["x"]
    np.testing.assert_array_equal(found, np.array([*expected.values()]).astype(x.dtype))


def test_sections_share_memory_and_keep_values():
    """The second section reverses the packs through vec memory, and adds what each thread kept."""
    pack, near = "vector<2xi16>", "!pto.ptr<vector<2xi16>, ub>"
    around = f"""%shared = pto.castptr %ub : !pto.ptr<i32, ub> -> {near}
        %last = arith.constant 7 : i32
        pto.section.simt<<<8, 1, 1>>> {{
          %t = pto.get_tid_x : i32
          %i = arith.index_cast %t : i32 to index
          %v = pto.load %x[%i] : !pto.ptr<{pack}, gm> -> {pack}
          pto.store %v, %shared[%i] : {near}, {pack}
          %short = arith.trunci %t : i32 to i16
          pto.keep %short {{slot = 5 : i64}} : i16
        }}
        pto.section.simt<<<8, 1, 1>>> {{
          %kept = pto.resume {{slot = 5 : i64}} : i16
          %t = pto.get_tid_x : i32
          %u = arith.subi %last, %t : i32
          %i = arith.index_cast %t : i32 to index
          %j = arith.index_cast %u : i32 to index
          %v = pto.load %shared[%j] : {near} -> {pack}
          %both = vector.broadcast %kept : i16 to {pack}
          %sum = arith.addi %v, %both : {pack}
          pto.store %sum, %x[%i] : !pto.ptr<{pack}, gm>, {pack}
        }}"""
    kernel, x = parsed("", pack, around=around), np.arange(100, 116, dtype=np.int16).reshape(8, 2)
    np.testing.assert_array_equal(kernel(x)["x"], x[::-1] + np.arange(8)[:, None])
    assert assert_survives_printing(kernel, {"x": x}, ["dps"])["findings"] == set()
    forgetful = parsed("", pack, around=around.replace("slot = 5", "slot = 6", 1))
    assert [found.kind for found in forgetful.check(x)] == ["uninitialized"]


def test_a_call_launches_the_configured_threads():
    body = f"""%y = pto.get_tid_y : i32
        %z = pto.get_tid_z : i32
        %step = arith.constant 1 : i32
        %sum = scf.for %k = %z to %y step %step iter_args(%s = %t) -> (i32) : i32 {{
          %next = arith.addi %s, %k : i32
          scf.yield %next : i32
        }}
        %own = pto.addptr %x, %i : {WORDS} -> {WORDS}
        %old = pto.atomic_add %own, %sum l2cache(nared) signed : {WORDS}, i32 -> i32"""
    around = f"""%two = arith.constant 2 : i32
        %five = arith.constant 5 : i32
        pto.store_vfsimt_info %two, %five, %n : i32, i32, i32
        func.call @body(%x, %ub) : ({WORDS}, !pto.ptr<i32, ub>) -> ()"""
    expected = [sum(t + sum(range(z, y)) for y in range(5) for z in range(2)) for t in range(3)]
    assert parsed(body, threads=3, around=around)(np.zeros(3, np.int32))["x"].tolist() == expected


def test_an_f64_is_moved_as_its_bits():
    body = "%v = arith.constant -0.1 : f64\npto.stg %v, %x[%i] : !pto.ptr<f64, gm>, f64"
    found = parsed(body, "f64", 1)(np.zeros(1, np.int64))["x"]
    assert np.asarray(found).view(np.float64).tolist() == [-0.1]


def test_a_race_in_shared_memory_needs_a_barrier():
    body = f"""pto.store %t, %ub[%i] : !pto.ptr<i32, ub>, i32
        {{}}
        %first = arith.constant 0 : index
        %v = pto.load %ub[%first] : !pto.ptr<i32, ub> -> i32
        pto.store %v, %x[%i] : {WORDS}, i32"""
    (race,) = parsed(body.format("")).check(np.zeros(32, np.int32))
    assert (race.kind, race.severity, *race.lines[:2]) == ("race", "error", 5, 8)
    assert parsed(body.format("pto.syncthreads")).check(np.zeros(32, np.int32)) == []


PACK = "\n%v = pto.load %x[%zero] : !pto.ptr<vector<2xi32>, gm> -> vector<2xi32>"
WIDE = """%w = arith.extui %t : i32 to i64
%p = pto.castptr %ub : !pto.ptr<i32, ub> -> !pto.ptr<i64, ub>
%old = pto.atomic_add %p, %w signed : !pto.ptr<i64, ub>, i64 -> i64"""


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        ("", {"threads": 1025}, "over the 1024 that it is declared for"),
        ("", {"around": LAUNCH + "\npto.syncthreads"}, "syncthreads is supported only in a function with"),
        ("", {"around": f"func.call @body(%x, %ub) : ({WORDS}, !pto.ptr<i32, ub>) -> ()"}, "store_vfsimt_info must"),
        ("pto.store_vfsimt_info %t, %t, %t : i32, i32, i32", {}, ":5:.*not supported in a SIMT function"),
        ("%v = pto.redux_max %t : i32 -> i32", {}, ":5:.*needs signed or unsigned"),
        ("%v = pto.shuffle_up %t, %t {width = 12 : i32} : i32, i32 -> i32", {}, ":5:.*width must be"),
        ("%v = pto.convert %t round(r) sat signed : i32 -> i64", {}, ":5:.*an integer only from a float"),
        ("%v = pto.ldg %ub[%i] : !pto.ptr<i32, ub> -> i32", {}, ":5:.*takes a pointer into global memory"),
        (f"%v = pto.ldg %x[%i] l2cache(wtsred) : {WORDS} -> i32", {}, ":5:.*l2cache must be .*not wtsred"),
        (f"%v = pto.load %x[%i] l1cache(cache) : {WORDS} -> i32", {}, ":5:.*does not take l1cache"),
        (f"pto.store %i, %x[%i] : {WORDS}, i32", {}, ":5:.*must have the type that the pointer points at"),
        ("%v = pto.resume {slot = 3 : i64} : i64", {}, ":5:.*even for an i64, not 3"),
        ("%v = arith.sitofp %t : i32 to f64", {}, ":5:.*can only move an f64"),
        ("", {"around": LAUNCH + PACK}, "load takes vectors only in a SIMT function"),
        (WIDE, {}, "must be in global memory for the 64-bit pto.atomic_add"),
    ],
)
def test_mistakes(body, options, message):
    with pytest.raises(PtoError, match=message):
        parsed(body, **options)(np.zeros(32, np.int32))
