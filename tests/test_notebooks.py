"""Every notebook runs, and draws. Its cells run as one script, which costs less than a Jupyter kernel."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))
SAVE_FIGURES = """
import matplotlib.pyplot as plt

for number in plt.get_fignums():
    plt.figure(number).savefig(f"figure-{number}.png")
"""


def test_there_are_notebooks():
    assert len(NOTEBOOKS) >= 3


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook(notebook, tmp_path):
    cells = [cell for cell in json.loads(notebook.read_text(encoding="utf-8"))["cells"] if cell["cell_type"] == "code"]
    assert not any(cell["outputs"] or cell["execution_count"] for cell in cells), "store it without outputs"

    script = tmp_path / "cells.py"
    script.write_text("\n\n".join([*("".join(cell["source"]) for cell in cells), SAVE_FIGURES]), encoding="utf-8")
    environment = os.environ | {"MPLBACKEND": "Agg", "TMPDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert list(tmp_path.glob("figure-*.png"))
