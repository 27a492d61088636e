import jax
import numpy as np

from ptojax import cost


def only(name="910B1", **constants):
    """A chip on which nothing else takes any time, so that a test can work out the answer by hand."""
    chip = cost.chip(name)
    return chip.replace(**dict.fromkeys(chip.constants, 0) | constants)


def tensor(*shape, dtype=np.float32):
    return jax.ShapeDtypeStruct(shape, dtype)
