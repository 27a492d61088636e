"""Reading text, and writing files so that a crash or a full disk leaves the old ones whole."""

import codecs
import csv
import io
import linecache
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO
from zipfile import BadZipFile

from ptojax.errors import PtoError, SourceLine

BAD_ARCHIVE = (BadZipFile, zlib.error, EOFError, RuntimeError)
MAX_SOURCE_BYTES = 32 << 20
_CODE_PAGE_OF_SOURCES = "gb18030"
"""Windows in China saves GBK. Beyond ASCII there are mostly comments, so another code page does no harm."""
_MOST_QUOTED = 64
_QUOTED: dict[str, None] = {}
"""The files, oldest first, whose text is kept for errors to quote. Others are quoted as they are on the disk."""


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
    return _decoded(data, code_page)[0]


def _decoded(data: bytes, code_page: str) -> tuple[str, str]:
    """With the encoding."""
    from bs4.dammit import UnicodeDammit

    if data in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return "", "utf-8"  # the library logs empty text as a failure
    found = UnicodeDammit(data, user_encodings=["utf-8", code_page, "latin-1"])
    return str(found.unicode_markup), str(found.original_encoding)


def read_source(path: str, max_bytes: int = MAX_SOURCE_BYTES) -> bytes:
    chunks, room = [], max_bytes + 1
    with failing_as(f"cannot read {path[:300]!r}", ValueError), open(path, "rb") as file:
        while room > 0 and (chunk := file.read(min(room, 1 << 24))):
            chunks.append(chunk)
            room -= len(chunk)
    require_at_most(sum(map(len, chunks)), max_bytes, path)
    return b"".join(chunks)


def require_at_most(size: int, max_bytes: int, file: str) -> None:
    if size > max_bytes:
        advice = "raise the limit with max_bytes= or --max-bytes"
        raise PtoError(f"{SourceLine(file, 1, 1)}: it has over {max_bytes} bytes; {advice}")


def decode_source(data: bytes) -> str:
    return decode(data, _CODE_PAGE_OF_SOURCES)


def edited_source(data: bytes, edit: Callable[[str], str]) -> bytes:
    """It keeps its encoding and its byte-order mark."""
    text, encoding = _decoded(data, _CODE_PAGE_OF_SOURCES)
    return data.removesuffix(text.encode(encoding)) + edit(text).encode(encoding)


def quoted_as(file: str, text: str) -> str:
    """`text` with plain line ends. Errors will quote it as the contents of `file`."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    linecache.cache[file] = (len(text), None, [f"{line}\n" for line in text.split("\n")], file)
    return text


def keep_quoting(file: str) -> None:
    """For as long as it is among the files loaded last."""
    _QUOTED[file] = _QUOTED.pop(file, None)
    for old in list(_QUOTED)[:-_MOST_QUOTED]:
        _QUOTED.pop(old, None)
        linecache.cache.pop(old, None)


def cache_folder(*parts: str) -> Path:
    """It is made if need be, for this user alone."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "ptojax")
    if folder.parts[0] == "~":
        raise OSError("there is no home folder")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.joinpath(*parts).mkdir(exist_ok=True)
    return folder.joinpath(*parts)


def files_in(folder: Path, suffix: str) -> dict[str, os.stat_result]:
    found = {}
    for file in os.scandir(folder):
        if file.name.endswith(suffix) and file.is_file():
            with suppress(FileNotFoundError):  # another run has just removed it
                found[file.path] = file.stat()
    return found


def remove_least_used(folder: Path, suffix: str, max_bytes: int, max_files: int) -> None:
    """Until the files that remain are within the limits."""
    newest_first = sorted(files_in(folder, suffix).items(), key=lambda file: -max(file[1].st_atime, file[1].st_mtime))
    size = 0
    for count, (path, status) in enumerate(newest_first, 1):
        size += status.st_size
        if size > max_bytes or count > max_files:
            Path(path).unlink(missing_ok=True)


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
