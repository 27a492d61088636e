import numpy as np
import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def quiet_numpy():
    """The oracles overflow and make NaNs on purpose."""
    with np.errstate(all="ignore"):
        yield
