"""PTO assembly runs: the assembler's dialect, and the manual's three forms."""

import jax
import numpy as np
import pytest

import ptojax
from ptojax import PtoError
from support.asm import COLLATZ, LEAKY, QUEUED, SQUARES, X, leaky


def test_a_loop_with_a_tail_keeps_the_shape_given():
    kernel = ptojax.parse(LEAKY)
    assert repr(kernel) == "<Kernel leaky on a2a3>"
    for shape in ((9, 8), (72,), (3, 3, 8)):
        result = kernel(X.reshape(shape), np.zeros(shape, np.float32), n=9, slope=0.25)
        assert list(result) == ["out"] and np.array_equal(result["out"], leaky(X, 0.25).reshape(shape))


def test_jit_vmap_and_grad():
    kernel = ptojax.parse(LEAKY)

    def run(x, slope):
        return kernel(x, np.zeros_like(X), 9, slope)["out"]

    batch = jax.jit(jax.vmap(run))(np.stack([X, -X]), np.float32([0.5, 0.25]))
    assert np.array_equal(batch, [leaky(X, 0.5), leaky(-X, 0.25)])
    by_x, by_slope = jax.grad(lambda *args: run(*args).sum(), (0, 1))(X + 0.5, 0.25)
    assert np.array_equal(by_x, np.where(X < 0, 0.25, 1)) and by_slope == (X + 0.5)[X < 0].sum()
    with pytest.raises(PtoError, match=r":9:\d+: a value that JAX is tracing cannot steer"):
        jax.jit(kernel)(X, X, 9, 0.5)


def test_scalar_code_on_two_cores():
    steps = ptojax.parse(COLLATZ).on(cores=2)(np.int32([6, 7, 27, 1]), np.zeros(2, np.int32))["steps"]
    assert steps.tolist() == [8 + 16, 111 + 0]


@pytest.mark.parametrize(
    ("code", "want"),
    [
        ("arith.divsi %a, %b : i32", -3),
        ("arith.remsi %a, %b : i32", -1),
        ("arith.floordivsi %a, %b : i32", -4),
        ("arith.ceildivsi %a, %b : i32", -3),
        ("arith.divui %a, %b : i32", 2**31 - 4),
        ("arith.maxui %a, %b : i32", -7),
        ("arith.shrsi %a, %b : i32", -2),
        ("arith.shrui %a, %b : i32", 2**30 - 2),
        ("arith.muli %big, %big overflow<none> : i32", 1),
        ("arith.addi %big, %b : i32", -(2**31) + 1),
    ],
)
def test_integers_wrap_and_divide_as_in_c(code, want):
    text = f"""func.func @f(%out: !pto.ptr<i32>, %a: i32, %b: i32, %big: i32) {{
        %c0 = arith.constant 0 : index
        %r = {code}
        pto.store_scalar %r, %out[%c0] : !pto.ptr<i32>, i32
        return
    }}"""
    assert ptojax.parse(text)(np.zeros(1, np.int32), -7, 2, 2**31 - 1)["out"].tolist() == [want]


@pytest.mark.parametrize("target", ["a5", "a2a3"])
def test_a_cube_and_two_vector_cores_share_a_queue(target):
    kernel, arguments = ptojax.parse(QUEUED).on(target), (SQUARES, np.zeros((3, 16, 16), np.float32))
    want = SQUARES.astype(np.float32) @ SQUARES.astype(np.float32) + 1
    assert np.array_equal(kernel(*arguments)["out"], want)
    assert kernel.check(*arguments) == []
    for form in ("dps", "ssa", "sync"):
        assert np.array_equal(ptojax.parse(kernel.trace(*arguments).assembly(form))(*arguments)["out"], want)
    with pytest.raises(PtoError, match=r"deadlock.*the cube of block 0 waits for the release of entry 0"):
        ptojax.parse(QUEUED.replace("pto.tfree_from_aic {split = 1}", ""))(*arguments)


