"""Stored results stand only for the sweep that gave them, and an unchanged one resumes."""

import json
import linecache
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import ptojax
from ptojax import PtoError
from ptojax.sweep.base.subject import Job
from ptojax.sweep.declaring.subject import UserSubject
from ptojax.sweep.running.cluster import _confirmed, _RemoteJob, _work
from ptojax.sweep.running.replay import replay
from ptojax.sweep.storing import fingerprint
from ptojax.sweep.storing.dependencies import Dependencies
from support.sweeps import interrupted_after

CASES = 40
PREAMBLE = """
import collections, dataclasses, enum, functools, os, sys, threading, types, typing
from pathlib import Path
import jax, numpy as np
from ptojax import *
"""
SWEEP = """
@kernel
def double(x, out, step):
    tile = Tile((1, 8), "f32")
    TLOAD(tile, x)
    TMULS(tile, tile, {kernel} if step == LATE else 2.0)
    TSTORE(out, tile)

def reference(x, step):
    return x * ({reference} if step == LATE else 2.0)

LATE = 8  # one of the last that the cases reach
tensors = {{"x": Input((1, 8), "f32").uniform(1, 2), "out": Output((1, 8), "f32")}}
sweep = Sweep(double, reference, tensors, axes={{"step": range(20)}}, cases={cases})
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


def module(text):
    """As a new process would find it."""
    Path("mine.py").write_text(PREAMBLE + text)
    linecache.clearcache()
    sys.modules.pop("settings", None)
    return runpy.run_path(str(Path("mine.py").resolve()))


def declared(setup="", kernel="2.0", reference="2.0"):
    return module(setup + SWEEP.format(kernel=kernel, reference=reference, cases=CASES))


def test_the_late_variant_is_outside_the_sample():
    subject = UserSubject(declared()["sweep"])
    assert [subject.number_of(case) for case in range(20)].index(8) >= fingerprint.SAMPLED_VARIANTS


CARRIERS = {
    "literal": ("", "$"),
    "dict": ("A = {'a': {'b': [0, $]}}", "A['a']['b'][1]"),
    "set": ("A = {$, 'text'}", "2.0 in A"),
    "deque": ("A = collections.deque([$])", "A[0]"),
    "default dict": ("A = collections.defaultdict(lambda: $)", "A[0]"),
    "array": ("A = np.zeros(9999); A[5000] = $", "A[5000]"),
    "JAX array": ("A = jax.numpy.array($)", "A"),
    "torch": ("import torch\nA = torch.tensor([$], dtype=torch.bfloat16)", "A[0]"),
    "class": ("class A:\n b = $\nclass B(A): pass", "B.b"),
    "instance": ("class A:\n __slots__ = 'b',\na = A(); a.b = $", "a.b"),
    "hidden state": ("class A:\n def __getstate__(self): return 0\na = A(); a.b = $", "a.b"),
    "dict subclass": ("class A(dict): pass\na = A(b=$)", "a['b']"),
    "namespace": ("A = types.SimpleNamespace(b=$)", "A.b"),
    "dataclass": (
        "@dataclasses.dataclass\nclass A:\n b: list = dataclasses.field(default_factory=lambda: [$])",
        "A().b",
    ),
    "named tuple": ("class A(typing.NamedTuple):\n b: float = $", "A().b"),
    "enum": ("class A(enum.Enum):\n B = $", "A.B.value"),
    "property": ("class A:\n b = property(lambda self: $)\na = A()", "a.b"),
    "method": ("class A:\n def __call__(self): return $\n def load(self): return self()\nf = A().load", "f()"),
    "bound to a dict": ("f = {0: $}.get", "f(0)"),
    "partial": ("f = functools.update_wrapper(functools.partial(max, $), max)", "f(0)"),
    "default": ("def g(*, b=$): return b", "g()"),
    "function attribute": ("def g(): return g.b\ng.b = $", "g()"),
    "closure": ("f = (lambda b: lambda: b)($)", "f()"),
    "lambdas on a line": ("f = [lambda: 0, lambda: 1][$ > 2]", "f()"),
    "cached": ("@functools.cache\ndef g(): return $", "g()"),
    "jitted": ("f = jax.jit(jax.vmap(lambda x: x * $))", "f(np.ones(1))"),
    "vectorised": ("f = np.vectorize(lambda x: x * $)", "f(1)"),
    "library function": ("f = np.floor if $ > 2 else np.ceil", "f(1.5)"),
    "module": ("Path('settings.py').write_text('B = {0: $}')\nimport settings", "settings.B[0]"),
    "whole module": ("Path('settings.py').write_text('B = $')\nimport settings", "vars(settings)['B']"),
    "environment": ("os.environ['PTOJAX_TEST'] = '$'", "os.environ.get('PTOJAX_TEST')"),
    "sign of zero": ("A = [0.0 * (2.5 - $)]", "A[0]"),
    "type of one": ("A = [1 if $ > 2 else True]", "A[0]"),
}


@pytest.mark.parametrize("carrier", CARRIERS)
def test_whatever_carries_a_value_counts(carrier, monkeypatch):
    monkeypatch.setenv("PTOJAX_TEST", "")

    def found(value, comment=""):
        setup, expression = CARRIERS[carrier]
        text = f"{comment}{setup}\ndef reference():\n return {expression}\n"
        return Dependencies([module(text.replace("$", value))["reference"]])

    first, again, changed = found("2.0"), found("2.0", "# moved down\n\n"), found("3.0")
    assert first.digest == again.digest != changed.digest and first.untracked is None


@pytest.mark.parametrize(
    ("body", "untracked"),
    [
        ("return open('a').read()", "open"),
        ("return np.load(x)", "numpy.load"),
        ("return (x / 'a').read_text()", "read_text"),
        ("return os.environ[x]", "os.environ"),
        ("return globals()[x]", "globals"),
        ("import settings", "an import of settings inside f"),
        ("import numpy as xp; return xp.load(x)", "load"),
        ("return next(STREAM)", "an object of type generator"),
        ("return UFUNC(x)", "ufunc.abs (vectorized)"),
        ("with LOCK, open('log', 'a') as log: print(x, file=log); print(x, file=sys.stderr)", None),
    ],
)
def test_what_cannot_be_followed_is_named(body, untracked):
    setup = "STREAM, LOCK, UFUNC = (x for x in [1]), threading.Lock(), np.frompyfunc(abs, 1, 1)"
    assert Dependencies([module(f"{setup}\ndef f(x):\n {body}\n")["f"]]).untracked == untracked


def test_code_that_runs_counts_and_not_the_file_as_it_now_is():
    old, new = (module(f"def f(): return {value}")["f"] for value in (2, 3))
    assert Dependencies([old]).digest != Dependencies([new]).digest


def test_the_kind_of_core_and_strictness_count():
    plain, *others = (ptojax.kernel(abs, kind=kind) for kind in (None, "cube", "vector"))
    kernels = plain, *others, plain.on(strict=False)
    assert len({Dependencies([kernel]).digest for kernel in kernels}) == 4
    assert Dependencies([plain.on(strict=True)]).digest == Dependencies([plain]).digest


def test_a_pypto_kernel_counts_with_its_vector_functions_and_their_settings():
    ptojax.install_pypto()
    text = """
