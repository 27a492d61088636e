// A tile is an address and a valid shape. The rest is in its type.
#pragma once
#pragma GCC system_header
#include <pto/common/constants.hpp>
#include <ptojax/addresses.hpp>

// An address that no other tile of this core has.
extern "C" uint64_t ptojax_unplaced();

namespace pto {

template <TileType Location, class Element, int RowCount, int ColCount, BLayout Outer = BLayout::RowMajor,
          int ValidRows = RowCount, int ValidCols = ColCount, SLayout Inner = SLayout::NoneBox,
          int FractalBytes = TileConfig::fractalABSize, auto Pad = PadValue::Null, CompactMode Packing = CompactMode::Null>
struct Tile {
    using DType = Element;
    using TileDType = Element*;
    static constexpr TileType Loc = Location;
    static constexpr int Rows = RowCount, Cols = ColCount, Numel = Rows * Cols, ValidRow = ValidRows, ValidCol = ValidCols;
    static constexpr BLayout BFractal = Outer;
    static constexpr SLayout SFractal = Inner;
    static constexpr int SFractalSize = FractalBytes;
    static constexpr auto PadVal = Pad;
    static constexpr CompactMode Compact = Packing;
    static constexpr bool isRowMajor = Outer == BLayout::RowMajor, isBoxedLayout = Inner != SLayout::NoneBox;
    static constexpr bool isInnerRowMajor = Inner == SLayout::RowMajor, isInnerColMajor = Inner == SLayout::ColMajor;
    static constexpr int RowStride = isRowMajor ? Cols : 1, ColStride = isRowMajor ? 1 : Rows;
    static constexpr int ptojax_run = FractalBytes / 16 / (FractalBytes == TileConfig::fractalCSize ? 4 : sizeof(Element));
    static constexpr int getInnerRow() { return !isBoxedLayout ? 1 : isInnerRowMajor ? 16 : ptojax_run; }
    static constexpr int getInnerCol() { return !isBoxedLayout ? 1 : isInnerRowMajor ? ptojax_run : 16; }
    static constexpr int InnerRows = getInnerRow(), InnerCols = getInnerCol(), InnerNumel = InnerRows * InnerCols;
    static_assert(ValidRow <= Rows && ValidCol <= Cols, "a Tile's valid shape must fit in its shape");
    static_assert(FractalBytes == 32 || FractalBytes == 512 || FractalBytes == 1024, "a Tile's fractals have 32, 512 or 1024 bytes");

    unsigned RowMaskInternal = Rows, ColMaskInternal = Cols;

    Tile() = default;
    Tile(unsigned rows, unsigned cols) : RowMaskInternal(rows), ColMaskInternal(cols) {
        static_assert(ValidRow == DYNAMIC && ValidCol == DYNAMIC, "a Tile takes one valid size for each that is DYNAMIC");
    }
    Tile(unsigned count) : RowMaskInternal(count), ColMaskInternal(count) {
        static_assert((ValidRow == DYNAMIC) != (ValidCol == DYNAMIC), "a Tile takes one valid size for each that is DYNAMIC");
    }

    TileDType& data() { return ptojax_address; }
    const TileDType& data() const { return ptojax_address; }

    template <int N = ValidRow> static constexpr std::enable_if_t<N != DYNAMIC, unsigned> GetValidRow() { return N; }
    template <int N = ValidCol> static constexpr std::enable_if_t<N != DYNAMIC, unsigned> GetValidCol() { return N; }
    template <int N = ValidRow> std::enable_if_t<N == DYNAMIC, unsigned> GetValidRow() const { return RowMaskInternal; }
    template <int N = ValidCol> std::enable_if_t<N == DYNAMIC, unsigned> GetValidCol() const { return ColMaskInternal; }
    void SetValidRow(unsigned rows) {
        static_assert(ValidRow == DYNAMIC, "only a valid size that is DYNAMIC can be set");
        RowMaskInternal = rows;
    }
    void SetValidCol(unsigned cols) {
        static_assert(ValidCol == DYNAMIC, "only a valid size that is DYNAMIC can be set");
        ColMaskInternal = cols;
    }
    void SetValidShape(unsigned rows, unsigned cols) { SetValidRow(rows), SetValidCol(cols); }

    Element GetValue(uint32_t offset, PTOJAX_CALLER) const {
        static_assert(Loc == TileType::Vec, "GetValue takes a tile in vec memory");
        const ptojax::Operand operands[] = {ptojax::describe(*this, line), ptojax::describe(offset, line)};
        Element value;
        ptojax_get_value(line, operands, uint64_t(ptojax_address + offset), sizeof value, &value);
        return value;
    }
    void SetValue(uint32_t offset, Element value, PTOJAX_CALLER) {
        static_assert(Loc == TileType::Vec, "SetValue takes a tile in vec memory");
        const ptojax::Operand operands[] = {ptojax::describe(*this, line), ptojax::describe(offset, line), ptojax::describe(value, line)};
        ptojax_set_value(line, operands, uint64_t(ptojax_address + offset), sizeof value);
    }

