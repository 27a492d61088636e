"""Applies an instruction's rules: those it lists, and those that follow from its operands."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from ptojax.errors import Kind, dims, listing
from ptojax.isa.effects import scratch_region
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.overlaps import in_borrowed_memory, shifted_overlap
from ptojax.isa.record import Basis, Instruction, Operand, Operands, Rule, measure
from ptojax.isa.sizes import WHOLE
from ptojax.numerics.dtypes import DType, mismatch_hint
from ptojax.targets import BLOCK_BYTES, CHIPS, TARGETS, Target

IMPLIED = {
    "target": "The target has the instruction.",
    "element-type": "The operands' types are among those listed.",
    "inside": "Windows, sub-views and valid regions stay inside what they are part of.",
    "location": "Tiles are in the memories listed.",
    "layout": "Tiles have the layouts listed.",
    "valid-shape": "Valid shapes agree with the sizes listed.",
    "fits": "Sizes marked ~ fit the tile's shape.",
    "scratch-size": "tmp is large enough, or it is placed and the bytes that it lacks belong to no other operand.",
    "scratch-overrun": "A placed tmp is large enough. Otherwise the chip overwrites the bytes that follow it.",
    "block-start": "A slice of a tile starts at a multiple of 32 bytes.",
    "in-place-only": "A result shares no byte with another, and lies on a source exactly or not at all.",
    "borrowed": "No placed operand lies in the memory that the instruction uses without naming it.",
}
_OVERREAD_ADVICE = "; if the excess is never used, give --allow-overread or .on(allow_overread=True)"


def broken_rules(
    op: Instruction, operands: Operands, target: Target, on_arrays: bool = False, for_check: bool = False
) -> Iterator[tuple[Rule, str]]:
    """Among those that recording applies or, `for_check`, among the rest."""
    is_refused = False
    for rule in _rules_on(op, target, for_check):
        try:
            fault = rule.broken(operands, target) if rule.on_arrays or not on_arrays else None
        except (ArithmeticError, LookupError, ValueError):
            if not is_refused:  # a rule may take for granted that those before it hold
                raise
            continue
        if fault:
            is_refused |= rule.severity == "error"
            yield rule, f"{op} on {target}: {fault} [rule {rule.name}]"
            if rule.name == "target":
                return


@cache
def _rules_on(op: Instruction, target: Target, for_check: bool) -> tuple[Rule, ...]:
    return tuple(rule for rule in rules_of(op) if target in rule.targets and rule.is_for_check is for_check)


@cache
def rules_of(op: Instruction) -> tuple[Rule, ...]:
    """All of them, in the order in which they are applied."""
    return (*_implied_rules(op), *op.rules)


def _implied_rules(op: Instruction) -> Iterator[Rule]:
    tiles = [operand for operand in op.operands if operand.is_place and operand.kind != "window"]
    sizes = [size for _, extent in op.shaped for size in extent if size is not WHOLE]
    strict = [size for size in sizes if not size.is_loose]
    has, lacks = (tuple(target for target in TARGETS if op.is_on(target) is wanted) for wanted in (True, False))
    measured = tuple(target for target, needs in op.scratch.items() if needs)

    def implied(name: str, broken: Callable[..., str | None], kind: Kind = "constraint", **more: Any) -> Rule:
        return Rule(name, kind, IMPLIED[name], partial(broken, op), more.pop("targets", has), **more)

    if lacks:
        yield implied("target", _is_missing, targets=lacks, on_arrays=True)
    if op.types and op.typed:
        yield implied("element-type", _bad_type, on_arrays=True)
    if any(operand.is_place for operand in op.operands):
        yield implied("inside", _leaves_its_owner, "out-of-bounds", basis=Basis.CHOICE)
    if any(operand.spaces and operand.role != "tmp" for operand in tiles):
        yield implied("location", _misplaced)
    if any(operand.layouts for operand in tiles):
        yield implied("layout", _bad_layout)
    if len(strict) > len({size.text for size in strict if size.names}):
        yield implied("valid-shape", _bad_valid_shape, on_arrays=True)
    if any(size.is_loose for operand in tiles for size in operand.extent or ()):
        yield implied("fits", _too_small, "out-of-bounds", basis=Basis.CHOICE)
    if measured:
        yield implied("scratch-size", _little_scratch, "scratch", targets=measured)
        yield implied("scratch-overrun", _overrun, "scratch", targets=measured, severity="warning", basis=Basis.TEST)
    chips = tuple(filter(op.is_on, CHIPS))
    if op.cost_class in ("vector", "transfer") and any(operand.type for operand in tiles) and op.name.isupper():
        yield implied("block-start", _starts_within_a_block, "alignment", targets=chips, is_for_check=True)
    if op.results and not op.binds and sum(operand.role != "tmp" for operand in tiles) > 1:
        yield implied("in-place-only", shifted_overlap, "overlap", targets=chips, is_for_check=True)
    if op.borrows:
        yield implied("borrowed", in_borrowed_memory, "overlap", targets=tuple(op.borrows), is_for_check=True)


def _is_missing(op: Instruction, o: Operands, target: Target) -> str | None:
    others = listing((other for other in TARGETS if op.is_on(other)), "and")
    return f"the vendor has no implementation of this form for {target}, only for {others}"


def _bad_type(op: Instruction, o: Operands, target: Target) -> str | None:
    assert op.types
    given: dict[str, tuple[str, DType]] = {}
    for operand in op.typed:
        if (x := getattr(o, operand.name)) is None or isinstance(x, Window):
            continue
        if isinstance(operand.type, DType):
            if x.dtype is not operand.type:
                return f"{operand.name} must be {operand.type}, not {x.dtype}{mismatch_hint(operand.type, x.dtype)}"
        elif (first := given.setdefault(str(operand.type), (operand.name, x.dtype)))[1] is not x.dtype:
            return _differ(operand.name, x.dtype, *first)
    for operand in op.typed:
        # An array of bytes may hold any of the types that NumPy lacks.
        if isinstance(x := getattr(o, operand.name), Window):
            first = given.setdefault(str(operand.type), (operand.name, x.dtype))
            if first[1].numpy != x.dtype.numpy:
                return _differ(operand.name, x.dtype, *first)
    return _unlisted(op, target, tuple(map(given.get, op.letters)))


def _differ(name: str, dtype: DType, other_name: str, other: DType) -> str:
    return f"{name} is {dtype} but {other_name} is {other}; they must have one type{mismatch_hint(other, dtype)}"


@cache
def _unlisted(op: Instruction, target: Target, given: tuple[tuple[str, DType] | None, ...]) -> str | None:
    assert op.types
    signatures, earlier = op.types[target], list[str]()
    for position, known in enumerate(given):
        if known:
            name, dtype = known
            allowed = dict.fromkeys(signature[position] for signature in signatures)
            if dtype not in allowed:
                return f"{name} must be {listing(allowed)}{' and'.join(earlier)}, not {dtype}"
            signatures = tuple(signature for signature in signatures if signature[position] is dtype)
            earlier.append(f"{'' if earlier else ' where'} {name} is {dtype}")
    return None


def _tiles(op: Instruction, o: Operands, target: Target) -> Iterator[tuple[Operand, TileRef]]:
    for operand, given in zip(op.operands, o, strict=True):
        if isinstance(given, TileRef) and operand.is_place and (operand.role != "tmp" or target in op.scratch):
            yield operand, given


def _misplaced(op: Instruction, o: Operands, target: Target) -> str | None:
    for operand, tile in _tiles(op, o, target):
        if operand.spaces and tile.memory.space not in operand.spaces:
            return f"{operand.name} must be in {listing(operand.spaces)} memory, not {tile.memory.space}"
    return None


def _bad_layout(op: Instruction, o: Operands, target: Target) -> str | None:
    for operand, tile in _tiles(op, o, target):
        is_in_place = not operand.spaces or tile.memory.space in operand.spaces  # a layout may follow from the memory
        if is_in_place and operand.layouts and tile.layout not in operand.layouts:
            return f"the layout of {operand.name} must be {listing(operand.layouts)}, not {tile.layout}"
    return None


def _bad_valid_shape(op: Instruction, o: Operands, target: Target) -> str | None:
    known, first_name = op.sizes(o), None
    for name, extent in op.shaped:
        if (place := getattr(o, name)) is None:
            continue
        wanted = tuple(
            have if size.is_loose or size is WHOLE else size.of(known)
            for size, have in zip(extent, place.valid, strict=True)
        )
        first_name = first_name or name
        if wanted != place.valid:
            valid = f"the valid shape of {name} is {dims(place.valid)}"
            if first_name != name and extent == op.operand[first_name].extent:
                return f"{valid}; it must equal that of {first_name}, {dims(wanted)}"
            return f"{valid}; it must be {extent[0]} by {extent[1]}, here {dims(wanted)}"
    return None


def _starts_within_a_block(op: Instruction, o: Operands, target: Target) -> str | None:
    for operand, tile in _tiles(op, o, target):
        if tile.start % BLOCK_BYTES and tile.memory.space == "vec" and all(tile.valid):
            fault = f"{operand.name} starts {tile.start % BLOCK_BYTES} bytes into a block, so the chip faults or hangs"
            return f"{fault}; slice at a multiple of {BLOCK_BYTES} bytes"
    return None


def _too_small(op: Instruction, o: Operands, target: Target) -> str | None:
    known = op.sizes(o)
    for operand, tile in _tiles(op, o, target):
        if operand.extent and (operand.extent[0].is_loose or operand.extent[1].is_loose):
            rows, columns = measure(operand.extent, tile, known)
            if operand.kind == "mask":
                if rows > tile.shape[0] or columns > tile.pitch:
                    have = dims((tile.shape[0], tile.pitch))
                    return f"{operand.name} has {have} bytes; the mask needs {dims((rows, columns))}"
            elif operand.is_dense(o):
                if rows * columns > tile.shape[0] * tile.shape[1]:
                    return f"{operand.name} is {dims(tile.shape)}, too small for {rows * columns} elements"
            elif rows > tile.shape[0] or columns > tile.shape[1]:
                return f"{operand.name} is {dims(tile.shape)}, smaller than the {dims((rows, columns))} that are used"
    return None


def _little_scratch(op: Instruction, o: Operands, target: Target) -> str | None:
    fault = _shortfall(op, o, target)
    return fault if fault and not _may_run_on(op, o, target) else None


def _overrun(op: Instruction, o: Operands, target: Target) -> str | None:
    fault = _shortfall(op, o, target)
    return f"{fault}, so the chip overwrites what follows it" if fault and _may_run_on(op, o, target) else None


def _may_run_on(op: Instruction, o: Operands, target: Target) -> bool:
    """Nothing stops a chip at the end of tmp, and the vendor's hardware tests rely on that."""
    used, tile = scratch_region(op, o, target), o.tmp
    assert used
    rows, width = used.valid
    if tile.memory.is_private or (rows > 1 and (tile.layout != "row_major" or tile.pitch < width)):
        return False
    if target.capacity and used.end > target.capacity[tile.memory.space]:
        return False
    others = (x for name, x in op.places(o, target) if name != "tmp" and isinstance(x, TileRef))
    return not any(x.region().overlaps(used) for x in others)


