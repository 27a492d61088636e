"""What orders two accesses, and what does not."""

import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import ptojax
from ptojax import (
    MSCATTER,
    PIPE_ALL,
    PIPE_MTE2,
    PIPE_MTE3,
    PIPE_S,
    PIPE_V,
    SYNCALL,
    TADD,
    TEXP,
    TEXPANDS,
    TLOAD,
    TSTORE,
    TSYNC,
    Tile,
    block_idx,
    get_buf,
    pipe_barrier,
    rls_buf,
    set_cross_core,
    set_flag,
    wait_cross_core,
    wait_flag,
)
from ptojax.check import findings
from support.check import calls, flag, only, placed, shaped, without

X = shaped(8, 64)


def streaming(x, out, without=None):
    def order(source, destination):
        if without != (source, destination):
            flag(source, destination)

    a, b, c = placed(0), placed(0x800), placed(0x1000)
    for top in range(0, len(x), 8):
        order(PIPE_V, PIPE_MTE2)
        TLOAD(a, x[top : top + 8])
        TLOAD(b, x[top : top + 8])
        order(PIPE_MTE2, PIPE_V)
        order(PIPE_MTE3, PIPE_V)
        TEXP(c, a)
        TADD(c, c, b)
        order(PIPE_V, PIPE_MTE3)
        TSTORE(out[top : top + 8], c)


@pytest.mark.parametrize(
    ("pipes", "hazard", "lines"),
    [
        ((PIPE_MTE2, PIPE_V), "read after write", ["TLOAD", "TEXP"]),
        ((PIPE_V, PIPE_MTE3), "read after write", ["TADD", "TSTORE"]),
        ((PIPE_V, PIPE_MTE2), "write after read", ["TEXP", "TLOAD"]),
        ((PIPE_MTE3, PIPE_V), "write after read", ["TSTORE", "TEXP"]),
    ],
)
def test_one_missing_flag_is_one_finding_however_often_it_is_missed(pipes, hazard, lines):
    x, kernel = shaped(80, 64), ptojax.kernel(streaming).on(cores=1)
    assert kernel.check(x, x) == []
    race = only(kernel.check(x, x, pipes), "race")
    assert calls(race, __file__) == lines
    assert hazard in str(race) and f"from {pipes[0].name} to {pipes[1].name}" in str(race)


def test_each_missing_flag_is_a_finding_of_its_own():
    trace = ptojax.kernel(streaming).trace(shaped(80, 64), shaped(80, 64))
    bare = without(trace, {time for time, instr in enumerate(trace.instrs) if "flag" in instr.op.name})
    assert [finding.kind for finding in findings(bare)] == ["race"] * 4
    assert findings(replace(bare, is_synchronised_by_toolchain=True)) == []


def _by_mutex(load, first, second):
    get_buf(PIPE_MTE2, first)
    load()
    rls_buf(PIPE_MTE2, first)
    get_buf(PIPE_MTE3, second)
    rls_buf(PIPE_MTE3, second)


BETWEEN_LOAD_AND_STORE = {
    "a flag": (True, lambda load: (load(), flag(PIPE_MTE2, PIPE_MTE3))),
    "two flags in a chain": (True, lambda load: (load(), flag(PIPE_MTE2, PIPE_V), flag(PIPE_V, PIPE_MTE3))),
    "the chain backwards": (False, lambda load: (load(), flag(PIPE_V, PIPE_MTE3), flag(PIPE_MTE2, PIPE_V))),
    "a flag the wrong way": (False, lambda load: (load(), flag(PIPE_MTE3, PIPE_MTE2))),
    "a flag set too early": (False, lambda load: (set_flag("MTE2", "MTE3", 0), load(), wait_flag("MTE2", "MTE3", 0))),
    "a wait on the scalar pipe": (True, lambda load: (load(), flag(PIPE_MTE2, PIPE_S))),
    "TSYNC on the event": (True, lambda load: TSYNC(load())),
    "a barrier of all pipes": (True, lambda load: (load(), pipe_barrier(PIPE_ALL))),
    "a barrier of each": (False, lambda load: (load(), pipe_barrier(PIPE_MTE2), pipe_barrier(PIPE_MTE3))),
    "SYNCALL": (True, lambda load: (load(), SYNCALL())),
    "one mutex": (True, lambda load: _by_mutex(load, 3, 3)),
    "two mutexes": (False, lambda load: _by_mutex(load, 3, 4)),
}


