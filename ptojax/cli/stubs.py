"""Write stubs from which editors and type checkers learn PyPTO Pro. Python cannot import them."""

import argparse
from pathlib import Path

from ptojax.errors import PtoError, counted
from ptojax.files import failing_as, write_atomically


def add_arguments(parser: argparse.ArgumentParser) -> None:
    where = "where to write them (default: typings, in which pyright looks)"
    parser.add_argument("folder", nargs="?", type=Path, default=Path("typings"), metavar="DIR", help=where)


def run(options: argparse.Namespace) -> int:
    from ptojax.stubs.pypto import MARK, pypto_stubs

    files = {options.folder / path: text.encode() for path, text in pypto_stubs().items()}
    with failing_as(f"cannot write to {str(options.folder)!r}"):
        for path in files:
            if path.exists() and not path.read_bytes().startswith(MARK.encode()):
                raise PtoError(f"{str(path)!r} was not made by this command; move it, or choose another folder")
        for path in files:
            path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(files)
    print(f"wrote {counted(len(files), 'stub')} to {options.folder}")
    return 0
