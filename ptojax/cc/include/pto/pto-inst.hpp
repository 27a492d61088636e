// The PTO tile instructions. None is carried out here: each call is described to ptojax.
#pragma once
#pragma GCC system_header
#include <pto/common/constants.hpp>

#ifdef __CCE_AICORE__
#include <ptojax/cores.hpp>
#include <ptojax/events.hpp>
#include <ptojax/tensor.hpp>
#include <ptojax/tile.hpp>

#define PTOJAX_LIST(...) __VA_ARGS__
// One way to write an intrinsic's template arguments. `options` lists those that are values.
#define PTOJAX_INTRINSIC(name, options, ...) \
    template <__VA_ARGS__, class... Rest> \
    RecordEvent name(ptojax::First first, const Rest&... rest) { \
        ptojax::tell<PTOJAX_LIST options>(#name, first.line, first.operand, rest...); \
        return first.line; \
    }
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
        ptojax::tell("TASSIGN", line, place, (int64_t)address);
        place.data() = reinterpret_cast<typename Place::TileDType>(ptojax::placed(int(Place::Loc), (uint64_t)address));
#endif
    }
}

template <size_t Address, class Place>
void TASSIGN(Place& place, PTOJAX_CALLER) { TASSIGN(place, Address, line); }

}  // namespace pto

#include <ptojax/intrinsics.hpp>
#endif
