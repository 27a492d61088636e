"""VPTO's products, and the fixpipe that takes their results out of the accumulator."""

import jax
import ml_dtypes
import numpy as np
import pytest

import ptojax
from ptojax import PtoError, Tile
from support.vpto_cube import loads, raw_kernel, run_raw, small_integers

M, K, N = 20, 24, 32
A, B = small_integers((M, K), np.float16), small_integers((K, N), np.float16, seed=1)
C = A.astype(np.float32) @ B.astype(np.float32)
FACTORS = f"%l0a_f16_0, %l0b_f16_0, %l0c_f32_0, %{M}, %{N}, %{K}"
PRODUCT = f"{loads(A.shape, B.shape, 'f16')}\npto.mad {FACTORS}\n"
SIZES = f"%{M}, %{N}, %32"


def store(clauses="nz2nd", stride=N, to="out", source="f32"):
    return f"pto.mte_l0c_gm %l0c_{source}_0, %{to}, {SIZES}, %{stride}, %0, %0, {clauses}\n"


def run(body, kind="cube", **arrays):
    return run_raw(body, kind, **{"a": A, "b": B} | arrays)


def test_a_product_starts_from_a_bias_and_then_accumulates():
    bias = np.arange(N, dtype=np.float16) / 4
    body = f"""{loads(A.shape, B.shape, "f16")}
        pto.mte_gm_l1 %bias, %l1_f16_16384, %64 nburst(%1, %0, %0)
        pto.mte_l1_bt %l1_f16_16384, %bt_f32_64, %2 nburst(%1, %0, %0)
        pto.mad_bias %l0a_f16_0, %l0b_f16_0, %l0c_f32_0, %bt_f32_64, %{M}, %{N}, %{K}
        pto.mad_acc {FACTORS}
        {store()}"""
    assert np.array_equal(run(body, bias=bias, out=np.zeros_like(C))["out"], 2 * C + bias)


def test_a_product_with_scales_and_a_bias():
    a, b = (small_integers(shape, ml_dtypes.float8_e4m3fn, seed=shape[0]) for shape in ((16, 128), (128, 32)))
    left, right = (np.random.default_rng(rows).integers(125, 130, (rows, 4), np.uint8) for rows in (16, 32))
    fractals = [x.reshape(-1, 16, 2, 2).transpose(0, 2, 1, 3).ravel() for x in (left, right)]
    bias = np.arange(32, dtype=np.float32)
    body = f"""{loads(a.shape, b.shape, "f8E4M3FN")}
        pto.mte_gm_l1 %scales, %l1_ui8_16384, %192 nburst(%1, %0, %0)
        pto.mte_gm_l1 %bias, %l1_f32_20480, %128 nburst(%1, %0, %0)
        pto.mte_l1_l0a_mx %l1_f8E4M3FN_16384, %l0a_f8E4M3FN_0, %16, %128, %0, %0
        pto.mte_l1_l0b_mx %l1_f8E4M3FN_16448, %l0b_f8E4M3FN_0, %0, %0, %2, %2, %2, %2
        pto.mte_l1_bt %l1_f32_20480, %bt_f32_0, %4 nburst(%1, %0, %0)
        pto.mad_mx_bias %l0a_f8E4M3FN_0, %l0b_f8E4M3FN_0, %l0c_f32_0, %bt_f32_0, %16, %32, %128
        pto.mte_l0c_gm %l0c_f32_0, %out, %16, %32, %16, %32, %0, %0, nz2nd"""
    got = run(body, a=a, b=b, scales=np.concatenate(fractals), bias=bias, out=np.zeros((16, 32), np.float32))
    by_row, by_column = (np.repeat(2.0 ** (x - 127.0), 32, axis=1) for x in (left, right))
    assert np.array_equal(got["out"], (a.astype(float) * by_row) @ (b.astype(float) * by_column.T) + bias)


