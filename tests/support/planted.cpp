// See planted.py.
#include <pto/pto-inst.hpp>
using namespace pto;

template <typename T>
using Band = GlobalTensor<T, Shape<1, 1, 1, DYNAMIC, 64>, Stride<1, 1, 1, 64, 1>>;

__global__ AICORE void planted(__gm__ float* x, __gm__ float* scale, __gm__ half* out, int rows) {
    Tile<TileType::Vec, float, 8, 64, BLayout::RowMajor, DYNAMIC, 64> values(8);
    Tile<TileType::Vec, float, 1, 64> factors;
    Tile<TileType::Vec, half, 8, 64, BLayout::RowMajor, DYNAMIC, 64> halves(8);
    TASSIGN(values, 0x0000);
    TASSIGN(factors, 0x1000);
    TASSIGN(halves, 0x2000);
    for (int top = 0; top < rows; top += 8) {
        const int count = min(8, rows - top);
        values.SetValidRow(count);
        halves.SetValidRow(count);
        Band<float> from(x + 64 * top, {count}), row(scale + top / 16 * 64, {1});
        Band<half> to(out + 64 * top, {count});
        TLOAD(values, from);  // overruns
        TLOAD(factors, row);
        pipe_barrier(PIPE_ALL);
        TCOLEXPANDMUL(values, values, factors);
        TCVT(halves, values, count < 8 ? RoundMode::CAST_TRUNC : RoundMode::CAST_RINT);
        if (rows != 8) pipe_barrier(PIPE_ALL);
        TSTORE(to, halves);  // races
        pipe_barrier(PIPE_ALL);
    }
}
