"""`record.json`: what a folder's sweeps are, and what they have found so far."""

import json
from dataclasses import dataclass, field, replace
from hashlib import sha256
from operator import add
from typing import Any, NamedTuple

from ptojax.sweep.base.subject import Job
from ptojax.sweep.base.tally import Tally
from ptojax.sweep.storing import corrections
from ptojax.sweep.storing.fingerprint import Fingerprint

FORMAT, VERSION = "ptojax sweep record", 3


@dataclass(frozen=True)
class Progress:
    """Of one job."""

    tally: Tally = field(default_factory=Tally)
    done: int = 0
    """How many cases have run or raised. They are the first in the order of its units."""
    seconds: float = 0
    compile_seconds: float = 0
    programs: int = 0

    def __add__(self, other: "Progress") -> "Progress":
        return Progress(*map(add, vars(self).values(), vars(other).values()))


class Entry(NamedTuple):
    request: dict[str, Any]
    revision: int
    fingerprint: Fingerprint | None
    progress: Progress = Progress()
    replaced: dict[str, Any] | None = None
    """The entry as it was stored, if the sweep has had to start again."""
    stages: tuple[int, ...] = ()
    """Those of its job."""

    @property
    def cases(self) -> range:
        first, last = map(int, self.request["cases"].split(" to "))
        return range(first, last + 1)

    def to_json(self) -> dict[str, Any]:
        tally, fingerprint = self.progress.tally, self.fingerprint and self.fingerprint._asdict()
        own = {"revision": self.revision, "fingerprint": fingerprint, "replaced": self.replaced, "stages": self.stages}
        return self.request | own | vars(self.progress) | {"tally": tally.to_json(), "engines": sorted(tally.engines)}

    @classmethod
    def from_json(cls, data: Any) -> "Entry":
        tally = replace(Tally.from_json(data["tally"]), engines=frozenset(data["engines"]))
        return cls(
            {key: data[key] for key in ("name", "targets", "seed", "cases")},
            int(data["revision"]),
            data["fingerprint"] and Fingerprint.from_json(data["fingerprint"]),
            Progress(tally, data["done"], data["seconds"], data["compile_seconds"], data["programs"]),
            data["replaced"],
            tuple(data["stages"]),
        )


def entry_for(job: Job, fingerprint: Fingerprint | None) -> Entry:
    """That of a job which has not begun."""
    cases = f"{job.cases[0]} to {job.cases[-1]}"
    request = {"name": job.subject.name, "targets": job.subject.targets, "seed": job.seed, "cases": cases}
    return Entry(request, corrections.revision(), fingerprint)


def encode(entries: list[Entry]) -> bytes:
    sweeps = [entry.to_json() for entry in entries]
    return json.dumps({"format": FORMAT, "version": VERSION, "sweeps": sweeps, "checksum": _checksum(sweeps)}).encode()


def decode(content: bytes) -> list[Entry]:
    """Raises `ValueError`, `KeyError` or `TypeError` for anything else."""
    record = json.loads(content)
    if record["format"] != FORMAT or record["version"] not in range(1, VERSION + 1):
        raise ValueError(f"this ptojax reads versions 1 to {VERSION}")
    if record["checksum"] != _checksum(sweeps := record["sweeps"]):
        raise ValueError("its checksum is wrong")
    for migrated in (_from_version_1, _from_version_2)[record["version"] - 1 :]:
        sweeps = list(map(migrated, sweeps))
    return list(map(Entry.from_json, sweeps))


def is_record(content: bytes) -> bool:
    """Whether it starts as one, of any version, even if the rest is damaged."""
    return FORMAT.encode() in content[:100]


def _from_version_1(sweep: Any) -> Any:
    """Its fingerprint left out lists, dicts and objects, so it cannot show that a sweep is unchanged."""
    return sweep | {"revision": 1, "fingerprint": None, "replaced": None}


def _from_version_2(sweep: Any) -> Any:
    """It knew only the first failing case, which is why a correction runs a sweep with mismatches again."""
    tally, first = sweep["tally"], sweep["tally"]["first_bad_case"]
    tally = Tally().to_json() | tally | {"failing_cases": [] if first is None else [first]}
    return sweep | {"tally": tally, "done": tally["cases"], "stages": [], "engines": [], "programs": 0}


def _checksum(sweeps: Any) -> str:
    return sha256(json.dumps(sweeps, sort_keys=True).encode()).hexdigest()
