"""Kernels with known faults, for the sweeps' tests. It is also the file that they give to `ptojax sweep`."""

import json
import os
import time
from html.parser import HTMLParser
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import numpy as np

import ptojax
from ptojax import TADDS, TLOAD, TMAX, TMUL, TPRELU, TSTORE, Input, Output, Sweep, Tile

SHAPE = (16, 64)


def prelu_plus_one(x, slope):
    return np.where(x > 0, x, x * slope) + 1


def loaded(rows, cols, *tensors):
    tiles = [Tile(SHAPE, tensor.dtype, valid=(rows, cols)) for tensor in tensors]
    for tile, tensor in zip(tiles, tensors, strict=True):
        TLOAD(tile, tensor[:rows, :cols])
    return tiles


@ptojax.kernel
def right(x, slope, out, rows=16, cols=64):
    a, s, d = *loaded(rows, cols, x, slope), Tile(SHAPE, x.dtype, valid=(rows, cols))
    TPRELU(d, a, s, Tile((17, 32), "u8"))  # selects
    TADDS(d, d, 1.0)
    TSTORE(out[:rows, :cols], d)


@ptojax.kernel
def by_maximum(x, slope, out, rows=16, cols=64):
    """Wrong where a slope is above 1."""
    a, s = loaded(rows, cols, x, slope)
    TMUL(s, a, s)  # multiplies
    TMAX(a, a, s)
    TADDS(a, a, 1.0)
    TSTORE(out[:rows, :cols], a)


def arguments(rows=16, cols=64):
    x = Input(SHAPE, "f16")
    return {"x": x.normal(), "slope": x.uniform(-1, 1.01), "out": Output(SHAPE, "f16", valid=(rows, cols))}


_CALLS = []


def wait_at_gate():
    """With $GATE set, each process stops at call number $GATE_AT and says so, until that folder holds `open`."""
    _CALLS.append(None)
    if (gate := os.environ.get("GATE")) and len(_CALLS) >= int(os.environ["GATE_AT"]):
        Path(gate, f"{os.getpid()}.waiting").touch()
        while not Path(gate, "open").exists():
            time.sleep(0.02)


def gated(x, slope):
    wait_at_gate()
    return prelu_plus_one(x, slope)


AXES = {"rows": [1, 5, 16], "cols": [7, 64]}
passing = Sweep(right, prelu_plus_one, arguments, axes=AXES, cases=12)
failing = Sweep(by_maximum.on(engine="graph"), gated, arguments, axes=AXES, cases=144)


def sweep_json(capsys, *words):
    from ptojax.cli import main

    status = main(["sweep", *map(str, words), "--json"])
    return status, json.loads(capsys.readouterr().out)


def interrupted_after(units):
    """As Ctrl-C would stop a sweep."""
    from ptojax.sweep.running import run

    def stopping(results, *others, follow=run._follow):
        follow(islice(results, units), *others)
        raise KeyboardInterrupt

    return patch.object(run, "_follow", stopping)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data
