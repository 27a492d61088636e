"""Names for a trace's numbers, windows and tiles, and the statements that bring them about."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import isfinite

from ptojax.isa.operands import Scalar, TileRef, Window
from ptojax.isa.regions import GLOBAL, Memory, ceil_div
from ptojax.isa.tile.queues import QUEUE
from ptojax.numerics.dtypes import FLOATS, INTEGERS, U8, UNSIGNED, DType
from ptojax.numerics.host import is_traced, to_numpy
from ptojax.targets import BLOCK_BYTES, FRACTAL_ROWS, LOCATIONS
from ptojax.trace.cores import CoreId
from ptojax.trace.printing.spelling import TYPE_NAMES, attribute_text, identifier, outside_attribute, shaped, tile_type


class Names:
    """Those that the whole function shares. `definitions` stand at its top."""

    def __init__(self, parameters: Mapping[str, Window | float]) -> None:
        self.definitions: list[str] = []
        self.traced: list[str] = []
        """Further parameters, for scalars that JAX is tracing."""
        self._functions: dict[tuple[str, tuple[str, ...]], str] = {}
        self._taken: set[str] = set()
        self._serials: Counter[str] = Counter()
        self._known: dict[object, str] = {}
        self.parameters = {name: self.fresh(identifier(name)) for name in parameters}
        self._types = {name: given.dtype for name, given in parameters.items() if isinstance(given, Window)}

    def fresh(self, stem: str, joint: str = "_") -> str:
        name = f"%{stem}"
        while name in self._taken:
            self._serials[stem] += 1
            name = f"%{stem}{joint}{self._serials[stem]}"
        self._taken.add(name)
        return name

    def defined(self, text: str, stem: str) -> str:
        if text not in self._known:
            self._known[text] = self.fresh(stem)
            self.definitions.append(f"{self._known[text]} = {text}")
        return self._known[text]

    def function(self, stem: str, head: str, body: tuple[str, ...]) -> str:
        """Another function of the module. `head` is what stands between its name and its body."""
        return self._functions.setdefault((head, body), f"@{stem}.{len(self._functions)}")

    def functions(self) -> Iterator[str]:
        for (head, body), name in self._functions.items():
            yield from (f"func.func private {name}{head} {{", *(f"  {line}" for line in body), "}")

    def integer(self, number: int, kind: str = "index") -> str:
        stem = f"c{number}".replace("-", "m") + ("" if kind == "index" else f"_{kind}")
        return self.defined(f"arith.constant {number} : {kind}", stem)

    def integers(self, numbers: Sequence[int]) -> str:
        return f"[{', '.join(map(self.integer, numbers))}]"

    def numbers(self, scalar: Scalar) -> list[str]:
        kind, dtype = TYPE_NAMES[scalar.dtype], scalar.dtype
        if is_traced(scalar.value):
            if id(scalar.value) not in self._known:
                self._known[id(scalar.value)] = self.fresh("traced")
                self.traced.append(f"{self._known[id(scalar.value)]}: {kind}")
            return [self._known[id(scalar.value)]]
        values = to_numpy(scalar.value).reshape(-1)
        if dtype in INTEGERS:
            return [self.integer(int(value), kind) for value in values]
        bits = f"{int(values.view(UNSIGNED[dtype.size].numpy)[0]):#x}"
        if dtype not in FLOATS:
            return [bits]
        number = float(values[0])
        return [self.defined(f"arith.constant {f'{number:#.9g}' if isfinite(number) else bits} : {kind}", "cst")]

    def pointer(self, memory: Memory, dtype: DType) -> str:
        kind, owner = f"!pto.ptr<{TYPE_NAMES[dtype]}>", str(memory.owner)
        if memory.space == QUEUE:
            return self.defined(f"pto.queue_entry {attribute_text({'name': owner, 'size': memory.size})} : {kind}", "q")
        name, own = self.parameters[owner], self._types[owner]
        return (
            name if own is dtype else self.defined(f"pto.castptr {name} : !pto.ptr<{TYPE_NAMES[own]}> -> {kind}", "p")
        )


class Scope:
    """One core's tiles, each as a reader of the text so far would have it. `pending` has to be printed next."""

    def __init__(self, names: Names, core_ids: Sequence[CoreId], core: int, form: str) -> None:
        self.names, self.form, self._core_ids, self._core = names, form, core_ids, core
        self.pending: list[str] = []
        self.resized: set[str] = set()
        """The tiles whose valid shape changes, and so is no part of their type."""
        self.in_use: set[str] = set()
        """The names in the statement that is being printed."""
        self._tiles: dict[str, tuple[str, TileRef]] = {}
        self._owners: dict[Memory, str] = {}
        """For an unplaced tile's memory, a name that stands for all of it."""

    def type_of(self, place: TileRef | Window) -> str:
        if isinstance(place, Window):
            return f"!pto.partition_tensor_view<{shaped(place.shape or (1,), place.dtype)}>"
        return tile_type(place, "tile_buf" if self.form == "dps" else "tile", place.name in self.resized)

    def view(self, window: Window) -> str:
        size, names = window.dtype.size, self.names
        sizes, strides = window.shape or (1,), [stride // size for stride in window.strides] or [1]
        base = names.pointer(window.memory, window.dtype)
        shape, offsets = _within(window.start // size, sizes, strides, window.memory.size // size)
        if not shape:
            base = names.defined(f"pto.addptr {base}, {names.integer(window.start // size)} : {_pointer(window)}", "p")
            shape, offsets = list(sizes), [0] * len(sizes)
        kind = f"!pto.tensor_view<{shaped(['?'] * len(shape), window.dtype)}>"
        layout = f"shape = {names.integers(shape)}, strides = {names.integers(strides)}"
        whole = names.defined(f"pto.make_tensor_view {base}, {layout} : {kind}", f"{base[1:]}_view")
        part = f"offsets = {names.integers(offsets)}, sizes = {names.integers(sizes)}"
        part += f" {attribute_text(outside_attribute(window))}" * bool(window.outside)
        return self._made("part", f"pto.partition_view {whole}, {part} : {kind} -> {self.type_of(window)}")

    def element(self, window: Window) -> tuple[str, str, str]:
        """The pointer or tile that holds it, that one's type, and the position in it."""
        memory, start, dtype = window[:3]
        if memory.space in (GLOBAL, QUEUE):
            return self.names.pointer(memory, dtype), _pointer(window), self.names.integer(start // dtype.size)
        row, known = (1, BLOCK_BYTES // dtype.size), (tile for _, tile in self._tiles.values())
        tile = next(
            (x for x in known if (x.memory, x.dtype) == (memory, dtype) and x.start <= start < x.start + x.size),
            TileRef("block", memory, start - start % BLOCK_BYTES, dtype, row, "row_major", row),
        )
        return self.tile(tile), self.type_of(tile), self.names.integer((start - tile.start) // dtype.size)

    def tile(self, tile: TileRef) -> str:
        name, known = self._tiles.get(tile.name, ("", None))
        if known is None or known._replace(valid=tile.valid) != tile or (known != tile and name in self.in_use):
            name = self._declared(tile)
        elif known.valid != tile.valid:
            rows, columns = map(self.names.integer, tile.valid)
            self.pending.append(f"pto.set_validshape {name}, {rows}, {columns} : {self.type_of(tile)}")
        self._tiles[tile.name] = name, tile
        self.in_use.add(name)
        return name

    def address(self, tile: TileRef, kind: str) -> str:
        """A pointer of this type to its first element."""
        return self._made("p", f"pto.tile_buf_addr {self.tile(tile)} : {self.type_of(tile)} -> {kind}")

    def rebound(self, tile: TileRef) -> str:
        """The first operand of an instruction that points it at the bytes which `tile` has."""
        _, before = self._tiles.get(tile.name, ("", None))
        own = Memory(tile.memory.space, tile.memory.core, f"{tile.name} unbound", tile.size)
        memory, start, end = (before.memory, before.start, before.parent_end) if before else (own, 0, None)
        name = self.tile(tile._replace(memory=memory, start=start, parent_end=end))
        self._tiles[tile.name] = name, tile
        self._owners = {memory: owner for memory, owner in self._owners.items() if owner != name}
        return name

    def result(self, tile: TileRef) -> str:
        """A new value, which takes the place of `tile`."""
        name = self._owners[tile.memory] = self.names.fresh(identifier(tile.name))
        self._tiles[tile.name] = name, tile
        return name

    def has_bytes_of(self, tile: TileRef) -> bool:
        return tile.memory in self._owners

    def _declared(self, tile: TileRef) -> str:
        words, attributes = ["pto.alloc_tile"], dict[str, object]()
        is_owner = tile.memory not in self._owners and is_whole_memory(tile)
        if not is_owner:
            words = ["pto.alias_tile", *([self._owner(tile.memory)] if tile.memory.is_private else [])]
            attributes = {"offset": tile.start} | ({} if tile.parent_end is None else {"end": tile.parent_end})
        if tile.memory.space not in LOCATIONS:
            attributes["space"] = tile.memory.space
        if tile.block not in (0, 2, FRACTAL_ROWS, BLOCK_BYTES // tile.dtype.size):
            attributes["block"] = tile.block
        if tile.name in self.resized:
            rows, columns = map(self.names.integer, tile.valid)
            words.append(f"valid_row = {rows} valid_col = {columns}")
        if tile.image:
            attributes["image"] = tile.image._asdict()
        if tile.memory.core not in (None, self._core) and self._core_ids[tile.memory.core or 0].sub_block:
            attributes["sub_block"] = 1
        words += [attribute_text(attributes)] * bool(attributes)
        name = self._made(identifier(tile.name), f"{' '.join(words)} : {self.type_of(tile)}")
        if is_owner:
            self._owners[tile.memory] = name
        return name

    def _owner(self, memory: Memory) -> str:
        if memory not in self._owners:
            shape = ceil_div(memory.size, BLOCK_BYTES), BLOCK_BYTES
            whole = TileRef("bytes", memory, 0, U8, shape, "row_major", shape)
            self._owners[memory] = self._made("bytes", f"pto.alloc_tile : {self.type_of(whole)}")
        return self._owners[memory]

    def _made(self, stem: str, text: str) -> str:
        name = self.names.fresh(stem)
        self.pending.append(f"{name} = {text}")
        return name


def is_whole_memory(tile: TileRef) -> bool:
    return (tile.start, tile.size, tile.parent_end) == (0, tile.memory.size, None)


def _pointer(window: Window) -> str:
    return f"!pto.ptr<{TYPE_NAMES[window.dtype]}>"


def _within(start: int, sizes: Sequence[int], strides: Sequence[int], total: int) -> tuple[list[int], list[int]]:
    """The shape of a whole tensor's view with these strides, and a window's offsets in it. Empty if there is none."""
    shape, offsets = [1] * len(sizes), [0] * len(sizes)
    for axis in sorted(range(len(sizes)), key=lambda axis: (-strides[axis], -sizes[axis])):
        if strides[axis] > 0:
            shape[axis], total = ceil_div(total, strides[axis]), strides[axis]
            offsets[axis], start = divmod(start, strides[axis])
    fits = all(0 <= first <= most - count for first, count, most in zip(offsets, sizes, shape, strict=True))
    return (shape, offsets) if fits and not start else ([], [])