def test_only_a_file_that_synchronises_itself_can_race():
    placed = LEAKY.replace("%a = pto.alloc_tile", "%a = pto.alloc_tile addr = %c0").replace(
        "pto.barrier <PIPE_ALL>", ""
    )
    assert {finding.kind for finding in ptojax.parse(placed).check(X, X, 9, 0.5)} == {"race"}
    bare = "\n".join(line for line in placed.splitlines() if "_flag" not in line)
    assert ptojax.parse(bare).check(X, X, 9, 0.5) == []
    assert np.array_equal(ptojax.parse(bare)(X, X, 9, 0.5)["out"], leaky(X, 0.5))


A, S = X[:4], np.full((4, 8), 0.5, np.float32)
T, B = "!pto.tile<f32, 4, 8>", "!pto.tile_buf<vec, 4x8xf32>"


@pytest.mark.parametrize(
    "text",
    [
        f"%y = tprelu %a, %s : {T}",
        "%y = tprelu %a, %s : !pto.tile<...>",
        "tprelu %y, %a, %s  # the destination first",
        f"%y = pto.tprelu %a, %s : ({T}, {T}) -> {T}",
        "%y = pto.tprelu %a, %s : (!pto.tile<...>, !pto.tile<...>) -> !pto.tile<...>",
        f"pto.tprelu ins(%a, %s : {B}, {B}) outs(%y : {B})",
        "pto.tprelu ins(%a, %s : !pto.tile_buf<...>, !pto.tile_buf<...>) outs(%y : !pto.tile_buf<...>)",
        f"func.func @f(%a: {T}, %s: {T}) -> {T} {{\n%y = pto.tprelu %a, %s : ({T}, {T}) -> {T}\nreturn %y : {T}\n}}",
    ],
)
@pytest.mark.parametrize("target", ["a5", "a2a3"])
def test_the_manuals_forms_mean_the_same(text, target):
    assert np.array_equal(ptojax.parse(text).on(target)(a=A, s=S)["y"], np.where(A > 0, A, A * S))


@pytest.mark.parametrize(
    "assign",
    [
        "tassign %{}, %at",
        "pto.tassign %{}, %at : !pto.tile<...>, dtype",
        f"pto.tassign ins(%{{}}, %at : {B}, i64)",
        "pto.tassign %{}, @tile(0x400)",
        f"%same = pto.tassign %{{}}, %at : {B} -> {B}",
    ],
)
def test_tiles_at_one_address_share_their_bytes(assign):
    text = f"""%at = arith.constant 1024 : i64
        %p = pto.alloc_tile : {B}
        %q = pto.alloc_tile : {B}
        {assign.format("p")}
        {assign.format("q").replace("%same", "%too")}
        pto.tmul ins(%a, %a : {B}, {B}) outs(%p : {B})
        %y = tmul %q, %a : {T}"""
    assert np.array_equal(ptojax.parse(text)(a=A)["y"], A**3)


def test_placing_a_given_tile_keeps_its_contents():
    text = """# Manual mode
        pto.tassign %a, @tile(0x1000)
        pto.tassign %s, @tile(0x2000)
        %y = pto.tprelu %a, %s : (!pto.tile<...>, !pto.tile<...>) -> !pto.tile<...>"""
    assert np.array_equal(ptojax.parse(text)(a=A, s=S)["y"], np.where(A > 0, A, A * S))


def test_operand_order_tells_the_two_divisions_apart():
    results = ptojax.parse(f"%over = tdivs %k, %s : {T}\n%under = tdivs %s, %k : {T}")(k=4.0, s=S)
    assert (results["over"][0, 0], results["under"][0, 0]) == (8, 0.125)


@pytest.mark.parametrize("mode", ["#pto.cmp<GT>", "#pto<cmp gt>"])
def test_a_mask_and_indexed_views(mode):
    text = f"""%a = tload %x[%row, %zero] : {T}
        %m = tcmps %a, 0.0 {{cmpMode = {mode}}} : !pto.tile<...>
        %n = tneg %a
        %y = tsel %m, %a, %n
        tstore %y, %out[%zero, %zero]"""
    assert np.array_equal(ptojax.parse(text)(x=X, row=1, zero=0, out=0 * A)["out"], abs(X[1:5]))


