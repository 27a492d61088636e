// A host's hint to fill the chip's cache, which changes no result.
#pragma once
#pragma GCC system_header
#include <acl/acl.h>
#include <pto/pto-inst.hpp>

namespace pto {
template <bool BySdma = true, int VectorCores = -1>
void PTO_PREFETCH(void*, uint64_t, aclrtStream) {}
}  // namespace pto
