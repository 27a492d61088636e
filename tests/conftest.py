import atexit
import gc

import numpy as np
import pytest

pytest.register_assert_rewrite("support")
# JAX's caches hold many lasting objects, which the collector would scan again and again, and once more at exit.
gc.set_threshold(100_000)
atexit.register(gc.freeze)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def quiet_numpy():
    """The oracles overflow and make NaNs on purpose."""
    with np.errstate(all="ignore"):
        yield
