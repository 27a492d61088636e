// The little of Ascend C's kernel_operator.h that PTO kernels use.
#pragma once
#pragma GCC system_header
#include <ptojax/core.hpp>

#ifndef GM_ADDR
#define GM_ADDR __gm__ uint8_t*
#endif
#ifdef __DAV_CUBE__
#define ASCEND_IS_AIC constexpr(true)
#define ASCEND_IS_AIV constexpr(false)
#else
#define ASCEND_IS_AIC constexpr(false)
#define ASCEND_IS_AIV constexpr(true)
#endif

namespace AscendC {

// It numbers the vector cores of a mixed launch, and not their blocks.
inline int64_t GetBlockIdx() { return get_block_idx() * get_subblockdim() + ptojax_core().sub_block; }
inline int64_t GetBlockNum() { return get_block_num(); }
inline int64_t GetSubBlockIdx(PTOJAX_CALLER) { return get_subblockid(line); }
inline int64_t GetSubBlockNum() { return get_subblockdim(); }
inline int64_t GetTaskRation() { return get_subblockdim(); }

template <pipe_t Pipe>
void PipeBarrier(PTOJAX_CALLER) { ptojax::tell("pipe_barrier", line, Pipe); }

}  // namespace AscendC
