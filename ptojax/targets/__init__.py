"""The facts about each machine, from pto-isa's `common/buffer_limits.hpp` and `common/constants.hpp`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, TypeVar

from ptojax.errors import PtoError, listing

BLOCK_BYTES = 32
"""Tiles and their rows start on a multiple of this."""
REGISTER_BYTES = 256
"""One A5 vector register, and one repeat of an A2A3 vector instruction."""
MOST_REPEATS = 255
"""Of one A2A3 vector instruction. It is also the most blocks from one repeat to the next."""
FRACTAL_ROWS = 16
"""The rows of one block of a fractal layout."""
MX_GROUP = 32
"""Elements that share a scale."""
FLAG_IDS = 8
"""Flags between one pair of pipes."""
MUTEX_IDS = 32
CROSS_CORE_IDS = 16
MAX_PENDING_EVENTS = 15
"""The counter behind an event between cores has four bits."""
CACHE_LINE_BYTES = 64
"""Of the cache through which a core's scalar unit reaches global memory."""

LOCATIONS = ("vec", "mat", "left", "right", "acc", "bias", "scaling", "scale_left", "scale_right")
TargetName: TypeAlias = Literal["a2a3", "a5", "cpu_sim"]
_Fact = TypeVar("_Fact")


@dataclass(frozen=True, eq=False, kw_only=True)
class Target:
    """Code reads these fields, and never asks which target it has. None has a default."""

    name: TargetName
    capacity: Mapping[str, int] | None
    """Bytes in each on-chip memory, or None where nothing is checked."""
    tile_alignment: int
    """A tile starts on a multiple of so many bytes, or of its element's if that is more."""
    vector_cores: int
    """How many an operator shares its work among, unless it is told."""
    has_registers: bool
    has_threads: bool
    """Its vector cores run SIMT code."""
    overlapping_pipes: tuple[str, ...]
    """Those on which an instruction may start before the last has finished. docs/check.md gives the sources."""
    left_layout: Literal["nz", "zz"]
    """That of a product's left factor."""
    short_float: Literal["HF32", "TF32"] | None
    """The format to which the cube can be set to round its f32 operands."""
    has_intra_block_links: bool
    """A cube reaches each of its vector cores directly, and not through global memory and the chip's scheduler."""
    repeats_row_blocks: bool
    """The TROWEXPAND forms with a `src1` repeat a 32-byte block of it over each row, and not one value."""
    device: tuple[str, int]
    """The name and the SoC version that the vendor's runtime reports."""

    def __str__(self) -> str:
        return self.name


def _kib(**sizes: int) -> dict[str, int]:
    return {location: 1024 * sizes[location] for location in LOCATIONS}


A2A3 = Target(
    name="a2a3",
    capacity=_kib(vec=192, mat=512, left=64, right=64, acc=128, bias=1, scaling=2, scale_left=0, scale_right=0),
    tile_alignment=BLOCK_BYTES,
    vector_cores=48,
    has_registers=False,
    has_threads=False,
    overlapping_pipes=("PIPE_V", "PIPE_MTE3"),
    left_layout="zz",
    short_float="HF32",
    has_intra_block_links=False,
    repeats_row_blocks=True,
    device=("Ascend910B", 220),
)
A5 = Target(
    name="a5",
    capacity=_kib(vec=256, mat=512, left=64, right=64, acc=256, bias=4, scaling=4, scale_left=4, scale_right=4),
    tile_alignment=BLOCK_BYTES,
    vector_cores=64,
    has_registers=True,
    has_threads=True,
    overlapping_pipes=("PIPE_MTE3",),
    left_layout="nz",
    short_float="TF32",
    has_intra_block_links=True,
    repeats_row_blocks=False,
    device=("Ascend950", 260),
)
CPU_SIM = replace(A5, name="cpu_sim", capacity=None, tile_alignment=1, overlapping_pipes=(), short_float=None)

CHIPS = (A2A3, A5)
TARGETS = (*CHIPS, CPU_SIM)
DEFAULT = A5


def find_target(name: object) -> Target:
    for target in TARGETS:
        if isinstance(name, str) and name == target.name:
            return target
    raise PtoError(f"unknown target {name!r}; choose {listing(TARGETS)}")


def by_target(among: tuple[Target, ...] = TARGETS, /, **facts: _Fact) -> dict[Target, _Fact]:
    """What differs about an instruction, under each target's name. A table with a gap fails on import."""
    if facts.keys() != {target.name for target in among}:
        raise TypeError(f"this table must have entries for {listing(among, 'and')}, not for {listing(facts, 'and')}")
    return {target: facts[target.name] for target in among}
