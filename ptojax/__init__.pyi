# Made from the records by `make generate`; do not edit it.
# Some forms differ only in where their tiles are, which no type says.
# mypy: disable-error-code="overload-cannot-match"
# pyright: reportOverlappingOverload=false

"""A bit-exact functional simulator of the Ascend PTO tile ISA, in JAX.

The names in the `__all__` of `ptojax`, `ptojax.isa`, `ptojax.isa.vf`, `ptojax.ops` and `ptojax.cost` are public.
Everything else is private.

PYTEST_DONT_REWRITE, or pytest warns that a package of its plugin was imported before it started.
"""

from collections.abc import Sequence
from typing import Final, Literal, NoReturn, SupportsIndex, overload

from ptojax.isa.hints import Array, ElementType, Number, PipeLike, Result, Sizes
from ptojax.isa.operands import Pad
from ptojax.targets import TargetName
from ptojax import cost as cost
from ptojax import isa as isa
from ptojax import ops as ops
from ptojax.advice.items import Advice as Advice
from ptojax.builder.calls import Phase
from ptojax.builder.moves import MoveMode
from ptojax.errors import Finding as Finding
from ptojax.errors import PtoError as PtoError
from ptojax.frontends import load as load
from ptojax.frontends.asm import parse as parse
from ptojax.frontends.python import kernel as kernel
from ptojax.frontends.python import quant_word as quant_word
from ptojax.frontends.python.cores import Queue as Queue
from ptojax.frontends.python.cores import block_idx as block_idx
from ptojax.frontends.python.cores import block_num as block_num
from ptojax.frontends.python.cores import core_kind as core_kind
from ptojax.frontends.python.cores import dcci as dcci
from ptojax.frontends.python.cores import set_cross_core as set_cross_core
from ptojax.frontends.python.cores import sub_block_idx as sub_block_idx
from ptojax.frontends.python.cores import wait_cross_core as wait_cross_core
from ptojax.frontends.python.intrinsics import Event as Event
from ptojax.frontends.python.tensor import GlobalTensor as GlobalTensor
from ptojax.frontends.python.tile import ConvTile as ConvTile
from ptojax.frontends.python.tile import Tile as Tile
from ptojax.isa.operands import Format
from ptojax.isa.stages import Pipe
from ptojax.isa.tile.conv import FmatrixMode
from ptojax.isa.tile.convert import RoundMode as RoundMode
from ptojax.isa.tile.convert import SaturationMode as SaturationMode
from ptojax.isa.tile.gather import Along
from ptojax.isa.tile.gather import MaskPattern as MaskPattern
from ptojax.isa.tile.lanes import Precision
from ptojax.isa.tile.memory import Atomic
from ptojax.isa.tile.memory import PrintFormat
from ptojax.isa.tile.quantise import QuantType
from ptojax.isa.tile.quantise import ScaleAlgorithm
from ptojax.isa.tile.quantise import VecStoreMode
from ptojax.isa.tile.tables import Coalesce
from ptojax.isa.tile.tables import OutOfBounds
from ptojax.launch.kernel import Kernel as Kernel
from ptojax.launch.watching import watch as watch
from ptojax.numerics.elements import CmpMode as CmpMode
from ptojax.numerics.int64 import Int64Pair as Int64Pair
from ptojax.shim import install_pypto as install_pypto
from ptojax.sweep.api import Sweep as Sweep
from ptojax.sweep.declaring.tensors import Input as Input
from ptojax.sweep.declaring.tensors import Output as Output

__all__ = [
    'Advice', 'CmpMode', 'ConvTile', 'Event', 'Finding', 'GlobalTensor', 'Input', 'Int64Pair', 'Kernel', 'MGATHER',
    'MSCATTER', 'MaskPattern', 'Output', 'PIPE_ALL', 'PIPE_FIX', 'PIPE_M', 'PIPE_MTE1', 'PIPE_MTE2', 'PIPE_MTE3',
    'PIPE_S', 'PIPE_V', 'PtoError', 'Queue', 'RoundMode', 'SETFMATRIX', 'SETHF32MODE', 'SETTF32MODE',
    'SET_IMG2COL_PADDING', 'SET_IMG2COL_RPT', 'SYNCALL', 'SaturationMode', 'Sweep', 'TABS', 'TADD', 'TADDC',
    'TADDDEQRELU', 'TADDRELUCONV', 'TADDS', 'TADDSC', 'TAND', 'TANDS', 'TASSIGN', 'TAXPY', 'TCI', 'TCMP', 'TCMPS',
    'TCOLARGMAX', 'TCOLARGMIN', 'TCOLEXPAND', 'TCOLEXPANDADD', 'TCOLEXPANDDIV', 'TCOLEXPANDEXPDIF', 'TCOLEXPANDMAX',
    'TCOLEXPANDMIN', 'TCOLEXPANDMUL', 'TCOLEXPANDSUB', 'TCOLMAX', 'TCOLMIN', 'TCOLPROD', 'TCOLSUM', 'TCONCAT', 'TCVT',
    'TDEINTERLEAVE', 'TDEQUANT', 'TDIV', 'TDIVS', 'TEXP', 'TEXPANDS', 'TEXTRACT', 'TEXTRACT_FP', 'TFILLPAD',
    'TFILLPAD_EXPAND', 'TFILLPAD_INPLACE', 'TFMOD', 'TFMODS', 'TFUSEDMULADD', 'TFUSEDMULADDRELU', 'TGATHER', 'TGATHERB',
    'TGEMV', 'TGEMV_ACC', 'TGEMV_BIAS', 'TGEMV_MX', 'TGET_SCALE_ADDR', 'THISTOGRAM', 'TIMG2COL', 'TINSERT',
    'TINSERT_FP', 'TINTERLEAVE', 'TLOAD', 'TLOG', 'TLRELU', 'TMATMUL', 'TMATMUL_ACC', 'TMATMUL_BIAS', 'TMATMUL_MX',
    'TMAX', 'TMAXS', 'TMIN', 'TMINS', 'TMOV', 'TMOV_FP', 'TMRGSORT', 'TMUL', 'TMULADDDST', 'TMULS', 'TNEG', 'TNOT',
    'TOR', 'TORS', 'TPAIRREDUCESUM', 'TPARTADD', 'TPARTARGMAX', 'TPARTARGMIN', 'TPARTMAX', 'TPARTMIN', 'TPARTMUL',
    'TPOW', 'TPOWS', 'TPREFETCH', 'TPREFETCH_ASYNC', 'TPRELU', 'TPRINT', 'TQUANT', 'TRANDOM', 'TRECIP', 'TRELU', 'TREM',
    'TREMS', 'TRESHAPE', 'TROWARGMAX', 'TROWARGMIN', 'TROWEXPAND', 'TROWEXPANDADD', 'TROWEXPANDDIV', 'TROWEXPANDEXPDIF',
    'TROWEXPANDMAX', 'TROWEXPANDMIN', 'TROWEXPANDMUL', 'TROWEXPANDSUB', 'TROWMAX', 'TROWMIN', 'TROWPROD', 'TROWSUM',
    'TRSQRT', 'TSCATTER', 'TSEL', 'TSELS', 'TSHL', 'TSHLS', 'TSHR', 'TSHRS', 'TSORT32', 'TSQRT', 'TSTORE', 'TSTORE_FP',
    'TSUB', 'TSUBC', 'TSUBRELU', 'TSUBRELUCONV', 'TSUBS', 'TSUBSC', 'TSUBVIEW', 'TSYNC', 'TTRANS', 'TTRI', 'TXOR',
    'TXORS', 'Tile', 'block_idx', 'block_num', 'core_kind', 'cost', 'dcci', 'get_buf', 'install_pypto', 'isa', 'kernel',
    'load', 'ops', 'parse', 'pipe_barrier', 'quant_word', 'rls_buf', 'set_cross_core', 'set_flag', 'sub_block_idx',
    'wait_cross_core', 'wait_flag', 'watch'
]

PIPE_S: Final = Pipe.S
"""The scalar unit's pipe, which runs the kernel's own code."""

PIPE_V: Final = Pipe.V
"""The vector unit's pipe."""

PIPE_M: Final = Pipe.M
"""The cube's pipe, which multiplies matrices."""

PIPE_MTE1: Final = Pipe.MTE1
"""The pipe that moves tiles from mat memory to the cube's operands."""

PIPE_MTE2: Final = Pipe.MTE2
"""The pipe that loads from global memory."""

PIPE_MTE3: Final = Pipe.MTE3
"""The pipe that stores to global memory."""

PIPE_FIX: Final = Pipe.FIX
"""The pipe that takes results out of an accumulator."""

PIPE_ALL: Final = Pipe.ALL
"""All the pipes of a core, for a barrier."""

@overload
def TASSIGN(tile: Tile, address: SupportsIndex, *events: Event) -> Event:
    """TASSIGN(tile, address)
        Place a tile at a byte address of its location. Tiles at one address share their bytes.
    """
@overload
def TASSIGN(tile: Tile, *events: Event, address: SupportsIndex) -> Event: ...

@overload
def TSUBVIEW(dst: Tile, src: Tile, index_row: SupportsIndex, index_col: SupportsIndex, *events: Event) -> Event:
    """TSUBVIEW(dst, src, index_row, index_col)
        Point dst at an element of src. dst keeps its own shape and valid region.
    """
@overload
def TSUBVIEW(dst: Tile, src: Tile, index_row: SupportsIndex, *events: Event, index_col: SupportsIndex) -> Event: ...
@overload
def TSUBVIEW(dst: Tile, src: Tile, *events: Event, index_row: SupportsIndex, index_col: SupportsIndex) -> Event: ...

def TRESHAPE(dst: Tile, src: Tile, *events: Event) -> Event:
    """TRESHAPE(dst, src)
        Point dst at the bytes of src, to see them under another shape, layout or type.
    """

def TGET_SCALE_ADDR(dst: Tile, src: Tile, *events: Event) -> Event:
    """TGET_SCALE_ADDR(dst, src)
        Place the scales dst where an MX product looks for those of src: at a sixteenth of its address.
    """

def TLOAD(
    dst: Tile,
    src: GlobalTensor,
    *events: Event,
    format: Format | Literal['NC1HWC0', 'NDC1HWC0', 'GNC1HWC0', 'NCHW', 'GNCHW', 'NHWC', 'NCDHW', 'FRACTAL_Z', 'FRACTAL_Z_3D'] | None = None,
) -> Event:
    """TLOAD(dst, src, format=None)
        Copy a window of a global tensor into the valid region of dst, or convert it from format into a ConvTile.
    """

@overload
def TSTORE(
    dst: GlobalTensor,
    src: Tile,
    *events: Event,
    atomic: Atomic | Literal['none', 'add', 'max', 'min', 'NONE', 'ADD', 'MAX', 'MIN'] = 'none',
) -> Event:
    """TSTORE(dst, src, atomic='none')
        Copy the valid region of src into a window of a global tensor, or with atomic, add it.

    TSTORE(dst, src, [pre_quant], atomic='none', relu=False)
        Store an accumulator, scaled by pre_quant, converted and rectified.
    """
