// A ConvTile is an address, up to six sizes, and how a filter walks over it.
#pragma once
#pragma GCC system_header
#include <ptojax/tensor.hpp>
#include <ptojax/tile.hpp>

#define PTOJAX_SETTING(Name, Type, initial) \
    Type ptojax_##Name = initial; \
    Type Get##Name() const { return ptojax_##Name; } \
    void Set##Name(Type given) { ptojax_##Name = given; }

namespace pto {

template <int... Sizes>
struct ConvTileShape {
    static_assert(sizeof...(Sizes) >= 1 && sizeof...(Sizes) <= 6, "a ConvTileShape has one to six sizes");
    static constexpr int totalDimCount = sizeof...(Sizes), dynamicDimCount = ((Sizes == DYNAMIC) + ... + 0);
    static constexpr int64_t staticShape[6] = {Sizes...};
    int64_t shape[6];

    template <class... Given, class = std::enable_if_t<(std::is_convertible_v<Given, int64_t> && ...)>>
    ConvTileShape(Given... given) {
        static_assert(!sizeof...(given) || sizeof...(given) == dynamicDimCount || sizeof...(given) == 6,
                      "a ConvTileShape takes six numbers, or one for each size that is DYNAMIC");
        ptojax::fill_dynamic(shape, staticShape, given...);
    }
};

template <TileType Location, class Element, int Elements, Layout Format, class Sizes>
struct ConvTile : Sizes {
    using DType = Element;
    using TileDType = Element*;
    using ShapeType = Sizes;
    static constexpr TileType Loc = Location;
    static constexpr int bufferSize = Elements;
    static constexpr Layout layout = Format;
    using Sizes::staticShape;
    static constexpr bool isDynamicDim[6] = {staticShape[0] == DYNAMIC, staticShape[1] == DYNAMIC, staticShape[2] == DYNAMIC,
                                             staticShape[3] == DYNAMIC, staticShape[4] == DYNAMIC, staticShape[5] == DYNAMIC};

    ConvTile() = default;
    template <class... Given, class = std::enable_if_t<(std::is_convertible_v<Given, int64_t> && ...)>>
    explicit ConvTile(Given... given) { SetDynamicShape(given...); }

    TileDType& data() { return ptojax_address; }
    const TileDType& data() const { return ptojax_address; }

    constexpr int64_t GetShape(int axis) const {
        return axis < 0 || axis >= Sizes::totalDimCount ? -1 : isDynamicDim[axis] ? this->shape[axis] : staticShape[axis];
    }
    template <class... Given>
    void SetDynamicShape(Given... given) {
        static_assert(sizeof...(given) == Sizes::dynamicDimCount, "a ConvTile takes one number for each size that is DYNAMIC");
        static_assert((std::is_same_v<Given, int64_t> && ...), "a ConvTile takes its sizes as int64_t");
        ptojax::fill_dynamic(this->shape, staticShape, given...);
    }

    uint8_t GetPadList(uint8_t side, PTOJAX_CALLER) const { return ptojax_padding[checked(side, line)]; }
    void SetPadList(uint8_t side, uint8_t count, PTOJAX_CALLER) { ptojax_padding[checked(side, line)] = count; }
    const uint8_t* GetPadListArray() const { return ptojax_padding; }
    void SetPadListArray(const uint8_t* counts) {
        for (int side = 0; side < 4; ++side) ptojax_padding[side] = counts[side];
    }
    PTOJAX_SETTING(PadValue, Element, {})
    PTOJAX_SETTING(FmapH, uint16_t, 0)
    PTOJAX_SETTING(FmapW, uint16_t, 0)
    PTOJAX_SETTING(ChannelSize, uint16_t, 0)
    PTOJAX_SETTING(FilterH, uint16_t, 1)
    PTOJAX_SETTING(FilterW, uint16_t, 1)
    PTOJAX_SETTING(StrideH, uint8_t, 1)
    PTOJAX_SETTING(StrideW, uint8_t, 1)
    PTOJAX_SETTING(DilationH, uint8_t, 1)
    PTOJAX_SETTING(DilationW, uint8_t, 1)
    PTOJAX_SETTING(RepeatTime, uint8_t, 1)
    PTOJAX_SETTING(RepeatStride, uint16_t, 0)
    PTOJAX_SETTING(RepeatMode, uint8_t, 0)
    PTOJAX_SETTING(Transpose, bool, false)
    PTOJAX_SETTING(DstStride, uint16_t, 0)
    PTOJAX_SETTING(DstMposition, uint16_t, 0)

    ptojax::Operand ptojax_describe(ptojax::Line) const {
        const uint8_t* p = ptojax_padding;
        ptojax::Operand described{"image", ptojax::type_name<Element>(), 21,
            {reinterpret_cast<int64_t>(ptojax_address), int(Loc), int(layout), Elements, ptojax::bits_of(GetPadValue()),
             GetFilterH(), GetFilterW(), GetStrideH(), GetStrideW(), GetDilationH(), GetDilationW(), p[0], p[1], p[2], p[3],
             GetFmapH(), GetFmapW(), GetChannelSize(), GetRepeatTime(), GetTranspose(), GetDstMposition()}};
        for (int axis = 0; axis < Sizes::totalDimCount; ++axis) described.words[described.count++] = GetShape(axis);
        return described;
    }

private:
    TileDType ptojax_address = reinterpret_cast<TileDType>(ptojax_unplaced());
    uint8_t ptojax_padding[4] = {};

    static int checked(int side, ptojax::Line line) {
        if (side > 3) ptojax::tell("pad_side", line, side);
        return side & 3;
    }
};

template <class T>
struct is_conv_tile : std::false_type {};
template <TileType Location, class Element, int Elements, Layout Format, class Sizes>
struct is_conv_tile<ConvTile<Location, Element, Elements, Format, Sizes>> : std::true_type {};
template <class T>
constexpr bool is_conv_tile_v = is_conv_tile<T>::value;

}  // namespace pto
