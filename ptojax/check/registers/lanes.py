"""For each register instruction, which bytes of its operands each byte of its results is made of."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np

from ptojax.check.registers.tape import CONSTANT, ONE, ZERO, Nodes, Tape
from ptojax.isa.vf.program import Mask, RegInstr, Register
from ptojax.targets import BLOCK_BYTES, REGISTER_BYTES


class Use(NamedTuple):
    tape: Tape
    instr: RegInstr
    options: dict[str, Any]

    def size(self, position: int) -> int:
        """The bytes in a lane of an argument."""
        argument = self.instr.arguments[position]
        return (
            REGISTER_BYTES // (argument.lanes or REGISTER_BYTES) if isinstance(argument, Mask) else argument.dtype.size
        )

    @property
    def result_size(self) -> int:
        result = self.instr.results[0]
        return REGISTER_BYTES // (result.lanes or REGISTER_BYTES) if isinstance(result, Mask) else result.dtype.size


Rule: TypeAlias = Callable[..., Any]
"""Takes a `Use` and each argument's nodes, or a number's value, or None if that is not known. It gives a result's
nodes, or a list for several. For a result in memory it gives a pair: the nodes, and a mask with one for each byte."""
_RULES: dict[str, Rule] = {}


def rule_for(instr: RegInstr) -> Rule:
    return _RULES.get(instr.mnemonic, _lanewise)


def _rule(mnemonics: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(mnemonics.split(), rule))
        return rule

    return register


def filled(node: Any, count: int = REGISTER_BYTES) -> Nodes:
    return np.full(count, node, np.int32)


def _lanes(nodes: Nodes, size: int) -> Nodes:
    return nodes.reshape(-1, size)


def _by_byte(mask: Nodes, size: int) -> Nodes:
    """The first bit of a lane counts for all its bytes."""
    return mask[::size].repeat(size)


def _spaced(lanes: Nodes, step: int, position: int = 0) -> Nodes:
    """Each row at `position` of `step` rows, with zeros between."""
    wide = np.zeros((len(lanes), step, lanes.size // len(lanes)), np.int32)
    wide[:, position] = lanes.reshape(len(lanes), -1)
    return wide.ravel()


def _as_mask(bits: Any) -> Nodes:
    return _spaced(np.asarray(bits, np.int32), REGISTER_BYTES // len(bits))


def _at_the_front(nodes: Nodes) -> Nodes:
    return np.concatenate([nodes, filled(ZERO, REGISTER_BYTES - len(nodes))])


def _lanewise(use: Use, *values: Any) -> list[Nodes]:
    """The last argument is the mask."""
    size, first = use.size(-1), int(use.options.get("merges", False))
    sources = [
        _lanes(nodes, size) if isinstance(argument, Register) else nodes[::size]
        for argument, nodes in zip(use.instr.arguments[first:-1], values[first:], strict=False)
        if isinstance(argument, Register | Mask)
    ]
    mixed, mask = use.tape.any_of(*sources), values[-1]
    return [
        _as_mask(use.tape.where(mask[::size], mixed, ZERO))
        if isinstance(result, Mask)
        else use.tape.where(_by_byte(mask, size), mixed.repeat(size), values[0] if first else ZERO)
        for result in use.instr.results
    ]


@_rule("vci vbr movp")
def _constant(use: Use, *numbers: Any) -> Nodes:
    return filled(CONSTANT)


@_rule("sprclr")
def _nothing(use: Use, *values: Any) -> list[Nodes]:
    return []


@_rule("vsel psel vmov bitcast vldus")
def _selected(use: Use, then: Nodes, *others: Nodes) -> Nodes:
    return use.tape.where(_by_byte(others[1], use.size(2)), then, others[0]) if others else then


@_rule("vdup")
def _duplicated(use: Use, src: Any, mask: Nodes) -> Nodes:
    size, lane = use.size(1), use.options["lane"]
    copies = CONSTANT if lane is None else np.tile(_lanes(src, size)[lane], REGISTER_BYTES // size)
    return use.tape.where(_by_byte(mask, size), copies, ZERO)


@_rule("vcvt vmulscvt vexpdif")
def _converted(use: Use, *values: Any) -> Nodes:
    """Each wide lane pairs with the narrow one at `position` of those that share its bytes."""
    source, target = use.instr.arguments[0].dtype, use.instr.results[0].dtype  # type: ignore[union-attr]
    position, step = use.options["position"], max(source.bits, target.bits) // min(source.bits, target.bits)
    group, mask = step * min(source, target, key=lambda dtype: dtype.bits).size, values[-1]
    sources = [_lanes(nodes, group) for nodes in values[:-1] if isinstance(nodes, np.ndarray)]
    if source.bits >= target.bits:
        lanes = use.tape.where(mask[::group], use.tape.any_of(*sources), ZERO)
        return _spaced(_lanes(lanes.repeat(target.size), target.size), step, position % step)
    first = position * source.size
    mixed = use.tape.any_of(*(lanes[:, first : first + source.size] for lanes in sources))
    return use.tape.where(mask[first if use.size(-1) < group else 0 :: group], mixed, ZERO).repeat(group)


@_rule("vintlv vdintlv pintlv pdintlv")
def _woven(use: Use, a: Nodes, b: Nodes) -> list[Nodes]:
    halves = np.stack([a, b]).reshape(2, use.options["count"], -1)
    if use.options["apart"]:
        return [np.concatenate(halves)[which::2].ravel() for which in (0, 1)]
    return list(halves.transpose(1, 0, 2).reshape(2, -1))


@_rule("vpack ppack")
def _packed(use: Use, src: Nodes) -> Nodes:
    packed = _at_the_front(_lanes(src, use.size(0))[::2].ravel())
    return np.roll(packed, REGISTER_BYTES // 2) if use.options["is_upper"] else packed


@_rule("vunpack punpack")
def _unpacked(use: Use, src: Nodes) -> Nodes:
    half, size = src.reshape(2, -1)[int(use.options["is_upper"])], use.size(0)
    return _as_mask(half) if use.instr.mnemonic == "punpack" else use.tape.any_of(_lanes(half, size)).repeat(2 * size)


def _active(use: Use, src: Nodes, mask: Nodes, size: int) -> Nodes:
    return use.tape.where(_by_byte(mask, size), src, ZERO)


@_rule("vcadd vcmax vcmin vcgadd vcgmax vcgmin vcpadd")
def _reduced(use: Use, src: Nodes, mask: Nodes) -> Nodes:
    size, groups = use.size(1), use.options["groups"]
    has_index = groups == 1 and "is_max" in use.options
    totals = use.tape.any_of(_active(use, src, mask, size).reshape(groups, -1))
    return _at_the_front(totals.repeat(2 * size if has_index else size))


@_rule("chistv2 dhistv2")
def _counted(use: Use, counts: Nodes, src: Nodes, mask: Nodes) -> Nodes:
    return use.tape.any_of(counts, filled(use.tape.any_of(_active(use, src, mask, 1)[None])[0]))


@_rule("vsqz")
def _squeezed(use: Use, src: Nodes, mask: Nodes, *special: Nodes) -> list[Nodes]:
    """Its count, in the AR register, is not followed."""
    active = _by_byte(mask, use.size(1))
    if active.max() <= ONE:
        return [_at_the_front(src[active == ONE])]
    return [filled(use.tape.any_of(use.tape.where(active, src, ZERO)[None])[0])]


@_rule("vusqz")
def _ranked(use: Use, mask: Nodes) -> Nodes:
    bits = mask[:: use.size(0)]
    return use.tape.any_of(np.tril(np.tile(bits, (len(bits), 1)), -1)).repeat(use.size(0))


# Masks.


@_rule("pset")
def _pattern(use: Use) -> Nodes:
    with jax.ensure_compile_time_eval():
        return _as_mask(use.instr.function(flush=False))


@_rule("plt")
def _first_lanes(use: Use, count: int | None) -> Nodes:
    total = use.options["total"]
    return _as_mask(filled(CONSTANT, total) if count is None else np.arange(total) < count % 2**32)


@_rule("pand por pxor pnot pmov")
def _logical(use: Use, a: Nodes, *others: Nodes) -> Nodes:
    where, b, name = use.tape.where, others[0], use.instr.mnemonic
    if name == "pxor":
        return where(others[-1], where(a, where(b, ZERO, ONE), b), ZERO)
    # Where both are data, each surely counts, so the second is among the mask's parents too.
    both = np.where((a > ONE) & (b > ONE), use.tape.any_of(a, b), a) if len(others) > 1 else a
    sides: dict[str, Any] = {"pand": (b, ZERO), "por": (ONE, b), "pnot": (ZERO, ONE), "pmov": (ONE, ZERO)}
    return where(others[-1], where(both, *sides[name]), ZERO)


@_rule("movvp")
def _bits_of_register(use: Use, src: Nodes) -> Nodes:
    first, size = use.options["first"], use.options["size"]
    return use.tape.any_of(src).repeat(8)[first : first + REGISTER_BYTES // size].repeat(size)


@_rule("plds")
def _mask_loaded(use: Use, packed: Nodes) -> Nodes:
    bits = use.tape.any_of(packed).repeat(8)
    return bits.repeat(2) if len(bits) < REGISTER_BYTES else bits[:: len(bits) // REGISTER_BYTES]


@_rule("psts pstu")
def _mask_stored(use: Use, mask: Nodes) -> tuple[Nodes, Nodes]:
    """A byte that holds both good and spoilt bits counts as good."""
    bits = _lanes(mask[:: use.size(0)], 8)
    packed = use.tape.every_of(np.where(bits > CONSTANT, bits, bits.max(axis=1, keepdims=True)))
    return packed, filled(ONE, len(packed))


# Memory.


@_rule("vlds")
def _loaded(use: Use, window: Nodes) -> Nodes | list[Nodes]:
    elements, dist = _lanes(window, use.size(0)), use.options["dist"]
    if dist in ("DINTLV", "DS"):
        return [elements[which::2].ravel() for which in range(len(use.instr.results))]
    copies = REGISTER_BYTES // len(window)
    if dist.startswith("UNPK"):
        return _spaced(elements, copies)
    return np.tile(window, copies) if dist == "BLK" else elements.repeat(copies, axis=0).ravel()


def _active_blocks(use: Use, mask: Nodes) -> Nodes:
    """A block counts if any of its bits is set."""
    bits = _lanes(mask, BLOCK_BYTES)
    return np.where((bits == ONE).any(axis=1), ONE, bits.max(axis=1)).repeat(BLOCK_BYTES)


@_rule("vsldb")
def _blocks_loaded(use: Use, *values: Nodes) -> Nodes:
    return use.tape.where(_active_blocks(use, values[-1]), np.concatenate(values[:-1]), ZERO)


@_rule("vsstb")
def _blocks_stored(use: Use, src: Nodes, mask: Nodes) -> list[tuple[Nodes, Nodes]]:
    return list(zip(_lanes(src, BLOCK_BYTES), _lanes(_active_blocks(use, mask), BLOCK_BYTES), strict=True))


@_rule("vsts")
def _stored(use: Use, src: Nodes, *others: Nodes) -> tuple[Nodes, Nodes]:
    size = use.result_size
    if "step" in use.options:
        return _lanes(src, size)[:: use.options["step"]].ravel(), others[0][:: use.size(1)].repeat(size)
    stored = np.hstack([_lanes(src, size), _lanes(others[0], size)]).ravel() if others else src[:size]
    return stored, filled(ONE, len(stored))


@_rule("vstus")
def _leading_stored(use: Use, src: Nodes, count: int | None) -> tuple[Nodes, Nodes]:
    return src, filled(CONSTANT) if count is None else (np.arange(len(src)) < count * use.size(0)).astype(np.int32)


def _looked_up(use: Use, table: Nodes, indices: Nodes) -> Nodes:
    """`indices` has a row for each lane."""
    entry = use.tape.every_of(table[None])[0] if len(table) else CONSTANT
    return use.tape.any_of(indices, filled(entry, len(indices))).repeat(REGISTER_BYTES // len(indices))


@_rule("vselr")
def _from_register(use: Use, src: Nodes, indices: Nodes) -> Nodes:
    return _looked_up(use, src, _lanes(indices, use.size(1)))


@_rule("vgather2 vgatherb")
def _gathered(use: Use, table: Nodes, indices: Nodes, mask: Nodes) -> Nodes:
    count = REGISTER_BYTES // (BLOCK_BYTES if use.instr.mnemonic == "vgatherb" else use.size(2))
    taken = _looked_up(use, table, _lanes(indices, use.size(1))[:count])
    return use.tape.where(_by_byte(mask, use.size(2)), taken, ZERO)


@_rule("vscatter")
def _scattered(use: Use, src: Nodes, indices: Nodes, mask: Nodes) -> tuple[Nodes, Nodes]:
    """Any byte of the table may get any active lane."""
    size = use.size(2)
    lanes = use.tape.any_of(_lanes(src, size)[:, : use.size(0)], _lanes(indices, use.size(1))[: REGISTER_BYTES // size])
    return use.tape.any_of(use.tape.where(mask[::size], lanes, ZERO)[None]), filled(CONSTANT, 1)


@_rule("vstur")
def _appended(use: Use, src: Nodes, special: Nodes) -> tuple[Nodes, Nodes]:
    return use.tape.any_of(src[None]), filled(CONSTANT, 1)
