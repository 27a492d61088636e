"""`ptojax isa`, and the reference page that it makes."""

import json
from pathlib import Path

import pytest

from ptojax.cli import main


@pytest.fixture
def isa(capsys):
    def run(*words):
        assert main(["isa", *words]) == 0
        return capsys.readouterr().out

    return run


def test_the_reference_page_is_current(isa):
    page = (Path(__file__).parents[2] / "docs/reference.md").read_text(encoding="utf-8")
    is_current = page == isa("--markdown")
    assert is_current, "run: ptojax isa --markdown > docs/reference.md"


def test_the_support_matrix(isa):
    report = json.loads(isa("--json"))
    assert report["instructions"]["TRANDOM"] == {"a2a3": None, "a5": "i32 u32", "cpu_sim": "i32 u32"}
    assert "TPUT" in report["unsupported"]
    rows = [line.split() for line in isa("--target", "a2a3").splitlines()]
    assert ["TPRELU", "f16", "f32"] in rows and ["TRANDOM", "-"] in rows


def test_an_entry_gives_the_rules_of_a_target_and_what_they_rest_on(isa):
    assert "Rule no-overlap (a2a3, documentation)" in isa("tprelu")
    assert "no-overlap" not in isa("TPRELU", "--target", "a5")
    forms = json.loads(isa("tdivs", "--json"))["forms"]
    assert [[operand["name"] for operand in form["operands"][1:3]] for form in forms] == [
        ["src", "scalar"],
        ["scalar", "src"],
    ]
    assert {note["basis"] for note in forms[0]["notes"]} == {"our choice", "hardware test", "vendor's source"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("trowsun", "TROWSUM"),
        ("tput", "multi-card"),
        ("abs_sub", "a register operation"),
        ("--target a7", "unknown target"),
        ("tadd --markdown", "takes no NAME"),
    ],
)
def test_bad_input(capsys, words, message):
    assert main(["isa", *words.split()]) == 2
    assert message in capsys.readouterr().err
