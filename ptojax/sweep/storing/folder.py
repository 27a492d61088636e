"""The folder that `--out` names. Every file in it is replaced whole, so a run may stop at any moment and resume."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ptojax.errors import PtoError, listing
from ptojax.files import failing_as, write_atomically
from ptojax.sweep.base.subject import MOST_SAVED, Job
from ptojax.sweep.storing import record
from ptojax.sweep.storing.record import Entry, entry_for
from ptojax.sweep.storing.resuming import AnotherRun, Probes, resumed, sweep_on_target

RECORD, JUNIT, REPORT, CASES = "record.json", "junit.xml", "report.html", "cases"
_DRAFTS = f".{'?' * 16}.draft"
_EXPORTED = re.compile(r"files\.json|(input\d+|golden\d*)\.bin")
_ADVICE = "replace its results with --fresh (in Python, fresh=True), or choose another folder"


class Folder(NamedTuple):
    path: Path
    entries: list[Entry]

    def save(self) -> None:
        write(self.path, {RECORD: record.encode(self.entries)})


@contextmanager
def opened(path: Path, jobs: Sequence[Job], probes: Probes, fresh: bool) -> Iterator[Folder]:
    """The system drops the lock when the process ends, however it does."""
    with failing_as(f"cannot write to the folder {str(path)!r}"):
        path.mkdir(parents=True, exist_ok=True)
        lock = (path / ".lock").open("ab")
    with lock:
        try:
            _lock(lock.fileno())
        except (BlockingIOError, PermissionError):
            raise PtoError(f"another sweep is writing to {path}") from None
        stored = None if fresh and _is_ours(path) else _stored(path)
        try:
            entries = resumed(stored, jobs, probes) if stored else list(map(entry_for, jobs, probes.fingerprints(jobs)))
        except AnotherRun as difference:
            raise PtoError(f"{path} holds {difference}; {_ADVICE}") from None
        if fresh:
            _remove_results(path, [job.subject.name for job in jobs])
        for draft in (*path.glob(_DRAFTS), *(path / CASES).rglob(_DRAFTS)):  # of a run that was killed
            draft.unlink(missing_ok=True)
        folder = Folder(path, entries)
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
        advice = _ADVICE if _is_ours(path) else "choose another folder"
        raise PtoError(f"{path / RECORD} cannot be read as a {record.FORMAT} ({error}); {advice}") from None


def _is_ours(path: Path) -> bool:
    with suppress(OSError):
        return record.is_record((path / RECORD).read_bytes())
    return False


def _remove_results(path: Path, names: list[str]) -> None:
    """Only files that its sweeps write. If the record is damaged, those are taken to have these `names`."""
    with suppress(PtoError):
        names = [entry.request["name"] for entry in _stored(path) or ()]
    with failing_as(f"cannot remove the results in {str(path)!r}"):
        for name in (JUNIT, REPORT):
            (path / name).unlink(missing_ok=True)
    for stem in stems_of(names):
        remove_cases(path, stem, range(MOST_SAVED + 1))


def remove_cases(path: Path, stem: str, groups: Iterable[int]) -> None:
    """With what was exported beside them."""
    folders = [path / CASES / case_stem(stem, group) for group in groups]
    exported = [file for folder in folders for file in folder.glob("*") if _EXPORTED.fullmatch(file.name)]
    with failing_as(f"cannot remove the results in {str(path)!r}"):
        for file in (*(x.with_name(f"{x.name}.case") for x in folders), *exported):
            file.unlink(missing_ok=True)
    for folder in (*folders, path / CASES):
        with suppress(OSError):  # it holds something else, or is not there
            folder.rmdir()


def stems_of(names: Sequence[str]) -> list[str]:
    """The sweeps' names, made fit for files, and different even where case is ignored."""
    stems = [re.sub(r"[^\w.-]+", "_", name)[:60].strip("._-") or "sweep" for name in names]
    repeats = Counter(stem.casefold() for stem in stems)
    return [stem if repeats[stem.casefold()] == 1 else f"{stem}+{number}" for number, stem in enumerate(stems, 1)]


def case_stem(stem: str, group: int) -> str:
    """Group 0 is the first mismatch."""
    return f"{stem}@{group}" if group else stem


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
