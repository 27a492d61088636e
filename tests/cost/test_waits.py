"""What small kernels pay, and which lines lose time."""

import linecache

import pytest

import ptojax
from ptojax import TABS, TASSIGN, TLOAD, TSTORE, Tile, core_kind, cost, pipe_barrier, set_flag, wait_flag
from ptojax.kernels import PROBLEMS
from support.cost import only, tensor

X = tensor(64, 64)


def text(place):
    return linecache.getline(*place[:2]).strip()


@ptojax.kernel
def pipelined(x, out, has_barrier):
    tiles = [Tile((8, 64), "f32") for _ in range(8)]
    for step, tile in enumerate(tiles):
        TASSIGN(tile, 2048 * step)
        TLOAD(tile, x[8 * step : 8 * step + 8])
        set_flag("MTE2", "V", 0)
        wait_flag("MTE2", "V", 0)
        TABS(tile, tile)
        set_flag("V", "MTE3", 0)
        wait_flag("V", "MTE3", 0)
        TSTORE(out[8 * step : 8 * step + 8], tile)
        if has_barrier:
            pipe_barrier("ALL")


def test_a_needless_barrier_is_charged_with_the_time_that_it_costs():
    chip = only(load_start=100, vector_start=30, store_start=60, barrier=1, scalar_op=1)
    free, held = (pipelined.on("a2a3").cost(X, X, has_barrier, chip=chip) for has_barrier in (False, True))
    assert held.bottleneck == "MTE2" and held.bound_cycles == free.bound_cycles == 800
    worst = held.waits[0]
    assert (text(worst), worst.instruction, worst.cycles) == ('pipe_barrier("ALL")', "pipe_barrier", 7 * 91)
    assert text(worst.awaited).startswith("TSTORE") and held.cycles - free.cycles == 7 * 92 + 1
    assert [(x.instruction, x.cycles) for x in free.waits] == [("TSTORE", 90), ("TASSIGN", 1)]


@pytest.mark.parametrize("slowest", ["vector_start", "store_start"])
def test_the_barrier_is_found_behind_the_flags_of_a_later_pipe(slowest):
    chip = only(load_start=100, vector_start=30, store_start=60, barrier=1).replace(**{slowest: 200})
    assert pipelined.on("a2a3").cost(X, X, True, chip=chip).waits[0].instruction == "pipe_barrier"


def test_a_flag_is_charged_with_the_wait_for_a_slower_start():
    estimate = pipelined.on("a2a3").cost(X, X, False, chip=only(load_start=100, vector_start=300))
    (wait,) = estimate.waits
    assert (text(wait), text(wait.awaited)[:5], wait.cycles) == ('wait_flag("MTE2", "V", 0)', "TLOAD", 100)


@pytest.mark.parametrize(("target", "cores"), [("a2a3", 3), ("a5", 70)])
@pytest.mark.parametrize("name", ["prelu", "softmax", "gemm", "flash_attention"])
def test_the_waits_add_up_to_the_distance_from_the_bound(name, target, cores):
    kernel, arguments = PROBLEMS[name]()
    estimate = kernel.on(target, cores).cost(**arguments, cache="cold")
    busiest = max(estimate.pipes.values()) * estimate.cycles
    assert estimate.bound_cycles == pytest.approx(estimate.launch_cycles + busiest)
    assert sum(x.cycles for x in estimate.waits) == pytest.approx(estimate.cycles - estimate.bound_cycles)


def test_every_instruction_is_issued_in_turn():
    """The last store is the 64th instruction."""
    estimate = pipelined.on("a2a3").cost(X, X, False, chip=only(issue=5, store_start=2))
    assert estimate.cycles == 64 * 5 + 2


@pytest.mark.parametrize(("ordering", "expected"), [("none", 60), ("barrier", 70), ("toolchain", 70)])
def test_a_vector_result_lands_late_for_whatever_awaits_it(ordering, expected):
    @ptojax.kernel
    def twice():
        tile = Tile((8, 64), "f32")
        if ordering != "toolchain":
            TASSIGN(tile, 0)
        TABS(tile, tile)
        if ordering == "barrier":
            pipe_barrier("V")
        TABS(tile, tile)

    assert twice.on("a2a3").cost(chip=only(vector_start=30, vector_latency=10)).cycles == expected


def test_the_scalar_unit_pays_more_in_global_memory():
    @ptojax.kernel
    def poking(x):
        Tile((8, 64), "f32").set_value(0, 0, 1.0)
        x.set_value(0, 0, 1.0)

    assert poking.on("a2a3").cost(X, chip=only(scalar_element=10, scalar_global=100)).cycles == 120


def test_the_launch_and_the_host_stay_apart_from_the_device():
    @ptojax.kernel(mixed=True)
    def mixed(x):
        if core_kind() == "vector":
            TLOAD(Tile((64, 64), "f32"), x)

    chip = only("910B2", launch=1800, mixed_launch=900, host_call=18000, load_start=3600)
    estimate = mixed.on("a2a3", 4).cost(X, chip=chip)
    assert (estimate.launch_cycles, estimate.device_us, estimate.time_us, estimate.host_us) == (5400, 2, 5, 10)


def test_a_range_widens_with_what_is_assumed():
    fitted = cost.instruction("tadd", "f32", (64, 64), chip="910B2")
    assumed = cost.instruction("tadd", "f32", (64, 64), chip=fitted.chip.replace(**fitted.chip.constants))
    assert assumed.range_us[0] < fitted.range_us[0] < fitted.time_us < fitted.range_us[1] < assumed.range_us[1]
    assert assumed.range_us[1] >= 2 * assumed.time_us


ALTERNATING = """
!row = !pto.tile_buf<vec, 1x64xf32>
func.func @alternating(%x: !pto.ptr<f32>) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c64 = arith.constant 64 : index
  %xs = pto.make_tensor_view %x, shape = [%c1, %c64], strides = [%c64, %c1] : !pto.tensor_view<?x?xf32>
  %from = pto.partition_view %xs, offsets = [%c0, %c0], sizes = [%c1, %c64]
      : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<1x64xf32>
  %a = pto.alloc_tile : !row
  %b = pto.alloc_tile : !row
  scf.for %trip = %c0 to %c2 step %c1 {{
    %is_first = arith.cmpi eq, %trip, %c0 : index
    {body}
  }}
  return
}}
"""
TRIP = """
    pto.tload ins(%from : !pto.partition_tensor_view<1x64xf32>) outs(%a : !row)
    pto.tabs ins(%a : !row) outs(%b : !row)
    pto.tabs ins(%b : !row) outs(%b : !row)
"""


@pytest.mark.parametrize(("body", "expected"), [(TRIP, 290), (f"scf.if %is_first {{{TRIP}}} else {{{TRIP}}}", 320)])
def test_the_assembler_sets_a_flag_only_after_the_branch_that_it_must_leave(body, expected):
    """The second load needs only the first TABS to have ended. From another branch, it waits for both."""
    kernel = ptojax.parse(ALTERNATING.format(body=body)).on("a2a3")
    assert kernel.cost(tensor(64), chip=only(load_start=100, vector_start=30)).cycles == expected
