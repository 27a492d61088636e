// Sizes that kernels compute with.
#pragma once
#pragma GCC system_header
#include <pto/common/type.hpp>

#define PTO_UBUF_SIZE_BYTES (1024u * PTOJAX_VEC_KIB)
#define PTO_CBUF_SIZE_BYTES (1024u * PTOJAX_MAT_KIB)
#define PTO_L0A_SIZE_BYTES (1024u * PTOJAX_LEFT_KIB)
#define PTO_L0B_SIZE_BYTES (1024u * PTOJAX_RIGHT_KIB)
#define PTO_L0C_SIZE_BYTES (1024u * PTOJAX_ACC_KIB)
#define PTO_BIAS_SIZE_BYTES (1024u * PTOJAX_BIAS_KIB)
#define PTO_FBUF_SIZE_BYTES (1024u * PTOJAX_SCALING_KIB)
#define PTO_SCALELEFT_SIZE_BYTES (1024u * PTOJAX_SCALE_LEFT_KIB)
#define PTO_SCALERIGHT_SIZE_BYTES (1024u * PTOJAX_SCALE_RIGHT_KIB)
#define PTO_UBUF_ALIGN_BYTES 32u
#define PTO_CBUF_ALIGN_BYTES 32u
#define PTO_L0A_ALIGN_BYTES 32u
#define PTO_L0B_ALIGN_BYTES 32u
#define PTO_L0C_ALIGN_BYTES 32u
#define PTO_BIAS_ALIGN_BYTES 32u
#define PTO_FBUF_ALIGN_BYTES 32u

#define DEBUG_CHECK(condition, ...) ((condition) ? void() : trap())
#ifdef _DEBUG
#define PTO_ASSERT DEBUG_CHECK
#else
#define PTO_ASSERT(...) void()
#endif

namespace pto {

constexpr int DYNAMIC = -1;
constexpr int BLOCK_BYTE_SIZE = 32, C0_SIZE_BYTE = 32, REPEAT_BYTE = 256, CUBE_BLOCK_SIZE = 512, FIXP_BURST_UNIT_LEN = 64;
constexpr int BLOCK_LEN = 16, FRACTAL_NZ_ROW = 16, FRACTAL_ZZ_ROW = 16, ACC_C0_SIZE = 16;
constexpr int REPEAT_MAX = 255, REPEAT_STRIDE_MAX = 255;
constexpr int MX_ROW_LEN = 16, MX_COL_LEN = 2, MX_BLOCK_SIZE = 32, HIF4_ROW_LEN = 16, HIF4_COL_LEN = 4, HIF4_BLOCK_SIZE = 64;
constexpr uint32_t SHIFT_BLOCK_LEN = 4, SHIFT_BLOCK_BYTE = 5, SHIFT_FRACTAL_BYTE = 9, SHIFT_MX_ADDR = 4;
constexpr uint32_t BLOCK_SIZE = 32, B4_C0_SIZE = 64;
constexpr uint32_t TMP_UB_OFFSET = 184 << 10, TMP_UB_SIZE = 8 << 10;
constexpr uint64_t BLOCK_MAX_PER_REPEAT = 8, MASK_LEN = 64;

namespace TileConfig {
constexpr int alignedSize = 32, fixedRowSize = 16, fixedColSize = 16, fixedMxRowSize = 16, fixedMxColSize = 2;
constexpr int fractalABSize = 512, fractalCSize = 1024, fractalMxSize = 32;
}  // namespace TileConfig

constexpr int32_t CeilDivision(int32_t count, int32_t step) { return step ? PTO_DIV_ROUNDUP(count, step) : 0; }
constexpr uint32_t CeilAlignment(uint32_t count, uint32_t step) { return step ? PTO_CEIL(count, step) : 0; }

template <class T, class... Among>
constexpr bool isSupportType = (std::is_same_v<T, Among> || ...);

// A custom pad holds the bits of an element, below a mark.
constexpr PadValue PadValueCustom16(uint16_t bits) { return PadValue(uint64_t(PadValue::CustomBase) | bits); }
template <class T>
constexpr PadValue PadValueCustom(T element) {
    if constexpr (sizeof(T) == 1) return PadValueCustom16(__builtin_bit_cast(uint8_t, element));
    else if constexpr (sizeof(T) == 2) return PadValueCustom16(__builtin_bit_cast(uint16_t, element));
    else return PadValue(uint64_t(PadValue::CustomBase) | __builtin_bit_cast(uint32_t, element));
}
template <auto Element>
constexpr PadValue PadCustom =
    PadValueCustom(std::conditional_t<std::is_integral_v<decltype(Element)>, uint32_t, float>(Element));
constexpr bool isCustomPadValue(PadValue pad) { return pad >= PadValue::CustomBase; }
constexpr uint32_t getCustomPadBits(PadValue pad) { return uint32_t(pad); }

template <MaskPattern Pattern>
constexpr int GetTimesByMask() { return Pattern == MaskPattern::P1111 ? 1 : Pattern <= MaskPattern::P1010 ? 2 : 4; }

}  // namespace pto
