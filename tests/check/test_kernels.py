"""The reference kernels raise no alarm, and raise one as soon as any of their synchronisation is taken away."""

from collections import Counter, defaultdict

import pytest

from ptojax.check import findings
from ptojax.kernels import PROBLEMS
from ptojax.ops import relu_kernel
from support.check import shaped, without

CHIPS = ("a2a3", "a5")


def relu(dtype):
    return lambda target: (
        relu_kernel(2000, dtype, target, cores=2, buffer_bytes=512),
        dict.fromkeys(("x", "out"), shaped(2000, dtype=dtype)),
    )


def problem(make, **settings):
    return lambda target: make(**settings)


KERNELS = {
    "prelu": problem(PROBLEMS["prelu"], m=150, n=100),
    "softmax": problem(PROBLEMS["softmax"], m=37, n=100, tile_m=8),
    "layernorm": problem(PROBLEMS["layernorm"], m=37, n=100, tile_m=8),
    "gemm": problem(PROBLEMS["gemm"], m=32, k=96, n=16, tile_m=16, tile_n=16, tile_k=16, k_steps=2),
    "flash_attention": problem(PROBLEMS["flash_attention"], m=64, n=256, k=32, tile_m=32, tile_n=64),
    **{f"relu-{dtype}": relu(dtype) for dtype in ("float32", "int8")},
}


def synchronisations(trace):
    """The positions of each barrier, of each set_flag with its wait_flag, and of each get_buf with its rls_buf."""
    groups, counts = defaultdict(list), Counter()
    for position, instr in enumerate(trace.instrs):
        if instr.op.cost_class == "sync":
            counts[instr.core, instr.op, instr.operands] += 1
            groups[instr.core, instr.operands, counts[instr.core, instr.op, instr.operands]].append(position)
    return list(groups.values())


@pytest.mark.parametrize("name", PROBLEMS)
def test_no_false_alarm(name):
    kernel, arguments = PROBLEMS[name]()
    assert findings(kernel.trace(**arguments)) == findings(kernel.on(lowered=True).trace(**arguments)) == []


@pytest.mark.parametrize("target", CHIPS)
@pytest.mark.parametrize("name", KERNELS)
def test_every_removal_is_reported(name, target):
    kernel, arguments = KERNELS[name](target)
    assert findings(kernel.on(target, cores=2).trace(**arguments)) == []
    trace = (kernel if name.startswith("relu") else kernel.on(target)).trace(**arguments)
    assert findings(trace) == []
    groups = synchronisations(trace)
    missed = [
        trace.instrs[group[0]] for group in groups if not any(x.kind == "race" for x in findings(without(trace, group)))
    ]
    assert len(groups) > 10 and [(x.op, x.operands, x.source.number, x.event) for x in missed] == []


@pytest.mark.parametrize("name", ["abs_sub", "full"])
@pytest.mark.parametrize("pipe", ["PIPE_MTE2", "PIPE_V", "PIPE_MTE3"])
def test_no_pipe_can_do_without_its_mutexes(name, pipe):
    kernel, arguments = PROBLEMS[name]()
    trace = kernel.trace(**arguments)
    taken = {at for at, instr in enumerate(trace.instrs) if instr.op.cost_class == "sync" and instr.pipe == pipe}
    assert {finding.kind for finding in findings(without(trace, taken))} == {"race"}
