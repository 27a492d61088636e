// a2a3's raw conversion to 4-bit integers, and the control register. frontends/cpp/library/packing.py issues it.
#pragma once
#pragma GCC system_header

PTOJAX_BUILTIN(vconv_f162s4) PTOJAX_BUILTIN(vconv_f162s4r) PTOJAX_BUILTIN(vconv_f162s4a)
PTOJAX_BUILTIN(vconv_f162s4f) PTOJAX_BUILTIN(vconv_f162s4c) PTOJAX_BUILTIN(vconv_f162s4z)

inline uint64_t ptojax_control = 0;
inline int64_t get_ctrl() { return ptojax_control; }
inline void set_ctrl(uint64_t word, PTOJAX_CALLER) { ptojax::tell("set_ctrl", line, ptojax_control = word); }
constexpr uint64_t sbitset0(uint64_t word, int bit) { return word & ~(uint64_t(1) << bit); }
constexpr uint64_t sbitset1(uint64_t word, int bit) { return word | uint64_t(1) << bit; }
