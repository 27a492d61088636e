// Stands before every kernel: what the vendor's compiler has built in for a core.
#pragma once
#pragma GCC system_header
#include <cstddef>
#include <cstdint>
#include <ptojax/addresses.hpp>
#include <ptojax/entries.hpp>
#include <ptojax/host_prelude.hpp>
#include <stdio.h>

PTOJAX_ENUM(enum, pipe_t, int, PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX = 10)
enum event_t : int { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };
enum cache_line_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum dcci_dst_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
enum mem_dsb_t { DSB_ALL, DSB_DDR, DSB_UB, DSB_SEQ };
PTOJAX_ENUM(enum, QuantMode_t, int, NoQuant, F322F16, VREQ8, REQ8, VDEQF16, DEQF16, VSHIFTS322S16 = 12, SHIFTS322S16,
            F322BF16 = 16, VQF322B8_PRE = 23, QF322B8_PRE, QF322HIF8_PRE, QF322FP8_PRE, QF322F32_PRE, VQF322HIF8_PRE,
            QF322F16_PRE = 32, VQF322F16_PRE, QF322BF16_PRE, QS322BF16_PRE, VQF322BF16_PRE, VQF322FP8_PRE, VQF322F32_PRE,
            VQS322BF16_PRE)
enum KernelMetaType { KERNEL_TYPE_AIV_ONLY, KERNEL_TYPE_AIC_ONLY, KERNEL_TYPE_MIX_AIC_1_2 };

struct ptojax_core_t {
    int64_t block, blocks, sub_block, sub_blocks;
};
extern "C" ptojax_core_t ptojax_core();

inline int64_t get_block_idx() { return ptojax_core().block; }
inline int64_t get_block_num() { return ptojax_core().blocks; }
// A kernel that asks this expects its vector cores in pairs.
inline int64_t get_subblockid(PTOJAX_CALLER) {
    static bool has_asked = false;
    if (!has_asked) ptojax::tell("get_subblockid", line);
    return has_asked = true, ptojax_core().sub_block;
}
inline int64_t get_subblockdim() { return ptojax_core().sub_blocks; }

// The cubes come first, and then the vector cores.
inline int64_t get_coreid() {
    const ptojax_core_t core = ptojax_core();
    return core.sub_blocks > 1 ? core.blocks + 2 * core.block + core.sub_block : core.block;
}

// No time passes while a kernel is recorded. The clock ticks when it is read, so that a wait for a deadline ends.
inline int64_t get_sys_cnt() {
    static int64_t ticks = 0;
    return ++ticks;
}

// The vendor's compiler offers two of them as variables too.
template <int64_t (*Get)()>
struct ptojax_variable {
    operator int64_t() const { return Get(); }
};
constexpr ptojax_variable<get_block_idx> block_idx;
constexpr ptojax_variable<get_block_num> block_num;

// One that only the kernel's own code can call, and that gives nothing back.
#define PTOJAX_BUILTIN(name) \
    template <class... Rest> \
    void name(::ptojax::First first, const Rest&... rest) { ::ptojax::tell(#name, first.line, first.operand, rest...); }
#define PTOJAX_BUILTIN_WITHOUT_OPERANDS(name) \
    inline void name(PTOJAX_CALLER) { ::ptojax::tell(#name, line); }

PTOJAX_BUILTIN(ffts_cross_core_sync)
PTOJAX_BUILTIN(wait_flag_dev)
PTOJAX_BUILTIN(set_intra_block)
PTOJAX_BUILTIN(wait_intra_block)
PTOJAX_BUILTIN(set_vector_mask)
PTOJAX_BUILTIN_WITHOUT_OPERANDS(set_mask_norm)
PTOJAX_BUILTIN_WITHOUT_OPERANDS(set_mask_count)
PTOJAX_BUILTIN_WITHOUT_OPERANDS(trap)
#define KERNEL_TASK_TYPE_DEFAULT(type) ::ptojax::tell("kernel_type", {__FILE__, __LINE__}, int(type))

template <class Pointer>
void dcci(Pointer pointer, uint64_t lines, uint64_t kept = CACHELINE_OUT, PTOJAX_CALLER) {
    if (kept != CACHELINE_UB) ptojax::tell("dcci", line, int64_t(pointer), lines == ENTIRE_DATA_CACHE);
}

// A flush takes effect at once here, and each intrinsic that depends on one of these settings makes it for itself.
inline void dsb(mem_dsb_t) {}
inline void preload(const void*, int64_t = 0) {}
inline int64_t get_icache_prl_st() { return 0; }
inline void set_ffts_base_addr(uint64_t) {}
inline void set_atomic_none() {}
inline void set_padding(uint64_t) {}
inline void set_nd_para(uint64_t) {}

// They pass by the cache. The offset counts bytes.
template <class T>
T ld_dev(const T* pointer, int64_t offset, PTOJAX_CALLER) {
    ptojax::tell("past_cache", line, int64_t(pointer) + offset);
    return *reinterpret_cast<const T*>(uint64_t(pointer) + offset);
}
template <class T, class Value>
void st_dev(Value value, T* pointer, int64_t offset, PTOJAX_CALLER) {
    ptojax::tell("past_cache", line, int64_t(pointer) + offset);
    *reinterpret_cast<T*>(uint64_t(pointer) + offset) = value;
}

template <class A, class B>
constexpr std::common_type_t<A, B> min(A a, B b, ...) { return b < a ? b : a; }
template <class A, class B>
constexpr std::common_type_t<A, B> max(A a, B b, ...) { return a < b ? b : a; }

namespace cce {
using ::printf;
}

template <class Pointer>
Pointer __cce_get_tile_ptr(Pointer pointer) { return pointer; }

#include <ptojax/copies.hpp>
#include <ptojax/flags.hpp>
