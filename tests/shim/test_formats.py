"""Tensors in the NZ format, in a process of their own since the stand-ins change torch."""

import subprocess
import sys

SCRIPT = """\
import numpy as np, pytest, torch, torch_npu
import pypto, pypto_pro.language as pl
from pypto_pro.runtime.platform import get_platform_info

Fractals = pl.Tensor[[2, 32, 48], pl.DT_FP16, pl.NZ]

@pl.jit
def kernel(x: Fractals, out: Fractals):
    tile = pl.make_tile_group(type=pl.TileType([16, 32], pl.DT_FP16, layout=pl.NZ), addrs=0, mutex_ids=[0])[0]
    pl.load(tile, x, [1, 16, 16])
    pl.store(out, tile, [0, 0, 16])

plain = torch.randn(2, 32, 48, dtype=torch.float16, device="npu")
x, out = torch_npu.npu_format_cast(plain, 29), torch_npu.empty_with_format([2, 32, 48], torch.float16, acl_format=29)
assert [torch_npu.get_npu_format(t) for t in (plain, x, x[1], x.cpu(), x + 1)] == [2, 29, 29, 2, 2]
assert np.array_equal(x.numpy().ravel(), plain.numpy().reshape(2, 32, 3, 16).swapaxes(1, 2).ravel())
out.fill_(7)[0, 3, 5] = 1
kernel(x, out)
expected = torch.full_like(plain, 7)
expected[0, 3, 5], expected[0, :16, 16:] = 1, plain[1, 16:, 16:]
assert torch.equal(out, expected) and torch.equal(torch.cat([out.cpu(), x]), torch.cat([expected, plain]))
back = torch_npu.npu_format_cast(out, torch_npu.Format.ND)
assert torch_npu.get_npu_format(back) == 2 and np.array_equal(back.numpy(), expected.numpy())

ragged = torch.arange(5 * 9, dtype=torch.int32).reshape(5, 9)
cast = torch_npu.npu_format_cast(ragged, 29)
assert cast.untyped_storage().nbytes() == 16 * 16 * 4 and cast.tolist() == ragged.tolist()
with pytest.raises(Exception, match="format 3 is not supported"):
    torch_npu.npu_format_cast(plain, 3)
print(get_platform_info().vector_core_num, pypto.platform.npuarch)
"""


def test_kernels_see_fractals_and_torch_sees_matrices(tmp_path):
    (tmp_path / "mine.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, "-m", "ptojax", "exec", tmp_path / "mine.py"], capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("64 DAV_3510\n", "")
