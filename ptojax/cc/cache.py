"""Keeps built files on the disk, each under a digest of all that it depends on."""

import os
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from ptojax.errors import PtoError
from ptojax.files import cache_folder, remove_least_used, write_atomically

MAX_BYTES, MAX_ENTRIES = 512 << 20, 4000
_SUFFIX = ".built"


def digest(*parts: str | bytes) -> str:
    encoded = (part if isinstance(part, bytes) else part.encode(errors="surrogateescape") for part in parts)
    return sha256(b"".join(sha256(part).digest() for part in encoded)).hexdigest()


def cached(key: str, build: Callable[[], bytes]) -> bytes:
    """An entry starts with its own digest, so a damaged one is built again. Without a folder to keep it in, all are."""
    try:
        path = cache_folder("cpp") / (key + _SUFFIX)
    except OSError:
        return build()
    with suppress(OSError):
        kept = path.read_bytes()
        if kept[:32] == sha256(kept[32:]).digest():
            os.utime(path)
            return kept[32:]
    built = build()
    with suppress(OSError, PtoError):
        write_atomically({path: sha256(built).digest() + built})
        remove_least_used(Path(path.parent), _SUFFIX, MAX_BYTES, MAX_ENTRIES)
    return built
