"""What the host can ask about the chip. A figure for which there is no source, such as its memory, is left out."""

from dataclasses import dataclass
from enum import StrEnum
from types import SimpleNamespace

from ptojax.errors import PtoError
from ptojax.launch.defaults import DEFAULTS
from ptojax.targets import CHIPS, by_target, find_target
from ptojax.trace.blame import calling_line


class NpuArch(StrEnum):
    """Each equals the name that the vendor's earlier releases give in its place."""

    DAV_2201 = "a3"
    DAV_3510 = "a5"
    DAV_9201 = "9201"


_ARCHITECTURES = by_target(CHIPS, a2a3=NpuArch.DAV_2201, a5=NpuArch.DAV_3510)
_MODELS = {
    "910B1": ("Ascend910B1", 220),
    "910B2": ("Ascend910B2", 221),
    "910B3": ("Ascend910B3", 223),
    "910B4": ("Ascend910B4", 224),
    "A3": ("Ascend910_9391", 250),
}
"""The names and SoC versions in torch_npu's `SocVersion`. A3 is a family, for which its first member stands."""


def _architecture() -> NpuArch:
    return _ARCHITECTURES[find_target(DEFAULTS.device.target)]


def _model() -> tuple[str, int]:
    family = find_target(DEFAULTS.device.target).device
    return _MODELS.get(DEFAULTS.chip.name, family) if DEFAULTS.chip else family


def soc_version() -> int:
    return _model()[1]


def device_properties(device: object = None) -> SimpleNamespace:
    chip = DEFAULTS.device
    return SimpleNamespace(
        name=f"{_model()[0]} (ptojax)", cube_core_num=chip.cube_cores, vector_core_num=chip.vector_cores
    )


@dataclass
class PlatformInfo:
    soc_version: str
    core_num: int
    cube_core_num: int
    vector_core_num: int

    @property
    def arch(self) -> NpuArch:
        return NpuArch[self.soc_version]


def get_platform_info(force_refresh: bool = False) -> PlatformInfo:
    chip = DEFAULTS.device
    return PlatformInfo(_architecture().name, chip.cube_cores, chip.cube_cores, chip.vector_cores)


class Platform:
    """`pypto.platform`."""

    @property
    def npuarch(self) -> str:
        return _architecture().name

    @npuarch.setter
    def npuarch(self, name: str) -> None:
        if name != self.npuarch:
            fault = f"pypto.platform.npuarch is {self.npuarch}, and a script cannot change it to {name}"
            raise PtoError(f"{fault}; choose the target when you start ptojax", calling_line())
