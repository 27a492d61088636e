"""Both checkers must object to each marked line, and to no other."""

import numpy as np
import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

import ptojax
from ptojax import TADD, TADDS, TCMP, TCVT, TLOAD, TSTORE, GlobalTensor, Input, Sweep, Tile, isa, set_flag


@ptojax.kernel
def k(x: GlobalTensor) -> None:
    a = Tile((8, 64), "f32")
    Tile((8, 64), "f32", loc="vect")  # mistake
    Tile((8, 64), "f32", layout="rowmajor")  # mistake
    Tile((8, 64.0), "f32")  # mistake
    Tile((8, 64))  # mistake
    a.setvalid(1, 1)  # mistake
    ptojax.TADDD(a, a, a)  # mistake
    TADD(a, a)  # mistake
    TADD(a, a, 2)  # mistake
    TADD(a, a, a, a)  # mistake
    TADDS(a, a, a)  # mistake
    TADD(a, a, a, phase="final")  # mistake
    TLOAD(x, a)  # mistake
    TLOAD(a, x[0.5])  # mistake
    TCMP(a, a, a, "GREATER")  # mistake
    TCMP(a, a, a)  # mistake
    TCVT(a, a, rounding="CAST_RINT")  # mistake
    TSTORE(x, a, atomic="sum")  # mistake
    set_flag("MTE4", ptojax.PIPE_V, 0)  # mistake
    ptojax.Queue("vector", split="cols")  # mistake


k.on(cors=2)  # mistake
k.on("a6")  # mistake
k.on(engine="fast")  # mistake
k.chek()  # mistake
ptojax.kernel(kind="matrix")  # mistake
ptojax.load("k.cpp", flag="-O2")  # mistake
Sweep(k, "a5", {}, ulp=1)  # mistake
Sweep(k, "a5", {}).verify(chek=True)  # mistake
Input((8, 64), "f32").uniform(0)  # mistake

x = np.ones((8, 64), np.float32)
isa.taddd(x, x)  # mistake
isa.tadd(x)  # mistake
isa.tadd(x, [1, 2])  # mistake
isa.tadd(x, x, target="a6")  # mistake
isa.vf.ad(x, x, x)  # mistake
isa.vf.full(x, x, pos="TOP")  # mistake
ptojax.ops.relu(x, core=2)  # mistake
ptojax.ops.relu(x, strategy="tik")  # mistake
ptojax.cost.instruction("tadd", "f16", (8, 64), target="a3")  # mistake
ptojax.cost.chip(nam="A3")  # mistake


@pl.vector_function
def twice(tile):
    lanes = vf.create_mask(dtype=pl.DT_FP32)
    value = vf.load_align(tile, 0)
    total = vf.add(value, value, preg=lanes)
    vf.add(value, value)  # mistake
    vf.add(value, value, total)  # mistake
    vf.addd(value, value, lanes)  # mistake


@pl.jit()
def pypto(x: pl.Tensor[[1, pl.DYNAMIC], pl.DT_FP32], scale: pl.DT_FP32, p: pl.Ptr[pl.DT_FP16]):
    tile = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32), addr=0)
    pl.muls(tile, tile, 2 * scale)
    pl.lod(tile, x, [0, 0])  # mistake
    pl.load(tile)  # mistake
    pl.store(x, tile, [0, 0], atomic=pl.RoundMode.CAST_RINT)  # mistake
    pl.TileType([1, 64], pl.DT_F32)  # mistake
    pl.system.sync_src(pipe=pl.PipeType.V)  # mistake
    pl.system.bar_vec()  # mistake


pypto.chek()  # mistake