import pypto_pro.language as pl
SETTINGS = {'scale': %s}

@pl.vector_function
def scale(tile):
    vf.store_align(tile, vf.muls(vf.load(tile, 0), SETTINGS['scale'], vf.update_mask(64)), vf.update_mask(64), 0)

@pl.jit()
def k(x: pl.Tensor[[1, %s], pl.DT_FP32]):
    pl.load(tile := pl.make_tile(pl.TileType([1, 64], pl.DT_FP32), addr=0), x, [0, 0])
    scale(tile)
"""
    found = [Dependencies([module(text % values)["k"]]) for values in [(2, 64), (2, 64), (3, 64), (2, 32)]]
    assert [x.digest == found[0].digest for x in found] == [True, True, False, False] and found[0].untracked is None


def test_a_pypto_kernel_counts_with_its_pipeline_and_its_limit_on_threads():
    ptojax.install_pypto()
    text = """
import pypto_pro.language as pl

@pl.simt.function(max_threads=%s)
def clear(x):
    x[0, pl.simt.linear_thread_idx()] = 0

def body(x: pl.Tensor[[1, 64], pl.DT_INT32]):
    pl.simt.launch(clear, threads=64, args=(x,))

k = pl.jit(body, pipeline=pl.pipeline.PipelineConfig(preload=%s))
"""
    found = [Dependencies([module(text % values)["k"]]) for values in [(64, 1), (64, 1), (32, 1), (64, 2)]]
    assert [x.digest == found[0].digest for x in found] == [True, True, False, False] and found[0].untracked is None


@pytest.mark.parametrize("expression", ["A['b']", "float(Path('factor').read_text())"])
def test_a_reference_that_changes_for_one_late_variant_is_refused(expression, cases_run):
    def sweep(value):
        Path("factor").write_text(value)
        return declared(f"A = {{'b': {value}}}", reference=expression)["sweep"]

    assert sweep("2.0").run(out="out") and sweep("2.0").run(out="out") and len(cases_run) == CASES
    before = Path("out/record.json").read_bytes()
    with pytest.raises(PtoError, match="from before the kernel, its reference or its inputs changed"):
        sweep("3.0").run(out="out")
    assert Path("out/record.json").read_bytes() == before


@pytest.mark.parametrize(
    ("expression", "reason"),
    [("A['b']", "the kernel or its arguments may have"), ("A['b'] * Path('.').exists()", "the kernel uses exists")],
)
def test_a_kernel_that_may_have_changed_runs_again(expression, reason, capsys, cases_run):
    def sweep(value):
        return declared(f"A = {{'b': 2.0, 'c': {value}}}", kernel=expression)["sweep"]

    assert sweep(1).run(out="out") and sweep(2).run(out="out") and len(cases_run) == 2 * CASES
    assert f"running sweep again from the start: {reason}" in capsys.readouterr().err


def test_a_kernel_that_changes_for_one_late_variant_fails():
    def sweep(value):
        return declared(f"A = {{'b': {value}}}", kernel="A['b']")["sweep"]

    assert sweep("2.0").run(out="out")
    assert sweep("3.0").run(out="out").mismatches == 2 * 8
    assert json.loads(Path("out/record.json").read_text())["sweeps"][0]["replaced"]["tally"]["mismatches"] == 0


def test_a_memo_a_counter_and_a_comment_do_not_stop_a_resumption(cases_run, capsys):
    setup = """
