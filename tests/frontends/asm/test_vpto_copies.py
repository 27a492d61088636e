"""VPTO's raw copies, fills and sorts."""

import numpy as np
import pytest

import ptojax
from ptojax import PtoError
from support.vpto_cube import raw_kernel, run_raw

X = np.arange(1, 513, dtype=np.float32)


def out_of_vec(length, address=0, to="out"):
    return f"pto.mte_ub_gm %ub_f32_{address}, %{to}, %{length} nburst(%1, %0, %0)"


def test_loops_wrap_the_bursts_from_the_inside_out():
    body = f"""pto.mte_gm_ub %x, %ub_f32_0, %0, %32 nburst(%2, %64, %32) loop(%2, %256, %64) loop1(%3, %512, %128)
        pto.mte_ub_ub %ub_f32_0, %ub_f32_1024, %1 nburst(%6, %1, %0)
        {out_of_vec(384)}
        {out_of_vec(192, 1024, "even")}"""
    got = run_raw(body, "vector", x=X, out=np.zeros(96, np.float32), even=np.zeros((6, 8), np.float32))
    want = X.reshape(4, 2, 4, 16)[:3, :, :2, :8]
    assert np.array_equal(got["out"], want.ravel()) and np.array_equal(got["even"], want.reshape(12, 8)[::2])


def test_a_plain_copy_heeds_the_loop_registers():
    body = f"""pto.set_loop1_stride_outtoub %128, %32
        pto.set_loop_size_outtoub %1, %3
        pto.copy_gm_to_ubuf %x, %ub_f32_0, %0, %1, %32, %0, %0, %0, %0, %32, %32
        {out_of_vec(96)}"""
    got = run_raw(body, "vector", x=X, out=np.zeros((3, 8), np.float32))
    assert np.array_equal(got["out"], X.reshape(-1, 32)[:3, :8])


def test_a_pad_surrounds_each_burst_and_fills_its_last_block():
    body = f"pto.mte_gm_ub %x, %ub_f32_0, %0, %12 nburst(%2, %12, %32) pad(%f32_0.5, %2, %1)\n{out_of_vec(64)}"
    got = run_raw(body, "vector", x=X, out=np.zeros((2, 8), np.float32))
    assert np.array_equal(got["out"], np.pad(X[:6].reshape(2, 3), ((0, 0), (2, 3)), constant_values=0.5))


def test_stores_are_atomic_until_that_is_turned_off():
    body = f"""pto.mte_gm_ub %x, %ub_f32_0, %0, %32 nburst(%1, %0, %0)
        pto.set_atomic_f32
        pto.set_atomic_min
        {out_of_vec(32, to="least")}
        pto.set_atomic_none
        {out_of_vec(32)}"""
    got = run_raw(body, "vector", x=X, least=np.full(8, 4, np.float32), out=np.full(8, 4, np.float32))
    assert np.array_equal(got["least"], np.minimum(X[:8], 4)) and np.array_equal(got["out"], X[:8])


def test_a_matrix_is_cut_into_blocks_over_a_fill():
    steps = "src_layout(%20), dst_group(%1, %1, %4, %0)"
    body = f"""pto.section.cube {{
        pto.raw_fill_l1 %l1_f32_0, %0, %{int(np.float32(-1).view(np.uint32))}, %1, %8, %0 {{fill_word_bits = 32 : i64}}
        pto.mte_gm_l1_frac %x, %l1_f32_0, dn2nz, shape(%3, %10), {steps}, ctrl(%0, %0)
        pto.mte_l1_ub %l1_f32_0, %ub_f32_0, %8 nburst(%1, %0, %0)
        pto.set_intra_block <PIPE_MTE1>, 0
        }}
        pto.section.vector {{
        %own = pto.get_subblock_idx
        %is_first = arith.cmpi eq, %own, %0 : i64
        scf.if %is_first {{
        pto.wait_intra_block <PIPE_MTE3>, 0
        {out_of_vec(256)}
        }}
        }}"""
    got = run_raw(body, None, x=X, out=np.zeros((2, 4, 8), np.float32))["out"]
    matrix = np.pad(X[:50].reshape(10, 5)[:, :3].T, ((0, 0), (0, 6)))
    assert np.array_equal(got[:, :3], np.split(matrix, 2, axis=1)) and (got[:, 3] == -1).all()


SCORES = np.random.default_rng(0).permutation(128).astype(np.float32)
SORTED_RUNS = """pto.mte_gm_ub %scores, %ub_f32_0, %0, %512 nburst(%1, %0, %0)
    pto.mte_gm_ub %indices, %ub_ui32_512, %0, %512 nburst(%1, %0, %0)
    pto.vbitsort %ub_f32_1024, %ub_f32_0, %ub_ui32_512, %4
    pto.vmrgsort4 %ub_f32_2048, %ub_f32_1024, %ub_f32_1280, %ub_f32_1536, %ub_f32_1792, %{}, %{}
"""


def merged(lengths, config, count, more="", **arrays):
    body = SORTED_RUNS.format(sum(x << 16 * i for i, x in enumerate(lengths)), config)
    body += f"{out_of_vec(8 * count, 2048)}\n{more}"
    indices, out = np.arange(128, dtype=np.uint32), np.zeros((count, 2), np.float32)
    got = run_raw(body, "vector", scores=SCORES, indices=indices, out=out, **arrays)
    assert np.array_equal(got["out"][:, 0], SCORES[got["out"].view(np.uint32)[:, 1]])
    return got


