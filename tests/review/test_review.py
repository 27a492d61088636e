"""What a review keeps of a trace that several launches share."""

import numpy as np

from ptojax.cost import chip
from ptojax.launch.defaults import DEFAULTS
from ptojax.review.review import Review
from support.vf import pl


@pl.jit(arch="a3")
def loading(x: pl.Tensor[[8, 64], pl.DT_FP32]):
    pl.load(pl.make_tile(pl.TileType([8, 64], pl.DT_FP32), addr=0), x, [0, 0])


def test_a_reused_trace_is_priced_again_for_another_chip(monkeypatch):
    review, x = Review(checks=False, prices=True, draws=False), np.ones((8, 64), np.float32)
    monkeypatch.setattr(DEFAULTS, "inspect", review.inspect)
    for name in ("910B1", "910B4"):
        monkeypatch.setattr(DEFAULTS, "chip", chip(name))
        loading(x)
    fast, slow = review.tallies.as_json()["cost"]["launches"]
    assert (fast["chip"], slow["chip"]) == ("910B1", "910B4") and fast["time_us"] < slow["time_us"]
