// TMPipe: a queue whose type names the tiles of both ends. The kernel says when to wait and when to free.
#pragma once
#pragma GCC system_header
#include <ptojax/links.hpp>

namespace pto {

enum class FIFOType : uint8_t { GM_FIFO, VEC_FIFO, MAT_FIFO, CTRL_FIFO };
enum class VecCubeRatio : uint8_t { V1C1_VEC0, V1C1_VEC1, V2C1_VECS };

template <class Element, FIFOType Where, int Slots, int Period, int LocalSlots = 0>
struct DataFIFO {
    using DType = Element;
    static constexpr FIFOType fifoType = Where;
    static constexpr int fifoDepth = Slots, fifoPeriod = Period, localFiFoDepth = LocalSlots;
    static constexpr bool useLocalFiFo = LocalSlots > 0;
    std::conditional_t<Where == FIFOType::GM_FIFO, Element*, uint32_t> fifoBase;
    uint32_t localFiFoBase = 0;
    auto getBasePtr() const { return fifoBase; }
};

template <uint8_t FirstEvent, FIFOType Where, uint8_t Slots, uint8_t Period, class Sent, class Received, bool IsInPhase = false,
          uint8_t LocalSlots = 2, VecCubeRatio Ratio = VecCubeRatio::V2C1_VECS>
struct TMPipe {
    static constexpr bool is_c2v = Sent::Loc == TileType::Acc, is_v2c = !is_c2v;
    static constexpr ptojax::Link ptojax_link = {FirstEvent, is_c2v ? ptojax::TO_VECTOR : ptojax::TO_CUBE, Where != FIFOType::GM_FIFO};
    static_assert(is_c2v ? Received::Loc == TileType::Vec : Sent::Loc == TileType::Vec && Received::Loc == TileType::Mat,
                  "a TMPipe leads from acc to vec memory, or from vec to mat memory");
    static_assert(Where == FIFOType::GM_FIFO || (ptojax::HAS_LINKS && Where == (is_c2v ? FIFOType::VEC_FIFO : FIFOType::MAT_FIFO)),
                  "a TMPipe of this FIFOType is not supported for these tiles on this chip");
    static_assert(Slots > 0, "a TMPipe needs a slot");
    static_assert(FirstEvent + 2 <= 16, "a TMPipe takes two events, and the last is 15");

    using DataFiFo = DataFIFO<typename Received::DType, Where, Slots, Period, LocalSlots>;
    using Producer = ptojax::Sender<TMPipe, Slots, true>;
    using Consumer = ptojax::Receiver<TMPipe, true>;
    DataFiFo fifo;
    Producer prod;
    Consumer cons;

    explicit TMPipe(decltype(fifo.fifoBase) base, uint32_t local = 0, PTOJAX_CALLER) : fifo{base, local}, made_at(line) {
        ptojax_link.take("free", line);
    }
    ~TMPipe() { ptojax_link.take("allocate", made_at); }

    // Only a chip without links counts the slots for the kernel.
    void ptojax_push(Sent& tile, ptojax::Line line) {
        if (prod.isAllocate) prod.allocate(line);
        if constexpr (ptojax_link.is_direct) {
            static_assert((Sent::Rows != Received::Rows) + (Sent::Cols != Received::Cols) == (Ratio == VecCubeRatio::V2C1_VECS),
                          "the tiles of a direct TMPipe differ along one axis for two vector cores, and along none for one");
            constexpr auto split = Sent::Rows != Received::Rows ? TILE_UP_DOWN : Sent::Cols != Received::Cols ? TILE_LEFT_RIGHT : TILE_NO_SPLIT;
            const uint64_t slot = fifo.fifoBase + prod.tileIndex % Slots * Received::Numel * sizeof(T) + is_c2v * prod.entryOffset;
            if constexpr (is_c2v) {
                ptojax::send_directly<split>(slot, tile, 0, line);
            } else {
                const int64_t second = get_subblockid(line);
                Received whole;
                ptojax::place(whole, slot, line);
                ptojax::tell("TINSERT", line, whole, tile, (split == TILE_UP_DOWN) * second * Received::Rows / 2, (split == TILE_LEFT_RIGHT) * second * Sent::Cols);
            }
        } else {
            each_strip(prod, tile, [&](auto& strip, auto slot) { ptojax::store_slot<IsInPhase>(slot, strip, line); });
        }
        prod.tileIndex += !ptojax::HAS_LINKS;
        if (prod.isRecord) prod.record(line);
    }

    // Over a direct link, the kernel has placed the tile on its slot, and frees that with TFREE.
    void ptojax_pop(Received& tile, ptojax::Line line) {
        if (cons.isWait) cons.wait(line);
        if constexpr (!ptojax_link.is_direct) {
            if constexpr (LocalSlots > 0) ptojax::place(tile, fifo.localFiFoBase + cons.tileIndex % LocalSlots * Received::Numel * sizeof(T), line);
            each_strip(cons, tile, [&](auto& strip, auto slot) { ptojax::tell("TLOAD", line, strip, slot); });
            cons.tileIndex += !ptojax::HAS_LINKS;
            if (cons.isFree) cons.free(line);
        }
    }

private:
    using T = typename Received::DType;
    using OfCube = std::conditional_t<is_c2v, Sent, Received>;
    using OfVector = std::conditional_t<is_c2v, Received, Sent>;
    ptojax::Line made_at;

    // A slot in global memory holds as many of the cube's tiles as make up the width of a vector core's.
    template <class Own, class Transfer>
    void each_strip(const ptojax::QueueEnd& end, Own& tile, Transfer transfer) const {
        using E = typename Own::DType;
        constexpr int width = OfCube::Cols, strips = OfVector::Cols / width;
        const uint64_t slot = uint64_t(fifo.fifoBase) + end.tileIndex % Slots * strips * OfCube::Numel * sizeof(E) + end.entryOffset;
        if constexpr (Own::Loc != TileType::Vec) {
            transfer(tile, ptojax::rows_at<E>(slot, Own::Rows, width, width));
        } else {
            ptojax::SlotTile<E, TileType::Vec, Own::Rows, Own::Cols> strip(Own::Rows, width);
            for (int number = 0; number < strips; ++number) {
                strip.data() = tile.data() + number * width;
                transfer(strip, ptojax::rows_at<E>(slot + number * OfCube::Numel * sizeof(E), Own::Rows, width, width));
            }
        }
    }
};

#define PTOJAX_ON_TMPIPE(name, member) \
    template <class Entry, class Pipe> \
    RecordEvent name(Entry& tile, Pipe& pipe, PTOJAX_CALLER) { return pipe.member(tile, line), line; } \
    template <class Entry, class Pipe, class... Rest, class = typename Pipe::DataFiFo> \
    RecordEvent name(Entry& tile, Pipe& pipe, ptojax::First event, const Rest&... rest) { \
        return (rest.Wait(event.line), ...), name(tile, pipe, event.line); \
    }
PTOJAX_ON_TMPIPE(TPUSH, ptojax_push)
PTOJAX_ON_TMPIPE(TPOP, ptojax_pop)

template <class Pipe>
RecordEvent TFREE(Pipe& pipe, PTOJAX_CALLER) {
    if (ptojax::HAS_LINKS && pipe.cons.isFree) pipe.cons.free(line);
    return line;
}
template <class Pipe, class... Rest, class = typename Pipe::DataFiFo>
RecordEvent TFREE(Pipe& pipe, ptojax::First event, const Rest&... rest) { return (rest.Wait(event.line), ...), TFREE(pipe, event.line); }

}  // namespace pto