@pytest.mark.parametrize("name", BETWEEN_LOAD_AND_STORE)
def test_what_orders_two_pipes(name):
    is_ordered, synchronised = BETWEEN_LOAD_AND_STORE[name]

    @ptojax.kernel
    def kernel(x, out):
        tile = placed(0)
        synchronised(lambda: TLOAD(tile, x))
        TSTORE(out, tile)

    assert [finding.kind for finding in kernel.check(X, X)] == ([] if is_ordered else ["race"])


def test_only_a2a3_overlaps_vector_instructions():
    @ptojax.kernel
    def kernel(has_barrier):
        tile = placed(0)
        TEXPANDS(tile, 1.0)
        if has_barrier:
            pipe_barrier(PIPE_V)
        TEXP(tile, tile)

    assert "add pipe_barrier(PIPE_V)" in str(only(kernel.on("a2a3").check(False), "race", "warning"))
    assert kernel.on("a2a3").check(True) == kernel.on("a5").check(False) == []


def test_two_stores_to_one_place_need_a_barrier_unless_they_are_atomic():
    @ptojax.kernel
    def kernel(out, atomic):
        tile = placed(0)
        TSTORE(out, tile, TEXPANDS(tile, 1.0), atomic=atomic)
        TSTORE(out, tile, atomic=atomic)

    assert "write after write" in str(only(kernel.check(X, "none"), "race", "warning"))
    assert kernel.check(X, "add") == []


def test_the_toolchain_orders_unplaced_tiles_and_what_passes_through_them():
    @ptojax.kernel
    def kernel(x, out, last):
        fixed, free = placed(0), Tile((8, 64), "f32")
        TEXP(free, fixed, TLOAD(fixed, x))
        TSTORE(out, free)
        TLOAD(free, out)
        if last:
            TLOAD(fixed, x)  # after the load of `free`, which waited for the TEXP
        else:
            TSTORE(out, fixed)

    assert kernel.check(X, X, True) == []
    assert {finding.kind for finding in kernel.check(X, X, False)} == {"race"}


def storing(out, window, **more):
    tile = Tile((8, 32), "f32")
    TEXPANDS(tile, 1.0)
    TSTORE(window(out, block_idx()), tile, **more)


@pytest.mark.parametrize(
    ("window", "shared"),
    [
        (lambda out, core: out[:8, 32 * core : 32 * core + 32], None),
        (lambda out, core: out[core::2, :32], None),
        (lambda out, core: out[:8, 31 * core : 31 * core + 32], "[124, 1920)"),
        (lambda out, core: out[7 * core : 7 * core + 8, 16:48], "[1856, 1984)"),
    ],
)
def test_cores_race_only_on_bytes_that_they_share(window, shared):
    kernel = ptojax.kernel(storing).on(cores=2)
    found = kernel.check(shaped(16, 64), window)
    if shared:
        text = str(only(found, "race"))
        assert f"bytes {shared} of out" in text and "core 0" in text and "core 1" in text
    else:
        assert found == []
    assert kernel.check(shaped(16, 64), window, atomic="add") == []


def test_a_plain_store_races_with_an_atomic_one():
    @ptojax.kernel
    def kernel(out):
        storing(out, lambda out, _: out, atomic="add" if block_idx() else "none")

    only(kernel.on(cores=3).check(shaped(8, 32)), "race")


def _signal(sender, receiver):
    set_cross_core(sender, 0, "inter_block")
    wait_cross_core(receiver, 0, "inter_block")


@pytest.mark.parametrize(
    ("meet", "is_ordered"),
    [
        (lambda: None, False),
        (lambda: pipe_barrier(PIPE_ALL), False),
        (SYNCALL, True),
        (lambda: _signal(PIPE_MTE3, PIPE_MTE2), True),
        (lambda: _signal(PIPE_V, PIPE_MTE2), False),
        (lambda: _signal(PIPE_MTE3, PIPE_V), False),
    ],
)
def test_what_orders_two_cores(meet, is_ordered):
    @ptojax.kernel
    def kernel(shared):
        mine, theirs = placed(0), placed(0x800)
        TSTORE(shared[block_idx()], mine, TEXPANDS(mine, 1.0))
        meet()
        TLOAD(theirs, shared[(block_idx() + 1) % 4])

    assert [finding.kind for finding in kernel.on(cores=4).check(shaped(4, 8, 64))] == ([] if is_ordered else ["race"])


