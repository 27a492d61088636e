"""Writes the fixtures of a release: `python freeze.py FOLDER`, with that release installed."""

import io
import json
import shutil
import sys
from contextlib import chdir, redirect_stdout
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import ptojax
from ptojax.cli import main
from ptojax.sweep.running import run

SWEEP = ["sweep", "sweeps.py", "tprelu-f16-64x64", "--cases", "16", "--chunk", "2", "--seed", "5", "--json"]
INSTRUCTIONS = ["sweep", "tand", "ttrans", "tcvt-f32-f16", "--target", "a2a3", "--cases", "2", "--json"]
# A saved case holds the absolute path of its sweep's file, which must say nothing about anyone's machine.
NEUTRAL = Path("/tmp/example")


def report(*words):
    with redirect_stdout(io.StringIO()) as printed:
        main(words)
    return json.loads(printed.getvalue())


def interrupt(out, position):
    """As Ctrl-C would, after three chunks of the sweep at `position`."""
    follow, positions = run._follow, iter(range(position + 1))

    def stopping(parts, *others):
        is_last = next(positions) == position
        follow(islice(parts, 3 if is_last else None), *others)
        if is_last:
            raise KeyboardInterrupt

    with patch.object(run, "_follow", stopping):
        assert main([*SWEEP, "--out", out]) == 130


def freeze(folder):
    project = Path(__file__).with_name("project")
    with chdir(shutil.copytree(project, NEUTRAL)):
        interrupt("stopped_early", 0)
        interrupt("stopped_late", 4)
        report(*INSTRUCTIONS, "--out", "instructions")
        report("calibrate", "measured.csv", "--out", "calibration.json", "--folds", "2", "--json")
        reported = {
            "sweep": report(*SWEEP, "--out", "finished"),
            "replay": report("run", "finished/cases/clipped.case", "--json"),
            "cycles": float(ptojax.cost.instruction("TADD", "f32", (24, 64), chip="calibration.json").cycles),
        }
        Path("reported.json").write_text(json.dumps(reported, indent=1) + "\n")
    sources = [file.name for file in project.iterdir()]
    shutil.copytree(NEUTRAL, folder, ignore=shutil.ignore_patterns(".lock", "__pycache__", *sources))
    shutil.rmtree(NEUTRAL)


if __name__ == "__main__":
    freeze(sys.argv[1])