@pytest.mark.parametrize(
    "contents",
    [
        b"\xef\xbb\xbf" + LEAKY.encode(),
        LEAKY.replace("\n", "\r\n").encode(),
        LEAKY.replace(" ", "\t").encode(),
        LEAKY.rstrip().encode(),
        *(LEAKY.replace("rows to go", "剩余行数 嘰}").encode(name) for name in ("utf-8", "gbk", "utf-16")),
    ],
    ids=["bom", "crlf", "tabs", "no last newline", "utf-8", "gbk", "utf-16"],
)
def test_how_a_file_was_saved_changes_nothing(contents, tmp_path):
    (path := tmp_path / "my kernel 内核.pto").write_bytes(contents)
    assert str(ptojax.load(path).trace(X, X, 9, 0.5)) == str(ptojax.parse(LEAKY).trace(X, X, 9, 0.5))
    with pytest.raises(PtoError, match=r"my kernel 内核.pto:21:7: out-of-bounds"):
        ptojax.load(path)(X, X, 10, 0.5)


def test_choosing_among_functions():
    both = COLLATZ + COLLATZ[COLLATZ.index("func.func @collatz") :].replace("@collatz", "@again")
    assert ptojax.parse(both, func="again").__name__ == "again"
    with pytest.raises(PtoError, match="the file has collatz and again"):
        ptojax.parse(both)
    with pytest.raises(PtoError, match="there is no function 'other'"):
        ptojax.parse(both, func="other")


def test_local_arrays_and_addresses():
    text = """func.func @f(%out: !pto.ptr<i32>, %slot: index) {
        %c0 = arith.constant 0 : index
        %eight = arith.constant 8 : i64
        %seven = arith.constant 7 : i32
        %array = pto.declare_local_array -> !pto.local_array<2xi32>
        pto.local_array_set %array[%c0], %seven : !pto.local_array<2xi32>, i32
        %kept = pto.local_array_get %array[%slot] : !pto.local_array<2xi32> -> i32
        %start = pto.ptrtoint %out : !pto.ptr<i32> -> i64
        %later = arith.addi %start, %eight : i64
        %third = pto.inttoptr %later : i64 -> !pto.ptr<i32>
        pto.store_scalar %kept, %third[%c0] : !pto.ptr<i32>, i32
        return
    }"""
    assert ptojax.parse(text)(np.zeros(4, np.int32), 0)["out"].tolist() == [0, 0, 7, 0]
    with pytest.raises(PtoError, match=r"%array\[1] is read but was never set"):
        ptojax.parse(text)(np.zeros(4, np.int32), 1)


def test_valid_shapes_that_disagree_at_run_time_are_a_warning():
    text = """%c0 = arith.constant 0 : i64
        %all = pto.alloc_tile addr = %c0 : !pto.tile_buf<vec, 4x8xf32>
        pto.tmov ins(%a) outs(%all)
        %tail = pto.alloc_tile addr = %c0 valid_row = %rows : !pto.tile_buf<vec, 4x8xf32, valid=?x8>
        %sum = pto.alloc_tile : !pto.tile_buf<vec, 4x8xf32>
        pto.tadd ins(%all, %tail : !pto.tile_buf<vec, 4x8xf32>, !pto.tile_buf<vec, 4x8xf32, valid=?x8>) outs(%sum)"""
    assert np.array_equal(ptojax.parse(text)(A, 3)["sum"], 2 * A)
    assert [finding.severity for finding in ptojax.parse(text).check(A, 3)] == ["warning"]
    with pytest.raises(PtoError, match="valid shape of src1 is 3x8"):
        ptojax.parse(text.replace(" valid_row = %rows", "").replace("?", "3"))(A)


def test_only_a_load_may_leave_its_view_within_its_array():
    def shortened(name):
        return ptojax.parse(LEAKY.replace(f"%{name}, shape = [%n,", f"%{name}, shape = [%c8,"))

    assert np.array_equal(shortened("x")(X, X, 9, 0.5)["out"], leaky(X, 0.5))
    for name, severity in (("x", "warning"), ("out", "error")):
        assert [(x.kind, x.severity) for x in shortened(name).check(X, X, 9, 0.5)] == [("out-of-bounds", severity)]


