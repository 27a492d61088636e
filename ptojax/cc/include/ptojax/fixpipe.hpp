// How a queue scales, converts and rectifies an accumulator that is pushed into it.
#pragma once
#pragma GCC system_header
#include <ptojax/events.hpp>

namespace ptojax {

inline uint64_t quantisation_word = 0;
inline Operand quantisation_tile = {};

template <QuantMode_t Mode, QuantMode_t... Among>
constexpr bool is_one_of = ((Mode == Among) || ...);

template <QuantMode_t Mode, class Source>
auto drained_element() {
    if constexpr (is_one_of<Mode, F322F16, DEQF16, VDEQF16, QF322F16_PRE, VQF322F16_PRE>) return half();
    else if constexpr (is_one_of<Mode, F322BF16, QF322BF16_PRE, VQF322BF16_PRE, QS322BF16_PRE, VQS322BF16_PRE>) return bfloat16_t();
    else if constexpr (is_one_of<Mode, REQ8, VREQ8, QF322B8_PRE, VQF322B8_PRE>) return int8_t();
    else if constexpr (is_one_of<Mode, SHIFTS322S16, VSHIFTS322S16>) return int16_t();
#if PTOJAX_HAS_LINKS
    else if constexpr (is_one_of<Mode, QF322HIF8_PRE, VQF322HIF8_PRE>) return hifloat8_t();
    else if constexpr (is_one_of<Mode, QF322FP8_PRE, VQF322FP8_PRE>) return float8_e4m3_t();
#endif
    else return Source();
}

// `plain` and `by_column` name an instruction and its _FP form.
template <class Config, auto Option, class Slot, class Tile>
void drain(const char* plain, const char* by_column, const Slot& slot, const Tile& tile, Line line) {
    constexpr bool is_by_column = is_one_of<Config::QuantPre, VDEQF16, VREQ8, VSHIFTS322S16, VQF322B8_PRE, VQF322F16_PRE, VQF322F32_PRE,
                                            VQF322BF16_PRE, VQS322BF16_PRE, VQF322HIF8_PRE, VQF322FP8_PRE>;
    constexpr bool is_unscaled = is_one_of<Config::QuantPre, NoQuant, F322F16, F322BF16>;
    const Operand scale = is_by_column ? quantisation_tile : is_unscaled ? Operand{} : describe(quantisation_word, line);
    if (is_by_column && !scale.sort) tell("no_scales", line);
    tell<Config::ReluMode, Config::Phase, Option>(is_by_column ? by_column : plain, line, slot, tile, scale);
}

}  // namespace ptojax

namespace pto {

enum class LayoutMode_t : uint8_t { NZ2NZ, NZ2ND, NZ2DN };
enum ClipReluMode_t { NOCLIP_RELU, CLIP_RELU };

// The last two have no effect on a chip either.
template <LayoutMode_t Arrangement = LayoutMode_t::NZ2ND, QuantMode_t Scaling = NoQuant, ReluPreMode Relu = ReluPreMode::NoRelu,
          STPhase Stage = STPhase::Unspecified, uint8_t SubBlock = 0, AtomicType Atomic = AtomicType::AtomicNone,
          ClipReluMode_t Clip = NOCLIP_RELU, bool SplitsChannels = false>
struct FixpipeParams {
    static constexpr auto LayoutMode = Arrangement;
    static constexpr auto QuantPre = Scaling;
    static constexpr auto ReluMode = Relu;
    static constexpr auto Phase = Stage;
    static constexpr auto SubBlockId = SubBlock;
    static constexpr auto AtomicT = Atomic;
    static constexpr auto ClipReluMode = Clip;
    static constexpr bool IsChannelSplit = SplitsChannels;
};

template <QuantMode_t Mode, class Source>
using FixpipeConsDType_t = decltype(ptojax::drained_element<Mode, Source>());

// The scale's sign fills the upper half of the word, as it does on a chip. Bit 46 says that a byte is signed.
template <class Result, class... Events>
RecordEvent SET_QUANT_SCALAR(float scale, const Events&... events) {
    constexpr uint64_t sign = sizeof(Result) == 1 ? uint64_t(1) << 46 : 0;
    TSYNC(events...);
    ptojax::quantisation_word = (int64_t(__builtin_bit_cast(int32_t, scale)) & ~sign) | sign * std::is_same_v<Result, int8_t>;
    return {};
}
template <class..., class... Events>
RecordEvent SET_QUANT_VECTOR(ptojax::First scales, const Events&... events) {
    (events.Wait(scales.line), ...);
    ptojax::quantisation_tile = scales.operand;
    return scales.line;
}
#define SET_QUANT_SCALAR_IMPL SET_QUANT_SCALAR
#define SET_QUANT_VECTOR_IMPL SET_QUANT_VECTOR

}  // namespace pto
