# Made from the records by `make generate`; do not edit it.
# Some forms differ only in where their tiles are, which no type says.
# mypy: disable-error-code="overload-cannot-match"
# pyright: reportOverlappingOverload=false

"""The Ascend 950 register operations as pure functions, under PyPTO Pro's names. See docs/registers.md.

A mask is one bool per lane, and inactive lanes become zero. An option is given by name, as in `pos="HIGHEST"`.
"""

from collections.abc import Sequence
from typing import Final, Literal, NoReturn, SupportsIndex, overload

from ptojax.isa.hints import Array, ElementType, Number, PipeLike, Result, Sizes
from ptojax.isa.operands import Pad
from ptojax.targets import TargetName
from ptojax.isa.vf.builder import AddressRegister
from ptojax.isa.vf.builder import UnalignRegister
from ptojax.isa.vf.enums import BinType
from ptojax.isa.vf.enums import CastLayout
from ptojax.isa.vf.enums import DataCopyMode
from ptojax.isa.vf.enums import DuplicatePos
from ptojax.isa.vf.enums import HistType
from ptojax.isa.vf.enums import IndexOrder
from ptojax.isa.vf.enums import LoadDist
from ptojax.isa.vf.enums import MaskPattern
from ptojax.isa.vf.enums import MaskWidth
from ptojax.isa.vf.enums import MemBarMode
from ptojax.isa.vf.enums import MergeMode
from ptojax.isa.vf.enums import PackPart
from ptojax.isa.vf.enums import SaturateMode
from ptojax.isa.vf.enums import SqueezeMode
from ptojax.isa.vf.enums import StoreDist
from ptojax.numerics.formats import VFRoundMode

__all__ = [
    'abs', 'abs_sub', 'add', 'addc', 'adds', 'and_', 'arange', 'astype', 'axpy', 'bit_cast', 'clear_spr',
    'create_addr_reg', 'create_mask', 'de_interleave', 'div', 'eq', 'exp', 'exp_sub', 'full', 'gather', 'ge',
    'get_mask_spr', 'gt', 'histograms', 'interleave', 'le', 'leaky_relu', 'ln', 'load', 'load_align', 'load_unalign',
    'load_unalign_init', 'load_unalign_pre', 'log', 'log10', 'log2', 'lt', 'mask_gen_with_reg_tensor', 'max', 'maxs',
    'mem_bar', 'min', 'mins', 'move', 'mul', 'mul_add_dst', 'mul_dst_add', 'mull', 'muls', 'muls_cast', 'ne', 'neg',
    'not_', 'or_', 'pack', 'pair_reduce_sum', 'prelu', 'reduce_max', 'reduce_min', 'reduce_sum', 'relu', 'scatter',
    'select', 'shift_left', 'shift_right', 'sqrt', 'squeeze', 'store', 'store_align', 'store_unalign',
    'store_unalign_post', 'sub', 'subc', 'subs', 'truncate', 'unalign_reg_for_store', 'unpack', 'unsqueeze',
    'update_mask', 'xor'
]

