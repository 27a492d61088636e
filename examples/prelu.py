"""PReLU in Python: out = x where x > 0, else x * slope. The cores take bands of rows in turn."""

import ptojax
from ptojax import TLOAD, TPRELU, TSTORE, GlobalTensor, Tile, block_idx, block_num

BAND, COLS = 16, 64


@ptojax.kernel
def prelu(x: GlobalTensor, slope: GlobalTensor, out: GlobalTensor, rows: int) -> None:
    # These tiles are not placed, so their uses are ordered without flags.
    a, s, d = (Tile((BAND, COLS), x.dtype) for _ in range(3))
    tmp = Tile((BAND + 1, 32), "u8")
    for row in range(block_idx() * BAND, rows, block_num() * BAND):
        count = min(BAND, rows - row)
        for tile in (a, s, d):
            tile.set_valid(count, COLS)
        TLOAD(a, x[row : row + count])
        TLOAD(s, slope[row : row + count])
        TPRELU(d, a, s, tmp)
        TSTORE(out[row : row + count], d)
