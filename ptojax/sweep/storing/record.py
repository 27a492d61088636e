"""`record.json`: what a folder's sweeps are, and what they have found so far."""

import json
from hashlib import sha256
from typing import Any, NamedTuple

from ptojax.sweep.base.subject import Job
from ptojax.sweep.base.tally import Tally
from ptojax.sweep.storing.fingerprint import Fingerprint

FORMAT, VERSION = "ptojax sweep record", 2


class Progress(NamedTuple):
    """Of one job. The tally's cases are the first in the order of its units."""

    tally: Tally = Tally()
    seconds: float = 0
    compile_seconds: float = 0


class Entry(NamedTuple):
    request: dict[str, Any]
    revision: int
    fingerprint: Fingerprint | None
    progress: Progress = Progress()
    replaced: dict[str, Any] | None = None
    """The entry as it was stored, if the sweep has had to start again."""

    def to_json(self) -> dict[str, Any]:
        fingerprint = self.fingerprint and self.fingerprint._asdict()
        progress = self.progress._asdict() | {"tally": self.progress.tally.to_json()}
        return (
            self.request | {"revision": self.revision, "fingerprint": fingerprint, "replaced": self.replaced} | progress
        )

    @classmethod
    def from_json(cls, data: Any) -> "Entry":
        return cls(
            {key: data[key] for key in ("name", "targets", "seed", "cases")},
            int(data["revision"]),
            data["fingerprint"] and Fingerprint.from_json(data["fingerprint"]),
            Progress(Tally.from_json(data["tally"]), data["seconds"], data["compile_seconds"]),
            data["replaced"],
        )


def request_of(job: Job) -> dict[str, Any]:
    cases = f"{job.cases[0]} to {job.cases[-1]}"
    return {"name": job.subject.name, "targets": job.subject.targets, "seed": job.seed, "cases": cases}


def encode(entries: list[Entry]) -> bytes:
    sweeps = [entry.to_json() for entry in entries]
    return json.dumps({"format": FORMAT, "version": VERSION, "sweeps": sweeps, "checksum": _checksum(sweeps)}).encode()


def decode(content: bytes) -> list[Entry]:
    """Raises `ValueError`, `KeyError` or `TypeError` for anything else."""
    record = json.loads(content)
    if record["format"] != FORMAT or record["version"] not in (1, VERSION):
        raise ValueError(f"this ptojax reads versions 1 and {VERSION}")
    if record["checksum"] != _checksum(sweeps := record["sweeps"]):
        raise ValueError("its checksum is wrong")
    return [Entry.from_json(_from_version_1(x) if record["version"] == 1 else x) for x in sweeps]


def _from_version_1(sweep: Any) -> Any:
    """Its fingerprint left out lists, dicts and objects, so it cannot show that a sweep is unchanged."""
    return sweep | {"revision": 1, "fingerprint": None, "replaced": None}


def _checksum(sweeps: Any) -> str:
    return sha256(json.dumps(sweeps, sort_keys=True).encode()).hexdigest()
