"""Where our headers are. Kernels also include the vendor's by their own names, which all lead to ours."""

from functools import cache
from pathlib import Path

from ptojax.cc.cache import digest

INCLUDE, RUNTIME = (Path(__file__).with_name(name) for name in ("include", "runtime"))

_COMMON = """
    arch_capability arch_cce_intrinsic arch_macro buffer_limits event fifo fixpipe kernel_meta memory pto_instr
    pto_instr_impl pto_tile syncall_soft tassign_check utils
"""
_OF_TARGETS = """
    common datatype utils MGather MScatter SetFmatrix SetImg2colPadding SetImg2colRpt SetQuantScalar SetQuantVector
    SyncAll TAdd TAddDeqRelu TAddReluConv TAddS TAlloc TAnd TAndS TAssign TAxpy TCI Tci TCmp TCmps TColArgMax
    TColArgMin TColExpand TColExpandAdd TColExpandDiv TColExpandExpdif TColExpandMax TColExpandMin TColExpandMul
    TColExpandSub TColMax TColMin TColProd TColSum TConcat TCvt TDeInterleave TDeQuant TDequant TDiv TDivS TExpandS
    TExtract TFMod TFModS TFillPad TFmod TFmodS TFree TFusedMulAdd TFusedMulAddRelu TGather TGatherB TGetScaleAddr
    THistogram TImg2col TInsert TInterleave TLRelu TLoad TMatmul TMax TMaxS TMaxs TMin TMins TMov TMrgSort TMul
    TMulAddDst TMulS TOr TOrS TPairReduceSum TPartAdd TPartArgMax TPartArgMin TPartMax TPartMin TPartMul TPop TPow
    TPrefetch TPrefetchAsync TPrelu TPrint TPush TQuant TRandom TRem TRemS TReshape TRowExpand TRowExpandAdd
    TRowExpandDiv TRowExpandExpdif TRowExpandMax TRowExpandMin TRowExpandMul TRowExpandSub TRowMax TRowMin TRowProd
    TRowReduce TRowSum TRsqrt TScatter TSel TSels TShl TShlS TShr TShrS TSort32 TStore TSub TSubRelu TSubReluConv
    TSubS TSubView TSync TTrans TTri TUnaryOp TXor TXorS
"""
_OF_MANY_CARDS = """
    comm/comm_types comm/pto_comm_inst comm/async_common/async_types comm/async/sdma/sdma_types
    comm/async/sdma/sdma_workspace_manager comm/async/urma/urma_async_intrin comm/async/urma/urma_workspace_manager
"""
_TARGETS = "a2a3", "a5"


def _refusal(what: str) -> str:
    """The error then belongs to the line that includes it."""
    return f'#line 1 "<ptojax>"\n#error this header is for {what}, which is not supported'


_STAND_INS = {
    "#include <pto/pto-inst.hpp>": [
        "pto/common/debug.h",
        *(f"pto/common/{name}.hpp" for name in _COMMON.split()),
        *(f"pto/npu/{target}/{name}.hpp" for target in _TARGETS for name in _OF_TARGETS.split()),
    ],
    "#include <ptojax/custom_events.hpp>": [
        f"pto/npu/{target}/custom/{name}.hpp" for target in _TARGETS for name in ("TSync_Custom", "TSyncCVID")
    ],
    "#include <runtime/rt.h>": ["runtime/rt_ffts.h"],
    "#include <ptojax/prefetch.hpp>": ["pto/npu/kernels/Pto_prefetch.hpp"],
    "#include <ptojax/ascend_c.hpp>": ["kernel_operator.h", "lib/matmul_intf.h"],
    _refusal("communication between cards"): [f"pto/{name}.hpp" for name in _OF_MANY_CARDS.split()],
    _refusal("a grid of queues"): [f"pto/npu/a2a3/grid_{name}.hpp" for name in ("intrinsic", "pipe_runtime")],
}
"""By what they hold, the headers that have the vendor's names."""


def write_forwarding_headers(folder: Path) -> None:
    """Those that hold the same are links to one file, as hundreds of files would be slow to write for each build."""
    for parent in {name.rpartition("/")[0] for names in _STAND_INS.values() for name in names}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    for text, (first, *others) in _STAND_INS.items():
        (folder / first).write_text(f"{text}\n")
        for name in others:
            (folder / name).hardlink_to(folder / first)


@cache
def version() -> str:
    """A digest of all our C++. What is built with one version cannot talk to another."""
    files = sorted(path for folder in (INCLUDE, RUNTIME) for path in folder.rglob("*") if path.is_file())
    return digest(*(path.read_bytes() for path in files))
