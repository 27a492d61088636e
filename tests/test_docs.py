"""The examples in the README and the manual print what their comments say."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from ptojax import isa

ROOT = Path(__file__).parent.parent
EXAMPLES = {
    f"{page.stem}-{number}": code
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, tmp_path, capfd):
    script = tmp_path / "example.py"
    script.write_text(EXAMPLES[name], encoding="utf-8")
    if "install_pypto" in EXAMPLES[name]:  # which changes the whole process
        subprocess.run([sys.executable, script], check=True)
    else:
        runpy.run_path(str(script))
    printed = capfd.readouterr().out
    promised = re.findall(r"^print\(.*\)  # (.*)$", EXAMPLES[name], re.MULTILINE)
    assert promised and printed.splitlines() == promised


def test_the_manual_lists_every_register_operation():
    families = (ROOT / "docs/registers.md").read_text(encoding="utf-8").split("|---|---|")[1].split("\n\n")[0]
    assert sorted(re.findall(r"`(\w+)`", families)) == isa.vf.__all__
