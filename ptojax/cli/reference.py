"""What the records say, as data and as text. `ptojax isa` prints it, and docs/reference.md is made from it."""

import json
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

from ptojax.cli.common import print_table, unknown
from ptojax.errors import PtoError, dims, listing
from ptojax.isa import vf
from ptojax.isa.checks import IMPLIED, rules_of
from ptojax.isa.forms import parameters, spelling
from ptojax.isa.operands import TileRef
from ptojax.isa.pure import pure_signature
from ptojax.isa.record import Basis, Instruction, Operand, Operands, Pipe, Signature
from ptojax.isa.tile import FAMILIES, FORMS, MULTI_CARD, refuse_if_multi_card
from ptojax.kernels.examples import example, form_name, signatures_of
from ptojax.numerics.dtypes import ALL, DType, type_group
from ptojax.targets import LOCATIONS, TARGETS, Target

_WIDTH = 116
_GROUPS = ("all", "numbers", "floats", "ints", "longs", "fp8", "fp4")
_KINDS = {"window": "global", "mask": "mask", "image": "ConvTile"}
_HEAD = """\
# Instruction reference

`ptojax isa --markdown > docs/reference.md` makes this page from the instructions' records; do not edit it.
[Instructions](instructions.md) says how to read it. `ptojax isa NAME` prints one entry.
A rule or a note that names no basis rests on the vendor's source.
"""


def type_names(dtypes: Iterable[DType]) -> str:
    """As in `floats i16 i32`."""
    rest, groups = set(dtypes), {}
    for group in _GROUPS:
        if rest >= set(members := type_group(group)):
            rest -= set(members)
            groups[members[0]] = group
    return " ".join(groups.get(dtype, dtype.name) for dtype in ALL if dtype in rest or dtype in groups)


def compact(signatures: Sequence[Signature]) -> str:
    """As in `f32 : floats; i32 : i32`, where each entry stands for every combination of its parts."""
    entries = [tuple(frozenset([dtype]) for dtype in signature) for signature in signatures]
    for position in reversed(range(len(entries[0]))):
        merged: dict[Any, frozenset[DType]] = defaultdict(frozenset)
        for entry in entries:
            merged[entry[:position], entry[position + 1 :]] |= entry[position]
        entries = [(*before, dtypes, *after) for (before, after), dtypes in merged.items()]
    return "; ".join(" : ".join(map(type_names, entry)) for entry in entries)


def support(name: str, target: Target) -> str | None:
    """The types that the first letter of any form can have, `yes` if none is listed, or None."""
    forms = [op for op in FORMS[name] if op.is_on(target)]
    if not any(op.types and op.letters for op in forms):
        return "yes" if forms else None
    return type_names(signature[0] for op in forms for signature in signatures_of(op, target))


def describe(op: Instruction, targets: Sequence[Target] = TARGETS) -> dict[str, Any]:
    having = [target for target in targets if op.is_on(target)]
    is_typed = op.types is not None and bool(op.letters)
    return {
        "form": form_name(op),
        "summary": op.summary,
        "kernel": spelling(op),
        "function": f"{op.name.lower()}{pure_signature(op)}" if op.meaning else None,
        "targets": [target.name for target in having],
        "operands": [_operand(operand) for operand in parameters(op)],
        "pipes": [pipe.name for pipe in _pipes(op, targets)],
        "staged_on": [target.name for target in having if target in op.stages],
        "letters": list(op.letters) if is_typed else [],
        "types": {str(t): [list(map(str, x)) for x in signatures_of(op, t)] for t in having if is_typed},
        "scratch": {target.name: text for target in having if (text := _scratch(op, target))},
        "rules": [
            {"name": rule.name, "text": rule.text, "targets": names, "severity": rule.severity, "basis": rule.basis}
            | {
                "sources": rule.source.split(),
                "only_in_check": rule.is_for_check,
                "in_assembly": not rule.spares_assembly,
            }
            for rule in rules_of(op)
            if (names := [target.name for target in having if target in rule.targets])
        ],
        "notes": [note._asdict() for note in op.notes],
    }


def _operand(operand: Operand) -> dict[str, Any]:
    is_tile, is_choice = operand.is_place and operand.kind != "window", not isinstance(operand.kind, str)
    return {
        "name": operand.name,
        "role": operand.role,
        "kind": "choice" if is_choice else operand.kind,
        "choices": [member.value for member in operand.kind] if is_choice else [],
        "type": operand.type and str(operand.type),
        "sizes": [f"{'~' * size.is_loose}{size}" for size in operand.extent or () if operand.is_place],
        "memories": list(operand.spaces) if is_tile else [],
        "layouts": list(operand.layouts) if is_tile else [],
    }


