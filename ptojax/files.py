"""Private. Writing files so that a crash or a full disk leaves the old ones whole."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO

from ptojax.errors import PtoError


def write_atomically(files: Mapping[Path, bytes | Callable[[BinaryIO], object]]) -> None:
    """No file is replaced until all of them have been written."""
    drafts: dict[Path, Path] = {}
    try:
        for path, contents in files.items():
            if path.is_dir():
                raise PtoError(f"cannot write {str(path)!r}: it is a folder")
            drafts[path] = path.with_name(f".{token_hex(8)}.draft")
            with drafts[path].open("xb") as file:
                file.write(contents) if isinstance(contents, bytes) else contents(file)
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise PtoError(f"cannot write {str(path)!r}: {error.strerror or error}") from None
    finally:
        for draft in drafts.values():
            if os.path.exists(draft):
                draft.unlink()
