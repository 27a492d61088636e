"""Reading text, and writing files so that a crash or a full disk leaves the old ones whole."""

import codecs
import csv
import io
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO
from zipfile import BadZipFile

from ptojax.errors import PtoError

BAD_ARCHIVE = (BadZipFile, zlib.error, EOFError, RuntimeError)


@contextmanager
def failing_as(message: str, *faults: type[Exception]) -> Iterator[None]:
    """An `OSError`, or one of `faults`, becomes a `PtoError` of this message and the reason."""
    caught: tuple[type[Exception], ...] = (OSError, *faults)
    try:
        yield
    except caught as error:
        raise PtoError(f"{message}: {getattr(error, 'strerror', None) or error}") from None


def decode(data: bytes, code_page: str) -> str:
    """Text in the encoding that its byte-order mark names, else in UTF-8, `code_page` or Latin-1: the first that fits.

    The order is fixed, as a guess from statistics changes the names in short files.
    """
    from bs4.dammit import UnicodeDammit

    if data in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return ""  # the library logs empty text as a failure
    return str(UnicodeDammit(data, user_encodings=["utf-8", code_page, "latin-1"]).unicode_markup)


def require_writable(outputs: Iterable[Path | None], inputs: Iterable[Path | str] = ()) -> None:
    """Before the work, so that none is wasted and no input is lost."""
    taken = {os.path.realpath(path) for path in inputs}
    for path in filter(None, outputs):
        if os.path.realpath(path) in taken:
            raise PtoError(f"cannot write {str(path)!r}: the command already uses that file")
        if os.path.isdir(path) or not os.path.isdir(path.parent):
            why = "it is a folder" if os.path.isdir(path) else "its folder does not exist"
            raise PtoError(f"cannot write {str(path)!r}: {why}")
        taken.add(os.path.realpath(path))


def write_atomically(files: Mapping[Path, bytes | Callable[[BinaryIO], object]]) -> None:
    """No file is replaced until all of them have been written."""
    drafts: dict[Path, Path] = {}
    try:
        for path, contents in files.items():
            if path.is_dir():
                raise PtoError(f"cannot write {str(path)!r}: it is a folder")
            if is_file := path.is_file() or not path.exists():  # a pipe or a device must not be replaced
                drafts[path] = Path(os.path.realpath(path)).with_name(f".{token_hex(8)}.draft")
            with drafts[path].open("xb") if is_file else path.open("wb") as file:
                file.write(contents) if isinstance(contents, bytes) else contents(file)
                file.flush()
                if is_file:
                    os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(os.path.realpath(path))
    except OSError as error:
        raise PtoError(f"cannot write {str(path)!r}: {error.strerror or error}") from None
    finally:
        for draft in drafts.values():
            if os.path.exists(draft):
                draft.unlink()


def csv_bytes(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Text that a spreadsheet would take for a formula gets an apostrophe."""

    def plain(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) and not _is_number(cell)
        return f"'{cell}" if is_formula else cell

    text = io.StringIO()
    csv.writer(text).writerows([plain(cell) for cell in row] for row in (headings, *rows))
    return text.getvalue().encode(errors="backslashreplace")


def _is_number(text: str) -> bool:
    return text[1:].replace(".", "", 1).isdigit() and text[0] in "+-"
