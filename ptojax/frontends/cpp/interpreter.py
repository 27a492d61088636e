"""Passes each message of a running core to the handler of its call."""

import os
import re
from functools import lru_cache, partial
from typing import NamedTuple

from ptojax.builder.core import NAMING
from ptojax.builder.tiles import TileHandle
from ptojax.errors import PtoError, SourceLine
from ptojax.frontends.cpp.core import HANDLERS, Call, Core, Handler
from ptojax.frontends.cpp.library import faults, instructions, registers
from ptojax.frontends.cpp.lines import line_of
from ptojax.frontends.cpp.operands import read_operand
from ptojax.frontends.cpp.traced import Twins
from ptojax.frontends.cpp.worker import BETWEEN_FIELDS, Task, Worker
from ptojax.statements import arguments_of

_REMEMBERED = 4096
_VARIABLE = re.compile(r"\w+(?:(?:\.|->)\w+|\[[^][]*\])*")
_MESSAGES_PER_INSTRUCTION = 8
"""Some calls issue nothing, so a loop of those needs a limit of its own."""
_INSIDE_A_SCOPE = frozenset([*registers.CALLS, *faults.CALLS, "get_subblockid"])
"""Any other call would take effect before the register code that precedes it."""


class _Site(NamedTuple):
    name: str
    handler: Handler
    line: SourceLine | None
    options: int


def run_core(core: Core, worker: Worker | Twins, task: Task, program: bytes) -> None:
    """An error names the line of the last call, unless it has one."""
    builder, most = core.builder, core.builder.recorder.max_instructions * _MESSAGES_PER_INSTRUCTION
    read, site_of = (lru_cache(_REMEMBERED)(x) for x in (partial(read_operand, core), partial(_site, program)))
    if isinstance(worker, Worker):
        core.known_scopes = worker.known_scopes
    try:
        for count, message in enumerate(worker.run(task)):
            fields = message.split(BETWEEN_FIELDS)
            name, handler, line, options = site_of(*fields[:4])
            builder.line = line or builder.line
            if count + core.untold_calls > most:
                raise PtoError(f"the kernel makes over {most} calls; raise the limit with max_instructions=")
            if core.scope is not None and name not in _INSIDE_A_SCOPE:
                what = "an access to memory by the scalar unit" if name in ("load", "store") else name
                raise PtoError(f"{what} is not supported inside a __VEC_SCOPE__")
            known, given = len(core.tiles), tuple(map(read, fields[4:]))
            if len(core.tiles) > known and line and NAMING.get():
                for tile, text in zip(given[options:], arguments_of(line, name), strict=False):
                    if type(tile) is TileHandle and _VARIABLE.fullmatch(text):
                        builder.name_tile(tile.ref, text)
            if (answer := handler(core, Call(name, given[:options], given[options:]))) is not None:
                worker.answer(answer)
    except PtoError as error:
        assert builder.line
        raise error._at(builder.line) from None


def _site(program: bytes, name: bytes, file: bytes, line: bytes, options: bytes) -> _Site:
    where = SourceLine(os.fsdecode(file), int(line)) if file else line_of(program, map(int, line.split()))
    return _Site(name.decode(), HANDLERS.get(name.decode(), instructions.as_recorded), where, int(options))
