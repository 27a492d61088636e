"""Kinds of fault that users have reported from a chip, and that are no rule of one family. Each has a cured twin.

A number is that of an issue or a pull request in hw-native-sys/pto-isa, pypto or PTOAS, or in tile-ai/tilelang-ascend.
"""

import numpy as np
import pytest

import ptojax
from ptojax import Queue, Tile, core_kind, sub_block_idx
from support.check import flag, only, placed, shaped
from support.chip import Case, each

TILE = "!pto.tile_buf<vec, 16x1xf32, blayout=col_major>"


def column_move(rows):
    ptojax.TMOV(*(Tile((16, 1), "f32", layout="col_major", valid=(rows, 1)) for _ in range(2)))


def pad_at(address):
    ptojax.TFILLPAD_INPLACE(placed(address, (1, 64), pad="zero"), placed(address, (1, 64)))


def slice_from(column):
    ptojax.TMULS(Tile((8, 8), "f32"), Tile((8, 64), "f32")[:, column : column + 8], 2.0)


def element_in(loc):
    Tile((1, 64), "f32", loc).set_value(0, 0, 1.0)


def load_from(shape, x):
    ptojax.TLOAD(Tile((32, 16), "f16", "mat"), x.reshape(*shape))


def count_then_convert(columns):
    whole = Tile((1, 64), "i32", valid=(1, columns))
    ptojax.TCI(whole, 0, Tile((1, 192), "f32"))
    ptojax.TCVT(Tile((1, 64), "f32", valid=(1, columns)), whole)


def narrow_right_factor(compact):
    staged = Tile((32, 32), "f16", "mat", valid=(32, 16))
    right = Tile((32, 32), "f16", "right", valid=(32, 16), compact=compact)
    ptojax.TMOV(right, staged)
    ptojax.TMATMUL(Tile((16, 32), "f32", "acc", valid=(16, 16)), Tile((16, 32), "f16", "left"), right)


def transpose_to(address):
    ptojax.TTRANS(placed(address, (8, 8)), placed(0, (8, 8)), placed(1024, (8, 8)))


def modulo_to(address):
    ptojax.TFMOD(placed(address), placed(0), placed(2048))


CASES = [
    Case("aligned-rows", "a5", column_move, 2, 1),  # pto-isa 58
    Case("memory-end", "a2a3", pad_at, (192 << 10) - 256, (192 << 10) - 288),  # pto-isa 291
    Case("mask-mode", "a2a3", count_then_convert, 63, 64, severity="warning"),  # pto-isa 256
    Case("packing", "a2a3", narrow_right_factor, 0, 1),  # pypto 1887
    Case("not-in-place", "a2a3", transpose_to, 0, 256),  # pto-isa 173
    Case("not-in-place", "a2a3", modulo_to, 0, 4096),  # pto-isa 179
    Case("one-axis", "a2a3", load_from, (2, 16, 16), (32, 16), {"x": shaped(512, dtype=np.float16)}, "warning"),
    *(Case("block-start", target, slice_from, 1, 8) for target in ("a2a3", "a5")),
    *(Case("location", target, element_in, "mat", "vec") for target in ("a2a3", "a5")),
]


@each(CASES)
def test_a_reported_fault_is_found(case):
    case.verify()


def is_found_between(first, second, kernel, *tensors):
    """Whether the kernel races between these pipes, unless it is told to add a flag to S."""
    wrong, cured = (ptojax.kernel(kernel).on("a2a3").check(*tensors, to_scalar) for to_scalar in (False, True))
    return not cured and f"add a flag from {first} to {second}" in str(only(wrong, "race"))


def test_a_row_gather_reads_its_indices_as_scalars():
    """PTOAS 861."""

    def k(table, picks, to_scalar):
        indices = placed(0, (1, 8), "i32")
        ptojax.TLOAD(indices, picks)
        if to_scalar:
            flag("MTE2", "S")
        ptojax.MGATHER(placed(32), table, indices)

    assert is_found_between("MTE2", "S", k, shaped(16, 64), shaped(1, 8, dtype=np.int32))


