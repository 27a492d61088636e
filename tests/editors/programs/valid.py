"""Each way of calling that the manual describes. It runs, and both checkers must accept it."""

from typing import assert_type

import jax
import jax.numpy as jnp
import numpy as np

import ptojax
from ptojax import *


@kernel
def calls(x: GlobalTensor, out: GlobalTensor) -> None:
    dtype: str = "f32"
    a, b = Tile(x.shape, x.dtype), Tile([16, 16], dtype, valid=x.shape, pad="zero")
    half, tmp = Tile((np.int64(16), 16), np.float16, "vec", "row_major"), Tile((16, 16), jnp.float32, loc=a.loc)
    mask = Tile((16, 32), "u8", valid=(16, 2))
    loaded = assert_type(TLOAD(a, x[:, ...]), Event)
    TLOAD(dst=b, src=x.reshape(-1, 16).view((16, 16))[None][0])
    TADD(b, a, b, loaded, TABS(tmp, a))
    TADD(b, src1=a, src0=a)
    for scalar in (2, 0.5, np.float32(2), jnp.float32(2)):
        TMULS(b, a, scalar)
    TDIVS(b, a, 2)
    TDIVS(b, 2, a)
    TCVT(half, a)
    TCVT(half, a, "CAST_FLOOR")
    TCVT(half, a, None, RoundMode.CAST_FLOOR, SaturationMode.ON, loaded)
    TCVT(half, a, tmp, loaded, sat_mode="ON")
    TCMP(mask, a, b, "GT", loaded)
    TCMP(mask, a, b, loaded, cmp_mode=CmpMode.GT)
    TCMPS(mask, a, 0, "GT")
    index, value = Tile((1, 16), "u32"), Tile((1, 16), "f32")
    TCOLARGMAX(index, a, tmp)
    TCOLARGMAX(value, index, a, tmp)
    TCOLARGMAX(None, index, a, tmp, loaded)
    TGATHER(Tile((16, 8), "f32"), a, MaskPattern.P1010)
    TGATHER(Tile((16, 8), "f32"), a, mask_pattern="P0101")
    set_flag(PIPE_MTE2, PIPE_V, 0)
    wait_flag("MTE2", "PIPE_V", event_id=0)
    TSYNC(loaded, loaded)
    TSYNC(PIPE_ALL)
    set_cross_core(PIPE_V, 0, "inter_block")
    wait_cross_core("V", 0, mode="inter_block")

    staged, left, right, total = (Tile((16, 16), "f32", loc) for loc in ("mat", "left", "right", "acc"))
    TLOAD(staged, x)
    TEXTRACT(left, staged, 0, index_col=0)
    TMOV(right, staged)
    TMATMUL(total, left, right, phase="final")
    TMOV(b, total, mode="single_mode_vec0", relu=True)
    TSTORE(out, total, atomic="add")


def launch() -> float:
    x = np.ones((16, 16), np.float32)
    for target in ("a2a3", "a5"):
        run = assert_type(calls.on(target, cores=1), Kernel)
    assert_type(run.trace(x, x).assembly("dps"), str)
    return float(run(x, out=x)["out"][0, 0])


def pure() -> jax.Array:
    x = np.array([[-2, 0, 3]], np.float32)
    mask = isa.tcmps(x, 0, cmp_mode="GT", target="a2a3")
    lanes = isa.vf.create_mask("ALL", dtype="f32")
    isa.vf.full(jnp.arange(64.0), lanes, pos="HIGHEST")
    wide = Int64Pair.from_numpy(np.ones((1, 4), np.int64))
    isa.tadd(wide, wide).to_numpy()
    return ptojax.isa.tsel(mask, x, isa.texpands(9, shape=(1, 3), dtype="f32")).sum() + 1
