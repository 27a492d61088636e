// How a kernel tells ptojax what it does. frontends/cpp/operands.py reads what is described here.
#pragma once
#pragma GCC system_header
#include <ptojax/numbers.hpp>

namespace ptojax {

struct Line {
    const char* file;
    int number;
};
// A last parameter, which defaults to the line of the call.
#define PTOJAX_CALLER ::ptojax::Line line = {__builtin_FILE(), __builtin_LINE()}

// One that has no sort is left out.
struct Operand {
    const char* sort;
    const char* type;
    int count;
    int64_t words[32];
};

}  // namespace ptojax

// The first `options` operands are template arguments.
extern "C" void ptojax_send(const char* name, ptojax::Line, const ptojax::Operand*, int count, int options);
extern "C" uint64_t ptojax_receive();
// For an element of a tile. They take the tile and the position, and the second also the value.
extern "C" void ptojax_get_value(ptojax::Line, const ptojax::Operand*, uint64_t address, uint64_t size, void* value);
extern "C" void ptojax_set_value(ptojax::Line, const ptojax::Operand*, uint64_t address, uint64_t size);

namespace ptojax {

template <class T, class = void>
constexpr bool describes_itself = false;
template <class T>
constexpr bool describes_itself<T, decltype(void(&T::ptojax_describe))> = true;

template <class T>
int64_t bits_of(const T& given) {
    const std::remove_cv_t<T> value = given;
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) return static_cast<int64_t>(value);
    else if constexpr (sizeof(T) == 1) return __builtin_bit_cast(uint8_t, value);
    else if constexpr (sizeof(T) == 2) return __builtin_bit_cast(uint16_t, value);
    else if constexpr (sizeof(T) == 4) return __builtin_bit_cast(uint32_t, value);
    else return __builtin_bit_cast(int64_t, value);
}

// PTOJAX_ENUM overloads it. Any other enumeration is a number.
constexpr const char* ptojax_enum_name(...) { return nullptr; }

template <class T>
Operand describe(const T& given, Line line) {
    using Pointee = std::remove_cv_t<std::remove_pointer_t<T>>;
    if constexpr (describes_itself<T>) {
        return given.ptojax_describe(line);
    } else if constexpr (std::is_null_pointer_v<T>) {
        return {"none", "void"};
    } else if constexpr (std::is_pointer_v<T> && describes_itself<Pointee>) {
        return given ? given->ptojax_describe(line) : Operand{"none", "void"};
    } else if constexpr (std::is_pointer_v<T>) {
        return {"pointer", type_name<Pointee>(), 1, {reinterpret_cast<int64_t>(given)}};
    } else if constexpr (std::is_array_v<T>) {
        static_assert(std::extent_v<T> <= 32, "an intrinsic takes no array of over 32 elements");
        Operand numbers{"numbers", type_name<std::remove_extent_t<T>>()};
        for (auto number : given) numbers.words[numbers.count++] = bits_of(number);
        return numbers;
    } else if constexpr (std::is_enum_v<std::remove_cv_t<T>>) {
        constexpr const char* name = ptojax_enum_name(std::remove_cv_t<T>{});
        return {name ? "choice" : "number", name ? name : type_name<T>(), 1, {bits_of(given)}};
    } else if constexpr (type_name<std::remove_cv_t<T>>()[0] == 'v' && std::is_convertible_v<T, double>) {
        return describe(+given, line);
    } else {
        static_assert(type_name<std::remove_cv_t<T>>()[0] != 'v', "an intrinsic takes no operand of this type");
        return {"number", type_name<std::remove_cv_t<T>>(), 1, {bits_of(given)}};
    }
}

inline Operand describe(const Operand& given, Line) { return given; }

// A pack of parameters cannot stand before a default one, so an intrinsic's first operand brings the line.
struct First {
    Operand operand;
    Line line;
    template <class T>
    First(const T& given, PTOJAX_CALLER) : operand(describe(given, line)), line(line) {}
};

template <auto... Options, class... Operands>
void tell(const char* name, Line line, const Operands&... given) {
    const Operand operands[] = {describe(Options, line)..., describe(given, line)..., {}};
    ptojax_send(name, line, operands, sizeof...(Options) + sizeof...(given), sizeof...(Options));
}

// Waits for an answer, which comes as the bits of a `Result`.
template <class Result, auto... Options, class... Operands>
Result ask(const char* name, Line line, const Operands&... given) {
    tell<Options...>(name, line, given...);
    const uint64_t bits = ptojax_receive();
    Result result;
    __builtin_memcpy(&result, &bits, sizeof result);
    return result;
}

}  // namespace ptojax

// frontends/cpp/choices.py reads these declarations, to learn the members' names.
#define PTOJAX_ENUM(key, Name, Base, ...) \
    key Name : Base{__VA_ARGS__}; \
    constexpr const char* ptojax_enum_name(Name) { return #Name; }
