// The register code of a5. frontends/cpp/library/registers.py makes one vector function of each scope's calls.
#pragma once
#pragma GCC system_header
#include <pto/common/type.hpp>
#include <ptojax/register_calls.hpp>

PTOJAX_ENUM(enum, ptojax_load_t, int, NORM, BRC_B8, BRC_B16, BRC_B32, US_B8, US_B16, DS_B8, DS_B16, UNPK_B8, UNPK_B16,
            UNPK_B32, UNPK4_B8, BLK, E2B_B16, E2B_B32, DINTLV_B8, DINTLV_B16, DINTLV_B32)
PTOJAX_ENUM(enum, ptojax_store_t, int, NORM_B8, NORM_B16, NORM_B32, ONEPT_B8, ONEPT_B16, ONEPT_B32, PK_B16, PK_B32, PK_B64,
            PK4_B32, INTLV_B8, INTLV_B16, INTLV_B32)
PTOJAX_ENUM(enum, ptojax_pattern_t, int, PAT_ALL, PAT_ALLF, PAT_VL1, PAT_VL2, PAT_VL3, PAT_VL4, PAT_VL8, PAT_VL16, PAT_VL32,
            PAT_VL64, PAT_VL128, PAT_M3, PAT_M4, PAT_H, PAT_Q)
PTOJAX_ENUM(enum, ptojax_fence_t, int, VST_VLD, VLD_VST, VST_VST, VST_LD, VST_ST, VLD_ST, ST_VLD, ST_VST, LD_VST, VV_ALL,
            VS_ALL, SV_ALL)
PTOJAX_ENUM(enum, ptojax_merge_t, int, MODE_ZEROING, MODE_MERGING)
PTOJAX_ENUM(enum, ptojax_round_t, int, ROUND_R, ROUND_A, ROUND_F, ROUND_C, ROUND_Z, ROUND_O, ROUND_H)
PTOJAX_ENUM(enum, ptojax_saturate_t, int, RS_DISABLE, RS_ENABLE)
PTOJAX_ENUM(enum, ptojax_part_t, int, PART_EVEN, PART_ODD, PART_P0, PART_P1, PART_P2, PART_P3)
PTOJAX_ENUM(enum, ptojax_order_t, int, INC_ORDER, DEC_ORDER)
PTOJAX_ENUM(enum, ptojax_lane_t, int, POS_LOWEST, POS_HIGHEST)
enum ptojax_post_t { POST_UPDATE };

namespace ptojax {

// It holds no lanes: its address tells it from the others. One of bool is a mask.
template <class T, int Bytes = 256>
struct Register {
    // A cast to another register's reference leaves this as it was.
    const char* declared = name_of<T>;
    // An assignment cannot learn its own line, so it takes that of the declaration.
    Line where;
    char rest[Bytes - sizeof(declared) - sizeof(Line)];

    PTOJAX_UNWATCHED Register(PTOJAX_CALLER) : where(line) {}
    Register(const Register& other, PTOJAX_CALLER) : where(line) { *this = other; }
    Register& operator=(const Register& other) { return gather("register_copy", {*this, where}, other), *this; }
};

struct VectorScope {
    Line where;
    VectorScope(PTOJAX_CALLER) : where(line) { scope_address = reinterpret_cast<int64_t>(this), ptojax_enter_scope(where); }
    ~VectorScope() { ptojax_leave_scope(where); }
};

}  // namespace ptojax

#define __VEC_SCOPE__ if (::ptojax::VectorScope ptojax_scope; false) {} else

using vector_bool = ptojax::Register<bool, 32>;
using vector_u8 = ptojax::Register<uint8_t>;
using vector_s8 = ptojax::Register<int8_t>;
using vector_u16 = ptojax::Register<uint16_t>;
using vector_s16 = ptojax::Register<int16_t>;
using vector_u32 = ptojax::Register<uint32_t>;
using vector_s32 = ptojax::Register<int32_t>;
using vector_f16 = ptojax::Register<half>;
using vector_bf16 = ptojax::Register<bfloat16_t>;
using vector_f32 = ptojax::Register<float>;
using vector_f8e4m3 = ptojax::Register<float8_e4m3_t>;
using vector_f8e5m2 = ptojax::Register<float8_e5m2_t>;
using vector_f8e8m0 = ptojax::Register<float8_e8m0_t>;
using vector_hif8 = ptojax::Register<hifloat8_t>;
using vector_f4e2m1x2 = ptojax::Register<float4_e2m1x2_t>;
using vector_f4e1m2x2 = ptojax::Register<float4_e1m2x2_t>;

