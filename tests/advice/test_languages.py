"""What differs between the languages: how advice is spelled, which lines may go, and what the toolchain adds."""

import numpy as np
import pytest

import ptojax
from ptojax.kernels import PROBLEMS
from support.advice import IN_ASSEMBLY, follow, loaded, marked, written
from support.check import shaped

X = np.linspace(-1, 1, 128 * 64, dtype=np.float32).reshape(128, 64)

IN_PYPTO = """\
from ptojax.frontends.pypto import language as pl

@pl.jit()
def k(x: pl.Tensor[[128, 64], pl.DT_FP32], out: pl.Tensor[[128, 64], pl.DT_FP32]):
    a = pl.make_tile(pl.TileType([8, 64], pl.DT_FP32), addr=0)
    b = pl.make_tile(pl.TileType([8, 64], pl.DT_FP32), addr=0x1000)
    with pl.section_vector():
        for top in pl.range(0, 128, 8):
            pl.load(a, x, [top, 0])
            pl.system.bar_mte1()
            pl.abs(b, a)
            pl.system.bar_all()
            pl.store(out, b, [top, 0])
"""
IN_CPP = """\
#include <pto/pto-inst.hpp>
using namespace pto;
using Band = GlobalTensor<float, Shape<1, 1, 1, 8, 64>, Stride<1, 1, 1, 64, 1>>;
using Eight = Tile<TileType::Vec, float, 8, 64>;

template <class T>
AICORE inline void fetch(Eight& tile, __gm__ T* from)
{
    Band band(from);
    TLOAD(tile, band);  /* { */
}

__global__ AICORE void k(__gm__ float* x, __gm__ float* out) {
    Eight a, b;
    TASSIGN(a, 0);
    TASSIGN(b, 0x1000);
#pragma unroll
    for (int top = 0; top < 128; top += 8)
    {
        fetch(a, x + 64 * top);
        pipe_barrier(PIPE_MTE1);
        TABS(b,
             a);
        pipe_barrier(PIPE_ALL);
        Band band(out + 64 * top);
        TSTORE(band, b);
    }
}
"""
SOURCES = {".py": IN_PYPTO, ".cpp": IN_CPP, ".pto": IN_ASSEMBLY}
UNPLACED = IN_ASSEMBLY.replace("addr = %first ", "").replace("addr = %second ", "")


def sync_advice(kernel, *args, **kwargs):
    return [x for x in kernel.advise(*args, **kwargs) if x.kind != "buffer"]


def without(text, word):
    return "".join(line for line in text.splitlines(keepends=True) if word not in line)


@pytest.mark.parametrize("suffix", SOURCES)
def test_advice_is_written_in_the_kernels_language(tmp_path, suffix):
    file = written(tmp_path, SOURCES[suffix], suffix)
    advice = sync_advice(loaded(file).on(), X, X)
    assert {x.kind for x in advice} == {"add", "remove", "narrow"}
    follow(advice)
    kernel = loaded(file).on()
    assert not kernel.check(X, X) and "MTE1" not in file.read_text().upper()
    np.testing.assert_array_equal(kernel(X, X)["out"].reshape(X.shape), np.abs(X))


def test_cpp_lines_go_only_with_what_governs_them(tmp_path):
    lines = """\
    if (x != out)  // goes
        pipe_barrier(PIPE_S);  // goes
    if (x == out) TASSIGN(a, 0);
    else pipe_barrier(PIPE_S);
    if (x != out)
        pipe_barrier(PIPE_S);
    else
        TASSIGN(a, 0);
    pipe_barrier(PIPE_S); set_mask_norm();
    int id = 0;
    set_flag(PIPE_V, PIPE_S, event_t(id++));
    wait_flag(PIPE_V, PIPE_S, EVENT_ID0);
    set_flag(PIPE_S, PIPE_V, EVENT_ID0); wait_flag(PIPE_S, PIPE_V, EVENT_ID0);  // goes
    for (int i = 0; i < 2; ++i) pipe_barrier(PIPE_S);  // goes
    if (++id > 0) pipe_barrier(PIPE_S);
#define NEXT() do { pipe_barrier(PIPE_S); ++id; } while (0)
    NEXT();
    pipe_barrier(PIPE_S);  /* a comment that
    goes on */ pipe_barrier(PIPE_S);
    if (x != out)
#ifndef OTHER
        pipe_barrier(PIPE_S);
#endif
    switch (id) {
    default:
        pipe_barrier(PIPE_S);
    }
    TASSIGN(b, 0x1000);
    pipe_barrier(PIPE_ALL);
    [[maybe_unused]] auto started = get_sys_cnt();
}
"""
    file = written(tmp_path, IN_CPP.partition("#pragma")[0] + lines, ".cpp")
    assert sorted(line for x in loaded(file).advise(X, X) for line in x.lines) == list(marked(file, "goes"))


