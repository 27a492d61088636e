"""The folder that `--out` names. Every file in it is replaced whole, so a run may stop at any moment and resume."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from ptojax.errors import PtoError, listing
from ptojax.files import write_atomically
from ptojax.sweep.fingerprint import fingerprint, product_version
from ptojax.sweep.subject import Job
from ptojax.sweep.tally import Tally

FORMAT, VERSION = "ptojax sweep record", 1
RECORD, JUNIT, REPORT, CASES = "record.json", "junit.xml", "report.html", "cases"
_DRAFTS = f".{'?' * 16}.draft"
_DIFFERENCES = {
    "name": "another sweep",
    "targets": "a run on other targets",
    "seed": "a run with another seed",
    "cases": "a run of other cases",
    "fingerprint": "a run from before the kernel, its reference or its inputs changed",
}


class Progress(NamedTuple):
    """Of one job. The tally's cases are the first in the order of its units."""

    tally: Tally = Tally()
    seconds: float = 0
    compile_seconds: float = 0


class Folder:
    def __init__(self, path: Path, jobs: Sequence[Job]) -> None:
        self.path, self._jobs = path, list(map(_identity, jobs))
        self.progress = self._resumed() if (path / RECORD).exists() else [Progress()] * len(jobs)
        if not (path / RECORD).exists() and (taken := [x for x in (JUNIT, REPORT, CASES) if (path / x).exists()]):
            raise PtoError(f"{path} already holds {listing(taken, 'and')} but no {RECORD}; choose another folder")

    def save(self) -> None:
        states = (state._asdict() | {"tally": state.tally.to_json()} for state in self.progress)
        sweeps = [identity | state for identity, state in zip(self._jobs, states, strict=True)]
        record = {"format": FORMAT, "version": VERSION, "ptojax": product_version(), "sweeps": sweeps}
        write(self.path, {RECORD: json.dumps(record | {"checksum": _checksum(sweeps)}).encode()})

    def _resumed(self) -> list[Progress]:
        advice = "choose another folder, or delete this one"
        try:
            record = json.loads((self.path / RECORD).read_bytes())
            if (record["format"], record["version"]) != (FORMAT, VERSION):
                raise PtoError(f"{self.path / RECORD} is not a {FORMAT} of version {VERSION}; {advice}")
            if record["checksum"] != _checksum(record["sweeps"]):
                raise ValueError("its checksum is wrong")
            if difference := self._difference(record):
                raise PtoError(f"{self.path} holds {difference}; {advice}")
            return [Progress(Tally.from_json(x["tally"]), x["seconds"], x["compile_seconds"]) for x in record["sweeps"]]
        except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
            raise PtoError(f"{self.path / RECORD} cannot be read as a {FORMAT} ({error}); {advice}") from None

    def _difference(self, record: Any) -> str | None:
        if len(record["sweeps"]) != len(self._jobs):
            return "another set of sweeps"
        if record["ptojax"] != product_version():
            return "a run by another version of ptojax"
        for key, difference in _DIFFERENCES.items():
            for theirs, ours in zip(record["sweeps"], self._jobs, strict=True):
                if theirs[key] != ours[key]:
                    return f"{difference} ({theirs['name' if key == 'fingerprint' else key]})"
        return None


def _identity(job: Job) -> dict[str, Any]:
    subject, cases = job.subject, f"{job.cases[0]} to {job.cases[-1]}"
    return {
        "name": subject.name,
        "targets": subject.targets,
        "seed": job.seed,
        "cases": cases,
        "fingerprint": fingerprint(job),
    }


def _checksum(sweeps: Any) -> str:
    return sha256(json.dumps(sweeps, sort_keys=True).encode()).hexdigest()


@contextmanager
def opened(path: Path, jobs: Sequence[Job]) -> Iterator[Folder]:
    """The system drops the lock when the process ends, however it does."""
    with _writing(path):
        path.mkdir(parents=True, exist_ok=True)
        lock = (path / ".lock").open("ab")
    with lock:
        try:
            _lock(lock.fileno())
        except (BlockingIOError, PermissionError):
            raise PtoError(f"another sweep is writing to {path}") from None
        folder = Folder(path, jobs)
        for draft in (*path.glob(_DRAFTS), *(path / CASES).rglob(_DRAFTS)):  # of a run that was killed
            draft.unlink(missing_ok=True)
        folder.save()
        yield folder


def _lock(descriptor: int) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def write(folder: Path, files: Mapping[str, bytes]) -> None:
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    write_atomically({folder / name: content for name, content in files.items()})


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PtoError(f"cannot write to the folder {str(folder)!r}: {error.strerror}") from None
