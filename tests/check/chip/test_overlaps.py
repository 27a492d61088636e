"""A result lies on a source exactly, or not at all, unless its record knows better."""

import numpy as np
import pytest

import ptojax
from ptojax import TADDS, TCONCAT, TINSERT, TLOAD, TSTORE, TSUBVIEW, Tile
from support.check import only, placed
from support.chip import Case, each


def adding(dst):
    address, shape = dst
    TADDS(placed(address, shape, valid=(4, 32)), placed(1024, (4, 64), valid=(4, 32)), 1.0)


def joining(address):
    TCONCAT(placed(0, (4, 64)), placed(0, (4, 64), valid=(4, 32)), placed(address, (4, 64), valid=(4, 32)))


def inserting(row):
    whole, part = Tile((8, 64), "f32"), Tile((4, 64), "f32")
    TSUBVIEW(part, whole, 0, 0)
    TINSERT(whole, part, row, 0)


CASES = [
    Case("in-place-only", target, *rest)
    for target in ("a2a3", "a5")
    for rest in (
        (adding, (1024 + 32, (4, 64)), (1024, (4, 64))),
        (adding, (1024 - 256, (4, 64)), (0, (4, 64))),
        (adding, (1024 + 96, (4, 64)), (1024 + 128, (4, 64))),  # its rows may lie in the gaps of src
        (adding, (1024, (4, 128)), (1024, (8, 64))),
        (joining, 32, 2048),
        (inserting, 2, 4),
    )
]


@each(CASES)
def test_an_overlap_is_an_error(case):
    case.verify()


@pytest.mark.parametrize("target", ["a5", "cpu_sim"])
def test_it_still_runs_as_if_the_source_were_read_first(target):
    @ptojax.kernel
    def k(x, out):
        src, dst = placed(0, (4, 64)), placed(256, (4, 64))
        TSTORE(out, dst, TADDS(dst, src, 1.0, TLOAD(src, x)))

    x = np.arange(256, dtype=np.float32).reshape(4, 64)
    assert np.array_equal(k.on(target)(x, x)["out"], x + 1)
    if target == "cpu_sim":
        assert k.on(target).check(x, x) == []
    else:
        assert "dst overlaps src at an offset of 256 bytes" in str(only(k.check(x, x), "overlap"))
