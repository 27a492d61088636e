"""The ways in which a kernel's native code fails."""

from ptojax.errors import PtoError
from ptojax.frontends.cpp.addresses import ARENA_END, GLOBAL, described
from ptojax.frontends.cpp.core import Call, Core, handles
from ptojax.frontends.cpp.traced import USED_BY_KERNEL

_FAULTS = {
    "division": "an integer is divided by zero, or the least one by -1",
    "overflow": "the stack overflows; a recursion may never end, or a local array is too large",
    "endless": "the kernel loops here without issuing anything; if it does end, raise the limit with max_instructions=",
    "abort": "the kernel aborts, or reaches the end of a function that must return a value",
    "assert": "an assertion fails",
    "trap": "the kernel traps, as it does when a PTO_ASSERT fails",
    "exit": "the kernel calls exit",
    "throw": "the kernel throws an exception, which a core cannot",
    "no_scales": "TPUSH scales each column, but no SET_QUANT_VECTOR has given it the scales",
    "tiles": "a core makes over 16 million tiles",
    "computed": USED_BY_KERNEL,
    "missing": "this launch is not in the code for the cores, as a test of a macro leaves it out",
}
CALLS = *_FAULTS, "wild"


@handles(*_FAULTS)
def _fault(core: Core, call: Call) -> None:
    raise PtoError(_FAULTS[call.name])


@handles("wild")
def _wild(core: Core, call: Call) -> None:
    address = call.operands[0][0]
    if GLOBAL <= address < ARENA_END:
        raise PtoError("a library function is given a pointer into the chip's memory, which only the kernel can follow")
    raise PtoError(f"the kernel crashes on {described(address)}, which points to no memory that it may use so")
