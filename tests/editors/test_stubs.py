"""The stubs say what the code does. `run_checkers.py` tries them on pyright and mypy."""

import ast
import runpy
import subprocess
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import get_args

import pytest

from ptojax.builder.signals import CrossCoreMode
from ptojax.frontends.pypto import language
from ptojax.isa import hints
from ptojax.isa.operands import Format
from ptojax.isa.record import Pipe
from ptojax.numerics.dtypes import ALL
from ptojax.stubs.packages import shipped_stubs
from ptojax.targets import LOCATIONS

PUBLIC = ("ptojax", "ptojax.isa", "ptojax.isa.vf", "ptojax.ops", "ptojax.cost")


def test_the_shipped_stubs_are_current():
    stale = [str(path) for path, text in shipped_stubs().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run: make generate"


def test_the_hints_list_every_choice():
    assert get_args(hints.Location) == LOCATIONS
    assert get_args(hints.TypeName) == tuple(dtype.name for dtype in ALL)
    assert {*get_args(get_args(hints.PipeLike)[1])} == {*Pipe, *Pipe.__members__}
    assert {*get_args(hints.FormatName)} == {*Format}
    assert {*get_args(hints.CrossCoreModeName)} == {*CrossCoreMode}


@cache
def statements_of(module):
    """In the text that an editor reads, which is a stub if there is one."""
    source = Path(import_module(module).__file__)
    stub = source.with_suffix(".pyi")
    return ast.parse((stub if stub.exists() else source).read_bytes()).body


def docstring_for_editors(module, name):
    body = statements_of(module)
    for node, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name and ast.get_docstring(node):
            return ast.get_docstring(node)
        if isinstance(node, ast.AnnAssign) and node.target.id == name and isinstance(following, ast.Expr):
            return following.value.value
        if isinstance(node, ast.ImportFrom) and name in (alias.name for alias in node.names):
            is_package = node.module == module
            return import_module(f"{module}.{name}").__doc__ if is_package else docstring_for_editors(node.module, name)
    return None


@pytest.mark.parametrize("module", PUBLIC)
def test_every_public_name_has_a_docstring(module):
    assert not [name for name in import_module(module).__all__ if not docstring_for_editors(module, name)]


def test_the_calls_that_the_checkers_must_accept_do_run():
    valid = runpy.run_path(str(Path(__file__).parent / "programs/valid.py"))
    assert valid["launch"]() == 1 + 16
    assert valid["pure"]() == 9 + 9 + 3 + 1


def stubs(folder, *arguments):
    command = [sys.executable, "-m", "ptojax", "stubs", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_command_declares_the_whole_language_and_writes_no_module(tmp_path):
    assert stubs(tmp_path).returncode == 0
    assert {path.suffix for path in tmp_path.rglob("*") if path.is_file()} == {".pyi"}
    stub = tmp_path / "typings/pypto_pro/language/__init__.pyi"
    text, declared = stub.read_text(encoding="utf-8"), {}
    for node in ast.parse(text).body:
        node = node.orelse[0] if isinstance(node, ast.If) else node
        target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
        name = target.id if target else getattr(node, "name", None)
        declared[name] = {getattr(member, "name", None) for member in getattr(node, "body", ())}
    assert declared.keys() >= {*language.__all__}
    assert declared["Vf"] >= {*import_module("ptojax.isa.vf").__all__}
    assert declared["system"] >= {"bar_all", "sync_src", "mutex_lock"}

    stub.write_text(text[: len(text) // 2], encoding="utf-8")
    assert stubs(tmp_path, "typings").returncode == 0
    assert stub.read_text(encoding="utf-8") == text


def test_the_command_leaves_your_own_stubs_alone(tmp_path):
    (own := tmp_path / "__builtins__.pyi").write_text("mine: int\n")
    done = stubs(tmp_path, ".")
    assert done.returncode == 2 and "__builtins__.pyi' was not made by this command" in done.stderr
    assert list(tmp_path.iterdir()) == [own] and own.read_text() == "mine: int\n"
