"""The ways out of an accumulator: `mte_l0c_` with its clauses, and `copy_matrix_cc_to_` with its packed words."""

from typing import Any, NamedTuple

import numpy as np

from ptojax.builder.control import ATOMIC_KINDS, Control
from ptojax.builder.drains import Course, Finish, drain
from ptojax.builder.moves import MoveMode
from ptojax.errors import PtoError, listing
from ptojax.frontends.asm.frame import Frame, Handler, describe
from ptojax.frontends.asm.pointers import pointer_into
from ptojax.frontends.asm.scalars import wrapped
from ptojax.frontends.asm.tree import Item, Op, Word, shown
from ptojax.frontends.asm.vpto import special
from ptojax.frontends.asm.vpto.clauses import choice, is_in_phase, numbers, one_of, operands, unpacked, word
from ptojax.isa.operands import Layout, Window
from ptojax.isa.regions import GLOBAL, Memory
from ptojax.isa.tile.bursts import SLOPES_START
from ptojax.isa.tile.drains import Rectifier, Scaling
from ptojax.numerics.dtypes import F16, F32, FLOATS, U8, type_group
from ptojax.numerics.host import is_traced


class _Quantisation(NamedTuple):
    name: str
    scaling: Scaling
    source: str
    results: str


def _both(stem: str, source: str, results: str, scaling: Scaling = Scaling.PLAIN) -> list[_Quantisation]:
    return [_Quantisation(f"{stem}_{payload}", scaling, source, results) for payload in ("vec", "scalar")]


_QUANTISATIONS = [
    _Quantisation("no_convert", Scaling.NONE, "f32,i32", "all"),
    _Quantisation("f32_f16", Scaling.NONE, "f32", "f16"),
    *_both("qf322hif8_pre", "f32", "hif8"),
    *_both("qf322hif8_pre_hybrid", "f32", "hif8", Scaling.HYBRID),
    *_both("deqs32_int", "i32", "i32"),
    *_both("req8", "i32", "i8,u8"),
    *_both("deqf16", "i32", "f16"),
    *_both("qf322fp8_pre", "f32", "f8e4m3"),
    *_both("qf322f32_pre", "f32", "f32"),
    _Quantisation("f32_bf16", Scaling.NONE, "f32", "bf16"),
    *_both("qf162b8_pre", "f32", "i8,u8", Scaling.THROUGH_F16),
    *_both("qf162s4_pre", "f32", "i4", Scaling.THROUGH_F16),
    *_both("req4", "i32", "i4"),
    *_both("qf322b8_pre", "f32", "i8,u8"),
    *_both("qf322s4_pre", "f32", "i4"),
    *_both("deqs16", "i32", "i16", Scaling.SHIFT),
    *_both("qf162s16_pre", "i32", "i16", Scaling.THROUGH_F16),
    *_both("qf322f16_pre", "f32", "f16"),
    *_both("qf322bf16_pre", "f32", "bf16"),
    *_both("qs322bf16_pre", "i32", "bf16"),
]
_RECTIFIERS = {"no_relu": Rectifier.NONE, "normal_relu": Rectifier.ZERO}
_RECTIFIERS |= dict.fromkeys(("scalar_relu", "vector_relu"), Rectifier.LEAKY)
"""Both are in the order of their codes."""
_SPACES = {"gm": GLOBAL, "l1": "mat", "cbuf": "mat", "ub": "vec"}
_LAYOUTS: dict[str | None, Layout] = {None: "row_major", "nz2nd": "row_major", "nz2dn": "col_major", "nz2nz": "nz"}
_SPLITS = {"split_m": MoveMode.SPLIT_M, "split_n": MoveMode.SPLIT_N}
_CLAUSES = ["unit_flag", "pre_quant", "pre_quant.mode", "pre_relu", "pre_relu.mode", "pre_relu.clip"]
_CLAUSES += ["nz2dn", "nz2nz", "loop3", "sat"]
_ONLY_TO = {GLOBAL: ("atomic", "atomic.type", "atomic.op"), "vec": ("dst_mode",), "mat": ()}
_CONFIG = {"src_stride": (0, 16), "hints": (16, 4), "quant_high": (29, 1), "clips": (30, 1), "phase": (32, 2)}
_CONFIG |= {"quant": (34, 5), "relu": (39, 2), "splits": (42, 1), "nz2nd": (43, 1), "nz2dn": (62, 1)}


def _ends(frame: Frame, op: Op, items: list[Item]) -> tuple[Window, Window]:
    return pointer_into(frame, items[1], _SPACES[op.name.rpartition("_")[2]]), pointer_into(frame, items[0], "acc")


