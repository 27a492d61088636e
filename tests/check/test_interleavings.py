"""On small random programs, `check` finds the races and deadlocks that trying every interleaving finds."""

import random
from collections import Counter
from itertools import combinations

import pytest

import ptojax
from support.check import placed, shaped
from support.interleavings import LAUNCHES, conflict, explore, random_program

SYNCHRONISATION = {
    "set": "set_flag(*{key})",
    "wait": "wait_flag(*{key})",
    "take": "get_buf('{pipe}', {key})",
    "release": "rls_buf('{pipe}', {key})",
    "barrier": "pipe_barrier('{pipe}')",
    "meet": "SYNCALL()",
    "signal": "set_cross_core('{pipe}', *EVENTS['{key}'])",
    "await": "wait_cross_core('{pipe}', *EVENTS['{key}'])",
}
WORK = {
    "MTE2": "TLOAD({tile}, {row}, {events})",
    "MTE3": "TSTORE({row}, {tile}, {events})",
    "V": "TEXPANDS({tile}, 1, {events})",
    "S": "TCI({tile}, 0, {events})",
}
EVENTS = {"all": (0, "inter_block"), "down": (1,), "up": (2,)}


def checked(cores, launch, target, sharing):
    """Whether there is a deadlock, and the pairs that race. Work that is not `sharing` gets bytes of its own."""
    lines, work = ["def k(x):", " core = block_idx() + sub_block_idx() + (core_kind() == 'vector')"], {}
    for core, steps in enumerate(cores):
        lines.append(f" if core == {core}:")
        events, space = [], "mat" if LAUNCHES[launch][core] == "cube" else "vec"
        for step in steps:
            if step.kind == "after":
                events.append(f"e{step.key}")
            elif step.kind == "work":
                slots = {x[0]: x[-1] if step in sharing else 2 + step.name for x in step.reads | step.writes}
                tile = f"placed({256 * slots['tile']}, (1, 64), 'i32', loc='{space}')"
                call = WORK[step.pipe].format(tile=tile, row=f"x[{slots.get('row')}][None]", events=", ".join(events))
                lines.append(f"  e{step.name} = {call}")
                work[len(lines)], events = step, []
            else:
                lines.append("  " + SYNCHRONISATION[step.kind].format(**step._asdict()))
    names = {name: getattr(ptojax, name) for name in ptojax.frontends.python.__all__}
    exec("\n".join(lines), scope := {**names, "placed": lambda *a, **k: placed(*a, **k), "EVENTS": EVENTS})
    kernel = ptojax.kernel(scope["k"], mixed=launch == "mixed")
    found = kernel.on(target, cores=1 if launch == "mixed" else len(cores)).check(shaped(32, 64, dtype="int32"))
    assert {finding.kind for finding in found} <= {"race", "deadlock", "uninitialized"}
    is_stuck = any((finding.kind, finding.severity) == ("deadlock", "error") for finding in found)
    return is_stuck, {frozenset(map(work.get, finding.lines)) for finding in found if finding.kind == "race"}


@pytest.mark.parametrize("launch", LAUNCHES)
def test_races_and_deadlocks_are_those_of_all_interleavings(launch, request):
    first, count, seen = request.config.getoption("first_seed"), request.config.getoption("programs"), Counter()
    for seed in range(first, first + 2 * count // len(LAUNCHES[launch]) ** 2):
        rng = random.Random(f"{launch} {seed}")
        cores, target = random_program(rng, launch), rng.choice(("a2a3", "a5"))
        is_stuck, together = explore(cores, launch, target)
        work = [step for steps in cores for step in steps if step.kind == "work"]
        found_stuck, found = checked(cores, launch, target, work)
        assert found_stuck == is_stuck, seed
        seen["stuck"] += is_stuck
        if is_stuck:
            continue
        races = {frozenset(pair) for pair in together if conflict(*pair)}
        # One finding stands for all that its cure would mend, so each pair is then asked about alone.
        assert found <= races and bool(found) == bool(races), seed
        for pair in (frozenset(pair) for pair in combinations(work, 2) if conflict(*pair)):
            assert checked(cores, launch, target, pair) == (False, {pair} & races), seed
            seen["racing" if pair in races else "ordered"] += 1
    assert min(seen["stuck"], seen["racing"], seen["ordered"]) > 0
