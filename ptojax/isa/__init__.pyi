# Made from the records by `make generate`; do not edit it.
# Some forms differ only in where their tiles are, which no type says.
# mypy: disable-error-code="overload-cannot-match"
# pyright: reportOverlappingOverload=false

"""Every instruction as a pure function under its lower-case name: arrays in, arrays out.

Each takes its sources in the order of the C++ intrinsic, its attributes, and `target=` and `subnormals=`.
Register operations are in `ptojax.isa.vf`.
"""

from collections.abc import Sequence
from typing import Final, Literal, NoReturn, SupportsIndex, overload

from ptojax.isa.hints import Array, ElementType, Number, PipeLike, Result, Sizes
from ptojax.isa.operands import Pad
from ptojax.targets import TargetName
from ptojax.isa import vf as vf
from ptojax.isa.tile.convert import RoundMode
from ptojax.isa.tile.convert import SaturationMode
from ptojax.isa.tile.gather import Along
from ptojax.isa.tile.gather import MaskPattern
from ptojax.isa.tile.lanes import Precision
from ptojax.isa.tile.memory import Atomic
from ptojax.isa.tile.quantise import QuantType
from ptojax.isa.tile.quantise import ScaleAlgorithm
from ptojax.isa.tile.quantise import VecStoreMode
from ptojax.isa.tile.tables import Coalesce
from ptojax.isa.tile.tables import OutOfBounds
from ptojax.numerics.elements import CmpMode

__all__ = [
    'vf', 'tsubview', 'treshape', 'tload', 'tstore', 'tstore_fp', 'mgather', 'mscatter', 'tadd', 'tadds', 'tsub',
    'tsubs', 'tmul', 'tmuls', 'tdiv', 'tdivs', 'tmax', 'tmaxs', 'tmin', 'tmins', 'trem', 'trems', 'tfmod', 'tfmods',
    'tpow', 'tpows', 'tlrelu', 'tprelu', 'tabs', 'tneg', 'trelu', 'texp', 'tlog', 'tsqrt', 'trsqrt', 'trecip', 'taddc',
    'tsubc', 'taddsc', 'tsubsc', 'tmuladddst', 'taxpy', 'tfusedmuladd', 'tfusedmuladdrelu', 'tsubrelu', 'taddreluconv',
    'tsubreluconv', 'tadddeqrelu', 'tand', 'tands', 'tor', 'tors', 'txor', 'txors', 'tnot', 'tshl', 'tshls', 'tshr',
    'tshrs', 'tcmp', 'tcmps', 'tsel', 'tsels', 'trowsum', 'trowprod', 'trowmax', 'trowmin', 'trowargmax', 'trowargmin',
    'tcolsum', 'tcolprod', 'tcolmax', 'tcolmin', 'tcolargmax', 'tcolargmin', 'tpairreducesum', 'texpands', 'trowexpand',
    'tcolexpand', 'trowexpandadd', 'trowexpandsub', 'trowexpandmul', 'trowexpanddiv', 'trowexpandmax', 'trowexpandmin',
    'trowexpandexpdif', 'tcolexpandadd', 'tcolexpandsub', 'tcolexpandmul', 'tcolexpanddiv', 'tcolexpandmax',
    'tcolexpandmin', 'tcolexpandexpdif', 'tpartadd', 'tpartmul', 'tpartmax', 'tpartmin', 'tpartargmax', 'tpartargmin',
    'tcvt', 'tquant', 'tdequant', 'tmov', 'tmov_fp', 'textract', 'textract_fp', 'tinsert', 'tinsert_fp', 'ttrans',
    'tconcat', 'tinterleave', 'tdeinterleave', 'tfillpad', 'tfillpad_inplace', 'tfillpad_expand', 'tgather', 'tgatherb',
    'tscatter', 'tsort32', 'tmrgsort', 'tmatmul', 'tmatmul_acc', 'tmatmul_bias', 'tmatmul_mx', 'tgemv', 'tgemv_acc',
    'tgemv_bias', 'tgemv_mx', 'timg2col', 'tci', 'ttri', 'trandom', 'thistogram'
]

