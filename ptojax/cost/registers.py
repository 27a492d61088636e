"""The vector unit of A5, which runs loops over registers out of order.

A function takes its start-up, the latency of its longest chain of results, and then as long as its busiest port.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import NamedTuple

from ptojax.cost.constants import CONSTANTS
from ptojax.cost.inputs import CostInputs, data_operands
from ptojax.cost.work import Count, Work, either, spend
from ptojax.isa.regions import Pair, ceil_div
from ptojax.isa.vf.control_flow import follow
from ptojax.isa.vf.integers import on_host
from ptojax.isa.vf.ops.arithmetic import VDIV
from ptojax.isa.vf.program import Block, Loop, Program, Statement, walk
from ptojax.isa.vf.record import Mask, RegInstr, Register
from ptojax.targets import A5, REGISTER_BYTES

_LATENCIES = {
    **dict.fromkeys(("simple", "binary"), "simple_latency"),
    **dict.fromkeys(("function", "divide"), "function_latency"),
    **dict.fromkeys(("other", "scalar", "unary", "compare", "select"), "other_latency"),
    **{kind: f"{kind}_latency" for kind in ("multiply", "convert", "reduce")},
}
"""By a register instruction's cost class, or an operation of a tile instruction's recipe."""
Chain = tuple[str, ...]
"""The latencies of results that wait for each other."""


class Ports(NamedTuple):
    """What keeps each port busy."""

    load: Work = Work()
    store: Work = Work()
    alu: Work = Work()
    function: Work = Work()

    def plus(self, other: "Ports", times: Count = 1) -> "Ports":
        return Ports(*(ours + theirs.times(times) for ours, theirs in zip(self, other, strict=True)))


class Body(NamedTuple):
    """One trip of a loop."""

    ports: Ports
    chain: Chain

    @property
    def loads(self) -> Count:
        return self.ports.load.bounds[0].get("load_issue", 0)


_WITHOUT_LATENCY = {
    "load": Ports(load=spend(load_issue=1)),
    "store": Ports(store=spend(store_issue=1)),
    "gather": Ports(load=spend(gather_register=1)),
    "scatter": Ports(store=spend(gather_register=1)),
    "none": Ports(),
}
"""The other cost classes. The wait for memory is part of a function's start-up."""


def _call(chain: Chain, ports: Ports, entries: Count, nested_loads: Count, carried: Iterable[Work] = ()) -> Work:
    issued = spend(loop_entry=entries) + (ports.load | ports.store | ports.alu)
    busiest = Work(tuple(terms for work in (issued, ports.function, *carried) for terms in work.bounds))
    return (spend(vf_start=1) + _waited(chain) + busiest) | spend(nested_start=1, nested_load=nested_loads)


def _waited(chain: Chain) -> Work:
    return spend(**Counter(chain))


def _operation(kind: str, bits: int) -> Ports:
    if kind in _WITHOUT_LATENCY:
        return _WITHOUT_LATENCY[kind]
    if kind in ("divide", "function"):
        return Ports(function=spend(function_issue=32 / bits, wide_issue=bits == 64))
    if kind == "reduce":
        return Ports(alu=spend(reduce_issue=1, wide_issue=bits == 64))
    return Ports(alu=spend(wide_issue=1) if bits == 64 else spend(alu_issue=1))


def _precisely(divides: bool, bits: int) -> Work:
    return spend(**{f"precise_divide_{bits}" if divides and bits in (16, 32) else "precise_function": 1})


# Tile instructions


class Trip(NamedTuple):
    """Of a lowering's loop over the columns."""

    body: Body
    bits: int
    """Of the lanes of which one register holds as many as a trip takes columns."""
    joins_rows: bool