def test_four_sorted_runs_merge_into_one():
    assert merged([32] * 4, 0xF01, 128)["out"][:, 0].tolist() == sorted(SCORES, reverse=True)


def test_a_merge_stops_when_a_list_runs_out_and_counts_what_it_took():
    lists = [np.sort(run)[::-1][:length] for run, length in zip(np.split(SCORES, 4), (5, 9, 3), strict=False)]
    taken = [x[x >= max(x[-1] for x in lists)] for x in lists]
    more = "%n0, %n1, %n2, %n3 = pto.get_vms4_sr : i16, i16, i16, i16\n"
    more += "\n".join(f"pto.store_scalar %n{i}, %counts[%{i}] : !pto.ptr<i16, gm>, i16" for i in range(4))
    more += '\npto.dcci %counts "ENTIRE_DATA_CACHE" : !pto.ptr<i16, gm>'
    got = merged([5, 9, 3, 32], 0x1701, sum(map(len, taken)), more, counts=np.ones(4, np.int16))
    assert got["out"][:, 0].tolist() == sorted(np.concatenate(taken), reverse=True)
    assert got["counts"].tolist() == [*map(len, taken), 0]


def test_a_merge_repeats_over_lists_that_follow_each_other():
    scores = np.sort(SCORES.reshape(16, 8))[:, ::-1]
    records = np.stack([scores, scores + 0.5], axis=-1)
    body = f"""pto.mte_gm_ub %x, %ub_f32_0, %0, %1024 nburst(%1, %0, %0)
        pto.vmrgsort4 %ub_f32_1024, %ub_f32_0, %ub_f32_64, %ub_f32_128, %ub_f32_192, %{0x8000800080008}, %{0xF04}
        {out_of_vec(1024, 1024)}"""
    want = np.sort(SCORES.reshape(4, 32))[:, ::-1]
    got = run_raw(body, "vector", x=records, out=np.zeros((4, 32, 2), np.float32))
    assert np.array_equal(got["out"], np.stack([want, want + 0.5], axis=-1))


@pytest.mark.parametrize(("has_mutex", "kinds"), [(False, ["race"]), (True, [])])
def test_nothing_orders_raw_copies_but_the_kernel(has_mutex, kinds):
    copies = {"MTE2": "pto.mte_gm_ub %x, %ub_f32_0, %0, %32 nburst(%1, %0, %0)", "MTE3": out_of_vec(32)}
    guarded = 'pto.get_buf "PIPE_{0}", %3, %0 : i64, i64\n{1}\npto.rls_buf "PIPE_{0}", %3, %0 : i64, i64'
    body = "\n".join(guarded.format(pipe, copy) if has_mutex else copy for pipe, copy in copies.items())
    arrays = {"x": X, "out": X}
    assert [x.kind for x in raw_kernel(body, arrays, "vector", is_ordered=False).check(**arrays)] == kinds


def test_the_types_after_the_clauses_may_be_memrefs():
    gm = "memref<?xf32, #pto.address_space<gm>>"
    kernel = ptojax.parse(f"""func.func @f(%x: {gm}, %out: {gm}) {{
        %c0 = arith.constant 0 : i64
        %c1 = arith.constant 1 : i64
        %c32 = arith.constant 32 : i64
        %ub = pto.castptr %c0 : i64 -> !pto.ptr<f32, ub>
        pto.mte_gm_ub %x, %ub, %c0, %c32
          nburst(%c1, %c0, %c0)
          : {gm}, !pto.ptr<f32, ub>, i64, i64, i64, i64, i64
        pto.pipe_barrier "PIPE_ALL"
        pto.mte_ub_gm %ub, %out, %c32 nburst(%c1, %c0, %c0) : !pto.ptr<f32, ub>, {gm}, i64, i64, i64, i64
        return
    }}""")
    assert np.array_equal(kernel(X, np.zeros(8, np.float32))["out"], X[:8])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pto.mte_gm_ub %x, %ub_f32_0, %0, %32", "nburst"),
        ("pto.mte_gm_ub %x, %ub_f32_0, %0, %32 nburst(%1, %0, %0) loop(%2, %32)", "loop takes a count"),
        ("pto.mte_gm_ub %x, %ub_f32_8, %0, %32 nburst(%1, %0, %0)", "starts at byte 8, which is not a multiple of 32"),
        ("pto.mte_ub_ub %ub_f32_0, %ub_f32_64, %65536 nburst(%1, %0, %0)", "len_burst must be 0 to 65535, not 65536"),
        ("pto.copy_gm_to_ubuf %x, %ub_f32_0, %0, %1, %8, %0, %0, %1, %0, %32, %32", "set_mov_pad_val must come first"),
        (f"pto.vmrgsort4 {'%ub_f32_0, ' * 5}%1, %8192", "bit 13 of config is not supported"),
        ("%a, %b, %c, %d = pto.get_vms4_sr : i16, i16, i16, i16", "must follow a pto.vmrgsort4"),
    ],
)
def test_refusals(line, message):
    with pytest.raises(PtoError, match=message):
        raw_kernel(line, {"x": X}, "vector")(X)


def test_a_mutex_in_another_mode_runs_with_a_warning():
    lines = 'pto.get_buf "PIPE_V", %0, %1 : i64, i64\npto.rls_buf[<TVEC>, 0] {mode = 1 : i32}'
    findings = raw_kernel(lines, {"x": X}, "vector").check(X)
    assert [(x.severity, "mode 1 is not modelled" in str(x)) for x in findings] == [("warning", True)] * 2