def _a_use(op: Instruction, target: Target) -> Operands:
    return example(op, target, signatures_of(op, target)[0]).recorded()


def _pipes(op: Instruction, targets: Sequence[Target]) -> list[Pipe]:
    """Where the pipe depends on the operands, it is found by trying each memory and each choice that they can name."""
    if isinstance(op.pipe, Pipe):
        return [op.pipe]
    operands = _a_use(op, next(filter(op.is_on, TARGETS)))

    def choices(operand: Operand, given: Any) -> Iterable[Any]:
        if not isinstance(given, TileRef):
            return operand.kind if isinstance(operand.kind, type) else [given]  # type: ignore[return-value]
        return [given._replace(memory=given.memory._replace(space=space)) for space in operand.spaces or LOCATIONS]

    uses = (op.pack(*chosen) for chosen in product(*map(choices, op.operands, operands)))
    found = {op.pipe_of(use, target) for use in filter(op.applies, uses) for target in filter(op.is_on, targets)}
    return [pipe for pipe in Pipe if pipe in found]


def _scratch(op: Instruction, target: Target) -> str:
    sample = next(_scratch_samples(op, target), "") if op.scratch.get(target) else ""
    facts = [f"uses tmp{sample}"] if target in op.scratch else []
    if spoiled := op.spoils.get(target):
        facts.append(f"overwrites {listing(spoiled, 'and')}")
    if borrowing := op.borrows.get(target):
        facts.append(f"may overwrite {borrowing.space} memory from byte {borrowing.start:#x} on")
    return " and ".join(facts)


def _scratch_samples(op: Instruction, target: Target) -> Iterator[str]:
    """The need is a function, so it is shown by an example. Some instructions have none for short rows."""
    needs, name = op.scratch[target], op.typed[0].name
    assert needs
    for signature in signatures_of(op, target):
        with suppress(PtoError):
            short = example(op, target, signature).recorded()
            long = getattr(short, name)._replace(shape=(16, 512), valid=(13, 500))
            for operands in (short, short._replace(**{name: long})):
                (rows, width), first = needs(operands), getattr(operands, name)
                size = f"{width} bytes" if rows == 1 else f"{rows} rows of {width} bytes"
                if rows * width:
                    yield f" ({size} for a {dims(first.valid)} {first.dtype} {name})"


def _operand_text(operand: Mapping[str, Any]) -> str:
    if operand["role"] == "attribute":
        return ", ".join(operand["choices"]) or str(operand["kind"])
    kind, is_tile = operand["kind"], operand["kind"] in ("tile", "mask")
    sizes = " x ".join(f"({size})" if " " in size else size for size in operand["sizes"] if kind != "image")
    memories = " or ".join(operand["memories"]) or ("any memory" if is_tile else "")
    parts = (
        "read and written" if operand["role"] == "inout" else "",
        "" if kind == "tile" else _KINDS.get(kind, kind),
        operand["type"],
        sizes,
        memories,
        " or ".join(operand["layouts"]) if is_tile else "",
    )
    return ", ".join(filter(None, parts))


