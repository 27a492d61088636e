"""Every rule that only `check` applies names its source, and has a case that breaks it."""

import importlib
from pathlib import Path

from ptojax.isa.tile import INSTRUCTIONS
from ptojax.isa.tile.bursts import FAMILY as RAW_COPIES

RULES = {rule for op in (*INSTRUCTIONS, *RAW_COPIES) for rule in op.rules if rule.is_for_check}


def test_every_rule_has_a_case():
    modules = [importlib.import_module(f"check.chip.{path.stem}") for path in Path(__file__).parent.glob("test_*.py")]
    cases = [case for module in modules for case in getattr(module, "CASES", ())]
    tested = {(rule.name, rule.text) for case in cases for rule in case.broken()}
    assert sorted({(rule.name, rule.text) for rule in RULES} - tested) == []


def test_every_rule_has_a_source():
    assert [rule.name for rule in RULES if not rule.source] == []
