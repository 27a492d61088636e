"""Finds the user's line behind an address in a kernel's program, for what is no call of an intrinsic."""

import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from io import BytesIO
from operator import itemgetter
from typing import Any

from ptojax.cc.text import LIBRARY
from ptojax.errors import SourceLine


def line_of(program: bytes, stack: Iterable[int]) -> SourceLine | None:
    """`stack` has the innermost address first."""
    table = _line_table(program)
    found = (table[bisect_right(table, address, key=itemgetter(0)) - 1][1] for address in stack if table)
    return next(filter(None, found), None)


@lru_cache(maxsize=4)
def _line_table(program: bytes) -> list[tuple[int, SourceLine | None]]:
    """Each line holds from its address up to the next."""
    from elftools.elf.elffile import ELFFile

    elf_file: Any = ELFFile
    debugging = elf_file(BytesIO(program)).get_dwarf_info()
    units = filter(None, map(debugging.line_program_for_CU, debugging.iter_CUs()))
    rows = (row for unit in units if unit["version"] == 4 for row in _rows(unit))
    return [(address, line) for address, _, line in sorted(rows, key=itemgetter(0, 1))]


def _rows(unit: Any) -> Iterator[tuple[int, bool, SourceLine | None]]:
    """With whether each lies inside a function. The linker moves those that it drops to address zero."""
    folders = [b"", *unit["include_directory"]]
    files = [os.fsdecode(os.path.join(folders[file.dir_index], file.name)) for file in unit["file_entry"]]
    start = None
    for state in filter(None, (entry.state for entry in unit.get_entries())):
        start = state.address if start is None else start
        if start and state.end_sequence:
            yield state.address, False, None
        elif start and state.line:
            file = files[state.file - 1]
            yield state.address, True, None if file.endswith(LIBRARY) else SourceLine(file, state.line)
        start = None if state.end_sequence else start
