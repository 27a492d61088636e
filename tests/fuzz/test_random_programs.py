"""Random programs give the model's bits, and its slopes, however they are run. `make fuzz` runs many more."""

from functools import partial

import jax
import numpy as np
from hypothesis import HealthCheck, given, seed, settings

import ptojax
from fuzz import readings
from fuzz.programs import ANY_TYPES, ONLY_F32, programs
from ptojax import Tile
from support import assert_same_bits
from support.fusion import fusing

READINGS = {
    "jit": readings.jitted,
    "graph": partial(readings.launched, engine="graph"),
    "fused": readings.fused,
    "vmap": readings.vmapped,
    "lockstep": readings.in_lockstep,
    "lowered": partial(readings.launched, lowered=True),
    "lowered-jit": partial(readings.jitted, lowered=True),
    "vjp": partial(readings.differentiated, is_forward=False),
    "jvp": partial(readings.differentiated, is_forward=True),
}
"""Compiling takes most of the time, so each program gets one of these, besides the step engine and the printer."""
IN_TURN = (*READINGS, "jit")
LARGEST_BATCH = 100


def pytest_generate_tests(metafunc):
    if "batch" in metafunc.fixturenames:
        total, first, only = map(metafunc.config.getoption, ("programs", "first_seed", "reading"))
        count = max(-(-total // LARGEST_BATCH), len(IN_TURN))
        batches = [(only or IN_TURN[i % len(IN_TURN)], first + i, (total + i) // count) for i in range(count)]
        metafunc.parametrize("batch", [x for x in batches if x[2]], ids=lambda batch: f"{batch[0]}-{batch[1]}")


def test_random_programs(batch):
    reading, number, size = batch

    @seed(number)
    @settings(max_examples=size, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(programs(ONLY_F32 if reading in ("vjp", "jvp") else ANY_TYPES))
    def agrees_with_the_model(program):
        case = readings.Case(program)
        with fusing(everything=False):
            readings.launched(case, engine="step")
        readings.printed_and_parsed(case)
        READINGS[reading](case)

    agrees_with_the_model()


def test_a_long_chain_rounds_after_every_instruction(rng):
    @ptojax.kernel
    def chain(x, y, out):
        a, b = Tile((4, 64), x.dtype), Tile((4, 64), x.dtype)
        ptojax.TLOAD(a, x)
        ptojax.TLOAD(b, y)
        for _ in range(128):
            ptojax.TMUL(a, a, b)
        ptojax.TSTORE(out, a)

    x, y = rng.uniform(0.4, 1.1, (2, 4, 64)).astype(np.float32)
    want = x
    for _ in range(128):
        want = want * y
    assert np.any((want > 0) & (want < np.finfo(np.float32).smallest_normal))
    assert_same_bits(jax.jit(chain)(x, y, x)["out"], want)