def test_tf32_rounds_the_factors_as_it_is_told():
    a, b = np.full((16, 16), 1 + 2.0**-11, np.float32), np.eye(16, dtype=np.float32)
    body = loads(a.shape, b.shape, "f32")
    for name, clause in (("even", "tf32_mode(round_even)"), ("away", "tf32_mode(round_away)")):
        body += f"""
            pto.mad %l0a_f32_0, %l0b_f32_0, %l0c_f32_0, %16, %16, %16 {clause}
            pto.mte_l0c_gm %l0c_f32_0, %{name}, %16, %16, %16, %16, %0, %0"""
    got = run(body, a=a, b=b, even=np.zeros_like(a), away=np.zeros_like(a))
    assert (got["even"] == 1).all() and (got["away"] == 1 + 2.0**-10).all()


def test_the_layouts_of_a_result():
    body = (
        PRODUCT + store("nz2dn(%1)", 24, "turned") + store("nz2nz", 16 * M, "wide") + store("nz2nz(%1)", 8 * M, "split")
    )
    body += "pto.mte_l0c_gm %l0c_f32_0, %halves, %20, %16, %32, %16, %0, %0, nz2nd, loop3(%2, %32, %400)"
    shapes = {"turned": (N, 24), "wide": (2, M, 16), "split": (4, M, 8), "halves": (2, 25, 16)}
    got = run(body, **{name: np.full(shape, 99, np.float32) for name, shape in shapes.items()})
    assert np.array_equal(got["turned"], np.pad(C.T, ((0, 0), (0, 4)), constant_values=99))
    assert np.array_equal(got["wide"], np.split(C, 2, axis=1)) and np.array_equal(got["split"], np.split(C, 4, axis=1))
    assert np.array_equal(got["halves"][:, :M], np.split(C, 2, axis=1)) and (got["halves"][:, M:] == 99).all()


def test_an_atomic_clause_holds_for_its_own_store_only():
    before = small_integers(C.shape, np.float32, seed=2)
    body = PRODUCT + "".join(store(f"nz2nd, atomic(type = f32, op = {op})", to=op) for op in ("add", "max")) + store()
    got = run(body, add=before, max=before, out=before)
    assert np.array_equal(got["add"], before + C) and np.array_equal(got["max"], np.maximum(before, C))
    assert np.array_equal(got["out"], C)


def test_saturation():
    b, most = np.zeros((K, N), np.float16), np.finfo(np.float16).max
    b[0, :5] = np.inf, -np.inf, np.nan, 60000, 3
    body = PRODUCT.replace(FACTORS, f"{FACTORS} nosat")
    for name, clause in (("sat", "sat"), ("kept", "sat(preserve_nan)"), ("nosat", "nosat")):
        body += store(f"pre_quant(%f32_2.0, mode = qf322f16_pre_scalar), nz2nd, {clause}", to=name)
    got = run(body, a=np.ones_like(A), b=b, **dict.fromkeys(("sat", "kept", "nosat"), np.zeros((M, N), np.float16)))
    np.testing.assert_array_equal(got["sat"][0, :5], [most, -most, 0, most, 6])
    np.testing.assert_array_equal(got["kept"][0, :5], [most, -most, np.nan, most, 6])
    np.testing.assert_array_equal(got["nosat"][0, :5], [np.inf, -np.inf, np.nan, np.inf, 6])


def test_tables_scale_and_rectify_each_column_before_the_clip():
    scales, slopes = (np.resize(np.float32(x), N) for x in ([0.5, 1, 3], [0.25, 0.75]))
    relu = "pre_relu(%fb_f32_65536, mode = vector_relu, clip = %f16_9.5)"
    body = f"""{PRODUCT}
        pto.mte_gm_l1 %words, %l1_ui64_16384, %256 nburst(%1, %0, %0)
        pto.mte_gm_l1 %slopes, %l1_f32_20480, %128 nburst(%1, %0, %0)
        pto.mte_l1_fb %l1_ui64_16384, %fb_f32_128, %4 nburst(%1, %0, %0)
        pto.mte_l1_fb %l1_f32_20480, %fb_f32_65536, %2 nburst(%1, %0, %0)
        {store(f"pre_quant(%fb_f32_128, mode = qf322f16_pre_vec), {relu}")}"""
    words = np.stack([scales.view(np.uint32), np.zeros(N, np.uint32)], axis=1)
    got = run(body, words=words, slopes=slopes, out=np.zeros((M, N), np.float16))
    assert np.array_equal(got["out"], np.minimum(C * scales * np.where(C < 0, slopes, 1), 9.5))


