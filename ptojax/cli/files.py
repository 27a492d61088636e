"""Writing what a command was asked to save."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from ptojax.errors import PtoError


def require_writable(outputs: Iterable[Path | None], inputs: Iterable[Path] = ()) -> None:
    """Before the work, so that none is wasted and no input is lost."""
    taken = {os.path.realpath(path) for path in inputs}
    for path in filter(None, outputs):
        if os.path.realpath(path) in taken:
            raise PtoError(f"cannot write {str(path)!r}: the command already uses that file")
        if os.path.isdir(path) or not os.path.isdir(path.parent):
            why = "it is a folder" if os.path.isdir(path) else "its folder does not exist"
            raise PtoError(f"cannot write {str(path)!r}: {why}")
        taken.add(os.path.realpath(path))


def write_atomically(path: Path, text: str) -> None:
    """A reader sees the old file or the new one, and a failure leaves the old."""
    real = Path(os.path.realpath(path))
    partial = real.with_name(f".ptojax-{os.getpid()}.partial")
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
            path.write_text(text, encoding="utf-8", newline="")
            return
        try:
            with partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(real)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise PtoError(f"cannot write {str(path)!r}: {error.strerror}") from None


def csv_text(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe."""

    def plain(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) and not _is_number(cell)
        return f"'{cell}" if is_formula else cell

    text = io.StringIO()
    csv.writer(text).writerows([plain(cell) for cell in row] for row in (headings, *rows))
    return text.getvalue()


def _is_number(text: str) -> bool:
    return text[1:].replace(".", "", 1).isdigit() and text[0] in "+-"
