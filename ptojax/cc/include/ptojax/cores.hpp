// Events and barriers between cores.
#pragma once
#pragma GCC system_header
#include <ptojax/events.hpp>
#include <ptojax/tensor.hpp>

// They tell the vendor's loader which cores a kernel takes, which ptojax sees for itself.
#define PTO_SYNCALL_AIV_KERNEL_META(...) static_assert(true)
#define PTO_SYNCALL_AIC_KERNEL_META(...) static_assert(true)
#define PTO_SYNCALL_MIX_AIC_KERNEL_META(...) static_assert(true)

namespace pto {

// The events that the vendor's SYNCALL takes for itself.
constexpr uint16_t SYNC_AIC_FLAG = 11, SYNC_AIV_FLAG = 12, SYNC_AIC_AIV_FLAG = 13, SYNC_AIV_ONLY_ALL = 14;
constexpr uint16_t SYNC_FLAG_ID_MAX = 16;
constexpr int32_t SYNCALL_SOFT_WORKSPACE_INT32 = 16;

#if !PTOJAX_HAS_LINKS
#define FFTS_MODE_VAL 0x2
enum TSyncCVMode : uint8_t { CUBE_ALL_CORE_SYNC, VEC_ALL_CORE_SYNC = 0, VEC_SUBCORES_SYNC, CV_CORES_SYNC };
#endif

// The word that ffts_cross_core_sync takes.
constexpr uint16_t getFFTSMsg(uint16_t mode, uint16_t event, uint16_t count = 1) {
    return event % 16 << 8 | mode % 4 << 4 | count % 16;
}

template <SyncCoreType Among = SyncCoreType::AIVOnly>
void SYNCALL(PTOJAX_CALLER) { ptojax::tell<Among>("SYNCALL", line); }

// A soft one counts arrivals in global memory. Without `cores`, it is for all those of its kind.
template <SyncAllMode Mode, SyncCoreType Among = SyncCoreType::AIVOnly, class Workspace>
void SYNCALL(const Workspace& counter, int32_t cores = 0, PTOJAX_CALLER) {
    if constexpr (Mode == SyncAllMode::Hard) SYNCALL<Among>(line);
    else ptojax::tell<Among>("SYNCALL", line, counter.data(), cores);
}
#define SYNCALL_IMPL SYNCALL

}  // namespace pto
