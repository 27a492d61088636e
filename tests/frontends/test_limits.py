"""Loops and nesting of every kind are refused beyond their limits, and run within them."""

import linecache

import jax
import numpy as np
import pytest

import ptojax
from ptojax import PtoError, files
from ptojax.frontends.pypto import kernel as launching
from ptojax.frontends.pypto import vector
from ptojax.isa.vf import addresses
from support.vf import written_kernel

TRIPS = 30_000
PATIENCE = TRIPS // 30
DOUBLE = "vf.store_align(t, vf.muls(vf.load_align(t, 0), 2.0, vf.create_mask()), vf.create_mask())"


def indented(text, levels=1):
    return "".join(f"{' ' * levels}{line}\n" for line in text.splitlines())


def function(name, body, is_vector=False):
    return "@pl.vector_function\n" * is_vector + f"def {name}(t, n):\n{indented(body)}"


def chain(length, link, end, is_vector=False):
    """Functions f0, f1, ..., each of which calls the next where `link` says `NEXT`."""
    links = (function(f"f{i}", link.replace("NEXT", f"f{i + 1}"), is_vector) for i in range(length))
    return "".join(links) + function(f"f{length}", end, is_vector)


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """A kernel that runs `body` on a tile `t` and a number `n`, with a limit of trips that is quick to reach."""
    monkeypatch.setattr(launching, "MAX_TRIPS", TRIPS)

    def made(body, helpers=""):
        lines = ["t = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32), addr=0)", "pl.load(t, x, [0, 0])", body]
        head = "@pl.jit\ndef kernel(x: pl.Tensor[[1, 64], pl.DT_FP32], n: int = 3):\n"
        text = helpers + head + indented("\n".join([*lines, "pl.store(x, t, [0, 0])"]))
        return written_kernel(tmp_path, f"from support.vf import pl\n{text}").on(max_instructions=TRIPS)

    return made


