"""Reads the text of a tile instruction against its records: which form it is, and which item is which operand."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

from ptojax.errors import PtoError, listing
from ptojax.frontends.asm.tree import Item, Op, Word, as_pad
from ptojax.isa.forms import read_attribute, spelling
from ptojax.isa.messages import SHOW_TILE, SHOW_WINDOW
from ptojax.isa.record import REQUIRED, Instruction, Operand
from ptojax.isa.tile import FORMS
from ptojax.isa.tile.memory import DUMP, PRELOAD
from ptojax.isa.tile.queues import SIGNALLING
from ptojax.isa.tile.raw import RAW
from ptojax.isa.tile.scalars import FLUSH_CACHE, SET_VALUE
from ptojax.trace.printing.spelling import (
    ATTRIBUTES,
    DEFAULTS,
    ENUM_ALIASES,
    in_text_order,
    is_written_as_operand,
    mnemonic,
)

_ALSO = {
    "tmov": ("TMOV_FP",),
    "textract": ("TEXTRACT_FP",),
    "tinsert": ("TINSERT_FP",),
    "tstore": ("TSTORE_FP",),
    "tfillpad": ("TFILLPAD_EXPAND",),
}
"""Instructions that the assembler has since merged into another."""
_SUFFIXES = ("mx.acc", "mx.bias", "m2l", "m2r", "m2b", "m2s", "a2v", "a2m", "v2v", "s2d", "row", "elem", "mx")
_KEYS = {key: name for name, (key, _) in ATTRIBUTES.items()} | {"isMSB": "hist_byte", "scatterOob": "oob"}
_KEYS |= {"scatterAtomicOp": "atomic", "preQuantScalar": "pre_quant"}
_KEYS |= {"upperOrLower": "upper", "isUpperOrLower": "upper"}
_HINTS = ("layout", "scatterConflict", "tinsertMode", "src1Col", "src0eqdst", "highPrecision", "candidates")
"""Attributes that change how a chip goes about an instruction, but not its result."""
_ORDERING = ("event", "waits", "accPhase", "stPhase")


@lru_cache(maxsize=4096)
def forms_of(name: str) -> tuple[Instruction, ...]:
    """Empty if `name` is no tile instruction."""
    known = {mnemonic(forms[0]): forms for forms in FORMS.values()} | {
        mnemonic(op): (op,) for op in (*SIGNALLING, SET_VALUE, FLUSH_CACHE, *RAW, PRELOAD, DUMP)
    }
    known["show"] = SHOW_TILE, SHOW_WINDOW
    stems = [name.removesuffix(f".{suffix}") + ".mx" * suffix.startswith("mx.") for suffix in _SUFFIXES]
    for stem in (name, name.replace("_", "."), name.replace(".", "_"), name.removesuffix("idx"), *stems):
        if stem in known:
            return (*known[stem], *(op for other in _ALSO.get(stem, ()) for op in FORMS[other]))
    return ()


class Match(NamedTuple):
    op: Instruction
    items: dict[str, Any]
    """By operand name. A result that the statement makes is its name."""
    attributes: dict[str, Any]


def matches(op: Op, sorts: dict[Item, str]) -> list[Match]:
    """The ways to take `op`, likeliest first. `sorts` says of each item whether it is a tile, window or value."""
    forms, found, errors = forms_of(op.name), list[Match](), list[PtoError]()
    words = [item for item in (*op.operands, *op.groups.get("ins", ())) if isinstance(item, Word)]
    for form in forms:
        try:
            attributes = _attributes(op, form, words)
        except PtoError as error:
            errors.append(error)
            continue
        found += [Match(form, items, attributes) for items in _assignments(op, form, sorts, attributes, words)]
    if found:
        order = [sorts[item] == "value" for item in _inputs(op)]
        return sorted(found, key=lambda match: (ours := _order_of(match)) != order[len(order) - len(ours) :])
    if len(errors) == len(forms):
        raise errors[0]
    raise PtoError(f"the operands of {op.name} do not fit {listing(map(spelling, forms))}")


def _inputs(op: Op) -> list[Item]:
    return [item for item in (*op.operands, *op.groups.get("ins", ())) if not isinstance(item, Word)]


def _order_of(match: Match) -> list[bool]:
    """Where its numbers stand among its inputs, which tells scalar over tile from tile over scalar."""
    return [not x.is_place for x in in_text_order(match.op) if x.name in match.items and not x.is_written]


def _attributes(op: Op, form: Instruction, words: Sequence[Word]) -> dict[str, Any]:
    stated = {key: value for key, value in op.attributes.items() if key not in _HINTS + _ORDERING and "." not in key}
    if axes := [word for word in words if word in ("row", "col")]:
        stated["axis"] = axes[0]
    stated |= {"coalesce": Word(op.name.rpartition(".")[2])} if op.name.endswith((".row", ".elem")) else {}
    if (mode := stated.pop("accToVecMode", "single_mode_vec0")) != "single_mode_vec0":
        raise PtoError(f"accToVecMode {mode} is not supported; pass the tile through a queue")
    for word in words:
        if word not in ("row", "col", "no_tmp"):
            raise PtoError(f"{op.name} does not take {word!r}")
    attributes = {}
    for key, value in stated.items():
        operand = form.operand.get(_KEYS.get(key, key))
        if operand is None or operand.role == "state" or operand.is_place:
            raise PtoError(f"{op.name} has no attribute {key}")
        attributes[operand.name] = _attribute(
            form, operand, int(value) if key == "isMSB" and value in (0, 1) else value
        )
    return attributes


def _attribute(form: Instruction, operand: Operand, value: Any) -> Any:
    if operand.kind == "program":
        if not isinstance(value, list) or not all(isinstance(signal, str) for signal in value):
            raise PtoError(f"{operand.name} must be a list of strings")
        return tuple(value)
    if operand.role != "attribute":
        return value
    if operand.kind == "pad":
        value = as_pad(value)
    if operand.name == "precision" and value == "intrinsic":  # the later assembler's word for the default
        value = "DEFAULT"
    if isinstance(value, Word):
        value = ENUM_ALIASES.get(value.lower(), value)
    if isinstance(value, str) and not isinstance(operand.kind, str):
        spelled = (value.lower(), f"cast_{value.lower()}")
        value = next((x for x in operand.kind if x.name.lower() in spelled), None if value == "DEFAULT" else value)
    return read_attribute(operand, value, form.name)


def _assignments(
    op: Op, form: Instruction, sorts: dict[Item, str], attributes: dict[str, Any], words: Sequence[Word]
) -> Iterator[dict[str, Any]]:
    named = {_KEYS.get(key, key): items[0] for key, items in op.groups.items() if key not in ("ins", "outs") and items}
    if not named.keys() <= form.operand.keys():
        return
    operands = [x for x in in_text_order(form) if x.name not in named and x.name not in attributes]
    results = [x for x in operands if x.is_written]
    numbers = [x for x in operands if not x.is_place and is_written_as_operand(x)]
    scratch = [x for x in operands if x.role == "tmp" and "no_tmp" not in words]
    for outs, ins in _splits(op, results, sorts):
        places, values = [x for x in ins if sorts[x] != "value"], [x for x in ins if sorts[x] == "value"]
        sources, scalars = [x for x in operands if x.is_place and x.role == "in"], numbers
        if any(x.kind == "scalar or tile" for x in numbers) and not values:
            sources, scalars = [*sources, *numbers], []
        for written in _choices([*results, *scratch], outs, sorts):
            for read in _choices([*sources, *(x for x in scratch if x.name not in written)], places, sorts):
                for given in _numbers(scalars, values):
                    items = named | written | read | given
                    missing = [x for x in form.attributes if x.default is REQUIRED and x.role == "attribute"]
                    if all(x.name in items or x.name in attributes or x.name in DEFAULTS for x in missing):
                        yield items


def _splits(op: Op, results: list[Operand], sorts: dict[Item, str]) -> Iterator[tuple[list[Any], list[Item]]]:
    """The outputs and the inputs."""
    items = _inputs(op)
    if outs := op.groups.get("outs") or op.results:
        yield list(outs), items
    elif results and results[0].kind == "window":
        windows = [item for item in items if sorts[item] == "window"][:1]
        yield windows, [item for item in items if item not in windows]
    else:  # the destination comes first
        yield from ((items[:count], items[count:]) for count in range(len(results), -1, -1))


def _choices(operands: list[Operand], items: Sequence[Any], sorts: dict[Item, str]) -> Iterator[dict[str, Any]]:
    """Any scratch may be left out. Choices with scratch come first."""
    for chosen in reversed(list(combinations(operands, len(items)))):
        is_whole = all(x in chosen or x.role == "tmp" or x.default is not REQUIRED for x in operands)
        is_gapless = not any(x.name == "src3" for x in chosen) or any(x.name == "src2" for x in chosen)
        kinds = (
            (sorts.get(item, "tile") == "window") == (x.kind == "window") and sorts.get(item) != "value"
            for x, item in zip(chosen, items, strict=True)
        )
        if is_whole and is_gapless and all(kinds):
            yield {x.name: item for x, item in zip(chosen, items, strict=True)}


def _numbers(operands: list[Operand], values: list[Item]) -> Iterator[dict[str, Any]]:
    if [x.kind for x in operands] == ["words", "words"] and len(values) == 6:
        yield {operands[0].name: values[:2], operands[1].name: values[2:]}
    for chosen in combinations(operands[::-1], len(values)):
        if all(x in chosen or x.default is not REQUIRED for x in operands):
            yield {x.name: item for x, item in zip(chosen[::-1], values, strict=True)}
