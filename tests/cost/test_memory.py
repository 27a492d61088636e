"""Main memory, the L2 cache, and the clock that neither follows."""

import random

import jax
import numpy as np
import pytest
from scipy.optimize import brentq

import ptojax
from ptojax import TLOAD, TSTORE, PtoError, Tile, block_idx, block_num, cost
from support.cost import only, tensor

MIB = 1 << 20
BAND = 16, 1024
"""64 KiB of f32."""


def mebibytes(count):
    return tensor(256 * count, 1024)


@ptojax.kernel
def copy(x, out, passes=1, buffers=2):
    tiles = [Tile(BAND, "f32") for _ in range(buffers)]
    for _ in range(passes):
        for step, top in enumerate(range(16 * block_idx(), x.shape[0], 16 * block_num())):
            TLOAD(tiles[step % buffers], x[top : top + 16])
            TSTORE(out[top : top + 16], tiles[step % buffers])


@ptojax.kernel
def read(x, passes=1, rereads=1):
    tile = Tile(BAND, "f32")
    for _ in range(passes):
        for top in range(16 * block_idx(), x.shape[0], 16 * block_num()):
            for _ in range(rereads):
                TLOAD(tile, x[top : top + 16])


def small_cache(mib, **constants):
    return only(**constants).replace(cache_mib=mib)


@pytest.mark.parametrize(
    ("name", "peak"), [("910B1", 1600), ("910B3", 1600), ("910B4", 800), ("A3", 1600), ("950", 3300), ("950PR", 1600)]
)
def test_a_copy_comes_near_its_chips_ceiling_and_never_beats_it(name, peak):
    chip = cost.chip(name)
    estimate = copy.on(chip.target, chip.vector_cores).cost(mebibytes(256), mebibytes(256), chip=chip)
    assert estimate.memory_bytes == 512 * MIB and chip.memory_gbps <= peak
    assert 0.8 * chip.memory_gbps < 512 * MIB / estimate.device_us / 1000 <= chip.memory_gbps


@pytest.mark.parametrize("seed", range(8))
def test_no_constants_let_a_launch_beat_either_memory(seed):
    rng, chip = random.Random(seed), cost.chip("910B2")
    chip = chip.replace(**{name: x * 10 ** rng.uniform(-2, 1) for name, x in chip.constants.items()})
    kernel, size = copy.on("a2a3", rng.choice([1, 5, 48, 70])), rng.randint(2, 12)
    estimate = kernel.cost(mebibytes(size), mebibytes(size), 2, rng.randint(1, 2), chip=chip, cache="cold")
    least = max(4 * size * chip.constants["cache_byte"], 2 * size * chip.constants["memory_byte"]) * MIB
    assert estimate.cycles - estimate.launch_cycles >= least * (1 - 1e-9)
    assert jax.jit(lambda chip: estimate.on(chip).cycles)(chip) == pytest.approx(estimate.cycles, rel=2e-3)


@pytest.mark.parametrize(
    ("size", "cache", "settings", "missed"),
    [
        (4, "warm", {}, 0),
        (4, "cold", {}, 4),
        (4, "cold", {"passes": 3}, 4),
        (12, "warm", {}, 6),
        (32, "warm", {}, 32),
        (32, "warm", {"rereads": 3}, 32),
        (32, "warm", {"passes": 3}, 96),
    ],
)
def test_what_misses_a_cache_of_8_mib(size, cache, settings, missed):
    estimate = read.on("a2a3", 4).cost(mebibytes(size), **settings, chip=small_cache(8), cache=cache)
    assert estimate.memory_bytes == missed * MIB


def test_only_the_bytes_that_are_touched_take_room():
    @ptojax.kernel
    def corner(x):
        TLOAD(Tile(BAND, "f32"), x[:16])

    estimate = corner.on("a2a3", 4).cost(mebibytes(4096), chip="A3")
    assert (estimate.memory_bytes, estimate.on("A3", cache="cold").memory_bytes) == (0, 65536)


