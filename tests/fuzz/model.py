"""What a program must give: each instruction in turn, on bytes, in plain NumPy. It shares no code with ptojax."""

import numpy as np

import support
from fuzz.script import NUMPY_TYPES, play

_VEC_BYTES = 8192


def run(program, tensors, indices, arenas):
    """Changes the arrays in place. If they are f64, so is every f32 tile, at twice its address."""
    scale = 2 if arenas.dtype == np.float64 else 1
    running = [play(program, Core(x, program.target, scale), tensors, indices, arenas) for x in range(program.cores)]
    while running:
        running = [core for core in running if next(core, "done") != "done"]


def _unwritten(size):
    return np.full(size, 255, np.uint8)


class Tile:
    def __init__(self, shape, dtype, layout, valid):
        self.shape, self.dtype, self.layout, self.valid = shape, np.dtype(dtype), layout, valid or shape
        self.memory, self.start = _unwritten(shape[0] * shape[1] * self.dtype.itemsize), 0

    def set_valid(self, rows, cols):
        self.valid = rows, cols

    def elements(self, count, offset=0):
        return np.ndarray(count, self.dtype, self.memory, self.start + offset)

    @property
    def data(self):
        size = self.dtype.itemsize
        strides = (self.shape[1] * size, size) if self.layout == "row_major" else (size, self.shape[0] * size)
        return np.ndarray(self.valid, self.dtype, self.memory, self.start, strides)


def _move(dst, values):
    """Bit for bit."""
    support.bits(dst)[...] = support.bits(values).copy()


def _result(dst, values):
    _move(dst, support.one_nan(np.asarray(values).astype(dst.dtype)))


def _maximum(a, b):
    return np.where((a == b) & np.signbit(b), a, np.where(a == b, b, np.maximum(a, b)))


class Core:
    def __init__(self, number, target, scale):
        self._number, self._target, self._scale = number, target, scale
        self._vec = _unwritten(_VEC_BYTES * scale)

    def block_idx(self):
        return self._number

    def Tile(self, shape, dtype, layout="row_major", valid=None):
        is_widened = self._scale == 2 and dtype in ("f32", "f16")  # f16 then only carries f32 values, unrounded
        return Tile(shape, "f8" if is_widened else NUMPY_TYPES[dtype], layout, valid)

    def TASSIGN(self, tile, address):
        tile.memory, tile.start = self._vec, address * self._scale

    def TRESHAPE(self, dst, src):
        dst.memory, dst.start = src.memory, src.start

    def TSUBVIEW(self, dst, src, row, col):
        dst.memory, dst.start = src.memory, src.start + (row * src.shape[1] + col) * src.dtype.itemsize

    def TLOAD(self, dst, window):
        _move(dst.data, window)

    def TSTORE(self, window, src, atomic="none"):
        _result(window, window + src.data) if atomic == "add" else _move(window, src.data)

    def TMOV(self, dst, src):
        _move(dst.data, src.data)

    def TEXPANDS(self, dst, number):
        _result(dst.data, number)

    def TROWEXPAND(self, dst, src):
        _move(dst.data, src.data[:, :1])

    def TCOLEXPAND(self, dst, src):
        _move(dst.data, src.data[:1])

    def TTRANS(self, dst, src, tmp):
        _move(dst.data, src.data.T)

    def TCVT(self, dst, src, round_mode, sat_mode):
        _result(dst.data, src.data)

    def TADDS(self, dst, src, number):
        _result(dst.data, src.data + src.dtype.type(number))

    def TADD(self, dst, a, b):
        _result(dst.data, a.data + b.data)

    def TMUL(self, dst, a, b):
        _result(dst.data, a.data * b.data)

    def TDIV(self, dst, a, b):
        _result(dst.data, a.data / b.data)

    def TSQRT(self, dst, src):
        _result(dst.data, np.sqrt(src.data))

    def TMAX(self, dst, a, b):
        _result(dst.data, _maximum(a.data, b.data))

    def TRELU(self, dst, src):
        _result(dst.data, support.relu(src.data))

    def TPRELU(self, dst, src, slope, tmp):
        _result(dst.data, support.prelu(src.data, slope.data))

    def TCMPS(self, mask, src, number, mode):
        """a2a3 compares 16-bit integers as the f16 numbers with the same bits."""
        seen_as = np.float16 if self._target == "a2a3" and src.dtype == np.int16 else src.dtype
        mask.flags = support.COMPARISONS[mode](src.data.view(seen_as), src.dtype.type(number).view(seen_as))

    def TSEL(self, dst, mask, a, b, tmp):
        support.bits(dst.data)[...] = np.where(mask.flags, support.bits(a.data), support.bits(b.data))

    def TCOLSUM(self, dst, src):
        self._down_columns(np.add, dst, src)

    def TCOLPROD(self, dst, src):
        self._down_columns(np.multiply, dst, src)

    def _down_columns(self, combine, dst, src):
        """a2a3 goes from top to bottom, a5 takes the rows after the first in pairs, and cpu_sim works in f32."""
        is_wide = self._target == "cpu_sim" and src.dtype.itemsize < 4
        total, *rows = src.data.astype("f4") if is_wide else src.data
        if self._target == "a5":
            rows = [combine(*rows[i : i + 2]) if i + 1 < len(rows) else rows[i] for i in range(0, len(rows), 2)]
        if self._target == "cpu_sim" and combine is np.add:
            total = total + 0
        for row in rows:
            total = combine(total, row)
        _result(dst.data, total)

    def TGATHER(self, dst, src, indices, tmp):
        _move(dst.data, src.elements(src.shape[0] * src.shape[1])[indices.data])

    def TSCATTER(self, dst, src, indices):
        whole = support.bits(dst.elements(dst.shape[0] * dst.shape[1]))
        whole[...] = 0
        self.MSCATTER(whole.view(dst.dtype), src, indices, "elem", "none")

    def MGATHER(self, dst, table, indices, coalesce):
        _move(dst.data, table.reshape(-1)[indices.data])

    def MSCATTER(self, table, src, indices, coalesce, atomic):
        for index, value in zip(indices.data.ravel(), src.data.reshape(-1, 1), strict=True):
            old = table.reshape(-1)[index : index + 1]
            _result(old, old + value) if atomic == "add" else _move(old, value)

    def vector_function(self, function, tiles, indices):
        for trip in range(1 if function.trips is None else function.trips):
            for load, src, src_offset, op, dst, dst_offset, active in function.body:
                lanes = 256 * self._scale // tiles[src].dtype.itemsize
                src_at, dst_at = (32 * self._scale * (x + trip * function.stride) for x in (src_offset, dst_offset))
                if load == "gather":
                    register = tiles[src].elements(lanes)[indices.data[0]]
                else:
                    register = np.resize(tiles[src].elements(1 if load == "BRC" else lanes, src_at), lanes)
                if op == "interleave":
                    register = register[: lanes // 2].repeat(2)
                elif op != "none":
                    _result(register, register + register if op == "add" else register * register)
                _move(tiles[dst].elements(lanes, dst_at)[:active], register[:active])
