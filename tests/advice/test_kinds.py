"""Each kind of advice, on kernels small enough to work out by hand."""

from textwrap import indent

import pytest

import ptojax
from support.advice import follow, loaded, marked, written
from support.check import shaped

X = shaped(128, 64)
HEAD = """\
from ptojax import *
from support.check import placed

@kernel
def k(x, out, n):
    a, b, c = (placed(0x8000 * number) for number in range(3))
"""
LOAD, EXP, STORE = "TLOAD(a, x[:8])", "TEXP(b, a)", "TSTORE(out[:8], b)"


def pair(source, destination, number=0, mark=""):
    return "\n".join(f"{name}(PIPE_{source}, PIPE_{destination}, {number}){mark}" for name in ("set_flag", "wait_flag"))


def loop(*lines, head="for i in range(n):"):
    body = "\n".join(lines).replace("[:8]", "[8 * i :][:8]")
    return f"{head}\n{indent(body, '    ')}"


class Case:
    def __init__(self, folder, *lines, target="a2a3", cores=1, n=8):
        self.file, self.n = written(folder, HEAD + indent("\n".join(lines), "    ") + "\n"), n
        self._settings = target, cores

    @property
    def kernel(self):
        return loaded(self.file).on(*self._settings)

    def advice(self, *kinds, **more):
        return [x for x in self.kernel.advise(X, X, self.n, **more) if x.kind in (kinds or ("add", "remove", "narrow"))]

    def cycles(self):
        return self.kernel.cost(X, X, self.n).cycles

    def is_clean(self, n=None):
        return not self.kernel.check(X, X, self.n if n is None else n)

    def removed(self, **more):
        return tuple(sorted(line for x in self.advice("remove", **more) for line in x.lines))


@pytest.fixture
def case(tmp_path):
    return lambda *lines, **settings: Case(tmp_path, *lines, **settings)


def test_a_missing_flag_is_added_with_a_free_id_and_its_true_cost(case):
    k = case("TLOAD(c, x[:8])", pair("MTE2", "V"), "TEXP(c, c)", f"{LOAD}  # racing", f"{EXP}  # racing")
    (advice,), before = k.advice(), k.cycles()
    assert isinstance(advice, ptojax.Advice) and (advice.kind, advice.lines) == ("add", marked(k.file, "racing"))
    assert "set_flag(PIPE_MTE2, PIPE_V, 1)" in str(advice) and "1 launch on 1 core" in str(advice)
    follow([advice])
    assert k.is_clean() and advice.cycles_saved == pytest.approx(before - k.cycles(), abs=0.01) and not k.advice()
    assert advice.cycles_saved < 0


def test_a_flag_across_a_loop_is_primed_and_drained(case):
    k = case(loop(LOAD, pair("MTE2", "V"), "TEXP(a, a)", pair("V", "MTE3"), "TSTORE(out[:8], a)"))
    (advice,) = k.advice()
    assert "Before the loop at line 7, add:\n      set_flag(PIPE_MTE3, PIPE_MTE2, 0)" in str(advice)
    assert "After the loop at line 7, add:\n      wait_flag(PIPE_MTE3, PIPE_MTE2, 0)" in str(advice)
    follow([advice])
    assert all(map(k.is_clean, (0, 1, 8, 16)))


@pytest.mark.parametrize(("buffers", "stores"), [(2, 1), (3, 3)])
def test_a_cure_keeps_the_overlap_of_several_buffers(case, buffers, stores):
    turn, store = f"t = [a, b, c][i % {buffers}]", "TSTORE(out[:8], t)\npipe_barrier(PIPE_MTE3)"
    work = "TLOAD(t, x[:8])", pair("MTE2", "V"), "TEXP(t, t)", pair("V", "MTE3", "i % 3"), *[store] * stores
    wait = f"if i >= {buffers}: wait_flag(PIPE_MTE3, PIPE_MTE2, i % {buffers})"
    free = f"if i + {buffers} < n: set_flag(PIPE_MTE3, PIPE_MTE2, i % {buffers})"
    by_hand, k = case(loop(turn, wait, *work, free), n=16), case(loop(turn, *work), n=16)
    follow(k.advice("add"))
    assert by_hand.is_clean() and k.is_clean() and k.cycles() < 1.01 * by_hand.cycles()


