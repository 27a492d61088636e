"""A flag is one bit, and an event between cores has a counter of four bits that outlives the launch."""

import pytest

import ptojax
from ptojax import block_idx, core_kind, set_cross_core, set_flag, wait_cross_core, wait_flag
from support.check import calls, flag, only, placed, shaped


def script(words):
    """+ sets a flag and - awaits it. > and < do so for one in the other direction."""
    steps = {"+": (set_flag, "MTE2", "V"), "-": (wait_flag, "MTE2", "V"), ">": (set_flag, "V", "MTE2")}
    steps["<"] = wait_flag, "V", "MTE2"

    def body():
        for function, *pipes in map(steps.get, words):
            function(*pipes, 0)

    return ptojax.kernel(body).check()


@pytest.mark.parametrize("words", ["+-+-", "-+-+", "--++", "+<+->-"])
def test_a_flag_that_is_awaited_before_it_is_set_again_is_fine(words):
    assert script(words) == []


@pytest.mark.parametrize("words", ["++--", "+-+><+--"])
def test_a_flag_is_one_bit(words):
    finding = only(script(words), "deadlock", "warning")
    assert "flag 0 from MTE2 to V, which line" in str(finding) and len(finding.lines) == 2


def test_flags_of_other_ids_pipes_and_cores_are_other_bits():
    @ptojax.kernel
    def k():
        flags = ("MTE2", "V", 0), ("MTE2", "V", 1), ("MTE2", "S", 0), ("V", "MTE2", 0)
        for function in (set_flag, wait_flag):
            for each in flags:
                function(*each)
            ptojax.SYNCALL()

    assert k.on(cores=2).check() == []


@ptojax.kernel(mixed=True)
def stream(sets, waits, credit=None, pipe="FIX"):
    """The vector cores send. With a `credit`, each sends at most so many more than the cube has answered."""
    if core_kind() == "vector":
        for number in range(sets):
            if credit and number >= credit:
                wait_cross_core("V", 1)
            set_cross_core("V", 0)
        return
    for number in range(waits):
        wait_cross_core(pipe, 0)
        if credit and number < sets - credit:
            set_cross_core("FIX", 1)


@pytest.mark.parametrize(
    ("counts", "severity", "text"),
    [
        ((15, 15), None, None),
        ((16, 16), "warning", "may be set over 15 times ahead"),
        ((40, 40, 15), None, None),
        ((40, 40, 15, "S"), None, None),
        ((40, 40, 16), "warning", "may be set over 15 times ahead"),
        ((15, 0), "warning", "next launch"),
        ((3, 2), "warning", "is set 3 times and awaited twice"),
        ((16, 0), "error", "counter holds 15"),
        ((17, 1), "error", "counter holds 15"),
    ],
)
@pytest.mark.parametrize("target", ["a2a3", "a5"])
def test_a_counter_has_four_bits(target, counts, severity, text):
    kernel = stream.on(target, cores=2)
    if severity:
        found = kernel.check(*counts)  # the answers of a stream are events too
        assert {(x.kind, x.severity, text in str(x)) for x in found} == {("deadlock", severity, True)}
        assert calls(found[0], __file__)[0] == "set_cross_core"
    else:
        assert kernel.check(*counts) == []
    assert kernel(*counts) == {}


def test_an_overflow_that_no_timing_avoids_is_an_error():
    @ptojax.kernel(mixed=True)
    def k(count):
        for event in [0] * count + [1] if core_kind() == "cube" else [1] + [0] * count:
            (set_cross_core if core_kind() == "cube" else wait_cross_core)("S", event)

    assert k.check(15) == []
    assert "is set over 15 times ahead" in str(only(k.check(16), "deadlock"))


def test_each_core_has_its_own_counter_for_an_event_among_all():
    @ptojax.kernel
    def k(absent):
        for _ in range(20):
            set_cross_core("MTE3", 0, "inter_block")
            wait_cross_core("MTE2", 0, "inter_block")
            flag("MTE2", "MTE3")
        set_cross_core("MTE3", 1, "inter_block")
        if block_idx() != absent:
            wait_cross_core("S", 1, "inter_block")

    assert k.on(cores=3).check(-1) == []
    assert "event 1 among all cores is set once" in str(only(k.on(cores=3).check(1), "deadlock", "warning"))


def test_a_wait_for_all_names_a_core_that_never_sets_the_event():
    @ptojax.kernel
    def k():
        if block_idx() != 2:
            set_cross_core("MTE3", 0, "inter_block")
        wait_cross_core("S", 0, "inter_block")

    assert "never comes from core 2" in str(only(k.on(cores=4).check(), "deadlock"))


def test_edges_grow_as_the_cores_do():
    @ptojax.kernel
    def k():
        set_cross_core("MTE3", 0, "inter_block")
        wait_cross_core("S", 0, "inter_block")

    assert len(list(k.on(cores=50).trace().edges)) < 2 * 50


def test_a_printed_trace_keeps_its_counters():
    printed = ptojax.parse(str(stream.trace(16, 0)))
    assert [x.severity for x in printed.check(16, 0)] == ["error", "error"]  # each vector core now has its own line


@ptojax.kernel(mixed=True)
def two_sets(x, second_pipe, second_id, waits_first):
    """The vector cores announce a store, and then something else. The cube loads after `waits_first` of its waits."""
    events = 0, second_id
    if core_kind() == "vector":
        ptojax.TEXPANDS(row := ptojax.Tile((8, 16), "f16"), 1)
        ptojax.TSTORE(x[8 * ptojax.sub_block_idx() :][:8], row)
        for pipe, event in zip(("MTE3", second_pipe), events, strict=True):
            set_cross_core(pipe, event)
        return
    for number, event in enumerate(events, 1):
        wait_cross_core("MTE2", event)
        if number == waits_first:
            ptojax.TLOAD(placed(0, (16, 16), "f16", loc="mat"), x)


@pytest.mark.parametrize(
    ("second", "kinds"), [(("V", 0, 1), ["race"]), (("V", 0, 2), []), (("V", 1, 1), []), (("MTE3", 0, 1), [])]
)
def test_a_set_on_another_pipe_may_answer_the_wait_for_an_earlier_one(second, kinds):
    assert [x.kind for x in two_sets.check(shaped(16, 16, dtype="float16"), *second)] == kinds


def test_a_set_that_is_held_up_leaves_its_wait_to_a_later_one():
    @ptojax.kernel(mixed=True)
    def k():
        if core_kind() == "vector":
            wait_cross_core("MTE2", 1)
            set_cross_core("MTE2", 0)
            set_cross_core("V", 0)
        else:
            wait_cross_core("FIX", 0)
            set_cross_core("FIX", 1)
            wait_cross_core("FIX", 0)

    assert k.check() == []