ONES = np.ones((1, 64), np.float32)
TOO_MANY = f"the launch makes over {TRIPS} trips and calls; raise the limit"
NO_END = f"no end in sight makes over {PATIENCE} trips"
IDLE = f"over {PATIENCE} trips and calls without an instruction"
TOO_DEEP = "nest over 128 deep"
REFUSED = {
    "a huge count": ("for i in pl.range(10**30): pl.add(t, t, t)", "", TOO_MANY),
    "an inner break": ("for i in pl.range(10**9):\n for j in pl.range(2): break", "", TOO_MANY),
    "loops in a row": ("for i in pl.range(20000): pass\n" * 2, "", TOO_MANY),
    "a break never taken": ("for i in pl.range(10**12):\n if i < 0: break", "", NO_END),
    "a product": (
        "for i in pl.range(99):\n for j in pl.range(99):\n  for k in pl.range(x.shape[1]): pl.trap()",
        "",
        TOO_MANY,
    ),
    "a triangle": ("for i in pl.range(999):\n for j in pl.range(i): pl.neg(t, t)", "", NO_END),
    "for in while": ("while n:\n n += 1\n for i in pl.range(99): pass\n pl.neg(t, t)", "", NO_END),
    "while in for": ("for i in pl.range(9999):\n n = 99\n while n: n -= 1", "", NO_END),
    "loops in helpers": ("f0(t, n)", chain(9, "for i in pl.range(9): NEXT(t, n)", "pl.neg(t, t)"), NO_END),
    "a tree of calls": ("f0(t, n)", chain(50, "NEXT(t, n)\nNEXT(t, n)", "for i in pl.range(2): pass"), IDLE),
    "a comprehension": ("y = [0 for i in range(10**12) if i < 0]", "", NO_END),
    "a forgotten step": ("i = 0\nwhile i < n: pl.neg(t, t)", "", "never ends"),
    "a chain of calls": ("f0(t, n)", chain(400, "NEXT(t, n)", "pass"), TOO_DEEP),
    "calls in branches": ("f0(t, n)", chain(30, "if n:\n if n:\n  if n: NEXT(t, n)", "pass"), TOO_DEEP),
    "a deep expression": ("y = " + "-" * 500 + "n", "", TOO_DEEP),
    "a long list": ("y = [0] * 10**12", "", "over 1048576 items"),
    "a list that doubles": ("y = [0]\nfor i in pl.range(99): y = y + y", "", "over 1048576 items"),
    "a list that shares": ("y = [0]\nfor i in pl.range(99): y = [y, y, y, y]", "", "over 1048576 items"),
    "a wide struct array": ("y = pl.struct_array(60000, 'S', a=[0] * 999)", "", "over 1048576 items"),
    "a deep struct": ("y = 0\nfor i in pl.range(999): y = pl.struct('S', a=y)", "", "nest over 32 deep"),
    "a huge power": ("y = ((3**999) ** 999) ** 999", "", "over 65536 bits"),
    "a huge product": ("y = 3\n" + "y = y * y\n" * 60, "", "over 65536 bits"),
    "vector calls": ("f0(t, n)", chain(50, "NEXT(t, n)\nNEXT(t, n)", "pass", True), "over 500 statements"),
    "vector loops": ("f0(t, n)", chain(40, "for i in pl.range(1): NEXT(t, n)", DOUBLE, True), TOO_DEEP),
    "vector elif": (
        "f(t, n)",
        function("f", "for i in pl.range(2):\n if i: pass\n" + " elif i: pass\n" * 99, True),
        TOO_DEEP,
    ),
    "vector sum": ("f(t, n)", function("f", "for i in pl.range(2): y = i" + " + i" * 500, True), TOO_DEEP),
    "vector terms": (
        "f(t, n)",
        chain(40, "NEXT(t, n + n)", "y = n", True) + function("f", "for i in pl.range(2): f0(t, i)", True),
        "over 4096 terms",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_pypto_refuses(kernel, monkeypatch, case):
    monkeypatch.setattr(vector, "MAX_STATEMENTS", 500)
    body, helpers, message = REFUSED[case]
    with pytest.raises(PtoError, match=rf"mine.py:\d+: .*{message}"):
        kernel(body, helpers).trace(ONES)


ADD = "\npl.add(t, t, y)"
RUN = {
    "a long idle loop": ("y = 0\nfor i in pl.range(20000): y += 1" + ADD, "", 20001),
    "an early break": (
        "y = 0\nfor i in pl.range(2000):\n for j in pl.range(10**12):\n  y += 1\n  break" + ADD,
        "",
        2001,
    ),
    "a count that shrinks": (
        "y, n = 0, 500\nfor i in pl.range(99):\n for j in pl.range(n): y += 1\n n = 0" + ADD,
        "",
        501,
    ),
    "a count that is skipped": (
        "y = 0\nfor i in pl.range(99):\n if i: continue\n for j in pl.range(500): y += 1" + ADD,
        "",
        501,
    ),
    "an early return": ("y = f(t, n)" + ADD, function("f", "for i in pl.range(10**12):\n if i > n: return i"), 5),
    "many short whiles": ("y = 0\nfor i in pl.range(50):\n n = 50\n while n: n, y = n - 1, y + 1" + ADD, "", 2501),
    "a while on a field": ("s = pl.struct('S', a=0)\nwhile s.a < n: s.a += 1\ny = s.a" + ADD, "", 4),
    "work in a helper": (
        "f(t, n)",
        function("f", "for i in pl.range(9):\n for j in pl.range(500): pass\n pl.add(t, t, n)"),
        28,
    ),
    "a long elif": (
        "if n < 0: y = 0\n" + "".join(f"elif n == {600 - i}: y = {i}\n" for i in range(600)) + ADD,
        "",
        598,
    ),
    "a long sum": ("y = n" + " + n" * 1200 + ADD, "", 3604),
    "a long or": ("y = n < 0" + " or n < 0" * 1200 + " or n in [0] * 1200 + [3]" + ADD, "", 2),
    "the deepest calls": ("f0(t, n)", chain(61, "NEXT(t, n)", "pl.add(t, t, n)"), 4),
    "the deepest vector calls": ("f0(t, n)", chain(60, "NEXT(t, n)", DOUBLE, True), 2),
}


@pytest.mark.parametrize("case", RUN)
def test_pypto_runs(kernel, case):
    body, helpers, result = RUN[case]
    assert kernel(body, helpers)(ONES)["x"][0, 0] == result


def test_a_higher_limit_of_instructions_allows_more_trips(kernel):
    counting = kernel("y = 0\nwhile y < 1500: y += 1" + ADD)
    with pytest.raises(PtoError, match=NO_END):
        counting(ONES)
    assert counting.on(max_instructions=2 * TRIPS)(ONES)["x"][0, 0] == 1501


def test_the_deepest_vector_loops_can_be_traced_checked_priced_and_printed(kernel):
    text = "for i in pl.range(2):\n" + indented("if i == 99: pass\n" + "elif i == 99: pass\n" * 28 + f"else: {DOUBLE}")
    deep = kernel("f(t, n)", function("f", text, True))
    assert jax.eval_shape(jax.grad(lambda x: deep(x)["x"].sum()), ONES).shape == ONES.shape
    assert deep.cost(ONES).cycles > 0 and "vmuls" in str(deep.trace(ONES))
    assert {finding.kind for finding in deep.check(ONES)} <= {"race"}


@pytest.mark.parametrize("body", ["pass", DOUBLE])
def test_too_many_vector_trips_are_refused_before_any_is_followed(kernel, monkeypatch, body):
    monkeypatch.setattr(addresses, "on_host", None)  # which only instructions need there
    loops = "for i in pl.range(60000):\n for j in pl.range(60000):\n  m = i + j\n  for k in pl.range(m): "
    endless = kernel("f(t, n)", function("f", loops + body, True))
    assert any("over 1048576 trips" in str(finding) for finding in endless.check(ONES))
    for use in (endless, endless.cost):
        with pytest.raises(PtoError, match="over 1048576 trips"):
            use(ONES)


def assembly(count, regions, calls=1):
    """Functions that each call the next from inside nested regions."""

    def text(i):
        body = (
            f"func.call @f{i + 1}() : () -> ()\n" * calls if i + 1 < count else "pto.barrier <PIPE_V>\n" * (calls == 1)
        )
        return f"func.func @f{i}() {{\n" + "scf.execute_region {\n" * regions + body + "}\n" * regions + "return\n}\n"

    return "".join(map(text, range(count)))


@pytest.mark.parametrize(("count", "regions"), [(64, 0), (8, 7), (1, 63)])
def test_assembly_nests_to_its_limit(count, regions):
    assert "barrier" in str(ptojax.parse(assembly(count, regions)).trace())


@pytest.mark.parametrize(("count", "regions"), [(65, 0), (13, 4), (60, 60), (2000, 0)])
def test_assembly_counts_regions_and_calls_together(count, regions):
    with pytest.raises(PtoError, match="nest over 64 deep"):
        ptojax.parse(assembly(count, regions))


def test_assembly_counts_trips_and_calls_together():
    with pytest.raises(PtoError, match="over 2000 trips and calls"):
        ptojax.parse(assembly(50, 0, calls=2)).on(max_instructions=1000)()
    loop = "func.func @g(%n: index) {\nscf.for %i = 0 to %n step 1 {\nfunc.call @f0() : () -> ()\n}\nreturn\n}\n"
    calling = ptojax.parse(loop + assembly(1, 0, calls=0)).on(max_instructions=1000)
    assert calling(1000) == {}
    with pytest.raises(PtoError, match="over 2000 trips and calls"):
        calling(1001)


def test_the_text_of_only_the_latest_assembly_files_is_kept(tmp_path):
    paths = [tmp_path / f"{i}.pto" for i in range(files._MOST_QUOTED + 3)]
    for path in paths:
        path.write_text(assembly(1, 0))
        ptojax.load(path)
    assert [path for path in paths if str(path) in linecache.cache] == paths[3:]
