"""The commands in the READMEs run as typed, in their order, on a copy of the examples."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = ("README.md", "README.zh.md")
OUTCOMES = {
    "ptojax check": (1, r"racy\.cpp:\d+: race error: .*TPRELU on V reads .* TLOAD on MTE2 writes"),
    "ptojax advise": (0, r"prelu\.cpp:\d+: narrow, saves [\d,]+ cycles"),
    "ptojax cc": (0, r"\A\Z"),
    "./prelu": (0, r"\A6400 of 6400 results are right\n\Z"),
    "pytest": (0, r"\b2 passed\b"),
    "ptojax run": (0, r"out +f32 +100x64 +-?0\.\d"),
    "ptojax sweep": (0, r"(?s)python .*pypto .*assembly .*cpp .*trace was checked.*No mismatch"),
    "ptojax cost": (0, r"(?s)[\d,]+ cycles.*bottleneck: \w+"),
}
"""The exit status and a pattern in the output, for the commands that hold these words. The first that fits counts."""


def commands_in(page):
    """Without their comments, and without those that set up or run these tests."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    lines = (line.partition(" #")[0].strip() for block in blocks for line in block.splitlines())
    return [line for line in lines if line and not line.startswith(("make ", "pip install "))]


def test_the_commands_run_as_typed(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)  # pytest reads its settings from there
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    seen = set()
    for command in dict.fromkeys(command for page in PAGES for command in commands_in(page)):
        words = next((words for words in OUTCOMES if words in command), None)
        assert words, f"add to OUTCOMES what `{command}` must give"
        done = subprocess.run(command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)
        status, pattern = OUTCOMES[words]
        assert done.returncode == status and re.search(pattern, done.stdout), f"{command}\n{done.stdout}{done.stderr}"
        seen.add(words)
    assert seen == OUTCOMES.keys()


def test_the_chinese_page_has_the_same_commands():
    assert commands_in("README.zh.md") == commands_in("README.md")


@pytest.mark.parametrize("page", [*PAGES, "examples/README.md"])
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#]+)(?:#([^)]+))?\)", (ROOT / page).read_text(encoding="utf-8"))
    assert links
    for name, anchor in links:
        target = (ROOT / page).parent / name
        assert target.exists(), name
        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_racy_twin_lacks_only_one_flag():
    right, racy = ((ROOT / "examples" / name).read_text().splitlines()[1:] for name in ("prelu.cpp", "racy.cpp"))
    assert racy == [line for line in right if "(PIPE_MTE2, PIPE_V," not in line][: len(racy)]
