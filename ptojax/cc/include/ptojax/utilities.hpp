// Questions about element types, and shorthands for the vector mask.
#pragma once
#pragma GCC system_header
#include <pto/common/constants.hpp>

namespace ptojax {

// By name, as a target may lack the type itself.
template <class T, class... Names>
constexpr bool is_named(Names... names) { return (!__builtin_strcmp(type_name<std::remove_cv_t<T>>(), names) || ...); }

}  // namespace ptojax

namespace pto {

namespace caps {
#define PTOJAX_KIND(Name, ...) \
    template <class T> constexpr bool Is##Name() { return ptojax::is_named<T>(__VA_ARGS__); }
#define PTOJAX_INTEGERS(bits) \
    PTOJAX_KIND(SInt##bits, "i" #bits) PTOJAX_KIND(UInt##bits, "u" #bits) PTOJAX_KIND(Int##bits, "i" #bits, "u" #bits)
PTOJAX_INTEGERS(8) PTOJAX_INTEGERS(16) PTOJAX_INTEGERS(32) PTOJAX_INTEGERS(64)
PTOJAX_KIND(Int4, "i4")
PTOJAX_KIND(SInteger, "i8", "i16", "i32", "i64") PTOJAX_KIND(UInteger, "u8", "u16", "u32", "u64")
PTOJAX_KIND(FP32, "f32") PTOJAX_KIND(FP16, "f16") PTOJAX_KIND(BF16, "bf16")
PTOJAX_KIND(FP8E4M3, "f8e4m3") PTOJAX_KIND(FP8E5M2, "f8e5m2") PTOJAX_KIND(FP8E8M0, "f8e8m0") PTOJAX_KIND(HF8, "hif8")
PTOJAX_KIND(FP8, "f8e4m3", "f8e5m2", "f8e8m0", "hif8")
PTOJAX_KIND(FP4E2M1, "f4e2m1") PTOJAX_KIND(FP4E1M2, "f4e1m2") PTOJAX_KIND(FP4, "f4e2m1", "f4e1m2")
template <class T> constexpr bool IsInteger() { return IsSInteger<T>() || IsUInteger<T>() || IsInt4<T>(); }
template <class T> constexpr bool IsFloatingPoint() { return ptojax::is_named<T>("f32", "f16", "bf16") || IsFP8<T>() || IsFP4<T>(); }
template <class T> constexpr bool IsTypeSupported() { return IsInteger<T>() || IsFloatingPoint<T>(); }
}  // namespace caps

template <TileType, class T>
struct MemoryQualifier {
    using type = T*;
};

template <class T>
union FloatIntUnion {
    std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t> i;
    T f;
    constexpr FloatIntUnion(decltype(i) bits = 0) : i(bits) {}
};
using FloatUnion = FloatIntUnion<float>;
using HalfUnion = FloatIntUnion<half>;

inline void SetVectorCount(uint64_t lanes, PTOJAX_CALLER) { ptojax::tell("set_vector_mask", line, 0, lanes); }
inline void SetContinuousMask(unsigned lanes, PTOJAX_CALLER) {
    const unsigned __int128 bits = lanes < 128 ? (__uint128_t(1) << lanes) - 1 : -1;
    ptojax::tell("set_vector_mask", line, uint64_t(bits >> 64), uint64_t(bits));
}
template <class>
void SetContMaskByDType(unsigned lanes, PTOJAX_CALLER) { SetContinuousMask(lanes, line); }
template <class>
void SetFullVecMaskByDType(PTOJAX_CALLER) { SetContinuousMask(128, line); }

}  // namespace pto
