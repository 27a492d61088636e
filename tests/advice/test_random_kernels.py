"""Random kernels follow the advice in their source. A model that shares no code with the product then judges them."""

import random
import warnings
from collections import defaultdict
from functools import reduce
from itertools import combinations
from operator import or_

import pytest

from support.advice import follow, loaded, rewrite, written
from support.check import shaped
from support.interleavings import Step, awaited_by

PIPES = ("V", "MTE2", "MTE3")
HEAD = "from ptojax import *\nfrom support.check import placed\n"
BATCHES = 4


def _work(rng, index):
    tile, other = (f"t[{rng.choice((0, 1, f'2 + {index} % 2', f'2 + {index} % 2'))}]" for _ in range(2))
    window = f"[8 * {index} :][:8]" if rng.random() < 0.8 else "[:8]"
    return rng.choice((f"TLOAD({tile}, x{window})", f"TEXP({tile}, {other})", f"TSTORE(out{window}, {tile})"))


def _block(rng, depth, index, ids, helpers):
    lines = []
    for _ in range(rng.randint(2, 4)):
        choice, (source, destination) = rng.random(), rng.sample(PIPES, 2)
        way = f"PIPE_{source}, PIPE_{destination}"
        if choice < 0.35 / (depth + 1):
            body = _block(rng, depth + 1, counter := f"i{depth}", ids, helpers)
            head = f"for {counter} in range({'n' if not depth else rng.choice((2, 3))}):"
            if rng.random() < 0.4 and (free := ids[way]):
                raising, awaiting = (f"{name}({way}, {free[-1]})" for name in ("set_flag", "wait_flag"))
                lines += raising, head, *(f"    {x}" for x in (awaiting, *body, raising)), awaiting
                free.pop()
            else:
                lines += head, *(f"    {x}" for x in body)
        elif choice < 0.3 and depth:
            lines += f"if {index} {rng.choice(('% 2', '== 0', '> 0'))}:", f"    {_work(rng, index)}"
        elif choice < 0.4 and helpers:
            lines.append(f"{rng.choice(helpers)}({index})")
        else:
            lines.append(_work(rng, index))
        if (choice := rng.random()) < 0.45:
            lines.append(f"pipe_barrier(PIPE_{'ALL' if choice < 0.35 else source})")
        elif choice < 0.7:
            lines += f"set_flag({way}, 0)", f"wait_flag({way}, 0)"
    return lines


def random_kernel(rng):
    """One that is short enough for the model."""
    while not 20 < len(steps_of(text := _any_kernel(rng), 5)) < 150:
        pass
    return text


def _any_kernel(rng):
    ids, helpers = defaultdict(lambda: [1, 2, 3]), ["first", "second"][: rng.randint(0, 2)]
    lines = ["t = [placed(2048 * number) for number in range(4)]"]
    for name in helpers:
        lines += f"def {name}(j):", *(f"    {x}" for x in _block(rng, 9, "j", ids, []))
    lines += _block(rng, 0, "0", ids, helpers)
    lines += "for i in range(n):", *(f"    {x}" for x in _block(rng, 1, "i", ids, helpers))
    if rng.random() < 0.25 and (flags := [number for number, x in enumerate(lines) if "_flag" in x]):
        lost = rng.choice(flags)
        lines[lost] = lines[lost].replace(lines[lost].strip(), "pass")
    return HEAD + "@kernel\ndef k(x, out, n):\n" + "".join(f"    {line}\n" for line in lines)


class Rows:
    def __init__(self, name, first=0):
        self.name, self.first = name, first

    def __getitem__(self, cut):
        return Rows(self.name, self.first + (cut.start or 0))


def steps_of(text, trips):
    """Runs the source with calls that only take notes."""
    steps = []

    def work(pipe, read, written):
        places = (frozenset({(x.name, x.first)}) for x in (read, written))
        steps.append(Step(0, "work", pipe, None, sum(x.kind == "work" for x in steps), *places))

    names = {f"PIPE_{pipe}": pipe for pipe in (*PIPES, "ALL")} | {
        "kernel": lambda function: function,
        "placed": lambda address: Rows("vec", address),
        "TLOAD": lambda tile, window: work("MTE2", window, tile),
        "TEXP": lambda tile, other: work("V", other, tile),
        "TSTORE": lambda window, tile: work("MTE3", tile, window),
        "set_flag": lambda *flag: steps.append(Step(0, "set", flag[0], flag)),
        "wait_flag": lambda *flag: steps.append(Step(0, "wait", flag[1], flag)),
        "pipe_barrier": lambda pipe: steps.append(Step(0, "barrier", pipe)),
    }
    exec(text.removeprefix(HEAD), names)
    names["k"](Rows("x"), Rows("out"), trips)
    return steps


