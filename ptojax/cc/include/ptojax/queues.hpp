// TPipe: a ring of slots between a cube and its vector cores, which ordinary transfers fill and empty.
#pragma once
#pragma GCC system_header
#include <ptojax/fixpipe.hpp>
#include <ptojax/links.hpp>

namespace pto {

enum Direction : uint8_t { UNDEFINED, DIR_C2V, DIR_V2C, DIR_BOTH, DIR_V2C_CTRL, DIR_C2V_GM, DIR_V2C_GM, DIR_BOTH_GM };

template <int SlotBytes, int Slots, int LocalSlots>
struct RingFIFO {
    static constexpr uint32_t SLOT_SIZE = SlotBytes, SLOT_NUM = Slots, SLOT_SYNCT = Slots, LOCAL_SLOT_NUM = LocalSlots;
    void* GM_SLOT_BUFFER;
    uint32_t C2V_CONSUMER_BUF, V2C_CONSUMER_BUF;
};

// Slots are freed, and waited for, in batches of SyncPeriod.
template <uint8_t FirstEvent, uint8_t Way, uint32_t SlotBytes, uint32_t Slots, uint32_t LocalSlots = 2, bool IsForOneCore = false,
          bool IsInPhase = false>
struct TPipe {
    static constexpr uint8_t DIR_TYPE = Way & 7;
    static constexpr bool is_c2v = Way % 4 == 1, is_v2c = Way % 4 == 2, is_both = DIR_TYPE == DIR_BOTH;
    static constexpr bool is_c2v_gm = DIR_TYPE == DIR_C2V_GM, is_v2c_gm = DIR_TYPE == DIR_V2C_GM, is_both_gm = DIR_TYPE == DIR_BOTH_GM;
    static constexpr bool is_c2v_ub = DIR_TYPE == DIR_C2V, is_v2c_mat = DIR_TYPE == DIR_V2C;
    static constexpr uint32_t SyncPeriod = Slots > 2 ? Slots / 2 : Slots;
    static constexpr ptojax::Link ptojax_link = {FirstEvent, Way % 4, ptojax::HAS_LINKS && DIR_TYPE < 4};
    static constexpr bool ptojax_is_in_phase = IsInPhase;
    static_assert(Way % 4, "a TPipe of control signals, or without a direction, is not supported");
    static_assert(ptojax::HAS_LINKS || DIR_TYPE < 4, "on this chip every TPipe is in global memory, so its direction has no _GM");
    static_assert(Slots > 0, "a TPipe needs a slot");
    static_assert(FirstEvent + (Way % 4 == 3 ? 4 : 2) <= 16, "a TPipe takes two events for each direction, and the last is 15");

    static constexpr bool shouldWaitFree(uint32_t index) { return index >= Slots && index % SyncPeriod == 0; }
    static constexpr bool shouldNotifyFree(uint32_t index) { return index % SyncPeriod == SyncPeriod - 1; }
    // The batches that are freed and not waited for, once so many tiles have passed.
    static constexpr uint32_t countPendingFreeCredits(uint32_t tiles) {
        const uint32_t awaited = tiles > Slots ? (tiles - 1) / SyncPeriod - (Slots - 1) / SyncPeriod : 0;
        return tiles / SyncPeriod - awaited;
    }

    using RingFiFo = RingFIFO<SlotBytes, Slots, LocalSlots>;
    using Producer = ptojax::Sender<TPipe, Slots, ptojax::HAS_LINKS>;
    using Consumer = ptojax::Receiver<TPipe, ptojax::HAS_LINKS>;
    RingFiFo fifo;
    Producer prod;
    Consumer cons;

    // In global memory, the ring towards the cube follows the other. A chip with links starts with spare events.
    explicit TPipe(void* global, uint32_t in_vec, uint32_t in_mat, PTOJAX_CALLER) : fifo{global, in_vec, in_mat}, made_at(line) {
        if (is_both && !ptojax::HAS_LINKS) (get_subblockdim() > 1 ? prod.entryOffset : cons.entryOffset) = Slots * SlotBytes;
        if (ptojax::HAS_LINKS) repeat("free", SyncPeriod);
    }
    ~TPipe() { repeat("allocate", ptojax::HAS_LINKS ? SyncPeriod : countPendingFreeCredits(prod.tileIndex)); }

private:
    ptojax::Line made_at;
    void repeat(const char* turn, uint32_t times) {
        while (times--) ptojax_link.take(turn, made_at, IsForOneCore ? TILE_NO_SPLIT : TILE_UP_DOWN);
    }
};

}  // namespace pto

