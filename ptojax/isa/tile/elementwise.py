"""Instructions whose every result depends on the same position of their sources."""

from collections.abc import Callable, Iterator

from ptojax.isa.operands import Pair, TileRef
from ptojax.isa.record import Instruction, Operand, Operands, Pipe, Rule
from ptojax.isa.rules import disjoint, located, valid_as_dst, vector_tiles
from ptojax.isa.steps import Mode, Step, copy, spoil
from ptojax.isa.tile.masks import compared_columns, mask_region, select_scratch
from ptojax.numerics import elements
from ptojax.numerics.bits import Value, broadcast
from ptojax.numerics.dtypes import BF16, F16, F32, I16, I32, NUMBERS, U8, DType
from ptojax.targets import A2A3, A5, CPU_SIM, TARGETS, Target

DST, SRC, SRC0, SRC1 = Operand("dst", "out"), Operand("src", "in"), Operand("src0", "in"), Operand("src1", "in")
TMP, SCALAR = Operand("tmp", "tmp"), Operand("scalar", "in", "scalar")


def common_box(*tiles: TileRef) -> Pair:
    return min(tile.shape[0] for tile in tiles), min(tile.shape[1] for tile in tiles)


def _lanewise(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    *sources, dst = operands = [getattr(o, name) for name in op.typed_operands]
    box = common_box(*(tile for tile in operands if isinstance(tile, TileRef)))
    reads = tuple(source.region(box) if isinstance(source, TileRef) else source for source in sources)
    yield Step(op.function(o, mode), reads, (dst.region(box),))


def _arithmetic(
    name: str, symbol: str, meaning: Callable[..., Value], on_a5: tuple[DType, ...]
) -> Iterator[Instruction]:
    """The instruction on two tiles, and the one on a tile and a scalar."""
    for suffix, second in (("", SRC1), ("S", SCALAR)):
        source, tiles = f"T{name}{suffix}.hpp", ("src0", "src1") if second is SRC1 else ("src0",)
        yield Instruction(
            name=f"T{name.upper()}{suffix}",
            summary=f"dst = src0 {symbol} {second.name}. Integers wrap.",
            operands=(DST, SRC0, second),
            pipe=Pipe.V,
            cost_class="vector",
            meaning=meaning,
            types={A2A3: (I16, I32, F16, F32), A5: on_a5, CPU_SIM: NUMBERS},
            rules=(*vector_tiles("dst", *tiles, source=source), valid_as_dst(*tiles, source=source)),
            effects=_lanewise,
        )


TADD, TADDS = _arithmetic("Add", "+", elements.add, NUMBERS)
TSUB, TSUBS = _arithmetic("Sub", "-", elements.subtract, NUMBERS)
TMUL, TMULS = _arithmetic("Mul", "*", elements.multiply, tuple(dtype for dtype in NUMBERS if dtype.size > 1))

TRELU = Instruction(
    name="TRELU",
    summary="dst = max(src, 0). NaN stays NaN, and -0 becomes +0.",
    operands=(DST, SRC),
    pipe=Pipe.V,
    cost_class="vector",
    meaning=elements.relu,
    types={A2A3: (F16, F32, I32), A5: (F16, F32, I32), CPU_SIM: (F16, BF16, F32, I16, I32)},
    rules=(*vector_tiles("dst", "src", source="TUnaryOp.hpp"), valid_as_dst("src", source="TUnaryOp.hpp")),
    effects=_lanewise,
)


def _mask_type(o: Operands, target: Target) -> str | None:
    return None if o.tmp.dtype is U8 else f"tmp holds the comparison mask, so it must be u8 (uint8), not {o.tmp.dtype}"


def _spare_row(o: Operands, target: Target) -> str | None:
    have, rows = o.tmp.valid[0], o.dst.valid[0]
    return None if have > rows else f"tmp has {have} valid rows; it needs more than dst's {rows}, at least {rows + 1}"


def _mask_width(o: Operands, target: Target) -> str | None:
    needed = compared_columns(o.src0.valid[1], o.src0.dtype, target) // 8
    return None if o.tmp.pitch >= needed else f"a row of tmp has {o.tmp.pitch} bytes; a row of the mask needs {needed}"


def _prelu_effects(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    yield from _lanewise(op, o, mode)
    if mode.target in op.scratch_on:
        yield spoil(mask_region(o.tmp, o.src0, mode.target))
        scratch = select_scratch(o.tmp, o.dst)
        yield spoil(scratch._replace(start=o.tmp.start + o.tmp.offset_of(o.dst.valid[0], 0)))


TPRELU = Instruction(
    name="TPRELU",
    summary="dst = src0 if src0 > 0 else src0 * src1, with a slope for each element.",
    operands=(DST, SRC0, SRC1, TMP),
    pipe=Pipe.V,
    cost_class="vector",
    meaning=elements.prelu,
    types={A2A3: (F16, F32), A5: (F16, F32), CPU_SIM: (F16, BF16, F32, I16, I32)},
    scratch_on=(A2A3,),
    rules=(
        *vector_tiles("dst", "src0", "src1", source="TPrelu.hpp"),
        valid_as_dst("src0", "src1", source="TPrelu.hpp"),
        Rule("scratch-type", "constraint", (A2A3,), _mask_type, "a2a3/TPrelu.hpp"),
        *vector_tiles("tmp", targets=(A2A3,), source="a2a3/TPrelu.hpp"),
        Rule("scratch-rows", "scratch", (A2A3,), _spare_row, "a2a3/TPrelu.hpp"),
        Rule("scratch-width", "scratch", (A2A3,), _mask_width, "a2a3/TCmps.hpp"),
        # Among unplaced tiles, only sharing that changes the result of multiply, compare, select is refused.
        disjoint(
            ("dst", "src0", "src1", "tmp"),
            may_share_unplaced=(("dst", "src1"), ("src0", "src1")),
            targets=(A2A3,),
            source="docs/isa/TPRELU.md",
        ),
    ),
    effects=_prelu_effects,
)


def _filled(scalar: Value, *, shape: tuple[int, ...], flush: bool) -> Value:
    return broadcast(scalar, shape)


TEXPANDS = Instruction(
    name="TEXPANDS",
    summary="dst = scalar.",
    operands=(DST, SCALAR),
    pipe=lambda o: Pipe.MTE2 if o.dst.memory.space == "mat" else Pipe.V,
    cost_class="vector",
    meaning=_filled,
    types=dict.fromkeys(TARGETS, NUMBERS) | {A2A3: tuple(dtype for dtype in NUMBERS if dtype.size < 8)},
    rules=(located("dst", spaces=("vec", "mat"), source="TExpandS.hpp"),),
    effects=lambda op, o, mode: [copy(o.scalar, o.dst.region())],
)

FAMILY = (TADD, TADDS, TSUB, TSUBS, TMUL, TMULS, TRELU, TPRELU, TEXPANDS)