def test_a_race_on_one_pipe_gets_that_pipes_barrier(case):
    k = case("TEXPANDS(a, 1.0)", EXP)
    (advice,) = k.advice()
    assert "pipe_barrier(PIPE_V)" in str(advice) and not case("TEXPANDS(a, 1.0)", EXP, target="a5").advice()


def test_an_id_of_a_line_that_never_ran_is_not_free(case):
    k = case(LOAD, loop(pair("MTE2", "V")), EXP, n=0)
    follow(k.advice())
    assert k.is_clean(0) and k.is_clean(3)


def test_a_line_with_a_barrier_and_a_flag_is_not_narrowed(case):
    raising, awaiting = pair("V", "S").split("\n")
    assert not case(LOAD, f"pipe_barrier(PIPE_ALL); {raising}", awaiting, EXP).advice()


def test_an_id_in_use_is_shared_only_where_it_is_down(case):
    flags = [pair("MTE2", "V", number).split("\n") for number in range(8)]
    held = [x for number, x in enumerate(flags) if number != 5]
    k = case(*flags[5], *(x[0] for x in held), LOAD, EXP, *(x[1] for x in held))
    (advice,) = k.advice("add")
    assert "wait_flag(PIPE_MTE2, PIPE_V, 5)" in str(advice)
    (advice,) = case(*(x[0] for x in flags), LOAD, EXP, *(x[1] for x in flags)).advice("add")
    assert "pipe_barrier(PIPE_ALL)" in str(advice)


@pytest.mark.parametrize("lost", [0, 1], ids=["set", "wait"])
def test_half_a_flag_gets_its_other_half(case, lost):
    halves = pair("MTE2", "V", 3).split("\n")
    k = case(LOAD, halves[1 - lost], EXP)
    (advice,) = k.advice()
    assert advice.kind == "add" and halves[lost] in str(advice) and "Delete" not in str(advice)
    follow([advice])
    assert k.is_clean()


def test_a_loop_that_hangs_for_want_of_priming(case):
    waiting, freeing = pair("V", "MTE2").split("\n")[::-1]
    k = case(loop(waiting, LOAD, pair("MTE2", "V"), EXP, freeing), target="a5")
    follow(k.advice())
    assert k.is_clean() and k.is_clean(0)


def test_a_flag_that_only_hangs_the_kernel_is_removed_and_other_flags_stay_whole(case):
    raising, awaiting = pair("V", "MTE2", mark="  # needless").split("\n")
    k = case(awaiting, LOAD, pair("MTE2", "V"), "pipe_barrier(PIPE_ALL)", EXP, raising)
    advice = k.advice()
    assert marked(k.file, "needless") in [x.lines for x in advice]
    follow(advice)
    assert k.is_clean()


def test_a_line_does_not_go_beside_a_branch_that_another_kind_of_core_skips(tmp_path):
    text = HEAD.replace("@kernel", "@kernel(mixed=True)") + f"    if core_kind() == 'vector':\n        {LOAD}\n"
    file = written(tmp_path, f"{text}    if core_kind() == 'vector':\n        {EXP}\n")
    (advice,) = loaded(file).advise(X, X, 0)
    assert "Before line 10, add" in str(advice) and "block at" not in str(advice)


def test_a_cure_does_not_make_a_mutex_wait_for_ever(case):
    lines = "get_buf(PIPE_V, 1)", "get_buf(PIPE_MTE2, 1)", "rls_buf(PIPE_MTE2, 1)", LOAD, "a.set_value(0, 0, 1.0)"
    k = case(*lines, "rls_buf(PIPE_V, 1)")
    with pytest.warns(RuntimeWarning, match="No flag or barrier was found"):
        assert not k.advice("add")


def test_a_stray_set_is_removed(case):
    k = case(LOAD, pair("MTE2", "V"), EXP, "set_flag(PIPE_MTE2, PIPE_V, 0)  # needless")
    assert [(x.kind, x.lines) for x in k.advice()] == [("remove", marked(k.file, "needless"))]


def test_an_accepted_race_gets_no_cure(case):
    assert not case(LOAD, f"{EXP}  # ptojax: ignore[race]").advice()


