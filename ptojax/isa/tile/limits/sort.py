"""What a chip asks of sorting and merging."""

from ptojax.errors import dims, listing
from ptojax.isa.record import Operands, chip_rule
from ptojax.isa.regions import Pair, ceil_div, round_up
from ptojax.isa.tile.limits.kinds import (
    given,
    is_apart,
    not_in_place,
    overruns,
    starts_with,
    vec_bytes,
)
from ptojax.isa.tile.limits.temporaries import scratch_apart, scratch_type
from ptojax.targets import A2A3, CHIPS, MOST_REPEATS, Target, by_target

RECORD_BYTES, RUN = 8, 32
SORTS, MERGES = "a2a3/TSort32.hpp a5/TSort32.hpp", "a2a3/TMrgSort.hpp a5/TMrgSort.hpp"
LISTS = "src0 src1 src2 src3"
_SHORT_ROW = RUN * MOST_REPEATS
"""A row up to this length goes through tmp whole if it has a tail. a2a3 counts it in elements, and a5 in bytes."""
_COUNTS_BYTES = by_target(CHIPS, a2a3=False, a5=True)


def _is_copied_whole(o: Operands, counts_bytes: bool) -> bool:
    columns = o.src.valid[1]
    return bool(columns % RUN and columns * (o.src.dtype.size if counts_bytes else 1) <= _SHORT_ROW)


def tail_scratch(o: Operands, counts_bytes: bool = True) -> Pair:
    columns = o.src.valid[1]
    used = round_up(columns, RUN) if _is_copied_whole(o, counts_bytes) else RUN if columns % RUN else 0
    return 1, used * o.src.dtype.size


@overruns("a2a3/TSort32.hpp", A2A3, name="tmp")
def _whole_row_of_scratch(o: Operands) -> int:
    """tmp holds a whole row that has a tail and up to 8160 elements."""
    is_reported = tail_scratch(o)[1] > o.tmp.size
    return 0 if is_reported else tail_scratch(o, _COUNTS_BYTES[A2A3])[1]


@overruns(SORTS)
def _whole_last_run(o: Operands) -> int:
    """dst has room for the records of its last row up to a multiple of 32."""
    rows, columns = o.src.valid
    return int((rows - 1) * o.dst.pitch + round_up(columns, RUN) * RECORD_BYTES if rows else 0)


@chip_rule("run-count", SORTS, facts=_COUNTS_BYTES)
def _last_batch(o: Operands, counts_bytes: bool) -> str | None:
    """A row that is sorted in batches of 255 runs does not end with a full one."""
    columns = o.src.valid[1]
    runs, is_one_batch = ceil_div(columns, RUN), _is_copied_whole(o, counts_bytes) or columns in (0, _SHORT_ROW)
    if runs % MOST_REPEATS or is_one_batch:
        return None
    fault = f"src has {columns} valid columns, or {runs} runs, of which the chip takes the last {MOST_REPEATS} for none"
    return f"{fault}; sort the row in two parts"


def _is_read_first(o: Operands) -> bool:
    return bool(o.src.valid[1] <= RUN or _is_copied_whole(o, counts_bytes=True))


def _is_its_own_copy(o: Operands, name: str) -> bool:
    return name == "src" and o.src.valid[0] == 1 and starts_with(o.tmp, o.src)


SORT_RULES = (
    _last_batch,
    _whole_last_run,
    _whole_row_of_scratch,
    scratch_apart(SORTS, tail_scratch, unless=_is_its_own_copy),
    not_in_place(SORTS, "dst", "src", unless=_is_read_first),
    not_in_place(SORTS, "dst", "idx", unless=lambda o: o.src.valid[1] <= RUN),
)


@chip_rule("joint-size", MERGES, kind="capacity")
def _fit_together(o: Operands, target: Target) -> str | None:
    """The first source and the tile that it is merged into fit in vec memory together, as does each other list."""
    names = "tmp src0" if "tmp" in o._fields else "dst src"
    for group in (names, *LISTS.split()):
        if (size := sum(tile.size for tile in given(o, group).values())) > vec_bytes(target):
            fault = f"{size} bytes of {' and '.join(group.split())} do not compile"
            return f"{fault}, as vec memory has {vec_bytes(target)}; merge shorter lists"
    return None


@chip_rule("joint-valid-size", "a2a3/TMrgSort.hpp", A2A3, kind="capacity")
def _leave_room(o: Operands, target: Target) -> str | None:
    """The valid columns of the sources, and of the tile that they are merged into, are less than vec memory."""
    tiles = given(o, f"tmp {LISTS}" if "tmp" in o._fields else "dst src")
    size = sum(tile.valid[1] for tile in tiles.values()) * o.dst.dtype.size
    if size < vec_bytes(target) or _fit_together.broken(o, target):
        return None
    fault = f"the valid columns of {listing(tiles, 'and')} make {size} bytes, so a debug build stops here"
    return f"{fault}; keep below {vec_bytes(target)}"


@chip_rule("scratch-layout", MERGES, kind="scratch")
def _one_row_of_scratch(o: Operands, target: Target) -> str | None:
    """tmp is row-major and has one row."""
    if o.tmp is None or (o.tmp.shape[0] == 1 and o.tmp.layout == "row_major"):
        return None
    return f"tmp is {dims(o.tmp.shape)} {o.tmp.layout}, which does not compile; make it one row_major row"


def list_scratch(o: Operands) -> Pair:
    return 1, sum(tile.valid[1] for tile in given(o, LISTS).values()) * o.dst.dtype.size


def is_merged_in_tmp(o: Operands, target: Target) -> bool:
    """So dst may lie anywhere on the lists."""
    return all(is_apart(o.executed, tile) for tile in given(o, f"dst {LISTS}").values())


def list_stages(o: Operands) -> str:
    """The scalar unit waits for the counts before tmp is copied."""
    return "V>S V" if o.exhausted else ""


MERGE_RULES = _fit_together, _leave_room, not_in_place(MERGES, "dst", "src")
LIST_RULES = (
    _fit_together,
    _leave_room,
    _one_row_of_scratch,
    scratch_type(MERGES, "dst"),
    scratch_apart(MERGES, list_scratch, unless=lambda o, x: x == "dst" and o.dst.start <= o.tmp.start),
)
