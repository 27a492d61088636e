"""Which earlier accesses a new one has to be compared with.

The accesses cut each memory into cells. A cell remembers its last write, and the sites that have used it since.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ptojax.check.clocks import NOBODY, Crowd, Epoch
from ptojax.check.footprints import Footprint, cells
from ptojax.check.memory_effects import Access, AccessKind
from ptojax.isa.regions import Memory

_READING = AccessKind.READ, AccessKind.GATHER
_UPDATING = AccessKind.ADD, AccessKind.ATOMIC, AccessKind.SCATTER
_COMPATIBLE = {kind: kinds for kinds in (_READING, _UPDATING, (AccessKind.BORROW,)) for kind in kinds}
_CONFLICTS = {kind: [x for x in AccessKind if x not in _COMPATIBLE.get(kind, ())] for kind in AccessKind}


class TimedAccess(NamedTuple):
    epoch: Epoch
    access: Access


@dataclass(frozen=True, eq=False, slots=True)
class _History:
    """Cells that were touched together share one, so an access costs as much as it finds different histories."""

    write: TimedAccess | None
    sites: Mapping[AccessKind, tuple["Site", ...]]

    def with_site(self, site: "Site") -> "_History":
        listed = self.sites.get(kind := site.access.kind, ())
        return self if site in listed else _History(self.write, {**self.sites, kind: (*listed, site)})


_UNTOUCHED = _History(None, {})


@dataclass(eq=False, slots=True)
class Site:
    """All the accesses of one kind to one footprint.

    Where every core uses the same bytes after a meeting, the first finds out that all is in order, and leaves a note
    for the rest.
    """

    access: Access
    _histories: list[_History]
    """Those of all the cells of its memory."""
    _cells: list[int]
    _latest: dict[tuple[int, int], TimedAccess] = field(default_factory=dict)
    """By core and pipe."""
    _is_listed: bool = False
    """In the history of each of its cells."""
    _known_to: Crowd | None = None
    """One that knows all of its accesses to have finished."""
    _is_free_for: Crowd | None = None
    """One that knows so of all the accesses that conflict with it."""

    def rivals(self, crowd: Crowd) -> list[TimedAccess]:
        """The accesses that conflict with a new one, though maybe not those that `crowd` knows to have finished."""
        if self._is_free_for is crowd:
            return []
        found, others, conflicts = list[TimedAccess](), dict[Site, int](), _CONFLICTS[self.access.kind]
        for history in dict.fromkeys(map(self._histories.__getitem__, self._cells)):
            if write := history.write:
                found.append(write)
            for kind, sites in history.sites.items():
                if kind in conflicts:
                    since = write.epoch.time if write else -1
                    for site in sites:
                        others[site] = min(since, others.get(site, since))
        for other, since in others.items():
            other._is_free_for = None
            found += other._since(since, crowd)
        if crowd is not NOBODY and self.access.kind is not AccessKind.WRITE:
            self._is_free_for = crowd if all(crowd.covers(rival.epoch) for rival in found) else None
        return found

    def record(self, epoch: Epoch) -> None:
        histories, access, previous = self._histories, TimedAccess(epoch, self.access), None
        if self.access.kind is AccessKind.WRITE:
            written = _History(access, {})
            for cell in self._cells:
                if histories[cell] is not previous:
                    previous = histories[cell]
                    for sites in previous.sites.values():
                        for site in sites:
                            site._is_listed, site._is_free_for = False, None
                histories[cell] = written
            return
        self._latest[epoch[1:]], self._known_to = access, None
        if not self._is_listed:
            self._is_listed, successors = True, dict[_History, _History]()
            for cell in self._cells:
                if (history := histories[cell]) not in successors:
                    successors[history] = history.with_site(self)
                histories[cell] = successors[history]

    def forget(self, epoch: Epoch) -> None:
        """An access whose race has been reported, which every other core would only find again."""
        self._latest.pop(epoch[1:], None)

    def _since(self, time: int, crowd: Crowd) -> list[TimedAccess]:
        accesses = self._latest.values()
        if crowd is not NOBODY and (self._known_to is crowd or all(crowd.covers(x.epoch) for x in accesses)):
            self._known_to = crowd
            return []
        return [earlier for earlier in accesses if earlier.epoch.time > time]


def sites_of(accesses: Iterable[Access]) -> dict[Access, Site]:
    by_memory: defaultdict[Memory, defaultdict[Footprint, list[Access]]] = defaultdict(lambda: defaultdict(list))
    for access in dict.fromkeys(accesses):
        by_memory[access.footprint.memory][access.footprint].append(access)
    sites: dict[Access, Site] = {}
    for by_footprint in by_memory.values():
        count, numbers = cells(list(by_footprint))
        histories = [_UNTOUCHED] * count
        for alike, own in zip(by_footprint.values(), numbers, strict=True):
            sites |= {access: Site(access, histories, own) for access in alike}
    return sites