def test_a_race_between_cores_gets_a_meeting_and_one_that_nothing_cures_a_warning(case):
    own, other = "out[8 * block_idx() :][:8]", "out[8 * (1 - block_idx()) :][:8]"
    k = case("TEXPANDS(a, 1.0)", pair("V", "MTE3"), f"TSTORE({own}, a)", f"TLOAD(b, {other})", cores=2)
    (advice,) = k.advice()
    follow([advice])
    assert "SYNCALL()" in str(advice) and k.is_clean()
    with pytest.warns(RuntimeWarning, match="No flag or barrier was found that cures the race"):
        assert not case("TEXPANDS(b, 1.0)", pair("V", "MTE3"), STORE, cores=2).advice()


def test_of_two_that_do_the_same_only_the_barrier_goes(case):
    k = case(LOAD, "pipe_barrier(PIPE_ALL)  # needless", pair("MTE2", "V"), EXP, pair("V", "MTE3"), STORE)
    assert k.removed() == marked(k.file, "needless")


def test_a_flag_goes_with_its_priming_and_draining(case):
    raising, awaiting = pair("MTE3", "V", mark="  # needless").split("\n")
    k = case(raising, loop(awaiting, "TEXPANDS(a, 1.0)", raising), awaiting, target="a5")
    assert [x.lines for x in k.advice()] == [marked(k.file, "needless")]


def test_a_line_stays_if_one_trip_or_one_core_needs_it(case):
    for condition in ("i == 5", "block_idx() == 2"):
        k = case(loop(f"if {condition}: {LOAD}", pair("MTE2", "V"), EXP, pair("V", "MTE2")), target="a5", cores=3)
        assert not k.removed()


def test_a_long_launch_is_judged_by_its_one_odd_trip(case):
    odd = "if i == 701: TLOAD(a, x[0:8])"
    k = case(loop("TEXP(c, c)", odd, "pipe_barrier(PIPE_ALL)", EXP, pair("V", "MTE2")), target="a5", n=900)
    follow(k.advice())
    assert not [x for x in k.kernel.check(X, X, 900) if x.kind == "race"] and "PIPE_ALL" not in k.file.read_text()


@pytest.mark.parametrize(
    "lines",
    [
        ("TEXPANDS(a, 1.0)", "pipe_barrier(PIPE_V)", EXP),
        (LOAD, "pipe_barrier(PIPE_MTE2)", LOAD),
        (STORE, "pipe_barrier(PIPE_MTE3)", STORE),
        ("TSTORE(out[:8], b, atomic='add')", "pipe_barrier(PIPE_MTE3)", "TSTORE(out[:8], a, atomic='add')"),
        ("TEXPANDS(a, 1.0)", pair("V", "S"), "a.get_value(0, 0)", pair("S", "MTE2"), LOAD),
        (
            "l, r = (placed(0, (16, 16), 'f16', loc=loc) for loc in ('left', 'right'))",
            "acc = placed(0, (16, 16), loc='acc')",
            "TMATMUL(acc, l, r)",
            "pipe_barrier(PIPE_M)",
            "TMATMUL_ACC(acc, acc, l, r)",
        ),
    ],
    ids=["vector", "loads", "stores", "atomics", "scalar", "products"],
)
def test_what_only_a_warning_or_an_assumption_would_miss_stays(case, lines):
    assert not case(*lines).advice()


def test_a_print_orders_nothing_that_a_kernel_may_rely_on(case):
    assert not case(LOAD, pair("MTE2", "V"), "TPRINT(c)", EXP).advice()


def test_a_barrier_stays_if_a_flag_would_be_set_twice_without_it(case):
    """Each trip has a tile of its own, so only the barrier keeps the loads from running ahead."""
    tile, load = "t = placed(0x800 * i)", "TLOAD(t, x[:8])"
    for exponentials, is_removed in ((1, True), (40, False)):
        work = *["TEXP(t, t)"] * exponentials, "pipe_barrier(PIPE_ALL)"
        advice = case(loop(tile, load, pair("MTE2", "V"), *work), target="a5").advice()
        assert [x.kind for x in advice] == ["remove"] * is_removed
        assert all("only timing keeps flag 0 from MTE2 to V from being set again" in str(x) for x in advice)


