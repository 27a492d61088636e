"""Barriers and events among some cores of a block, and queues whose entries stay in global memory."""

import numpy as np
import pytest

import ptojax
from ptojax import TLOAD, TSTORE, Tile, core_kind, set_cross_core, sub_block_idx, wait_cross_core
from support.round_trip import assert_survives_printing

X = np.arange(256, dtype=np.float32).reshape(16, 16)


@pytest.mark.parametrize("is_ordered", [True, False])
def test_the_two_vector_cores_swap_halves(is_ordered):
    @ptojax.kernel(mixed=True)
    def swap(x, between, out):
        if core_kind() == "vector":
            tile, own, other = Tile((8, 16), "f32"), 8 * sub_block_idx(), 8 - 8 * sub_block_idx()
            TSTORE(between[own : own + 8], tile, TLOAD(tile, x[own : own + 8]))
            if is_ordered:
                set_cross_core("MTE3", 0, "inter_subblock")
                wait_cross_core("MTE2", 0, "inter_subblock")
            TSTORE(out[own : own + 8], tile, TLOAD(tile, between[other : other + 8]))

    assert {finding.kind for finding in swap.check(X, X, X)} == (set() if is_ordered else {"race"})
    if is_ordered:
        np.testing.assert_array_equal(swap(X, 0 * X, 0 * X)["out"], np.roll(X, 8, axis=0))


def mixed(cube, vector):
    functions = (
        f"func.func @{kind}(%x: !pto.ptr<f32>, %out: !pto.ptr<f32>) attributes {{pto.kernel_kind = {kind}}} {{\n"
        f"{body}\nreturn\n}}"
        for kind, body in (("cube", cube), ("vector", vector))
    )
    return ptojax.parse("\n".join(functions))


def test_a_barrier_of_one_kind_does_not_wait_for_the_other():
    assert mixed("", "pto.syncall {core_type = aiv_only}").on(cores=2).check(X, X) == []
    assert {finding.kind for finding in mixed("", "pto.syncall {core_type = mix}").check(X, X)} == {"deadlock"}


def test_an_entry_that_is_stored_and_loaded_in_place():
    view = "!pto.tensor_view<16x16xf32>"
    cube = f"""
        pto.aic_initialize_pipe {{id = 0, dir_mask = 1}}
        %in = pto.make_tensor_view %x, shape = [16, 16], strides = [16, 1] : {view}
        %tile = pto.alloc_tile : !pto.tile_buf<mat, 16x16xf32>
        pto.tload ins(%in) outs(%tile)
        %entry = pto.talloc_to_aiv {{id = 0, split = 1}} -> {view}
        pto.tstore ins(%tile) outs(%entry)
        pto.tpush_to_aiv(%entry : {view}) {{id = 0, split = 1}}"""
    half = "!pto.tensor_view<8x16xf32>"
    vector = f"""
        pto.aiv_initialize_pipe {{id = 0, dir_mask = 1}}
        %own = pto.get_subblock_idx
        %skipped = arith.muli %own, 128 : index
        %start = pto.addptr %out, %skipped : !pto.ptr<f32>
        %to = pto.make_tensor_view %start, shape = [8, 16], strides = [16, 1] : {half}
        %tile = pto.alloc_tile : !pto.tile_buf<vec, 8x16xf32>
        %entry = pto.tpop_from_aic {{id = 0, split = 1}} -> {half}
        pto.tload ins(%entry) outs(%tile)
        pto.tfree_from_aic(%entry : {half}) {{id = 0, split = 1}}
        pto.tstore ins(%tile) outs(%to)"""
    kernel = mixed(cube, vector).on("a2a3")
    np.testing.assert_array_equal(kernel(X, 0 * X)["out"], X)
    assert assert_survives_printing(kernel, {"x": X, "out": 0 * X})["findings"] == set()
