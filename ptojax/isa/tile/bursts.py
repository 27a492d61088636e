"""The raw copies beneath the tile instructions, which move evenly spaced runs of bytes, called bursts.

Each row of an operand is a burst. Nothing changes layout, so a tile here only says where on-chip bytes lie.
"""

from collections.abc import Iterator

from ptojax.isa.operands import TileRef
from ptojax.isa.record import Basis, Instruction, Operand, Operands, Pipe, Role, rule, types
from ptojax.isa.regions import GLOBAL
from ptojax.isa.roles import SCALAR, attribute, global_window, result
from ptojax.isa.steps import Mode, Step, copy
from ptojax.isa.tile.limits.bursts import few_bursts
from ptojax.isa.tile.memory import ATOMIC, Atomic, addable, atomically
from ptojax.isa.tile.windows import beyond_array, within_array
from ptojax.targets import BLOCK_BYTES, CHIPS, Target

SPACES = {"gm": GLOBAL, "ubuf": "vec", "cbuf": "mat"}
"""By the words in the names of the copies."""
SLOPES_START = 0x10000
"""From this address on, scaling memory is a second table, which holds the slopes of a leaky ReLU."""


def _tiles(o: Operands) -> Iterator[tuple[str, TileRef]]:
    return ((name, x) for name, x in zip(o._fields, o, strict=True) if isinstance(x, TileRef))


@rule("capacity", kind="capacity", basis=Basis.CHOICE)
def stays_in_memory(o: Operands, target: Target) -> str | None:
    """On the chip, the bursts stay inside their memory, or inside the unplaced tile that they point into."""
    for name, tile in _tiles(o):
        space, end = tile.memory.space, tile.region().end
        size = tile.memory.size if tile.memory.is_private else (target.capacity or {}).get(space, end)
        is_slopes = space == "scaling" and tile.start >= SLOPES_START
        if tile.start < 0 or end > size + SLOPES_START * is_slopes:
            owner = "its tile" if tile.memory.is_private else f"{space} memory"
            return f"{name} is bytes {tile.start} to {end} of {owner}, which has {size}"
    return None


@rule("address", *CHIPS, kind="alignment", source="common/buffer_limits.hpp")
def starts_a_block(o: Operands, target: Target) -> str | None:
    """On the chip, the first burst starts on a multiple of 32 bytes, not counting any padding before it."""
    for name, tile in _tiles(o):
        if (start := tile.start - getattr(o, "padding", 0)) % BLOCK_BYTES:
            return f"{name} starts at byte {start}, which is not a multiple of {BLOCK_BYTES}"
    return None


def _end(name: str, role: Role, space: str) -> Operand:
    return global_window(name, role) if space == GLOBAL else Operand(name, role, extent=None, spaces=(space,))


def _copy_steps(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    src, dst = o.src.region(o.src.valid), o.dst.region(o.dst.valid)
    atomic = getattr(o, "atomic", Atomic.NONE)
    if getattr(o.src, "slack", 0):
        yield beyond_array(o.src, dst)
        yield from (copy(outside, inside) for outside, inside in within_array(src, dst))
    elif getattr(o.dst, "slack", 0):
        yield from (atomically(copy(y, x), atomic, mode.flush) for x, y in within_array(dst, src))
    else:
        yield atomically(copy(src, dst), atomic, mode.flush)


@rule("valid-shape", basis=Basis.CHOICE)
def has_equal_ends(o: Operands, target: Target) -> str | None:
    """Both ends have the same bursts."""
    return None if o.dst.valid == o.src.valid else "dst and src must have as many bursts, of one length"


def _copying(source: str, destination: str, pipe: Pipe, *more: Operand, **only: str) -> Instruction:
    return Instruction(
        name=f"copy_{source}_to_{destination}",
        summary=f"Copy bursts from {SPACES[source]} memory to {SPACES[destination]} memory.",
        operands=(_end("dst", "out", SPACES[destination]), _end("src", "in", SPACES[source]), *more),
        pipe=pipe,
        cost_class="transfer",
        recipe=("copy",),
        types=types(**only or {"a2a3": "all", "a5": "all"}),
        rules=(
            has_equal_ends,
            stays_in_memory,
            starts_a_block,
            *[few_bursts] * ("gm" in (source, destination)),
            *[addable] * (ATOMIC in more),
        ),
        effects=_copy_steps,
    )


_PADDING = attribute("padding", "integer", 0)
"""The bytes that are left free before each burst."""
_COPIES = (
    _copying("gm", "ubuf", Pipe.MTE2, _PADDING),
    _copying("gm", "cbuf", Pipe.MTE2, _PADDING),
    _copying("ubuf", "gm", Pipe.MTE3, ATOMIC),
    _copying("cbuf", "gm", Pipe.MTE3, a2a3="all"),
    _copying("ubuf", "ubuf", Pipe.V),
    _copying("ubuf", "cbuf", Pipe.MTE3, a5="all"),
    _copying("cbuf", "ubuf", Pipe.MTE1, a5="all"),
)
COPIES = {tuple(SPACES[word] for word in op.name.split("_")[1::2]): op for op in _COPIES}
"""By the memory read and the memory written."""

FILL = Instruction(
    name="fill_bursts",
    summary="Fill bursts with one value, as create_cbuf_matrix does, and as a copy pads its own.",
    operands=(result("dst", None, spaces=("mat", "vec")), SCALAR),
    pipe=Pipe.MTE2,
    cost_class="transfer",
    recipe=("copy",),
    types=types("all", "all"),
    rules=(stays_in_memory,),
    effects=lambda op, o, mode: [copy(o.scalar, o.dst.region(o.dst.valid))],
)

FAMILY = (*_COPIES, FILL)
