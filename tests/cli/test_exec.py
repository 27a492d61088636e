"""`ptojax exec` and the stand-ins for the vendor's host packages, each in a process of its own."""

import os
import subprocess
import sys

import pytest

KERNEL = """\
import pypto_pro.language as pl

@pl.vector_function
def negate(tile):
    every = vf.create_mask(dtype=pl.DT_BF16)
    x = vf.load_align(tile, 0)
    x = vf.sub(vf.full(0.0, every, dtype=pl.DT_BF16), x, every)
    vf.store_align(tile, x, every)

@pl.jit()
def kernel(x: pl.Tensor[[pl.DYNAMIC, 128], pl.DT_BF16], out: pl.Tensor[[pl.DYNAMIC, 128], pl.DT_BF16]):
    tile = pl.make_tile(pl.TileType(shape=[1, 128], dtype=pl.DT_BF16), addr=0)
    with pl.section_vector():
        pl.load(tile, x, [pl.get_block_idx(), 0])
        negate(tile)
        pl.store(out, tile, [pl.get_block_idx(), 0])
"""

WITH_TORCH = """\
import sys
import torch
from mine import kernel

def test_negation():
    torch.npu.set_device("npu:0")
    assert "Ascend950" in torch.npu.get_device_name()
    x = torch.randn(3, 128, dtype=torch.bfloat16, device="npu:0")
    host = torch.zeros(3, 128, dtype=torch.bfloat16)
    out = host.to("npu:0")
    before = out.cpu()
    kernel[None, 3](x, out.to("npu"))
    torch.npu.synchronize()
    assert torch.equal(out, -x) and not host.any() and not before.any()
    assert torch.equal(host.npu().to(device=torch.device("npu:0")), host)

    import pypto, torch_npu
    from pypto_pro.runtime.tilingkey import TilingKeyField
    assert TilingKeyField(bits=1, values=[0]).values == (0,)
    assert torch_npu.npu_trans_quant_param(torch.tensor([-2.0])).tolist() == [0x4000_C000_0000]
    assert pypto.options(pass_options={})(len) is len
    assert torch_npu.npu_dtype_cast(torch.tensor([1.0, -0.5]), torch_npu.hifloat8).tolist() == [0x08, 0x98]

if __name__ == "__main__":
    test_negation()
    print("passed", *sys.argv[1:])
"""

WITHOUT_TORCH = """\
import sys, ml_dtypes, numpy as np
from mine import kernel
x = np.ones((1, 128), ml_dtypes.bfloat16)
kernel(x, x)
print(x[0, 0], "torch" in sys.modules)
"""


@pytest.fixture
def python(tmp_path):
    files = {
        "mine.py": KERNEL,
        "test_mine.py": WITH_TORCH,
        "plain.py": WITHOUT_TORCH,
        "fails.py": "assert 1 == 2, 'no'",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    return lambda *words: subprocess.run(
        [sys.executable, *words], cwd=tmp_path, env=environment, capture_output=True, text=True
    )


def test_a_torch_script_runs_with_its_own_arguments_and_leaves_a_cache(python, tmp_path):
    done = python("-m", "ptojax", "exec", "test_mine.py", "--target", "-m")
    assert (done.returncode, done.stdout, done.stderr) == (0, "passed --target -m\n", "")
    assert any((tmp_path / "cache" / "ptojax").iterdir())


def test_pytest_runs_as_a_module(python):
    done = python("-m", "ptojax", "exec", "-m", "pytest", "-q", "test_mine.py")
    assert done.returncode == 0 and "1 passed" in done.stdout


def test_check_and_watch_and_that_torch_is_not_needed(python):
    done = python("-m", "ptojax", "exec", "--check", "--watch", "mine.py:16", "plain.py")
    title, tile, values, last = done.stdout.splitlines()
    assert title.endswith("mine.py:16, launch 0, core 0, trip 0") and tile == "  tile: 1x128 bf16, from -1.0 to -1.0"
    assert (values.strip(), last) == ("[[-1. -1. -1. ... -1. -1. -1.]]", "-1 False")
    assert done.returncode == 1 and done.stderr.count("race error") == 2  # the load and the store lack their events


@pytest.mark.parametrize(
    ("watch", "message"),
    [("mine.py", "takes FILE:LINE"), ("absent.py:3", "cannot read"), ("mine.py:2", "an assignment or a call")],
)
def test_a_bad_watch_is_refused_before_the_script_runs(python, watch, message):
    done = python("-m", "ptojax", "exec", "--watch", watch, "plain.py")
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_a_fault_in_a_kernel_is_one_message_and_a_failed_test_a_traceback(python):
    done = python("-m", "ptojax", "exec", "--target", "a2a3", "plain.py")
    assert done.returncode == 2 and "mine.py:15: " in done.stderr and "Ascend 950 only" in done.stderr
    assert "Traceback" not in done.stderr
    done = python("-m", "ptojax", "exec", "fails.py")
    assert done.returncode == 1 and done.stderr.splitlines()[1].endswith('fails.py", line 1, in <module>')
    assert python("-m", "ptojax", "exec", "-m", "no_such_module").returncode == 2


def test_nothing_is_shadowed_until_it_is_asked_for(python):
    code = """
import importlib.util, ptojax, torch
ptojax.Kernel
print([importlib.util.find_spec(name) for name in ("pypto", "pypto_pro", "torch_npu")], hasattr(torch, "npu"))
ptojax.install_pypto()
import test_mine
test_mine.test_negation()
"""
    done = python("-c", code)
    assert (done.returncode, done.stdout) == (0, "[None, None, None] False\n")


def test_the_real_packages_are_not_replaced_once_imported(python, tmp_path):
    (tmp_path / "pypto.py").write_text("")
    assert "pypto is already imported" in python("-c", "import pypto, ptojax; ptojax.install_pypto()").stderr


def test_lower_reads_a_pypto_file(python):
    done = python("-m", "ptojax", "lower", "mine.py:kernel", "x=2x128xbf16", "out=2x128xbf16", "--cores", "2")
    assert done.returncode == 0 and done.stdout.count("pto.vsub ") == 1 and done.stdout.count("func.call") == 2


IN_ANY_ORDER = """\
import itertools, sys
import ptojax
ptojax.install_pypto()
lines = ["import pypto_pro.runtime.jit", "from pypto_pro import runtime", "from pypto_pro.runtime import jit"]
for order in itertools.permutations(lines):
    for name in [name for name in sys.modules if name.startswith("pypto_pro")]:
        del sys.modules[name]
    exec("\\n".join(order))
    assert jit is runtime.jit is pypto_pro.language.jit, order

sys.modules["torch"] = None  # as if it were not installed
try:
    import torch_npu
except ModuleNotFoundError as error:
    print(error.name)
del sys.modules["torch"]

from torch_npu.npu import device_count
import torch, torch_npu
print(device_count(), torch_npu.npu is torch.npu, torch.ones(2).npu().tolist())
"""


def test_the_stand_ins_import_in_any_order(python):
    done = python("-c", IN_ANY_ORDER)
    assert (done.stdout, done.stderr) == ("torch\n1 True [1.0, 1.0]\n", "")
