"""The cube's loads and products. An `mte_` or `mad` operation works out the fields that a plainer one is given."""

from collections.abc import Sequence

from ptojax.builder import fractals
from ptojax.builder.fractals import Cutting, Product, Walk
from ptojax.errors import PtoError, listing
from ptojax.frontends.asm.frame import Frame, Handler
from ptojax.frontends.asm.pointers import pointer_into
from ptojax.frontends.asm.tree import Item, Op
from ptojax.frontends.asm.vpto import special
from ptojax.frontends.asm.vpto.clauses import choice, flag, is_in_phase, numbers, one_of, operands, unpacked, word
from ptojax.isa.operands import Window
from ptojax.isa.regions import GLOBAL, ceil_div, round_up
from ptojax.numerics.dtypes import F16, F32, HIF8, I8, DType
from ptojax.targets import BLOCK_BYTES, FRACTAL_ROWS, MX_GROUP

_ORDERS = "nd2nz", "dn2nz"
_CUTTING = dict.fromkeys(("group_count", "dst_loop2_stride", "dst_loop3_stride", "dst_loop4_stride"), 16)
_WALK = {"start": 16, "start across": 16, "step": 8, "step across": 8, "src_stride": 16, "dst_stride": 16}


def _cut(frame: Frame, ends: Sequence[Item], items: Sequence[Item], order: str, has_few_channels: Item) -> None:
    src, dst = pointer_into(frame, ends[0], GLOBAL), pointer_into(frame, ends[1], "mat")
    rows, columns, inner, outer = numbers(frame, items, n=16, d=21, src_inner_stride=40, src_outer_stride=40)
    cutting = Cutting(*(special.read(frame, "mte2_nz_para") >> shift & 0xFFFF for shift in range(0, 64, 16)))
    options = {"is_by_columns": order == "dn2nz", "has_few_channels": bool(frame.integer(has_few_channels))}
    fractals.cut_matrices(frame.builder, dst, src, (rows, columns), (inner, outer), cutting, **options)


def _cut_by_clauses(frame: Frame, op: Op) -> None:
    ends = operands(op, 2, clauses=("shape", "src_layout", "dst_group", "ctrl"), words=_ORDERS)
    if (order := one_of(op, *_ORDERS)) is None:
        raise PtoError(f"{op.name} needs {listing(_ORDERS)}")
    fields = numbers(frame, op.group("dst_group", 4), **_CUTTING)
    special.write(frame, "mte2_nz_para", sum(x << 16 * position for position, x in enumerate(fields)))
    strides = [*op.group("src_layout"), 0] if len(op.group("src_layout")) == 1 else op.group("src_layout", 2)
    _cut(frame, ends, [*op.group("shape", 2), *strides], order, op.group("ctrl", 2)[1])


def _cut_plainly(frame: Frame, op: Op) -> None:
    *ends, _, inner, _, rows, columns, outer, has_few_channels = operands(op, 9)
    _cut(frame, ends, (rows, columns, inner, outer), op.name.rpartition("_")[2], has_few_channels)


def _ends(frame: Frame, op: Op, items: Sequence[Item]) -> tuple[Window, Window]:
    side = "left" if {"l0a", "ca"} & set(op.name.split("_")) else "right"
    return pointer_into(frame, items[1], side), pointer_into(frame, items[0], "mat")


def _fields(op: Op, axes: str, attributes: Sequence[str] = ()) -> list[Item]:
    """Two pointers, and then four sizes or six fields, which may each be written as a clause."""
    by_shape = ("m", "k", "start_row", "start_col") if "l0a" in op.name else ("k", "n", "start_row", "start_col")
    in_full = (*(f"{axis}_{what}" for what in ("start", "step") for axis in axes), "src_stride", "dst_stride")
    if not op.groups:
        return operands(op, 6, 8, attributes=attributes)
    names = by_shape if by_shape[0] in op.groups else in_full
    return [*operands(op, 2, clauses=names, attributes=attributes), *(op.group(name, 1)[0] for name in names)]


