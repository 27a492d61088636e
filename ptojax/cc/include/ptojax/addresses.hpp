// What a pointer holds in a kernel. No memory lies there: frontends/cpp/addresses.py works out what is meant.
#pragma once
#pragma GCC system_header
#include <stdint.h>
#include <type_traits>

namespace ptojax {

constexpr uint64_t GLOBAL = uint64_t(1) << 44, PLACED = 2 * GLOBAL, UNPLACED = 3 * GLOBAL, ARENA_END = 4 * GLOBAL;
constexpr int LOCATION_SHIFT = 32, UNPLACED_SHIFT = 20;

// `address` counts from the start of an on-chip memory, unless it came from a pointer.
constexpr uint64_t placed(int location, uint64_t address) {
    if (address >= UNPLACED && address < ARENA_END) return address;
    return PLACED + (uint64_t(location) << LOCATION_SHIFT) + uint32_t(address);
}

// ptojax puts this into each cast to a pointer that has an on-chip memory's qualifier.
template <int Location>
struct OnChip {
    uint64_t address;
    template <class T>
    OnChip(T given) : address((uint64_t)given) {
        if (!std::is_pointer_v<T> || address < GLOBAL) address = placed(Location, address);
    }
    template <class T>
    operator T*() const { return reinterpret_cast<T*>(address); }
};

template <int Location, class Pointer>
Pointer on_chip_cast(OnChip<Location> given) { return given; }

}  // namespace ptojax