def abs(
    src: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """|src|. The least integer stays negative."""

def neg(
    src: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """-src."""

def relu(
    src: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """max(src, 0)."""

def exp(
    src: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    precision: bool | str = False,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """e to the power of src."""

def sqrt(
    src: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    precision: bool | str = False,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The square root."""

def ln(
    src: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    precision: bool | str = False,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The natural logarithm."""

def log(
    src: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    precision: bool | str = False,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The natural logarithm."""

def log2(
    src: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    precision: bool | str = False,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """ln(src), rounded, times 1 / ln(2)."""

def log10(
    src: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    precision: bool | str = False,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """ln(src), rounded, times 1 / ln(10)."""

def add(
    src0: Array,
    src1: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    dst: Array | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """src0 + src1."""

def sub(
    src0: Array,
    src1: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """src0 - src1."""

def mul(
    src0: Array,
    src1: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """src0 * src1."""

def max(
    src0: Array,
    src1: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    dst: Array | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The greater, or NaN if either is."""

def min(
    src0: Array,
    src1: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    dst: Array | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The lesser, or NaN if either is."""

def prelu(
    src0: Array,
    src1: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """src0 if src0 > 0 else src0 * src1."""

def adds(
    src: Array,
    scalar: Number,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """src + scalar."""

def subs(
    src: Array,
    scalar: Number,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """src - scalar."""

def muls(
    src: Array,
    scalar: Number,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """src * scalar."""

def maxs(
    src: Array,
    scalar: Number,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """max(src, scalar)."""

def mins(
    src: Array,
    scalar: Number,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """min(src, scalar)."""

def leaky_relu(
    src: Array,
    scalar: Number,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """src if src > 0 else src * scalar."""

def div(
    src0: Array,
    src1: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    precision: bool = False,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """src0 / src1. Integers truncate. Floats are correctly rounded, whatever `precision` is."""

def abs_sub(
    src0: Array,
    src1: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """|src0 - src1|. In i64 it wraps."""

def truncate(
    src: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    round_mode: VFRoundMode | Literal['CAST_ROUND', 'CAST_RINT', 'CAST_FLOOR', 'CAST_CEIL', 'CAST_TRUNC', 'CAST_ODD', 'CAST_HYBRID'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """src as a whole number of the same type, towards zero unless `round_mode` says otherwise."""

def mul_add_dst(
    src0: Array,
    src1: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    dst: Array | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """src0 * src1 + dst, rounded once."""

def mul_dst_add(
    src0: Array,
    src1: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    dst: Array | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """dst * src0 + src1, rounded once."""

def axpy(
    src: Array,
    scalar: Number,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    dst: Array | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """src * scalar + dst, rounded once."""

def mull(
    src0: Array,
    src1: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The low and the high word of src0 * src1."""

def addc(
    src0: Array,
    src1: Array,
    carry_in: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The carry, and src0 + src1 + carry_in."""

def subc(
    src0: Array,
    src1: Array,
    borrow_in: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The carry, and src0 - src1, less one where borrow_in is clear. Both masks are set where nothing is borrowed."""

def astype(
    src: Array,
    mask: Array,
    dtype: ElementType,
    layout: CastLayout | Literal['ZERO', 'ONE', 'TWO', 'THREE'] = ...,
    round_mode: VFRoundMode | Literal['CAST_ROUND', 'CAST_RINT', 'CAST_FLOOR', 'CAST_CEIL', 'CAST_TRUNC', 'CAST_ODD', 'CAST_HYBRID'] | None = None,
    saturate: SaturateMode | Literal['OFF', 'ON'] | None = None,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """Convert the active source lanes. Between widths, `layout` picks the narrow lanes, and the others are zero."""

def bit_cast(
    src: Array,
    dtype: ElementType,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The same 256 bytes as another type."""

def muls_cast(
    src: Array,
    scalar: Number,
    mask: Array,
    dtype: ElementType,
    layout: CastLayout | Literal['ZERO', 'ONE', 'TWO', 'THREE'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """src * scalar in f32, converted to f16 with ties away from zero."""

def exp_sub(
    src0: Array,
    src1: Array,
    mask: Array,
    layout: CastLayout | Literal['ZERO', 'ONE', 'TWO', 'THREE'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """exp(src0 - src1) in f32. From f16, `layout` picks the even or odd lanes, and the even lanes' mask bits count."""

def load_align(
    src: Array,
    offset: SupportsIndex | Sizes | AddressRegister | Array = 0,
    dtype: ElementType | None = None,
    dist: LoadDist | Literal['NORM', 'BRC', 'BRC_B8', 'BRC_B16', 'BRC_B32', 'US', 'US_B8', 'US_B16', 'DS', 'DS_B8', 'DS_B16', 'UNPK', 'UNPK_B8', 'UNPK_B16', 'UNPK_B32', 'UNPK4', 'BLK', 'E2B', 'E2B_B16', 'E2B_B32', 'DINTLV_B8', 'DINTLV_B16', 'DINTLV_B32'] | None = None,
    data_copy_mode: DataCopyMode | Literal['NORM', 'DATA_BLOCK_LOAD', 'DATA_BLOCK_COPY'] = ...,
    block_stride: SupportsIndex = 0,
    repeat_stride: SupportsIndex = 0,
    post_update: bool = False,
    *,
    at: SupportsIndex = 0,
    dst: Array | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """Load a register, two of them, or a mask if the target already is one. In block mode, `offset` is a mask."""

def load(
    src: Array,
    stride: SupportsIndex | None = None,
    post_update: bool = False,
    repeat_stride: SupportsIndex | None = None,
    count: SupportsIndex | None = None,
    dtype: ElementType | None = None,
    *,
    at: SupportsIndex = 0,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """Load a register from any element. A stride, in elements, post-updates the pointer."""

def load_unalign_init(*, target: TargetName = 'a5', subnormals: Literal['keep', 'flush'] = 'keep') -> UnalignRegister:
    """A register for load_unalign_pre and load_unalign."""

def load_unalign_pre(
    ureg: UnalignRegister,
    src: Array,
    *,
    at: SupportsIndex = 0,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> None:
    """Prepare `ureg` for unaligned loads that start at src."""

def load_unalign(
    ureg: UnalignRegister,
    src: Array,
    stride: SupportsIndex | None = None,
    post_update: bool = False,
    dtype: ElementType | None = None,
    *,
    at: SupportsIndex = 0,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """As load, after load_unalign_pre."""

def gather(
    src: Array,
    indices: Array,
    mask: Array | None = None,
    data_copy_mode: DataCopyMode | Literal['NORM', 'DATA_BLOCK_LOAD', 'DATA_BLOCK_COPY'] = ...,
    *,
    at: SupportsIndex = 0,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """Elements of a tile, 32-byte blocks of it by byte offset, or, without a mask, lanes of a register.

    From a tile, each element takes a lane as wide as its index or itself, whichever is wider, and is padded with zeros.
    """

def create_addr_reg(
    index0: SupportsIndex,
    stride0: SupportsIndex,
    index1: SupportsIndex = 0,
    stride1: SupportsIndex = 0,
    index2: SupportsIndex = 0,
    stride2: SupportsIndex = 0,
    index3: SupportsIndex = 0,
    stride3: SupportsIndex = 0,
    dtype: ElementType = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> AddressRegister:
    """An offset for load_align and store_align: the sum of each index times its stride, in elements of `dtype`."""

def mem_bar(
    mode: MemBarMode | Literal['VST_VLD', 'VLD_VST', 'VST_VST', 'VST_LD', 'VST_ST', 'VLD_ST', 'ST_VLD', 'ST_VST', 'LD_VST', 'VV_ALL', 'VS_ALL', 'SV_ALL'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> None:
    """Order accesses to memory. Here they always run in program order."""

def and_(
    src0: Array,
    src1: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """src0 & src1, on the bits of registers or masks."""

def or_(
    src0: Array,
    src1: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """src0 | src1, on the bits of registers or masks."""

def xor(
    src0: Array,
    src1: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """src0 ^ src1, on the bits of registers or masks."""

def not_(
    src: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """~src, on the bits of a register or mask."""

def shift_left(
    src: Array,
    shift: Number,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """src << shift, for a scalar or a register. Shifting out every bit gives 0."""

def shift_right(
    src: Array,
    shift: Number,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """src >> shift, for a scalar or a register. Signed types keep their sign."""

def eq(
    a: Array,
    b: Number,
    mask: Array,
    cmp_dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The mask of a == b, for a scalar or a register. With `cmp_dtype`, their bytes are read as that."""

def ne(
    a: Array,
    b: Number,
    mask: Array,
    cmp_dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The mask of a != b, for a scalar or a register. With `cmp_dtype`, their bytes are read as that."""

def lt(
    a: Array,
    b: Number,
    mask: Array,
    cmp_dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The mask of a < b, for a scalar or a register. With `cmp_dtype`, their bytes are read as that."""

def le(
    a: Array,
    b: Number,
    mask: Array,
    cmp_dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The mask of a <= b, for a scalar or a register. With `cmp_dtype`, their bytes are read as that."""

def gt(
    a: Array,
    b: Number,
    mask: Array,
    cmp_dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The mask of a > b, for a scalar or a register. With `cmp_dtype`, their bytes are read as that."""

def ge(
    a: Array,
    b: Number,
    mask: Array,
    cmp_dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The mask of a >= b, for a scalar or a register. With `cmp_dtype`, their bytes are read as that."""

def select(
    src0: Array,
    src1: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """src0 in active lanes and src1 in the others, for registers or masks."""

def move(
    src: Array,
    mask: Array | None = None,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    dst: Array | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """Copy a register or mask. In inactive lanes, a register keeps what it held and a mask is cleared."""

def create_mask(
    pattern: MaskPattern | Literal['ALL', 'ALLF', 'VL1', 'VL2', 'VL3', 'VL4', 'VL8', 'VL16', 'VL32', 'VL64', 'VL128', 'M3', 'M4', 'H', 'Q'] = ...,
    dtype: ElementType = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """ALL or no (ALLF) lanes, the first n (VLn), half (H) or quarter (Q), or every third (M3) or fourth (M4)."""

def update_mask(
    scalar: Number,
    dtype: ElementType = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The first `scalar` lanes. The count is unsigned, so a negative one gives them all."""

def mask_gen_with_reg_tensor(
    src: Array,
    offset: SupportsIndex = 0,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """A mask from a register's bits, one to a lane. `offset` counts such runs of bits."""

def get_mask_spr(
    width: MaskWidth | Literal['B32', 'B16'] = ...,
    *,
    vec_mask: SupportsIndex = 340282366920938463463374607431768211455,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The mask that pl.set_vec_mask set, one bit to a lane."""

def unsqueeze(
    mask: Array,
    dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """For each lane, how many active lanes come before it."""

def reduce_sum(
    src: Array,
    mask: Array,
    datablock: bool = False,
    merge_mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """Lane 0 gets the sum of the active lanes, added as a binary tree. With `datablock`, lanes 0 to 7 get one result for each 32 bytes."""

def reduce_max(
    src: Array,
    mask: Array,
    datablock: bool = False,
    merge_mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """Lane 0 gets the maximum, and lane 1 its index as an integer. With `datablock`, lanes 0 to 7 get one result for each 32 bytes."""

def reduce_min(
    src: Array,
    mask: Array,
    datablock: bool = False,
    merge_mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """Lane 0 gets the minimum, and lane 1 its index as an integer. With `datablock`, lanes 0 to 7 get one result for each 32 bytes."""

def pair_reduce_sum(
    src: Array,
    mask: Array,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The lower half gets the sums of neighbouring lanes."""

def histograms(
    src: Array,
    mask: Array,
    bin_type: BinType | Literal['BIN0', 'BIN1'] = ...,
    hist_type: HistType | Literal['ACCUMULATE', 'FREQUENCY'] = ...,
    *,
    dst: Array | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """Add to lane n of dst how many active bytes are at most n (ACCUMULATE) or equal n. For BIN1, read n + 128."""

def full(
    src: Number,
    mask: Array | None = None,
    dtype: ElementType | None = None,
    mode: MergeMode | Literal['ZEROING', 'MERGING'] = ...,
    pos: DuplicatePos | Literal['LOWEST', 'HIGHEST'] | None = None,
    *,
    src_dtype: ElementType | Sequence[ElementType] | None = None,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """A scalar in every active lane, or the LOWEST or HIGHEST lane of a register, whether that is active or not."""

def arange(
    start: Number,
    dtype: ElementType,
    index_order: IndexOrder | Literal['INCREASE_ORDER', 'DECREASE_ORDER'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """start, start + 1, ... Decreasing gives these in reverse, but 64-bit types count down from start."""

def interleave(
    src0: Array,
    src1: Array,
    dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """Lanes of src0 and src1 in turn, filling two registers or masks. For masks, `dtype` gives the width of a lane."""

def de_interleave(
    src0: Array,
    src1: Array,
    dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The even lanes of src0 and src1, then the odd ones. For masks, `dtype` gives the width of a lane."""

def pack(
    src: Array,
    dtype: ElementType | None = None,
    part: PackPart | Literal['LOWER', 'UPPER'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The low half of each lane, or every second bit of a mask, in the LOWER or UPPER half. The rest is zero."""

def unpack(
    src: Array,
    dtype: ElementType | None = None,
    part: PackPart | Literal['LOWER', 'UPPER'] = ...,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The LOWER or UPPER half of a register or mask, with each lane twice as wide. Signed types keep their sign."""

def squeeze(
    src: Array,
    mask: Array,
    gather_mode: SqueezeMode | Literal['NO_STORE_REG', 'STORE_REG'] = ...,
    dtype: ElementType | None = None,
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """The active lanes side by side, then zeros. Unless NO_STORE_REG is given, their bytes are counted in AR."""

def clear_spr(*, target: TargetName = 'a5', subnormals: Literal['keep', 'flush'] = 'keep') -> None:
    """Set the AR special register to zero."""

def store_align(
    dst: Array,
    src: Array,
    mask: Array | SupportsIndex | Sizes | AddressRegister | None = None,
    offset: SupportsIndex | Sizes | AddressRegister | Array = 0,
    repeat_stride: SupportsIndex = 0,
    *,
    dist: StoreDist | Literal['NORM', 'NORM_B16', 'FIRST_ELEMENT', 'PACK', 'PACK4', 'INTLV', 'INTLV_B32', 'NORM_B8', 'NORM_B32', 'FIRST_ELEMENT_B8', 'FIRST_ELEMENT_B16', 'FIRST_ELEMENT_B32', 'PACK_B16', 'PACK_B32', 'PACK_B64', 'PACK4_B32', 'INTLV_B8', 'INTLV_B16'] = ...,
    data_copy_mode: DataCopyMode | Literal['NORM', 'DATA_BLOCK_LOAD', 'DATA_BLOCK_COPY'] = ...,
    block_stride: SupportsIndex | None = None,
    post_update: bool = False,
    at: SupportsIndex = 0,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """Store `(src, mask, offset)`, two registers `(even, odd, mask)` interleaved, or a mask `(src, offset)`.

    In block mode, the place of `offset` is that of `block_stride`.
    """

def store(
    dst: Array,
    src: Array,
    count: SupportsIndex | None = None,
    post_update: bool = False,
    repeat_stride: SupportsIndex | None = None,
    *,
    at: SupportsIndex = 0,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """Store the first `count` lanes, or all, at any element. A post-update moves the pointer past them."""

def unalign_reg_for_store(
    *,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> UnalignRegister:
    """A register for store_unalign and store_unalign_post."""

def store_unalign(
    dst: Array,
    src: Array,
    align_reg: UnalignRegister,
    stride: SupportsIndex | None = None,
    post_update: bool = False,
    *,
    at: SupportsIndex = 0,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """Store `stride` lanes at the pointer's cursor; without it, what the latest squeeze gathered, behind the earlier.

    A mask is stored as one bit for each lane of the tile's type, and always moves the cursor.
    """

def store_unalign_post(
    dst: Array,
    align_reg: UnalignRegister,
    stride: SupportsIndex = 0,
    post_update: bool = False,
    *,
    at: SupportsIndex = 0,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """End a run of store_unalign. A post-update then moves the cursor by `stride` elements."""

def scatter(
    dst: Array,
    src: Array,
    index: Array,
    mask: Array,
    *,
    at: SupportsIndex = 0,
    target: TargetName = 'a5',
    subnormals: Literal['keep', 'flush'] = 'keep',
) -> Result:
    """Store each active lane at its index; of equal indices, the last wins. 8-bit types store only their even lanes."""
