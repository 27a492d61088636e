"""`ptojax cc` builds host programs and libraries, and `ptojax exec` is their device."""

import subprocess
import sys

import pytest

from ptojax.cli import main
from support.cpp import line_of, saved

KERNELS = """
struct Tiling { static const int ADDRESS = 0, ZERO = 0; };
template <class T, int N>
__mix__(1, 2) __global__ AICORE void scale(__gm__ T* x, __gm__ T* out, T factor) {
    Vec<T, 1, N> tile;
    TASSIGN(tile, Tiling::ADDRESS);
    Matrix<T, 1, N> source(x + block_idx * N), result(out + block_idx * N);
    TLOAD(tile, source);
    TMULS(tile, tile, factor);
    pipe_barrier(PIPE_ALL);
    TADDS(tile, tile, Tiling::ZERO);
    pipe_barrier(PIPE_ALL);
    TSTORE(result, tile);
}
#define LAUNCH(N) scale<float, N><<<blocks, nullptr, stream>>>((float*)x, (float*)out, 3)
extern "C" void triple(uint32_t blocks, void* stream, void* x, void* out) { LAUNCH(8); }
template <int N, class T> int overloaded(T) { return 1; }
template <int N> int overloaded(float) { return N; }
template int overloaded<2>(float);
"""
HOST = """
#include <acl/acl.h>
#include <stdio.h>
extern "C" void triple(uint32_t, void*, void*, void*);
template <int N> int overloaded(float);
int main(int count, char** words) {
    float numbers[16];
    for (int i = 0; i < 16; ++i) numbers[i] = i;
    void *x, *out;
    aclrtStream stream;
    aclInit(nullptr), aclrtCreateStream(&stream);
    aclrtMalloc(&x, 64, ACL_MEM_MALLOC_HUGE_FIRST), aclrtMalloc(&out, 64, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(x, 64, numbers, 64, ACL_MEMCPY_HOST_TO_DEVICE);
    if (count == 2) aclrtFree(x);
    triple(count == 3 ? 3 : overloaded<2>(0), stream, x, out);
    const bool has_failed = aclrtSynchronizeStream(stream) != ACL_SUCCESS;
    aclrtMemcpy(numbers, 64, out, 64, ACL_MEMCPY_DEVICE_TO_HOST);
    printf("%d %g %g\\n", has_failed, numbers[1], numbers[15]);
}
"""
ASSEMBLY = """
func.func @scale(%x: !pto.ptr<f32, gm>, %out: !pto.ptr<f32, gm>, %factor: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  scf.for %i = %c0 to %c16 step %c1 {
    %number = pto.load_scalar %x[%i] : !pto.ptr<f32, gm> -> f32
    %product = arith.mulf %number, %factor : f32
    pto.store_scalar %product, %out[%i] : !pto.ptr<f32, gm>, f32
  }
  return
}
"""
LAUNCHER = """
extern "C" __global__ AICORE void scale(__gm__ float* x, __gm__ float* out, FACTOR factor);
extern "C" void triple(uint32_t, void* stream, void* x, void* out) {
    scale<<<1, nullptr, stream>>>((float*)x, (float*)out, 3);
}
template <int N> int overloaded(float) { return N; }
template int overloaded<2>(float);
"""
SCRIPT = """
import ctypes, os, subprocess, torch, torch_npu, ptojax
include = "-I" + os.environ["ASCEND_TOOLKIT_HOME"] + "/include"
flags = ["-fPIC", "-shared", "-xcce", "-O2", "-std=c++17", "--cce-aicore-arch=dav-c220-vec", include]
subprocess.run(["bisheng", *flags, "k.cpp", "-o", "jit.so"], check=True)
triple, stream = ctypes.CDLL("./jit.so").triple, torch.npu.current_stream()._as_parameter_
x = torch.arange(24.0).npu()
triple(2, stream, *(ctypes.c_void_p(part.data_ptr()) for part in (x[8:], x[8:])))
torch.npu.synchronize()
print(x.cpu()[[7, 8, 23]].tolist(), torch.npu.get_device_properties("npu:0").cube_core_num)
triple(4, stream, ctypes.c_void_p(x.data_ptr()), ctypes.c_void_p(x.data_ptr()))
try:
    x.cpu()
except ptojax.PtoError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    saved(folder, KERNELS)
    saved(folder, KERNELS.replace('extern "C"', '#ifndef __CCE_AICORE__\nextern "C"') + "#endif", "guarded.cpp")
    saved(folder, KERNELS.replace("(1, 2)", "(1, 1)"), "pairs.cpp")
    (folder / "main.cpp").write_text(HOST)
    (folder / "script.py").write_text(SCRIPT)
    return folder


def executed(folder, *words):
    return subprocess.run([sys.executable, "-m", "ptojax", "exec", *words], cwd=folder, capture_output=True, text=True)


def test_a_host_program_launches_on_the_device(folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert main(["cc", "-xcce", "--cce-aicore-arch=dav-c220-vec", "-mllvm", "-cce-any=1", "-c", "k.cpp"]) == 0
    assert main(["cc", "main.cpp", "k.o", "-lruntime", "-lascendcl", "--cce-fatobj-link", "-o", "test"]) == 0
    done = executed(folder, "./test")
    assert (done.returncode, done.stdout, done.stderr) == (0, "0 3 45\n", "")
    done = executed(folder, "test", "after freeing x")
    assert (done.returncode, done.stdout) == (1, "1 0 0\n")
    assert f"k.cpp:{line_of(KERNELS, 'TLOAD')}: " in done.stderr and "points into no array" in done.stderr
    done = executed(folder, "--check", "test", "with", "three blocks")
    assert (done.returncode, done.stdout) == (1, "0 3 45\n")
    assert "out-of-bounds warning: TLOAD" in done.stderr and "out-of-bounds error: TSTORE" in done.stderr
    alone = subprocess.run(["./test"], capture_output=True, text=True)
    assert alone.returncode == 2 and "'ptojax exec'" in alone.stderr


def test_one_file_may_hold_the_kernel_and_a_main_that_launches_it(folder, monkeypatch):
    monkeypatch.chdir(folder)
    host = HOST.replace("triple(count == 3 ? 3 : overloaded<2>(0), stream, x, out)", "const int blocks = 2; LAUNCH(8)")
    saved(folder, KERNELS + host, "whole.asc")
    assert main(["cc", "--npu-arch=dav-2201", "whole.asc", "-o", "whole"]) == 0
    done = executed(folder, "./whole")
    assert (done.returncode, done.stdout, done.stderr) == (0, "0 3 45\n", "")


def test_a_host_program_launches_a_function_in_assembly(folder, monkeypatch):
    monkeypatch.chdir(folder)
    (folder / "scale.pto").write_text(ASSEMBLY)
    outcomes = []
    for factor in ("float", "double"):
        saved(folder, LAUNCHER.replace("FACTOR", factor), "launch.cpp")
        assert main(["cc", "--npu-arch=dav-3510", "scale.pto", "launch.cpp", "main.cpp", "-o", "linked"]) == 0
        outcomes.append(executed(folder, "./linked"))
    right, wrong = outcomes
    assert (right.returncode, right.stdout, right.stderr) == (0, "0 3 45\n", "")
    assert wrong.returncode == 1 and "%factor has 4 bytes, but the host declares it with 8" in wrong.stderr


def test_a_script_builds_with_the_vendors_compiler_and_passes_torch_tensors(folder):
    done = executed(folder, "--check", "--target", "a2a3", "script.py")
    load, product, store = (line_of(KERNELS, name) for name in ("TLOAD", "TMULS", "TSTORE"))
    values, fault, _ = done.stdout.splitlines()
    assert values == "[7.0, 24.0, 69.0] 24" and fault.startswith(f"k.cpp:{store}: out-of-bounds error")
    assert done.returncode == 1 and done.stderr.startswith(f"k.cpp:{load}: race error")
    assert f"{product} | TMULS" in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-xcce", "-c", "k.cpp"], "give its architecture"),
        (["--npu-arch=dav-2201", "-c", "absent.cpp"], "cannot read 'absent.cpp'"),
        (["--npu-arch=dav-2201", "-c", "k.cpp", "-o", "k.cpp"], "already uses that file"),
        (["--npu-arch=dav-2201", "-S", "k.cpp"], "-S is not supported"),
        (["--npu-arch=dav-2201", "-c", "guarded.cpp"], "is compiled only without __CCE_AICORE__"),
        (["--npu-arch=dav-2201", "-c", "pairs.cpp"], "__mix__ asks for other than one cube to two"),
    ],
)
def test_a_bad_command_is_one_message(folder, monkeypatch, capsys, words, message):
    monkeypatch.chdir(folder)
    assert main(["cc", *words]) == 2 and message in capsys.readouterr().err
