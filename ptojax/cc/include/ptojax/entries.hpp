// What `kernel<<<...>>>(...)` becomes, and how ptojax finds a kernel in the program that runs the cores.
#pragma once
#pragma GCC system_header
#include <ptojax/message.hpp>
#include <typeinfo>

extern "C" void ptojax_register(const char* key, void (*run)(const char* arguments));
extern "C" __attribute__((visibility("hidden"))) void ptojax_launch(
    const char* key, const char* kernel, uint64_t blocks, const char* arguments, const size_t* sizes, size_t count);

namespace ptojax {

// Arguments travel as their bytes, one after the other.
template <class... Parameters>
struct Unpack {
    template <class Function, class... Taken>
    static void call(Function function, const char*, Taken... taken) { function(taken...); }
};
template <class Next, class... Rest>
struct Unpack<Next, Rest...> {
    template <class Function, class... Taken>
    static void call(Function function, const char* bytes, Taken... taken) {
        alignas(Next) char next[sizeof(Next)];
        __builtin_memcpy(next, bytes, sizeof next);
        Unpack<Rest...>::call(function, bytes + sizeof next, taken..., *reinterpret_cast<Next*>(next));
    }
};

template <class T>
Operand parameter() {
    using Pointee = std::remove_cv_t<std::remove_pointer_t<T>>;
    return {"parameter", type_name<Pointee>(), 2, {std::is_pointer_v<T>, sizeof(T)}};
}

// For `ptojax.load`, which names the kernel itself.
template <auto Kernel, class Result, class... Parameters>
int expose(Result (*)(Parameters...)) {
    ptojax_register("run", [](const char* bytes) { Unpack<std::decay_t<Parameters>...>::call(Kernel, bytes); });
    ptojax_register("describe", [](const char*) { tell("parameters", {"", 0}, parameter<std::decay_t<Parameters>>()...); });
    return 0;
}

// A source is compiled once for the host and once for each kind of core. `Site` is a type that is declared at the
// launch, so its mangled name tells the same launch in each, template arguments included.
template <class Site, class Call>
struct OnHost {
    const char* kernel;
    uint64_t blocks;
    template <class... Arguments>
    void operator()(Arguments... arguments) const {
        const size_t sizes[] = {sizeof arguments..., 0};
        char bytes[(sizeof arguments + ... + 1)], *end = bytes;
        ((__builtin_memcpy(end, &arguments, sizeof arguments), end += sizeof arguments), ...);
        ptojax_launch(typeid(Site*).name(), kernel, blocks, bytes, sizes, sizeof...(arguments));
    }
};

template <class Site, class Call>
struct OnCore {
    const char* kernel;
    uint64_t blocks;
    template <class... Arguments>
    static inline const int registered =
        (ptojax_register(typeid(Site*).name(), [](const char* bytes) { Unpack<Arguments...>::call(Call{}, bytes); }), 0);
    template <class... Arguments>
    void operator()(Arguments...) const { (void)&registered<Arguments...>; }
};

template <class Site, class Call>
struct Nowhere {
    const char* kernel;
    uint64_t blocks;
    template <class... Arguments>
    void operator()(Arguments...) const {}
};

// A kernel in assembly takes its arguments as bytes, so they must have the types that the host has declared for it.
template <class Kernel, class Side>
struct Converting;
template <class Side, class Result, class... Parameters, bool IsNoexcept>
struct Converting<Result(Parameters...) noexcept(IsNoexcept), Side> {
    Side side;
    template <class... Arguments>
    void operator()(Arguments... arguments) const {
        if constexpr (sizeof...(Arguments) == sizeof...(Parameters))
            [this](Parameters... converted) { side(converted...); }(arguments...);
        else
            side(arguments...);
    }
};
template <class Kernel, class Side>
Converting<Kernel, Side> converting(Side side) { return {side}; }

// Launches finish before they return, so the stream does not matter.
template <template <class, class> class Side, class Site, class Call, class... Rest>
Side<Site, Call> launch(const char* kernel, Call, uint64_t blocks, const Rest&...) { return {kernel, blocks}; }

}  // namespace ptojax
