"""What the tests of `check` share."""

import linecache

import numpy as np
from jax import ShapeDtypeStruct

from ptojax import TASSIGN, Tile, set_flag, wait_flag


def shaped(*shape, dtype=np.float32):
    return ShapeDtypeStruct(shape, dtype)


def placed(address, shape=(8, 64), dtype="f32", **more):
    tile = Tile(shape, dtype, **more)
    TASSIGN(tile, address)
    return tile


def flag(source, destination, event=0):
    set_flag(source, destination, event)
    wait_flag(source, destination, event)


def only(found, kind, severity="error"):
    assert [(finding.kind, finding.severity) for finding in found] == [(kind, severity)], found
    return found[0]


def calls(finding, file):
    """What each of the finding's lines calls first."""
    return [linecache.getline(file, line).split("(")[0].split()[-1] for line in finding.lines]
