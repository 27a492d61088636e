"""What a chip asks of counting, triangles and histograms."""

from ptojax.errors import dims
from ptojax.isa.operands import Scalar
from ptojax.isa.record import MaskMode, Operands, chip_rule
from ptojax.isa.regions import Pair, round_up
from ptojax.isa.tile.limits.kinds import counts_from_one, one_register, overruns
from ptojax.isa.tile.limits.temporaries import scratch_apart, scratch_type
from ptojax.numerics.dtypes import F32, U16
from ptojax.numerics.host import is_traced
from ptojax.targets import A2A3, A5, REGISTER_BYTES, Target

BINS = 256


def _known(scalar: Scalar) -> int | None:
    return None if is_traced(scalar.value) else int(scalar.value)


def count_scratch(o: Operands) -> Pair:
    return 1, 768 if o.dst.dtype.size == 4 else 1792


def count_mask_mode(o: Operands) -> MaskMode | None:
    """a2a3's code with tmp ends so for less than one repeat, and when it counts down in 32 bits."""
    if o.tmp is None:
        return None
    size = o.dst.dtype.size
    return "leaves a count" if o.dst.valid[1] * size < REGISTER_BYTES or (o.descending and size == 4) else None


@chip_rule("descending-start", "a2a3/TCI.hpp", A2A3)
def _down_from_zero(o: Operands, target: Target) -> str | None:
    """With tmp, a descending count starts at 0."""
    if o.tmp is None or not o.descending or not (start := _known(o.start)):
        return None
    return f"with tmp, the chip counts down from {-start}, not from {start}; leave tmp out, or start at 0 and add"


COUNT_RULES = (
    _down_from_zero,
    scratch_type("a2a3/TCI.hpp", F32, A2A3),
    scratch_apart("a2a3/TCI.hpp", count_scratch, A2A3),
    counts_from_one("a5/Tci.hpp", lambda o: o.tmp is not None and not o.dst.valid[1] and "dst"),
)


@overruns("a5/TTri.hpp", A5)
def _up_to_the_diagonal(o: Operands) -> int:
    """dst has room for its last row up to the diagonal, or up to a multiple of 256 bytes if that is less."""
    (rows, columns), size, diagonal = o.dst.valid, o.dst.dtype.size, _known(o.diagonal)
    if diagonal is None or size == 8 or not rows:
        return 0
    reach = min((rows + diagonal - o.upper) * size, round_up(columns * size, REGISTER_BYTES))
    return int((rows - 1) * o.dst.pitch + reach)


TRIANGLE_RULES = one_register("dst", "a5/Int64Rearrange.hpp"), _up_to_the_diagonal


@chip_rule("filter-shape", "a5/THistogram.hpp", A5)
def _declared_filter(o: Operands, target: Target) -> str | None:
    """For u16, idx is one col_major column. For u32, it is row_major, as wide as src, with a row a higher byte."""
    higher = o.src.dtype.size - 1 - o.hist_byte
    is_short = o.src.dtype is U16
    shape, layout = ((o.idx.shape[0], 1), "col_major") if is_short else ((higher, o.src.shape[1]), "row_major")
    if (o.idx.shape, o.idx.layout) == (shape, layout) or not (is_short or higher):
        return None
    return f"idx is {dims(o.idx.shape)} {o.idx.layout}, which does not compile; make it {dims(shape)} {layout}"


@chip_rule("row-spacing", "a5/THistogram.hpp", A5)
def _rows_of_bins(o: Operands, target: Target) -> str | None:
    """For several rows, dst has 256 columns."""
    if o.src.valid[0] <= 1 or o.dst.shape[1] == BINS:
        return None
    return f"dst has {o.dst.shape[1]} columns, but the chip puts its rows {BINS} apart; give it {BINS}"


HISTOGRAM_RULES = _declared_filter, _rows_of_bins
