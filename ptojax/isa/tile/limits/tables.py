"""What the chips need of MGATHER and MSCATTER, and how they go about them."""

from collections.abc import Iterator
from math import prod

from ptojax.errors import dims
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.record import Basis, Borrowing, Operands, Pipe, chip_rule
from ptojax.isa.rules import Field, field_widths, overlap
from ptojax.isa.tile.limits.kinds import ON_SCALARS
from ptojax.targets import A5, BLOCK_BYTES, CHIPS, FRACTAL_ROWS, Target, by_target

TABLES = "a2a3/MGather.hpp a2a3/MScatter.hpp a5/MGather.hpp a5/MScatter.hpp"
_THREADS_LEAVE, _USUALLY_LEAVE = 216 << 10, 128 << 10
"""Of vec memory on a5, beside the cache of its threads: at most, and unless the launch asks for more."""


def _ends(o: Operands) -> tuple[str, TileRef, str, Window]:
    """The tile and the table, each after its name."""
    return ("dst", o.dst, "src", o.src) if isinstance(o.dst, TileRef) else ("src", o.src, "dst", o.dst)


def is_by_row(o: Operands) -> bool:
    return bool(o.coalesce == "row")


def _uses_threads(o: Operands) -> bool:
    """On a5. A single element is left to the scalar pipe."""
    return is_by_row(o) or _ends(o)[1].valid != (1, 1)


_LOOPS_ON_SCALAR_PIPE = by_target(a2a3=True, a5=False, cpu_sim=False)


def table_pipe(o: Operands, target: Target) -> Pipe:
    if not _LOOPS_ON_SCALAR_PIPE[target]:
        return Pipe.V
    return Pipe.S if not is_by_row(o) else Pipe.MTE2 if isinstance(o.dst, TileRef) else Pipe.MTE3


_BY_ELEMENT = "V>S MTE2>S MTE3>S S S>V S>MTE2 S>MTE3"


def _looping_gather(o: Operands) -> str:
    clears = o.dst.layout == "nz" and o.oob == "zero"
    work = "S:indices,dst MTE2:src,dst" if clears else "S:indices MTE2"
    return f"V>S MTE3>S {work} S>MTE2 MTE2>V MTE2>MTE3 S>V S>MTE3" if is_by_row(o) else _BY_ELEMENT


def _looping_scatter(o: Operands) -> str:
    after_adding = "" if o.atomic == "none" else "S>V S>MTE2"
    return f"V>S MTE2>S S>MTE3 S:indices MTE3 MTE3>S {after_adding} MTE3>V MTE3>MTE2" if is_by_row(o) else _BY_ELEMENT


def _threaded(o: Operands) -> str:
    return "" if _uses_threads(o) else ON_SCALARS


def _into_mat(o: Operands) -> str:
    return "S:indices MTE2 S>MTE2" if is_by_row(o) else "S S>MTE2 MTE2:dst"


GATHER_STAGES = by_target(CHIPS, a2a3=_looping_gather, a5=_threaded)
SCATTER_STAGES = by_target(CHIPS, a2a3=_looping_scatter, a5=_threaded)
MAT_STAGES = dict.fromkeys(CHIPS, _into_mat)
THREAD_CACHE = {A5: Borrowing(_THREADS_LEAVE, lambda o: (40 << 10) * _uses_threads(o))}


@chip_rule("index-layout", TABLES, facts=by_target(CHIPS, a2a3=("row_major",), a5=("row_major", "col_major")))
def _has_plain_indices(o: Operands, layouts: tuple[str, ...]) -> str | None:
    """By row, the indices lie side by side. On a2a3 a tile of them is row-major."""
    indices = o.indices
    if isinstance(indices, TileRef) and indices.layout not in layouts:
        return f"indices is {indices.layout}, so it would not compile; make it row_major"
    if not is_by_row(o) or prod(indices.valid) < 2:
        return None
    region = indices.region()
    step = region.address(*((0, 1) if indices.valid[0] == 1 else (1, 0))) - region.address(0, 0)
    if step == indices.dtype.size:
        return None
    return f"the indices are {step} bytes apart, but the chip reads them side by side; give them as one row-major row"


