"""Turns a program into instructions. `pto` is ptojax or the model, which take the same calls."""

from math import ceil

import numpy as np

from fuzz.programs import Compute, Load, Lookup, Shift, Store, VectorFunction
from support import BF16

NUMPY_TYPES = {"f32": "f4", "f16": "f2", "i32": "i4", "i16": "i2", "bf16": BF16, "i64": "i8", "u8": "u1", "u32": "u4"}
SIZES = {name: np.dtype(dtype).itemsize for name, dtype in NUMPY_TYPES.items()}
ARENA = 16, 128
"""The rows and bytes of vec memory that start with data and end up as a result."""
INDICES = 8, 64
"""The shape of the tensor of indices, which are all below the number of elements in the smallest tile."""
MOST_INDEX = 8
_FLOATS, _USUAL = {"f32", "f16"}, {"f32", "f16", "i32", "i16"}
_ONLY_FOR = dict.fromkeys(("TRELU", "TPRELU", "TDIV", "TSQRT", "TCOLSUM", "TCOLPROD", "TCVT"), _FLOATS)


def play(program, pto, tensors, indices, arenas):
    """One core's part. `arenas` has a slice for each core. It yields at each barrier."""
    core = _Core(program, pto, tensors, indices)
    width = ARENA[1] // SIZES[program.types[0]]
    arena, mine = pto.Tile((ARENA[0], width), program.types[0]), arenas[pto.block_idx()]
    pto.TASSIGN(arena, 0)
    pto.TLOAD(arena, mine)
    core.fill_unplaced(mine)
    for loop in program.loops:
        for trip in range(loop.trips):
            for step in loop.steps:
                core.issue(step, trip, is_tail=loop.has_tail and trip == loop.trips - 1)
        if loop.ends_in_barrier:
            yield
    core.show_unplaced(arena)
    pto.TSTORE(mine, arena)


