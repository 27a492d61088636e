"""Works out the program that would run the sites of each body: what it must give back, and how its trips chain."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from math import prod

from ptojax.engine.step.bodies import Body, Input, Move, Term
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
        site.writes = {
            x: term for x, term in site.writes.items() if x.access.is_global or _is_read(x.access, reads.get(x.memory))
        }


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
    outputs = tuple(dict.fromkeys(term for site in family.sites for term in site.writes.values()))
    terms = (*outputs, *(term for call in family.body.calls for term in call.operands))
    inputs = tuple(sorted({term.source for term in terms if isinstance(term.source, Input)}))
    blocks, is_hot = {site.block for site in family.sites}, family.visits >= _FEWEST_HOT_VISITS
    sizes = tuple(x[0] if is_hot and len(set(x)) == 1 else None for x in zip(*(x.sizes for x in blocks), strict=True))
    program = Program(family.body, inputs, outputs, sizes, max(len(block.words) for block in blocks))
    links, counts = {pair: _link(*pair) for pair in family.successions if is_hot}, Counter[Link]()
    for pair, link in links.items():
        counts.update({link: family.successions[pair]} if link else {})
    for link, count in counts.most_common(1):
        if 3 * count >= family.visits and (trips := _most_trips(family, inputs, link)) > 1:
            family.chained = {pair for pair in links if links[pair] == link}
            return program._replace(most_trips=trips, link=link)
    return program


def _link(earlier: Site, later: Site) -> Link | None:
    carries = set[tuple[Input, Term]]()
    on_chip = [(port, term) for port, term in earlier.writes.items() if not port.access.is_global]
    for read, wanted in later.reads.items():
        for write, term in reversed(on_chip):
            if wanted and write.memory == read.memory and (how := meeting(read.access, write.access)):
                if not isinstance(how, Selection):
                    return None
                carries.add((wanted, Term(term.source, (*term.moves, Move(how, wanted.box)))))
                break
    places = {port[1:] for port in later.writes if not port.access.is_global}
    kept = {term for port, term in earlier.writes.items() if port[1:] not in places}
    return Link(frozenset(carries), frozenset({*earlier.writes.values()} - kept))


def _most_trips(family: Family, inputs: Iterable[Input], link: Link) -> int:
    taken = sum(prod(x.box) * x.size for x in inputs if x not in link.carried)
    given = {term: port.access for site in family.sites for port, term in site.writes.items()}
    size = taken + sum(prod(x.region.box) * x.word.itemsize for term, x in given.items() if term not in link.replaced)
    return min(_BYTES_PER_CALL // max(size, 1), _MOST_TRIPS)
