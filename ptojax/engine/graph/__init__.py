"""The graph engine: a whole trace as one JAX function, for `jit`, `vmap` and `grad`.

Addresses are concrete, so `flow` resolves every read to the writes that it sees. Memory and cores then disappear, and
`grouping` finds the steps that can run as one. `evaluate` passes typed values from group to group, which is what keeps
their gradients.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ptojax.engine.graph.evaluate import compiled
from ptojax.engine.graph.planner import make_plan
from ptojax.isa.regions import Memory
from ptojax.isa.steps import Mode
from ptojax.numerics.bits import Value
from ptojax.numerics.host import to_value
from ptojax.trace.table import Instrs


def run(
    instrs: Instrs, tensors: Mapping[Memory, Any], results: Sequence[Memory], mode: Mode, is_traced: bool
) -> tuple[Value, ...]:
    """The final contents of the tensors in `results`."""
    plan, inputs, sizes = make_plan(instrs, tensors, results, mode, specialise=is_traced)
    values: tuple[Value, ...] = compiled(plan)([to_value(array) for array in inputs], np.array(sizes, np.int32))
    return values
