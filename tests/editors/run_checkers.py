"""What pyright and mypy make of a user's project. They take long, so `make lint` runs this, not `make test`."""

import json
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[2]
PUBLIC = ("ptojax", "ptojax.isa", "ptojax.isa.vf", "ptojax.ops", "ptojax.cost")
KERNELS = ("flash_attention", "gemm", "layernorm", "pipeline", "prelu", "prelu_twin", "softmax")
PAGES = ("assembly", "check", "cost", "cpp", "gradients", "kernels", "lowering", "registers", "relu", "sweeps")
NAMES = [(module, name) for module in PUBLIC for name in import_module(module).__all__]
STARRED = [name for module, name in NAMES if module == "ptojax"]


class Message(NamedTuple):
    file: str
    line: int
    is_error: bool
    text: str


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for source in [*ROOT.glob("examples/*.py"), *Path(__file__).parent.glob("programs/*.py")]:
        shutil.copy(source, folder)
    for name in KERNELS:
        shutil.copy(ROOT / f"ptojax/kernels/{name}.py", folder / f"kernels_{name}.py")
    for page in [ROOT / "README.md", *(ROOT / f"docs/{name}.md" for name in PAGES)]:
        for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)):
            (folder / f"manual_{page.stem}_{number}.py").write_text(code, encoding="utf-8")
    shown = [*(f"{module}.{name}" for module, name in NAMES), *STARRED]
    (folder / "names.py").write_text(
        "import ptojax\nfrom ptojax import *\n" + "".join(f"reveal_type({x})\n" for x in shown)
    )
    subprocess.run([sys.executable, "-m", "ptojax", "stubs"], cwd=folder, check=True)
    return folder


def pyright(folder):
    """With --outputjson, its launcher does not ask the network for a newer version."""
    command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable, "."]
    report = json.loads(subprocess.run(command, cwd=folder, capture_output=True).stdout)
    return [
        Message(
            str(Path(x["file"]).relative_to(folder)),
            x["range"]["start"]["line"] + 1,
            x["severity"] == "error",
            x["message"],
        )
        for x in report["generalDiagnostics"]
    ]


def mypy(folder):
    (folder / "mypy.ini").write_text("[mypy]\nmypy_path = typings\ncheck_untyped_defs = true\n")
    command = [sys.executable, "-m", "mypy", "--output=json", f"--cache-dir={ROOT}/.mypy_cache/editors"]
    done = subprocess.run([*command, *sorted(x.name for x in folder.glob("*.py"))], cwd=folder, capture_output=True)
    found = map(json.loads, done.stdout.splitlines())
    return [Message(x["file"], x["line"], x["severity"] == "error", x["message"]) for x in found]


@pytest.fixture(scope="module", params=[pyright, mypy])
def messages(request, project):
    return request.param(project)


def test_right_programs_pass(messages):
    assert messages and not [x for x in messages if x.is_error and x.file != "mistakes.py"]


def test_each_mistake_is_caught(messages, project):
    lines = (project / "mistakes.py").read_text().splitlines()
    caught = {lines[x.line - 1] for x in messages if x.is_error and x.file == "mistakes.py"}
    assert caught == {line for line in lines if line.endswith("# mistake")}


def test_every_public_name_has_a_type(messages):
    revealed = [x.text for x in messages if x.file == "names.py" and not x.is_error and "ype " in x.text]
    assert len(revealed) == len(NAMES) + len(STARRED)
    assert not [text for text in revealed if re.search(r'Unknown|is "(Any|\(\.\.\.\).*|def \(\*Any.*)"$', text)]
