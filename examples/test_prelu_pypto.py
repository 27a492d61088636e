"""A test as it would be written for a chip."""

import pytest
import torch
from prelu_pypto import COLS, prelu


@pytest.mark.parametrize("rows", [16, 100])
def test_prelu(rows: int) -> None:
    x, slope = torch.randn(rows, COLS), torch.rand(rows, COLS)
    out = torch.empty(rows, COLS, device="npu")
    prelu[None, 2](x.to("npu"), slope.to("npu"), out, rows)
    assert torch.equal(out.cpu(), torch.where(x > 0, x, x * slope))
