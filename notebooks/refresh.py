"""Runs the notebooks that are named, or all of them, and stores their outputs."""

import base64
import hashlib
import io
import os
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient
from PIL import Image
from traitlets.config import Config

FOLDER = Path(__file__).parent
COLOURS = 64


def digest(notebook: nbformat.NotebookNode) -> str:
    """Of its code. It is stored with the outputs, so that a test can tell if the code has changed since."""
    code = "\0".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    return hashlib.sha256(code.encode()).hexdigest()[:16]


def executed(path: Path) -> nbformat.NotebookNode:
    """With outputs that are small, and the same at every run."""
    notebook = nbformat.read(path, as_version=4)
    metadata = {"kernelspec": notebook.metadata.kernelspec, "language_info": {"name": "python"}}
    with TemporaryDirectory() as temporary:
        without_network = Config(KernelManager={"transport": "ipc", "ip": f"{temporary}/kernel"})
        client = NotebookClient(notebook, config=without_network, record_timing=False, coalesce_streams=True)
        client.execute(cwd=FOLDER, env=os.environ | {"TMPDIR": temporary})
    notebook.metadata = metadata | {"code_digest": digest(notebook)}
    for output in (output for cell in notebook.cells for output in cell.get("outputs", ())):
        if "data" in output:
            output.data.pop("text/html", None)  # a sweep's report, which holds timings; its text stays
            if "image/png" in output.data:
                output.data["image/png"] = _with_few_colours(output.data["image/png"])
    return nbformat.reads(re.sub(rf"{re.escape(temporary)}/[\w-]+", "$TMPDIR", nbformat.writes(notebook)), 4)


def _with_few_colours(png: str) -> str:
    smaller = io.BytesIO()
    image = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")
    image.quantize(COLOURS, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(smaller, "png", optimize=True)
    return base64.b64encode(smaller.getvalue()).decode()


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or sorted(FOLDER.glob("*.ipynb"))):
        nbformat.write(executed(path), path)
