"""The limits that a script puts on the cores of the device and of its streams."""

from dataclasses import dataclass
from typing import Any

from ptojax.errors import PtoError
from ptojax.launch.defaults import DEFAULTS
from ptojax.launch.launch import Options
from ptojax.numerics.host import integer_between
from ptojax.trace.blame import calling_line
from ptojax.trace.cores import CoreKind

UNCHANGED = -1


def cores_of_chip() -> dict[CoreKind, int]:
    return {"cube": DEFAULTS.device.cube_cores, "vector": DEFAULTS.device.vector_cores}


class Limits:
    """Those of the device, or of a stream, whose own come before the device's."""

    def __init__(self) -> None:
        self.own: dict[CoreKind, int] = {}

    @property
    def stated(self) -> dict[CoreKind, int]:
        return IN_FORCE.device.own | self.own

    def restrict(self, cube_num: int, vector_num: int) -> None:
        wanted = zip(cores_of_chip().items(), (cube_num, vector_num), strict=True)
        try:
            counts = {kind: integer_between(f"{kind}_num", x, 1, most) for (kind, most), x in wanted if x != UNCHANGED}
        except PtoError as error:
            raise error._at(calling_line()) from None
        self.own = self.own | counts


@dataclass
class _InForce:
    device: Limits
    stream: Limits
    """The current one."""


IN_FORCE = _InForce(Limits(), Limits())


def within_limits(options: Options, stream: Any, takes_all: bool) -> Options:
    """Only a limit that the script has set counts, since a simulation may have more cores than the chip.

    Under one, a launch that `takes_all` gets as many blocks as its stream allows.
    """
    if not (stated := (stream if isinstance(stream, Limits) else IN_FORCE.stream).stated):
        return options
    shares: dict[CoreKind, int] = {"cube": 1, "vector": 2} if options.is_mixed else {options.core_kind or "vector": 1}
    most = cores_of_chip() | stated
    blocks = max(min(most[kind] // share for kind, share in shares.items()), 1) if takes_all else options.cores
    for kind, share in shares.items():
        if blocks * share > most[kind]:
            raise PtoError(f"the launch takes {blocks * share} {kind} cores, but its stream is limited to {most[kind]}")
    return options._replace(cores=blocks)