namespace ptojax {

// A TPipe as an intrinsic's first operand, which brings the line.
template <class Pipe>
struct Ring {
    using Sizes = typename Pipe::RingFiFo;
    static constexpr bool is_direct = Pipe::ptojax_link.is_direct;
    Pipe& pipe;
    Line line;
    int64_t sub_block;
    Ring(Pipe& pipe, PTOJAX_CALLER) : pipe(pipe), line(line), sub_block(get_subblockid(line)) {}

    // The last operands are events, after a number if the core is to act as that vector core.
    template <class... Rest>
    void begin(const Rest&... rest) {
        ([&](const auto& given) {
            if constexpr (std::is_convertible_v<decltype(given), int32_t>) sub_block = given;
            else given.Wait(line);
        }(rest), ...);
    }

    // The address of the next slot of one end. `Home` is where the receiver has its tiles.
    template <pto::TileType Home>
    uint64_t next(QueueEnd& end) const {
        return (is_direct ? local<Home>() : uint64_t(pipe.fifo.GM_SLOT_BUFFER)) + uint64_t(end.tileIndex++ % Sizes::SLOT_NUM) * Sizes::SLOT_SIZE;
    }
    template <pto::TileType Home>
    uint64_t local() const { return Home == pto::TileType::Vec ? pipe.fifo.C2V_CONSUMER_BUF : pipe.fifo.V2C_CONSUMER_BUF; }

    template <pto::TileSplitAxis Split, pto::TileType Home = pto::TileType::Vec>
    uint64_t allocate() const {
        if (pipe.prod.isAllocate && Pipe::shouldWaitFree(pipe.prod.tileIndex)) pipe.prod.template allocate<Split>(line);
        return next<Home>(pipe.prod);
    }
    template <pto::TileSplitAxis Split>
    void free() const {
        if (pipe.cons.isFree && Pipe::shouldNotifyFree(pipe.cons.tileIndex - 1)) pipe.cons.template free<Split>(line);
    }

    // This core's part of a slot in global memory, which is so large.
    template <class T>
    Rows<T> part(uint64_t slot, pto::TileSplitAxis split, int64_t rows, int64_t cols) const {
        const int64_t first[] = {0, rows * cols, cols, (rows + 1) * cols, cols + 1};
        const int64_t pitch[] = {cols, cols, 2 * cols, cols, 2 * (cols + sub_block) - 1};
        return rows_at<T>(slot + sub_block * first[split] * sizeof(T), rows, cols, pitch[split]);
    }
    template <pto::TileSplitAxis Split, class Tile>
    auto part_for(uint64_t slot, const Tile& tile) const {
        constexpr auto split = Tile::Loc == pto::TileType::Vec ? Split : pto::TILE_NO_SPLIT;
        return part<typename Tile::DType>(slot, split, tile.GetValidRow(), tile.GetValidCol());
    }
    void expect_global() const { static_assert(!is_direct, "only a TPipe through global memory gives its slots to a GlobalTensor"); }
    template <pto::TileSplitAxis Split, class Tensor>
    void point(Tensor& tensor, uint64_t slot) const {
        expect_global();
        tensor.ptojax_address = part<typename Tensor::DType>(slot, Split, tensor.GetShape(3), tensor.GetShape(4)).data();
    }
};

}  // namespace ptojax