def trip_of(program: Program, sizes: tuple[int, ...], shape: Pair) -> Trip:
    """`program` walks a dense tile of `shape`."""
    rows = next(x for x in reversed(program.body) if isinstance(x, Loop))
    (columns,) = (x for x in rows.body if isinstance(x, Loop))
    integers = dict(zip(program.sizes, sizes, strict=True))
    row_count, trips = (on_host(loop.bounds[1], integers) for loop in (rows, columns))
    body = body_of(replace(program, body=tuple(_unrolled(columns.body, integers))))
    return Trip(body, 8 * REGISTER_BYTES * row_count * trips // prod(shape), row_count == 1)


def _unrolled(block: Block, integers: dict[str, int]) -> Iterator[Statement]:
    for statement in block:
        if isinstance(statement, Loop):
            yield from statement.body * len(range(*(on_host(bound, integers) for bound in statement.bounds)))
        else:
            yield statement


def has_its_own_rates(use: CostInputs) -> bool:
    """Whether constants were fitted to the instruction as a whole. Its parts would match the measurements worse."""
    _, operations, bits = use.recipe
    return use.is_precise or operations == ("convert",) or (operations == ("select",) and bits <= 32)


def loop_work(use: CostInputs, body: Body, bits: int) -> Work:
    """`body` for each register of the valid region. Dense rows run on as one."""
    rows, per_row = _trips(use, bits)
    trips, is_nested = rows * per_row, (rows > 1) * (per_row > 1)
    return _call(body.chain, Ports().plus(body.ports, trips), rows * is_nested, body.loads * trips * is_nested)


def _trips(use: CostInputs, bits: int) -> tuple[Count, Count]:
    rows, cols = either(use.is_dense, 1, use.rows), either(use.is_dense, use.rows * use.cols, use.cols)
    return rows, ceil_div(cols, 8 * REGISTER_BYTES // bits)


def vector_work(use: CostInputs) -> Work:
    """Of a tile instruction that is not priced by its parts."""
    way, operations, bits = use.recipe
    if operations == ("convert",):
        return _conversion(use, bits)
    if operations == ("select",):
        return _selection(use)
    sources = sum(x.is_read and x.name not in use.absent for x in data_operands(use.op))
    body = _body(sources, operations, bits)
    if use.is_precise:
        body = Body(body.ports._replace(function=_precisely(operations == ("divide",), bits)), ())
    if way in ("lanes", "copy"):
        return loop_work(use, body, bits)
    by_row = use._replace(is_dense=False)
    per_row = _trips(by_row, bits)[1]
    match way:
        case "broadcast" | "repeated_row" | "by_row":  # the row or column is loaded once, outside the inner loop
            return loop_work(by_row, Body(body.ports._replace(load=spend(load_issue=1)), body.chain), bits)
        case "row_reduce":
            return loop_work(by_row, body, bits) + spend(reduce_latency=1, reduce_issue=use.rows)
        case "column_reduce":  # each row waits for the last
            return loop_work(by_row, body, bits) | spend(vf_start=1) + _waited(body.chain).times(use.rows)
    return spend(vf_start=1, **{f"{way}_register": use.rows * per_row})


def _body(sources: int, operations: tuple[str, ...], bits: int) -> Body:
    ports = Ports(spend(load_issue=sources), spend(store_issue=1), spend(alu_issue=1))  # the last makes the mask
    for kind in operations:
        ports = ports.plus(_operation(kind, bits))
    return Body(ports, tuple(_LATENCIES[kind] for kind in operations))


def _conversion(use: CostInputs, bits: int) -> Work:
    start, growth = spend(vf_start=1, convert_latency=1), use.dst_dtype.bits / use.dtype.bits
    rows, per_row = _trips(use, bits)
    if growth >= 4:
        rows, steps = _trips(use, 8 if use.dtype.bits == 4 else bits)
        return (start + spend(widen_issue=rows * steps)) | spend(widen_least=1)
    if growth <= 1 / 4:  # where rows have gaps, each step waits for the last one's bytes to land
        steps, has_gaps = _trips(use, 16)[1], rows > 1
        is_nested = has_gaps * (steps > 1)
        unhindered = either(has_gaps, rows, per_row) * (1 - is_nested)
        return start + spend(narrow_issue=unhindered) + spend(narrow_row=1, narrow_nested=steps).times(rows * is_nested)
    if growth < 1:  # a trip narrows two registers, so such rows need no inner loop
        is_pair = per_row == 2
        use = use._replace(
            cols=either(is_pair * (rows > 1), 16 * REGISTER_BYTES // bits, use.cols),
            is_dense=either(is_pair * (rows > 1), 1, use.is_dense),
        )
    return loop_work(use, _body(1, ("convert",), bits), bits)


def _selection(use: CostInputs) -> Work:
    rows, per_row = _trips(use, use.dtype.bits)
    is_nested = (rows > 1) * (per_row > 1) * (use.dtype.bits >= 32)
    return spend(vf_start=1) + spend(select_issue=1 - is_nested, select_nested=is_nested).times(rows * per_row)


# Vector functions


def body_of(program: Program) -> Body:
    """As if each instruction ran once."""
    return Body(_ports(program.instructions), _longest(_chains(program.body, {})))


@lru_cache(maxsize=4096)
def function_work(program: Program, sizes: tuple[int, ...]) -> Work:
    blocks: dict[int, Block] = {}
    # For each block: its trips, those inside nested loops, and those after the first of each entry.
    times, nested_times, returns = Counter[int](), Counter[int](), Counter[int]()
    inner_entries = 0

    def count(block: Block, trips: int, depth: int) -> None:
        nonlocal inner_entries
        blocks[key := id(block)] = block
        times[key] += trips
        if depth + (trips > 1) > 1:
            nested_times[key] += trips
        if trips > 1:
            returns[key] += trips - 1
            inner_entries += depth > 0

    follow(program.body, dict(zip(program.sizes, sizes, strict=True)), on_block=count)
    ports, nested_loads = Ports(), 0
    for key, block in blocks.items():
        once = Body(_ports(x for x in block if isinstance(x, RegInstr)), ())
        ports = ports.plus(once.ports, times[key])
        nested_loads += once.loads * nested_times[key]
    carried = [_waited(chain).times(returns[key]) for key in returns if (chain := _carried(blocks[key]))]
    return _call(body_of(program).chain, ports, inner_entries, nested_loads, carried)


def _ports(instrs: Iterable[RegInstr]) -> Ports:
    total = Ports()
    for instr in instrs:
        bits = next((x.dtype.bits for x in instr.arguments if isinstance(x, Register)), 32)
        if "precision" in dict(instr.function.keywords):
            total = total.plus(Ports(function=_precisely(instr.op is VDIV, bits)))
        else:
            total = total.plus(_operation(instr.op.cost_class, bits))
    return total


def _longest(chains: Iterable[Chain]) -> Chain:
    """By the starting values, so that the choice of chain does not depend on a chip."""
    return max(chains, key=lambda chain: sum(CONSTANTS[A5][name].start for name in chain), default=())


def _chains(block: Block, ready: dict[str, Chain]) -> list[Chain]:
    """The longest chain behind each instruction in one pass through `block`. `ready` follows each register's latest."""
    chains = []
    for instr in (x for x in walk(block) if isinstance(x, RegInstr)):
        chain = _longest(ready.get(x.name, ()) for x in instr.arguments if isinstance(x, Register | Mask))
        if instr.op.cost_class not in _WITHOUT_LATENCY and any(isinstance(x, Register) for x in instr.arguments):
            chain = (*chain, _LATENCIES[instr.op.cost_class])
        ready |= {x.name: chain for x in instr.results if isinstance(x, Register | Mask)}
        chains.append(chain)
    return chains


def _carried(body: Block) -> Chain:
    """What each trip adds to a chain that runs through all the trips, as an accumulator's does."""
    ready: dict[str, Chain] = {}
    _, second, third = (_chains(body, ready) for _ in range(3))
    return _longest(
        tuple((Counter(now) - Counter(before)).elements()) for before, now in zip(second, third, strict=True)
    )
