// The PTO tile instructions. None is carried out here: each call is described to ptojax.
#pragma once
#pragma GCC system_header
#include <pto/common/constants.hpp>

#ifdef __CCE_AICORE__
#include <ptojax/conv_tile.hpp>
#include <ptojax/cores.hpp>
#include <ptojax/events.hpp>
#include <ptojax/queues.hpp>
#include <ptojax/tensor.hpp>
#include <ptojax/tile.hpp>
#include <ptojax/transfers.hpp>
#include <ptojax/typed_queues.hpp>
#include <ptojax/utilities.hpp>

#define PTOJAX_LIST(...) __VA_ARGS__
// One way to write an intrinsic's template arguments. `options` lists those that are values.
#define PTOJAX_INTRINSIC(name, options, ...) \
    template <__VA_ARGS__, class... Rest> \
    RecordEvent name(ptojax::First first, const Rest&... rest) { \
        ptojax::tell<PTOJAX_LIST options>(#name, first.line, first.operand, rest...); \
        return first.line; \
    }
#define PTOJAX_PLAIN(name) PTOJAX_INTRINSIC(name, (), class...)
// Values stand first, or after some types, or both. `types` is the most of those.
#define PTOJAX_WITH_OPTIONS(name, types) \
    PTOJAX_PLAIN(name) \
    PTOJAX_INTRINSIC(name, (A), auto A, class...) \
    PTOJAX_INTRINSIC(name, (A, B), auto A, auto B, class...) \
    PTOJAX_INTRINSIC(name, (A, B, C, More...), auto A, auto B, auto C, auto... More) \
    PTOJAX_AFTER_##types(name, class)
#define PTOJAX_AFTER(name, ...) \
    PTOJAX_INTRINSIC(name, (A, More...), __VA_ARGS__, auto A, auto... More) \
    PTOJAX_INTRINSIC(name, (A, B, More...), auto A, __VA_ARGS__, auto B, auto... More)
#define PTOJAX_AFTER_0(name, ...)
#define PTOJAX_AFTER_1(name, ...) PTOJAX_AFTER(name, __VA_ARGS__)
#define PTOJAX_AFTER_2(name, ...) PTOJAX_AFTER(name, __VA_ARGS__) PTOJAX_AFTER_1(name, class, __VA_ARGS__)
#define PTOJAX_AFTER_3(name, ...) PTOJAX_AFTER(name, __VA_ARGS__) PTOJAX_AFTER_2(name, class, __VA_ARGS__)
#define PTOJAX_AFTER_4(name, ...) PTOJAX_AFTER(name, __VA_ARGS__) PTOJAX_AFTER_3(name, class, __VA_ARGS__)
#define PTOJAX_AFTER_5(name, ...) PTOJAX_AFTER(name, __VA_ARGS__) PTOJAX_AFTER_4(name, class, __VA_ARGS__)
#define PTOJAX_AFTER_6(name, ...) PTOJAX_AFTER(name, __VA_ARGS__) PTOJAX_AFTER_5(name, class, __VA_ARGS__)
#define PTOJAX_AFTER_7(name, ...) PTOJAX_AFTER(name, __VA_ARGS__) PTOJAX_AFTER_6(name, class, __VA_ARGS__)
// One that points its first operand at other bytes.
#define PTOJAX_POINTING(name) \
    template <class Dst, class..., class... Rest> \
    RecordEvent name(Dst& dst, ptojax::First second, const Rest&... rest) { \
        dst.data() = ptojax::ask<typename Dst::TileDType>(#name, second.line, dst, second.operand, rest...); \
        return second.line; \
    }

namespace pto {

template <class Place, class Address>
void TASSIGN(Place& place, Address address, PTOJAX_CALLER) {
    if constexpr (is_global_data_v<Place>) {
        place.ptojax_address = address;
    } else {
#ifndef __PTO_AUTO__
        static_assert(std::is_integral_v<Address>, "TASSIGN takes an integer as the address of a tile");
        place.data() = reinterpret_cast<typename Place::TileDType>(ptojax::placed(int(Place::Loc), (uint64_t)address));
        ptojax::tell("TASSIGN", line, place, (int64_t)address);
#endif
    }
}

template <size_t Address, class Place>
void TASSIGN(Place& place, PTOJAX_CALLER) { TASSIGN(place, Address, line); }
#define TASSIGN_IMPL TASSIGN

}  // namespace pto

#include <ptojax/intrinsics.hpp>
#include <ptojax/sorting.hpp>
#ifdef PTO_NPU_ARCH_A5
#include <ptojax/registers.hpp>
#else
#include <ptojax/packing.hpp>
#endif
#endif
