"""A vector function as VPTO: a function that holds one scope, and a call of it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from ptojax.isa.record import Operands
from ptojax.isa.vf.builder import UNDEFINED
from ptojax.isa.vf.integers import variables_of
from ptojax.isa.vf.ops.casts import BITCAST
from ptojax.isa.vf.program import Assign, Block, Branch, Loop, Program, walk
from ptojax.isa.vf.record import Mask, Number, RegInstr, Register
from ptojax.isa.vf.vpto import SPELLINGS
from ptojax.isa.vf.vpto.spelling import Address, Indexed, Placeholder, Typed, values_of
from ptojax.numerics.dtypes import DType
from ptojax.trace.printing.register_values import INDEX, Region, Value, Variable, type_of
from ptojax.trace.printing.spelling import TYPE_NAMES, attribute_text, identifier
from ptojax.trace.printing.values import Scope


def call_statement(o: Operands, scope: Scope, attributes: str) -> str:
    names, tile_types = scope.names, tuple(tile.dtype for tile in o.tiles)
    parameters, body = _function(o.program, tile_types, tuple(scalar.dtype for scalar in o.scalars))
    name = names.function("vf", f"({', '.join(map(str, parameters))})", body)
    arguments = [scope.address(tile, parameter.type) for tile, parameter in zip(o.tiles, parameters, strict=False)]
    arguments += [*(names.numbers(scalar)[0] for scalar in o.scalars), *map(names.integer, o.sizes)]
    return f"func.call {name}({', '.join(arguments)}){attributes} : ({_types(parameters)}) -> ()"


@lru_cache(maxsize=256)
def _function(
    program: Program, tile_types: tuple[DType, ...], scalar_types: tuple[DType, ...]
) -> tuple[tuple[Value, ...], tuple[str, ...]]:
    """Its parameters, and the lines of its body."""
    region = Region()
    for tile, dtype in zip(program.tiles, tile_types, strict=True):
        region.tiles[tile] = Value(region.names.fresh(identifier(tile)), type_of(Address(tile, dtype)))
    for name, dtype in zip(program.scalars, scalar_types, strict=True):
        region.held[name] = region.new("scalar", TYPE_NAMES[dtype])
    region.held.update({name: region.new(name) for name in program.sizes})
    parameters = (*region.tiles.values(), *region.held.values())
    _block(region, program.body, set())
    return parameters, ("pto.vecscope {", *_indented([*region.names.definitions, *region.lines]), "}", "return")


def _indented(lines: Sequence[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def _names(values: Sequence[Value]) -> str:
    return ", ".join(value.name for value in values)


def _types(values: Sequence[Value]) -> str:
    return ", ".join(value.type for value in values)


def _assigning(results: Sequence[Value]) -> str:
    return f"{_names(results)} = " * bool(results)


# Loops and branches, which must list the variables that they change


def _block(region: Region, block: Block, wanted: set[str]) -> None:
    """`wanted` holds the variables that may be read behind it."""
    behind: dict[int, set[str]] = {}
    _read_first(block, wanted, behind)
    for position, statement in enumerate(block):
        if isinstance(statement, Loop):
            _loop(region, statement, behind[position])
        elif isinstance(statement, Branch):
            _branch(region, statement, behind[position])
        elif isinstance(statement, Assign):
            region.held[statement.name] = Value(region.integer(statement.value), INDEX)
        else:
            _instruction(region, statement)


def _read_first(block: Block, wanted: set[str], behind: dict[int, set[str]] | None = None) -> set[str]:
    """The variables that are live where `block` starts. `behind` gets those behind each of its loops and branches."""
    live = set(wanted)
    for position, statement in reversed(list(enumerate(block))):
        if isinstance(statement, Loop | Branch) and behind is not None:
            behind[position] = set(live)
        if isinstance(statement, Loop):
            live.update(_read_first(statement.body, set()) - {statement.counter}, *map(variables_of, statement.bounds))
        elif isinstance(statement, Branch):
            live = _read_first(statement.then, live) | _read_first(statement.otherwise, live)
            live |= variables_of(statement.condition)
        elif isinstance(statement, Assign):
            live.discard(statement.name)
            live |= variables_of(statement.value)
        else:
            live.difference_update(x.name for x in statement.results if isinstance(x, Register | Mask))
            live.update(x.name for x in statement.arguments if isinstance(x, Register | Mask))
            live.update(*(variables_of(x.value) for x in statement.arguments if isinstance(x, Number)))
            live.update(*(variables_of(place.offset) for place in statement.accesses))
    return live


def _changed(statement: Loop | Branch, wanted: set[str]) -> dict[str, Variable]:
    changed: dict[str, Variable] = {}
    for inner in walk((statement,)):
        if isinstance(inner, RegInstr):
            changed |= {x.name: x for x in inner.results if isinstance(x, Register | Mask)}
        elif not isinstance(inner, Branch):
            name = inner.name if isinstance(inner, Assign) else inner.counter
            changed[name] = name
    return {name: variable for name, variable in changed.items() if name in wanted}


def _body(inner: Region, block: Block, wanted: set[str], passed: dict[str, Variable]) -> list[str]:
    _block(inner, block, wanted)
    if values := [inner.value(variable) for variable in passed.values()]:
        inner.lines.append(f"scf.yield {_names(values)} : {_types(values)}")
    return list(_indented(inner.lines))


def _loop(region: Region, loop: Loop, wanted: set[str]) -> None:
    wanted = wanted | (_read_first(loop.body, set()) - {loop.counter})
    carried, (start, stop, step) = _changed(loop, wanted), map(region.integer, loop.bounds)
    firsts, inner = [region.value(variable) for variable in carried.values()], Region(region)
    parameters, counter = [inner.new(variable) for variable in carried.values()], inner.new(loop.counter)
    inner.held.update({**dict(zip(carried, parameters, strict=True)), loop.counter: counter})
    head = f"scf.for {counter.name} = {start} to {stop} step {step}"
    if carried:
        pairs = (f"{parameter.name} = {first.name}" for parameter, first in zip(parameters, firsts, strict=True))
        head += f" iter_args({', '.join(pairs)}) -> ({_types(parameters)})"
    body = _body(inner, loop.body, wanted, carried)
    region.lines += [f"{_assigning(_results(region, carried))}{head} {{", *body, "}"]


def _branch(region: Region, branch: Branch, wanted: set[str]) -> None:
    passed, head = _changed(branch, wanted), f"scf.if {region.truth(branch.condition)}"
    then, otherwise = (_body(Region(region), block, wanted, passed) for block in (branch.then, branch.otherwise))
    if results := _results(region, passed):
        head = f"{_assigning(results)}{head} -> ({_types(results)})"
    region.lines += [f"{head} {{", *then, *["} else {"] * bool(otherwise), *otherwise, "}"]


def _results(region: Region, variables: dict[str, Variable]) -> list[Value]:
    results = {name: region.new(variable) for name, variable in variables.items()}
    region.held.update(results)
    return list(results.values())


# Instructions


def _instruction(region: Region, instr: RegInstr) -> None:
    registers = [x for x in instr.results if isinstance(x, Register | Mask)]
    if instr.op is BITCAST:  # a copy needs no statement, where values never change
        region.held[registers[0].name] = region.latest(*values_of(instr))
        return
    if instr.op is UNDEFINED:
        region.held[registers[0].name] = region.undefined(type_of(registers[0]))
        return
    statement = SPELLINGS.writers[instr.mnemonic](instr)
    operands = [_operand(region, operand) for operand in statement.operands]
    words = [f"pto.{statement.name}", _names(operands)]
    words += [f"into({region.value(statement.into).name})"] if statement.into else []
    words += [attribute_text(statement.attributes)] if statement.attributes else []
    results = [_result(region, x) for x in (registers if statement.results is None else statement.results)]
    types = " -> ".join(filter(None, (_types([x for x in operands if x.type]), _types(results))))
    region.lines.append(_assigning(results) + " ".join(filter(None, [*words, types and f": {types}"])))


def _operand(region: Region, operand: Any) -> Value:
    """With no type, where the syntax states none."""
    match operand:
        case Register() | Mask():
            return region.value(operand)
        case Number(value, dtype):
            held = region.held.get(value.op)
            return held if held and held.type != INDEX else region.scalar(value, TYPE_NAMES[dtype])
        case Address():
            return region.pointer(operand)
        case Indexed(address, kind):
            pointer, count = region.indexed(address)
            offset = region.scalar(count, kind or INDEX)
            return Value(f"{pointer.name}[{offset.name}]", ", ".join(filter(None, (pointer.type, kind))))
        case Typed(value, kind):
            return region.scalar(value, kind or INDEX)._replace(type=kind or "")
        case Placeholder():
            return region.undefined(_type_for(operand))
    return Value(attribute_text(operand), "")


def _result(region: Region, result: Register | Mask | Placeholder) -> Value:
    if isinstance(result, Placeholder):
        return Value(region.names.fresh("unused"), _type_for(result))
    region.held[result.name] = region.new(result)
    return region.held[result.name]


def _type_for(placeholder: Placeholder) -> str:
    return placeholder.kind if isinstance(placeholder.kind, str) else type_of(placeholder.kind)