def _walk(frame: Frame, items: Sequence[Item]) -> Walk:
    first, first_across, steps, steps_across, *strides = numbers(frame, items, **_WALK)
    if not (steps and steps_across and all(strides)):
        raise PtoError("the steps and strides of a load must not be 0")
    return Walk((first, first_across), (steps, steps_across), *strides)


def _by_shape(frame: Frame, items: Sequence[Item], is_left: bool) -> tuple[int, int, int, int]:
    """The size of a factor across k and along it, and the start. The assembler passes the start on, as fractals."""
    rows, columns, row, column = numbers(frame, items, rows=16, columns=16, start_row=16, start_col=16)
    return (rows, columns, row, column) if is_left else (columns, rows, row, column)


def _factor_fields(outer: int, k: int, row: int, column: int, dtype: DType, transposes: bool) -> list[int]:
    block = 8 * BLOCK_BYTES // dtype.bits
    start = row, column // 2 if dtype.bits == 4 else column
    if not transposes:
        lines = ceil_div(outer, FRACTAL_ROWS)
        return [*start, lines, ceil_div(k, block), lines, lines]
    outer, k = (round_up(size, max(block, FRACTAL_ROWS)) for size in (outer, k))
    return [*start, k // FRACTAL_ROWS, outer // block, k // FRACTAL_ROWS, outer // FRACTAL_ROWS]


def _load_factor(frame: Frame, op: Op) -> None:
    if op.name.endswith("_s4"):
        *items, last = operands(op, 9)
        transposes = bool(frame.integer(last))
    else:
        is_grouped = op.name.startswith("mte_")
        items = _fields(op, "mk", ["transpose"]) if is_grouped else operands(op, 8, attributes=["transpose"])
        transposes = flag(op, "transpose")
    dst, src = _ends(frame, op, items)
    if op.name.endswith("_s4") and src.dtype.bits != 4:
        raise PtoError(f"{op.name} moves 4-bit elements, not {src.dtype}")
    if len(fields := items[2:]) == 4:
        fields = [*_factor_fields(*_by_shape(frame, fields, dst.memory.space == "left"), src.dtype, transposes)]
    fractals.load_factor(frame.builder, dst, src, _walk(frame, fields), transposes)


def _load_scales(frame: Frame, op: Op) -> None:
    """The `mte_` form points to the factor, and the plain one holds the address of the scales themselves."""
    is_grouped = op.name.startswith("mte_")
    items = _fields(op, "xy") if is_grouped else operands(op, 8)
    dst, src = _ends(frame, op, items)
    if len(fields := items[2:]) == 4:
        outer, k, *start = _by_shape(frame, fields, dst.memory.space == "left")
        steps = ceil_div(ceil_div(k, MX_GROUP) * src.dtype.size, 2)
        stride = steps if dst.memory.space == "left" else ceil_div(k, 2 * MX_GROUP)
        fields = [*start, ceil_div(outer, FRACTAL_ROWS), steps, stride, stride]
    to = fractals.scales_of(dst) if is_grouped else fractals.scales_at(dst, dst.start)
    fractals.load_scales(frame.builder, to, src, _walk(frame, fields))


def _load_table(frame: Frame, op: Op) -> None:
    is_bias = op.name.endswith("_bt")
    if op.name.startswith("mte_"):
        *items, length = operands(op, 3, clauses=["nburst"])
        sizes = [op.group("nburst", 3)[0], length, *op.group("nburst")[1:]]
    else:
        sizes = (items := operands(op, 6 + is_bias))[-4:]
    src, dst = pointer_into(frame, items[0], "mat"), pointer_into(frame, items[1], "bias" if is_bias else "scaling")
    if len(items) == 7 and src.dtype is F16 and not frame.integer(items[2]):
        raise PtoError(f"{op.name} of f16 that is not converted to f32 is not supported")
    count, units, src_gap, dst_gap = numbers(frame, sizes, n_burst=12, len_burst=16, src_gap=16, dst_gap=16)
    (fractals.load_bias if is_bias else fractals.load_table)(frame.builder, dst, src, count, units, (src_gap, dst_gap))


def _factors(frame: Frame, items: Sequence[Item]) -> tuple[Window, Window, Window, Window | None]:
    a, b, dst, *bias = map(pointer_into, [frame] * len(items), items, ("left", "right", "acc", "bias"))
    return dst, a, b, bias[0] if bias else None


def _multiply(frame: Frame, op: Op) -> None:
    parts = op.name.split("_")
    clauses, words = ["unit_flag", *["tf32_mode"] * ("mx" not in parts)], ("disable_gemv", "sat", "nosat", "n_dir")
    items = operands(op, 6 + ("bias" in parts), clauses=clauses, words=words)
    dst, a, b, bias = _factors(frame, items[:-3])
    if (a.dtype is HIF8) != (b.dtype is HIF8):
        raise PtoError(f"both factors must be hif8 or neither, not {a.dtype} and {b.dtype}")
    control = special.control(frame).changed(hif8=a.dtype is HIF8, tf32="tf32_mode" in op.groups)
    if "tf32_mode" in op.groups:
        if a.dtype is not F32:
            raise PtoError(f"tf32_mode is for f32 factors, not {a.dtype}")
        control = control.changed(rounds_away=choice(op, "tf32_mode", ("round_even", "round_away")))
    if saturation := one_of(op, "sat", "nosat"):
        if a.dtype is I8:
            raise PtoError(f"{saturation} is for factors that are floats, not {a.dtype}")
        control = control.changed(overflows=saturation == "nosat")
    if "unit_flag" in op.groups:
        choice(op, "unit_flag", ("check_only", "check_and_set"))
    m, n, k = numbers(frame, items[-3:], m=12, n=12, k=12)
    allows_gemv = not one_of(op, "disable_gemv")
    product = Product(m, n, k, "acc" in parts, bias, "mx" in parts, allows_gemv, "unit_flag" in op.groups)
    fractals.multiply(frame.builder, dst, a, b, product, control)


def _multiply_plainly(frame: Frame, op: Op) -> None:
    *pointers, config = operands(op, 4 + ("bias" in op.name))
    dst, a, b, bias = _factors(frame, pointers)
    fields = {"m": (0, 12), "k": (12, 12), "n": (24, 12), "phase": (55, 2), "no_gemv": (61, 1)}
    m, k, n, phase, no_gemv, takes_bias, clears = unpacked(
        "xt", word(frame, config), **fields, bias=(62, 1), clears=(63, 1)
    )
    if takes_bias and (clears or not bias):
        raise PtoError("bit 62 of xt asks for a bias, so the operation needs one, and bit 63 must be clear")
    bias = bias if takes_bias else None
    product = Product(m, n, k, not clears, bias, "mx" in op.name, not no_gemv, is_in_phase(phase))
    fractals.multiply(frame.builder, dst, a, b, product, special.control(frame))


HANDLERS: dict[str, Handler] = {
    "mte_gm_l1_frac": _cut_by_clauses,
    **{f"copy_gm_to_cbuf_multi_{order}": _cut_plainly for order in _ORDERS},
    **{f"mte_l1_l0{side}": _load_factor for side in "ab"},
    **{f"load_cbuf_to_c{side}{packing}": _load_factor for side in "ab" for packing in ("", "_s4")},
    **{f"{stem}{side}_mx": _load_scales for stem in ("mte_l1_l0", "load_cbuf_to_c") for side in "ab"},
    **dict.fromkeys(("mte_l1_bt", "mte_l1_fb", "copy_cbuf_to_bt", "copy_cbuf_to_fbuf"), _load_table),
    **{f"mad{scaled}{start}": _multiply for scaled in ("", "_mx") for start in ("", "_acc", "_bias")},
    **{f"mad{scaled}{start}_raw": _multiply_plainly for scaled in ("", "_mx") for start in ("", "_bias")},
}
