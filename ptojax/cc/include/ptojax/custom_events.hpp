// What the vendor keeps in pto/npu/*/custom/. Kernels that do not include it often declare these names themselves.
#pragma once
#pragma GCC system_header
#include <pto/pto-inst.hpp>

#if PTOJAX_HAS_LINKS
#define VEC_CORE_ID_OFFSET 16
#endif

namespace pto {

enum class SyncOpType : uint8_t { TSTORE_C2GM, TSTORE_V2GM, TMOV_C2UB, TINSERT_V2L1, TLOAD };
enum CVSyncMode : uint16_t { C_ALL_CORE_SYNC, V_ALL_CORE_SYNC = 0, V_SUBCORES_SYNC, CV_CORE_SYNC };
enum CVCommFftsEvent : uint16_t { CV_COMM_CTRL = 12, CV_COMM_RSVD_13, CV_COMM_RSVD_14, CV_COMM_RSVD_15 };
constexpr int kCvCommSlotBytes = 512, kCvMaxCores = 25;

constexpr uint16_t _getFFTSMsg(CVSyncMode mode, uint16_t event, uint16_t count = 1) { return getFFTSMsg(mode, event, count); }

// The events of a queue whose slots the kernel handles itself.
template <SyncOpType Sending, SyncOpType Receiving>
struct TSync_Custom {
    static_assert(Sending != SyncOpType::TLOAD && Receiving == SyncOpType::TLOAD, "a TSync_Custom leads to a TLOAD from a store or a move");
    static_assert(ptojax::HAS_LINKS || Sending <= SyncOpType::TSTORE_V2GM, "on this chip, a TSync_Custom leads from a store");
    static constexpr bool is_c2v = Sending == SyncOpType::TSTORE_C2GM || Sending == SyncOpType::TMOV_C2UB, is_v2c = !is_c2v;
    uint16_t flag_id;

    void allocate(PTOJAX_CALLER) const { link().take("allocate", line); }
    void record(PTOJAX_CALLER) const { link().take("record", line); }
    void wait(PTOJAX_CALLER) const { link().take("wait", line); }
    void free(PTOJAX_CALLER) const { link().take("free", line); }

private:
    ptojax::Link link() const { return {flag_id, is_c2v ? ptojax::TO_VECTOR : ptojax::TO_CUBE, Sending > SyncOpType::TSTORE_V2GM}; }
};

// A number that a cube and its vector cores share, and no block that runs beside them. Here all blocks run at once.
template <int SlotBytes = kCvCommSlotBytes, int MostCores = kCvMaxCores>
int TSYNC_CVID(int block, [[maybe_unused]] uint8_t* slots) {
    static_assert(MostCores > 0, "TSYNC_CVID takes a positive number of cores");
    PTO_ASSERT(slots);
    return block;
}

}  // namespace pto