def test_cores_may_scatter_into_one_table():
    @ptojax.kernel
    def kernel(table, indices, also_loads):
        rows, where = Tile((8, 64), "f32"), Tile((1, 8), "i32")
        TEXPANDS(rows, 1.0)
        TLOAD(where, indices[block_idx()])
        MSCATTER(table, rows, where)
        if also_loads:
            TLOAD(rows, table[:8])

    tensors = shaped(100, 64), shaped(2, 8, dtype=np.int32)
    assert kernel.on(cores=2).check(*tensors, False) == []
    only(kernel.on(cores=2).check(*tensors, True), "race", "warning")


def test_flags_and_mutexes_that_do_not_pair_up():
    @ptojax.kernel
    def kernel(*actions):
        for action in actions * 3:
            action(PIPE_V, 1) if action in (get_buf, rls_buf) else action(PIPE_V, PIPE_MTE2, 1)

    assert kernel.check(set_flag, wait_flag) == kernel.check(get_buf, rls_buf) == []
    assert "flag 1 from V to MTE2 is still set" in str(only(kernel.check(set_flag), "deadlock", "warning"))
    assert "PIPE_MTE2 of core 0 waits for flag 1" in str(only(kernel.check(wait_flag), "deadlock"))
    assert "PIPE_V of core 0 waits for mutex 1" in str(only(kernel.check(get_buf), "deadlock"))
    assert "which it does not hold" in str(only(kernel.check(rls_buf), "deadlock", "warning"))


@pytest.mark.parametrize(("is_held", "kinds"), [(True, []), (False, ["race", "deadlock"])])
def test_only_the_holder_of_a_mutex_hands_it_over(is_held, kinds):
    @ptojax.kernel
    def copy(x, out):
        if is_held:
            get_buf(PIPE_MTE2, 0)
        TLOAD(tile := placed(0), x)
        rls_buf(PIPE_MTE2, 0)
        get_buf(PIPE_MTE3, 0)
        TSTORE(out, tile)
        rls_buf(PIPE_MTE3, 0)

    assert [x.kind for x in copy.check(X, X)] == kinds


@pytest.mark.parametrize("is_cycle", [False, True])
def test_waits_that_hold_each_other_up_are_one_finding(is_cycle):
    @ptojax.kernel
    def kernel():
        wait_flag(PIPE_MTE2, PIPE_V, 0)
        flag(PIPE_V, PIPE_MTE3)
        wait_flag(PIPE_MTE3, PIPE_MTE2, 0)
        set_flag(PIPE_MTE3, PIPE_MTE2, 0)
        if is_cycle:
            set_flag(PIPE_MTE2, PIPE_V, 0)

    text = str(only(kernel.on(cores=3).check(), "deadlock"))
    assert re.findall(r"PIPE_(\w+) of core 0 waits", text) == ["V", "MTE3", "MTE2"]
    assert ("no set_flag raises it" in text) != is_cycle


def test_assembly_has_races_only_if_it_has_synchronisation_of_its_own():
    def assembly(*flags):
        tile, window = "!pto.tile_buf<vec, 8x64xf32>", "!pto.partition_tensor_view<8x64xf32>"
        first, second = (
            f"pto.set_flag[{pipes}, <EVENT_ID0>] pto.wait_flag[{pipes}, <EVENT_ID0>]" if pipes in flags else ""
            for pipes in (loaded, computed)
        )
        return ptojax.parse(f"""func.func @f(%x: !pto.ptr<f32>) {{
            %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index  %at = arith.constant 0 : i64
            %c8 = arith.constant 8 : index  %c64 = arith.constant 64 : index
            %v = pto.make_tensor_view %x, shape = [%c8, %c64], strides = [%c64, %c1] : !pto.tensor_view<?x?xf32>
            %w = pto.partition_view %v, offsets = [%c0, %c0], sizes = [%c8, %c64]
                : !pto.tensor_view<?x?xf32> -> {window}
            %t = pto.alloc_tile addr = %at : {tile}
            pto.tload ins(%w : {window}) outs(%t : {tile})
            {first}
            pto.texp ins(%t : {tile}) outs(%t : {tile})
            {second}
            pto.tstore ins(%t : {tile}) outs(%w : {window})
            return
        }}""")

    loaded, computed = "<PIPE_MTE2>, <PIPE_V>", "<PIPE_V>, <PIPE_MTE3>"
    assert assembly().check(X) == assembly(loaded, computed).check(X) == []
    assert only(assembly(loaded).check(X), "race").lines == (10, 12)


