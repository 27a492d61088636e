"""A trace as PTO assembly that parses back to a kernel with the same results, findings and cost."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from math import inf
from operator import itemgetter

from ptojax.isa.operands import Window
from ptojax.isa.record import Pipe
from ptojax.isa.tile.queues import SIGNALLING
from ptojax.isa.tile.sync import MUTEX
from ptojax.numerics.host import as_choice
from ptojax.trace.cores import CoreId
from ptojax.trace.printing.spelling import (
    AS_RECORDED,
    ASSEMBLED,
    AUTO_SYNC,
    FORM_NAMES,
    LENIENT,
    TYPE_NAMES,
    attribute_text,
    identifier,
)
from ptojax.trace.printing.statements import statements
from ptojax.trace.printing.values import Names, Scope
from ptojax.trace.recording import Recording
from ptojax.trace.table import Instr


def assembly(trace: Recording, form: str) -> str:
    as_choice("form", form, *FORM_NAMES)
    names = Names(trace.parameters)
    body = list(_body(trace, names, form))
    settings: dict[str, object] = {"pto.target_arch": trace.target.name, AS_RECORDED: True}
    if trace.blocks > 1:
        settings["ptojax.cores"] = trace.blocks
    if trace.core_kind:
        settings["pto.kernel_kind"] = trace.core_kind
    if trace.is_synchronised_by_toolchain:
        settings[AUTO_SYNC] = True
    if trace.is_assembled:
        settings[ASSEMBLED] = True
    if trace.excuses_placing and any(finding.kind == "capacity" for finding in trace.findings):
        settings[LENIENT] = True
    if trace.flushes_subnormals:
        settings["ptojax.subnormals"] = "flush"
    parameters = [_parameter(names.parameters[name], given) for name, given in trace.parameters.items()]
    lines = [
        f"// {identifier(trace.name)}{trace.title.removeprefix(trace.name)}",
        *(f"// {str(finding).splitlines()[0]}" for finding in trace.findings),
        f"module attributes {attribute_text(settings)} {{",
        f"  func.func @{identifier(trace.name)}({', '.join(parameters + names.traced)}) {{",
        *(f"    {line}" for line in (*names.definitions, *body, "return")),
        "  }",
        *(f"  {line}" for line in names.functions()),
        "}",
    ]
    return "\n".join(lines)


def _parameter(name: str, given: Window | float) -> str:
    """A number has done its work by now. It stays, so that the kernel's arguments still fit."""
    if isinstance(given, Window):
        return f"{name}: !pto.ptr<{TYPE_NAMES[given.dtype]}>"
    return f"{name}: {'index' if isinstance(given, int) else 'f32'} {attribute_text({'ptojax.fixed': given})}"


def _body(trace: Recording, names: Names, form: str) -> Iterator[str]:
    streams: defaultdict[int, list[Instr]] = defaultdict(list)
    for instr in _in_order(trace):
        streams[instr.core].append(instr._replace(operands=instr.stated) if instr.stated else instr)
    for core, core_id in enumerate(trace.core_ids):
        if streams[core] or (core_id.kind and not core_id.block):  # having both sections is what makes a function mixed
            lines = list(statements(streams[core], Scope(names, trace.core_ids, core, form)))
            for opening in _guards(core_id, trace.blocks > 1, names):
                lines = [f"{opening} {{", *(f"  {line}" for line in lines), "}"]
            yield from lines


def _in_order(trace: Recording) -> list[Instr]:
    """As they run, but none passes one whose place in the program matters to other pipes than its own."""
    times = {event: time for time, event in enumerate(trace.instrs.events)}
    stretches = Counter[int]()

    def place(instr: Instr) -> tuple[int, float]:
        is_fixed = instr.pipe in (Pipe.S, Pipe.ALL) or instr.op in (*MUTEX, *SIGNALLING)
        stretches[instr.core] += 2 * is_fixed
        return stretches[instr.core] - is_fixed, times.get(instr.event, inf)

    return [instr for _, instr in sorted(((place(x), x) for x in trace.instrs.table.program()), key=itemgetter(0))]


def _guards(core_id: CoreId, has_several_blocks: bool, names: Names) -> Iterator[str]:
    """The regions that only `core_id` enters, innermost first."""

    def only(what: str, number: int) -> str:
        index = names.defined(f"pto.get_{what}_idx", what)
        test = f"arith.cmpi eq, {index}, {names.integer(number, 'i64')} : i64"
        return f"scf.if {names.defined(test, f'is_{what}_{number}')}"

    if core_id.kind == "vector":
        yield only("subblock", core_id.sub_block)
    if has_several_blocks:
        yield only("block", core_id.block)
    if core_id.kind:
        yield f"pto.section.{core_id.kind}"
