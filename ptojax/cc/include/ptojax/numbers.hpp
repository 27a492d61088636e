// The element types that C++ lacks. Their arithmetic is the scalar unit's: in float, rounded when it is stored.
#pragma once
#pragma GCC system_header
#include <stddef.h>
#include <stdint.h>
#include <type_traits>

// g++ calls no hook for a struct that goes straight between memory and a call. As templates, these keep the type trivial.
#define PTOJAX_COPIED_BY_BITS(Type) \
    Type() = default; \
    Type(const Type&) = default; \
    Type& operator=(const Type&) = default; \
    template <class = void> constexpr Type(Type& other) : bits(other.bits) {} \
    template <class = void> constexpr Type& operator=(Type&& other) { return bits = other.bits, *this; }

namespace ptojax {

// A 16-bit float with so many bits after the point.
template <int Fraction>
struct ShortFloat {
    uint16_t bits;

    PTOJAX_COPIED_BY_BITS(ShortFloat)
    template <class T, class = std::enable_if_t<std::is_convertible_v<T, double>>>
    constexpr ShortFloat(T number) : bits(nearest(static_cast<double>(number))) {}
    // A signalling NaN stands for a float that JAX is tracing (frontends/cpp/traced.py). It may be narrowed, but not widened.
    constexpr ShortFloat(float number) : bits(narrowed(number)) {}

    constexpr operator float() const {
        const uint32_t sign = uint32_t(bits >> 15) << 31, size = bits & 0x7fff;
        if (size > INFINITE) return __builtin_bit_cast(float, sign | 0x7f800000 | size << (23 - Fraction)) + 0.0f;
        if (Fraction == 7) return __builtin_bit_cast(float, uint32_t(bits) << 16);
        if (size >= INFINITE) return __builtin_bit_cast(float, sign | 0x7f800000 | size << 13);
        if (size >> Fraction) return __builtin_bit_cast(float, sign | (size + ((127 - BIAS) << Fraction)) << 13);
        return (sign ? -0x1p-24f : 0x1p-24f) * size;
    }

    template <class = void> ShortFloat(const volatile ShortFloat& other) : bits(other.bits) {}
    template <class = void> void operator=(ShortFloat other) volatile { bits = other.bits; }
    operator float() const volatile { return ShortFloat(*this); }

    constexpr ShortFloat& operator+=(float other) { return *this = *this + other; }
    constexpr ShortFloat& operator-=(float other) { return *this = *this - other; }
    constexpr ShortFloat& operator*=(float other) { return *this = *this * other; }
    constexpr ShortFloat& operator/=(float other) { return *this = *this / other; }

private:
    static constexpr int BIAS = (1 << (14 - Fraction)) - 1, INFINITE = 0x7fff >> Fraction << Fraction;

    static constexpr uint16_t narrowed(float number) {
        const uint32_t wide = __builtin_bit_cast(uint32_t, number), payload = (wide & 0x7fffff) >> (23 - Fraction);
        return (wide >> 22 & 0x1ff) == 0x1fe && payload ? wide >> 31 << 15 | INFINITE | payload : nearest(number);
    }

    static constexpr uint16_t nearest(double number) {
        const uint64_t wide = __builtin_bit_cast(uint64_t, number), one = uint64_t(1) << 52, fraction = wide & (one - 1);
        const int sign = wide >> 63 << 15, exponent = int(wide >> 52 & 0x7ff) - 1023 + BIAS;
        if (exponent == 1024 + BIAS && fraction) return sign | INFINITE | (fraction | one >> 1) >> (52 - Fraction);
        if (exponent > 2 * BIAS) return sign | INFINITE;
        const int dropped = 52 - Fraction + (exponent < 1 ? 1 - exponent : 0);
        if (dropped > 53) return sign;
        const uint64_t all = one | fraction, kept = (all + (uint64_t(1) << (dropped - 1)) - 1 + (all >> dropped & 1)) >> dropped;
        return sign | (kept + (exponent < 1 ? 0 : (exponent - 1) << Fraction));
    }
};

template <class T>
constexpr const char* type_name() {
    using U = std::remove_cv_t<T>;
    constexpr const char* integers[2][4] = {{"u8", "u16", "u32", "u64"}, {"i8", "i16", "i32", "i64"}};
    if constexpr (std::is_same_v<U, bool>) return "bool";
    else if constexpr (std::is_integral_v<U>) return integers[std::is_signed_v<U>][__builtin_ctz(sizeof(U))];
    else if constexpr (std::is_enum_v<U>) return type_name<std::underlying_type_t<U>>();
    else if constexpr (std::is_floating_point_v<U>) return sizeof(U) == 2 ? "f16" : sizeof(U) == 4 ? "f32" : "f64";
    else return "void";
}

}  // namespace ptojax

#define PTOJAX_TYPE_NAME(Type, name) \
    template <> constexpr const char* ptojax::type_name<Type>() { return name; }
// Only instructions compute with these, so a kernel's own code sees a byte.
#define PTOJAX_CODE(Type, name) \
    struct Type { uint8_t bits; PTOJAX_COPIED_BY_BITS(Type) }; \
    PTOJAX_TYPE_NAME(Type, name)

using half = ptojax::ShortFloat<10>;
using bfloat16_t = ptojax::ShortFloat<7>;
using float16_t = half;
using float32_t = float;
PTOJAX_TYPE_NAME(half, "f16")
PTOJAX_TYPE_NAME(bfloat16_t, "bf16")
#ifdef __FLT16_MAX__
PTOJAX_TYPE_NAME(_Float16, "f16")
#endif

// The assembler's output defines these itself where the vendor's compiler lacks them.
#if !defined(__NPU_ARCH__) || __NPU_ARCH__ != 2201
PTOJAX_CODE(float8_e4m3_t, "f8e4m3")
PTOJAX_CODE(float8_e5m2_t, "f8e5m2")
PTOJAX_CODE(float8_e8m0_t, "f8e8m0")
PTOJAX_CODE(hifloat8_t, "hif8")
PTOJAX_CODE(float4_e2m1x2_t, "f4e2m1")
PTOJAX_CODE(float4_e1m2x2_t, "f4e1m2")
#endif
