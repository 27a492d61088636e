"""What the tests of derivatives share."""

import jax
import numpy as np

from support.lanes import SHAPE, VALID, record_of

AWKWARD = [0, -0.0, -1, np.inf, -np.inf, np.nan, 6e4]


def compiled(function):
    """Quickly, and with every rounding that the program asks for: XLA may otherwise skip one that would overflow."""
    return jax.jit(
        function, compiler_options={"xla_backend_optimization_level": 0, "xla_allow_excess_precision": False}
    )


def ordinary(rng, shape, dtype=np.float32, form=""):
    signs = 1 if form.startswith(("TLOG", "TSQRT", "TRSQRT", "TPOW")) else rng.choice([-1, 1], shape)
    return np.array(signs * rng.uniform(0.25, 3, shape)).astype(dtype)


def pulled_back(function, sources, weights):
    def pull(sources, weights):
        result, backward = jax.vjp(function, *sources)
        return backward(weights.astype(result.dtype))

    return [np.asarray(gradient, np.float64) for gradient in compiled(pull)(sources, weights)]


def assert_gradients(got, slopes, sources, weights):
    """Lanes without weight add nothing, and an operand that is spread gets the sum over its lanes."""
    tolerance = 2e-5 if all(x.dtype == np.float32 for x in (*sources, weights)) else 1e-2
    for gradient, slope, x in zip(got, slopes(*(x.astype(np.float64) for x in sources)), sources, strict=True):
        terms = np.where(weights == 0, 0, slope * weights.astype(np.float64))
        axes = tuple(axis for axis in (0, 1) if x.shape[axis : axis + 1] != terms.shape[axis : axis + 1])
        want, scale = (y.sum(axes).reshape(x.shape) for y in (terms, abs(terms)))
        assert (abs(gradient - want) <= tolerance * scale).all(), (gradient, want)


def with_discarded_lanes(rng, sources, dtype):
    """Weights that are zero outside VALID, and in a row inside it. There the tiles get awkward values."""
    weights = np.zeros(SHAPE, dtype)
    weights[1 : VALID[0], : VALID[1]] = ordinary(rng, (VALID[0] - 1, VALID[1]), np.float16)
    for x in sources:
        if x.shape == SHAPE:
            x[weights == 0] = rng.choice(AWKWARD, (weights == 0).sum())
    return weights


def gradient_case(rng, form, dtype):
    sources = [ordinary(rng, SHAPE if x.is_place else (), dtype, form) for x in record_of(form).sources]
    return sources, with_discarded_lanes(rng, sources, dtype)