def test_the_plain_forms_requantise_integers_by_the_special_registers():
    a, b = A.astype(np.int8), B.astype(np.int8)
    signed_with_offset = 1 << 46 | 5 << 37 | int(np.float32(2.5).view(np.uint32))
    body = f"""{loads(a.shape, b.shape, "i8")}
        pto.mad_raw %l0a_i8_0, %l0b_i8_0, %l0c_i32_0, %{1 << 63 | N << 24 | K << 12 | M}
        pto.set_quant_pre %{signed_with_offset}
        pto.set_loop3_para %1, %0
        pto.copy_matrix_cc_to_gm %l0c_i32_0, %out, %{N << 32 | M << 16 | N << 4}, %{1 << 43 | 9 << 34 | 32}"""
    got = run(body, a=a, b=b, out=np.zeros((M, N), np.int8))
    assert np.array_equal(got["out"], np.clip(np.rint(C * 2.5) + 5, -128, 127))


def to_the_vector_cores(drains, size, rows):
    return f"""pto.section.cube {{
        {PRODUCT}
        {drains}
        pto.set_intra_block <PIPE_FIX>, 2
        pto.set_intra_block <PIPE_FIX>, 18
        }}
        pto.section.vector {{
        %own = pto.get_subblock_idx
        %skip = arith.muli %own, %{rows * N} : i64
        %to = pto.addptr %out, %skip
        pto.wait_intra_block <PIPE_MTE3>, 2
        pto.mte_ub_gm %ub_i8_0, %to, %{rows * N * size} nburst(%1, %0, %0)
        }}"""