def _quantisation(code: int, dst: Window, src: Window) -> _Quantisation:
    if code >= len(_QUANTISATIONS):
        raise PtoError(f"there is no pre_quant mode {code}")
    mode = _QUANTISATIONS[code]
    if src.dtype not in type_group(mode.source) or dst.dtype not in type_group(mode.results):
        takes, makes = (listing(type_group(names)) for names in mode[2:])
        raise PtoError(f"{mode.name} makes {makes} from {takes}, not {dst.dtype} from {src.dtype}")
    return mode


def _float(frame: Frame, item: Item) -> Any:
    value = frame.value(item)
    if isinstance(value, np.generic) or (is_traced(value) and value.dtype.kind not in "iub"):
        return value.astype(np.float32)
    raise PtoError(f"{shown(item)} must be a float with a type, not {describe(value)}")


def _payload(frame: Frame, op: Op, clause: str, is_table: bool) -> Any:
    (item,) = op.group(clause, 1)
    if not is_table:
        return _float(frame, item)
    if (table := pointer_into(frame, item, "scaling")).dtype not in FLOATS:
        raise PtoError(f"the table of {clause} must have {listing(FLOATS)}, not {table.dtype}")
    return table


def _integer_limit(bits: int, dst: Window) -> float:
    return float(bits & 0xFFFF if dst.dtype is U8 else wrapped(bits, 16))


def _stated_finish(frame: Frame, op: Op, dst: Window, src: Window) -> Finish:
    finish = Finish()
    if "pre_quant" in op.groups:
        mode = _quantisation(choice(op, "pre_quant.mode", [x.name for x in _QUANTISATIONS]), dst, src)
        finish = Finish(mode.scaling, _payload(frame, op, "pre_quant", mode.name.endswith("_vec")))
    if "pre_relu" in op.groups:
        name = list(_RECTIFIERS)[choice(op, "pre_relu.mode", list(_RECTIFIERS))]
        finish = finish._replace(rectifier=_RECTIFIERS[name])
        if finish.rectifier is Rectifier.LEAKY:
            finish = finish._replace(slope=_payload(frame, op, "pre_relu", name == "vector_relu"))
        elif op.groups["pre_relu"]:
            raise PtoError(f"{name} takes no payload")
    if "pre_relu.clip" in op.groups:
        (item,) = op.group("pre_relu.clip", 1)
        limit = _float(frame, item) if dst.dtype.is_float else _integer_limit(frame.integer(item), dst)
        finish = finish._replace(limit=limit)
    return finish


def _stated_control(frame: Frame, op: Op) -> Control:
    control = special.control(frame)
    if saturation := one_of(op, "sat", "nosat"):
        if "sat" in op.groups:
            choice(op, "sat", ["preserve_nan"])
        control = control.changed(overflows=saturation == "nosat", keeps_nan="sat" in op.groups)
    if "atomic" in op.groups:
        op.group("atomic", 0)
        dtype, kind = 1 + choice(op, "atomic.type", special.ATOMIC_TYPE_NAMES), choice(op, "atomic.op", ATOMIC_KINDS)
        control = control.changed(atomic_type=dtype, atomic_kind=kind)
    return control


def _stated_course(frame: Frame, op: Op, dst: Window, sizes: list[Item]) -> Course:
    m, n, src_stride, dst_stride = numbers(frame, sizes, m=16, n=12, src_stride=16, dst_stride=32)
    layout = one_of(op, "nz2nd", "nz2dn", "nz2nz")
    course = Course((m, n), src_stride, dst_stride, _LAYOUTS[layout], is_in_phase="unit_flag" in op.groups)
    if course.is_in_phase:
        choice(op, "unit_flag", ("check_only", "check_and_clear"))
    if layout == "nz2dn":
        course = course._replace(row_step=numbers(frame, op.group("nz2dn", 1), loop0_src_stride=16)[0])
        if course.is_in_phase and course.row_step != 1:
            raise PtoError(f"unit_flag needs nz2dn with a stride of 1, not {course.row_step}")
    if layout == "nz2nz" and dst.dtype is not F32:
        raise PtoError(f"nz2nz is for a result of f32, not {dst.dtype}")
    if "nz2nz" in op.groups:
        course = course._replace(splits_blocks=bool(*numbers(frame, op.group("nz2nz", 1), split=1)))
    if "loop3" in op.groups:
        if layout == "nz2nz":
            raise PtoError("loop3 needs nz2nd or nz2dn")
        count, *strides = numbers(frame, op.group("loop3", 3), count=16, src_stride=16, dst_stride=32)
        course = course._replace(repeats=(count, strides[0], strides[1]))
    if op.name == "mte_l0c_ub":
        if isinstance(item := op.group("dst_mode", 1)[0], Word):
            return course._replace(mode=list(_SPLITS.values())[choice(op, "dst_mode", list(_SPLITS))])
        return course._replace(mode=list(MoveMode)[numbers(frame, [item], sub_blockid=1)[0]])
    return course