def test_the_vector_barrier_goes_where_the_hardware_keeps_the_order(case):
    k = case("TEXPANDS(a, 1.0)", "pipe_barrier(PIPE_V)  # needless", EXP, target="a5")
    assert k.removed() == marked(k.file, "needless")


def test_a_meeting_goes_only_if_several_cores_show_it_needless(case):
    lines = "TEXPANDS(a, 1.0)", "SYNCALL()  # needless"
    k = case(*lines, cores=2)
    assert k.removed() == marked(k.file, "needless") and not case(*lines).advice()


def test_nothing_goes_where_cores_pass_data_by_means_that_check_cannot_see(case):
    store = "if block_idx(): TSTORE(out[:8], b)  # ptojax: ignore[race]"
    with pytest.warns(RuntimeWarning, match="Nothing is removed"):
        assert not case(store, "pipe_barrier(PIPE_ALL)", "TLOAD(a, out[:8])", cores=2).advice()


def test_only_whole_statements_that_do_nothing_else_are_deleted(case):
    assert not case(f"{LOAD}; pipe_barrier(PIPE_V)").advice()
    assert not case("if (m := n) > 2: pipe_barrier(PIPE_V)").advice()
    assert not case("for m in range(2): pipe_barrier(PIPE_V)", "TEXPANDS(a, m)").advice()
    assert case("for m in range(2): pipe_barrier(PIPE_V)", "for m in range(2): TASSIGN(a, 32 * m)").advice()
    assert not case("done = pipe_barrier(PIPE_V)").advice()
    assert not case(
        "ids = iter(range(8))", "set_flag(PIPE_V, PIPE_S, next(ids))", "wait_flag(PIPE_V, PIPE_S, 0)"
    ).advice()
    k = case("pipe_barrier(  # needless", "    PIPE_V,  # needless", ")  # needless")
    assert k.removed() == marked(k.file, "needless")
    assert "Put pass in" in str(case("if n:", "    pipe_barrier(PIPE_V)").advice()[0])


def test_a_full_barrier_is_narrowed_to_a_flag_or_to_one_pipe(case):
    k = case(
        loop(
            "TEXPANDS(b, 1.0)",
            "pipe_barrier(PIPE_ALL)  # wide",
            "TEXP(b, b)",
            "pipe_barrier(PIPE_V)",
            "TLOAD(a, x[:8])",
        )
    )
    (advice,) = k.advice("narrow")
    assert advice.lines == marked(k.file, "wide") and "pipe_barrier(PIPE_V)" in str(advice)
    k = case("TSTORE(out[:8], c)", LOAD, "pipe_barrier(PIPE_ALL)", *[EXP] * 9, target="a5")
    (advice,), before = k.advice(), k.cycles()
    follow([advice])
    assert advice.kind == "narrow" and pair("MTE2", "V") in k.file.read_text().replace("    ", "")
    assert advice.cycles_saved == pytest.approx(before - k.cycles(), abs=0.01) and advice.cycles_saved > 0


def test_advice_is_sorted_by_what_it_saves(case):
    work = "TEXPANDS(c, 1.0)", "pipe_barrier(PIPE_MTE1)", "TLOAD(a, x[:8])", "pipe_barrier(PIPE_ALL)"
    advice = case(loop(*work), "TEXPANDS(b, 1.0)", STORE, target="a5").advice()
    assert [x.kind for x in advice] == ["narrow", "remove", "add"]
    assert advice[0].cycles_saved > advice[1].cycles_saved >= 0 > advice[2].cycles_saved


def _stream(buffers, shape="(64, 64)", is_placed=False):
    make = f"placed(0x10000 * number, {shape})" if is_placed else f"Tile({shape}, 'f32')"
    rows = "[: t.shape[0]]"
    work = [f"TLOAD(t, x{rows})  # refill", pair("MTE2", "V"), "TEXP(t, t)", pair("V", "MTE2", 1)]
    return f"tiles = [{make} for number in range({buffers})]", loop(
        f"t = tiles[i % {buffers}]", *work[:: 1 if is_placed else 2]
    )