def test_a_select_stores_its_scalar_while_a_compare_still_reads_there():
    """pypto 2809."""

    def k(to_scalar):
        compared, bits = placed(0), placed(2048, (8, 32), "u8", valid=(8, 8))
        ptojax.TCMPS(bits, compared, 0.0, "GT")
        flag("V", "S") if to_scalar else ptojax.pipe_barrier("V")
        ptojax.TSELS(placed(4096), bits, placed(8192), placed(0, (1, 8)), 1.0)

    assert is_found_between("V", "S", k)


def test_the_assembler_works_round_a_column_move():
    kernel = ptojax.parse(f"""func.func @k() {{
      %a = pto.alloc_tile : {TILE}
      %b = pto.alloc_tile : {TILE}
      pto.tmov ins(%a : {TILE}) outs(%b : {TILE})
      return
    }}""")
    assert kernel.check() == ptojax.parse(str(kernel.trace())).check() == []


@pytest.mark.parametrize(
    ("kind", "pipe", "count"), [("vector", "FIX", 1), ("cube", "V", 1), ("cube", "MTE3", 0), (None, "FIX", 0)]
)
def test_a_barrier_needs_its_pipe(kind, pipe, count):
    """PTOAS 1026."""
    found = ptojax.kernel(lambda: ptojax.pipe_barrier(pipe) and None, kind=kind).on("a2a3").check()
    assert [(x.severity, "may hang" in str(x)) for x in found] == [("warning", True)] * count


def product(x, valid=None):
    staged, left, right = (Tile((16, 16), "f16", loc) for loc in ("mat", "left", "right"))
    total = Tile((16, 16), "f32", "acc", valid=valid)
    ptojax.TLOAD(staged, x)
    ptojax.TMOV(left, staged)
    ptojax.TMOV(right, staged)
    ptojax.TMATMUL(total, left, right)
    return total


@ptojax.kernel(mixed=True)
def halves(x, split, pushed, first, second):
    queue = Queue("vector", split=split)
    if core_kind() == "cube":
        queue.push(product(x, pushed))
    else:
        queue.pop(Tile((8, 16) if split == "rows" else (16, 8), "f32", valid=second if sub_block_idx() else first))


@pytest.mark.parametrize(
    ("valids", "severity", "text"),
    [
        (("rows", (16, 16), (8, 16), (8, 16)), None, None),
        (("rows", (16, 12), (4, 12), (8, 12)), None, None),
        (("rows", (4, 16), (4, 16), (0, 16)), None, None),
        (("columns", (9, 16), (9, 8), (9, 8)), None, None),
        (("rows", (12, 16), (8, 16), (4, 16)), "error", "starts at row 4, col 0 of the entry, and not at row 8"),
        (("rows", (12, 16), (6, 16), (6, 16)), "warning", "starts at row 6"),
        (("rows", (16, 16), (8, 12), (8, 12)), "error", "have 12 columns, where the cube takes it to have 16"),
        (("columns", (16, 12), (16, 8), (16, 4)), "error", "have 16 columns, where the cube takes it to have 12"),
    ],
)
def test_each_end_of_a_queue_lays_an_entry_out_by_its_valid_shape(valids, severity, text):
    """pypto 2501."""
    x = shaped(16, 16, dtype=np.float16)
    found = halves.on("a2a3").check(x, *valids)
    assert text in str(only(found, "constraint", severity)) if severity else found == []
    assert halves.on("a5").check(x, *valids) == []


