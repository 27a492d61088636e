// What the vendor's compiler asks of the types in a load or a store. frontends/cpp/library/transfers.py reports it.
#pragma once
#pragma GCC system_header
#include <ptojax/conv_tile.hpp>
#include <ptojax/links.hpp>

namespace ptojax {

template <bool IsLoad, class Tile, class Tensor>
void judge_types(Line line) {
    using pto::DYNAMIC;
    using L = pto::Layout;
    constexpr auto& n = Tensor::staticShape;
    constexpr L layout = Tensor::layout;
    if constexpr (pto::is_conv_tile_v<Tile>) {
        constexpr bool is_in_fractals = (layout == L::FRACTAL_Z || layout == L::FRACTAL_Z_3D) && Tile::totalDimCount == 4;
        if constexpr (is_in_fractals && (n[3] == DYNAMIC || n[4] == DYNAMIC || Tile::isDynamicDim[2] || Tile::isDynamicDim[3]))
            tell("dynamic_fractal", line);
    } else if constexpr (layout == L::NZ || layout == L::NC1HWC0) {
        if constexpr (n[4] == DYNAMIC || (layout == L::NZ && n[3] == DYNAMIC)) tell("dynamic_fractal", line);
    } else if constexpr (IsLoad && (layout == L::ND || layout == L::DN) && Tile::Loc == pto::TileType::Mat) {
        constexpr bool is_one_line = (Tile::isRowMajor ? Tile::Rows : Tile::Cols) == 1;
        constexpr bool is_scales = pto::is_Zz_layout<Tile>::value;
        constexpr bool is_cut = HAS_LINKS ? Tile::isInnerRowMajor : Tile::isBoxedLayout || is_one_line;
        if constexpr (is_cut && (n[0] != 1 || n[1] != 1 || n[2] != 1 || (is_scales && n[3] != 1))) tell("leading_sizes", line);
    } else if constexpr (IsLoad && HAS_LINKS && layout == L::ND && Tile::isRowMajor && !Tile::isBoxedLayout) {
        constexpr int64_t rows = n[0] > 0 && n[1] > 0 && n[2] > 0 ? n[0] * n[1] * n[2] * n[3] : 0;
        if constexpr ((Tile::ValidRow > 0 && rows > 0 && Tile::ValidRow != rows) || (Tile::ValidCol > 0 && n[4] > 0 && Tile::ValidCol != n[4]))
            tell("fixed_sizes", line);
    }
}

template <class Tile, class Tensor>
using IfTransfer = std::enable_if_t<(pto::is_tile_data_v<Tile> || pto::is_conv_tile_v<Tile>) && pto::is_global_data_v<Tensor>, pto::RecordEvent>;

}  // namespace ptojax

namespace pto {

// The general declarations lose the type of the first operand, so these take the calls without events or options.
template <class..., class Dst, class Src>
ptojax::IfTransfer<Dst, Src> TLOAD(const Dst& dst, const Src& src, PTOJAX_CALLER) {
    ptojax::judge_types<true, Dst, Src>(line);
    return ptojax::tell("TLOAD", line, dst, src), line;
}

template <class..., class Dst, class Src>
ptojax::IfTransfer<Src, Dst> TSTORE(const Dst& dst, const Src& src, PTOJAX_CALLER) {
    ptojax::judge_types<false, Src, Dst>(line);
    return ptojax::tell("TSTORE", line, dst, src), line;
}

}  // namespace pto
