"""Faults in C++ give one message with the user's line, and Python lives on."""

import codecs
import os
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import ptojax
from ptojax import PtoError
from ptojax.cc import building, cache, compiler
from ptojax.cc.compiler import Limits
from support.cpp import PRELUDE, line_of, loaded

FAULTS = """
#include <assert.h>
#include <stdlib.h>
int deeper(int n) { return deeper(n + 1) + 1; }
extern "C" __global__ AICORE void faulty(__gm__ int32_t* x, int fault) {
    Vec<int32_t, 1, 8> tile;
    switch (fault) {
        case 1: x[0] = 1 / x[1]; break;
        case 2: *(volatile int*)nullptr = 1; break;
        case 3: x[0] = *(int*)0x12345678; break;
        case 4: x[0] = x[8]; break;
        case 5: x[-1] = 1; break;
        case 6: for (volatile int i = 0; i >= 0; i = i | 1) {} break;
        case 7: while (true) TEXPANDS(tile, 1);
        case 8: while (true) set_mask_norm();
        case 9: deeper(0); break;
        case 10: assert(fault == 0); break;
        case 11: exit(0);
        case 12: throw fault;
        case 13: TLOAD(tile, Matrix<int32_t, 1, 8>((__gm__ int32_t*)0x40)); break;
        case 14: TLOAD(tile, Matrix<int32_t, 1, 8>(x + 1000)); break;
        case 15: *(__ubuf__ int*)0x100000 = 1; break;
    }
    x[2] = 5;
}
"""
ZEROS = np.zeros(8, np.int32)
ZIG = Path(str(find_spec("ziglang").origin)).with_name("zig")


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    return loaded(tmp_path_factory.mktemp("faults"), FAULTS).on(max_instructions=1000)


@pytest.mark.parametrize(
    ("fault", "message"),
    {
        1: "divided by zero",
        2: "null pointer",
        3: "0x12345678",
        4: "bytes 32 to 36 of x",
        5: "bytes -4 to 0 of x",
        6: "loops here",
        7: "over 1000 instructions",
        8: "over 8000 calls",
        9: "stack overflows",
        10: "assertion",
        11: "calls exit",
        12: "throws",
        13: "points into no array",
        14: "bytes 4000 to 4032 of x",
        15: "byte 1048576 of vec memory",
    }.items(),
)
def test_a_fault_names_its_line(faulty, fault, message):
    line, files = line_of(FAULTS, "int deeper" if fault == 9 else f"case {fault}:"), os.listdir("/proc/self/fd")
    with pytest.raises(PtoError, match=rf"k\.cpp:{line}: .*{message}"):
        faulty(ZEROS, fault)
    assert faulty(ZEROS, 0)["x"][2] == 5
    assert len(os.listdir("/proc/self/fd")) <= len(files)


KERNEL = "__global__ AICORE void k(__gm__ float* x) {\n    Vec<float, 1, 8> t;\n    %s\n}\n"


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("TADD(t, t, nowhere);", "nowhere"),
        ("t.SetValidRow(1);", "only a valid size that is DYNAMIC can be set"),
        ("Event<Op::TMOV_A2V, Op::TADD> between;", "an Event between cores cannot pick its id"),
        ("__simd_vf__ void f();", "register code"),
        ('#include "absent.h"', "absent.h"),
    ],
)
def test_a_compile_error_is_short_and_names_the_users_line(tmp_path, statement, message):
    with pytest.raises(PtoError, match=rf"k\.cpp:{line_of(KERNEL, '%s')}: .*{message}") as raised:
        loaded(tmp_path, KERNEL % statement, flags="--cce-aicore-arch=dav-c310-vec")
    assert str(raised.value).splitlines()[1].endswith(statement) and len(str(raised.value).splitlines()) == 2


