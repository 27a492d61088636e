"""A kernel's last few traces. A launch takes one only if all that its recording depended on is the same again."""

from collections.abc import Callable, Hashable
from itertools import count
from threading import Lock
from typing import Any, NamedTuple
from weakref import WeakSet

from ptojax.launch.arguments import Arguments
from ptojax.launch.fingerprints import Unknowable, fingerprint, of_choices
from ptojax.launch.launch import Launch, Options, Recorded, has_traced_scalars, reader_of

MOST_TRACES = 4
"""Of one kernel."""
MOST_INSTRUCTIONS = 10_000_000
"""In the traces of all kernels together."""
_PER_ROW, _PER_READ = 32, 8
"""These take about as much memory as so many instructions."""


class Surroundings:
    """What a kernel's code can meet besides its arguments and memory. Here that is nothing."""

    def key(self, arguments: Arguments) -> Hashable:
        """For all that is known before it runs. Raises `Unknowable` if there is none."""
        return fingerprint(arguments.described, of_choices)

    def observe(self, record: Callable[[], Launch]) -> tuple[Launch, Any]:
        """The launch, and what it met, or None if that cannot be known."""
        return record(), ()

    def are_as(self, met: Any) -> bool:
        return True


class _Kept(NamedTuple):
    recorded: Recorded
    met: Any
    size: int
    last_use: int


class Traces:
    """It is shared by a kernel and those that `on` makes of it."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, _Kept] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Traces, ()

    def launch(
        self, record: Callable[[], Launch], arguments: Arguments, options: Options, surroundings: Surroundings
    ) -> Launch:
        try:
            key = options._replace(engine="auto", specialise=True), surroundings.key(arguments)
        except (Unknowable, RecursionError):
            return record()
        if kept := self._still_valid(key, arguments, options, surroundings):
            self._keep(key, kept.recorded, kept.met)
            return Launch(kept.recorded, arguments, options)
        launch, met = surroundings.observe(record)
        if met is not None and launch.recorded.is_whole and not has_traced_scalars(launch.trace.instrs.table.rows):
            self._keep(key, launch.recorded, met)
        return launch

    def _still_valid(
        self, key: Hashable, arguments: Arguments, options: Options, surroundings: Surroundings
    ) -> _Kept | None:
        """One that is not valid is dropped before the next is recorded."""
        with _LOCK:
            kept = self._kept.pop(key, None)
        if kept is None or not surroundings.are_as(kept.met):
            return None
        reads, made = kept.recorded.reads, kept.recorded.made
        return kept if not reads or reader_of(arguments.tensors | made, options).agrees_with(reads) else None

    def _keep(self, key: Hashable, recorded: Recorded, met: Any) -> None:
        if (size := _size_of(recorded)) > MOST_INSTRUCTIONS:
            return
        with _LOCK:
            _ALL.add(self)
            self._kept[key] = _Kept(recorded, met, size, next(_CLOCK))
            if len(self._kept) > MOST_TRACES:
                del self._kept[next(iter(self._kept))]
            _drop_oldest_beyond_limit()


_ALL: WeakSet[Traces] = WeakSet()
_LOCK, _CLOCK = Lock(), count()


def _size_of(recorded: Recorded) -> int:
    issued = recorded.reads.issued
    tables = {recorded.trace.instrs.table, recorded.probes.instrs.table, *([issued.table] if issued else [])}
    return (
        sum(len(table) + _PER_ROW * len(table.rows) for table in tables)
        + _PER_READ * len(recorded.reads)
        + _PER_ROW * len(recorded.probes.listed)
    )


def _drop_oldest_beyond_limit() -> None:
    entries = [(kept, key, traces._kept) for traces in _ALL for key, kept in traces._kept.items()]
    total = 0
    for kept, key, holder in sorted(entries, key=lambda entry: -entry[0].last_use):
        total += kept.size
        if total > MOST_INSTRUCTIONS:
            del holder[key]
