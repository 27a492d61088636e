"""Vector functions print as VPTO, and parse back to the same bits and cycles."""

import numpy as np

import ptojax
from ptojax import TASSIGN, TLOAD, TSTORE, Tile
from ptojax.builder.core import CURRENT
from ptojax.isa.vf.call import VF, vf_operands
from support.register_loops import ANCHORS, BYTES, RandomFunction
from support.round_trip import assert_survives_printing


def kernel_around(function):
    @ptojax.kernel
    def kernel(a, b):
        tiles = {name: Tile(a.shape, function.dtype) for name in ANCHORS}
        for name, anchor in ANCHORS.items():
            TASSIGN(tiles[name], 2 * BYTES * anchor.buffer + anchor.start)
        TLOAD(tiles["alias"], b), ptojax.pipe_barrier("ALL")
        TLOAD(tiles["a"], a), TLOAD(tiles["b"], b), ptojax.pipe_barrier("ALL")
        CURRENT.get().issue(VF, vf_operands(function.vf, {name: tile._ref for name, tile in tiles.items()}))
        ptojax.pipe_barrier("ALL")
        TSTORE(a, tiles["a"]), TSTORE(b, tiles["b"])

    return kernel.on("a5")


def test_random_loops(request):
    first, count = (request.config.getoption(name) for name in ("--first-seed", "--programs"))
    for seed in range(first, first + max(count // 32, 1)):
        function = RandomFunction(seed)
        a, b = np.random.default_rng(seed).integers(0, 256, (2, 1, BYTES), np.uint8).view(function.dtype.numpy)
        try:
            assert assert_survives_printing(kernel_around(function), {"a": a, "b": b}, ["dps"])["values"]
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