def test_a_result_is_split_between_the_vector_cores():
    drain = f"pto.mte_l0c_ub %l0c_f32_0, %ub_f32_0, {SIZES}, %16, dst_mode(split_n), nz2nd"
    got = run(to_the_vector_cores(drain, 4, M // 2), None, out=np.zeros((2, M, 16), np.float32))
    assert np.array_equal(got["out"], np.split(C, 2, axis=1))


def test_each_vector_core_gets_its_own_result_and_payloads_may_be_16_bit():
    drain = (
        "pto.mte_l0c_ub %l0c_f32_0, %ub_f16_0, {}, %32, dst_mode({}), pre_quant({}, mode = qf322f16_pre_scalar), {}\n"
    )
    drains = drain.format(SIZES, "%0", "%f16_0.5", "pre_relu(%bf16_0.25, mode = scalar_relu)")
    drains += drain.format(SIZES, "%1", "%bf16_2.0", "pre_relu(mode = normal_relu, clip = %f16_8.0)")
    got = run(to_the_vector_cores(drains, 2, M), None, out=np.zeros((2, M, N), np.float16))
    assert np.array_equal(got["out"], [np.where(C < 0, C / 8, C / 2), np.clip(2 * C, 0, 8)])


def test_a_tile_product_between_raw_operations_packs_its_tiles_as_the_cube_does():
    tiles = {"left": "64x32xf16, valid=20x24", "right": "32x64xf16, valid=24x32", "acc": "64x64xf32, valid=20x32"}
    layouts = dict.fromkeys(tiles, "col_major, slayout=row_major") | {"right": "row_major, slayout=col_major"}
    body = "".join(
        f"%{x} = pto.alloc_tile addr = %0 : !pto.tile_buf<{x}, {tiles[x]}, blayout={layouts[x]}>\n" for x in tiles
    )
    body += f"""{loads(A.shape, B.shape, "f16")}
        pto.tmatmul ins(%left, %right) outs(%acc)
        pto.tmatmul.acc ins(%acc, %left, %right) outs(%acc)
        {store()}"""
    assert np.array_equal(run(body, out=np.zeros_like(C))["out"], 2 * C)


def test_a_tile_product_finds_its_scales_by_address_and_counts_4_bit_elements_singly():
    codes = np.random.default_rng(3).integers(0, 16, (2, 16, 64), np.uint8)
    a, b = np.float32([0, 0.5, 1, 1.5, 2, 3, 4, 6])[codes & 7] * np.where(codes & 8, -1, 1)
    pairs, scales = "!pto.f4E2M1x2", "f16, fractal=32"
    nz, zn = "blayout=col_major, slayout=row_major", "blayout=row_major, slayout=col_major"
    types = {
        "left": f"left, 16x64x{pairs}, {nz}",
        "right": f"right, 64x16x{pairs}, {zn}",
        "acc": f"acc, 16x16xf32, {nz}",
    }
    types["by_row"] = f"scaling, 16x2x{scales}, blayout=row_major, slayout=row_major"
    types["by_column"] = f"scaling, 2x16x{scales}, blayout=col_major, slayout=col_major"
    types = {name: f"!pto.tile_buf<{text}>" for name, text in types.items()}
    sources = ["left", "by_row", "right", "by_column"]
    body = "".join(f"%{name} = pto.alloc_tile addr = %0 : {text}\n" for name, text in types.items())
    body += f"""pto.mte_gm_l1 %bytes, %l1_ui8_0, %1056 nburst(%1, %0, %0)
        pto.mte_l1_l0a %l1_ui8_0, %l0a_ui8_0, %16, %32, %0, %0
        pto.mte_l1_l0b %l1_ui8_512, %l0b_ui8_0, %32, %16, %0, %0
        pto.mte_l1_l0a_mx %l1_ui8_1024, %left, %16, %64, %0, %0
        pto.mte_l1_l0b_mx %l1_ui8_1024, %right, %64, %16, %0, %0
        pto.tmatmul.mx ins(%{", %".join(sources)} : {", ".join(map(types.get, sources))}) outs(%acc)
        pto.mte_l0c_gm %acc, %out, %16, %16, %16, %16, %0, %0"""
    given = np.append(codes[..., ::2] | codes[..., 1::2] << 4, np.full(32, 128, np.uint8))
    assert np.array_equal(run(body, bytes=given, out=np.zeros((16, 16), np.float32))["out"], 4 * a @ b.T)


def test_a_gradient_passes_through_a_product():
    arrays = {"a": A, "b": B, "out": np.zeros_like(C)}
    kernel = raw_kernel(PRODUCT + store(), arrays)
    by_a = jax.grad(lambda a: kernel(**arrays | {"a": a})["out"].sum())(A)
    assert np.array_equal(by_a, np.broadcast_to(B.sum(axis=1), A.shape))


@pytest.mark.parametrize(("has_unit_flags", "kinds"), [(False, ["race"]), (True, [])])
def test_unit_flags_order_a_product_and_its_store(has_unit_flags, kinds):
    fed = loads(A.shape, B.shape, "f16").replace("\n", "\npto.barrier <PIPE_ALL>\n")
    body = f"""{fed}
        pto.barrier <PIPE_ALL>
        pto.mad {FACTORS} {"unit_flag(check_and_set)" * has_unit_flags}
        {store("unit_flag(check_and_clear), " * has_unit_flags + "nz2nd")}"""
    arrays = {"a": A, "b": B, "out": C}
    assert [x.kind for x in raw_kernel(body, arrays, is_ordered=False).check(**arrays)] == kinds


def test_check_sees_an_accumulator_that_nothing_wrote_and_a_store_past_the_end():
    arrays = {"a": A, "b": B, "out": C}
    for body, kind in (
        (PRODUCT.replace("pto.mad ", "pto.mad_acc ") + store(), "uninitialized"),
        (PRODUCT + store(stride=4096), "out-of-bounds"),
    ):
        assert {x.kind for x in raw_kernel(body, arrays).check(**arrays)} == {kind}


def test_raw_operations_cost_what_the_tile_instructions_do():
    @ptojax.kernel
    def in_tiles(a, b, out):
        left, right, total = Tile((32, 64), "f16", "left"), Tile((64, 48), "f16", "right"), Tile((32, 48), "f32", "acc")
        steps = []
        for x, factor in ((a, left), (b, right)):
            staged = Tile(x.shape, "f16", "mat", layout="nz")
            steps += [(ptojax.TLOAD, staged, x), (ptojax.TMOV, factor, staged)]
        for instruction, *operands in (*steps, (ptojax.TMATMUL, total, left, right), (ptojax.TSTORE, out, total)):
            instruction(*operands)
            ptojax.pipe_barrier("ALL")

    body = f"""{loads((32, 64), (64, 48), "f16")}
        pto.mad %l0a_f16_0, %l0b_f16_0, %l0c_f32_0, %32, %48, %64
        pto.mte_l0c_gm %l0c_f32_0, %out, %32, %48, %32, %48, %0, %0"""
    arrays = {"a": np.zeros((32, 64), "f2"), "b": np.zeros((64, 48), "f2"), "out": np.zeros((32, 48), "f4")}
    assert raw_kernel(body, arrays).cost(**arrays).cycles == pytest.approx(in_tiles.on("a5").cost(**arrays).cycles)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"pto.mad {FACTORS} tf32_mode(round_even)", "tf32_mode is for f32 factors, not f16"),
        (f"pto.mad {FACTORS} sat nosat", "takes only one of sat and nosat"),
        (f"pto.mad {FACTORS} quickly", "has no clause quickly"),
        ("pto.mad %l0a_hif8_0, %l0b_f8E4M3FN_0, %l0c_f32_0, %16, %16, %32", "both factors must be hif8 or neither"),
        ("pto.mad %l1_f16_0, %l0b_f16_0, %l0c_f32_0, %16, %16, %16", "must point into left memory, not into mat"),
        ("pto.mad_mx %l0a_f8E4M3FN_0, %l0b_f8E4M3FN_0, %l0c_f32_0, %16, %16, %32", "k must be a multiple of 64"),
        ("pto.mad %l0a_f16_65024, %l0b_f16_0, %l0c_f32_0, %32, %16, %16", "of left memory, which has 65536"),
        (store("pre_quant(%f32_1.0, mode = req8_scalar)"), "req8_scalar makes i8 or u8 from i32, not f16 from f32"),
        (store("pre_quant(%fb_i32_0, mode = qf322f16_pre_vec)"), "the table of pre_quant must have .*, not i32"),
        (store("pre_relu(mode = pwl)"), "must be no_relu, .*, not 'pwl'"),
        (store("unit_flag(check_only), nz2dn(%2)"), "unit_flag needs nz2dn with a stride of 1, not 2"),
        (store("nz2nz"), "nz2nz is for a result of f32, not f16"),
        (store("atomic(type = f32, op = add)"), "the atomic type is f32, but the result is f16"),
        (store(stride=16), "dst_stride is 16, but what it steps over takes 32"),
        ("pto.mte_l0c_ub %l0c_f32_0, %ub_f32_0, %15, %16, %16, %16, dst_mode(split_m)", "m must be even"),
        ("pto.set_ctrl %1", "changing bit 0, 3 and 60 of the control register is not supported"),
    ],
)
def test_refusals(line, message):
    arrays = {"out": np.zeros((M, N), np.float16)}
    with pytest.raises(PtoError, match=message):
        raw_kernel(line, arrays)(**arrays)
