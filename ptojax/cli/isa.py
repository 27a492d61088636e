"""Show which tile instructions each target has, or all about one of them."""

import argparse
import json
import textwrap
from collections.abc import Sequence

from ptojax.cli.common import print_table, unknown
from ptojax.errors import PtoError, listing
from ptojax.targets import TARGETS, Target, find_target

_WIDTH = 116


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="an instruction, in any letter case (default: all)")
    parser.add_argument("--target", metavar="T", help=f"{listing(TARGETS)} (default: all of them)")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON object in place of the text")
    form.add_argument("--markdown", action="store_true", help="print the whole reference page")


def run(options: argparse.Namespace) -> int:
    targets = TARGETS if options.target is None else (find_target(options.target),)
    if options.markdown:
        if options.name is not None or options.target is not None:
            raise PtoError("--markdown prints the whole page, so it takes no NAME and no --target")
        from ptojax.cli.reference import markdown

        print(markdown(), end="")
    elif options.name is None:
        _print_support(targets, options.json)
    else:
        _print_instruction(_known(options.name), targets, options.json)
    return 0


def _known(given: str) -> str:
    from ptojax.isa import vf
    from ptojax.isa.tile import FORMS, refusing

    names = {name.upper(): name for name in FORMS}
    if given.upper() in names:
        return names[given.upper()]
    if refuse := refusing(given.upper()):
        refuse()
    if (operation := given.lower().removeprefix("vf.")) in vf.__all__:
        raise PtoError(
            f"{operation} is a register operation, not a tile instruction; see help(ptojax.isa.vf.{operation})"
        )
    raise unknown("instruction", given.upper(), names, "see 'ptojax isa'")


def _print_support(targets: Sequence[Target], as_json: bool) -> None:
    from ptojax.cli.reference import support
    from ptojax.isa.tile import FORMS, MULTI_CARD

    matrix = {name: {target.name: support(name, target) for target in targets} for name in sorted(FORMS)}
    if as_json:
        print(json.dumps({"instructions": matrix, "unsupported": MULTI_CARD}))
        return
    rows = [[name, *(types or "-" for types in row.values())] for name, row in matrix.items()]
    print_table(["instruction", *map(str, targets)], rows, text_columns=1 + len(targets))
    print("\nnumbers: floats (f16 bf16 f32), ints (8 to 32 bits) and longs (64). 'ptojax isa NAME' has the details.")
    print(f"Not supported, as they need several cards: {listing(MULTI_CARD, 'and')}.")


def _print_instruction(name: str, targets: Sequence[Target], as_json: bool) -> None:
    from ptojax.cli.reference import describe, facts, operand_lines
    from ptojax.isa.tile import FORMS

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