def test_a_mutex_that_is_not_released_is_one_deadlock_for_check_and_cost_and_no_race():
    @ptojax.kernel
    def kernel(x, out):
        tile = placed(0)
        get_buf(PIPE_MTE2, 5)
        TLOAD(tile, x)
        get_buf(PIPE_MTE3, 5)
        TSTORE(out, tile)
        rls_buf(PIPE_MTE3, 5)

    finding = only(kernel.check(X, X), "deadlock")
    assert "PIPE_MTE3 of core 0 waits for mutex 5, which PIPE_MTE2 does not release" in str(finding)
    assert finding.lines[0] - finding.lines[1] == 2
    assert kernel.cost(X, X).warnings == [finding]
    x = np.arange(512, dtype=np.float32).reshape(8, 64)
    np.testing.assert_array_equal(kernel(x, np.zeros_like(x))["out"], x)  # as in release 0.1.0


# Random programs, against a graph of who waits for whom and plain sets of bytes.

PIPES = (PIPE_MTE2, PIPE_V, PIPE_MTE3)


def random_program(rng):
    program = []
    for _ in range(rng.integers(3, 9)):
        source, destination = rng.permutation(3)[:2]
        pitch, rows, columns = 8 * rng.integers(1, 5), rng.integers(1, 4), rng.integers(1, 9)
        tile = (int(32 * rng.integers(0, 8)), int(pitch), int(rows), int(columns))
        program.append(("access", source, tile, tuple(map(int, rng.integers(0, 12, 2)))))
        program += [("flag", source, destination)] * (rng.random() < 0.7) + [("all",)] * (rng.random() < 0.1)
    return program


def run_program(memory, program):
    for what, *details in program:
        if what == "access":
            pipe, (address, pitch, rows, columns), (top, left) = details
            tile = placed(address, (4, pitch), valid=(rows, columns))
            window = memory[top : top + rows, left : left + columns]
            (lambda: TLOAD(tile, window), lambda: TEXPANDS(tile, 0.0), lambda: TSTORE(window, tile))[pipe]()  # noqa: B023
        else:
            flag(*(PIPES[pipe] for pipe in details)) if details else pipe_barrier(PIPE_ALL)


def has_race(program):
    before, accesses = [set(), set(), set()], []
    for what, *details in program:
        if what == "all":
            before = [set().union(*before) for _ in PIPES]
        elif what == "flag":
            before[details[1]] |= before[details[0]]
        else:
            pipe, (address, pitch, rows, columns), (top, left) = details
            local = {address // 4 + row * pitch + column for row, column in np.ndindex(rows, columns)}
            far = {(top + row, left + column) for row, column in np.ndindex(rows, columns)}
            before[pipe].add(len(accesses))
            accesses.append((set(before[pipe]), *((far, local), (set(), local), (local, far))[pipe]))
    return any(
        earlier not in known and (writes & (their_reads | their_writes) or reads & their_writes)
        for (earlier, (_, reads, writes)), (_, (known, their_reads, their_writes)) in combinations(
            enumerate(accesses), 2
        )
    )


def test_random_programs_race_exactly_when_a_plain_search_says_so():
    rng, kernel, verdicts = np.random.default_rng(7), ptojax.kernel(run_program), []
    for _ in range(400):
        program = random_program(rng)
        found = kernel.check(shaped(16, 20), tuple(program))
        verdicts.append(any((finding.kind, finding.severity) == ("race", "error") for finding in found))
        assert verdicts[-1] == has_race(program), program
    assert 100 < sum(verdicts) < 300