def tsubview(
    src: Array,
    shape: SupportsIndex | Sizes,
    index_row: SupportsIndex,
    index_col: SupportsIndex,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tsubview(src, shape, index_row, index_col)
        Point dst at an element of src. dst keeps its own shape and valid region.
    """

def treshape(
    src: Array,
    shape: SupportsIndex | Sizes,
    dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """treshape(src, shape, dtype=None)
        Point dst at the bytes of src, to see them under another shape, layout or type.
    """

def tload(
    src: Array,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tload(src, *, src_dtype=None)
        Copy a window of a global tensor into the valid region of dst, or convert it from format into a ConvTile.
    """

@overload
def tstore(
    src: Array,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tstore(src, *, src_dtype=None)
        Copy the valid region of src into a window of a global tensor, or with atomic, add it.

    tstore(src, pre_quant=None, dtype=None, relu=False)
        Store an accumulator, scaled by pre_quant, converted and rectified.
    """
@overload
def tstore(
    src: Array,
    pre_quant: Number | None = None,
    dtype: ElementType | None = None,
    relu: bool = False,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result: ...

def tstore_fp(
    src: Array,
    fp: Array,
    dtype: ElementType | None = None,
    relu: bool = False,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tstore_fp(src, fp, dtype=None, relu=False)
        Store an accumulator, scaled by fp, converted and rectified.
    """

def mgather(
    src: Array,
    indices: Array,
    coalesce: Coalesce | Literal['row', 'elem', 'ROW', 'ELEM'] = 'row',
    oob: OutOfBounds | Literal['undefined', 'clamp', 'wrap', 'zero', 'skip', 'UNDEFINED', 'CLAMP', 'WRAP', 'ZERO', 'SKIP'] = 'undefined',
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """mgather(src, indices, coalesce='row', oob='undefined', *, src_dtype=None)
        dst = the rows or the elements of src that indices name.

    mgather(src, indices, coalesce='row', oob='undefined', *, src_dtype=None)
        The same into mat memory, with indices in global memory.
    """

def mscatter(
    dst: Array,
    src: Array,
    indices: Array,
    coalesce: Coalesce | Literal['row', 'elem', 'ROW', 'ELEM'] = 'row',
    atomic: Atomic | Literal['none', 'add', 'max', 'min', 'NONE', 'ADD', 'MAX', 'MIN'] = 'none',
    oob: OutOfBounds | Literal['undefined', 'clamp', 'wrap', 'zero', 'skip', 'UNDEFINED', 'CLAMP', 'WRAP', 'ZERO', 'SKIP'] = 'undefined',
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """mscatter(dst, src, indices, coalesce='row', atomic='none', oob='undefined', *, src_dtype=None)
        The rows or the elements of dst that indices name = src, or with atomic, are combined with it.
    """

def tadd(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tadd(src0, src1)
        dst = src0 + src1.
    """

def tadds(
    src: Array,
    scalar: Number,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tadds(src, scalar)
        dst = src + scalar.
    """

def tsub(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tsub(src0, src1)
        dst = src0 - src1.
    """

def tsubs(
    src: Array,
    scalar: Number,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tsubs(src, scalar)
        dst = src - scalar.
    """

def tmul(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tmul(src0, src1)
        dst = src0 * src1.
    """

def tmuls(
    src: Array,
    scalar: Number,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tmuls(src, scalar)
        dst = src * scalar.
    """

def tdiv(
    src0: Array,
    src1: Array,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tdiv(src0, src1, precision='DEFAULT')
        dst = src0 / src1. Integers truncate.
    """

@overload
def tdivs(
    src: Array,
    scalar: Number,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tdivs(src, scalar, precision='DEFAULT')
        dst = src / scalar. Integers truncate.

    tdivs(scalar, src, precision='DEFAULT')
        dst = scalar / src. Integers truncate.
    """
@overload
def tdivs(
    scalar: Number,
    src: Array,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result: ...

def tmax(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tmax(src0, src1)
        dst = max(src0, src1).
    """

def tmaxs(
    src: Array,
    scalar: Number,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tmaxs(src, scalar)
        dst = max(src, scalar).
    """

def tmin(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tmin(src0, src1)
        dst = min(src0, src1).
    """

def tmins(
    src: Array,
    scalar: Number,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tmins(src, scalar)
        dst = min(src, scalar).
    """

def trem(
    src0: Array,
    src1: Array,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """trem(src0, src1, precision='DEFAULT')
        dst = src0 modulo src1, with the divisor's sign.
    """

def trems(
    src: Array,
    scalar: Number,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """trems(src, scalar, precision='DEFAULT')
        dst = src modulo scalar, with the divisor's sign.
    """

def tfmod(
    src0: Array,
    src1: Array,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tfmod(src0, src1, precision='DEFAULT')
        dst = src0 modulo src1, with the dividend's sign.
    """

def tfmods(
    src: Array,
    scalar: Number,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tfmods(src, scalar, precision='DEFAULT')
        dst = src modulo scalar, with the dividend's sign.
    """

def tpow(
    src0: Array,
    src1: Array,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tpow(src0, src1, precision='DEFAULT')
        dst = src0 to the power of src1.
    """

def tpows(
    src: Array,
    scalar: Number,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tpows(src, scalar, precision='DEFAULT')
        dst = src to the power of scalar.
    """

def tlrelu(
    src: Array,
    scalar: Number,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tlrelu(src, scalar)
        dst = src if src > 0 else src * scalar. The scalar is first rounded to the type of src.
    """

def tprelu(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tprelu(src0, src1)
        dst = src0 if src0 > 0 else src0 * src1, with a slope for each element.
    """

def tabs(src: Array, *, target: TargetName = 'a5', subnormals: Literal['keep', 'flush'] = 'keep') -> Result:
    """tabs(src)
        dst = |src|. The least integer stays negative.
    """

def tneg(src: Array, *, target: TargetName = 'a5', subnormals: Literal['keep', 'flush'] = 'keep') -> Result:
    """tneg(src)
        dst = -src.
    """

def trelu(src: Array, *, target: TargetName = 'a5', subnormals: Literal['keep', 'flush'] = 'keep') -> Result:
    """trelu(src)
        dst = max(src, 0).
    """

def texp(
    src: Array,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """texp(src, precision='DEFAULT')
        dst = e to the power of src.
    """

def tlog(
    src: Array,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tlog(src, precision='DEFAULT')
        dst = the natural logarithm of src.
    """

def tsqrt(
    src: Array,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tsqrt(src, precision='DEFAULT')
        dst = the square root of src.
    """

def trsqrt(
    src: Array,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """trsqrt(src, precision='DEFAULT')
        dst = 1 / the square root of src.
    """

def trecip(
    src: Array,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """trecip(src, precision='DEFAULT')
        dst = 1 / src.
    """

def taddc(
    src0: Array,
    src1: Array,
    src2: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """taddc(src0, src1, src2)
        dst = src0 + src1 + src2.
    """

def tsubc(
    src0: Array,
    src1: Array,
    src2: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tsubc(src0, src1, src2)
        dst = src0 - src1 + src2.
    """

def taddsc(
    src0: Array,
    scalar: Number,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """taddsc(src0, scalar, src1)
        dst = src0 + scalar + src1.
    """

def tsubsc(
    src0: Array,
    scalar: Number,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tsubsc(src0, scalar, src1)
        dst = src0 - scalar + src1.
    """

def tmuladddst(
    dst: Array,
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tmuladddst(dst, src0, src1)
        dst = src0 * src1 + dst.
    """

def taxpy(
    dst: Array,
    src0: Array,
    scalar: Number,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """taxpy(dst, src0, scalar)
        dst = src0 * scalar + dst.
    """

def tfusedmuladd(
    dst: Array,
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tfusedmuladd(dst, src0, src1)
        dst = dst * src0 + src1.
    """

def tfusedmuladdrelu(
    dst: Array,
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tfusedmuladdrelu(dst, src0, src1)
        dst = max(dst * src0 + src1, 0).
    """

def tsubrelu(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tsubrelu(src0, src1)
        dst = max(src0 - src1, 0).
    """

def taddreluconv(
    src0: Array,
    src1: Array,
    dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """taddreluconv(src0, src1, dtype=None)
        dst = max(src0 + src1, 0), converted to nearest even.
    """

def tsubreluconv(
    src0: Array,
    src1: Array,
    dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tsubreluconv(src0, src1, dtype=None)
        dst = max(src0 - src1, 0), converted to nearest even.
    """

def tadddeqrelu(
    src0: Array,
    src1: Array,
    deq_scale: Number,
    dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tadddeqrelu(src0, src1, deq_scale, dtype=None)
        dst = max((src0 + src1) * deq_scale, 0), converted to nearest even.
    """

def tand(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tand(src0, src1)
        dst = src0 & src1.
    """

def tands(
    src: Array,
    scalar: Number,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tands(src, scalar)
        dst = src & scalar.
    """

def tor(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tor(src0, src1)
        dst = src0 | src1.
    """

def tors(
    src: Array,
    scalar: Number,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tors(src, scalar)
        dst = src | scalar.
    """

def txor(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """txor(src0, src1)
        dst = src0 ^ src1.
    """

def txors(
    src: Array,
    scalar: Number,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """txors(src, scalar)
        dst = src ^ scalar.
    """

def tnot(src: Array, *, target: TargetName = 'a5', subnormals: Literal['keep', 'flush'] = 'keep') -> Result:
    """tnot(src)
        dst = ~src.
    """

def tshl(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tshl(src0, src1)
        dst = src0 << src1.
    """

def tshls(
    src: Array,
    scalar: Number,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tshls(src, scalar)
        dst = src << scalar.
    """

def tshr(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tshr(src0, src1)
        dst = src0 >> src1.
    """

def tshrs(
    src: Array,
    scalar: Number,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tshrs(src, scalar)
        dst = src >> scalar.
    """

def tcmp(
    src0: Array,
    src1: Array,
    cmp_mode: CmpMode | Literal['EQ', 'NE', 'LT', 'LE', 'GT', 'GE'],
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tcmp(src0, src1, cmp_mode)
        dst = the packed mask of `src0 cmp_mode src1`.
    """

def tcmps(
    src0: Array,
    src1: Number,
    cmp_mode: CmpMode | Literal['EQ', 'NE', 'LT', 'LE', 'GT', 'GE'],
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tcmps(src0, src1, cmp_mode)
        dst = the packed mask of `src0 cmp_mode src1`. If src1 is a tile, its first element is the scalar.
    """

def tsel(
    mask: Array,
    src0: Array,
    src1: Array,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tsel(mask, src0, src1, *, src_dtype=None)
        dst = src0 where the packed mask has a one, else src1.
    """

def tsels(
    mask: Array,
    src: Array,
    scalar: Number,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tsels(mask, src, scalar)
        dst = src where the packed mask has a one, else scalar.
    """

def trowsum(src: Array, *, target: TargetName = 'a5', subnormals: Literal['keep', 'flush'] = 'keep') -> Result:
    """trowsum(src)
        The first column of dst = the sum of each row.
    """

def trowprod(src: Array, *, target: TargetName = 'a5', subnormals: Literal['keep', 'flush'] = 'keep') -> Result:
    """trowprod(src)
        The first column of dst = the product of each row.
    """

def trowmax(src: Array, *, target: TargetName = 'a5', subnormals: Literal['keep', 'flush'] = 'keep') -> Result:
    """trowmax(src)
        The first column of dst = the maximum of each row.
    """

def trowmin(src: Array, *, target: TargetName = 'a5', subnormals: Literal['keep', 'flush'] = 'keep') -> Result:
    """trowmin(src)
        The first column of dst = the minimum of each row.
    """

def trowargmax(
    src: Array,
    dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """trowargmax(src, dtype=None)
        dst_idx = the first position of the maximum of each row, and dst_val that maximum.
    """

def trowargmin(
    src: Array,
    dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """trowargmin(src, dtype=None)
        dst_idx = the first position of the minimum of each row, and dst_val that minimum.
    """

def tcolsum(
    src: Array,
    is_binary: bool = False,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tcolsum(src, is_binary=False)
        The first row of dst = the sum of each column.
    """

def tcolprod(src: Array, *, target: TargetName = 'a5', subnormals: Literal['keep', 'flush'] = 'keep') -> Result:
    """tcolprod(src)
        The first row of dst = the product of each column.
    """

def tcolmax(src: Array, *, target: TargetName = 'a5', subnormals: Literal['keep', 'flush'] = 'keep') -> Result:
    """tcolmax(src)
        The first row of dst = the maximum of each column.
    """

def tcolmin(src: Array, *, target: TargetName = 'a5', subnormals: Literal['keep', 'flush'] = 'keep') -> Result:
    """tcolmin(src)
        The first row of dst = the minimum of each column.
    """

def tcolargmax(
    src: Array,
    dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tcolargmax(src, dtype=None)
        dst_idx = the first position of the maximum of each column, and dst_val that maximum.
    """

def tcolargmin(
    src: Array,
    dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tcolargmin(src, dtype=None)
        dst_idx = the first position of the minimum of each column, and dst_val that minimum.
    """

def tpairreducesum(src0: Array, *, target: TargetName = 'a5', subnormals: Literal['keep', 'flush'] = 'keep') -> Result:
    """tpairreducesum(src0)
        The first half of each row of dst = the sums of neighbouring columns.
    """

def texpands(
    scalar: Number,
    shape: SupportsIndex | Sizes,
    dtype: ElementType,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """texpands(scalar, shape, dtype)
        dst = scalar.
    """

def trowexpand(
    src: Array,
    shape: SupportsIndex | Sizes,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """trowexpand(src, shape, *, src_dtype=None)
        Every column of dst = the first column of src.
    """

def tcolexpand(
    src: Array,
    shape: SupportsIndex | Sizes,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tcolexpand(src, shape, *, src_dtype=None)
        Every row of dst = the first row of src.
    """

def trowexpandadd(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """trowexpandadd(src0, src1)
        dst = src0 + src1, where one source gives a value for each row.
    """

def trowexpandsub(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """trowexpandsub(src0, src1)
        dst = src0 - src1, where one source gives a value for each row.
    """

def trowexpandmul(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """trowexpandmul(src0, src1)
        dst = src0 * src1, where one source gives a value for each row.
    """

def trowexpanddiv(
    src0: Array,
    src1: Array,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """trowexpanddiv(src0, src1, precision='DEFAULT')
        dst = src0 / src1, where one source gives a value for each row.
    """

def trowexpandmax(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """trowexpandmax(src0, src1)
        dst = max(src0, src1), where one source gives a value for each row.
    """

def trowexpandmin(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """trowexpandmin(src0, src1)
        dst = min(src0, src1), where one source gives a value for each row.
    """

def trowexpandexpdif(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """trowexpandexpdif(src0, src1)
        dst = exp(src0 - src1), where one source gives a value for each row.
    """

def tcolexpandadd(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tcolexpandadd(src0, src1)
        dst = src0 + src1, where one source gives a value for each column.
    """

def tcolexpandsub(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tcolexpandsub(src0, src1)
        dst = src0 - src1, where one source gives a value for each column.
    """

def tcolexpandmul(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tcolexpandmul(src0, src1)
        dst = src0 * src1, where one source gives a value for each column.
    """

def tcolexpanddiv(
    src0: Array,
    src1: Array,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tcolexpanddiv(src0, src1, precision='DEFAULT')
        dst = src0 / src1, where one source gives a value for each column.
    """

def tcolexpandmax(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tcolexpandmax(src0, src1)
        dst = max(src0, src1), where one source gives a value for each column.
    """

def tcolexpandmin(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tcolexpandmin(src0, src1)
        dst = min(src0, src1), where one source gives a value for each column.
    """

def tcolexpandexpdif(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tcolexpandexpdif(src0, src1)
        dst = exp(src0 - src1), where one source gives a value for each column.
    """

def tpartadd(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tpartadd(src0, src1)
        dst = src0 + src1 where both are valid, else whichever is.
    """

def tpartmul(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tpartmul(src0, src1)
        dst = src0 * src1 where both are valid, else whichever is.
    """

def tpartmax(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tpartmax(src0, src1)
        dst = max(src0, src1) where both are valid, else whichever is.
    """

def tpartmin(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tpartmin(src0, src1)
        dst = min(src0, src1) where both are valid, else whichever is.
    """

def tpartargmax(
    src0: Array,
    src1: Array,
    src0_idx: Array,
    src1_idx: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> tuple[Result, Result]:
    """tpartargmax(src0, src1, src0_idx, src1_idx)
        dst = the greater valid source, and dst_idx that source's index.
    """

def tpartargmin(
    src0: Array,
    src1: Array,
    src0_idx: Array,
    src1_idx: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> tuple[Result, Result]:
    """tpartargmin(src0, src1, src0_idx, src1_idx)
        dst = the lesser valid source, and dst_idx that source's index.
    """

def tcvt(
    src: Array,
    dtype: ElementType | None = None,
    round_mode: RoundMode | Literal['CAST_NONE', 'CAST_RINT', 'CAST_ROUND', 'CAST_FLOOR', 'CAST_CEIL', 'CAST_TRUNC', 'CAST_ODD'] = 'CAST_RINT',
    sat_mode: SaturationMode | Literal['ON', 'OFF'] | None = None,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tcvt(src, dtype=None, round_mode='CAST_RINT', sat_mode=None, *, src_dtype=None)
        dst = src as another type. From f32 to f32, it rounds to a whole number.
    """

@overload
def tquant(
    src: Array,
    scale: Array,
    offset: Array | None = None,
    dtype: ElementType | None = None,
    *,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tquant(src, scale, offset=None, dtype=None, *, quant_type)
        dst = src * scale + offset, rounded to nearest even and saturated, with a scale and offset for each row.

    tquant(src, dtype=None, *, quant_type, scale_alg='OCP', grp_axis=1, interleave=False)
        dst = src in an MX format. Each group of 32 along grp_axis gets an exponent, a maximum and a factor.

    tquant(src, dtype=None, *, quant_type, store_mode)
        TQUANT to MXFP8 along the rows, where exp_zz also gets the exponents in the order that the cube takes.
    """
@overload
def tquant(
    src: Array,
    dtype: ElementType | None = None,
    *,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
    scale_alg: ScaleAlgorithm | Literal['OCP', 'NV'] = 'OCP',
    grp_axis: SupportsIndex = 1,
    interleave: bool = False,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> tuple[Result, Result, Result, Result]: ...
@overload
def tquant(
    src: Array,
    dtype: ElementType | None = None,
    *,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
    store_mode: VecStoreMode | Literal['ND', 'NZ'],
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> tuple[Result, Result, Result, Result, Result]: ...

def tdequant(
    src: Array,
    scale: Array,
    offset: Array,
    dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tdequant(src, scale, offset, dtype=None)
        dst = (src - offset) * scale, with an offset and a scale for each row.
    """

@overload
def tmov(
    src: Array,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tmov(src, *, src_dtype=None)
        dst = src, in another memory or layout. Between vec tiles of one layout, what is valid in both moves.

    tmov(src, pre_quant=None, dtype=None, relu=False)
        The same from an accumulator, scaled by pre_quant, converted and rectified.

    tmov(src, dtype=None)
        The same into bias memory, where 16-bit floats become f32.

    tmov(src, shape, grp_axis=1, *, src_dtype=None)
        dst = the exponents that TQUANT made along grp_axis, in the layout in which the cube takes scales.
    """
@overload
def tmov(
    src: Array,
    pre_quant: Number | None = None,
    dtype: ElementType | None = None,
    relu: bool = False,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result: ...
@overload
def tmov(
    src: Array,
    dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result: ...
@overload
def tmov(
    src: Array,
    shape: SupportsIndex | Sizes,
    grp_axis: SupportsIndex = 1,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result: ...

def tmov_fp(
    src: Array,
    fp: Array,
    dtype: ElementType | None = None,
    relu: bool = False,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tmov_fp(src, fp, dtype=None, relu=False)
        TMOV from an accumulator, scaled by fp, converted and rectified.
    """

@overload
def textract(
    src: Array,
    shape: SupportsIndex | Sizes,
    index_row: SupportsIndex = 0,
    index_col: SupportsIndex = 0,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """textract(src, shape, index_row=0, index_col=0, *, src_dtype=None)
        dst = the rectangle of src that starts at the given row and column.

    textract(src, pre_quant=None, *, shape, dtype=None, index_row=0, index_col=0, relu=False)
        The same from an accumulator, scaled by pre_quant, converted and rectified.

    textract(src, shape, index_row0=0, index_col0=0, index_row1=0, index_col1=0, *, src_dtype=None)
        dst0 and dst1 = two rectangles of src, each from a row and column of its own, cut into fractals.
    """
@overload
def textract(
    src: Array,
    pre_quant: Number | None = None,
    *,
    shape: SupportsIndex | Sizes,
    dtype: ElementType | None = None,
    index_row: SupportsIndex = 0,
    index_col: SupportsIndex = 0,
    relu: bool = False,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result: ...
@overload
def textract(
    src: Array,
    shape: SupportsIndex | Sizes,
    index_row0: SupportsIndex = 0,
    index_col0: SupportsIndex = 0,
    index_row1: SupportsIndex = 0,
    index_col1: SupportsIndex = 0,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> tuple[Result, Result]: ...

def textract_fp(
    src: Array,
    fp: Array,
    shape: SupportsIndex | Sizes,
    dtype: ElementType | None = None,
    index_row: SupportsIndex = 0,
    index_col: SupportsIndex = 0,
    relu: bool = False,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """textract_fp(src, fp, shape, dtype=None, index_row=0, index_col=0, relu=False)
        TEXTRACT from an accumulator, scaled by fp, converted and rectified.
    """

@overload
def tinsert(
    dst: Array,
    src: Array,
    index_row: SupportsIndex = 0,
    index_col: SupportsIndex = 0,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tinsert(dst, src, index_row=0, index_col=0, *, src_dtype=None)
        The rectangle of dst that starts at the given row and column = src.

    tinsert(dst, src, pre_quant=None, index_row=0, index_col=0, relu=False, *, src_dtype=None)
        The same from an accumulator, scaled by pre_quant, converted and rectified.
    """
@overload
def tinsert(
    dst: Array,
    src: Array,
    pre_quant: Number | None = None,
    index_row: SupportsIndex = 0,
    index_col: SupportsIndex = 0,
    relu: bool = False,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result: ...

def tinsert_fp(
    dst: Array,
    src: Array,
    fp: Array,
    index_row: SupportsIndex = 0,
    index_col: SupportsIndex = 0,
    relu: bool = False,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tinsert_fp(dst, src, fp, index_row=0, index_col=0, relu=False, *, src_dtype=None)
        TINSERT from an accumulator, scaled by fp, converted and rectified.
    """

def ttrans(
    src: Array,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """ttrans(src, *, src_dtype=None)
        dst = the transpose of src.
    """

@overload
def tconcat(
    src0: Array,
    src1: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tconcat(src0, src1)
        dst = src0 and src1, side by side.

    tconcat(src0, src1, src0_idx, src1_idx)
        Each row of dst starts with as many of src0 and of src1 as their idx tiles say; dst_idx gets the total.
    """
@overload
def tconcat(
    src0: Array,
    src1: Array,
    src0_idx: Array,
    src1_idx: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result: ...

def tinterleave(
    src1: Array,
    src0: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> tuple[Result, Result]:
    """tinterleave(src1, src0)
        dst0 and dst1, side by side, = the columns of src0 and src1 in turn.
    """

@overload
def tdeinterleave(
    src1: Array,
    src0: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> tuple[Result, Result]:
    """tdeinterleave(src1, src0)
        dst0 = the even columns of src0 and src1, side by side, and dst1 the odd ones.

    tdeinterleave(src)
        dst0 = the even columns of src, and dst1 the odd ones.
    """
@overload
def tdeinterleave(
    src: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> tuple[Result, Result]: ...

def tfillpad(
    src: Array,
    shape: SupportsIndex | Sizes,
    pad: Pad,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tfillpad(src, shape, pad, *, src_dtype=None)
        dst = the valid region of src, and the pad value of dst in the rest of its shape.
    """

def tfillpad_inplace(
    src: Array,
    shape: SupportsIndex | Sizes,
    pad: Pad,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tfillpad_inplace(src, shape, pad, *, src_dtype=None)
        TFILLPAD where dst and src share their bytes.
    """

def tfillpad_expand(
    src: Array,
    shape: SupportsIndex | Sizes,
    pad: Pad,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tfillpad_expand(src, shape, pad, *, src_dtype=None)
        TFILLPAD into a dst that may be larger than src.
    """

@overload
def tgather(
    src0: Array,
    indices: Array,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tgather(src0, indices, *, src_dtype=None)
        dst = the elements of src0 that indices name, counted through the whole tile row by row.

    tgather(src, dtype=None, *, mask_pattern, axis='row', src_dtype=None)
        dst = the columns or rows of src that the pattern picks, as any type of their width.

    tgather(src0, k_value, offset, dtype=None, *, cmp_mode)
        Each row of dst lists offset plus the positions where `src0 cmp_mode k_value`; cdst counts them.
    """
@overload
def tgather(
    src: Array,
    dtype: ElementType | None = None,
    *,
    mask_pattern: MaskPattern | Literal['P0101', 'P1010', 'P0001', 'P0010', 'P0100', 'P1000', 'P1111'],
    axis: Along | Literal['row', 'col', 'ROW', 'COL'] = 'row',
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result: ...
@overload
def tgather(
    src0: Array,
    k_value: Array,
    offset: Number,
    dtype: ElementType | None = None,
    *,
    cmp_mode: CmpMode | Literal['EQ', 'NE', 'LT', 'LE', 'GT', 'GE'],
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> tuple[Result, Result]: ...

def tgatherb(
    src: Array,
    offset: Array,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tgatherb(src, offset, *, src_dtype=None)
        Each block of 32 bytes of dst = those of src at the byte that offset names.
    """

@overload
def tscatter(
    src: Array,
    indices: Array,
    shape: SupportsIndex | Sizes,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tscatter(src, indices, shape)
        dst = zero, but src at the elements that indices name, counted through the whole tile row by row.

    tscatter(src, mask_pattern, axis='row')
        dst = src in the columns or rows that the pattern picks, and zero in the others.
    """
@overload
def tscatter(
    src: Array,
    mask_pattern: MaskPattern | Literal['P0101', 'P1010', 'P0001', 'P0010', 'P0100', 'P1000', 'P1111'],
    axis: Along | Literal['row', 'col', 'ROW', 'COL'] = 'row',
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result: ...

def tsort32(
    src: Array,
    idx: Array,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tsort32(src, idx)
        dst = records of src and idx, sorted within each run of 32 columns.
    """

@overload
def tmrgsort(
    src: Array,
    block_len: SupportsIndex,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tmrgsort(src, block_len)
        dst = the records of src, with each four sorted blocks of block_len elements merged into one.

    tmrgsort(src0, src1, src2=None, src3=None, exhausted=False)
        dst = the records of two to four sorted lists, merged. executed counts those taken from each.
    """
@overload
def tmrgsort(
    src0: Array,
    src1: Array,
    src2: Array | None = None,
    src3: Array | None = None,
    exhausted: bool = False,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> tuple[Result, Result]: ...

def tmatmul(
    a: Array,
    b: Array,
    dtype: ElementType | None = None,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tmatmul(a, b, dtype=None, *, src_dtype=None)
        dst = a @ b.
    """

@overload
def tmatmul_acc(
    acc: Array,
    a: Array,
    b: Array,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tmatmul_acc(acc, a, b, *, src_dtype=None)
        dst = acc + a @ b.

    tmatmul_acc(dst, a, b, *, src_dtype=None)
        dst = dst + a @ b.
    """
@overload
def tmatmul_acc(
    dst: Array,
    a: Array,
    b: Array,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result: ...

def tmatmul_bias(
    a: Array,
    b: Array,
    bias: Array,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tmatmul_bias(a, b, bias, *, src_dtype=None)
        dst = a @ b + bias.
    """

@overload
def tmatmul_mx(
    a: Array,
    a_scale: Array,
    b: Array,
    b_scale: Array,
    bias: Array | None = None,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tmatmul_mx(a, a_scale, b, b_scale, bias=None, *, src_dtype=None)
        dst = a @ b + bias, with a scale for each 32 along k.

    tmatmul_mx(acc, a, a_scale, b, b_scale, *, src_dtype=None)
        dst = acc + a @ b, with a scale for each 32 along k.
    """
@overload
def tmatmul_mx(
    acc: Array,
    a: Array,
    a_scale: Array,
    b: Array,
    b_scale: Array,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result: ...

def tgemv(
    a: Array,
    b: Array,
    dtype: ElementType | None = None,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tgemv(a, b, dtype=None, *, src_dtype=None)
        dst = a @ b. Only the first row of a is used.
    """

def tgemv_acc(
    acc: Array,
    a: Array,
    b: Array,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tgemv_acc(acc, a, b, *, src_dtype=None)
        dst = acc + a @ b. Only the first row of a is used.
    """

def tgemv_bias(
    a: Array,
    b: Array,
    bias: Array,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tgemv_bias(a, b, bias, *, src_dtype=None)
        dst = a @ b + bias. Only the first row of a is used.
    """

@overload
def tgemv_mx(
    a: Array,
    a_scale: Array,
    b: Array,
    b_scale: Array,
    bias: Array | None = None,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tgemv_mx(a, a_scale, b, b_scale, bias=None, *, src_dtype=None)
        dst = a @ b + bias, with a scale for each 32 along k. Only the first row of a is used.

    tgemv_mx(acc, a, a_scale, b, b_scale, *, src_dtype=None)
        dst = acc + a @ b, with a scale for each 32 along k. Only the first row of a is used.
    """
@overload
def tgemv_mx(
    acc: Array,
    a: Array,
    a_scale: Array,
    b: Array,
    b_scale: Array,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result: ...

def timg2col(
    src: Array,
    pos_m: Number = 0,
    pos_k: Number = 0,
    *,
    shape: SupportsIndex | Sizes,
    filter: SupportsIndex | Sizes,
    stride: SupportsIndex | Sizes = ...,
    dilation: SupportsIndex | Sizes = ...,
    padding: SupportsIndex | Sizes = ...,
    pad: Pad = 'zero',
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """timg2col(src, pos_m=0, pos_k=0, *, shape, filter, stride=(1, 1), dilation=(1, 1), padding=(0, 0, 0, 0), pad='zero')
        dst = the matrix with a row for each position of the filter and a column for each of (C1, its taps, C0), from row pos_m and column pos_k.
    """

def tci(
    start: Number,
    shape: SupportsIndex | Sizes,
    dtype: ElementType,
    descending: bool = False,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """tci(start, shape, dtype, descending=False)
        dst = start, start + 1 and so on, or counting down.
    """

def ttri(
    diagonal: Number,
    shape: SupportsIndex | Sizes,
    dtype: ElementType,
    upper: bool = False,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """ttri(diagonal, shape, dtype, upper=False)
        dst = 1 where column - row is at most diagonal, or with upper at least, else 0.
    """

def trandom(
    key: Sequence[Number] | Array,
    counter: Sequence[Number] | Array,
    shape: SupportsIndex | Sizes,
    dtype: ElementType,
    rounds: SupportsIndex = 10,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """trandom(key, counter, shape, dtype, rounds=10)
        dst = random bits, from Philox4x32.
    """

def thistogram(
    src: Array,
    idx: Array,
    hist_byte: SupportsIndex,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """thistogram(src, idx, hist_byte)
        Column n of dst = how many of the row have a byte hist_byte of at most n, and higher bytes as idx says.
    """

def tbroadcast(*args: object, **kwargs: object) -> NoReturn:
    """Multi-card communication, which is not supported."""

def tget(*args: object, **kwargs: object) -> NoReturn:
    """Multi-card communication, which is not supported."""

def tget_async(*args: object, **kwargs: object) -> NoReturn:
    """Multi-card communication, which is not supported."""

def tnotify(*args: object, **kwargs: object) -> NoReturn:
    """Multi-card communication, which is not supported."""

def tput(*args: object, **kwargs: object) -> NoReturn:
    """Multi-card communication, which is not supported."""

def tput_async(*args: object, **kwargs: object) -> NoReturn:
    """Multi-card communication, which is not supported."""

def treduce(*args: object, **kwargs: object) -> NoReturn:
    """Multi-card communication, which is not supported."""

def ttest(*args: object, **kwargs: object) -> NoReturn:
    """Multi-card communication, which is not supported."""

def twait(*args: object, **kwargs: object) -> NoReturn:
    """Multi-card communication, which is not supported."""
