import atexit
import gc
import signal
from contextlib import ExitStack

import numpy as np
import pytest

pytest.register_assert_rewrite("support", "fuzz")
# JAX's caches hold many lasting objects, which the collector would scan again and again, and once more at exit.
gc.set_threshold(100_000)
atexit.register(gc.freeze)


def pytest_addoption(parser):
    parser.addoption("--programs", type=int, default=64, help="how many random programs to run")
    parser.addoption("--reading", help="the one reading that they all get, such as jit")
    parser.addoption("--first-seed", type=int, default=0, help="the seed of their first batch")
    parser.addoption("--fuse-everything", action="store_true", help="make the step engine fuse, and use threads")


@pytest.fixture(autouse=True)
def fusing_if_asked(request):
    from support.fusion import fusing, threading_blocks  # only now can pytest rewrite its assertions

    with ExitStack() as stack:
        if request.config.getoption("fuse_everything"):
            stack.enter_context(fusing(everything=True))
            stack.enter_context(threading_blocks())
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def ctrl_c():
    """SIGINT raises KeyboardInterrupt, even in a background job, which starts by ignoring it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(autouse=True)
def quiet_numpy():
    """The oracles overflow and make NaNs on purpose."""
    with np.errstate(all="ignore"):
        yield
