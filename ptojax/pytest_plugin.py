"""What pytest loads in every run. It adds the flags, and loads the rest only if one is given. PYTEST_DONT_REWRITE"""

import json
import os

import pytest

from ptojax.flags import ALL, INHERITED, add_flags, given_flags

_PREFIX = "ptojax-"


def pytest_addoption(parser: "pytest.Parser") -> None:
    add = parser.getgroup("ptojax", "simulating Ascend kernels").addoption
    add("--ptojax", action="store_true", help="run Ascend kernels on ptojax; each of the following implies it")
    add_flags(add, ALL, _PREFIX)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: "pytest.Config") -> None:
    """A `conftest.py` may import the vendor's packages, so the stand-ins must be there first."""
    options = early_config.known_args_namespace
    flags = json.loads(os.environ.get(INHERITED, "{}")) | given_flags(options, _PREFIX)
    if flags or options.ptojax or INHERITED in os.environ:
        from ptojax.cli.testing import activate

        activate(early_config, flags)
