"""Events, barriers between cores, and the settings of a core."""

from ptojax.builder import calls
from ptojax.builder.signals import barrier
from ptojax.cc.architecture import CoreKind
from ptojax.frontends.cpp.core import Call, Core, handles
from ptojax.frontends.cpp.kinds import MixedBuildCore, NeedsKinds

_AMONG: dict[str, CoreKind | None] = {"AIVOnly": "vector", "AICOnly": "cube", "Mix": None}
_KERNEL_TYPES: tuple[tuple[CoreKind, ...], ...] = (("vector",), ("cube",), ())


@handles("Record", "Wait")
def _event(core: Core, call: Call) -> None:
    """Within one pipe, an event is a barrier."""
    source, destination, _ = call.operands
    if source != destination:
        calls.call(core.builder, "set_flag" if call.name == "Record" else "wait_flag", call.operands)
    elif call.name == "Wait":
        calls.call(core.builder, "pipe_barrier", [destination])


@handles("SYNCALL")
def _all_cores(core: Core, call: Call) -> None:
    barrier(core.builder, _AMONG[call.options[0].member])


@handles("kernel_type", "get_subblockid")
def _kinds_of_core(core: Core, call: Call) -> None:
    if isinstance(core.builder, MixedBuildCore) and core.builder.is_guess:
        raise NeedsKinds(*(_KERNEL_TYPES[call.operands[0]] if call.operands else ()))


@handles("set_vector_mask")
def _vector_mask(core: Core, call: Call) -> None:
    core.builder.mask_words = call.operands


@handles("set_mask_norm", "set_mask_count")
def _mask_mode(core: Core, call: Call) -> None:
    core.builder.counts_lanes = call.name == "set_mask_count"