@overload
def TSTORE(
    dst: GlobalTensor,
    src: Tile,
    atomic: Atomic | Literal['none', 'add', 'max', 'min', 'NONE', 'ADD', 'MAX', 'MIN'],
    *events: Event,
) -> Event: ...
@overload
def TSTORE(
    dst: GlobalTensor,
    src: Tile,
    *events: Event,
    pre_quant: Number | None = None,
    atomic: Atomic | Literal['none', 'add', 'max', 'min', 'NONE', 'ADD', 'MAX', 'MIN'] = 'none',
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event: ...
@overload
def TSTORE(
    dst: GlobalTensor,
    src: Tile,
    pre_quant: Number | None,
    *events: Event,
    atomic: Atomic | Literal['none', 'add', 'max', 'min', 'NONE', 'ADD', 'MAX', 'MIN'] = 'none',
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event: ...
@overload
def TSTORE(
    dst: GlobalTensor,
    src: Tile,
    atomic: Atomic | Literal['none', 'add', 'max', 'min', 'NONE', 'ADD', 'MAX', 'MIN'],
    *events: Event,
    pre_quant: Number | None = None,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event: ...
@overload
def TSTORE(
    dst: GlobalTensor,
    src: Tile,
    pre_quant: Number | None,
    atomic: Atomic | Literal['none', 'add', 'max', 'min', 'NONE', 'ADD', 'MAX', 'MIN'],
    *events: Event,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event: ...
@overload
def TSTORE(
    dst: GlobalTensor,
    src: Tile,
    atomic: Atomic | Literal['none', 'add', 'max', 'min', 'NONE', 'ADD', 'MAX', 'MIN'],
    relu: bool,
    *events: Event,
    pre_quant: Number | None = None,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event: ...
@overload
def TSTORE(
    dst: GlobalTensor,
    src: Tile,
    pre_quant: Number | None,
    atomic: Atomic | Literal['none', 'add', 'max', 'min', 'NONE', 'ADD', 'MAX', 'MIN'],
    relu: bool,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event: ...

@overload
def TSTORE_FP(
    dst: GlobalTensor,
    src: Tile,
    fp: Tile,
    *events: Event,
    atomic: Atomic | Literal['none', 'add', 'max', 'min', 'NONE', 'ADD', 'MAX', 'MIN'] = 'none',
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event:
    """TSTORE_FP(dst, src, fp, atomic='none', relu=False)
        Store an accumulator, scaled by fp, converted and rectified.
    """
@overload
def TSTORE_FP(
    dst: GlobalTensor,
    src: Tile,
    fp: Tile,
    atomic: Atomic | Literal['none', 'add', 'max', 'min', 'NONE', 'ADD', 'MAX', 'MIN'],
    *events: Event,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event: ...
@overload
def TSTORE_FP(
    dst: GlobalTensor,
    src: Tile,
    fp: Tile,
    atomic: Atomic | Literal['none', 'add', 'max', 'min', 'NONE', 'ADD', 'MAX', 'MIN'],
    relu: bool,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event: ...

def TPREFETCH(dst: Tile, src: GlobalTensor, *events: Event) -> Event:
    """TPREFETCH(dst, src)
        Warm the cache with a window, by loading it through dst piece by piece.
    """

def TPREFETCH_ASYNC(src: GlobalTensor, *events: Event) -> Event:
    """TPREFETCH_ASYNC(src)
        Ask for a window to be brought into the cache. No result depends on it.
    """

@overload
def TPRINT(
    src: Tile,
    *events: Event,
    tmp: GlobalTensor | None = None,
    print_format: PrintFormat | Literal['8.4', '8.2', '10.6', 'Width8_Precision4', 'Width8_Precision2', 'Width10_Precision6'] = '8.4',
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event:
    """TPRINT(src, [tmp], print_format='8.4')
        Print the valid region of a tile when the kernel runs.

    TPRINT(src, print_format='8.4')
        Print a window when the kernel runs.
    """
@overload
def TPRINT(
    src: Tile,
    tmp: GlobalTensor | None,
    *events: Event,
    print_format: PrintFormat | Literal['8.4', '8.2', '10.6', 'Width8_Precision4', 'Width8_Precision2', 'Width10_Precision6'] = '8.4',
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event: ...
@overload
def TPRINT(
    src: Tile,
    print_format: PrintFormat | Literal['8.4', '8.2', '10.6', 'Width8_Precision4', 'Width8_Precision2', 'Width10_Precision6'],
    *events: Event,
    tmp: GlobalTensor | None = None,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event: ...
@overload
def TPRINT(
    src: Tile,
    tmp: GlobalTensor | None,
    print_format: PrintFormat | Literal['8.4', '8.2', '10.6', 'Width8_Precision4', 'Width8_Precision2', 'Width10_Precision6'],
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event: ...
@overload
def TPRINT(
    src: GlobalTensor,
    *events: Event,
    print_format: PrintFormat | Literal['8.4', '8.2', '10.6', 'Width8_Precision4', 'Width8_Precision2', 'Width10_Precision6'] = '8.4',
) -> Event: ...
@overload
def TPRINT(
    src: GlobalTensor,
    print_format: PrintFormat | Literal['8.4', '8.2', '10.6', 'Width8_Precision4', 'Width8_Precision2', 'Width10_Precision6'],
    *events: Event,
) -> Event: ...

@overload
def MGATHER(
    dst: Tile,
    src: GlobalTensor,
    indices: Tile,
    *events: Event,
    coalesce: Coalesce | Literal['row', 'elem', 'ROW', 'ELEM'] = 'row',
    oob: OutOfBounds | Literal['undefined', 'clamp', 'wrap', 'zero', 'skip', 'UNDEFINED', 'CLAMP', 'WRAP', 'ZERO', 'SKIP'] = 'undefined',
) -> Event:
    """MGATHER(dst, src, indices, coalesce='row', oob='undefined')
        dst = the rows or the elements of src that indices name.

    MGATHER(dst, src, indices, [scratch], coalesce='row', oob='undefined')
        The same into mat memory, with indices in global memory.
    """
@overload
def MGATHER(
    dst: Tile,
    src: GlobalTensor,
    indices: Tile,
    coalesce: Coalesce | Literal['row', 'elem', 'ROW', 'ELEM'],
    *events: Event,
    oob: OutOfBounds | Literal['undefined', 'clamp', 'wrap', 'zero', 'skip', 'UNDEFINED', 'CLAMP', 'WRAP', 'ZERO', 'SKIP'] = 'undefined',
) -> Event: ...
@overload
def MGATHER(
    dst: Tile,
    src: GlobalTensor,
    indices: Tile,
    coalesce: Coalesce | Literal['row', 'elem', 'ROW', 'ELEM'],
    oob: OutOfBounds | Literal['undefined', 'clamp', 'wrap', 'zero', 'skip', 'UNDEFINED', 'CLAMP', 'WRAP', 'ZERO', 'SKIP'],
    *events: Event,
) -> Event: ...
@overload
def MGATHER(
    dst: Tile,
    src: GlobalTensor,
    indices: GlobalTensor,
    *events: Event,
    scratch: GlobalTensor | None = None,
    coalesce: Coalesce | Literal['row', 'elem', 'ROW', 'ELEM'] = 'row',
    oob: OutOfBounds | Literal['undefined', 'clamp', 'wrap', 'zero', 'skip', 'UNDEFINED', 'CLAMP', 'WRAP', 'ZERO', 'SKIP'] = 'undefined',
) -> Event: ...
@overload
def MGATHER(
    dst: Tile,
    src: GlobalTensor,
    indices: GlobalTensor,
    scratch: GlobalTensor | None,
    *events: Event,
    coalesce: Coalesce | Literal['row', 'elem', 'ROW', 'ELEM'] = 'row',
    oob: OutOfBounds | Literal['undefined', 'clamp', 'wrap', 'zero', 'skip', 'UNDEFINED', 'CLAMP', 'WRAP', 'ZERO', 'SKIP'] = 'undefined',
) -> Event: ...
@overload
def MGATHER(
    dst: Tile,
    src: GlobalTensor,
    indices: GlobalTensor,
    coalesce: Coalesce | Literal['row', 'elem', 'ROW', 'ELEM'],
    *events: Event,
    scratch: GlobalTensor | None = None,
    oob: OutOfBounds | Literal['undefined', 'clamp', 'wrap', 'zero', 'skip', 'UNDEFINED', 'CLAMP', 'WRAP', 'ZERO', 'SKIP'] = 'undefined',
) -> Event: ...
@overload
def MGATHER(
    dst: Tile,
    src: GlobalTensor,
    indices: GlobalTensor,
    scratch: GlobalTensor | None,
    coalesce: Coalesce | Literal['row', 'elem', 'ROW', 'ELEM'],
    *events: Event,
    oob: OutOfBounds | Literal['undefined', 'clamp', 'wrap', 'zero', 'skip', 'UNDEFINED', 'CLAMP', 'WRAP', 'ZERO', 'SKIP'] = 'undefined',
) -> Event: ...
@overload
def MGATHER(
    dst: Tile,
    src: GlobalTensor,
    indices: GlobalTensor,
    coalesce: Coalesce | Literal['row', 'elem', 'ROW', 'ELEM'],
    oob: OutOfBounds | Literal['undefined', 'clamp', 'wrap', 'zero', 'skip', 'UNDEFINED', 'CLAMP', 'WRAP', 'ZERO', 'SKIP'],
    *events: Event,
    scratch: GlobalTensor | None = None,
) -> Event: ...
@overload
def MGATHER(
    dst: Tile,
    src: GlobalTensor,
    indices: GlobalTensor,
    scratch: GlobalTensor | None,
    coalesce: Coalesce | Literal['row', 'elem', 'ROW', 'ELEM'],
    oob: OutOfBounds | Literal['undefined', 'clamp', 'wrap', 'zero', 'skip', 'UNDEFINED', 'CLAMP', 'WRAP', 'ZERO', 'SKIP'],
    *events: Event,
) -> Event: ...

@overload
def MSCATTER(
    dst: GlobalTensor,
    src: Tile,
    indices: Tile,
    *events: Event,
    coalesce: Coalesce | Literal['row', 'elem', 'ROW', 'ELEM'] = 'row',
    atomic: Atomic | Literal['none', 'add', 'max', 'min', 'NONE', 'ADD', 'MAX', 'MIN'] = 'none',
    oob: OutOfBounds | Literal['undefined', 'clamp', 'wrap', 'zero', 'skip', 'UNDEFINED', 'CLAMP', 'WRAP', 'ZERO', 'SKIP'] = 'undefined',
) -> Event:
    """MSCATTER(dst, src, indices, coalesce='row', atomic='none', oob='undefined')
        The rows or the elements of dst that indices name = src, or with atomic, are combined with it.
    """
@overload
def MSCATTER(
    dst: GlobalTensor,
    src: Tile,
    indices: Tile,
    coalesce: Coalesce | Literal['row', 'elem', 'ROW', 'ELEM'],
    *events: Event,
    atomic: Atomic | Literal['none', 'add', 'max', 'min', 'NONE', 'ADD', 'MAX', 'MIN'] = 'none',
    oob: OutOfBounds | Literal['undefined', 'clamp', 'wrap', 'zero', 'skip', 'UNDEFINED', 'CLAMP', 'WRAP', 'ZERO', 'SKIP'] = 'undefined',
) -> Event: ...
@overload
def MSCATTER(
    dst: GlobalTensor,
    src: Tile,
    indices: Tile,
    coalesce: Coalesce | Literal['row', 'elem', 'ROW', 'ELEM'],
    atomic: Atomic | Literal['none', 'add', 'max', 'min', 'NONE', 'ADD', 'MAX', 'MIN'],
    *events: Event,
    oob: OutOfBounds | Literal['undefined', 'clamp', 'wrap', 'zero', 'skip', 'UNDEFINED', 'CLAMP', 'WRAP', 'ZERO', 'SKIP'] = 'undefined',
) -> Event: ...
@overload
def MSCATTER(
    dst: GlobalTensor,
    src: Tile,
    indices: Tile,
    coalesce: Coalesce | Literal['row', 'elem', 'ROW', 'ELEM'],
    atomic: Atomic | Literal['none', 'add', 'max', 'min', 'NONE', 'ADD', 'MAX', 'MIN'],
    oob: OutOfBounds | Literal['undefined', 'clamp', 'wrap', 'zero', 'skip', 'UNDEFINED', 'CLAMP', 'WRAP', 'ZERO', 'SKIP'],
    *events: Event,
) -> Event: ...

def TADD(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TADD(dst, src0, src1)
        dst = src0 + src1.
    """

def TADDS(dst: Tile, src: Tile, scalar: Number, *events: Event) -> Event:
    """TADDS(dst, src, scalar)
        dst = src + scalar.
    """

def TSUB(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TSUB(dst, src0, src1)
        dst = src0 - src1.
    """

def TSUBS(dst: Tile, src: Tile, scalar: Number, *events: Event) -> Event:
    """TSUBS(dst, src, scalar)
        dst = src - scalar.
    """

def TMUL(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TMUL(dst, src0, src1)
        dst = src0 * src1.
    """

def TMULS(dst: Tile, src: Tile, scalar: Number, *events: Event) -> Event:
    """TMULS(dst, src, scalar)
        dst = src * scalar.
    """

@overload
def TDIV(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    *events: Event,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
) -> Event:
    """TDIV(dst, src0, src1, precision='DEFAULT')
        dst = src0 / src1. Integers truncate.
    """
@overload
def TDIV(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'],
    *events: Event,
) -> Event: ...

@overload
def TDIVS(
    dst: Tile,
    src: Tile,
    scalar: Number,
    *events: Event,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
) -> Event:
    """TDIVS(dst, src, scalar, precision='DEFAULT')
        dst = src / scalar. Integers truncate.

    TDIVS(dst, scalar, src, precision='DEFAULT')
        dst = scalar / src. Integers truncate.
    """
@overload
def TDIVS(
    dst: Tile,
    src: Tile,
    scalar: Number,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'],
    *events: Event,
) -> Event: ...
@overload
def TDIVS(
    dst: Tile,
    scalar: Number,
    src: Tile,
    *events: Event,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
) -> Event: ...
@overload
def TDIVS(
    dst: Tile,
    scalar: Number,
    src: Tile,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'],
    *events: Event,
) -> Event: ...

def TMAX(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TMAX(dst, src0, src1)
        dst = max(src0, src1).
    """

def TMAXS(dst: Tile, src: Tile, scalar: Number, *events: Event) -> Event:
    """TMAXS(dst, src, scalar)
        dst = max(src, scalar).
    """

def TMIN(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TMIN(dst, src0, src1)
        dst = min(src0, src1).
    """

def TMINS(dst: Tile, src: Tile, scalar: Number, *events: Event) -> Event:
    """TMINS(dst, src, scalar)
        dst = min(src, scalar).
    """

@overload
def TREM(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    tmp: Tile,
    *events: Event,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
) -> Event:
    """TREM(dst, src0, src1, tmp, precision='DEFAULT')
        dst = src0 modulo src1, with the divisor's sign.
    """
@overload
def TREM(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    tmp: Tile,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'],
    *events: Event,
) -> Event: ...

@overload
def TREMS(
    dst: Tile,
    src: Tile,
    scalar: Number,
    tmp: Tile,
    *events: Event,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
) -> Event:
    """TREMS(dst, src, scalar, tmp, precision='DEFAULT')
        dst = src modulo scalar, with the divisor's sign.
    """
@overload
def TREMS(
    dst: Tile,
    src: Tile,
    scalar: Number,
    tmp: Tile,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'],
    *events: Event,
) -> Event: ...

@overload
def TFMOD(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    *events: Event,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
) -> Event:
    """TFMOD(dst, src0, src1, precision='DEFAULT')
        dst = src0 modulo src1, with the dividend's sign.
    """
@overload
def TFMOD(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'],
    *events: Event,
) -> Event: ...

@overload
def TFMODS(
    dst: Tile,
    src: Tile,
    scalar: Number,
    *events: Event,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
) -> Event:
    """TFMODS(dst, src, scalar, precision='DEFAULT')
        dst = src modulo scalar, with the dividend's sign.
    """
@overload
def TFMODS(
    dst: Tile,
    src: Tile,
    scalar: Number,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'],
    *events: Event,
) -> Event: ...

@overload
def TPOW(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    tmp: Tile,
    *events: Event,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
) -> Event:
    """TPOW(dst, src0, src1, tmp, precision='DEFAULT')
        dst = src0 to the power of src1.
    """
@overload
def TPOW(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    tmp: Tile,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'],
    *events: Event,
) -> Event: ...

@overload
def TPOWS(
    dst: Tile,
    src: Tile,
    scalar: Number,
    tmp: Tile,
    *events: Event,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
) -> Event:
    """TPOWS(dst, src, scalar, tmp, precision='DEFAULT')
        dst = src to the power of scalar.
    """
@overload
def TPOWS(
    dst: Tile,
    src: Tile,
    scalar: Number,
    tmp: Tile,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'],
    *events: Event,
) -> Event: ...

def TLRELU(dst: Tile, src: Tile, scalar: Number, *events: Event) -> Event:
    """TLRELU(dst, src, scalar)
        dst = src if src > 0 else src * scalar. The scalar is first rounded to the type of src.
    """

def TPRELU(dst: Tile, src0: Tile, src1: Tile, tmp: Tile, *events: Event) -> Event:
    """TPRELU(dst, src0, src1, tmp)
        dst = src0 if src0 > 0 else src0 * src1, with a slope for each element.
    """

def TABS(dst: Tile, src: Tile, *events: Event) -> Event:
    """TABS(dst, src)
        dst = |src|. The least integer stays negative.
    """

def TNEG(dst: Tile, src: Tile, *events: Event) -> Event:
    """TNEG(dst, src)
        dst = -src.
    """

def TRELU(dst: Tile, src: Tile, *events: Event) -> Event:
    """TRELU(dst, src)
        dst = max(src, 0).
    """

@overload
def TEXP(
    dst: Tile,
    src: Tile,
    *events: Event,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
) -> Event:
    """TEXP(dst, src, precision='DEFAULT')
        dst = e to the power of src.
    """
@overload
def TEXP(dst: Tile, src: Tile, precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'], *events: Event) -> Event: ...

@overload
def TLOG(
    dst: Tile,
    src: Tile,
    *events: Event,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
) -> Event:
    """TLOG(dst, src, precision='DEFAULT')
        dst = the natural logarithm of src.
    """
@overload
def TLOG(dst: Tile, src: Tile, precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'], *events: Event) -> Event: ...

@overload
def TSQRT(
    dst: Tile,
    src: Tile,
    *events: Event,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
) -> Event:
    """TSQRT(dst, src, precision='DEFAULT')
        dst = the square root of src.
    """
@overload
def TSQRT(dst: Tile, src: Tile, precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'], *events: Event) -> Event: ...

@overload
def TRSQRT(
    dst: Tile,
    src: Tile,
    *events: Event,
    tmp: Tile | None = None,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
) -> Event:
    """TRSQRT(dst, src, [tmp], precision='DEFAULT')
        dst = 1 / the square root of src.
    """
@overload
def TRSQRT(
    dst: Tile,
    src: Tile,
    tmp: Tile | None,
    *events: Event,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
) -> Event: ...
@overload
def TRSQRT(
    dst: Tile,
    src: Tile,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'],
    *events: Event,
    tmp: Tile | None = None,
) -> Event: ...
@overload
def TRSQRT(
    dst: Tile,
    src: Tile,
    tmp: Tile | None,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'],
    *events: Event,
) -> Event: ...

@overload
def TRECIP(
    dst: Tile,
    src: Tile,
    *events: Event,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
) -> Event:
    """TRECIP(dst, src, precision='DEFAULT')
        dst = 1 / src.
    """
@overload
def TRECIP(dst: Tile, src: Tile, precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'], *events: Event) -> Event: ...

def TADDC(dst: Tile, src0: Tile, src1: Tile, src2: Tile, *events: Event) -> Event:
    """TADDC(dst, src0, src1, src2)
        dst = src0 + src1 + src2.
    """

def TSUBC(dst: Tile, src0: Tile, src1: Tile, src2: Tile, *events: Event) -> Event:
    """TSUBC(dst, src0, src1, src2)
        dst = src0 - src1 + src2.
    """

def TADDSC(dst: Tile, src0: Tile, scalar: Number, src1: Tile, *events: Event) -> Event:
    """TADDSC(dst, src0, scalar, src1)
        dst = src0 + scalar + src1.
    """

def TSUBSC(dst: Tile, src0: Tile, scalar: Number, src1: Tile, *events: Event) -> Event:
    """TSUBSC(dst, src0, scalar, src1)
        dst = src0 - scalar + src1.
    """

def TMULADDDST(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TMULADDDST(dst, src0, src1)
        dst = src0 * src1 + dst.
    """

def TAXPY(dst: Tile, src0: Tile, scalar: Number, *events: Event) -> Event:
    """TAXPY(dst, src0, scalar)
        dst = src0 * scalar + dst.
    """

def TFUSEDMULADD(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TFUSEDMULADD(dst, src0, src1)
        dst = dst * src0 + src1.
    """

def TFUSEDMULADDRELU(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TFUSEDMULADDRELU(dst, src0, src1)
        dst = max(dst * src0 + src1, 0).
    """

def TSUBRELU(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TSUBRELU(dst, src0, src1)
        dst = max(src0 - src1, 0).
    """

def TADDRELUCONV(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TADDRELUCONV(dst, src0, src1)
        dst = max(src0 + src1, 0), converted to nearest even.
    """

def TSUBRELUCONV(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TSUBRELUCONV(dst, src0, src1)
        dst = max(src0 - src1, 0), converted to nearest even.
    """

def TADDDEQRELU(dst: Tile, src0: Tile, src1: Tile, deq_scale: Number, tmp: Tile, *events: Event) -> Event:
    """TADDDEQRELU(dst, src0, src1, deq_scale, tmp)
        dst = max((src0 + src1) * deq_scale, 0), converted to nearest even.
    """

def TAND(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TAND(dst, src0, src1)
        dst = src0 & src1.
    """

def TANDS(dst: Tile, src: Tile, scalar: Number, *events: Event) -> Event:
    """TANDS(dst, src, scalar)
        dst = src & scalar.
    """

def TOR(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TOR(dst, src0, src1)
        dst = src0 | src1.
    """

def TORS(dst: Tile, src: Tile, scalar: Number, *events: Event) -> Event:
    """TORS(dst, src, scalar)
        dst = src | scalar.
    """

def TXOR(dst: Tile, src0: Tile, src1: Tile, tmp: Tile, *events: Event) -> Event:
    """TXOR(dst, src0, src1, tmp)
        dst = src0 ^ src1.
    """

def TXORS(dst: Tile, src: Tile, scalar: Number, tmp: Tile, *events: Event) -> Event:
    """TXORS(dst, src, scalar, tmp)
        dst = src ^ scalar.
    """

def TNOT(dst: Tile, src: Tile, *events: Event) -> Event:
    """TNOT(dst, src)
        dst = ~src.
    """

def TSHL(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TSHL(dst, src0, src1)
        dst = src0 << src1.
    """

def TSHLS(dst: Tile, src: Tile, scalar: Number, *events: Event) -> Event:
    """TSHLS(dst, src, scalar)
        dst = src << scalar.
    """

def TSHR(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TSHR(dst, src0, src1)
        dst = src0 >> src1.
    """

def TSHRS(dst: Tile, src: Tile, scalar: Number, *events: Event) -> Event:
    """TSHRS(dst, src, scalar)
        dst = src >> scalar.
    """

@overload
def TCMP(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    cmp_mode: CmpMode | Literal['EQ', 'NE', 'LT', 'LE', 'GT', 'GE'],
    *events: Event,
) -> Event:
    """TCMP(dst, src0, src1, cmp_mode)
        dst = the packed mask of `src0 cmp_mode src1`.
    """
@overload
def TCMP(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    *events: Event,
    cmp_mode: CmpMode | Literal['EQ', 'NE', 'LT', 'LE', 'GT', 'GE'],
) -> Event: ...

@overload
def TCMPS(
    dst: Tile,
    src0: Tile,
    src1: Tile | Number,
    cmp_mode: CmpMode | Literal['EQ', 'NE', 'LT', 'LE', 'GT', 'GE'],
    *events: Event,
) -> Event:
    """TCMPS(dst, src0, src1, cmp_mode)
        dst = the packed mask of `src0 cmp_mode src1`. If src1 is a tile, its first element is the scalar.
    """
@overload
def TCMPS(
    dst: Tile,
    src0: Tile,
    src1: Tile | Number,
    *events: Event,
    cmp_mode: CmpMode | Literal['EQ', 'NE', 'LT', 'LE', 'GT', 'GE'],
) -> Event: ...

def TSEL(dst: Tile, mask: Tile, src0: Tile, src1: Tile, tmp: Tile, *events: Event) -> Event:
    """TSEL(dst, mask, src0, src1, tmp)
        dst = src0 where the packed mask has a one, else src1.
    """

def TSELS(dst: Tile, mask: Tile, src: Tile, tmp: Tile, scalar: Number, *events: Event) -> Event:
    """TSELS(dst, mask, src, tmp, scalar)
        dst = src where the packed mask has a one, else scalar.
    """

def TROWSUM(dst: Tile, src: Tile, tmp: Tile, *events: Event) -> Event:
    """TROWSUM(dst, src, tmp)
        The first column of dst = the sum of each row.
    """

def TROWPROD(dst: Tile, src: Tile, tmp: Tile, *events: Event) -> Event:
    """TROWPROD(dst, src, tmp)
        The first column of dst = the product of each row.
    """

def TROWMAX(dst: Tile, src: Tile, tmp: Tile, *events: Event) -> Event:
    """TROWMAX(dst, src, tmp)
        The first column of dst = the maximum of each row.
    """

def TROWMIN(dst: Tile, src: Tile, tmp: Tile, *events: Event) -> Event:
    """TROWMIN(dst, src, tmp)
        The first column of dst = the minimum of each row.
    """

@overload
def TROWARGMAX(dst_idx: Tile, src: Tile, tmp: Tile, *events: Event, dst_val: Tile | None = None) -> Event:
    """TROWARGMAX([dst_val], dst_idx, src, tmp)
        dst_idx = the first position of the maximum of each row, and dst_val that maximum.
    """
@overload
def TROWARGMAX(dst_val: Tile | None, dst_idx: Tile, src: Tile, tmp: Tile, *events: Event) -> Event: ...

@overload
def TROWARGMIN(dst_idx: Tile, src: Tile, tmp: Tile, *events: Event, dst_val: Tile | None = None) -> Event:
    """TROWARGMIN([dst_val], dst_idx, src, tmp)
        dst_idx = the first position of the minimum of each row, and dst_val that minimum.
    """
@overload
def TROWARGMIN(dst_val: Tile | None, dst_idx: Tile, src: Tile, tmp: Tile, *events: Event) -> Event: ...

@overload
def TCOLSUM(dst: Tile, src: Tile, *events: Event, tmp: Tile | None = None, is_binary: bool = False) -> Event:
    """TCOLSUM(dst, src, [tmp], is_binary=False)
        The first row of dst = the sum of each column.
    """
@overload
def TCOLSUM(dst: Tile, src: Tile, tmp: Tile | None, *events: Event, is_binary: bool = False) -> Event: ...
@overload
def TCOLSUM(dst: Tile, src: Tile, is_binary: bool, *events: Event, tmp: Tile | None = None) -> Event: ...
@overload
def TCOLSUM(dst: Tile, src: Tile, tmp: Tile | None, is_binary: bool, *events: Event) -> Event: ...

def TCOLPROD(dst: Tile, src: Tile, *events: Event) -> Event:
    """TCOLPROD(dst, src)
        The first row of dst = the product of each column.
    """

def TCOLMAX(dst: Tile, src: Tile, *events: Event) -> Event:
    """TCOLMAX(dst, src)
        The first row of dst = the maximum of each column.
    """

def TCOLMIN(dst: Tile, src: Tile, *events: Event) -> Event:
    """TCOLMIN(dst, src)
        The first row of dst = the minimum of each column.
    """

@overload
def TCOLARGMAX(dst_idx: Tile, src: Tile, tmp: Tile, *events: Event, dst_val: Tile | None = None) -> Event:
    """TCOLARGMAX([dst_val], dst_idx, src, tmp)
        dst_idx = the first position of the maximum of each column, and dst_val that maximum.
    """
@overload
def TCOLARGMAX(dst_val: Tile | None, dst_idx: Tile, src: Tile, tmp: Tile, *events: Event) -> Event: ...

@overload
def TCOLARGMIN(dst_idx: Tile, src: Tile, tmp: Tile, *events: Event, dst_val: Tile | None = None) -> Event:
    """TCOLARGMIN([dst_val], dst_idx, src, tmp)
        dst_idx = the first position of the minimum of each column, and dst_val that minimum.
    """
@overload
def TCOLARGMIN(dst_val: Tile | None, dst_idx: Tile, src: Tile, tmp: Tile, *events: Event) -> Event: ...

def TPAIRREDUCESUM(dst: Tile, src0: Tile, *events: Event) -> Event:
    """TPAIRREDUCESUM(dst, src0)
        The first half of each row of dst = the sums of neighbouring columns.
    """

def TEXPANDS(dst: Tile, scalar: Number, *events: Event) -> Event:
    """TEXPANDS(dst, scalar)
        dst = scalar.
    """

def TROWEXPAND(dst: Tile, src: Tile, *events: Event) -> Event:
    """TROWEXPAND(dst, src)
        Every column of dst = the first column of src.
    """

def TCOLEXPAND(dst: Tile, src: Tile, *events: Event) -> Event:
    """TCOLEXPAND(dst, src)
        Every row of dst = the first row of src.
    """

@overload
def TROWEXPANDADD(dst: Tile, src0: Tile, src1: Tile, *events: Event, tmp: Tile | None = None) -> Event:
    """TROWEXPANDADD(dst, src0, src1, [tmp])
        dst = src0 + src1, where one source gives a value for each row.
    """
@overload
def TROWEXPANDADD(dst: Tile, src0: Tile, src1: Tile, tmp: Tile | None, *events: Event) -> Event: ...

@overload
def TROWEXPANDSUB(dst: Tile, src0: Tile, src1: Tile, *events: Event, tmp: Tile | None = None) -> Event:
    """TROWEXPANDSUB(dst, src0, src1, [tmp])
        dst = src0 - src1, where one source gives a value for each row.
    """
@overload
def TROWEXPANDSUB(dst: Tile, src0: Tile, src1: Tile, tmp: Tile | None, *events: Event) -> Event: ...

@overload
def TROWEXPANDMUL(dst: Tile, src0: Tile, src1: Tile, *events: Event, tmp: Tile | None = None) -> Event:
    """TROWEXPANDMUL(dst, src0, src1, [tmp])
        dst = src0 * src1, where one source gives a value for each row.
    """
@overload
def TROWEXPANDMUL(dst: Tile, src0: Tile, src1: Tile, tmp: Tile | None, *events: Event) -> Event: ...

@overload
def TROWEXPANDDIV(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    *events: Event,
    tmp: Tile | None = None,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
) -> Event:
    """TROWEXPANDDIV(dst, src0, src1, [tmp], precision='DEFAULT')
        dst = src0 / src1, where one source gives a value for each row.
    """
@overload
def TROWEXPANDDIV(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    tmp: Tile | None,
    *events: Event,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
) -> Event: ...
@overload
def TROWEXPANDDIV(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'],
    *events: Event,
    tmp: Tile | None = None,
) -> Event: ...
@overload
def TROWEXPANDDIV(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    tmp: Tile | None,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'],
    *events: Event,
) -> Event: ...

@overload
def TROWEXPANDMAX(dst: Tile, src0: Tile, src1: Tile, *events: Event, tmp: Tile | None = None) -> Event:
    """TROWEXPANDMAX(dst, src0, src1, [tmp])
        dst = max(src0, src1), where one source gives a value for each row.
    """
@overload
def TROWEXPANDMAX(dst: Tile, src0: Tile, src1: Tile, tmp: Tile | None, *events: Event) -> Event: ...

@overload
def TROWEXPANDMIN(dst: Tile, src0: Tile, src1: Tile, *events: Event, tmp: Tile | None = None) -> Event:
    """TROWEXPANDMIN(dst, src0, src1, [tmp])
        dst = min(src0, src1), where one source gives a value for each row.
    """
@overload
def TROWEXPANDMIN(dst: Tile, src0: Tile, src1: Tile, tmp: Tile | None, *events: Event) -> Event: ...

@overload
def TROWEXPANDEXPDIF(dst: Tile, src0: Tile, src1: Tile, *events: Event, tmp: Tile | None = None) -> Event:
    """TROWEXPANDEXPDIF(dst, src0, src1, [tmp])
        dst = exp(src0 - src1), where one source gives a value for each row.
    """
@overload
def TROWEXPANDEXPDIF(dst: Tile, src0: Tile, src1: Tile, tmp: Tile | None, *events: Event) -> Event: ...

def TCOLEXPANDADD(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TCOLEXPANDADD(dst, src0, src1)
        dst = src0 + src1, where one source gives a value for each column.
    """

def TCOLEXPANDSUB(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TCOLEXPANDSUB(dst, src0, src1)
        dst = src0 - src1, where one source gives a value for each column.
    """

def TCOLEXPANDMUL(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TCOLEXPANDMUL(dst, src0, src1)
        dst = src0 * src1, where one source gives a value for each column.
    """

@overload
def TCOLEXPANDDIV(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    *events: Event,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'] = 'DEFAULT',
) -> Event:
    """TCOLEXPANDDIV(dst, src0, src1, precision='DEFAULT')
        dst = src0 / src1, where one source gives a value for each column.
    """
@overload
def TCOLEXPANDDIV(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    precision: Precision | Literal['DEFAULT', 'HIGH_PRECISION'],
    *events: Event,
) -> Event: ...

def TCOLEXPANDMAX(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TCOLEXPANDMAX(dst, src0, src1)
        dst = max(src0, src1), where one source gives a value for each column.
    """

def TCOLEXPANDMIN(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TCOLEXPANDMIN(dst, src0, src1)
        dst = min(src0, src1), where one source gives a value for each column.
    """

def TCOLEXPANDEXPDIF(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TCOLEXPANDEXPDIF(dst, src0, src1)
        dst = exp(src0 - src1), where one source gives a value for each column.
    """

def TPARTADD(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TPARTADD(dst, src0, src1)
        dst = src0 + src1 where both are valid, else whichever is.
    """

def TPARTMUL(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TPARTMUL(dst, src0, src1)
        dst = src0 * src1 where both are valid, else whichever is.
    """

def TPARTMAX(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TPARTMAX(dst, src0, src1)
        dst = max(src0, src1) where both are valid, else whichever is.
    """

def TPARTMIN(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TPARTMIN(dst, src0, src1)
        dst = min(src0, src1) where both are valid, else whichever is.
    """

def TPARTARGMAX(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    dst_idx: Tile,
    src0_idx: Tile,
    src1_idx: Tile,
    *events: Event,
) -> Event:
    """TPARTARGMAX(dst, src0, src1, dst_idx, src0_idx, src1_idx)
        dst = the greater valid source, and dst_idx that source's index.
    """

def TPARTARGMIN(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    dst_idx: Tile,
    src0_idx: Tile,
    src1_idx: Tile,
    *events: Event,
) -> Event:
    """TPARTARGMIN(dst, src0, src1, dst_idx, src0_idx, src1_idx)
        dst = the lesser valid source, and dst_idx that source's index.
    """

@overload
def TCVT(
    dst: Tile,
    src: Tile,
    *events: Event,
    tmp: Tile | None = None,
    round_mode: RoundMode | Literal['CAST_NONE', 'CAST_RINT', 'CAST_ROUND', 'CAST_FLOOR', 'CAST_CEIL', 'CAST_TRUNC', 'CAST_ODD'] = 'CAST_RINT',
    sat_mode: SaturationMode | Literal['ON', 'OFF'] | None = None,
) -> Event:
    """TCVT(dst, src, [tmp], round_mode='CAST_RINT', sat_mode=None)
        dst = src as another type. From f32 to f32, it rounds to a whole number.
    """
@overload
def TCVT(
    dst: Tile,
    src: Tile,
    tmp: Tile | None,
    *events: Event,
    round_mode: RoundMode | Literal['CAST_NONE', 'CAST_RINT', 'CAST_ROUND', 'CAST_FLOOR', 'CAST_CEIL', 'CAST_TRUNC', 'CAST_ODD'] = 'CAST_RINT',
    sat_mode: SaturationMode | Literal['ON', 'OFF'] | None = None,
) -> Event: ...
@overload
def TCVT(
    dst: Tile,
    src: Tile,
    round_mode: RoundMode | Literal['CAST_NONE', 'CAST_RINT', 'CAST_ROUND', 'CAST_FLOOR', 'CAST_CEIL', 'CAST_TRUNC', 'CAST_ODD'],
    *events: Event,
    tmp: Tile | None = None,
    sat_mode: SaturationMode | Literal['ON', 'OFF'] | None = None,
) -> Event: ...
@overload
def TCVT(
    dst: Tile,
    src: Tile,
    tmp: Tile | None,
    round_mode: RoundMode | Literal['CAST_NONE', 'CAST_RINT', 'CAST_ROUND', 'CAST_FLOOR', 'CAST_CEIL', 'CAST_TRUNC', 'CAST_ODD'],
    *events: Event,
    sat_mode: SaturationMode | Literal['ON', 'OFF'] | None = None,
) -> Event: ...
@overload
def TCVT(
    dst: Tile,
    src: Tile,
    round_mode: RoundMode | Literal['CAST_NONE', 'CAST_RINT', 'CAST_ROUND', 'CAST_FLOOR', 'CAST_CEIL', 'CAST_TRUNC', 'CAST_ODD'],
    sat_mode: SaturationMode | Literal['ON', 'OFF'] | None,
    *events: Event,
    tmp: Tile | None = None,
) -> Event: ...
@overload
def TCVT(
    dst: Tile,
    src: Tile,
    tmp: Tile | None,
    round_mode: RoundMode | Literal['CAST_NONE', 'CAST_RINT', 'CAST_ROUND', 'CAST_FLOOR', 'CAST_CEIL', 'CAST_TRUNC', 'CAST_ODD'],
    sat_mode: SaturationMode | Literal['ON', 'OFF'] | None,
    *events: Event,
) -> Event: ...

@overload
def TQUANT(
    dst: Tile,
    src: Tile,
    scale: Tile,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
    *events: Event,
    tmp: Tile | None = None,
    offset: Tile | None = None,
) -> Event:
    """TQUANT(dst, src, scale, [tmp], [offset], quant_type)
        dst = src * scale + offset, rounded to nearest even and saturated, with a scale and offset for each row.

    TQUANT(dst, src, exp, max, scaling, quant_type, scale_alg='OCP', grp_axis=1, interleave=False)
        dst = src in an MX format. Each group of 32 along grp_axis gets an exponent, a maximum and a factor.

    TQUANT(dst, src, exp, max, scaling, exp_zz, quant_type, store_mode)
        TQUANT to MXFP8 along the rows, where exp_zz also gets the exponents in the order that the cube takes.
    """
@overload
def TQUANT(
    dst: Tile,
    src: Tile,
    scale: Tile,
    tmp: Tile | None,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
    *events: Event,
    offset: Tile | None = None,
) -> Event: ...
@overload
def TQUANT(
    dst: Tile,
    src: Tile,
    scale: Tile,
    offset: Tile | None,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
    *events: Event,
    tmp: Tile | None = None,
) -> Event: ...
@overload
def TQUANT(
    dst: Tile,
    src: Tile,
    scale: Tile,
    tmp: Tile | None,
    offset: Tile | None,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
    *events: Event,
) -> Event: ...
@overload
def TQUANT(
    dst: Tile,
    src: Tile,
    scale: Tile,
    *events: Event,
    tmp: Tile | None = None,
    offset: Tile | None = None,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
) -> Event: ...
@overload
def TQUANT(
    dst: Tile,
    src: Tile,
    scale: Tile,
    tmp: Tile | None,
    *events: Event,
    offset: Tile | None = None,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
) -> Event: ...
@overload
def TQUANT(
    dst: Tile,
    src: Tile,
    scale: Tile,
    offset: Tile | None,
    *events: Event,
    tmp: Tile | None = None,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
) -> Event: ...
@overload
def TQUANT(
    dst: Tile,
    src: Tile,
    scale: Tile,
    tmp: Tile | None,
    offset: Tile | None,
    *events: Event,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
) -> Event: ...
@overload
def TQUANT(
    dst: Tile,
    src: Tile,
    exp: Tile,
    max: Tile,
    scaling: Tile,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
    *events: Event,
    scale_alg: ScaleAlgorithm | Literal['OCP', 'NV'] = 'OCP',
    grp_axis: SupportsIndex = 1,
    interleave: bool = False,
) -> Event: ...
@overload
def TQUANT(
    dst: Tile,
    src: Tile,
    exp: Tile,
    max: Tile,
    scaling: Tile,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
    scale_alg: ScaleAlgorithm | Literal['OCP', 'NV'],
    *events: Event,
    grp_axis: SupportsIndex = 1,
    interleave: bool = False,
) -> Event: ...
@overload
def TQUANT(
    dst: Tile,
    src: Tile,
    exp: Tile,
    max: Tile,
    scaling: Tile,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
    scale_alg: ScaleAlgorithm | Literal['OCP', 'NV'],
    grp_axis: SupportsIndex,
    *events: Event,
    interleave: bool = False,
) -> Event: ...
@overload
def TQUANT(
    dst: Tile,
    src: Tile,
    exp: Tile,
    max: Tile,
    scaling: Tile,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
    scale_alg: ScaleAlgorithm | Literal['OCP', 'NV'],
    grp_axis: SupportsIndex,
    interleave: bool,
    *events: Event,
) -> Event: ...
@overload
def TQUANT(
    dst: Tile,
    src: Tile,
    exp: Tile,
    max: Tile,
    scaling: Tile,
    *events: Event,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
    scale_alg: ScaleAlgorithm | Literal['OCP', 'NV'] = 'OCP',
    grp_axis: SupportsIndex = 1,
    interleave: bool = False,
) -> Event: ...
@overload
def TQUANT(
    dst: Tile,
    src: Tile,
    exp: Tile,
    max: Tile,
    scaling: Tile,
    scale_alg: ScaleAlgorithm | Literal['OCP', 'NV'],
    *events: Event,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
    grp_axis: SupportsIndex = 1,
    interleave: bool = False,
) -> Event: ...
@overload
def TQUANT(
    dst: Tile,
    src: Tile,
    exp: Tile,
    max: Tile,
    scaling: Tile,
    scale_alg: ScaleAlgorithm | Literal['OCP', 'NV'],
    grp_axis: SupportsIndex,
    *events: Event,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
    interleave: bool = False,
) -> Event: ...
@overload
def TQUANT(
    dst: Tile,
    src: Tile,
    exp: Tile,
    max: Tile,
    scaling: Tile,
    scale_alg: ScaleAlgorithm | Literal['OCP', 'NV'],
    grp_axis: SupportsIndex,
    interleave: bool,
    *events: Event,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
) -> Event: ...
@overload
def TQUANT(
    dst: Tile,
    src: Tile,
    exp: Tile,
    max: Tile,
    scaling: Tile,
    exp_zz: Tile,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
    store_mode: VecStoreMode | Literal['ND', 'NZ'],
    *events: Event,
) -> Event: ...
@overload
def TQUANT(
    dst: Tile,
    src: Tile,
    exp: Tile,
    max: Tile,
    scaling: Tile,
    exp_zz: Tile,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
    *events: Event,
    store_mode: VecStoreMode | Literal['ND', 'NZ'],
) -> Event: ...
@overload
def TQUANT(
    dst: Tile,
    src: Tile,
    exp: Tile,
    max: Tile,
    scaling: Tile,
    exp_zz: Tile,
    *events: Event,
    quant_type: QuantType | Literal['INT8_SYM', 'INT8_ASYM', 'MXFP8', 'MXFP4_E2M1'],
    store_mode: VecStoreMode | Literal['ND', 'NZ'],
) -> Event: ...

def TDEQUANT(dst: Tile, src: Tile, scale: Tile, offset: Tile, *events: Event) -> Event:
    """TDEQUANT(dst, src, scale, offset)
        dst = (src - offset) * scale, with an offset and a scale for each row.
    """

@overload
def TMOV(
    dst: Tile,
    src: Tile,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event:
    """TMOV(dst, src)
        dst = src, in another memory or layout. Between vec tiles of one layout, what is valid in both moves.

    TMOV(dst, src, [pre_quant], relu=False)
        The same from an accumulator, scaled by pre_quant, converted and rectified.

    TMOV(dst, src)
        The same into bias memory, where 16-bit floats become f32.

    TMOV(dst, src, tmp, grp_axis=1)
        dst = the exponents that TQUANT made along grp_axis, in the layout in which the cube takes scales.
    """
@overload
def TMOV(
    dst: Tile,
    src: Tile,
    *events: Event,
    pre_quant: Number | None = None,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TMOV(
    dst: Tile,
    src: Tile,
    pre_quant: Number | None,
    *events: Event,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TMOV(
    dst: Tile,
    src: Tile,
    relu: bool,
    *events: Event,
    pre_quant: Number | None = None,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TMOV(
    dst: Tile,
    src: Tile,
    pre_quant: Number | None,
    relu: bool,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TMOV(
    dst: Tile,
    src: Tile,
    *events: Event,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TMOV(
    dst: Tile,
    src: Tile,
    tmp: Tile,
    *events: Event,
    grp_axis: SupportsIndex = 1,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TMOV(
    dst: Tile,
    src: Tile,
    tmp: Tile,
    grp_axis: SupportsIndex,
    *events: Event,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...

@overload
def TMOV_FP(
    dst: Tile,
    src: Tile,
    fp: Tile,
    *events: Event,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event:
    """TMOV_FP(dst, src, fp, relu=False)
        TMOV from an accumulator, scaled by fp, converted and rectified.
    """
@overload
def TMOV_FP(
    dst: Tile,
    src: Tile,
    fp: Tile,
    relu: bool,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...

@overload
def TEXTRACT(
    dst: Tile,
    src: Tile,
    *events: Event,
    index_row: SupportsIndex = 0,
    index_col: SupportsIndex = 0,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event:
    """TEXTRACT(dst, src, index_row=0, index_col=0)
        dst = the rectangle of src that starts at the given row and column.

    TEXTRACT(dst, src, [pre_quant], index_row=0, index_col=0, relu=False)
        The same from an accumulator, scaled by pre_quant, converted and rectified.

    TEXTRACT(dst0, dst1, src, index_row0=0, index_col0=0, index_row1=0, index_col1=0)
        dst0 and dst1 = two rectangles of src, each from a row and column of its own, cut into fractals.
    """
@overload
def TEXTRACT(
    dst: Tile,
    src: Tile,
    index_row: SupportsIndex,
    *events: Event,
    index_col: SupportsIndex = 0,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TEXTRACT(
    dst: Tile,
    src: Tile,
    index_row: SupportsIndex,
    index_col: SupportsIndex,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TEXTRACT(
    dst: Tile,
    src: Tile,
    *events: Event,
    pre_quant: Number | None = None,
    index_row: SupportsIndex = 0,
    index_col: SupportsIndex = 0,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TEXTRACT(
    dst: Tile,
    src: Tile,
    pre_quant: Number | None,
    *events: Event,
    index_row: SupportsIndex = 0,
    index_col: SupportsIndex = 0,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TEXTRACT(
    dst: Tile,
    src: Tile,
    index_row: SupportsIndex,
    *events: Event,
    pre_quant: Number | None = None,
    index_col: SupportsIndex = 0,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TEXTRACT(
    dst: Tile,
    src: Tile,
    pre_quant: Number | None,
    index_row: SupportsIndex,
    *events: Event,
    index_col: SupportsIndex = 0,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TEXTRACT(
    dst: Tile,
    src: Tile,
    index_row: SupportsIndex,
    index_col: SupportsIndex,
    *events: Event,
    pre_quant: Number | None = None,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TEXTRACT(
    dst: Tile,
    src: Tile,
    pre_quant: Number | None,
    index_row: SupportsIndex,
    index_col: SupportsIndex,
    *events: Event,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TEXTRACT(
    dst: Tile,
    src: Tile,
    index_row: SupportsIndex,
    index_col: SupportsIndex,
    relu: bool,
    *events: Event,
    pre_quant: Number | None = None,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TEXTRACT(
    dst: Tile,
    src: Tile,
    pre_quant: Number | None,
    index_row: SupportsIndex,
    index_col: SupportsIndex,
    relu: bool,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TEXTRACT(
    dst0: Tile,
    dst1: Tile,
    src: Tile,
    *events: Event,
    index_row0: SupportsIndex = 0,
    index_col0: SupportsIndex = 0,
    index_row1: SupportsIndex = 0,
    index_col1: SupportsIndex = 0,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TEXTRACT(
    dst0: Tile,
    dst1: Tile,
    src: Tile,
    index_row0: SupportsIndex,
    *events: Event,
    index_col0: SupportsIndex = 0,
    index_row1: SupportsIndex = 0,
    index_col1: SupportsIndex = 0,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TEXTRACT(
    dst0: Tile,
    dst1: Tile,
    src: Tile,
    index_row0: SupportsIndex,
    index_col0: SupportsIndex,
    *events: Event,
    index_row1: SupportsIndex = 0,
    index_col1: SupportsIndex = 0,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TEXTRACT(
    dst0: Tile,
    dst1: Tile,
    src: Tile,
    index_row0: SupportsIndex,
    index_col0: SupportsIndex,
    index_row1: SupportsIndex,
    *events: Event,
    index_col1: SupportsIndex = 0,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TEXTRACT(
    dst0: Tile,
    dst1: Tile,
    src: Tile,
    index_row0: SupportsIndex,
    index_col0: SupportsIndex,
    index_row1: SupportsIndex,
    index_col1: SupportsIndex,
    *events: Event,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...

@overload
def TEXTRACT_FP(
    dst: Tile,
    src: Tile,
    fp: Tile,
    *events: Event,
    index_row: SupportsIndex = 0,
    index_col: SupportsIndex = 0,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event:
    """TEXTRACT_FP(dst, src, fp, index_row=0, index_col=0, relu=False)
        TEXTRACT from an accumulator, scaled by fp, converted and rectified.
    """
@overload
def TEXTRACT_FP(
    dst: Tile,
    src: Tile,
    fp: Tile,
    index_row: SupportsIndex,
    *events: Event,
    index_col: SupportsIndex = 0,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TEXTRACT_FP(
    dst: Tile,
    src: Tile,
    fp: Tile,
    index_row: SupportsIndex,
    index_col: SupportsIndex,
    *events: Event,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TEXTRACT_FP(
    dst: Tile,
    src: Tile,
    fp: Tile,
    index_row: SupportsIndex,
    index_col: SupportsIndex,
    relu: bool,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...

@overload
def TINSERT(
    dst: Tile,
    src: Tile,
    *events: Event,
    index_row: SupportsIndex = 0,
    index_col: SupportsIndex = 0,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event:
    """TINSERT(dst, src, index_row=0, index_col=0)
        The rectangle of dst that starts at the given row and column = src.

    TINSERT(dst, src, [pre_quant], index_row=0, index_col=0, relu=False)
        The same from an accumulator, scaled by pre_quant, converted and rectified.
    """
@overload
def TINSERT(
    dst: Tile,
    src: Tile,
    index_row: SupportsIndex,
    *events: Event,
    index_col: SupportsIndex = 0,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TINSERT(
    dst: Tile,
    src: Tile,
    index_row: SupportsIndex,
    index_col: SupportsIndex,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TINSERT(
    dst: Tile,
    src: Tile,
    *events: Event,
    pre_quant: Number | None = None,
    index_row: SupportsIndex = 0,
    index_col: SupportsIndex = 0,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TINSERT(
    dst: Tile,
    src: Tile,
    pre_quant: Number | None,
    *events: Event,
    index_row: SupportsIndex = 0,
    index_col: SupportsIndex = 0,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TINSERT(
    dst: Tile,
    src: Tile,
    index_row: SupportsIndex,
    *events: Event,
    pre_quant: Number | None = None,
    index_col: SupportsIndex = 0,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TINSERT(
    dst: Tile,
    src: Tile,
    pre_quant: Number | None,
    index_row: SupportsIndex,
    *events: Event,
    index_col: SupportsIndex = 0,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TINSERT(
    dst: Tile,
    src: Tile,
    index_row: SupportsIndex,
    index_col: SupportsIndex,
    *events: Event,
    pre_quant: Number | None = None,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TINSERT(
    dst: Tile,
    src: Tile,
    pre_quant: Number | None,
    index_row: SupportsIndex,
    index_col: SupportsIndex,
    *events: Event,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TINSERT(
    dst: Tile,
    src: Tile,
    index_row: SupportsIndex,
    index_col: SupportsIndex,
    relu: bool,
    *events: Event,
    pre_quant: Number | None = None,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TINSERT(
    dst: Tile,
    src: Tile,
    pre_quant: Number | None,
    index_row: SupportsIndex,
    index_col: SupportsIndex,
    relu: bool,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...

@overload
def TINSERT_FP(
    dst: Tile,
    src: Tile,
    fp: Tile,
    *events: Event,
    index_row: SupportsIndex = 0,
    index_col: SupportsIndex = 0,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event:
    """TINSERT_FP(dst, src, fp, index_row=0, index_col=0, relu=False)
        TINSERT from an accumulator, scaled by fp, converted and rectified.
    """
@overload
def TINSERT_FP(
    dst: Tile,
    src: Tile,
    fp: Tile,
    index_row: SupportsIndex,
    *events: Event,
    index_col: SupportsIndex = 0,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TINSERT_FP(
    dst: Tile,
    src: Tile,
    fp: Tile,
    index_row: SupportsIndex,
    index_col: SupportsIndex,
    *events: Event,
    relu: bool = False,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...
@overload
def TINSERT_FP(
    dst: Tile,
    src: Tile,
    fp: Tile,
    index_row: SupportsIndex,
    index_col: SupportsIndex,
    relu: bool,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
    mode: MoveMode | Literal['single_mode_vec0', 'single_mode_vec1', 'dual_mode_split_m', 'dual_mode_split_n', 'split2', 'split4', 'VEC0', 'VEC1', 'SPLIT_M', 'SPLIT_N', 'SPLIT2', 'SPLIT4'] | None = None,
) -> Event: ...

@overload
def TTRANS(dst: Tile, src: Tile, tmp: Tile, *events: Event) -> Event:
    """TTRANS(dst, src, tmp)
        dst = the transpose of src.

    TTRANS(dst, src, tmp)
        dst = src in the format of dst.
    """
@overload
def TTRANS(dst: ConvTile, src: ConvTile, tmp: Tile, *events: Event) -> Event: ...

@overload
def TCONCAT(dst: Tile, src0: Tile, src1: Tile, *events: Event) -> Event:
    """TCONCAT(dst, src0, src1)
        dst = src0 and src1, side by side.

    TCONCAT(dst, src0, src1, [dst_idx], src0_idx, src1_idx)
        Each row of dst starts with as many of src0 and of src1 as their idx tiles say; dst_idx gets the total.
    """
@overload
def TCONCAT(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    src0_idx: Tile,
    src1_idx: Tile,
    *events: Event,
    dst_idx: Tile | None = None,
) -> Event: ...
@overload
def TCONCAT(
    dst: Tile,
    src0: Tile,
    src1: Tile,
    dst_idx: Tile | None,
    src0_idx: Tile,
    src1_idx: Tile,
    *events: Event,
) -> Event: ...

def TINTERLEAVE(dst1: Tile, dst0: Tile, src1: Tile, src0: Tile, *events: Event) -> Event:
    """TINTERLEAVE(dst1, dst0, src1, src0)
        dst0 and dst1, side by side, = the columns of src0 and src1 in turn.
    """

@overload
def TDEINTERLEAVE(dst1: Tile, dst0: Tile, src1: Tile, src0: Tile, *events: Event) -> Event:
    """TDEINTERLEAVE(dst1, dst0, src1, src0)
        dst0 = the even columns of src0 and src1, side by side, and dst1 the odd ones.

    TDEINTERLEAVE(dst1, dst0, src)
        dst0 = the even columns of src, and dst1 the odd ones.
    """
@overload
def TDEINTERLEAVE(dst1: Tile, dst0: Tile, src: Tile, *events: Event) -> Event: ...

def TFILLPAD(dst: Tile, src: Tile, *events: Event) -> Event:
    """TFILLPAD(dst, src)
        dst = the valid region of src, and the pad value of dst in the rest of its shape.
    """

def TFILLPAD_INPLACE(dst: Tile, src: Tile, *events: Event) -> Event:
    """TFILLPAD_INPLACE(dst, src)
        TFILLPAD where dst and src share their bytes.
    """

def TFILLPAD_EXPAND(dst: Tile, src: Tile, *events: Event) -> Event:
    """TFILLPAD_EXPAND(dst, src)
        TFILLPAD into a dst that may be larger than src.
    """

@overload
def TGATHER(dst: Tile, src0: Tile, indices: Tile, tmp: Tile, *events: Event) -> Event:
    """TGATHER(dst, src0, indices, tmp)
        dst = the elements of src0 that indices name, counted through the whole tile row by row.

    TGATHER(dst, src, mask_pattern, axis='row')
        dst = the columns or rows of src that the pattern picks, as any type of their width.

    TGATHER(dst, src0, k_value, cdst, tmp, offset, cmp_mode)
        Each row of dst lists offset plus the positions where `src0 cmp_mode k_value`; cdst counts them.
    """
@overload
def TGATHER(
    dst: Tile,
    src: Tile,
    mask_pattern: MaskPattern | Literal['P0101', 'P1010', 'P0001', 'P0010', 'P0100', 'P1000', 'P1111'],
    *events: Event,
    axis: Along | Literal['row', 'col', 'ROW', 'COL'] = 'row',
) -> Event: ...
@overload
def TGATHER(
    dst: Tile,
    src: Tile,
    mask_pattern: MaskPattern | Literal['P0101', 'P1010', 'P0001', 'P0010', 'P0100', 'P1000', 'P1111'],
    axis: Along | Literal['row', 'col', 'ROW', 'COL'],
    *events: Event,
) -> Event: ...
@overload
def TGATHER(
    dst: Tile,
    src: Tile,
    *events: Event,
    mask_pattern: MaskPattern | Literal['P0101', 'P1010', 'P0001', 'P0010', 'P0100', 'P1000', 'P1111'],
    axis: Along | Literal['row', 'col', 'ROW', 'COL'] = 'row',
) -> Event: ...
@overload
def TGATHER(
    dst: Tile,
    src: Tile,
    axis: Along | Literal['row', 'col', 'ROW', 'COL'],
    *events: Event,
    mask_pattern: MaskPattern | Literal['P0101', 'P1010', 'P0001', 'P0010', 'P0100', 'P1000', 'P1111'],
) -> Event: ...
@overload
def TGATHER(
    dst: Tile,
    src0: Tile,
    k_value: Tile,
    cdst: Tile,
    tmp: Tile,
    offset: Number,
    cmp_mode: CmpMode | Literal['EQ', 'NE', 'LT', 'LE', 'GT', 'GE'],
    *events: Event,
) -> Event: ...
@overload
def TGATHER(
    dst: Tile,
    src0: Tile,
    k_value: Tile,
    cdst: Tile,
    tmp: Tile,
    offset: Number,
    *events: Event,
    cmp_mode: CmpMode | Literal['EQ', 'NE', 'LT', 'LE', 'GT', 'GE'],
) -> Event: ...

def TGATHERB(dst: Tile, src: Tile, offset: Tile, *events: Event) -> Event:
    """TGATHERB(dst, src, offset)
        Each block of 32 bytes of dst = those of src at the byte that offset names.
    """

@overload
def TSCATTER(dst: Tile, src: Tile, indices: Tile, *events: Event) -> Event:
    """TSCATTER(dst, src, indices)
        dst = zero, but src at the elements that indices name, counted through the whole tile row by row.

    TSCATTER(dst, src, mask_pattern, axis='row')
        dst = src in the columns or rows that the pattern picks, and zero in the others.
    """
@overload
def TSCATTER(
    dst: Tile,
    src: Tile,
    mask_pattern: MaskPattern | Literal['P0101', 'P1010', 'P0001', 'P0010', 'P0100', 'P1000', 'P1111'],
    *events: Event,
    axis: Along | Literal['row', 'col', 'ROW', 'COL'] = 'row',
) -> Event: ...
@overload
def TSCATTER(
    dst: Tile,
    src: Tile,
    mask_pattern: MaskPattern | Literal['P0101', 'P1010', 'P0001', 'P0010', 'P0100', 'P1000', 'P1111'],
    axis: Along | Literal['row', 'col', 'ROW', 'COL'],
    *events: Event,
) -> Event: ...
@overload
def TSCATTER(
    dst: Tile,
    src: Tile,
    *events: Event,
    mask_pattern: MaskPattern | Literal['P0101', 'P1010', 'P0001', 'P0010', 'P0100', 'P1000', 'P1111'],
    axis: Along | Literal['row', 'col', 'ROW', 'COL'] = 'row',
) -> Event: ...
@overload
def TSCATTER(
    dst: Tile,
    src: Tile,
    axis: Along | Literal['row', 'col', 'ROW', 'COL'],
    *events: Event,
    mask_pattern: MaskPattern | Literal['P0101', 'P1010', 'P0001', 'P0010', 'P0100', 'P1000', 'P1111'],
) -> Event: ...

@overload
def TSORT32(dst: Tile, src: Tile, idx: Tile, *events: Event, tmp: Tile | None = None) -> Event:
    """TSORT32(dst, src, idx, [tmp])
        dst = records of src and idx, sorted within each run of 32 columns.
    """
@overload
def TSORT32(dst: Tile, src: Tile, idx: Tile, tmp: Tile | None, *events: Event) -> Event: ...

@overload
def TMRGSORT(dst: Tile, src: Tile, block_len: SupportsIndex, *events: Event) -> Event:
    """TMRGSORT(dst, src, block_len)
        dst = the records of src, with each four sorted blocks of block_len elements merged into one.

    TMRGSORT(dst, executed, tmp, src0, src1, [src2], [src3], exhausted=False)
        dst = the records of two to four sorted lists, merged. executed counts those taken from each.
    """
@overload
def TMRGSORT(dst: Tile, src: Tile, *events: Event, block_len: SupportsIndex) -> Event: ...
@overload
def TMRGSORT(
    dst: Tile,
    executed: Tile,
    tmp: Tile,
    src0: Tile,
    src1: Tile,
    *events: Event,
    src2: Tile | None = None,
    src3: Tile | None = None,
    exhausted: bool = False,
) -> Event: ...
@overload
def TMRGSORT(
    dst: Tile,
    executed: Tile,
    tmp: Tile,
    src0: Tile,
    src1: Tile,
    src2: Tile | None,
    *events: Event,
    src3: Tile | None = None,
    exhausted: bool = False,
) -> Event: ...
@overload
def TMRGSORT(
    dst: Tile,
    executed: Tile,
    tmp: Tile,
    src0: Tile,
    src1: Tile,
    src3: Tile | None,
    *events: Event,
    src2: Tile | None = None,
    exhausted: bool = False,
) -> Event: ...
@overload
def TMRGSORT(
    dst: Tile,
    executed: Tile,
    tmp: Tile,
    src0: Tile,
    src1: Tile,
    exhausted: bool,
    *events: Event,
    src2: Tile | None = None,
    src3: Tile | None = None,
) -> Event: ...
@overload
def TMRGSORT(
    dst: Tile,
    executed: Tile,
    tmp: Tile,
    src0: Tile,
    src1: Tile,
    src2: Tile | None,
    src3: Tile | None,
    *events: Event,
    exhausted: bool = False,
) -> Event: ...
@overload
def TMRGSORT(
    dst: Tile,
    executed: Tile,
    tmp: Tile,
    src0: Tile,
    src1: Tile,
    src2: Tile | None,
    exhausted: bool,
    *events: Event,
    src3: Tile | None = None,
) -> Event: ...
@overload
def TMRGSORT(
    dst: Tile,
    executed: Tile,
    tmp: Tile,
    src0: Tile,
    src1: Tile,
    src3: Tile | None,
    exhausted: bool,
    *events: Event,
    src2: Tile | None = None,
) -> Event: ...
@overload
def TMRGSORT(
    dst: Tile,
    executed: Tile,
    tmp: Tile,
    src0: Tile,
    src1: Tile,
    src2: Tile | None,
    src3: Tile | None,
    exhausted: bool,
    *events: Event,
) -> Event: ...

def TMATMUL(
    dst: Tile,
    a: Tile,
    b: Tile,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event:
    """TMATMUL(dst, a, b)
        dst = a @ b.
    """

@overload
def TMATMUL_ACC(
    dst: Tile,
    acc: Tile,
    a: Tile,
    b: Tile,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event:
    """TMATMUL_ACC(dst, acc, a, b)
        dst = acc + a @ b.

    TMATMUL_ACC(dst, a, b)
        dst = dst + a @ b.
    """
@overload
def TMATMUL_ACC(
    dst: Tile,
    a: Tile,
    b: Tile,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event: ...

def TMATMUL_BIAS(
    dst: Tile,
    a: Tile,
    b: Tile,
    bias: Tile,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event:
    """TMATMUL_BIAS(dst, a, b, bias)
        dst = a @ b + bias.
    """

@overload
def TMATMUL_MX(
    dst: Tile,
    a: Tile,
    a_scale: Tile,
    b: Tile,
    b_scale: Tile,
    *events: Event,
    bias: Tile | None = None,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event:
    """TMATMUL_MX(dst, a, a_scale, b, b_scale, [bias])
        dst = a @ b + bias, with a scale for each 32 along k.

    TMATMUL_MX(dst, acc, a, a_scale, b, b_scale)
        dst = acc + a @ b, with a scale for each 32 along k.
    """
@overload
def TMATMUL_MX(
    dst: Tile,
    a: Tile,
    a_scale: Tile,
    b: Tile,
    b_scale: Tile,
    bias: Tile | None,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event: ...
@overload
def TMATMUL_MX(
    dst: Tile,
    acc: Tile,
    a: Tile,
    a_scale: Tile,
    b: Tile,
    b_scale: Tile,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event: ...

def TGEMV(
    dst: Tile,
    a: Tile,
    b: Tile,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event:
    """TGEMV(dst, a, b)
        dst = a @ b. Only the first row of a is used.
    """

def TGEMV_ACC(
    dst: Tile,
    acc: Tile,
    a: Tile,
    b: Tile,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event:
    """TGEMV_ACC(dst, acc, a, b)
        dst = acc + a @ b. Only the first row of a is used.
    """

def TGEMV_BIAS(
    dst: Tile,
    a: Tile,
    b: Tile,
    bias: Tile,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event:
    """TGEMV_BIAS(dst, a, b, bias)
        dst = a @ b + bias. Only the first row of a is used.
    """

@overload
def TGEMV_MX(
    dst: Tile,
    a: Tile,
    a_scale: Tile,
    b: Tile,
    b_scale: Tile,
    *events: Event,
    bias: Tile | None = None,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event:
    """TGEMV_MX(dst, a, a_scale, b, b_scale, [bias])
        dst = a @ b + bias, with a scale for each 32 along k. Only the first row of a is used.

    TGEMV_MX(dst, acc, a, a_scale, b, b_scale)
        dst = acc + a @ b, with a scale for each 32 along k. Only the first row of a is used.
    """
@overload
def TGEMV_MX(
    dst: Tile,
    a: Tile,
    a_scale: Tile,
    b: Tile,
    b_scale: Tile,
    bias: Tile | None,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event: ...
@overload
def TGEMV_MX(
    dst: Tile,
    acc: Tile,
    a: Tile,
    a_scale: Tile,
    b: Tile,
    b_scale: Tile,
    *events: Event,
    phase: Phase | Literal['unspecified', 'partial', 'final', 'UNSPECIFIED', 'PARTIAL', 'FINAL'] | None = None,
) -> Event: ...

@overload
def SETHF32MODE(
    enable: bool,
    *events: Event,
    round_mode: RoundMode | Literal['CAST_NONE', 'CAST_RINT', 'CAST_ROUND', 'CAST_FLOOR', 'CAST_CEIL', 'CAST_TRUNC', 'CAST_ODD'] = 'CAST_ROUND',
) -> Event:
    """SETHF32MODE(enable, round_mode='CAST_ROUND')
        Make this core's later f32 products on a2a3 round their operands to 11 fraction bits.
    """
@overload
def SETHF32MODE(
    enable: bool,
    round_mode: RoundMode | Literal['CAST_NONE', 'CAST_RINT', 'CAST_ROUND', 'CAST_FLOOR', 'CAST_CEIL', 'CAST_TRUNC', 'CAST_ODD'],
    *events: Event,
) -> Event: ...
@overload
def SETHF32MODE(
    *events: Event,
    enable: bool,
    round_mode: RoundMode | Literal['CAST_NONE', 'CAST_RINT', 'CAST_ROUND', 'CAST_FLOOR', 'CAST_CEIL', 'CAST_TRUNC', 'CAST_ODD'] = 'CAST_ROUND',
) -> Event: ...
@overload
def SETHF32MODE(
    round_mode: RoundMode | Literal['CAST_NONE', 'CAST_RINT', 'CAST_ROUND', 'CAST_FLOOR', 'CAST_CEIL', 'CAST_TRUNC', 'CAST_ODD'],
    *events: Event,
    enable: bool,
) -> Event: ...

@overload
def SETTF32MODE(
    enable: bool,
    *events: Event,
    round_mode: RoundMode | Literal['CAST_NONE', 'CAST_RINT', 'CAST_ROUND', 'CAST_FLOOR', 'CAST_CEIL', 'CAST_TRUNC', 'CAST_ODD'] = 'CAST_ROUND',
) -> Event:
    """SETTF32MODE(enable, round_mode='CAST_ROUND')
        Make this core's later f32 products on a5 round their operands to 10 fraction bits.
    """
@overload
def SETTF32MODE(
    enable: bool,
    round_mode: RoundMode | Literal['CAST_NONE', 'CAST_RINT', 'CAST_ROUND', 'CAST_FLOOR', 'CAST_CEIL', 'CAST_TRUNC', 'CAST_ODD'],
    *events: Event,
) -> Event: ...
@overload
def SETTF32MODE(
    *events: Event,
    enable: bool,
    round_mode: RoundMode | Literal['CAST_NONE', 'CAST_RINT', 'CAST_ROUND', 'CAST_FLOOR', 'CAST_CEIL', 'CAST_TRUNC', 'CAST_ODD'] = 'CAST_ROUND',
) -> Event: ...
@overload
def SETTF32MODE(
    round_mode: RoundMode | Literal['CAST_NONE', 'CAST_RINT', 'CAST_ROUND', 'CAST_FLOOR', 'CAST_CEIL', 'CAST_TRUNC', 'CAST_ODD'],
    *events: Event,
    enable: bool,
) -> Event: ...

@overload
def TIMG2COL(
    dst: Tile,
    src: ConvTile,
    *events: Event,
    pos_m: Number = 0,
    pos_k: Number = 0,
    fmatrix_mode: FmatrixMode | Literal['FMATRIX_A_AUTO', 'FMATRIX_B_AUTO', 'FMATRIX_A_MANUAL', 'FMATRIX_B_MANUAL'] = 'FMATRIX_A_MANUAL',
) -> Event:
    """TIMG2COL(dst, src, [pos_m], [pos_k], fmatrix_mode='FMATRIX_A_MANUAL')
        dst = the matrix with a row for each position of the filter and a column for each of (C1, its taps, C0), from row pos_m and column pos_k.
    """
@overload
def TIMG2COL(
    dst: Tile,
    src: ConvTile,
    pos_m: Number,
    *events: Event,
    pos_k: Number = 0,
    fmatrix_mode: FmatrixMode | Literal['FMATRIX_A_AUTO', 'FMATRIX_B_AUTO', 'FMATRIX_A_MANUAL', 'FMATRIX_B_MANUAL'] = 'FMATRIX_A_MANUAL',
) -> Event: ...
@overload
def TIMG2COL(
    dst: Tile,
    src: ConvTile,
    pos_k: Number,
    *events: Event,
    pos_m: Number = 0,
    fmatrix_mode: FmatrixMode | Literal['FMATRIX_A_AUTO', 'FMATRIX_B_AUTO', 'FMATRIX_A_MANUAL', 'FMATRIX_B_MANUAL'] = 'FMATRIX_A_MANUAL',
) -> Event: ...
@overload
def TIMG2COL(
    dst: Tile,
    src: ConvTile,
    fmatrix_mode: FmatrixMode | Literal['FMATRIX_A_AUTO', 'FMATRIX_B_AUTO', 'FMATRIX_A_MANUAL', 'FMATRIX_B_MANUAL'],
    *events: Event,
    pos_m: Number = 0,
    pos_k: Number = 0,
) -> Event: ...
@overload
def TIMG2COL(
    dst: Tile,
    src: ConvTile,
    pos_m: Number,
    pos_k: Number,
    *events: Event,
    fmatrix_mode: FmatrixMode | Literal['FMATRIX_A_AUTO', 'FMATRIX_B_AUTO', 'FMATRIX_A_MANUAL', 'FMATRIX_B_MANUAL'] = 'FMATRIX_A_MANUAL',
) -> Event: ...
@overload
def TIMG2COL(
    dst: Tile,
    src: ConvTile,
    pos_m: Number,
    fmatrix_mode: FmatrixMode | Literal['FMATRIX_A_AUTO', 'FMATRIX_B_AUTO', 'FMATRIX_A_MANUAL', 'FMATRIX_B_MANUAL'],
    *events: Event,
    pos_k: Number = 0,
) -> Event: ...
@overload
def TIMG2COL(
    dst: Tile,
    src: ConvTile,
    pos_k: Number,
    fmatrix_mode: FmatrixMode | Literal['FMATRIX_A_AUTO', 'FMATRIX_B_AUTO', 'FMATRIX_A_MANUAL', 'FMATRIX_B_MANUAL'],
    *events: Event,
    pos_m: Number = 0,
) -> Event: ...
@overload
def TIMG2COL(
    dst: Tile,
    src: ConvTile,
    pos_m: Number,
    pos_k: Number,
    fmatrix_mode: FmatrixMode | Literal['FMATRIX_A_AUTO', 'FMATRIX_B_AUTO', 'FMATRIX_A_MANUAL', 'FMATRIX_B_MANUAL'],
    *events: Event,
) -> Event: ...

@overload
def SETFMATRIX(
    src: ConvTile,
    *events: Event,
    fmatrix_mode: FmatrixMode | Literal['FMATRIX_A_AUTO', 'FMATRIX_B_AUTO', 'FMATRIX_A_MANUAL', 'FMATRIX_B_MANUAL'] = 'FMATRIX_A_MANUAL',
) -> Event:
    """SETFMATRIX(src, fmatrix_mode='FMATRIX_A_MANUAL')
        Keep the height, width and padding of src for this core's later TIMG2COL in a MANUAL mode.
    """
@overload
def SETFMATRIX(
    src: ConvTile,
    fmatrix_mode: FmatrixMode | Literal['FMATRIX_A_AUTO', 'FMATRIX_B_AUTO', 'FMATRIX_A_MANUAL', 'FMATRIX_B_MANUAL'],
    *events: Event,
) -> Event: ...

@overload
def SET_IMG2COL_PADDING(
    src: ConvTile,
    *events: Event,
    fmatrix_mode: FmatrixMode | Literal['FMATRIX_A_AUTO', 'FMATRIX_B_AUTO', 'FMATRIX_A_MANUAL', 'FMATRIX_B_MANUAL'] = 'FMATRIX_A_MANUAL',
) -> Event:
    """SET_IMG2COL_PADDING(src, fmatrix_mode='FMATRIX_A_MANUAL')
        Keep the pad value of src for this core's later TIMG2COL in a MANUAL mode.
    """
@overload
def SET_IMG2COL_PADDING(
    src: ConvTile,
    fmatrix_mode: FmatrixMode | Literal['FMATRIX_A_AUTO', 'FMATRIX_B_AUTO', 'FMATRIX_A_MANUAL', 'FMATRIX_B_MANUAL'],
    *events: Event,
) -> Event: ...

@overload
def SET_IMG2COL_RPT(
    src: ConvTile,
    *events: Event,
    fmatrix_mode: FmatrixMode | Literal['FMATRIX_A_AUTO', 'FMATRIX_B_AUTO', 'FMATRIX_A_MANUAL', 'FMATRIX_B_MANUAL'] = 'FMATRIX_A_MANUAL',
) -> Event:
    """SET_IMG2COL_RPT(src, fmatrix_mode='FMATRIX_A_MANUAL')
        Keep a repeat count of 1 for this core's later TIMG2COL in a MANUAL mode.
    """
@overload
def SET_IMG2COL_RPT(
    src: ConvTile,
    fmatrix_mode: FmatrixMode | Literal['FMATRIX_A_AUTO', 'FMATRIX_B_AUTO', 'FMATRIX_A_MANUAL', 'FMATRIX_B_MANUAL'],
    *events: Event,
) -> Event: ...

@overload
def TCI(dst: Tile, start: Number, *events: Event, tmp: Tile | None = None, descending: bool = False) -> Event:
    """TCI(dst, start, [tmp], descending=False)
        dst = start, start + 1 and so on, or counting down.
    """
@overload
def TCI(dst: Tile, start: Number, tmp: Tile | None, *events: Event, descending: bool = False) -> Event: ...
@overload
def TCI(dst: Tile, start: Number, descending: bool, *events: Event, tmp: Tile | None = None) -> Event: ...
@overload
def TCI(dst: Tile, start: Number, tmp: Tile | None, descending: bool, *events: Event) -> Event: ...

@overload
def TTRI(dst: Tile, diagonal: Number, *events: Event, upper: bool = False) -> Event:
    """TTRI(dst, diagonal, upper=False)
        dst = 1 where column - row is at most diagonal, or with upper at least, else 0.
    """
@overload
def TTRI(dst: Tile, diagonal: Number, upper: bool, *events: Event) -> Event: ...

@overload
def TRANDOM(
    dst: Tile,
    key: Sequence[Number] | Array,
    counter: Sequence[Number] | Array,
    *events: Event,
    rounds: SupportsIndex = 10,
) -> Event:
    """TRANDOM(dst, key, counter, rounds=10)
        dst = random bits, from Philox4x32.
    """
@overload
def TRANDOM(
    dst: Tile,
    key: Sequence[Number] | Array,
    counter: Sequence[Number] | Array,
    rounds: SupportsIndex,
    *events: Event,
) -> Event: ...

@overload
def THISTOGRAM(dst: Tile, src: Tile, idx: Tile, hist_byte: SupportsIndex, *events: Event) -> Event:
    """THISTOGRAM(dst, src, idx, hist_byte)
        Column n of dst = how many of the row have a byte hist_byte of at most n, and higher bytes as idx says.
    """
@overload
def THISTOGRAM(dst: Tile, src: Tile, idx: Tile, *events: Event, hist_byte: SupportsIndex) -> Event: ...

@overload
def TSYNC(*events: Event, pipe: PipeLike | None = None) -> Event:
    """TSYNC(pipe=None)
        Hold the core until the given events have happened. With a pipe, it is that pipe's barrier.
    """
@overload
def TSYNC(pipe: PipeLike | None, *events: Event) -> Event: ...

@overload
def set_flag(src_pipe: PipeLike, dst_pipe: PipeLike, event_id: SupportsIndex, *events: Event) -> Event:
    """set_flag(src_pipe, dst_pipe, event_id)
        Raise a flag for dst_pipe once src_pipe has finished its earlier work.
    """
@overload
def set_flag(src_pipe: PipeLike, dst_pipe: PipeLike, *events: Event, event_id: SupportsIndex) -> Event: ...
@overload
def set_flag(src_pipe: PipeLike, *events: Event, dst_pipe: PipeLike, event_id: SupportsIndex) -> Event: ...
@overload
def set_flag(*events: Event, src_pipe: PipeLike, dst_pipe: PipeLike, event_id: SupportsIndex) -> Event: ...

@overload
def wait_flag(src_pipe: PipeLike, dst_pipe: PipeLike, event_id: SupportsIndex, *events: Event) -> Event:
    """wait_flag(src_pipe, dst_pipe, event_id)
        Hold dst_pipe until src_pipe has raised the flag, then lower it.
    """
@overload
def wait_flag(src_pipe: PipeLike, dst_pipe: PipeLike, *events: Event, event_id: SupportsIndex) -> Event: ...
@overload
def wait_flag(src_pipe: PipeLike, *events: Event, dst_pipe: PipeLike, event_id: SupportsIndex) -> Event: ...
@overload
def wait_flag(*events: Event, src_pipe: PipeLike, dst_pipe: PipeLike, event_id: SupportsIndex) -> Event: ...

@overload
def pipe_barrier(pipe: PipeLike, *events: Event) -> Event:
    """pipe_barrier(pipe)
        Finish a pipe's earlier work before its later work starts. PIPE_ALL does so for the whole core.
    """
@overload
def pipe_barrier(*events: Event, pipe: PipeLike) -> Event: ...

def SYNCALL(*events: Event) -> Event:
    """SYNCALL()
        Wait until every core has reached its own SYNCALL.
    """

@overload
def get_buf(pipe: PipeLike, mutex_id: SupportsIndex, *events: Event) -> Event:
    """get_buf(pipe, mutex_id)
        Hold a pipe until all that took the mutex earlier in the program have released it.
    """
@overload
def get_buf(pipe: PipeLike, *events: Event, mutex_id: SupportsIndex) -> Event: ...
@overload
def get_buf(*events: Event, pipe: PipeLike, mutex_id: SupportsIndex) -> Event: ...

@overload
def rls_buf(pipe: PipeLike, mutex_id: SupportsIndex, *events: Event) -> Event:
    """rls_buf(pipe, mutex_id)
        Release a mutex once the pipe has finished its earlier work.
    """
@overload
def rls_buf(pipe: PipeLike, *events: Event, mutex_id: SupportsIndex) -> Event: ...
@overload
def rls_buf(*events: Event, pipe: PipeLike, mutex_id: SupportsIndex) -> Event: ...

def TBROADCAST(*args: object, **kwargs: object) -> NoReturn:
    """Multi-card communication, which is not supported."""

def TGET(*args: object, **kwargs: object) -> NoReturn:
    """Multi-card communication, which is not supported."""

def TGET_ASYNC(*args: object, **kwargs: object) -> NoReturn:
    """Multi-card communication, which is not supported."""

def TNOTIFY(*args: object, **kwargs: object) -> NoReturn:
    """Multi-card communication, which is not supported."""

def TPUT(*args: object, **kwargs: object) -> NoReturn:
    """Multi-card communication, which is not supported."""

def TPUT_ASYNC(*args: object, **kwargs: object) -> NoReturn:
    """Multi-card communication, which is not supported."""

def TREDUCE(*args: object, **kwargs: object) -> NoReturn:
    """Multi-card communication, which is not supported."""

def TTEST(*args: object, **kwargs: object) -> NoReturn:
    """Multi-card communication, which is not supported."""

def TWAIT(*args: object, **kwargs: object) -> NoReturn:
    """Multi-card communication, which is not supported."""
