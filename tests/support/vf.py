"""Runs a vector function in a PyPTO Pro kernel that loads every array into a tile, and stores them all afterwards."""

import inspect

import numpy as np

from ptojax.frontends.pypto import language as pl
from ptojax.numerics.dtypes import find_dtype

vf = pl.Vf


def lanes(dtype):
    return 256 // np.dtype(dtype).itemsize


def mask_bytes(active):
    """A mask register in memory, from one bool for each lane. The bits that no lane looks at are set."""
    bits = np.ones((*active.shape, 256 // active.shape[-1]), bool)
    bits[..., 0] = active
    return np.packbits(bits.reshape(-1, 256), axis=-1, bitorder="little")


def kernel_around(function, *arrays, scalars=0):
    """A kernel `(t0, t1, t2, t3, first, second)`. Tiles are 16 KiB apart; the integers are known at run time."""
    body = function if hasattr(function, "around") else pl.vector_function(function)
    types = [pl.TileType(list(x.shape), find_dtype(x.dtype)) for x in arrays]
    t0, t1, t2, t3 = [pl.Tensor[kind.shape, kind.dtype] for kind in types] + [pl.Ptr[pl.DT_FP32]] * (4 - len(arrays))
    count = len(arrays)

    def placed(tensor, number):
        if number >= count:
            return None
        tile = pl.make_tile(types[number], addr=16384 * number)
        pl.load(tile, tensor, [0, 0])
        return tile

    def stored(tensor, tile):
        if tile is not None:
            pl.store(tensor, tile, [0, 0])

    @pl.jit
    def kernel(a: t0, b: t1 = None, c: t2 = None, d: t3 = None, first: int = 0, second: int = 0):
        w, x, y, z = placed(a, 0), placed(b, 1), placed(c, 2), placed(d, 3)
        if count + scalars == 1:
            body(w)
        elif count == 1:
            body(w, first)
        elif count == 2 and scalars == 0:
            body(w, x)
        elif count == 2 and scalars == 1:
            body(w, x, first)
        elif count == 2:
            body(w, x, first, second)
        elif count == 3:
            body(w, x, y)
        else:
            body(w, x, y, z)
        stored(a, w)
        stored(b, x)
        stored(c, y)
        stored(d, z)

    return kernel


def run(function, *arrays, integers=(), **options):
    """The arrays afterwards."""
    arrays = [np.atleast_2d(x) for x in arrays]
    kernel = kernel_around(function, *arrays, scalars=len(integers)).on(**options)
    return [np.asarray(x) for x in kernel(*arrays, **dict(zip(("first", "second"), integers, strict=False))).values()]


def written_kernel(folder, text):
    """The `kernel` of a file with this text, since a kernel's source must be in one."""
    path = folder / "mine.py"
    path.write_text(text)
    exec(compile(text, path, "exec"), names := {})
    return names["kernel"]


def line_of(marker, function):
    lines, first = inspect.getsourcelines(function)
    return first + next(offset for offset, line in enumerate(lines) if marker in line)
