// How register code tells of its calls. A core makes millions, so they are brief, and cc/runtime/scopes.hpp holds them
// back until their scope ends.
#pragma once
#pragma GCC system_header
#include <ptojax/message.hpp>

// Only for code that follows no pointer of the kernel's, as the hooks would not see that.
#define PTOJAX_UNWATCHED __attribute__((no_sanitize("thread")))

namespace ptojax {

// An `Operand` of one word. It has no padding, so equal ones have equal bytes.
struct Brief {
    const char* sort;
    const char* type;
    int64_t word;
    const char* declared_type;  // of a register
};

}  // namespace ptojax

extern "C" void ptojax_enter_scope(ptojax::Line);
extern "C" void ptojax_gather(const char* name, ptojax::Line, const ptojax::Brief*, int count);
extern "C" void ptojax_leave_scope(ptojax::Line);

namespace ptojax {

// Addresses count from the open scope, so that every process tells the same ones.
inline int64_t scope_address = 0;

template <class T, int Bytes>
struct Register;

// Without optimisation, a call of type_name would be made each time.
template <class T>
constexpr const char* name_of = type_name<T>();

template <class T, int Bytes>
PTOJAX_UNWATCHED Brief brief(const Register<T, Bytes>& given, int) {
    return {"register", name_of<T>, reinterpret_cast<int64_t>(&given) - scope_address, given.declared};
}

template <class T>
PTOJAX_UNWATCHED Brief brief_of_value(T given) {
    if constexpr (std::is_pointer_v<T>) {
        return {"pointer", name_of<std::remove_cv_t<std::remove_pointer_t<T>>>, reinterpret_cast<int64_t>(given), nullptr};
    } else if constexpr (std::is_enum_v<T>) {
        constexpr const char* name = ptojax_enum_name(T{});
        return {name ? "choice" : "number", name ? name : name_of<T>, static_cast<int64_t>(given), nullptr};
    } else {
        return {"number", name_of<T>, static_cast<int64_t>(given), nullptr};
    }
}

// This one is watched, since `given` may lie in the chip's memory. What has no single word is refused as "none".
template <class T>
Brief brief(const T& given, long) {
    if constexpr (std::is_pointer_v<T> || std::is_enum_v<T> || std::is_integral_v<T>) {
        return brief_of_value(given);
    } else {
        const Operand whole = describe(given, {"", 0});
        return whole.count == 1 ? Brief{whole.sort, whole.type, whole.words[0], nullptr} : Brief{"none", "void", 0, nullptr};
    }
}

// As `First`.
struct FirstBrief {
    Brief operand;
    Line line;
    template <class T>
    PTOJAX_UNWATCHED FirstBrief(const T& given, PTOJAX_CALLER) : operand(brief(given, 0)), line(line) {}
};

}  // namespace ptojax

#define PTOJAX_GATHER(name, first, rest) \
    const ::ptojax::Brief operands[] = {first.operand, ::ptojax::brief(rest, 0)...}; \
    ptojax_gather(name, first.line, operands, 1 + sizeof...(rest))

namespace ptojax {

template <class... Rest>
PTOJAX_UNWATCHED void gather(const char* name, FirstBrief first, const Rest&... rest) { PTOJAX_GATHER(name, first, rest); }

}  // namespace ptojax

#define PTOJAX_REGISTER_CALL(name) \
    template <class... Rest> \
    PTOJAX_UNWATCHED void name(::ptojax::FirstBrief first, const Rest&... rest) { PTOJAX_GATHER(#name, first, rest); }
