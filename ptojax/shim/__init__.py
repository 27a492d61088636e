"""Stand-ins for the vendor's host packages. They exist only in a process that asks for them."""

import os
import sys
from collections.abc import Callable, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ptojax.errors import PtoError
from ptojax.targets import find_target

if TYPE_CHECKING:
    from ptojax.cost.chips import ChipLike

_PACKAGES = ("pypto_pro", "pypto", "torch_npu")


def install_pypto(target: str | None = None, *, chip: "ChipLike" = None) -> None:
    """Provide `pypto_pro`, `pypto`, `torch_npu`, `torch.npu` and "npu" devices in this process.

    Call it before they are imported. With `target`, kernels defined afterwards run on that target, whatever their own.
    `chip` is the one whose cores the host reports, such as "910B3", and it implies its target.
    """
    from ptojax.cost import chips
    from ptojax.launch.defaults import DEFAULTS

    if chip is not None:
        DEFAULTS.chip = chips.chip(chip, target)
        DEFAULTS.target = DEFAULTS.chip.target
    elif target is not None or not DEFAULTS.is_set_by_command:
        DEFAULTS.target = None if target is None else find_target(target).name
        is_kept = DEFAULTS.is_set_by_command and DEFAULTS.chip and DEFAULTS.chip.target == target
        DEFAULTS.chip = DEFAULTS.chip if is_kept else None
    if any(isinstance(finder, _Finder) for finder in sys.meta_path):
        return
    for name in _PACKAGES:
        if name in sys.modules:
            raise PtoError(f"{name} is already imported; call ptojax.install_pypto() before importing it")
    if sys.__stderr__ and sys.__stderr__.isatty():
        DEFAULTS.terminal = os.fdopen(os.dup(sys.__stderr__.fileno()), "w")  # a copy, which pytest does not capture
    sys.meta_path.insert(0, _Finder())
    if sys.modules.get("torch"):
        _attach_to_torch()


class _Finder(MetaPathFinder, Loader):
    """Makes each stand-in when it is first imported, and adds `torch.npu` if and when torch is."""

    def __init__(self) -> None:
        self._is_finding_torch = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.partition(".")[0] in _PACKAGES:
            return ModuleSpec(name, self, is_package=True)
        if name != "torch" or self._is_finding_torch:
            return None
        self._is_finding_torch = True
        try:
            spec = find_spec(name)
        finally:
            self._is_finding_torch = False
        if spec and spec.loader:
            _after(spec.loader, _attach_to_torch)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        from ptojax.shim.packages import contents

        vars(module).update(contents(module.__name__))


def _after(loader: Any, action: Callable[[], None]) -> None:
    load = loader.exec_module

    def exec_module(module: ModuleType) -> None:
        load(module)
        action()

    loader.exec_module = exec_module


def _attach_to_torch() -> None:
    from ptojax.shim.device import attach

    attach()
