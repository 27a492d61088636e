"""Works out the program that would run the sites of each body: what it must give back, and how its trips chain."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from math import prod

from ptojax.engine.step.blocks import Port
from ptojax.engine.step.bodies import Body
from ptojax.engine.step.forwarding import Selection, meeting
from ptojax.engine.step.memory import Access
from ptojax.engine.step.programs import Link, Program
from ptojax.engine.step.schedule import Site

_FEWEST_HOT_VISITS = 8
"""With fewer, sizes are left to run time and there is no loop, so that other launches can share the code."""
_BYTES_PER_CALL, _MOST_TRIPS = 1 << 20, 64
"""What a call takes and gives should stay in the processor's cache."""


@dataclass(eq=False)
class Family:
    """Sites that one program can run."""

    body: Body
    sites: list[Site] = field(default_factory=list)
    successions: Counter[tuple[Site, Site]] = field(default_factory=Counter)
    chained: set[tuple[Site, Site]] = field(default_factory=set)
    """The successions that the program's loop can make."""

    @property
    def visits(self) -> int:
        return sum(site.visits for site in self.sites)


def drop_dead_writes(sites: Sequence[Site]) -> None:
    """Only what some block takes from on-chip memory has to be put there."""
    taken: defaultdict[int, set[Access]] = defaultdict(set)
    for site in sites:
        for read in site.reads:
            taken[read.memory].add(read.access)
    reads = {memory: frozenset(accesses) for memory, accesses in taken.items()}
    for site in sites:
        site.writes = [x for x in site.writes if x.access.is_global or _is_read(x.access, reads.get(x.memory))]


@lru_cache(maxsize=4096)
def _is_read(write: Access, reads: frozenset[Access] | None) -> bool:
    return any(read.start < write.end and write.start < read.end for read in reads or ())


def families(sites: Sequence[Site], visited: Sequence[Site]) -> list[Family]:
    """A vector function is far quicker with fixed sizes, so each set of those has a family of its own."""
    found: dict[Hashable, Family] = {}
    of_site: dict[Site, Family] = {}
    for site in sites:
        if body := site.block.body:
            key = body, site.block.register_work and site.block.sizes
            of_site[site] = found.setdefault(key, Family(body))
            of_site[site].sites.append(site)
    for (earlier, later), count in Counter(pairwise(visited)).items():
        if (family := of_site.get(earlier)) and family is of_site.get(later):
            family.successions[earlier, later] = count
    return [*found.values()]


def program_for(family: Family) -> Program:
    """It also notes which successions are chained."""
    outputs = tuple(sorted({write.value for site in family.sites for write in site.writes}))
    is_hot, sizes = family.visits >= _FEWEST_HOT_VISITS, zip(*{site.block.sizes for site in family.sites}, strict=True)
    program = Program(family.body, outputs, tuple(x[0] if is_hot and len(set(x)) == 1 else None for x in sizes))
    links, counts = {pair: _link(*pair) for pair in family.successions if is_hot}, Counter[Link]()
    for pair, link in links.items():
        counts.update({link: family.successions[pair]} if link else {})
    for link, count in counts.most_common(1):
        if 3 * count >= family.visits and (trips := _most_trips(family.sites[0], link)) > 1:
            family.chained = {pair for pair in links if links[pair] == link}
            return program._replace(most_trips=trips, link=link)
    return program


def _link(earlier: Site, later: Site) -> Link | None:
    carries: list[tuple[int, Selection] | None] = []
    for read in later.reads:
        writes = (x for x in reversed(earlier.writes) if x.memory == read.memory and not x.access.is_global)
        value, how = next(((x.value, how) for x in writes if (how := meeting(read.access, x.access))), (0, None))
        if isinstance(how, str):
            return None
        carries.append(how and (value, how))
    places = {write[1:3] for write in later.writes if not write.access.is_global}
    kept = {write.value for write in earlier.writes if write[1:3] not in places}
    return Link(tuple(carries), frozenset({write.value for write in earlier.writes} - kept))


def _most_trips(site: Site, link: Link) -> int:
    stacked: list[Port] = [read for read, carry in zip(site.reads, link.carries, strict=True) if not carry]
    stacked += {write.value: write for write in site.writes if write.value not in link.replaced}.values()
    size = sum(prod(port.access.region.box) * port.access.word.itemsize for port in stacked)
    return min(_BYTES_PER_CALL // max(size, 1), _MOST_TRIPS)
