// The one call of the vendor's lower runtime that mixed kernels need.
#pragma once
#pragma GCC system_header
#include <stdint.h>

typedef int32_t rtError_t;
static const rtError_t RT_ERROR_NONE = 0;

// A chip passes events between its cores through memory at this address. ptojax needs none.
static inline rtError_t rtGetC2cCtrlAddr(uint64_t* address, uint32_t* size) {
    *address = *size = 0;
    return RT_ERROR_NONE;
}
