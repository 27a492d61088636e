"""Every notebook runs and draws, and is stored with the outputs of its present code."""

import re
import runpy
from pathlib import Path

import nbformat
import pytest

FOLDER = Path(__file__).parent.parent / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
REFRESH = runpy.run_path(str(FOLDER / "refresh.py"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def assert_fit_to_store(notebook):
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [output for cell in cells for output in cell.outputs]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert any("image/png" in output.get("data", ()) for output in outputs)
    assert len(nbformat.writes(notebook).encode()) < 100_000
    assert not any(cell.metadata for cell in cells)  # where Jupyter keeps its timings
    for output in outputs:
        assert output.get("name") != "stderr" and set(output.get("data", ())) <= {"text/plain", "image/png"}
        assert not re.findall(
            r"(?<!\w)/\w+/\S*|\b[\d.]+ (?:m?s|seconds)\b", output.get("text") or output.data["text/plain"]
        )


def test_there_are_notebooks():
    assert len(NOTEBOOKS) >= 3


@each_notebook
def test_it_runs(path):
    assert_fit_to_store(REFRESH["executed"](path))


@each_notebook
def test_its_outputs_are_stored(path):
    notebook = nbformat.read(path, as_version=4)
    assert notebook.metadata.get("code_digest") == REFRESH["digest"](notebook), "run: make generate"
    assert_fit_to_store(notebook)