class _Core:
    def __init__(self, program, pto, tensors, indices):
        self.program, self.pto, self.tensors, self.indices = program, pto, tensors, indices
        first = program.types[0]
        self.unplaced = {
            number: pto.Tile((slot.rows, slot.pitch // SIZES[first]), first)
            for number, slot in enumerate(program.slots)
            if slot.address is None
        }

    def fill_unplaced(self, data):
        """All but the last, which stays unwritten."""
        for tile in list(self.unplaced.values())[: max(len(self.unplaced) - 1, 1)]:
            self.pto.TLOAD(tile, data.reshape(-1)[: tile.shape[0] * tile.shape[1]].reshape(tile.shape))

    def show_unplaced(self, arena):
        """The first takes the place of the arena's last bytes."""
        for tile in list(self.unplaced.values())[:1]:
            end = self.pto.Tile(tile.shape, self.program.types[0])
            self.pto.TASSIGN(end, ARENA[0] * ARENA[1] - tile.shape[0] * tile.shape[1] * SIZES[self.program.types[0]])
            self.pto.TMOV(end, tile)

    def issue(self, step, trip, is_tail):
        self.step, self.trip, self.is_tail = step, trip, is_tail
        self.type = self.program.types[step.type % len(self.program.types)]
        actions = {Load: self.load, Store: self.store, Shift: self.shift, Compute: self.compute, Lookup: self.lookup}
        actions.get(type(step.action), self.vector_function)(step.action)

    # Operands

    def slot(self, number):
        return self.program.slots[number % len(self.program.slots)]

    def tile(self, number, layout="row_major", is_whole=False):
        slot, pto = self.slot(number), self.pto
        shape = slot.rows, slot.pitch // SIZES[self.type]
        tile = pto.Tile(shape if layout == "row_major" else shape[::-1], self.type, layout=layout)
        if slot.address is None:
            pto.TRESHAPE(tile, self.unplaced[number % len(self.program.slots)])
        else:
            pto.TASSIGN(tile, slot.address)
        if is_whole or layout != "row_major" or not 0 < self.step.first_row < slot.rows:
            return tile
        part = pto.Tile(shape, self.type, valid=(slot.rows - self.step.first_row, shape[1]))
        pto.TSUBVIEW(part, tile, self.step.first_row, 0)
        return part

    def agree(self, *tiles, most=(99, 999)):
        """Give the tiles the step's valid shape."""
        rows, cols = (min(most[axis], *(tile.valid[axis] for tile in tiles)) for axis in (0, 1))
        valid = rows - (self.step.rows + self.is_tail) % rows, cols - self.step.cols % cols
        for tile in tiles:
            tile.set_valid(*valid)
        return valid

    def fresh(self, like, dtype=None):
        return self.pto.Tile(like.shape, dtype or self.type, valid=like.valid)

    def tensor(self, number):
        """It also sets the step's type."""
        number %= len(self.tensors)
        self.type = self.program.types[number % len(self.program.types)]
        return self.tensors[number]

    def window(self, window, tile, down=0, across=0):
        flat = self.tensor(window.tensor).reshape(-1)
        matrix = flat[: len(flat) // window.width * window.width].reshape(-1, window.width)[:: window.row_step]
        order = 1 if tile.layout == "row_major" else -1
        whole = tile.valid[::order]
        rows, cols = self.agree(tile, most=matrix.shape[::order])[::order]
        moves = {"down": (whole[0], 0), "across": (0, whole[1])}.get(window.moves, window.moves)
        turn = self.trip * self.program.cores + self.pto.block_idx()
        top = (window.top + down + turn * moves[0]) % (matrix.shape[0] - rows + 1)
        left = (window.left + across + turn * moves[1]) % (matrix.shape[1] - cols + 1)
        part = matrix[top : top + rows, left : left + cols]
        return part if order == 1 else part.T

    def atomic(self, wanted):
        return wanted if self.type in _USUAL | {"bf16"} else "none"

    def scratch(self):
        return self.pto.Tile((32, 512), "u8")

    # Actions

    def load(self, load):
        self.tensor(load.src.tensor)
        tile = self.tile(load.dst, load.layout)
        self.pto.TLOAD(tile, self.window(load.src, tile))

    def store(self, store):
        self.tensor(store.dst.tensor)
        tile = self.tile(store.src, store.layout)
        self.pto.TSTORE(self.window(store.dst, tile), tile, atomic=self.atomic(store.atomic))

    def shift(self, shift):
        self.load(Load(shift.through, shift.src, "row_major"))
        tile = self.tile(shift.through)
        self.pto.TSTORE(self.window(shift.src, tile, shift.down, shift.across), tile, atomic=self.atomic(shift.atomic))

    def compute(self, compute):
        pto, (op, *numbers, number) = self.pto, compute
        allowed = _ONLY_FOR.get(op, _USUAL) | ({"bf16"} if self.program.target == "cpu_sim" and op != "TCVT" else set())
        if self.type not in allowed or op == "TMOV":
            op, numbers = "TMOV", numbers[:2] + numbers[1:2]
        dst, a, b = map(self.tile, numbers)
        rows, cols = self.agree(dst, a, b)
        # A chip gives no meaning to a result that overlaps a source in part, so that goes by way of another tile.
        is_direct = op not in ("TPRELU", "TTRANS", "TROWEXPAND", "TCOLEXPAND", "TCOLSUM", "TCOLPROD") and all(
            self.are_same_or_apart(numbers[0], source) for source in numbers[1:]
        )
        result = dst if is_direct else self.fresh(dst)
        match op:
            case "TMOV":
                result = self.fresh(a)
                pto.TMOV(result, a)
            case "TEXPANDS":
                pto.TEXPANDS(result, number)
            case "TADDS":
                pto.TADDS(result, a, number)
            case "TADD" | "TMUL" | "TMAX" | "TDIV":
                getattr(pto, op)(result, a, b)
            case "TRELU" | "TSQRT":
                getattr(pto, op)(result, a)
            case "TROWEXPAND" | "TCOLEXPAND":
                getattr(pto, op)(result, a)
            case "TPRELU":
                pto.TMOV(slope := self.fresh(b), b)
                pto.TPRELU(result, a, slope, pto.Tile((9, 32), "u8"))
            case "TSEL":
                mask = pto.Tile((8, 32), "u8", valid=(rows, ceil(cols / 8)))
                pto.TCMPS(mask, b, number, "GT" if number and self.type != "i32" else "EQ")
                pto.TSEL(result, mask, a, b, self.scratch())
            case "TCOLSUM" | "TCOLPROD":
                result.set_valid(1, cols)
                getattr(pto, op)(result, a)
            case "TTRANS":
                result = pto.Tile((16, 16), self.type, valid=(min(rows, cols),) * 2)
                a.set_valid(*result.valid)
                pto.TTRANS(result, a, self.scratch())
            case "TCVT":
                other = pto.Tile((8, 128), "f16" if self.type == "f32" else "f32", valid=a.valid)
                pto.TCVT(other, a, round_mode="CAST_RINT", sat_mode="OFF")
                pto.TCVT(result, other, round_mode="CAST_RINT", sat_mode="OFF")
        if result is not dst:
            self.move(dst, result)

    def move(self, dst, src):
        """Between any two shapes."""
        dst.set_valid(*src.valid)
        if dst.shape == src.shape or self.program.target != "a2a3":
            self.pto.TMOV(dst, src)
        elif self.type in _USUAL:
            self.pto.TMAX(dst, src, src)

    def are_same_or_apart(self, *numbers):
        a, b = map(self.slot, numbers)
        if a == b or a.address is None or b.address is None:
            return True
        return a.address + a.rows * a.pitch <= b.address or b.address + b.rows * b.pitch <= a.address

    def index_tile(self, valid):
        tile = self.pto.Tile(INDICES, "u32", valid=valid)
        self.pto.TLOAD(tile, self.indices[: valid[0], : valid[1]])
        return tile

    def lookup(self, lookup):
        pto, (op, _, atomic) = self.pto, lookup.op.partition(" ")
        table = self.tensor(lookup.tensor).reshape(-1, 16) if op.startswith("M") else None
        if SIZES[self.type] != 4 and (op == "TSCATTER" or self.type not in _USUAL):
            return
        dst, src = self.tile(lookup.dst, is_whole=True), self.tile(lookup.src, is_whole=True)
        tile = dst if op.endswith("GATHER") else src
        indices = self.index_tile(self.agree(tile, most=INDICES))
        if op == "MGATHER":
            pto.MGATHER(dst, table, indices, coalesce="elem")
        elif op == "MSCATTER":
            pto.MSCATTER(
                table, src, indices, coalesce="elem", atomic=atomic if atomic and self.type != "i16" else "none"
            )
        else:
            result = self.fresh(dst)
            pto.TGATHER(result, src, indices, self.scratch()) if op == "TGATHER" else pto.TSCATTER(result, src, indices)
            self.move(dst, result)

    def vector_function(self, function: VectorFunction):
        if self.program.target != "a5" or self.type not in _USUAL:
            return
        # Only a placed tile has anything behind it for a register to run on into.
        roomy = [i for i, x in enumerate(self.program.slots) if x.address is not None or x.rows * x.pitch >= 512]
        if not roomy:
            return
        body, tiles = [], {}
        last = max((function.trips or 1) - 1, 0) * function.stride % 6
        stride = last // max((function.trips or 1) - 1, 1)
        for register in function.body:
            src, dst = (roomy[number % len(roomy)] for number in (register.src, register.dst))
            tiles |= {number: self.tile(number, is_whole=True) for number in (src, dst) if number not in tiles}
            load = "NORM" if register.load == "gather" and SIZES[self.type] != 4 else register.load
            body.append(register._replace(load=load, src=src, dst=dst))
        indices = self.index_tile((1, INDICES[1])) if any(x.load == "gather" for x in body) else None
        self.pto.vector_function(VectorFunction(body, function.trips, stride), tiles, indices)
