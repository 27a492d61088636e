"""The examples in the README and the manual print what their comments say."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
EXAMPLES = {
    f"{page.stem}-{number}": code
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, tmp_path, capsys):
    script = tmp_path / "example.py"
    script.write_text(EXAMPLES[name], encoding="utf-8")
    runpy.run_path(str(script))
    promised = re.findall(r"^print\(.*\)  # (.*)$", EXAMPLES[name], re.MULTILINE)
    assert promised and capsys.readouterr().out.splitlines() == promised