def test_a_second_buffer_saves_what_it_is_said_to(case):
    single, double = case(*_stream(1), n=32), case(*_stream(2), n=32)
    (advice,) = single.advice("buffer")
    assert advice.lines == marked(single.file, "refill") and not double.advice("buffer")
    assert advice.cycles_saved == pytest.approx(single.cycles() - double.cycles(), rel=0.01)
    assert "tile tiles[0]" in str(advice) and "16,384 bytes of vec memory, of which 180,224 are free" in str(advice)
    assert "a second buffer fits" in str(advice)


def test_a_second_buffer_that_does_not_fit_says_so(case, monkeypatch):
    monkeypatch.setitem(globals(), "X", shaped(512, 64))
    (advice,) = case(*_stream(1, "(512, 64)", is_placed=True)).advice("buffer")
    assert "does not fit, as it takes 131,072 bytes of vec memory, of which 65,536 are free" in str(advice)


def test_a_tile_that_keeps_part_of_its_contents_gets_no_second_buffer(case):
    tiles = "t, u = Tile((64, 64), 'f32'), Tile((64, 64), 'f32')", "TLOAD(t, x[:64])"
    work = "t.set_valid(32, 64)", "TLOAD(t, x[:32])", "t.set_valid(64, 64)", *["TEXP(u, t)"] * 2
    assert not case(*tiles, loop(*work), "TSTORE(out[:64], u)", n=32).advice("buffer")
    assert case(*tiles, loop("TLOAD(t, x[:64])", *work[3:]), "TSTORE(out[:64], u)", n=32).advice("buffer")


def test_launches_are_taken_together(case):
    k = case(LOAD, loop(pair("MTE2", "V"), EXP), pair("MTE2", "V", mark="  # for no trips"), "TEXP(c, a)", target="a5")
    (advice,) = k.advice()
    assert advice.lines == marked(k.file, "for no trips")
    assert "needed by a launch that skips the loop at line 8" in str(advice)
    assert not k.advice(also=[k.kernel.trace(X, X, 0)])
    with pytest.raises(ptojax.PtoError, match=r"also takes a list of what Kernel\.trace gives"):
        k.advice(also=[(X, X, 0)])


def test_paths_that_were_not_taken_are_marked(case):
    lines = loop(LOAD), pair("MTE2", "V"), "if n > 99:", f"    {EXP}"
    assert "the loop at line 7 and the branch at line 11 never ran" in str(case(*lines, n=0).advice()[0])
    lines = (loop("TEXPANDS(a, 1.0)", "pipe_barrier(PIPE_V)"),)
    assert "the loop at line 7 never made more than 1 trip" in str(case(*lines, n=1).advice()[0])
    assert "Caution" not in str(case(*lines, target="a5").advice()[0])


def test_code_that_a_jump_or_a_loop_of_no_trips_kept_from_running_is_marked(case):
    assert "line 11 never ran" in str(case(LOAD, pair("MTE2", "V"), "if not n: return", EXP, n=0).advice()[0])
    lines = "def work():", f"    {EXP}", LOAD, pair("MTE2", "V"), loop("work()")
    assert "the loop at line 12 never ran" in str(case(*lines, n=0).advice()[0])


def test_a_line_goes_after_the_end_of_a_statement_and_beside_one_that_makes_a_tile(case):
    k = case("TLOAD(", "    placed(0), x[:8]", ")", "TEXP(placed(0x8000), placed(0))")
    (advice,) = k.advice()
    follow([advice])
    assert "After line 9, add" in str(advice) and k.is_clean()


def test_a_launch_without_instructions(tmp_path):
    k = loaded(written(tmp_path, "from ptojax import *\n@kernel\ndef k(n):\n    if n: pipe_barrier(PIPE_V)\n"))
    assert k.advise(0) == [] and [x.lines for x in k.advise(0, also=[k.trace(1)])] == [(4,)]


def test_a_kernel_without_a_cost_has_no_advice(case):
    with pytest.raises(ptojax.PtoError, match="cpu_sim"):
        case(LOAD, target="cpu_sim").advice()
    with pytest.raises(ptojax.PtoError, match="alignment"):
        case("placed(100)").advice()
