"""What memory holds before anything has written it."""

from typing import Literal, TypeAlias
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ptojax.numerics.bits import POISON_BYTE

Unwritten: TypeAlias = Literal["poison", "zeros", "random"]


def unwritten_bytes(holds: Unwritten, count: int, place: object) -> NDArray[np.uint8]:
    """Random ones follow from the name of their `place`, so a run can be repeated, and more of them start the same."""
    if holds == "random":
        return np.frombuffer(bytearray(np.random.default_rng(crc32(ascii(place).encode())).bytes(count)), np.uint8)
    return np.full(count, POISON_BYTE if holds == "poison" else 0, np.uint8)
