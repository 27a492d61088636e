"""A folder of stubs for the modules of `pypto_pro`."""

import sys
from importlib import import_module
from types import ModuleType

from ptojax.frontends.pypto import language
from ptojax.shim import install_pypto
from ptojax.stubs.language import language_stub
from ptojax.stubs.syntax import exports

MARK = "# Made by `ptojax stubs`"
_HEAD = f"{MARK}; run it again after upgrading ptojax.\n# mypy: ignore-errors\n# pyright: basic\n"
_LANGUAGE = "pypto_pro.language"


def pypto_stubs() -> dict[str, str]:
    """By their paths in the folder. It installs the stand-ins, to see what they hold."""
    install_pypto()
    import_module(f"{_LANGUAGE}.parser.diagnostics")  # which brings all the others
    stubs = {
        f"{name.replace('.', '/')}/__init__.pyi": language_stub() if name == _LANGUAGE else _imports_of(module)
        for name, module in sorted(sys.modules.items())
        if name.partition(".")[0] == "pypto_pro"
    }
    stubs["__builtins__.pyi"] = f"from {_LANGUAGE} import Vf\n\nvf = Vf"
    return {path: f"{_HEAD}\n{text}\n" for path, text in stubs.items()}


def _imports_of(module: ModuleType) -> str:
    members = {name: value for name, value in vars(module).items() if not name.startswith("_")}
    lines = []
    for name, value in members.items():
        if isinstance(value, ModuleType):
            lines.append(f"from . import {name}")
        else:
            home = _LANGUAGE if value is language.jit else value.__module__
            lines.append(f"from {home} import {value.__name__} as {name}")
    return "\n".join([*lines, exports(members)])
