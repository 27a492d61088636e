"""Vector functions with loops, written by hand or at random."""

import random
from contextlib import contextmanager

import numpy as np

from ptojax.errors import SourceLine
from ptojax.isa.vf.builder import Builder, Pointer
from ptojax.isa.vf.call import buffer_type
from ptojax.isa.vf.enums import DataCopyMode, LoadDist, MergeMode
from ptojax.isa.vf.execute import execute
from ptojax.isa.vf.integers import Expr, Runtime
from ptojax.isa.vf.machine import Anchor
from ptojax.isa.vf.ops import OPERATIONS
from ptojax.isa.vf.program import Branch, Loop
from ptojax.isa.vf.trips import Placement, plan
from ptojax.numerics.bits import delivered
from ptojax.numerics.dtypes import BF16, F16, F32, I32, I64, U16, U32
from ptojax.numerics.int64 import halved

BYTES = 16384
ANCHORS = {"a": Anchor(0, 0, BYTES), "b": Anchor(1, 0, BYTES), "alias": Anchor(0, 512, BYTES)}


class Function:
    """Writes a vector function on the tiles of `ANCHORS`. It has a size, so it can be run in both ways."""

    def __init__(self, dtype=F32):
        self.vf, self.dtype, self.lanes = Builder(SourceLine("test", 1)), dtype, 256 // dtype.size
        self.vf.integer(Runtime(0))
        self.every = self.do("create_mask", dtype=dtype)

    def do(self, name, *operands, to=None, **options):
        self.vf.targets = [to] if to else []
        return OPERATIONS[name](self.vf, *operands, **options)

    def tile(self, name, offset=0):
        return Pointer(name, self.dtype, None, offset)

    def linear(self, constant, *terms):
        for counter, factor in terms:
            constant = self.vf.compute("+", constant, self.vf.compute("*", counter, factor))
        return constant

    def load(self, tile, *address, **options):
        return self.do("load_align", self.tile(tile), self.linear(*address), **options)

    def store(self, value, tile, *address, mask=None):
        self.do("store_align", self.tile(tile), value, mask or self.every, self.linear(*address))

    def loop(self, trips, start=0, step=1):
        return self.vf.loop(self.vf.fresh("i"), start, trips, step)

    @contextmanager
    def branch(self, condition):
        with self.vf.nested() as then:
            yield
        self.vf.add(Branch(condition, tuple(then), (), self.vf.source))

    @property
    def program(self):
        return self.vf.program(list(ANCHORS))

    @property
    def types(self):
        return [buffer_type(self.program, frozenset(tiles), self.dtype) for tiles in (("a", "alias"), ("b",))]

    def run(self, a, b, *, at_once):
        scalars = [halved(np.asarray(scalar.value)) for scalar in self.vf.scalars.values()]
        sizes = map(int if at_once else np.int32, self.vf.sizes.values())
        options = {"program": self.program, "anchors": tuple(ANCHORS.values()), "written": self.written, "flush": False}
        return delivered(execute(a, b, *scalars, *sizes, **options))

    @property
    def written(self):
        return tuple(sorted({ANCHORS[tile].buffer for tile in self.program.written}))

    def ordered(self):
        """For each outermost loop, what it runs trip by trip, or None if that is all of it."""
        size = self.dtype.size
        tiles = {name: Placement(x.buffer, x.start, BYTES // size, size) for name, x in ANCHORS.items()}
        nests = [plan(loop, self.vf.sizes, tiles) for loop in self.program.body if isinstance(loop, Loop)]
        return [nest and [x.instr.mnemonic for x in nest.instructions() if x.is_ordered] for nest in nests]


class RandomFunction(Function):
    def __init__(self, seed):
        self.random = random.Random(seed)
        super().__init__(self.random.choice([F32, F32, I32, I32, U16, F16, BF16, I64]))
        self.block = 32 // self.dtype.size
        self.registers = [self.load("b", self.lanes * number, to=name) for number, name in enumerate("xyz")]
        self.masks = [self.every, self.do("update_mask", self.lanes - 3, dtype=self.dtype, to="tail")]
        for strides in self.random.sample([[self.lanes], [4 * self.lanes, self.lanes]], 2):
            self.strides = strides
            self.nest([])
        for number, register in enumerate(self.registers):
            self.store(register, "b", self.lanes * (61 + number), mask=self.masks[number % 2])

    def nest(self, counters):
        trips = self.random.choice([0, 1, *[2, 3, 4, Runtime(3)] * 4, *counters[-1:]])
        with self.loop(trips, *self.random.choice([(0, 1)] * 9 + [(1, 2)])) as counter:
            counters = [*counters, counter]
            is_innermost = len(counters) == len(self.strides)
            for name in "x" if is_innermost else "xyz":
                if self.random.random() < 0.9:
                    self.load(*self.place(counters), to=name)
            if not is_innermost:
                self.tail(counters)
                self.nest(counters)
            for _ in range(self.random.randint(is_innermost, 2 + (len(self.strides) == 1))):
                self.statement(counters)
            if self.random.random() < 0.8:
                self.restore(counters)

    def place(self, counters):
        """Mostly, trips lie side by side. Otherwise they have gaps, overlap, stand still, or go backwards."""
        first = self.random.choice([64, 224] * 5 + [65, 72]) * self.block
        odd = [0, self.block, self.lanes // 2, self.lanes + self.block, 2 * self.lanes, -self.lanes, 4 * self.lanes]
        strides = [self.random.choice([stride] * 25 * len(self.strides) + odd) for stride in self.strides]
        return self.random.choice(["a", "b"] * 4 + ["alias"]), first, *zip(counters, strides, strict=False)

    def register(self):
        return self.random.choice([self.registers[0], *self.registers])

    def mask(self):
        return self.random.choice(self.masks)

    def statement(self, counters):
        kinds = ["reload", "restore", "add", "add", "accumulate", "shuffle", "tail", "compare", "condition", "cursor"]
        kinds += ["blocks", "broadcast", "words"] * (self.dtype is not I64)
        kinds += ["gather", "scatter"] * (self.dtype.size == 4)
        getattr(self, self.random.choice(kinds))(counters)

    def target(self):
        return self.random.choice("xxyz")

    def reload(self, counters):
        self.load(*self.place(counters), to=self.target())

    def restore(self, counters):
        self.store(self.register(), *self.place(counters), mask=self.mask())

    def add(self, counters):
        self.do("add", self.registers[0], self.register(), self.mask(), to=self.target())

    def accumulate(self, counters):
        self.do("max", self.registers[2], self.register(), self.mask(), mode=MergeMode.MERGING, to="z")

    def shuffle(self, counters):
        self.do("full", self.register(), self.every, to=self.target())

    def tail(self, counters):
        count = self.linear(self.lanes + 5, (self.random.choice(counters), -self.lanes // 4))
        self.do("update_mask", count, dtype=self.dtype, to="tail")

    def compare(self, counters):
        self.do("lt", self.register(), self.register(), self.mask(), to="tail")

    def condition(self, counters):
        known = self.vf.integer(Runtime(self.random.randrange(2)))
        with self.branch(self.random.choice([known, known, Expr("&", (counters[-1], 1))])):
            self.statement(counters)

    def cursor(self, counters):
        count = self.random.choice([1, self.lanes // 2, self.lanes])
        self.do("store", self.tile(self.random.choice("ab"), 3), self.register(), count, post_update=True)

    def broadcast(self, counters):
        at = self.linear(0, (self.random.choice(counters), 1))
        self.do("load_align", self.tile(self.random.choice("ab")), at, dist=LoadDist.BRC, to=self.target())

    def blocks(self, counters):
        tile = self.tile(self.random.choice("ab"), self.linear(self.lanes, (counters[-1], self.block)))
        options = {"data_copy_mode": DataCopyMode.DATA_BLOCK_COPY, "block_stride": self.random.choice([1, 4, 5, 31])}
        if self.random.random() < 0.6:
            self.do("store_align", tile, self.register(), self.mask(), **options)
        else:
            self.do("load_align", tile, self.mask(), to=self.target(), **options)

    def words(self, counters):
        """The tile's buffer then holds narrower words than most accesses to it."""
        self.store(self.register().seen_as(U16), *self.place(counters))

    def indices(self):
        return self.do("shift_right", self.register().seen_as(U32), 24, self.every)

    def gather(self, counters):
        self.do("gather", self.tile(self.random.choice("ab")), self.indices(), self.mask(), to=self.target())

    def scatter(self, counters):
        self.do("scatter", self.tile(self.random.choice("ab")), self.register(), self.indices(), self.mask())