@pytest.mark.parametrize(("mode", "want"), [("", [0, 255]), ("{satmode = #pto<saturation_mode OFF>}", [255, 44])])
def test_integers_saturate_to_unsigned_unless_told_not_to(mode, want):
    kernel = ptojax.parse(f"%y = tcvt %x {mode} : !pto.tile<vec, 1x32xui8, valid=1x2>")
    assert kernel(np.int32([[-1, 300]]))["y"].tolist() == [want]


@pytest.mark.parametrize("columns", [512, 80])
def test_the_scratch_that_the_assembler_supplies_is_large_enough(columns):
    text = f"%y = tcvt %x {{satmode = #pto<saturation_mode OFF>}} : !pto.tile<vec, 4x{columns}xi16>"
    assert ptojax.parse(text).on("a2a3").check(np.ones((4, columns), np.float32)) == []


def test_a_row_expansion_takes_the_first_column_on_a5_and_a_block_on_a2a3():
    kernel, wide = ptojax.parse("%y = trowexpandadd %a, %b : !pto.tile<f32, 4, 16>"), np.hstack([A, -A])
    assert np.array_equal(kernel(wide, A)["y"], wide + A[:, :1])
    assert np.array_equal(kernel.on("a2a3")(wide, A)["y"], wide + np.hstack([A, A]))
    printed = str(kernel.on("a2a3").trace(wide, A))
    assert np.array_equal(ptojax.parse(printed).on("a5")(wide, A, 0 * wide)["y"], wide + np.hstack([A, A]))


def test_the_later_assemblers_name_for_the_default_precision():
    kernel = ptojax.parse("%y = tdiv %a, %b {precisionType = #pto<div_precision intrinsic>} : !pto.tile<f32, 1, 8>")
    assert np.array_equal(kernel(X[:1], np.full_like(X[:1], 2))["y"], X[:1] / 2)


def test_a_view_that_is_cut_shorter_than_its_type_moves_all_of_that():
    kernel = ptojax.parse("""
        !tile = !pto.tile_buf<vec, 4x8xf32>
        !part = !pto.partition_tensor_view<4x8xf32>
        func.func @copy(%x: !pto.ptr<f32>, %out: !pto.ptr<f32>, %step: index) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c8 = arith.constant 8 : index
          %c9 = arith.constant 9 : index
          %all = pto.make_tensor_view %x, shape = [%c9, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
          %into = pto.make_tensor_view %out, shape = [%c9, %c8], strides = [%c8, %c1] : !pto.tensor_view<?x?xf32>
          %a = pto.alloc_tile : !tile
          scf.for %top = %c0 to %c9 step %step {
            %from = pto.partition_view %all, offsets = [%top, %c0], sizes = [%c1, %c8]
                : !pto.tensor_view<?x?xf32> -> !part
            %to = pto.partition_view %into, offsets = [%top, %c0], sizes = [%c1, %c8]
                : !pto.tensor_view<?x?xf32> -> !part
            pto.tload ins(%from : !part) outs(%a : !tile)
            pto.tstore ins(%a : !tile) outs(%to : !part)
          }
          return
        }""")
    out = np.zeros_like(X)
    assert np.array_equal(kernel(X, out, 9)["out"], np.where(np.arange(9)[:, None] < 4, X, 0))
    assert [(x.severity, "moves the 4x8" in str(x)) for x in kernel.check(X, out, 9)] == [("warning", True)] * 2
    assert np.array_equal(kernel(X, out, 2)["out"], X)
    assert any(x.severity == "error" and "stores nothing" in str(x) for x in kernel.check(X, out, 2))
    with pytest.raises(PtoError, match="src is 1x8 but the valid shape of dst is 4x8"):
        kernel.on(strict=True)(X, out, 9)


@pytest.mark.parametrize(("sets", "is_stuck"), [([3], False), ([3, 19], False), ([19], True)])
def test_sync_set_on_a5_reaches_both_vector_cores_unless_the_file_names_one(sets, is_stuck):
    cube = "\n".join(f"pto.sync.set <PIPE_FIX>, {number}" for number in sets)
    vector = "pto.section.vector { pto.sync.wait <PIPE_V>, 3 }"
    kernel = ptojax.parse(f"func.func @f() {{\npto.section.cube {{\n{cube}\n}}\n{vector}\nreturn\n}}")
    assert ("deadlock" in [finding.kind for finding in kernel.check()]) == is_stuck