#define PTOJAX_FOUR(a, b, c, d) \
    PTOJAX_REGISTER_CALL(a) PTOJAX_REGISTER_CALL(b) PTOJAX_REGISTER_CALL(c) PTOJAX_REGISTER_CALL(d)
PTOJAX_REGISTER_CALL(mem_bar) PTOJAX_REGISTER_CALL(vcvt)
PTOJAX_FOUR(vabs, vneg, vrelu, vnot)
PTOJAX_FOUR(vexp, vln, vsqrt, vdiv)
PTOJAX_FOUR(vadd, vsub, vmul, vmula)
PTOJAX_FOUR(vmax, vmin, vmaxs, vmins)
PTOJAX_FOUR(vadds, vmuls, vaxpy, vlrelu)
PTOJAX_FOUR(vand, vor, vxor, vprelu)
PTOJAX_FOUR(vshl, vshr, vshls, vshrs)
PTOJAX_FOUR(vdup, vbr, vci, vmov)
PTOJAX_FOUR(vsel, vselr, vintlv, vdintlv)
PTOJAX_FOUR(pand, por, pxor, pnot)
PTOJAX_FOUR(vcadd, vcgadd, vcmax, vcgmax)
PTOJAX_FOUR(vcmin, vcgmin, vcpadd, vabsdif)
PTOJAX_FOUR(vcmp_eq, vcmp_ne, vcmps_eq, vcmps_ne)
PTOJAX_FOUR(vcmp_lt, vcmp_le, vcmps_lt, vcmps_le)
PTOJAX_FOUR(vcmp_gt, vcmp_ge, vcmps_gt, vcmps_ge)

// These must not take a post-update, even if its other operands would need a conversion for the forms below.
#define PTOJAX_IN_PLACE(name) \
    template <class... Rest> \
    PTOJAX_UNWATCHED std::enable_if_t<!(std::is_same_v<Rest, ptojax_post_t> || ...)> \
    name(ptojax::FirstBrief first, const Rest&... rest) { \
        PTOJAX_GATHER(#name, first, rest); \
    }
PTOJAX_IN_PLACE(vlds) PTOJAX_IN_PLACE(vsts)

// With POST_UPDATE the access is at the pointer, which then moves by the offset.
template <class Dst, class T>
void vlds(Dst& dst, T*& from, int32_t step, ptojax_load_t dist, ptojax_post_t, PTOJAX_CALLER) {
    ptojax::gather("vlds", {dst, line}, from, 0, dist), from += step;
}
template <class Dst, class T>
void vlds(Dst& even, Dst& odd, T*& from, int32_t step, ptojax_load_t dist, ptojax_post_t, PTOJAX_CALLER) {
    ptojax::gather("vlds", {even, line}, odd, from, 0, dist), from += step;
}
template <class Src, class T>
void vsts(const Src& src, T*& to, int32_t step, ptojax_store_t dist, const vector_bool& mask, ptojax_post_t, PTOJAX_CALLER) {
    ptojax::gather("vsts", {src, line}, to, 0, dist, mask), to += step;
}

// plt takes the lanes that it has made active off its count.
#define PTOJAX_MASKS(bits) \
    inline vector_bool pset_b##bits(ptojax_pattern_t pattern, PTOJAX_CALLER) { \
        vector_bool mask(line); \
        ptojax::gather("pset_b" #bits, {mask, line}, pattern); \
        return mask; \
    } \
    inline vector_bool plt_b##bits(uint32_t& count, ptojax_post_t, PTOJAX_CALLER) { \
        vector_bool mask(line); \
        const uint32_t active = count < 2048 / bits ? count : 2048 / bits; \
        ptojax::gather("plt_b" #bits, {mask, line}, active), count -= active; \
        return mask; \
    }
PTOJAX_MASKS(8) PTOJAX_MASKS(16) PTOJAX_MASKS(32)

namespace pto {

using MaskReg = vector_bool;
template <class T>
using RegTensor = ptojax::Register<T>;

template <class T>
MaskReg CreatePredicate(uint32_t& count, PTOJAX_CALLER) {
    static_assert(sizeof(T) <= 4, "CreatePredicate of a 64-bit type is not supported");
    return (sizeof(T) == 1 ? plt_b8 : sizeof(T) == 2 ? plt_b16 : plt_b32)(count, POST_UPDATE, line);
}

}  // namespace pto
