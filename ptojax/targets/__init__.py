"""The facts about each machine, from pto-isa's `common/buffer_limits.hpp` and `common/constants.hpp`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ptojax.errors import PtoError, listing

BLOCK_BYTES = 32
"""Tiles and their rows start on a multiple of this."""
REGISTER_BYTES = 256
"""One A5 vector register, and one repeat of an A2A3 vector instruction."""
FRACTAL_ROWS = 16
"""The rows of one block of a fractal layout."""
MX_GROUP = 32
"""Elements that share a scale."""
FLAG_IDS = 8
"""Flags between one pair of pipes."""
MUTEX_IDS = 32
CROSS_CORE_IDS = 16

LOCATIONS = ("vec", "mat", "left", "right", "acc", "bias", "scaling", "scale_left", "scale_right")


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    capacity: Mapping[str, int] | None
    """Bytes in each on-chip memory, or None where nothing is checked."""
    has_registers: bool
    overlapping_pipes: tuple[str, ...] = ()
    """Those on which an instruction may start before the last has finished. docs/check.md gives the sources."""
    left_layout: Literal["nz", "zz"] = "nz"
    """That of a product's left factor."""
    has_intra_block_links: bool = True
    """A cube reaches each of its vector cores directly, and not through global memory and the chip's scheduler."""
    repeats_row_blocks: bool = False
    """The TROWEXPAND forms with a `src1` repeat a 32-byte block of it over each row, and not one value."""

    def __str__(self) -> str:
        return self.name


def _kib(**sizes: int) -> dict[str, int]:
    return {location: 1024 * sizes[location] for location in LOCATIONS}


A2A3 = Target(
    "a2a3",
    _kib(vec=192, mat=512, left=64, right=64, acc=128, bias=1, scaling=2, scale_left=0, scale_right=0),
    has_registers=False,
    overlapping_pipes=("PIPE_V", "PIPE_MTE3"),
    left_layout="zz",
    has_intra_block_links=False,
    repeats_row_blocks=True,
)
A5 = Target(
    "a5",
    _kib(vec=256, mat=512, left=64, right=64, acc=256, bias=4, scaling=4, scale_left=4, scale_right=4),
    has_registers=True,
    overlapping_pipes=("PIPE_MTE3",),
)
CPU_SIM = Target("cpu_sim", None, has_registers=True)

CHIPS = (A2A3, A5)
TARGETS = (*CHIPS, CPU_SIM)
DEFAULT = A5


def find_target(name: object) -> Target:
    for target in TARGETS:
        if isinstance(name, str) and name == target.name:
            return target
    raise PtoError(f"unknown target {name!r}; choose {listing(TARGETS)}")
