// The two checked copies that the vendor's host code uses.
#pragma once
#pragma GCC system_header
#include <errno.h>
#include <string.h>

#define EOK 0
typedef int errno_t;

static inline errno_t memset_s(void* to, size_t room, int byte, size_t size) {
    memset(to, byte, size < room ? size : room);
    return size > room ? ERANGE : EOK;
}

static inline errno_t memcpy_s(void* to, size_t room, const void* from, size_t size) {
    return size > room ? ERANGE : (memcpy(to, from, size), EOK);
}