namespace pto {

template <class Pipe, class Tensor, TileSplitAxis Split, class... Rest>
RecordEvent TALLOC(ptojax::Ring<Pipe> ring, Tensor& slot, const Rest&... rest) {
    ring.begin(rest...);
    ring.template point<Split>(slot, ring.template allocate<Split>());
    return ring.line;
}

// With a GlobalTensor, it only says that the slot from TALLOC is full.
template <class Pipe, class Entry, TileSplitAxis Split, class... Rest>
RecordEvent TPUSH(ptojax::Ring<Pipe> ring, Entry& entry, const Rest&... rest) {
    auto& end = ring.pipe.prod;
    ring.begin(rest...);
    if constexpr (is_global_data_v<Entry>) {
        ring.expect_global();
    } else {
        static_assert(Entry::Loc == TileType::Acc || Entry::Loc == TileType::Vec, "TPUSH takes a tile in acc or vec memory");
        const uint64_t slot = ring.template allocate<Split, Entry::Loc == TileType::Acc ? TileType::Vec : TileType::Mat>() + end.entryOffset;
        if constexpr (Pipe::ptojax_link.is_direct) ptojax::send_directly<Split>(slot, entry, ring.sub_block, ring.line);
        else ptojax::store_slot<Pipe::ptojax_is_in_phase>(ring.template part_for<Split>(slot, entry), entry, ring.line);
    }
    if (is_global_data_v<Entry> || end.isRecord) end.template record<Split>(ring.line);
    return ring.line;
}

// `Config` is a FixpipeParams. The entry is not split.
template <class Pipe, class Entry, class Config, class... Rest>
RecordEvent TPUSH(ptojax::Ring<Pipe> ring, Entry& entry, const Rest&... rest) {
    static_assert(Entry::Loc == TileType::Acc, "TPUSH with FixpipeParams takes a tile in acc memory");
    using T = FixpipeConsDType_t<Config::QuantPre, typename Entry::DType>;
    constexpr LayoutMode_t layout = Config::LayoutMode;
    ring.begin(rest...);
    const uint64_t address = ring.template allocate<TILE_NO_SPLIT>() + ring.pipe.prod.entryOffset;
    const int64_t rows = entry.GetValidRow(), cols = entry.GetValidCol();
    if constexpr (Pipe::ptojax_link.is_direct) {
        ptojax::SlotTile<T, TileType::Vec, Entry::Rows, Entry::Cols, layout == LayoutMode_t::NZ2NZ, layout != LayoutMode_t::NZ2ND> slot(rows, cols);
        ptojax::place(slot, address, ring.line);
        ptojax::drain<Config, AccToVecMode(Config::SubBlockId)>("TMOV", "TMOV_FP", slot, entry, ring.line);
    } else {
        static_assert(layout == LayoutMode_t::NZ2ND, "a TPipe through global memory takes only LayoutMode_t::NZ2ND");
        ptojax::drain<Config, Config::AtomicT>("TSTORE", "TSTORE_FP", ptojax::rows_at<T>(address, rows, cols, cols), entry, ring.line);
    }
    if (ring.pipe.prod.isRecord) ring.pipe.prod.template record<TILE_NO_SPLIT>(ring.line);
    return ring.line;
}

// A tile is pointed at its slot or, from global memory, loaded into a local one. Loading it frees the slot.
template <class Pipe, class Entry, TileSplitAxis Split, class... Rest>
RecordEvent TPOP(ptojax::Ring<Pipe> ring, Entry& entry, const Rest&... rest) {
    auto& end = ring.pipe.cons;
    ring.begin(rest...);
    if (is_global_data_v<Entry> || end.isWait) end.template wait<Split>(ring.line);
    if constexpr (is_global_data_v<Entry>) {
        ring.template point<Split>(entry, ring.template next<TileType::Vec>(end));
    } else {
        static_assert(Entry::Loc == TileType::Vec || Entry::Loc == TileType::Mat, "TPOP takes a tile in vec or mat memory");
        using Sizes = typename Pipe::RingFiFo;
        const uint64_t index = end.tileIndex, slot = ring.template next<Entry::Loc>(end) + end.entryOffset;
        if constexpr (Pipe::ptojax_link.is_direct) {
            ptojax::place(entry, slot, ring.line);
        } else {
            const uint64_t bytes = ptojax::HAS_LINKS ? Entry::Numel * sizeof(typename Entry::DType) : Sizes::SLOT_SIZE;
            ptojax::place(entry, ring.template local<Entry::Loc>() + index % Sizes::LOCAL_SLOT_NUM * bytes, ring.line);
            ptojax::tell("TLOAD", ring.line, entry, ring.template part_for<Split>(slot, entry));
            ring.template free<Split>();
        }
    }
    return ring.line;
}

template <class Pipe, TileSplitAxis Split, class... Rest>
RecordEvent TFREE(ptojax::Ring<Pipe> ring, const Rest&... rest) {
    ring.begin(rest...);
    if (ptojax::HAS_LINKS) ring.template free<Split>();
    return ring.line;
}

template <class Pipe, class Tensor, TileSplitAxis Split, class... Rest>
RecordEvent TFREE(ptojax::Ring<Pipe> ring, Tensor&, const Rest&... rest) {
    if constexpr (is_global_data_v<Tensor>) ring.expect_global();
    ring.begin(rest...);
    ring.template free<Split>();
    return ring.line;
}

#define TALLOC_IMPL TALLOC
#define TPUSH_IMPL TPUSH
#define TPOP_IMPL TPOP
#define TFREE_IMPL TFREE

}  // namespace pto
