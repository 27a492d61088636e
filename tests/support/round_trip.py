"""What must be the same for a kernel and for its printed trace."""

import re

import numpy as np

import ptojax
from ptojax import PtoError


def verdict(findings):
    """A loop's trips and the cores are printed on lines of their own, so a cause may be listed more often."""
    return {(x.kind, x.severity, *re.findall(r"\[rule ([\w-]+)\]", str(x))[:1]) for x in findings}


def behaviour(kernel, arguments):
    """The bits that it stores and its cycles, unless it is refused; and its findings."""
    try:
        values = {name: np.asarray(x).tobytes() for name, x in kernel(**arguments).items()}
        cycles = kernel.cost(**arguments).cycles
    except PtoError:
        values = cycles = None
    return {"findings": verdict(kernel.check(**arguments)), "cycles": cycles, "values": values}


def assert_survives_printing(kernel, arguments, forms=("dps", "ssa", "sync")):
    want, trace = behaviour(kernel, arguments), kernel.trace(**arguments)
    for form in forms:
        assert behaviour(ptojax.parse(trace.assembly(form)), arguments) == want, form
    return want
