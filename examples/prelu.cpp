// PReLU in C++: out = x where x > 0, else x * slope. The cores take bands of rows in turn.
#include <pto/pto-inst.hpp>
using namespace pto;

#ifndef ELEMENT
#define ELEMENT float
#endif
constexpr int BAND = 16, COLS = 64;

__global__ AICORE void prelu(__gm__ ELEMENT* x, __gm__ ELEMENT* slope, __gm__ ELEMENT* out, int rows) {
    using Band = GlobalTensor<ELEMENT, Shape<1, 1, 1, DYNAMIC, COLS>, Stride<1, 1, 1, COLS, 1>>;
    Tile<TileType::Vec, ELEMENT, BAND, COLS, BLayout::RowMajor, DYNAMIC, COLS> a(BAND), s(BAND), d(BAND);
    Tile<TileType::Vec, uint8_t, BAND + 1, 32> tmp;
    TASSIGN(a, 0x0000);
    TASSIGN(s, 0x1000);
    TASSIGN(d, 0x2000);
    TASSIGN(tmp, 0x3000);
    for (int row = get_block_idx() * BAND; row < rows; row += get_block_num() * BAND) {
        const int count = min(BAND, rows - row);
        a.SetValidRow(count);
        s.SetValidRow(count);
        d.SetValidRow(count);
        const int at = row * COLS;
        Band x_band(x + at, {count}), slope_band(slope + at, {count}), out_band(out + at, {count});
        TLOAD(a, x_band);
        TLOAD(s, slope_band);
        set_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);
        wait_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);
        TPRELU(d, a, s, tmp);
        set_flag(PIPE_V, PIPE_MTE3, EVENT_ID0);
        wait_flag(PIPE_V, PIPE_MTE3, EVENT_ID0);
        TSTORE(out_band, d);
        pipe_barrier(PIPE_ALL);
    }
}

void launch_prelu(ELEMENT* x, ELEMENT* slope, ELEMENT* out, int rows, void* stream) {
    prelu<<<2, nullptr, stream>>>(x, slope, out, rows);
}