@pytest.mark.parametrize(
    ("text", "func", "flags", "message"),
    [
        ("", None, [], "defines no __global__ function"),
        (KERNEL % "" + KERNEL.replace(" k(", " l(") % "", None, [], "name a kernel .* k and l"),
        (KERNEL % "", "m", [], "no function 'm'; its kernels are k"),
        (KERNEL % "" + KERNEL.replace("float*", "int*") % "", "k", [], "k is overloaded"),
        ("template <int N> " + KERNEL % "", "k", [], "k is a template"),
        ("", None, ["--cce-aicore-arch=dav-m200"], "'dav-m200' is not supported"),
        ("", None, ["-D"], "-D needs a value"),
        ("", None, [4], "flags must be a list of strings"),
    ],
)
def test_a_kernel_must_be_named_clearly(tmp_path, text, func, flags, message):
    with pytest.raises(PtoError, match=message):
        loaded(tmp_path, text, func, flags)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    """In GBK, the comment's last byte is a backslash."""
    (folder := tmp_path / "我的 kernels").mkdir(exist_ok=True)
    text = KERNEL % '#include "my value.h"\n    // 除法 <<< 錦\n    x[0] = 6 / VALUE(x[1]);'
    (folder / "my value.h").write_bytes(codecs.BOM_UTF8 + b"#define VALUE int\r\n")
    (path := folder / "a kernel.CPP").write_bytes((PRELUDE + text).replace("\n", "\r\n").encode(encoding))
    kernel = ptojax.load(path, flags="--cce-aicore-arch=dav-c310-vec")
    assert kernel(np.float32([0, 2]))["x"][0] == 3
    with pytest.raises(PtoError) as raised:
        kernel(np.float32([0, 0]))
    assert str(raised.value).startswith(f"{path}:{line_of(text, 'x[0]')}: ")


def test_an_edit_of_a_header_is_seen_by_the_next_load_alone(tmp_path, monkeypatch):
    """It also tries the compiler of the extra."""
    monkeypatch.setenv("CXX", f"'{ZIG}' c++")
    kernels = []
    for value in (1, 2):
        (tmp_path / "value.h").write_text(f"#define VALUE {value}\n")
        kernels.append(loaded(tmp_path, '#include "value.h"\n' + KERNEL % "x[0] = VALUE + x[1];"))
    x = np.float32([0, 10])
    assert [kernels[0].on("a2a3")(x)["x"][0], kernels[1](x)["x"][0]] == [11, 12]


def test_text_that_expands_without_end_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(building, "_PREPROCESSING", Limits(seconds=1, gib=2))
    flags = ["--cce-aicore-arch=dav-c220-vec"]
    (tmp_path / "twice.h").write_text('#include "twice.h"\n' * 2)
    with pytest.raises(PtoError, match=r"twice.h:1: #include nested"):
        loaded(tmp_path, '#include "twice.h"\n', flags=flags)
    doubling = "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(50))
    with pytest.raises(PtoError, match=r"expanding the macros and headers of .*k.cpp takes more than"):
        loaded(tmp_path, f"#define A0\n{doubling}A50\n", flags=flags)


def test_templates_that_branch_without_end_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(building, "_COMPILING", Limits(seconds=2, gib=2))
    tree = """
    template <int Depth, long Path> struct Tree {
        static constexpr long leaves = Tree<Depth - 1, 2 * Path>::leaves + Tree<Depth - 1, 2 * Path + 1>::leaves;
    };
    template <long Path> struct Tree<0, Path> { static constexpr long leaves = 1; };
    """
    with pytest.raises(PtoError, match=r"compiling .*k.cpp takes more than 2 seconds or 2 GiB"):
        loaded(tmp_path, tree + KERNEL % "x[0] = Tree<50, 0>::leaves;", flags=["--cce-aicore-arch=dav-c220-vec"])


def test_an_error_that_speaks_of_memory_is_not_taken_for_a_limit(tmp_path):
    with pytest.raises(PtoError, match=r"k.cpp:\d+: .*out of memory"):
        loaded(tmp_path, "#error out of memory\n", flags=["--cce-aicore-arch=dav-c220-vec"])


def test_code_that_a_macro_leaves_out_does_not_go_unnoticed(tmp_path):
    kernel = loaded(tmp_path, KERNEL % "#if __CCE_AICORE__ == 220 && defined(__DAV_C220_VEC__)\nx[0] = 1;\n#endif")
    assert kernel.on("a2a3")(np.float32([0]))["x"][0] == 1
    with pytest.warns(UserWarning, match="k issues nothing on a5"):
        assert kernel(np.float32([0])) == {}


def test_without_a_compiler_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert compiler.find_compiler().is_zig
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(PtoError, match=r"install clang\+\+ or g\+\+, or ptojax's extra 'cpp'"):
        loaded(tmp_path, "")
    monkeypatch.setenv("CXX", "no-such-c++")
    with pytest.raises(PtoError, match="no such program"):
        loaded(tmp_path, "")


def test_the_cache_replaces_a_damaged_entry_and_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_ENTRIES", 2)
    assert [cache.cached("a", lambda built=built: built) for built in (b"first", b"second")] == [b"first"] * 2
    (entry,) = tmp_path.rglob("a.*")
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cache.cached("a", lambda: b"third") == b"third"
    for key in "bcd":
        cache.cached(key, bytes)
    assert len(list(entry.parent.iterdir())) == 2