def _grouped(texts: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Keys that have the same text, together."""
    for text in dict.fromkeys(texts.values()):
        yield ", ".join(key for key in texts if texts[key] == text), text


def operand_lines(op: Instruction) -> Iterator[tuple[str, str]]:
    return _grouped({operand.name: _operand_text(_operand(operand)) for operand in parameters(op)})


def facts(op: Instruction, targets: Sequence[Target] = TARGETS) -> Iterator[tuple[str, str]]:
    """Labelled lines: the pipe, types, scratch and notes, and the rules that the operands do not imply."""
    form = describe(op, targets)
    yield "Pipe", listing(form["pipes"]) + (", as the target and the operands decide" if len(form["pipes"]) > 1 else "")
    if form["staged_on"]:
        yield f"Stages on {', '.join(form['staged_on'])}", "It may also use other pipes, and flags of its own."
    if form["letters"]:
        types = {str(t): compact(signatures_of(op, t)) for t in targets if op.is_on(t)}
        yield from ((f"{' : '.join(form['letters'])} on {names}", text) for names, text in _grouped(types))
    if missing := [target for target in targets if not op.is_on(target)]:
        yield "Not on", listing(missing)
    yield from ((f"Scratch on {names}", text) for names, text in _grouped(form["scratch"]))
    for rule in (rule for rule in form["rules"] if rule["text"] != IMPLIED.get(rule["name"])):
        where = rule["targets"] if rule["targets"] != form["targets"] else []
        remarks = [*where, *["a warning"] * (rule["severity"] == "warning"), *["only in check"] * rule["only_in_check"]]
        remarks += [*["not in assembly"] * (not rule["in_assembly"]), rule["basis"], *rule["sources"]]
        yield f"Rule {rule['name']} ({', '.join(remarks)})", rule["text"]
    yield from ((f"Note ({note['basis']})", note["text"]) for note in form["notes"])


def _known(given: str) -> str:
    names = {name.upper(): name for name in FORMS}
    if given.upper() in names:
        return names[given.upper()]
    refuse_if_multi_card(given.upper())
    if (operation := given.lower().removeprefix("vf.")) in vf.__all__:
        raise PtoError(
            f"{operation} is a register operation, not a tile instruction; see help(ptojax.isa.vf.{operation})"
        )
    raise unknown("instruction", given.upper(), names, "see 'ptojax isa'")


def print_support(targets: Sequence[Target], as_json: bool) -> None:
    matrix = {name: {target.name: support(name, target) for target in targets} for name in sorted(FORMS)}
    if as_json:
        print(json.dumps({"instructions": matrix, "unsupported": MULTI_CARD}))
        return
    rows = [[name, *(types or "-" for types in row.values())] for name, row in matrix.items()]
    print_table(["instruction", *map(str, targets)], rows, text_columns=1 + len(targets))
    print("\nnumbers: floats (f16 bf16 f32), ints (8 to 32 bits) and longs (64). 'ptojax isa NAME' has the details.")
    print(f"Not supported, as they need several cards: {listing(MULTI_CARD, 'and')}.")


def print_instruction(given: str, targets: Sequence[Target], as_json: bool) -> None:
    name = _known(given)
    forms = [describe(op, targets) for op in FORMS[name]]
    if as_json:
        print(json.dumps({"name": name, "forms": forms}))
        return
    entries = []
    for op, form in zip(FORMS[name], forms, strict=True):
        function = [("Function", f"ptojax.isa.{form['function']}")] if form["function"] else []
        labelled = [("Kernel", form["kernel"]), *function, *operand_lines(op), *facts(op, targets)]
        lines = [f"{form['form']}: {form['summary']}", *(f"  {label}: {text}" for label, text in labelled)]
        entries.append("\n".join(textwrap.fill(line, _WIDTH, subsequent_indent=" " * 6) for line in lines))
    print(*entries, sep="\n\n")


def markdown() -> str:
    rows = [[f"[{name}](#{name.lower()})", *(support(name, t) or "-" for t in TARGETS)] for name in sorted(FORMS)]
    lines = [_HEAD, "## Support\n", "The types are those of an instruction's first letter, in any of its forms.\n"]
    lines += _table(["Instruction", *map(str, TARGETS)], rows)
    lines += ["## Rules that follow from an entry\n", *_table(["Rule", "Requirement"], map(list, IMPLIED.items()))]
    for family, forms in FAMILIES.items():
        lines += [f"## {family}\n", *_family(forms)]
    return "\n".join(lines)


def _table(headings: list[str], rows: Iterable[list[str]]) -> list[str]:
    return [*(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows)), ""]


def _family(forms: Sequence[Instruction]) -> Iterator[str]:
    """Forms that differ only in what they compute share an entry, and a long rule is spelled out once."""
    entries, first_with = defaultdict(list), dict[tuple[str, str], str]()
    for op in forms:
        entries[tuple(operand_lines(op)), tuple(facts(op))].append(op)
    for (operands, lines), ops in entries.items():
        anchors = "".join(f'<a id="{op.name.lower()}"></a>' for op in ops if op is FORMS[op.name][0])
        yield f"### {anchors}{', '.join(map(form_name, ops))}\n"
        for op in ops:
            function = f" or `isa.{op.name.lower()}{pure_signature(op)}`" if op.meaning else ""
            yield f"`{spelling(op)}`{function}: {_escaped(op.summary)}\n"
        if operands:
            yield "- " + "; ".join(f"**{names}:** {_escaped(text)}" for names, text in operands)
        repeats = defaultdict(list)
        for label, text in lines:
            owner = first_with.setdefault((label, text), form_name(ops[0]))
            if label.startswith("Rule ") and owner != form_name(ops[0]) and len(text) > 60:
                repeats[owner].append(label.split()[1])
            else:
                short = label.replace(f" ({Basis.SOURCE})", "").replace(f", {Basis.SOURCE}", "")
                yield f"- **{short}:** {_escaped(text)}"
        yield from (f"- **Rules as for {owner}:** {', '.join(names)}" for owner, names in repeats.items())
        yield ""


def _escaped(text: str) -> str:
    """Outside code, `~`, `*` and `<` would be taken as markup."""
    return re.sub(r"(`[^`]*`)|(~|\*(?! )|<(?! ))", lambda found: found[1] or f"\\{found[2]}", text)
