"""prelu.cpp, line for line, in Python."""

from pathlib import Path

from ptojax import TASSIGN, TLOAD, TPRELU, TSTORE, pipe_barrier, set_flag, wait_flag
from ptojax.frontends.python import GlobalTensor, Tile, block_idx, block_num, kernel

CPP = Path(__file__).with_name("prelu.cpp")
BAND, COLS = 16, 64


@kernel
def prelu(x: GlobalTensor, slope: GlobalTensor, out: GlobalTensor, rows: int) -> None:
    a, s, d = (Tile((BAND, COLS), x.dtype) for _ in range(3))
    tmp = Tile((BAND + 1, 32), "u8")
    for number, tile in enumerate((a, s, d, tmp)):
        TASSIGN(tile, 0x1000 * number)
    for row in range(block_idx() * BAND, rows, block_num() * BAND):
        count = min(BAND, rows - row)
        for tile in (a, s, d):
            tile.set_valid(count, COLS)
        TLOAD(a, x[row : row + count])
        TLOAD(s, slope[row : row + count])
        set_flag("PIPE_MTE2", "PIPE_V", 0)
        wait_flag("PIPE_MTE2", "PIPE_V", 0)
        TPRELU(d, a, s, tmp)
        set_flag("PIPE_V", "PIPE_MTE3", 0)
        wait_flag("PIPE_V", "PIPE_MTE3", 0)
        TSTORE(out[row : row + count], d)
        pipe_barrier("PIPE_ALL")