def test_a_result_in_place_goes_back_to_memory_but_scratch_moves_once():
    @ptojax.kernel
    def there_and_back(x, is_read_first):
        tile = Tile(BAND, "f32")
        for is_load in (is_read_first, not is_read_first):
            TLOAD(tile, x) if is_load else TSTORE(x, tile)

    missed = [there_and_back.cost(tensor(*BAND), first, cache="cold").memory_bytes for first in (True, False)]
    assert missed == [2 * 65536, 65536]


def test_a_byte_waits_for_the_pipes_that_are_moving_bytes():
    """Eight cores each load 1 MiB. A share of them, the memory's use to the eighth power, stands in a byte's way."""

    def excess(cycles):
        return 16 * 5e5 + MIB * (1 + 7 * (8 * MIB / cycles) ** 8) - cycles

    estimate = read.on("a2a3", 8).cost(mebibytes(8), chip=only(load_start=5e5, memory_byte=1), cache="cold")
    assert estimate.cycles == pytest.approx(brentq(excess, 8 * MIB, 1e9), rel=1e-5)


def test_memory_and_the_launch_do_not_follow_the_clock():
    chip = cost.chip("910B2")
    for kernel in (read.on("a2a3"), read.on("a2a3", 48)):
        slow = kernel.cost(mebibytes(48), chip=chip, cache="cold")
        assert slow.on(chip.replace(clock_mhz=3600)).time_us == pytest.approx(slow.time_us, rel=0.01)
    for name, share in (("tload", 1), ("tadd", 0.5)):
        slow, fast = (cost.instruction(name, "f32", (64, 64), chip=chip.replace(clock_mhz=x)) for x in (1800, 3600))
        assert fast.time_us == pytest.approx(share * slow.time_us)


def test_the_cache_and_the_ceiling_batch_and_have_slopes():
    first = read.on("a2a3", 8).cost(mebibytes(12), 2, chip="910B2")

    def time_us(mib, gbps):
        return first.on(first.chip.replace(cache_mib=mib, memory_gbps=gbps)).time_us

    sizes, ceilings = np.array([4.0, 9.0, 64.0]), np.array([300.0, 400.0, 500.0])
    singly = [time_us(*map(float, x)) for x in zip(sizes, ceilings, strict=True)]
    np.testing.assert_allclose(jax.jit(jax.vmap(time_us))(sizes, ceilings), singly, rtol=1e-3)
    np.testing.assert_allclose(time_us(sizes, ceilings), singly, rtol=1e-3)
    differences = [(time_us(9.01, 400) - time_us(8.99, 400)) / 0.02, (time_us(9, 401) - time_us(9, 399)) / 2]
    np.testing.assert_allclose(jax.jit(jax.grad(time_us, (0, 1)))(9.0, 400.0), differences, rtol=0.02)
    assert max(differences) < 0


def test_a_constants_cycles_are_what_changing_it_would_change():
    estimate = copy.on("a2a3", 48).cost(mebibytes(12), mebibytes(12), chip="910B2", cache="cold")
    assert sum(x.cycles for x in estimate.constants) == pytest.approx(estimate.cycles)
    for name, _, value, cycles in estimate.constants[:4]:
        changed = estimate.on(estimate.chip.replace(**{name: 1.001 * value}))
        assert (changed.cycles - estimate.cycles) / 0.001 == pytest.approx(cycles, rel=0.05)


def test_a_kernels_own_parameter_named_cache_still_takes_its_tensor():
    @ptojax.kernel
    def decode(cache):
        TLOAD(Tile(BAND, "f32"), cache)

    assert decode.cost(cache=tensor(*BAND)).cache == "warm"
    assert decode.cost(tensor(*BAND), cache="cold").memory_bytes == 65536
    with pytest.raises(PtoError, match="cache must be"):
        read.cost(mebibytes(1), cache="hot")
