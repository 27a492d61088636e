"""Kinds of rule and facts that several families of instructions have in common."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

from ptojax.errors import dims
from ptojax.isa.operands import TileRef
from ptojax.isa.overlaps import lies_exactly_on
from ptojax.isa.record import Operands, Rule, chip_rule
from ptojax.isa.regions import Pair
from ptojax.numerics.dtypes import U32
from ptojax.targets import A5, REGISTER_BYTES, Target

WORD_LANES = REGISTER_BYTES // U32.size
ON_SCALARS = "V>S S S>V"
"""The stages of a loop on the scalar unit. It takes its turn on V, since that is where kernels wait for it."""
FIXED_SCRATCH = 184 << 10
"""Where in vec memory a2a3's code puts what it has no tmp for."""


def given(o: Operands, names: str) -> dict[str, TileRef]:
    """Those of these tiles that the form has and the use passes."""
    return {name: tile for name in names.split() if (tile := getattr(o, name, None)) is not None}


def is_apart(first: TileRef, second: TileRef) -> bool:
    return not first.footprint.overlaps(second.footprint)


def starts_with(first: TileRef, second: TileRef) -> bool:
    return first.memory == second.memory and first.start == second.start


def is_behind(result: TileRef, source: TileRef) -> bool:
    """Whether no row of the one starts after that row of the other, which is row-major."""
    return result.start <= source.start and result.offset_of(1, 0) <= source.pitch


def vec_bytes(target: Target) -> int:
    assert target.capacity
    return target.capacity["vec"]


def trailing(results: str, source: str, others: str = "") -> Callable[[Operands, Target], bool]:
    """For `may_overlap`, where rows are taken in order: results may lie behind `source`, but not on `others`."""

    def is_safe(o: Operands, target: Target) -> bool:
        written, read = given(o, results).values(), getattr(o, source)
        pairs = *combinations(written, 2), *product(written, given(o, others).values())
        return all(is_behind(x, read) or is_apart(x, read) for x in written) and all(is_apart(*pair) for pair in pairs)

    return is_safe


def read_again(
    source: str, text: str, pairs: Callable[[Operands], Iterable[tuple[str, str]]], *targets: Target, **more: Any
) -> Rule:
    """Closes the gap that the rule in-place-only leaves. `pairs` gives each result with a source that it may spoil."""

    @chip_rule("not-in-place", source, *targets, kind="overlap", **more)
    def make(o: Operands, target: Target) -> str | None:
        for result, name in pairs(o):
            if all((read := getattr(o, name)).valid) and lies_exactly_on(getattr(o, result), read):
                fault = f"{result} lies on {name}, so the chip overwrites elements that it has yet to read"
                return f"{fault}; give {result} bytes of its own"
        return None

    return make._replace(text=text)


def not_in_place(
    source: str, results: str, sources: str, *targets: Target, unless: Callable[[Operands], bool] = lambda _: False
) -> Rule:
    """The same for each of some results and each of some sources."""
    names = (" or ".join(x.split()) for x in (results, sources))
    text = "{} does not lie exactly on {}, unless the chip reads all of that first.".format(*names)
    return read_again(
        source, text, lambda o: () if unless(o) else product(given(o, results), given(o, sources)), *targets
    )


def has_elements(name: str, source: str, target: Target) -> Rule:
    @chip_rule("not-empty", source, target)
    def make(o: Operands, target: Target) -> str | None:
        if all(valid := getattr(o, name).valid):
            return None
        return f"the valid shape of {name} is {dims(valid)}, so a debug build stops; skip the instruction"

    return make._replace(text=f"The valid region of {name} is not empty.")


def declared_alike(source: str, *pairs: str) -> Rule:
    """Each pair of names is one template parameter."""

    @chip_rule("same-shape", source)
    def make(o: Operands, target: Target) -> str | None:
        for pair in pairs:
            tiles = {f"{dims(tile.shape)} {tile.layout}": name for name, tile in given(o, pair).items()}
            if len(tiles) > 1:
                fault = " but ".join(f"{name} is {kind}" for kind, name in tiles.items())
                return f"{fault}, which does not compile; declare the two alike"
        return None

    return make._replace(text=" ".join("{} has the shape and layout of {}.".format(*x.split()) for x in pairs))


@dataclass(frozen=True)
class AssertedShapes:
    """Finds a valid shape that only a debug build minds."""

    wanted: Callable[[Operands], Mapping[str, Pair]]

    def __call__(self, o: Operands, target: Target) -> str | None:
        for name, valid in self.wanted(o).items():
            if (have := getattr(o, name).valid) != valid:
                return f"the valid shape of {name} is {dims(have)}, so a debug build stops here; make it {dims(valid)}"
        return None


def valid_shapes(source: str, *targets: Target) -> Callable[[Callable[[Operands], Mapping[str, Pair]]], Rule]:
    """Makes a rule from a function that gives the valid shapes that are asserted, and its docstring."""
    return lambda wanted: chip_rule("valid-shape", source, *targets)(wanted)._replace(broken=AssertedShapes(wanted))


def overruns(source: str, *targets: Target, name: str = "dst") -> Callable[[Callable[[Operands], int]], Rule]:
    """Makes a warning from a function that says how far from its start the chip writes a tile, and its docstring."""

    def make(reach: Callable[[Operands], int]) -> Rule:
        def broken(o: Operands, target: Target) -> str | None:
            if (tile := getattr(o, name)) is None or (excess := reach(o) - tile.size) <= 0:
                return None
            fault = f"the chip writes {excess} bytes past the end of {name}, which is {dims(tile.shape)} {tile.dtype}"
            return f"{fault}; make {name} larger, or keep those bytes free"

        return chip_rule("overrun", source, *targets, kind="out-of-bounds", severity="warning")(reach)._replace(
            broken=broken
        )

    return make


def one_register(name: str, source: str, step: Callable[[Operands], int] = lambda _: 1) -> Rule:
    """`name` is the operand whose valid columns count, and `step` says how many of them take one lane."""

    @chip_rule("long-rows", source, A5)
    def make(o: Operands, target: Target) -> str | None:
        """Of 64-bit elements, the chip takes no more than 64 from a row."""
        columns, most = getattr(o, name).valid[1], WORD_LANES * step(o)
        if o.dst.dtype.size < 8 or columns <= most:
            return None
        fault = f"{name} has {columns} valid columns, but for {o.dst.dtype} the chip stops after {most}"
        return f"{fault}; work on narrower tiles"

    return make


def counts_from_one(source: str, emptied: Callable[[Operands], Any]) -> Rule:
    """`emptied` gives the name of the operand whose valid shape leaves a loop with no trips, if one does."""

    @chip_rule("empty-loop", source, A5)
    def make(o: Operands, target: Target) -> str | None:
        """A loop that handles its last register apart has at least one."""
        if not (name := emptied(o)):
            return None
        fault = f"the valid shape of {name} is {dims(getattr(o, name).valid)}, so a loop of the chip's runs 65535 times"
        return f"{fault} and overwrites other tiles; skip the instruction if the tile is empty"

    return make
