// The raw copies beneath the tile instructions. frontends/cpp/library/copies.py reads their operands.
#pragma once
#pragma GCC system_header

enum pad_t { PAD_NONE };

PTOJAX_BUILTIN(copy_gm_to_ubuf)
PTOJAX_BUILTIN(copy_gm_to_cbuf)
PTOJAX_BUILTIN(copy_ubuf_to_gm)
PTOJAX_BUILTIN(copy_cbuf_to_gm)
PTOJAX_BUILTIN(copy_ubuf_to_ubuf)
PTOJAX_BUILTIN(copy_ubuf_to_cbuf)
PTOJAX_BUILTIN(copy_cbuf_to_ubuf)
PTOJAX_BUILTIN(copy_gm_to_ubuf_align_b8)
PTOJAX_BUILTIN(copy_gm_to_ubuf_align_b16)
PTOJAX_BUILTIN(copy_gm_to_ubuf_align_b32)
PTOJAX_BUILTIN(copy_ubuf_to_gm_align_b8)
PTOJAX_BUILTIN(copy_ubuf_to_gm_align_b16)
PTOJAX_BUILTIN(copy_ubuf_to_gm_align_b32)
PTOJAX_BUILTIN(copy_gm_to_ubuf_align_v2)
PTOJAX_BUILTIN(copy_gm_to_cbuf_align_v2)
PTOJAX_BUILTIN(copy_ubuf_to_gm_align_v2)
PTOJAX_BUILTIN(set_mov_pad_val)
PTOJAX_BUILTIN(set_pad_val_outtoub)
PTOJAX_BUILTIN(set_pad_val_outtol1)
PTOJAX_BUILTIN(create_cbuf_matrix)
PTOJAX_BUILTIN(create_cbuf_matrix_bf16)

// The vendor's library has these names too. Their operands are the same on every chip.
#define PTOJAX_PORTABLE(name) \
    template <class..., class... Rest> \
    void pto_##name(::ptojax::First first, const Rest&... rest) { ::name(first, rest...); }
namespace pto {
PTOJAX_PORTABLE(copy_gm_to_cbuf)
PTOJAX_PORTABLE(copy_ubuf_to_ubuf)
PTOJAX_PORTABLE(copy_gm_to_ubuf_align_v2)
PTOJAX_PORTABLE(copy_gm_to_cbuf_align_v2)
PTOJAX_PORTABLE(copy_ubuf_to_gm_align_v2)
PTOJAX_PORTABLE(create_cbuf_matrix)
}  // namespace pto
