"""Small random programs, and a machine that tries every order of their steps. It shares no code with the product.

The machine follows "What orders two accesses" in docs/check.md. A flag or an event is a count of sets less waits.
"""

from itertools import combinations
from typing import NamedTuple

OVERLAPPING = {"a2a3": ("V", "MTE3"), "a5": ("MTE3",)}
PIPES = {None: ("S", "V", "MTE2", "MTE3"), "vector": ("S", "V", "MTE2", "MTE3"), "cube": ("S", "MTE2")}
LAUNCHES = {"alone": (None,), "pair": (None, None), "three": (None,) * 3, "mixed": ("cube", "vector", "vector")}
DRAINS = ("set", "release", "signal", "barrier", "meet")
"""They first let their pipe finish its earlier work."""
HOLDS = ("wait", "take", "await", "barrier", "meet", "after")
"""Nothing later starts on their pipe until they are over, and if that is S or ALL, on any."""


class Step(NamedTuple):
    core: int
    kind: str
    pipe: str
    key: object = None
    """A flag's pipes and id, a mutex, an event, or for "after", the name of the work that it awaits."""
    name: int = 0
    """Of work."""
    reads: frozenset = frozenset()
    writes: frozenset = frozenset()


def _work(rng, core, kind, name):
    pipe = rng.choice(PIPES[kind][kind == "cube" :])
    tile, row = frozenset({("tile", core, rng.choice((0, 0, 1)))}), frozenset({("row", rng.choice((0, 0, 1)))})
    reads, writes = {"MTE2": (row, tile), "MTE3": (tile, row)}.get(pipe, (frozenset(), tile))
    return Step(core, "work", pipe, None, name, reads, writes)


def random_program(rng, launch):
    """One list of steps for each core. Most waits have their sets, though not always in a place that works."""
    kinds = LAUNCHES[launch]
    count = 5 if len(kinds) == 1 else 2
    cores = [[_work(rng, core, kind, 10 * core + n) for n in range(count)] for core, kind in enumerate(kinds)]

    def insert(core, *steps):
        places = sorted(rng.randint(0, len(cores[core])) for _ in steps)
        places = [places[0]] * len(steps) if rng.random() < 0.4 else places
        steps = steps[::-1] if rng.random() < 0.1 and steps[0][0] != "take" else steps
        for place, step in reversed(list(zip(places, steps, strict=True))):
            if rng.random() > 0.02:
                cores[core].insert(place, Step(core, *step))

    for core, kind in enumerate(kinds):
        takers = [(pipe, mutex) for pipe in PIPES[kind] for mutex in (0, 1)]
        rng.shuffle(takers)
        for _ in range(rng.randint(1, count + 1)):
            (source, destination), choice = rng.sample(PIPES[kind], 2), rng.random()
            if choice < 0.5:
                flag = source, destination, rng.choice((0, 0, 1))
                insert(core, ("set", source, flag), ("wait", destination, flag))
            elif choice < 0.8:
                pipe, mutex = takers.pop()
                insert(core, ("take", pipe, mutex), ("release", pipe, mutex))
            else:
                insert(core, ("barrier", rng.choice((source, "ALL"))))
    for _ in range(rng.randint(1, 2) if len(kinds) > 1 else 0):
        way = rng.choice(("all", "meet") if launch != "mixed" else ("down", "up", "all", "meet"))
        for core, kind in enumerate(kinds):
            signal, wait = ((name, rng.choice(PIPES[kind]), way) for name in ("signal", "await"))
            if way in ("down", "up"):
                insert(core, signal if (kind == "cube") == (way == "down") else wait)
            else:
                insert(core, *([("meet", "ALL")] if way == "meet" else [signal, wait]))
    for steps in cores:
        for earlier, later in combinations([step for step in steps if step.kind == "work"], 2):
            if rng.random() < 0.1:
                steps.insert(steps.index(later), Step(later.core, "after", later.pipe, earlier.name))
    return cores


def awaited_by(steps, at, target):
    """The positions of the steps of its own core that must be over before that one."""
    step, found = steps[at], set()
    for position, earlier in enumerate(steps[:at]):
        is_in_turn = earlier.pipe == step.pipe or step.pipe == "ALL"
        if earlier.kind in HOLDS and (is_in_turn or earlier.pipe in ("S", "ALL")):
            found.add(position)
        if is_in_turn and step.kind in DRAINS:
            found.add(position)
        if is_in_turn and step.kind == earlier.kind == "work" and step.pipe not in OVERLAPPING[target]:
            found.add(position)
        if step.kind == "after" and earlier.kind == "work" and earlier.name == step.key:
            found.update(n for n in range(position + 1) if steps[n].pipe == earlier.pipe)
    return found


def explore(cores, launch, target):
    """Whether some order gets stuck, and the pairs of work that some order could go on with at the same moment."""
    kinds = LAUNCHES[launch]
    steps = {(core, at): step for core, own in enumerate(cores) for at, step in enumerate(own)}
    needs = {(core, at): {(core, n) for n in awaited_by(cores[core], at, target)} for core, at in steps}

    def places(core, kind, key):
        return [(core, at) for at, step in enumerate(cores[core]) if (step.kind, step.key) == (kind, key)]

    def count(done, *what):
        return sum(place in done for place in places(*what))

    def may_go(place, done):
        step = steps[place]
        core, kind, _, key = step[:4]
        if kind == "wait":
            return count(done, core, "set", key) > count(done, core, kind, key)
        if kind == "await":
            senders = [n for n, other in enumerate(kinds) if (other == kinds[core]) == (key == "all")]
            return all(count(done, n, "signal", key) > places(core, kind, key).index(place) for n in senders)
        if kind == "take":
            holders = {steps[other].pipe for other in places(core, kind, key) if other < place}
            return holders <= {steps[other].pipe for other in places(core, "release", key) if other in done}
        if kind == "meet":
            turn = places(core, kind, key).index(place)
            meetings = [places(other, kind, key) for other in range(len(cores))]
            return all(turn < len(own) and needs[own[turn]] <= done for own in meetings)
        return True

    is_stuck, together, seen, states = False, set(), set(), [frozenset()]
    while states:
        done = states.pop()
        ready = [place for place in steps if place not in done and needs[place] <= done and may_go(place, done)]
        is_stuck |= not ready and len(done) < len(steps)
        together.update(combinations([steps[place] for place in ready if steps[place].kind == "work"], 2))
        fresh = {done | {place} for place in ready} - seen
        seen |= fresh
        states += fresh
    return is_stuck, together


def conflict(a, b):
    return bool(a.writes & (b.reads | b.writes) or b.writes & a.reads)