def _shortfall(op: Instruction, o: Operands, target: Target) -> str | None:
    needs = op.scratch[target]
    assert needs
    if o.tmp is None:
        return None
    (rows, width), tile = needs(o), o.tmp
    have = f"tmp is {dims(tile.shape)} {tile.dtype}"
    if rows == 1 and tile.size < width:
        return f"{have}, {tile.size} bytes; it needs {width}"
    if rows > 1 and (tile.layout != "row_major" or tile.shape[0] < rows or tile.pitch < width):
        needed = dims((rows, width // tile.dtype.size))
        return f"{have}, {tile.size} bytes; it must be row-major and at least {needed}, {rows * width} bytes"
    return None


def _outgrows(tile: TileRef) -> bool:
    return all(tile.valid) and not tile.holds(tile.valid)


def _leaves_its_owner(op: Instruction, o: Operands, target: Target) -> str | None:
    for name, place in op.places(o, target):
        if isinstance(place, Window):
            if outside := place.outside or place.overrun:
                may_be_allowed = op.name == "TLOAD" and not o.format and place.is_past_the_end
                return f"{name} lies outside its tensor: {outside}{_OVERREAD_ADVICE * may_be_allowed}"
        elif _outgrows(place) and name != "tmp" and op.cost_class != "none" and not op.binds:
            return f"the valid shape of {name}, {dims(place.valid)}, does not fit in its shape, {dims(place.shape)}"
        elif place.parent_end is not None and (excess := place.footprint.end - place.parent_end) > 0:
            return f"the valid region of {name}, a sub-view, ends {excess} bytes outside its parent"
    return None