def _by_clauses(frame: Frame, op: Op) -> None:
    space = _SPACES[op.name.rpartition("_")[2]]
    clauses, words = (*_CLAUSES, *_ONLY_TO[space]), ("nz2nd", "nz2nz", "sat", "nosat")
    items = operands(op, 8 if space == GLOBAL else 6, clauses=clauses, words=words)
    if hints := items[6:]:
        numbers(frame, hints, sid=2, l2_cache_ctrl=4)
    dst, src = _ends(frame, op, items)
    course, finish = _stated_course(frame, op, dst, items[2:6]), _stated_finish(frame, op, dst, src)
    drain(frame.builder, dst, src, course, finish, _stated_control(frame, op))


def _from_bits(bits: int) -> Any:
    return np.uint32(bits & 0xFFFF_FFFF).view(np.float32)


def _set_finish(frame: Frame, dst: Window, src: Window, fields: dict[str, int]) -> Finish:
    """From the special registers."""

    def table(start: int, shift: int, unit: int) -> Window:
        start += (special.read(frame, "fpc") >> shift & 0xFF) * unit
        return Window(Memory("scaling", frame.builder.owner_of("scaling")), start, U8, (), ())

    mode = _quantisation(fields["quant_high"] << 5 | fields["quant"], dst, src)
    rectifier = list(_RECTIFIERS)[fields["relu"]]
    finish = Finish(mode.scaling, rectifier=_RECTIFIERS[rectifier])
    if mode.name.endswith("_vec"):
        finish = finish._replace(scale=table(0, 8, 128))
    elif mode.name.endswith("_scalar"):
        bits = special.read(frame, "quant_pre")
        finish = finish._replace(scale=_from_bits(bits), high_half=bits >> 32)
    if rectifier == "vector_relu":
        finish = finish._replace(slope=table(SLOPES_START, 0, 64))
    elif rectifier == "scalar_relu":
        finish = finish._replace(slope=_from_bits(special.read(frame, "relu_alpha")))
    if not fields["clips"]:
        return finish
    bits = special.read(frame, "fix_clip_relu") & 0xFFFF
    return finish._replace(limit=np.uint16(bits).view(np.float16) if dst.dtype is F16 else _integer_limit(bits, dst))


def _by_words(frame: Frame, op: Op) -> None:
    dst, src = _ends(frame, op, items := operands(op, 4))
    _, n, m, dst_stride = unpacked(
        "the first word", word(frame, items[2]), sid=(0, 4), n=(4, 12), m=(16, 16), to=(32, 32)
    )
    fields = dict(zip(_CONFIG, unpacked("the second word", word(frame, items[3]), **_CONFIG), strict=True))
    if fields["nz2nd"] and fields["nz2dn"]:
        raise PtoError("the second word asks for both nz2nd and nz2dn")
    layout = _LAYOUTS[next((name for name in ("nz2nd", "nz2dn") if fields[name]), "nz2nz")]
    course = Course((m, n), fields["src_stride"], dst_stride, layout, bool(fields["splits"]))
    course = course._replace(is_in_phase=is_in_phase(fields["phase"]))
    if layout != "nz":
        loop = special.read(frame, "loop3_para")
        course = course._replace(repeats=(loop & 0xFFFF, loop >> 16 & 0xFFFF, loop >> 32))
    if layout == "col_major":
        course = course._replace(row_step=special.read(frame, "channel_para") >> 48)
    if dst.memory.space == "vec":
        modes = {0: MoveMode.VEC0, 1: MoveMode.SPLIT_M, 2: MoveMode.SPLIT_N, 4: MoveMode.VEC1}
        if fields["hints"] not in modes:
            raise PtoError(f"bits 16 to 19 of the second word must be {listing(modes)}, not {fields['hints']}")
        course = course._replace(mode=modes[fields["hints"]])
    drain(frame.builder, dst, src, course, _set_finish(frame, dst, src, fields), special.control(frame))


HANDLERS: dict[str, Handler] = {
    **{f"mte_l0c_{end}": _by_clauses for end in ("gm", "l1", "ub")},
    **{f"copy_matrix_cc_to_{end}": _by_words for end in ("gm", "cbuf", "ub")},
}
