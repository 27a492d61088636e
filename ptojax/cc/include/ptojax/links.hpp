// The two ends of a queue between a cube and its vector cores. frontends/cpp/library/queues.py issues their events.
#pragma once
#pragma GCC system_header
#include <ptojax/events.hpp>
#include <ptojax/tensor.hpp>
#include <ptojax/tile.hpp>

namespace pto {
// What each vector core has of a slot. Of an odd number of rows or columns, the first has one more.
enum TileSplitAxis : uint8_t { TILE_NO_SPLIT, TILE_UP_DOWN, TILE_LEFT_RIGHT, TILE_UP_DOWN_ODD, TILE_LEFT_RIGHT_ODD };
}  // namespace pto

namespace ptojax {

constexpr bool HAS_LINKS = PTOJAX_HAS_LINKS;
constexpr int TO_VECTOR = 1, TO_CUBE = 2;

struct Link {
    int event, ways;
    bool is_direct;

    void take(const char* turn, Line line, pto::TileSplitAxis split = pto::TILE_UP_DOWN, bool is_kept_apart = false) const {
        tell(turn, line, event, ways, is_direct, split != pto::TILE_NO_SPLIT, is_kept_apart);
    }
};

struct QueueEnd {
    union { uint32_t tileIndex = 0; int tile_id; };
    union { uint32_t subTileIndex = 0; int sub_tile_id; };
    int entryOffset = 0;

    void setTileId(int index, int sub_index) { tileIndex = index, subTileIndex = sub_index; }
    void setEntryOffset(int bytes) { entryOffset = bytes; }
    int getTileId() const { return tileIndex; }
    int getSubTileId() const { return subTileIndex; }
};

// A kernel may switch each of an end's two turns off, and take it by itself.
#define PTOJAX_TURN(turn, Turn, is_kept_apart) \
    bool is##Turn = true; \
    void set##Turn##Status(bool is_automatic) { is##Turn = is_automatic; } \
    bool get##Turn##Status() const { return is##Turn; } \
    template <pto::TileSplitAxis Split = pto::TILE_UP_DOWN> \
    void turn(PTOJAX_CALLER) const { Queue::ptojax_link.take(#turn, line, Split, is_kept_apart); }

// A queue may start with events that say that slots are free. They are spare if its sender fills it before it waits.
template <class Queue, uint32_t Slots, bool StartsWithEvents>
struct Sender : QueueEnd {
    PTOJAX_TURN(allocate, Allocate, has_spare_events())
    PTOJAX_TURN(record, Record, false)

private:
    mutable int64_t first_awaited = -1;
    bool has_spare_events() const {
        if (first_awaited < 0) first_awaited = tileIndex;
        return StartsWithEvents && first_awaited >= Slots;
    }
};
template <class Queue, bool StartsWithEvents>
struct Receiver : QueueEnd {
    PTOJAX_TURN(wait, Wait, false)
    PTOJAX_TURN(free, Free, StartsWithEvents)
};

template <class T>
using Rows = pto::GlobalTensor<T, pto::Shape<1, 1, 1, pto::DYNAMIC, pto::DYNAMIC>, pto::Stride<1, 1, 1, pto::DYNAMIC, 1>>;
template <class T>
Rows<T> rows_at(uint64_t address, int64_t rows, int64_t cols, int64_t pitch) {
    return {reinterpret_cast<T*>(address), {rows, cols}, {pitch}};
}

template <class T, pto::TileType Location, int RowCount, int ColCount, bool IsFractal = false, bool IsByColumn = IsFractal>
using SlotTile = pto::Tile<Location, T, RowCount, ColCount, IsByColumn ? pto::BLayout::ColMajor : pto::BLayout::RowMajor,
                           pto::DYNAMIC, pto::DYNAMIC, IsFractal ? pto::SLayout::RowMajor : pto::SLayout::NoneBox>;

template <class Tile>
void place(Tile& tile, uint64_t address, Line line) {
#ifndef __PTO_AUTO__
    tile.data() = reinterpret_cast<typename Tile::TileDType>(placed(int(Tile::Loc), address));
    tell("TASSIGN", line, tile, int64_t(address));
#endif
}

template <bool IsInPhase, class Tensor, class Tile>
void store_slot(const Tensor& slot, const Tile& tile, Line line) {
    constexpr bool is_final = IsInPhase && Tile::Loc == pto::TileType::Acc;
    tell<is_final ? pto::STPhase::Final : pto::STPhase::Unspecified>("TSTORE", line, slot, tile);
}

// Over a direct link, from an accumulator to the vector cores or from one of them to the cube's mat memory.
template <pto::TileSplitAxis Split, class Tile>
void send_directly(uint64_t address, const Tile& tile, int64_t sub_block, Line line) {
    using namespace pto;
    using T = typename Tile::DType;
    static_assert(Split <= TILE_LEFT_RIGHT, "only a queue through global memory takes an odd split");
    constexpr int down = 1 + (Split == TILE_UP_DOWN), across = 1 + (Split == TILE_LEFT_RIGHT);
    const int64_t rows = tile.GetValidRow(), cols = tile.GetValidCol();
    if constexpr (Tile::Loc == TileType::Acc) {
        static_assert(Tile::Rows % down == 0 && (across == 1 || Tile::Cols % 32 == 0), "an accumulator is split by an even number of rows, or a multiple of 32 columns");
        if (rows % down || (across > 1 && cols % 32)) tell("uneven_split", line, rows, cols);
        constexpr auto mode = down > 1     ? AccToVecMode::DualModeSplitM
                              : across > 1 ? AccToVecMode::DualModeSplitN
                                           : AccToVecMode::SingleModeVec0;
        SlotTile<T, TileType::Vec, Tile::Rows / down, Tile::Cols / across> slot(rows / down, cols / across);
        place(slot, address, line);
        tell<mode>("TMOV", line, slot, tile);
    } else {
        if (across > 1 && cols * sizeof(T) % 32) tell("uneven_split", line, rows, cols);
        SlotTile<T, TileType::Mat, Tile::Rows * down, Tile::Cols * across, Tile::isBoxedLayout> slot(rows * down, cols * across);
        place(slot, address, line);
        tell("TINSERT", line, slot, tile, rows * (down - 1) * sub_block, cols * (across - 1) * sub_block);
    }
}

}  // namespace ptojax