    // It tells the chip how an f32 factor is padded, which cannot show here.
    bool GetKAligned() const { return ptojax_is_k_aligned; }
    void SetKAligned(bool is_aligned) { ptojax_is_k_aligned = is_aligned; }
    void SetMadTF32Mode(RoundMode mode = RoundMode::CAST_ROUND, PTOJAX_CALLER) { ptojax::tell("SetMadTF32Mode", line, mode); }
    void ResetMadMode(PTOJAX_CALLER) { ptojax::tell("ResetMadMode", line); }

    ptojax::Operand ptojax_describe(ptojax::Line) const {
        return {"tile", ptojax::type_name<std::remove_cv_t<Element>>(), 11,
                {int(Loc), Rows, Cols, int(Outer), int(Inner), FractalBytes, int64_t(Pad), int(Packing),
                 ValidRow == DYNAMIC ? int(RowMaskInternal) : ValidRow, ValidCol == DYNAMIC ? int(ColMaskInternal) : ValidCol,
                 reinterpret_cast<int64_t>(ptojax_address)}};
    }

private:
    TileDType ptojax_address = reinterpret_cast<TileDType>(ptojax_unplaced());
    bool ptojax_is_k_aligned = false;
};

#define PTOJAX_CUBE_TILE(Name, Location, Outer, Inner, bytes) \
    template <class T, int Rows, int Cols, int ValidRows = Rows, int ValidCols = Cols> \
    using Name = Tile<TileType::Location, T, Rows, Cols, BLayout::Outer, ValidRows, ValidCols, SLayout::Inner, bytes>; \
    template <class T, int Rows, int Cols, int ValidRows = Rows, int ValidCols = Cols> \
    using Name##Compact = Tile<TileType::Location, T, Rows, Cols, BLayout::Outer, ValidRows, ValidCols, SLayout::Inner, \
                               bytes, PadValue::Null, CompactMode::Normal>;
PTOJAX_CUBE_TILE(TileLeft, Left, PTOJAX_LEFT_LAYOUT, RowMajor, TileConfig::fractalABSize)
PTOJAX_CUBE_TILE(TileRight, Right, RowMajor, ColMajor, TileConfig::fractalABSize)
PTOJAX_CUBE_TILE(TileAcc, Acc, ColMajor, RowMajor, TileConfig::fractalCSize)
PTOJAX_CUBE_TILE(TileLeftScale, ScaleLeft, RowMajor, RowMajor, TileConfig::fractalMxSize)
PTOJAX_CUBE_TILE(TileRightScale, ScaleRight, ColMajor, ColMajor, TileConfig::fractalMxSize)

template <class T, class = void>
struct is_tile : std::false_type {
    static constexpr SLayout layout_enum = SLayout::NoneBox;
};
template <class T>
struct is_tile<T, decltype(void(T::isBoxedLayout))> : std::true_type {
    static constexpr SLayout layout_enum = T::SFractal;
};
template <class T>
constexpr bool is_tile_data_v = is_tile<T>::value;
template <class T>
constexpr bool is_boxed_tile = is_tile<T>::layout_enum != SLayout::NoneBox;
template <class T>
constexpr bool is_boxed_data_v = is_boxed_tile<T>;
template <class T>
struct is_Nz_layout : std::bool_constant<!T::isRowMajor && T::isInnerRowMajor> {};
template <class T>
struct is_Zn_layout : std::bool_constant<T::isRowMajor && T::isInnerColMajor> {};
template <class T>
struct is_Zz_layout : std::bool_constant<T::isRowMajor && T::isInnerRowMajor> {};

// Where an element is stored, as GetValue and SetValue count.
template <class T>
constexpr size_t GetTileOffset(int row, int col) {
    static_assert(T::isRowMajor || !T::isInnerColMajor, "GetTileOffset takes no nn tile");
    constexpr int high = T::InnerRows, wide = T::InnerCols;
    const int box = T::isRowMajor ? row / high * (T::Cols / wide) + col / wide : col / wide * (T::Rows / high) + row / high;
    return box * T::InnerNumel + (T::isInnerRowMajor ? row % high * wide + col % wide : col % wide * high + row % high);
}

// Where an MX product looks for the scales of the factor at `factor`.
template <class T>
uint64_t GetScaleAddr(T* factor) { return uint32_t(reinterpret_cast<uint64_t>(factor)) >> SHIFT_MX_ADDR; }

constexpr const char* GetLayoutName(BLayout outer, SLayout inner) {
    const char* const names[][3] = {{"ND", "Zz", "Zn"}, {"DN", "Nz", "Nn"}};
    return names[int(outer)][int(inner)];
}
template <TileType Location>
constexpr const char* GetTileTypeName() {
    const char* const names[] = {"Vec", "Mat", "Left", "Right", "Acc", "Bias", "Scaling", "ScaleLeft", "ScaleRight", "Ctrl"};
    return names[int(Location)];
}

template <class T>
constexpr TileLayoutCustom GetTileLayoutCustom() {
    using Found = TileLayoutCustom;
    if (!T::isBoxedLayout) return T::isRowMajor ? Found::ND : Found::DN;
    if (T::SFractalSize != TileConfig::fractalABSize) return Found::NONE;
    return T::isInnerRowMajor ? (T::isRowMajor ? Found::ZZ : Found::NZ) : T::isRowMajor ? Found::ZN : Found::NONE;
}

}  // namespace pto
