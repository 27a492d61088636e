"""The folder that `--out` names. Every file in it is replaced whole, so a run may stop at any moment and resume."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ptojax.errors import PtoError, listing
from ptojax.files import failing_as, write_atomically
from ptojax.sweep.base.subject import Job
from ptojax.sweep.storing import corrections, record
from ptojax.sweep.storing.fingerprint import Fingerprint
from ptojax.sweep.storing.record import Entry, request_of
from ptojax.sweep.storing.resuming import AnotherRun, Digester, resumed, sweep_on_target

RECORD, JUNIT, REPORT, CASES = "record.json", "junit.xml", "report.html", "cases"
_DRAFTS = f".{'?' * 16}.draft"
_ADVICE = "choose another folder, or delete this one"


class Folder:
    def __init__(self, path: Path, entries: list[Entry]) -> None:
        self._path, self._entries = path, entries
        self.progress = [entry.progress for entry in entries]

    def save(self) -> None:
        entries = [entry._replace(progress=x) for entry, x in zip(self._entries, self.progress, strict=True)]
        write(self._path, {RECORD: record.encode(entries)})


@contextmanager
def opened(
    path: Path, jobs: Sequence[Job], fingerprints: Sequence[Fingerprint | None], digest: Digester
) -> Iterator[Folder]:
    """The system drops the lock when the process ends, however it does."""
    with failing_as(f"cannot write to the folder {str(path)!r}"):
        path.mkdir(parents=True, exist_ok=True)
        lock = (path / ".lock").open("ab")
    with lock:
        try:
            _lock(lock.fileno())
        except (BlockingIOError, PermissionError):
            raise PtoError(f"another sweep is writing to {path}") from None
        fresh = [Entry(request_of(job), corrections.revision(), x) for job, x in zip(jobs, fingerprints, strict=True)]
        try:
            folder = Folder(path, fresh if (stored := _stored(path)) is None else resumed(stored, fresh, jobs, digest))
        except AnotherRun as difference:
            raise PtoError(f"{path} holds {difference}; {_ADVICE}") from None
        for draft in (*path.glob(_DRAFTS), *(path / CASES).rglob(_DRAFTS)):  # of a run that was killed
            draft.unlink(missing_ok=True)
        folder.save()
        yield folder


def begun_in(path: Path) -> set[tuple[str, str]]:
    return set(map(sweep_on_target, _stored(path) or ()))


def _stored(path: Path) -> list[Entry] | None:
    if not (path / RECORD).exists():
        if taken := [x for x in (JUNIT, REPORT, CASES) if (path / x).exists()]:
            raise PtoError(f"{path} already holds {listing(taken, 'and')} but no {RECORD}; choose another folder")
        return None
    try:
        return record.decode((path / RECORD).read_bytes())
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise PtoError(f"{path / RECORD} cannot be read as a {record.FORMAT} ({error}); {_ADVICE}") from None


def _lock(descriptor: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def write(folder: Path, files: Mapping[str, bytes]) -> None:
    with failing_as(f"cannot write to the folder {str(folder)!r}"):
        folder.mkdir(parents=True, exist_ok=True)
    write_atomically({folder / name: content for name, content in files.items()})
