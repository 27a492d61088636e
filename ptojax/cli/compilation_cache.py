"""Looks after JAX's cache of compiled code on disk. JAX neither writes an entry atomically nor replaces a bad one."""

import os
import sys
import time
import warnings
import zlib
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import jax

from ptojax.files import cache_folder, files_in, remove_least_used

MAX_BYTES, MAX_ENTRIES = 256 << 20, 20_000
_SUFFIX = "-cache"
_STAMP = ".ptojax-checked"
"""Holds the time up to which entries have been checked, so that each is checked about once."""
_CLOCK_SLACK_SECONDS = 2
_ZSTANDARD_MAGIC = b"\x28\xb5\x2f\xfd"


def keep_compiled_code() -> None:
    """Turn the cache on, in the user's folder if they have named one. Small programs spend their time compiling."""
    # Without an entry JAX compiles, and what a failed write leaves behind is removed by the next run.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache entry")
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    named = os.environ.get("JAX_COMPILATION_CACHE_DIR")
    if named is not None and (not named or "://" in named):
        return
    try:
        folder = Path(named) if named else cache_folder()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        if not named:
            trim(folder)
        remove_damaged(folder)
    except OSError as error:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", float("inf"))
        print(f"ptojax: warning: compiled code will not be kept: {error}", file=sys.stderr)


def trim(folder: Path) -> None:
    remove_least_used(folder, _SUFFIX, MAX_BYTES, MAX_ENTRIES)


def remove_damaged(folder: Path) -> None:
    """JAX then compiles and stores them again."""
    now, stamp = int(time.time()), folder / _STAMP
    checked = 0
    with suppress(FileNotFoundError, ValueError):
        checked = int(stamp.read_bytes())
    for path, status in files_in(folder, _SUFFIX).items():
        if max(status.st_ctime, status.st_mtime) >= checked or checked > now:
            with suppress(FileNotFoundError):
                if _is_damaged(Path(path).read_bytes()):
                    os.unlink(path)
    stamp.write_bytes(b"%d\n" % (now - _CLOCK_SLACK_SECONDS))


def _is_damaged(entry: bytes) -> bool:
    """An entry is one compressed stream: Zstandard where Python has that, else zlib."""
    try:
        if entry.startswith(_ZSTANDARD_MAGIC):
            import_module("compression.zstd" if sys.version_info >= (3, 14) else "zstandard").decompress(entry)
        else:
            zlib.decompress(entry)
    except ImportError:
        return False  # another environment wrote it, under a name that this one never asks for
    except Exception:  # each library has its own
        return True
    return False