@chip_rule("table-fractals", TABLES)
def _has_usual_fractals(o: Operands, target: Target) -> str | None:
    """An nz tile has whole fractals of 512 bytes."""
    name, tile, *_ = _ends(o)
    if not tile.block or (tile.block * tile.dtype.size == BLOCK_BYTES and not tile.shape[0] % FRACTAL_ROWS):
        return None
    fractal = dims((FRACTAL_ROWS, BLOCK_BYTES // tile.dtype.size))
    return f"{name}, {dims(tile.shape)}, is not made of {fractal} fractals, so it would not compile; make it so"


@chip_rule("dense-table", "a5/MGather.hpp a5/MScatter.hpp", A5)
def _has_dense_table(o: Operands, target: Target) -> str | None:
    """By row, the rows of the table follow each other without gaps."""
    *_, name, table = _ends(o)
    length = table.valid[1] * table.dtype.size
    if not is_by_row(o) or table.valid[0] < 2 or table.pitch == length:
        return None
    fault = f"the rows of {name} are {table.pitch} bytes apart, but the chip steps by their length, {length}"
    return f"{fault}; move whole rows, or go by element"


@field_widths(TABLES, facts=by_target(CHIPS, a2a3=False, a5=True))
def _has_small_table(o: Operands, counts_elements: bool) -> Iterator[Field]:
    """By element, and on a5 also by row into vec, 32 bits count the elements of the table."""
    _, tile, name, table = _ends(o)
    if not is_by_row(o) or (counts_elements and tile.memory.space == "vec"):
        yield Field(f"the position of the last element of {name}", prod(table.shape) - 1, 32, "split the table")


@chip_rule("working-set", "a5/MGather.hpp a5/MScatter.hpp", A5, kind="capacity", severity="warning", basis=Basis.DOCS)
def _leaves_room_for_cache(o: Operands, target: Target) -> str | None:
    """The tile and the indices take at most 128 KiB, unless the launch asks for more, which check cannot see."""
    name, tile, *_ = _ends(o)
    if (size := tile.size + o.indices.size) <= _USUALLY_LEAVE:
        return None
    fault = (
        f"{name} and indices take {size} bytes, and the cache of the threads may overwrite all past {_USUALLY_LEAVE}"
    )
    return f"{fault}; split the work, or launch with a dynUBufSize that covers them"


@chip_rule("no-overlap", "a2a3/MGather.hpp a5/MGather.hpp", kind="overlap")
def _spares_indices(o: Operands, target: Target) -> str | None:
    """By row, dst does not overlap indices."""
    is_hit = is_by_row(o) and o.dst.valid[0] > 1 and o.dst.region().overlaps(o.indices.region())
    fault = is_hit and overlap(o, "dst", "indices")
    return f"{fault}: a row may land on an index that the chip has yet to read" if fault else None


@chip_rule("gather-scratch", "a2a3/MGather.hpp a5/MGather.hpp", kind="scratch")
def _has_scratch(o: Operands, target: Target) -> str | None:
    """Into mat, a gather by element has a scratch tensor with the type and size of dst, and one by row has none."""
    needed = f"{prod(o.dst.shape)} elements of {o.dst.dtype}"
    if is_by_row(o) != (o.scratch is None):
        cure = "leave it out" if is_by_row(o) else f"give it one of {needed}"
        return f"the chip goes by element if it is given a scratch tensor, and otherwise by row; {cure}"
    if is_by_row(o) or (o.scratch.dtype.numpy == o.dst.dtype.numpy and prod(o.scratch.shape) >= prod(o.dst.shape)):
        return None
    return f"scratch is {dims(o.scratch.shape)} {o.scratch.dtype}, but the chip writes {needed} there; give it those"


_EVERYWHERE = _has_plain_indices, _has_usual_fractals, _has_small_table
SCATTER_RULES = (*_EVERYWHERE, _has_dense_table, _leaves_room_for_cache)
GATHER_RULES = (*SCATTER_RULES, _spares_indices)
MAT_RULES = (*_EVERYWHERE, _has_scratch)