STATE = {"calls": 0}
def factor(x):
    STATE["calls"] += 1
    return STATE.setdefault(x.tobytes(), 2.0)
"""
    names = declared(setup, reference="factor(x)")
    with interrupted_after(19), pytest.raises(KeyboardInterrupt):
        names["sweep"].run(out="out", threads=1)
    assert names["STATE"]["calls"] == 2
    for sweep, left in [(names["sweep"], 2), (declared("# a remark" + setup, reference="factor(x)")["sweep"], 0)]:
        cases_run.clear()
        assert sweep.run(out="out").elements == 8 * CASES and len(cases_run) == left
    assert names["STATE"]["calls"] == 2 and capsys.readouterr().err == ""


def test_another_ptojax_or_other_libraries_keep_the_results(cases_run, monkeypatch, capsys):
    assert declared()["sweep"].run(out="out")
    monkeypatch.setattr(fingerprint, "product_version", lambda: "a later one")
    monkeypatch.setattr(fingerprint, "_traces", lambda job, cases: "printed otherwise")
    assert declared()["sweep"].run(out="out") and capsys.readouterr().err == ""
    monkeypatch.setattr(fingerprint, "versions", lambda: "later ones")
    assert declared()["sweep"].run(out="out") and "checking that the reference" in capsys.readouterr().err
    assert len(cases_run) == CASES
    monkeypatch.setattr(fingerprint, "versions", lambda: "still later ones")
    assert not declared(reference="3.0")["sweep"].run(out="out") and "again from the start" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("side", "expression", "message"),
    [
        ("kernel", "A['b']", "its copy of the sweep"),
        ("kernel", "float(Path('factor').read_text())", "its copy of the sweep"),
        ("reference", "A['b']", "a worker's inputs or reference"),
        ("reference", "float(Path('factor').read_text())", "a worker's inputs or reference"),
    ],
)
def test_a_worker_with_another_value_is_found_out(side, expression, message, tmp_path):
    def subject(value):
        Path("factor").write_text(value)
        return UserSubject(declared(f"A = {{'b': {value}}}", **{side: expression})["sweep"])

    job = Job(subject("2.0"), range(CASES), 0)
    with fingerprint.fingerprints([job]) as (known,):
        late = next(case for case in job.cases if job.subject.number_of(case) == 8)

    def late_case(value):
        subject(value)
        words = str(tmp_path), job.subject.origin, (), *job[1:], fingerprint.product_version(), known
        answer = _work(_RemoteJob(f"{tmp_path}{value}", *words), range(late, late + 1))
        Path("factor").write_text("2.0")
        return next(_confirmed(job, iter([answer]))).tally

    assert late_case("2.0").cases == 1
    with pytest.raises(PtoError, match=message):
        late_case("3.0")


def test_a_saved_case_is_judged_as_its_sweep_now_stands(capsys):
    case = Path(declared(kernel="3.0")["sweep"].run(out="out").first_mismatch["shrunk"]["file"])
    for kernel, reference, status in [("2.0", "2.0", 0), ("2.0", "3.0", 1), ("3.0", "3.0", 0), ("2.0", "1 / 0", 0)]:
        declared(kernel=kernel, reference=reference)
        assert replay(case) == status
        said = capsys.readouterr().err
        assert ("has changed since" in said, "uses the saved reference" in said) == (
            reference == "3.0",
            "/" in reference,
        )


def test_values_that_python_calls_equal_do_not_share_a_reference():
    def reference(x, setting):
        seen.append(setting)
        return x * 2

    names, seen = declared(), []
    settings = [1, 1.0, True, 0.0, -0.0, (0.0,), (-0.0,), type("Same", (), {}), type("Same", (), {})]
    settings += list(np.array([0x7E00, 0x7E01], np.uint16).view(np.float16))
    assert ptojax.Sweep(names["double"], reference, names["tensors"] | {"step": 0}, axes={"setting": settings}).run(11)
    assert set(map(id, seen)) == set(map(id, settings))
