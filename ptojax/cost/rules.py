"""The work of any instruction on a target, by way of what the target really executes for it."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from ptojax.cost import registers, repeats
from ptojax.cost.inputs import CostInputs, Route, cost_inputs
from ptojax.cost.work import Work, spend
from ptojax.errors import SourceLine
from ptojax.isa.operands import Scalar, TileRef, Window
from ptojax.isa.record import Instruction, Operands, Pipe
from ptojax.isa.regions import GLOBAL, Memory, ceil_div
from ptojax.isa.tile.sync import PIPE_BARRIER, SYNCALL, TSYNC
from ptojax.isa.vf.call import VF
from ptojax.numerics.dtypes import F32, U8, DType
from ptojax.numerics.elements import CmpMode
from ptojax.targets import BLOCK_BYTES, FRACTAL_ROWS, Target
from ptojax_lowering import LOWERINGS, parts_of
from ptojax_lowering.common import constant

SIZED = ("vector", "transfer", "cube")
"""The cost classes whose work depends on a `CostInputs`."""
_SPECIMEN = 32, 256


def control_work(op: Instruction, is_global: bool = False) -> Work:
    """Of an instruction that is not `SIZED`."""
    if op is SYNCALL:
        return spend(cross_core=1)
    if op in (PIPE_BARRIER, TSYNC):
        return spend(barrier=1)
    if op.cost_class == "sync":
        return spend(flag=1)
    if op.cost_class == "scalar" and (op.effects or op.sources):
        return spend(scalar_element=1, scalar_global=is_global)
    return spend(scalar_op=1)


def vector_latency(target: Target) -> str | None:
    """The constant that lies between the end of vector work and its result, if any. Meanwhile the pipe can go on."""
    return None if target.has_registers else "vector_latency"


def reaches_global(op: Instruction, operands: Operands) -> bool:
    return op.cost_class == "scalar" and any(type(x) is Window and x.memory.space == GLOBAL for x in operands)


def work_of(use: CostInputs, target: Target) -> Work:
    if use.op.cost_class == "cube":
        return _product(use)
    if use.route != ("vec", "vec"):
        return _global_transfer(use) if GLOBAL in use.route else _move(use)
    vector_work = registers.vector_work if target.has_registers else repeats.vector_work
    if use.op not in LOWERINGS[target] or (target.has_registers and registers.has_its_own_rates(use)):
        return vector_work(use)
    total = Work()
    for part in _lowered(use.op, use.dtype, use.dst_dtype, use.absent, target):
        if isinstance(part, registers.Trip):
            total += registers.loop_work(use._replace(is_dense=use.is_dense * part.joins_rows), part.body, part.bits)
        elif isinstance(part, CostInputs):
            total += vector_work(part._replace(rows=use.rows, cols=use.cols, is_dense=use.is_dense))
        else:
            total += part
    return total


@cache
def _lowered(
    op: Instruction, dtype: DType, dst_dtype: DType, absent: tuple[str, ...], target: Target
) -> list[registers.Trip | CostInputs | Work]:
    """The parts do not depend on the shape, so one specimen serves every use, and shapes that JAX is tracing."""
    operands = specimen(op, {x.name: dst_dtype for x in op.results}, dtype)._replace(**dict.fromkeys(absent))
    parts: list[registers.Trip | CostInputs | Work] = []
    for part, given in parts_of(op, operands, SourceLine(__file__, 0), target):
        if part is VF:
            parts.append(registers.trip_of(given.program, given.sizes, _SPECIMEN))
        elif part.cost_class != "none":
            parts.append(cost_inputs(part, given) if part.cost_class in SIZED else control_work(part))
            if part is PIPE_BARRIER and given.pipe is Pipe.V and (latency := vector_latency(target)):
                parts.append(spend(**{latency: 1}))
    return parts


def specimen(op: Instruction, types: Mapping[str, DType], otherwise: DType, route: Route | None = None) -> Operands:
    """Operands that share no bytes. `route` says where src and dst are."""
    spaces = dict(zip(("src", "dst"), route or (), strict=False))
    made: dict[str, Any] = {}
    for operand in op.operands:
        name = operand.name
        dtype = U8 if operand.kind == "mask" else types.get(name, otherwise)
        if operand.kind == "window":
            made[name] = Window.dense(Memory(GLOBAL, owner=name), 0, dtype, _SPECIMEN)
        elif operand.is_place:
            memory = Memory(spaces.get(name) or (*operand.spaces, "vec")[0], 0, name)
            made[name] = TileRef(name, memory, 0, dtype, _SPECIMEN, "row_major", _SPECIMEN)
        elif operand.role == "in":
            made[name] = Scalar(dtype, constant(1, dtype).value)
        elif name == "cmp_mode":
            made[name] = CmpMode.LT
    return op.pack(**made)


def _product(use: CostInputs) -> Work:
    rate = "cube_f32_block" if use.dtype is F32 else "cube_4bit_block" if use.dtype.bits == 4 else "cube_block"
    depth = ceil_div(use.depth, 8 * BLOCK_BYTES // use.dtype.bits)
    rows = use.rows if dict(use.op.shaped)["a"][0].names else 1  # a product with a vector takes one row of a
    blocks = 1.0 * ceil_div(rows, FRACTAL_ROWS) * ceil_div(use.cols, FRACTAL_ROWS) * depth
    return spend(cube_start=1, **{rate: blocks})


def moved_bytes(use: CostInputs) -> Any:
    """Each row takes whole blocks, however short it is."""
    return float(BLOCK_BYTES) * use.rows * ceil_div(use.cols, 8 * BLOCK_BYTES // use.dst_dtype.bits)


def _global_transfer(use: CostInputs) -> Work:
    """As if it were alone, and the cache held its bytes. A launch adds what misses, and the waits for other pipes."""
    if use.route[0] != GLOBAL:
        start, rate = "store_start", "drain_byte" if use.route[0] == "acc" else "store_byte"
    elif use.route[1] == "vec":
        start, rate = "load_start", "load_byte"
    else:
        start, rate = "mat_load_start", "mat_cut_byte" if use.is_cut else "mat_load_byte"
    each_byte = spend(**{rate: 1}, shared_byte=1)
    return spend(**{start: use.depth}, strided_row=use.rows * use.is_strided) + each_byte.times(moved_bytes(use))


def _move(use: CostInputs) -> Work:
    side = use.route[1].removeprefix("scale_")
    rate = f"{side}_byte" if side in ("left", "right") else "move_byte"
    if use.dtype.bits == 4 and rate != "move_byte":
        rate = "packed_byte"
    return spend(move_start=1, **{rate: use.dst_dtype.bits / 8 * use.rows * use.cols})
