"""Stores whose name states the width of a lane, whatever the register's type."""

import numpy as np
import pytest

from ptojax.isa import vf

BYTES = np.arange(256, dtype=np.uint8)


@pytest.mark.parametrize(
    ("dist", "size", "kept"),
    [
        ("NORM_B8", 1, 1),
        ("NORM_B32", 4, 4),
        ("PACK_B16", 2, 1),
        ("PACK_B32", 4, 2),
        ("PACK_B64", 8, 4),
        ("PACK4_B32", 4, 1),
    ],
)
def test_active_lanes_keep_their_low_bytes(dist, size, kept):
    active = np.arange(256 // size) % 3 > 0
    got = vf.store_align(np.zeros(256, np.uint8), BYTES.view(np.uint16), active, dist=dist)
    expected = (BYTES.reshape(-1, size)[:, :kept] * active[:, None]).ravel()
    np.testing.assert_array_equal(got, np.pad(expected, (0, 256 - len(expected))))


@pytest.mark.parametrize("size", [1, 2, 4])
def test_first_elements_and_pairs(size):
    every, even, odd = np.ones(256, bool), BYTES[::-1].copy().view(np.uint16), BYTES.view(np.uint16)
    first = vf.store_align(np.zeros(8, np.uint8), even, every, dist=f"FIRST_ELEMENT_B{8 * size}")
    assert first.tolist() == [255, 254, 253, 252][:size] + [0] * (8 - size)
    pairs = vf.store_align(np.zeros(512, np.uint8), even, odd, every, dist=f"INTLV_B{8 * size}")
    np.testing.assert_array_equal(pairs, np.hstack([BYTES[::-1].reshape(-1, size), BYTES.reshape(-1, size)]).ravel())


def test_division_takes_a_precision(rng):
    a, b = rng.uniform(1, 2, (2, 64)).astype(np.float32)
    np.testing.assert_array_equal(vf.div(a, b, np.ones(64, bool), precision=True), a / b)
