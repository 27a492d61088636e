"""Adding a target means adding data, and what is then missing fails loudly."""

import ast
import dataclasses
import importlib
from collections.abc import Mapping
from pathlib import Path

import pytest

import ptojax
import ptojax_lowering
from ptojax import cost
from ptojax.cost.chips import FACTS
from ptojax.cost.constants import CONSTANTS
from ptojax.isa.tile import INSTRUCTIONS
from ptojax.targets import CHIPS, TARGETS, Target, by_target

ROOTS = [Path(package.__file__).parent for package in (ptojax, ptojax_lowering)]
NAMES = {target.name for target in TARGETS}
VARIABLES = {name for name, x in vars(ptojax.targets).items() if isinstance(x, Target) or x is CHIPS}


def names_a_target(node):
    match node:
        case ast.Name(id=name):
            return name in VARIABLES
        case ast.Attribute(value=owner, attr=name):
            return name in VARIABLES or (name == "name" and names_a_target(owner))
        case ast.Constant(value=value):
            return value in NAMES
        case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
            return any(map(names_a_target, items))
    return False


def identity_tests(source):
    """The lines that compare something with a target, or with its name."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare) and any(map(names_a_target, [node.left, *node.comparators])):
            yield node.lineno
        if isinstance(node, ast.MatchValue) and names_a_target(node.value):
            yield node.lineno


@pytest.mark.parametrize(
    "source",
    [
        "target is A2A3",
        "targets.A5 != target",
        "target in CHIPS",
        "name == CPU_SIM.name",
        "name not in ('a5', 'other')",
        "match name:\n case 'a2a3': pass",
    ],
)
def test_the_scan_sees(source):
    assert len(list(identity_tests(source))) == 1


def test_no_code_asks_which_target_it_has():
    paths = [path for root in ROOTS for path in root.rglob("*.py")]
    assert paths
    assert [f"{path}:{line}" for path in paths for line in identity_tests(path.read_text(encoding="utf-8"))] == []


def test_a_target_states_every_fact():
    assert [x.name for x in dataclasses.fields(Target) if x.default is not dataclasses.MISSING] == []


def test_a_table_with_a_gap_or_a_stranger_is_refused():
    assert list(by_target(CHIPS, a5=2, a2a3=1).items()) == list(zip(CHIPS, (1, 2), strict=True))
    with pytest.raises(TypeError, match="entries for a2a3, a5 and cpu_sim, not for a2a3 and a5"):
        by_target(a2a3=1, a5=2)
    with pytest.raises(TypeError, match="not for a2a3, a5 and cpu_sim"):
        by_target(CHIPS, a2a3=1, a5=2, cpu_sim=3)


def test_no_table_has_a_gap():
    families = (path.stem for path in (ROOTS[0] / "isa/tile").glob("[a-z]*.py"))
    modules = [importlib.import_module(f"ptojax.isa.tile.{family}") for family in families]
    tables = {f"{module.__name__}.{name}": x for module in modules for name, x in vars(module).items()}
    tables |= {f"{op}.{field}": getattr(op, field) for op in INSTRUCTIONS for field in ("types", "meaning")}
    tables = {name: x for name, x in tables.items() if isinstance(x, Mapping) and x.keys() & set(TARGETS)}
    assert len(tables) > 100
    assert [name for name, table in tables.items() if table.keys() != set(TARGETS)] == []
    assert ptojax_lowering.LOWERINGS.keys() == set(TARGETS)


def test_every_chip_has_costs():
    assert CONSTANTS.keys() == set(CHIPS) == {target for target in TARGETS if target.capacity}
    assert {target for target, *_ in FACTS.values()} == {target.name for target in CHIPS}
    assert [cost.chip(target=target.name).vector_cores for target in CHIPS] == [x.vector_cores for x in CHIPS]
