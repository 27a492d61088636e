"""Launches a built kernel, on the kinds of core that it has work for."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from typing import NamedTuple

from ptojax.builder.core import Common, CoreBuilder
from ptojax.cc.architecture import BOTH, CoreKind
from ptojax.errors import SourceLine
from ptojax.frontends.cpp.addresses import Arrays
from ptojax.frontends.cpp.core import Core
from ptojax.frontends.cpp.interpreter import run_core
from ptojax.frontends.cpp.kinds import MixedBuildCore, NeedsKinds
from ptojax.frontends.cpp.worker import Task, Workers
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


def launch(entry: Entry, arguments: Arguments, packed: bytes, arrays: Arrays, options: Options) -> Launch:
    """`packed` is the kernel's arguments as it takes them, with the addresses that `arrays` gave."""
    patience = max(options.max_instructions * _SECONDS_PER_INSTRUCTION, _LEAST_PATIENCE)
    with ExitStack() as stack:
        workers = {kind: stack.enter_context(closing(Workers(code))) for kind, code in entry.programs.items()}

        def on(kinds: set[CoreKind], is_guess: bool = False) -> Launch:
            def body(common: Common, number: int) -> None:
                builder = MixedBuildCore(common, number, is_guess) if len(workers) > 1 else CoreBuilder(common, number)
                builder.line, (block, kind, sub_block) = entry.where, builder.core_id
                place = block, builder.blocks, sub_block, 2 if kind == "vector" else 1
                with workers[builder.kind].one() as worker:
                    task = Task(entry.key, packed, place, min(patience, 1e6))
                    run_core(Core(builder, arrays), worker, task, entry.programs[builder.kind])

            return Launch(entry.name, body, arguments, with_kinds(options, kinds))

        if len(workers) == 1:
            return on({kind for kind in workers if kind})
        try:
            on({"cube"}, is_guess=True)
            return on({"vector"}, is_guess=True)
        except NeedsKinds as needed:
            return on(set(needed.kinds or BOTH))