@pytest.mark.parametrize(("pipe", "races"), [("MTE3", 1), ("MTE2", 0)])
def test_assembly_that_orders_its_own_pipes_must_wait_for_a_pop(pipe, races):
    """tilelang-ascend 1780."""
    half, staged = "!pto.tile_buf<vec, 8x16xf16>", "!pto.tile_buf<mat, 16x16xf16, blayout=col_major, slayout=row_major>"
    left, queue = staged.replace("mat", "left"), "initialize_pipe {dir_mask = 2, slot_size = 512}"
    kernel = ptojax.parse(f"""module attributes {{pto.target_arch = "a2a3"}} {{
      func.func @c() attributes {{pto.kernel_kind = #pto.kernel_kind<cube>}} {{
        %zero = arith.constant 0 : i64
        pto.aic_{queue}
        %left = pto.alloc_tile addr = %zero : {left}
        %staged = pto.tpop_from_aiv {{split = 1}} -> {staged}
        pto.set_flag[<PIPE_{pipe}>, <PIPE_MTE1>, <EVENT_ID0>]
        pto.wait_flag[<PIPE_{pipe}>, <PIPE_MTE1>, <EVENT_ID0>]
        pto.tmov ins(%staged : {staged}) outs(%left : {left})
        return
      }}
      func.func @v() attributes {{pto.kernel_kind = #pto.kernel_kind<vector>}} {{
        pto.aiv_{queue}
        %half = pto.alloc_tile : {half}
        pto.tpush_to_aic(%half : {half}) {{split = 1}}
        return
      }}
    }}""")
    assert ["add a flag from MTE2 to MTE1" in str(x) for x in kernel.check()] == [True] * races


@ptojax.kernel(mixed=True)
def both_store(x, out, differs):
    """What differs between the two vector cores: nothing, a number, a window, or what the cube gives them."""
    if core_kind() == "cube":
        if differs == "gift":
            ptojax.TMOV(placed(0, (8, 16)), product(x), mode="dual_mode_split_m")
            ptojax.set_cross_core("FIX", 0)
        return
    tile, own = placed(0, (8, 16)), sub_block_idx()
    if differs == "gift":
        done = ptojax.wait_cross_core("MTE3", 0)
    elif differs == "window":
        done = ptojax.TLOAD(tile, out[8 + 8 * own :][:8])
    else:
        done = ptojax.TEXPANDS(tile, own * (differs == "number"))
    ptojax.TSTORE(out[:8], tile, done)


@pytest.mark.parametrize("differs", [None, "number", "window", "gift"])
def test_vector_cores_that_store_the_same_values_get_only_a_warning(differs):
    found = both_store.check(shaped(16, 16, dtype=np.float16), shaped(24, 16), differs)
    assert ("the same values" in str(only(found, "race", "error" if differs else "warning"))) is (not differs)


@pytest.mark.parametrize(("target", "count"), [("a2a3", 1), ("a5", 0)])
def test_a2a3_counts_from_a_window_that_is_too_large(target, count):
    load = ptojax.kernel(lambda x: ptojax.TLOAD(Tile((8, 64), "f32", valid=(8, 60)), x) and None)
    assert [x.severity for x in load.on(target, strict=False).check(shaped(8, 64))] == ["warning"] * count


def test_what_no_build_asserts_runs_in_a_strict_launch():
    @ptojax.kernel
    def k(x, out):
        whole, rows, bits = Tile((8, 8), "f32"), Tile((8, 8), "f32", valid=(4, 8)), Tile((8, 8), "i32", valid=(8, 4))
        ptojax.TLOAD(whole, x)
        ptojax.TMULS(rows, whole, 2.0)
        ptojax.TTRANS(bits, rows, Tile((8, 8), "f32"))
        ptojax.TSTORE(out, bits)

    x, out = np.arange(64, dtype=np.float32).reshape(8, 8), np.zeros((8, 4), np.int32)
    assert np.array_equal(k(x, out)["out"], (2 * x[:4]).T.view(np.int32))
    assert "no build checks it" in str(only(k.check(x, out), "constraint", "warning"))
    with pytest.raises(ptojax.PtoError, match=r"TMULS on a2a3: .*rule valid-shape"):
        k.on("a2a3")(x, out)