def test_a_flag_does_not_straddle_a_conditional_of_the_preprocessor(tmp_path):
    lines = "#ifdef OTHER\n    TEXPANDS(a, 1.0f);\n#else\n    fetch(a, x);\n#endif\n    TABS(b, a);\n}\n"
    file = written(tmp_path, IN_CPP.partition("#pragma")[0] + lines, ".cpp")
    follow(loaded(file).advise(X, X))
    assert not loaded(file).check(X, X) and not ptojax.load(file, flags=["-DOTHER"]).check(X, X)


def test_an_operation_goes_with_all_its_lines(tmp_path):
    text = IN_ASSEMBLY.replace(
        "pto.barrier <PIPE_MTE1>", "pto.barrier  // goes\n<PIPE_MTE1>  // goes\nloc(unknown)  // goes"
    )
    file = written(tmp_path, text, ".pto")
    assert marked(file, "goes") in [x.lines for x in loaded(file).advise(X, X)]


def test_barriers_between_placed_tiles_stay_even_if_the_assembler_may_add_others():
    advice = sync_advice(ptojax.parse(without(IN_ASSEMBLY, "_flag")), X, X)
    assert [x.kind for x in advice] == ["remove"] and "PIPE_MTE1" in str(advice[0])


def test_flags_between_tiles_that_the_assembler_places_are_not_taken_for_needless():
    """ptojax orders such tiles by itself, and makes a new one on each trip. The assembler does neither."""
    flags = "pto.set_flag[<PIPE_{0}>, <PIPE_{1}>, <EVENT_ID0>]\n    pto.wait_flag[<PIPE_{0}>, <PIPE_{1}>, <EVENT_ID0>]"
    text = UNPLACED.replace("pto.barrier <PIPE_MTE1>", flags.format("MTE2", "V"))
    text = text.replace("pto.barrier <PIPE_ALL>", f"{flags.format('V', 'MTE3')}\n    {flags.format('V', 'MTE2')}")
    assert not sync_advice(ptojax.parse(text), X, X)


def test_barriers_are_needless_where_the_assembler_adds_what_is_needed():
    advice = sync_advice(ptojax.parse(without(UNPLACED, "_flag")), X, X)
    assert [x.kind for x in advice] == ["remove"] * 2 and all("--enable-insert-sync" in str(x) for x in advice)


def test_assembly_that_orders_its_placed_tiles_with_barriers_alone_is_narrowed(tmp_path):
    file = written(tmp_path, without(IN_ASSEMBLY, "_flag").replace("PIPE_MTE1", "PIPE_ALL"), ".pto")
    advice, before = sync_advice(loaded(file), X, X), loaded(file).cost(X, X).cycles
    follow(advice)
    assert [x.kind for x in advice] == ["narrow"] * 2
    assert not loaded(file).check(X, X) and loaded(file).cost(X, X).cycles < before


@pytest.mark.parametrize("name", ["softmax", "gemm"])
def test_a_printed_trace_gets_back_a_flag_that_it_has_lost(tmp_path, name):
    kernel, arguments = PROBLEMS[name]()
    lines = str(kernel.on("a2a3").trace(**arguments)).split("\n")
    lines.pop(next(number for number, line in enumerate(lines) if "wait_flag" in line))
    file = written(tmp_path, "\n".join(lines), ".pto")
    follow(loaded(file).advise(**arguments))
    assert not loaded(file).check(**arguments)
    assert loaded(file).cost(**arguments).cycles < 1.01 * kernel.on("a2a3").cost(**arguments).cycles


def test_automatic_mutexes_are_no_lines_to_delete():
    kernel, arguments = PROBLEMS["abs_sub"]()
    assert kernel.advise(**arguments) == []


def test_a_kernel_whose_source_cannot_be_read():
    names = {"__name__": "typed_in"}
    source = "from ptojax import *\n@kernel\ndef k(x):\n    TLOAD(Tile((8, 64), 'f32'), x)\n    pipe_barrier(PIPE_V)\n"
    exec(compile(source, "<typed>", "exec"), names)
    assert [(x.kind, x.lines) for x in names["k"].advise(shaped(8, 64))] == [("remove", (5,))]
