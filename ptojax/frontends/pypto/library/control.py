"""The control register. Of the modes that it holds, only the saturation of `vf.astype` is followed."""

from collections.abc import Callable
from typing import Any

from ptojax.builder.control import AT_RESET
from ptojax.errors import PtoError
from ptojax.frontends.pypto.core import Core
from ptojax.frontends.pypto.declarations import SaturationFlagMode, expect
from ptojax.isa.vf.builder import Saturation
from ptojax.isa.vf.integers import Runtime
from ptojax.numerics.host import integer_between

_FLOAT, _CAST, _OVERRIDES = SaturationFlagMode.FLOAT.value, SaturationFlagMode.CAST.value, 60
_WRITABLE = {*range(6, 11), 45, _OVERRIDES, *(mode.value for mode in SaturationFlagMode)}


def _bits(start_bit: Any, end_bit: Any) -> range:
    first = integer_between("start_bit", start_bit, 0, 63)
    return range(first, integer_between("end_bit", end_bit, first, 63) + 1)


def _read(core: Core, bit: int) -> int:
    value: int = core.settings.get("control", {}).get(bit, AT_RESET >> bit & 1)
    return value


def _write(core: Core, values: dict[int, int | None]) -> None:
    """None resets a bit. A flag that the kernel has not set leaves the choice to each instruction."""
    for bit, value in values.items():
        if bit not in _WRITABLE:
            raise PtoError(f"bit {bit} of the control register cannot be written")
        if value and bit not in (_FLOAT, _CAST, _OVERRIDES):
            raise PtoError(f"setting bit {bit} of the control register is not supported, only bits 48, 59 and 60")
    written = {bit: x for bit, x in (core.settings.get("control", {}) | values).items() if x is not None}
    flags = (not written[bit] if bit in written and written.get(_OVERRIDES, 1) else None for bit in (_FLOAT, _CAST))
    core.settings.update(control=written, saturation=Saturation(*flags))


def set_ctrl_spr(core: Core, start_bit: Any, end_bit: Any, value: Any, /) -> None:
    bits = _bits(start_bit, end_bit)
    word = integer_between("value", value, 0, 2 ** len(bits) - 1)
    _write(core, {bit: word >> position & 1 for position, bit in enumerate(bits)})


def get_ctrl_spr(core: Core, start_bit: Any, end_bit: Any, /) -> Runtime:
    return Runtime(sum(_read(core, bit) << position for position, bit in enumerate(_bits(start_bit, end_bit))))


def reset_ctrl_spr(core: Core, start_bit: Any, end_bit: Any, /) -> None:
    _write(core, dict.fromkeys(_bits(start_bit, end_bit)))


def _when_saturating(mode: Any) -> bool:
    """The value of its bit."""
    return expect("mode", mode, SaturationFlagMode) is SaturationFlagMode.INT


def set_saturation_flag(core: Core, *, mode: Any, enable: Any) -> None:
    bit = _when_saturating(mode) == bool(expect("enable", enable, int, "True or False"))
    _write(core, {mode.value: int(bit)})


def get_saturation_flag(core: Core, *, mode: Any) -> Runtime:
    return Runtime(_when_saturating(mode) == _read(core, mode.value))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (set_ctrl_spr, get_ctrl_spr, reset_ctrl_spr, set_saturation_flag, get_saturation_flag)
}
