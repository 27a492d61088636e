// The choices that tiles and intrinsics take. Host code may include this too.
#pragma once
#pragma GCC system_header
#include <ptojax/message.hpp>

#define AICORE
#define PTO_INLINE inline
#define PTO_INST inline
#define PTO_INTERNAL inline
#define PTO_STATIC_ASSERT(...) static_assert(__VA_ARGS__)
#define PTO_CPU_ASSERT(...) void()
#define PTO_CEIL(count, step) (PTO_DIV_ROUNDUP(count, step) * (step))
#define PTO_DIV_ROUNDUP(count, step) (((count) + (step) - 1) / (step))
#define OP_NAME(name)
#define OP_TYPE(name)

// The vendor has no such name, so a kernel may.
namespace ptojax {
PTOJAX_ENUM(enum class, Precision, uint8_t, DEFAULT, HIGH_PRECISION)
}

namespace pto {

struct int4b_t {
    uint8_t storage;
    int4b_t() = default;
    explicit constexpr int4b_t(int32_t number) : storage(number & 15) {}
    constexpr operator int8_t() const { return (storage & 7) - (storage & 8); }
};

#define PTOJAX_CHOICES(Name, ...) PTOJAX_ENUM(enum class, Name, int, __VA_ARGS__)
PTOJAX_CHOICES(TileType, Vec, Mat, Left, Right, Acc, Bias, Scaling, ScaleLeft, ScaleRight, Ctrl)
PTOJAX_CHOICES(BLayout, RowMajor, ColMajor)
PTOJAX_CHOICES(SLayout, NoneBox, RowMajor, ColMajor)
PTOJAX_CHOICES(CompactMode, Null, Normal, RowPlusOne, RowAlignedPadding)
PTOJAX_CHOICES(Layout, ND, DN, NZ, SCALE, MX_A_ND, MX_A_DN, MX_A_ZZ, MX_B_ND, MX_B_DN, MX_B_NN, HIF4_A_ZZ, HIF4_B_NN,
               NC1HWC0, GNC1HWC0, NCHW, GNCHW, NHWC, NDC1HWC0, NCDHW, FRACTAL_Z, FRACTAL_Z_S16S8, FRACTAL_Z_3D, MAX)
PTOJAX_ENUM(enum class, PadValue, uint64_t, Null, Zero, Max, Min, CustomBase = 0x100000000)

PTOJAX_CHOICES(CmpMode, EQ, NE, LT, LE, GT, GE)
PTOJAX_CHOICES(RoundMode, CAST_NONE, CAST_RINT, CAST_ROUND, CAST_FLOOR, CAST_CEIL, CAST_TRUNC, CAST_ODD)
PTOJAX_CHOICES(SaturationMode, ON, OFF)
PTOJAX_CHOICES(MaskPattern, P0101 = 1, P1010, P0001, P0010, P0100, P1000, P1111)
PTOJAX_CHOICES(GatherAxis, GATHER_ROW, GATHER_COL)
PTOJAX_CHOICES(ScatterAxis, SCATTER_ROW, SCATTER_COL)
PTOJAX_CHOICES(HistByte, BYTE_0, BYTE_1, BYTE_2, BYTE_3)
PTOJAX_CHOICES(TFillPadMode, Normal, InPlace, Expand)
PTOJAX_CHOICES(PrintFormat, Width8_Precision4, Width8_Precision2, Width10_Precision6)

PTOJAX_CHOICES(QuantType, MXFP8, MXFP4_E2M1, INT8_SYM, INT8_ASYM)
PTOJAX_CHOICES(QuantScaleAlg, OCP, NV)
PTOJAX_CHOICES(MxQuantAlg, OcpMxFp8E4M3, NvMxFp8E4M3, OcpMxFp4E2M1, NvMxFp4E2M1, Hif4)
PTOJAX_CHOICES(VecStoreMode, ND, NZ)

PTOJAX_CHOICES(AtomicType, AtomicNone, AtomicAdd)
PTOJAX_CHOICES(Coalesce, Row, Elem)
PTOJAX_CHOICES(GatherOOB, Undefined, Clamp, Wrap, Zero)
PTOJAX_CHOICES(GatherExec, Scalar, Simt)
PTOJAX_CHOICES(ScatterOOB, Undefined, Skip, Clamp, Wrap)
PTOJAX_CHOICES(ScatterAtomicOp, None, Add, Max, Min)
PTOJAX_CHOICES(ScatterConflict, Last, Default)
PTOJAX_CHOICES(SetFmatrixMode, FMATRIX_A_AUTO, FMATRIX_B_AUTO, FMATRIX_A_MANUAL, FMATRIX_B_MANUAL)

PTOJAX_CHOICES(STPhase, Unspecified, Partial = 2, Final)
PTOJAX_CHOICES(AccPhase, Unknown, Unspecified = 0, Partial = 2, Final)
PTOJAX_CHOICES(ReluPreMode, NoRelu, NormalRelu)
PTOJAX_CHOICES(AccToVecMode, SingleModeVec0, SingleModeVec1, DualModeSplitM, DualModeSplitN)
PTOJAX_CHOICES(TInsertMode, SPLIT2 = 2, SPLIT4)

PTOJAX_CHOICES(SyncAllMode, Hard, Soft)
PTOJAX_CHOICES(SyncCoreType, AIVOnly, AICOnly, Mix)

using DivAlgorithm = ptojax::Precision;
using ExpAlgorithm = ptojax::Precision;
using FmodAlgorithm = ptojax::Precision;
using FmodSAlgorithm = ptojax::Precision;
using LogAlgorithm = ptojax::Precision;
using PowAlgorithm = ptojax::Precision;
using RecipAlgorithm = ptojax::Precision;
using RemAlgorithm = ptojax::Precision;
using RemSAlgorithm = ptojax::Precision;
using RsqrtAlgorithm = ptojax::Precision;
using SqrtAlgorithm = ptojax::Precision;

enum class TileLayoutCustom : uint8_t { ND, DN, NZ, ZN, ZZ, NONE };

namespace GlobalTensorDim {
constexpr int DIM_0 = 0, DIM_1 = 1, DIM_2 = 2, DIM_3 = 3, DIM_4 = 4, TOTAL_DIM = 5;
}

constexpr int PTO_RANDOM_KEY_SIZE = 2, PTO_RANDOM_COUNTER_SIZE = 4;
using TRandomKey = uint32_t[PTO_RANDOM_KEY_SIZE];
using TRandomCounter = uint32_t[PTO_RANDOM_COUNTER_SIZE];

}  // namespace pto

PTOJAX_TYPE_NAME(pto::int4b_t, "i4")
