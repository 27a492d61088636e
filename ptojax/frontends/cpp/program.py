"""Launches a built kernel, on the kinds of core that it has work for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

from ptojax.builder.core import Common, CoreBuilder
from ptojax.builder.leniency import Concession
from ptojax.cc.architecture import CoreKind
from ptojax.errors import SourceLine
from ptojax.frontends.cpp.core import Core
from ptojax.frontends.cpp.interpreter import run_core
from ptojax.frontends.cpp.kinds import launched_on_its_kinds
from ptojax.frontends.cpp.parameters import Packed
from ptojax.frontends.cpp.traced import Traced, Twins
from ptojax.frontends.cpp.worker import Task, Worker, Workers
from ptojax.launch.arguments import Arguments
from ptojax.launch.kernel import with_kinds
from ptojax.launch.launch import Launch, Options

_SECONDS_PER_INSTRUCTION, _LEAST_PATIENCE = 3e-6, 1


class Entry(NamedTuple):
    """A kernel, in the programs that hold it."""

    name: str
    where: SourceLine
    key: bytes
    programs: Mapping[CoreKind | None, bytes]
    """By the kind of core that runs each. None is one with every pipe."""


def launch(
    entry: Entry, arguments: Arguments, packed: Packed, options: Options, concessions: tuple[Concession, ...] = ()
) -> Launch:
    """`concessions` are added to the usual ones, unless the launch is strict."""
    patience = max(options.max_instructions * _SECONDS_PER_INSTRUCTION, _LEAST_PATIENCE)
    with ExitStack() as stack:
        workers = {kind: stack.enter_context(closing(Workers(code))) for kind, code in entry.programs.items()}

        def on(kinds: set[CoreKind], new_builder: Callable[[Common, int], CoreBuilder]) -> Launch:
            def body(common: Common, number: int) -> None:
                builder = new_builder(common, number)
                builder.concessions += () if common.is_strict else concessions
                builder.line, (block, kind, sub_block) = entry.where, builder.core_id
                place = block, builder.blocks, sub_block, 2 if kind == "vector" else 1
                task = Task(entry.key, bytes(packed.contents), place, min(patience, 1e6))
                with _worker(workers[builder.kind], packed.traced) as worker:
                    run_core(Core(builder, packed.arrays, packed.traced), worker, task, entry.programs[builder.kind])

            return Launch.record(entry.name, body, arguments, with_kinds(options, kinds), "cpp")

        return launched_on_its_kinds(on) if len(workers) > 1 else on({kind for kind in workers if kind}, CoreBuilder)


@contextmanager
def _worker(workers: Workers, traced: Sequence[Traced]) -> Iterator[Worker | Twins]:
    with workers.one() as first, ExitStack() as stack:
        yield Twins(first, stack.enter_context(workers.one()), traced) if traced else first