def faults(text, trips, target):
    """None if it hangs. Otherwise the pairs of work that race, and the flags that are ever set twice or left set."""
    steps, places, levels, flags = steps_of(text, trips), defaultdict(list), defaultdict(int), set()
    for position, step in enumerate(steps):
        places[step.kind, step.key].append(position)
        levels[step.key] += {"set": 1, "wait": -1}.get(step.kind, 0)
        flags |= {step.key} if levels[step.key] > 1 else set()
    needs = [awaited_by(steps, position, target) for position in range(len(steps))]
    for (kind, key), waits in list(places.items()):
        if kind == "wait" and len(waits) > len(places["set", key]):
            return None
        for wait, raised in zip(waits, places["set", key] if kind == "wait" else (), strict=False):
            needs[wait].add(raised)
    behind, pending = {}, list(range(len(steps)))
    while pending:
        for position in pending:
            if needs[position] <= behind.keys():
                behind[position] = reduce(or_, (behind[x] | 1 << x for x in needs[position]), 0)
        if pending == (pending := [position for position in pending if position not in behind]):
            return None
    works = [(position, step) for position, step in enumerate(steps) if step.kind == "work"]
    races = {
        (a.name, b.name)
        for (first, a), (second, b) in combinations(works, 2)
        if (a.writes & (b.reads | b.writes) or a.reads & b.writes) and not behind[second] >> first & 1
    }
    return races | flags | {key for key, level in levels.items() if level}


def try_seed(folder, seed):
    """Gives the kinds of advice that it got."""
    rng = random.Random(seed)
    text, target, launches = random_kernel(rng), rng.choice(("a2a3", "a5")), rng.choice(((5,), (4,), (5, 0), (6, 1)))
    file, tensor = written(folder, text), shaped(64, 64)
    kernel = loaded(file).on(target)
    with warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always")
        others = [kernel.trace(tensor, tensor, trips) for trips in launches[1:]]
        advice = [x for x in kernel.advise(tensor, tensor, launches[0], also=others) if x.kind != "buffer"]

    def followed(chosen):
        rewrite(file, text)
        follow(chosen)
        return file.read_text()

    before = {trips: faults(text, trips, target) for trips in {*launches, 0, 2, 7}}
    amended = followed(advice)
    assert not remarks, (seed, remarks[0].message, text)
    assert all(faults(amended, trips, target) == set() for trips in launches), (
        seed,
        amended,
        [faults(amended, x, target) for x in launches],
        advice,
    )
    for _ in range(2):
        amended = followed(rng.sample(advice, rng.randint(0, len(advice))))
        for trips in (x for x in launches if before[x] is not None):
            left = faults(amended, trips, target)
            assert left is not None and left <= before[trips], (seed, text, amended, left - (before[trips] or set()))
    if all(x is not None and all(len(fault) == 2 for fault in x) for x in before.values()):
        amended = followed(x for x in advice if x.kind == "add")
        for trips, found in before.items():  # what is added holds no launch up, even one that was not seen
            left = faults(amended, trips, target)
            assert left is not None and left <= found, (seed, text, amended, left - (before[trips] or set()))
    for item in advice[:1] * all(before[trips] is not None for trips in launches):
        followed([item])
        kernels = kernel, loaded(file).on(target)
        slow, quick = (sum(x.cost(tensor, tensor, trips).cycles for trips in launches) for x in kernels)
        assert item.cycles_saved == pytest.approx(slow - quick, abs=0.01 * slow), (seed, text, item)
    return {item.kind for item in advice}


@pytest.mark.parametrize("batch", range(BATCHES))
def test_advice_cures_every_race_and_brings_in_none(tmp_path, request, batch):
    first, count = request.config.getoption("first_seed"), request.config.getoption("programs") // 2
    kinds = set().union(*(try_seed(tmp_path, seed) for seed in range(first + batch, first + count, BATCHES)))
    assert kinds == {"add", "remove", "narrow"}
