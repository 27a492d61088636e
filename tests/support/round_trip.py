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
        text = trace.assembly(form)
        got = behaviour(ptojax.parse(text), arguments)
        for finding in about_idle_instructions(trace):
            assert f"// {str(finding).splitlines()[0]}" in text
            got["findings"] |= verdict([finding])
        assert got == want, form
    return want


def about_idle_instructions(trace):
    """An instruction on empty tiles is not recorded, so a core's lack of its pipe is printed only as a comment."""
    recorded = {instr.source.number for instr in trace.instrs.table.program()}
    return [x for x in trace.findings if "[rule pipe]" in str(x) and recorded.isdisjoint(x.lines)]
