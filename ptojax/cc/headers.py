"""Where our headers are. Kernels also include the vendor's by their own names, which all lead to ours."""

from functools import cache
from pathlib import Path

from ptojax.cc.cache import digest

INCLUDE, RUNTIME = (Path(__file__).with_name(name) for name in ("include", "runtime"))

_COMMON = "arch_capability arch_macro buffer_limits event fifo fixpipe kernel_meta memory pto_instr pto_tile utils"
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
_TARGETS = "a2a3", "a5"
FORWARDED = {
    "pto/pto-inst.hpp": [
        "pto/common/debug.h",
        *(f"pto/common/{name}.hpp" for name in _COMMON.split()),
        *(f"pto/npu/{target}/{name}.hpp" for target in _TARGETS for name in _OF_TARGETS.split()),
    ],
    "ptojax/custom_events.hpp": [
        f"pto/npu/{target}/custom/{name}.hpp" for target in _TARGETS for name in ("TSync_Custom", "TSyncCVID")
    ],
}
"""By our header, the vendor's names that lead to it."""


def write_forwarding_headers(folder: Path) -> None:
    """Links to one file for each of ours, as hundreds of files would be slow to write for each build."""
    for parent in {name.rpartition("/")[0] for names in FORWARDED.values() for name in names}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    for header, (first, *others) in FORWARDED.items():
        (folder / first).write_text(f"#include <{header}>\n")
        for name in others:
            (folder / name).hardlink_to(folder / first)


@cache
def version() -> str:
    """A digest of all our C++. What is built with one version cannot talk to another."""
    files = sorted(path for folder in (INCLUDE, RUNTIME) for path in folder.rglob("*") if path.is_file())
    return digest(*(path.read_bytes() for path in files))
