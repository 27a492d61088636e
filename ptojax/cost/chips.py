"""Chips: named sets of constants, the shipped ones and those that calibration files describe."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from functools import cache, cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import jax
import numpy as np

from ptojax.cost.calibrations import FACT_NAMES, MOST_BYTES, SHIPPED, VERSION, Entry, entries_in
from ptojax.cost.constants import CONSTANTS, OUTSIDE_THE_CORES
from ptojax.cost.trust import Spread
from ptojax.errors import PtoError, listing
from ptojax.files import failing_as
from ptojax.numerics.host import is_traced
from ptojax.targets import DEFAULT, TargetName, find_target

Label: TypeAlias = Literal["measured", "fitted", "assumed"]
LABELS: tuple[Label, ...] = get_args(Label)
_STAGGER = 8


class Facts(NamedTuple):
    target: TargetName
    clock_mhz: float
    cube_cores: int
    vector_cores: int
    cache_mib: float
    peak_gbps: float
    """Of main memory."""


FACTS = {
    "910B1": Facts("a2a3", 1850.0, 24, 48, 192.0, 1600),
    "910B2": Facts("a2a3", 1800.0, 24, 48, 192.0, 1600),
    "910B3": Facts("a2a3", 1800.0, 20, 40, 192.0, 1600),
    "910B4": Facts("a2a3", 1500.0, 20, 40, 96.0, 800),
    "A3": Facts("a2a3", 1800.0, 24, 48, 192.0, 1600),
    "950": Facts("a5", 1650.0, 32, 64, 128.0, 3300),
    "950PR": Facts("a5", 1650.0, 32, 64, 128.0, 1600),
}
"""The first of each target is its default. The manual says where the figures come from."""


@partial(
    jax.tree_util.register_dataclass,
    data_fields=["clock_mhz", "cache_mib", "constants"],
    meta_fields=["name", "target", "cube_cores", "vector_cores", "_labels", "_rated_mhz", "_stagger", "_spreads"],
)
@dataclasses.dataclass(frozen=True, repr=False)
class Chip:
    """A pytree, whose leaves are the clock, the cache's size and the constants. Get one from `ptojax.cost.chip`."""

    name: str
    target: TargetName
    clock_mhz: Any
    cube_cores: int
    vector_cores: int
    cache_mib: Any
    """Of the L2 cache. None if a calibration of version 1 describes the chip."""
    constants: dict[str, Any]
    """In cycles, by name."""
    _labels: tuple[tuple[str, Label], ...]
    _rated_mhz: float
    """The clock whose cycles the constants outside the cores count."""
    _stagger: float
    """How quickly pipes get out of each other's way as a memory's use falls. At 0 they never do."""
    _spreads: tuple[Spread, ...] = ()

    @property
    def memory_gbps(self) -> Any:
        """The ceiling on bandwidth to main memory, which `memory_byte` sets."""
        each = self.constants["memory_byte"]
        return math.inf if isinstance(each, float) and not each else self._rated_mhz / 1000 / each

    @cached_property
    def _rates(self) -> dict[str, Any]:
        """The cores' cycles in one of each constant's."""
        outside = self.clock_mhz / self._rated_mhz
        return {name: outside if name in OUTSIDE_THE_CORES else 1.0 for name in self.constants}

    @cached_property
    def _in_cycles(self) -> dict[str, Any]:
        return {name: value * self._rates[name] for name, value in self.constants.items()}

    @property
    def labels(self) -> dict[str, Label]:
        """Whether each constant is measured, fitted or assumed."""
        return dict(self._labels)

    def replace(self, /, *, label: Label = "assumed", name: str | None = None, **changes: Any) -> "Chip":
        """This chip with other constants, which get `label`, or with other facts.

        The facts are clock_mhz, cube_cores, vector_cores, cache_mib and memory_gbps. The clock is the cores' alone:
        memory and launches take as long as before. Any number but one of cores may be an array, which makes a batch.
        """
        if "memory_gbps" in changes:
            changes["memory_byte"] = self._rated_mhz / 1000 / _checked("memory_gbps", changes.pop("memory_gbps"))
        if label not in LABELS:
            raise PtoError(f"a label must be {listing(LABELS)}, not {label!r}")
        if strangers := [key for key in changes if key not in self.constants and key not in FACT_NAMES]:
            raise PtoError(f"{self.target} has no constant {strangers[0]!r}; it has {listing(self.constants, 'and')}")
        values = {key: _checked(key, value) for key, value in changes.items()}
        facts = {key: values.pop(key) for key in FACT_NAMES if key in values}
        labels = tuple((self.labels | dict.fromkeys(values, label)).items())
        return dataclasses.replace(
            self, name=name or self.name, constants=self.constants | values, _labels=labels, **facts
        )

    def __repr__(self) -> str:
        return f"<Chip {self.name} of {self.target}>"


ChipLike: TypeAlias = Chip | str | PathLike[str] | None


def chip(name: ChipLike = None, target: str | None = None) -> Chip:
    """The chip of that name (910B1 to 910B4, A3, 950, 950PR) or calibration file, or else the target's default."""
    if target is not None and find_target(target) not in CONSTANTS:
        raise PtoError(f"{target} is no chip, so it has no cost constants; choose {listing(CONSTANTS)}")
    offered = chips_of(name)
    fitting = [x for x in offered if x.target == (target or DEFAULT.name)]
    if target is not None and not fitting:
        raise PtoError(
            f"chip {name.name if isinstance(name, Chip) else name} has no constants for {target}, only for"
            f" {offered[0].target}; costs do not carry over between targets"
        )
    return (fitting or offered)[0]


def chips_of(name: ChipLike) -> list[Chip]:
    if isinstance(name, Chip):
        return [name]
    if name is None:
        return [_named(key) for key in FACTS]
    if not isinstance(name, str | PathLike):
        raise PtoError(f"chip must be a name, a calibration file or a Chip, not {name!r}")
    if isinstance(name, str) and name.upper() in FACTS:
        return [_named(name.upper())]
    return _read(Path(name), shipped=True)


def starting(name: str) -> Chip:
    """That chip before any calibration."""
    facts = FACTS[name]
    constants = {key: float(constant.start) for key, constant in CONSTANTS[find_target(facts.target)].items()}
    constants = carried(constants, _default(facts.target), name)
    labels: tuple[tuple[str, Label], ...] = tuple((key, "assumed") for key in constants)
    return Chip(name, *facts[:5], constants, labels, facts.clock_mhz, _STAGGER)


def peak_byte(name: str) -> float:
    """The cycles that a byte of main memory takes at that chip's peak."""
    return FACTS[name].clock_mhz / FACTS[name].peak_gbps / 1000


def carried(constants: Mapping[str, float], source: str, destination: str) -> dict[str, float]:
    """One named chip's constants on another of its target, whose memory reaches the same share of its own peak."""
    return {**constants, "memory_byte": constants["memory_byte"] * (peak_byte(destination) / peak_byte(source))}


def entry_of(chip: Chip) -> Entry:
    facts = {key: getattr(chip, key) for key in FACT_NAMES}
    constants = {key: (chip.constants[key], label) for key, label in chip.labels.items()}
    return Entry(VERSION, chip.name, chip.target, facts, constants, chip._spreads)


def _default(target: str) -> str:
    return next(name for name, facts in FACTS.items() if facts.target == target)


def _named(name: str) -> Chip:
    calibrated = _shipped()[FACTS[name][0]]
    constants = carried(calibrated.constants, calibrated.name, name)
    inherited: dict[str, Any] = {"_labels": calibrated._labels, "_spreads": calibrated._spreads}
    return dataclasses.replace(starting(name), constants=constants, **inherited)


@cache
def _shipped() -> dict[str, Chip]:
    return {x.target: x for x in _read(SHIPPED, shipped=False)}


def _read(path: Path, shipped: bool) -> list[Chip]:
    """With `shipped`, what the file leaves out takes the shipped value."""
    unknown = f"chip {str(path)!r} is not {listing(FACTS)}, nor a calibration file"
    with failing_as(unknown, ValueError), path.open("rb") as file:
        data = file.read(MOST_BYTES + 1)
    with failing_as(f"cannot read {str(path)!r} as a calibration file", PtoError, ValueError, RecursionError):
        return [_from_entry(entry, shipped) for entry in entries_in(data)]


def _from_entry(entry: Entry, shipped: bool) -> Chip:
    if not (known := [name for name, facts in FACTS.items() if facts.target == entry.target]):
        raise PtoError(f"a chip's target must be {listing(CONSTANTS)}, not {entry.target!r}")
    base = entry.name.upper() if entry.version > 1 and entry.name.upper() in known else known[0]
    made = (_named if shipped else starting)(base).replace(name=entry.name, **entry.facts)
    if OUTSIDE_THE_CORES & set(entry.constants):  # they count the cycles of the file's own clock
        memory_byte = made.constants["memory_byte"] * (made.clock_mhz / made._rated_mhz)
        made = dataclasses.replace(
            made, _rated_mhz=made.clock_mhz, constants=made.constants | {"memory_byte": memory_byte}
        )
    for key, (value, label) in entry.constants.items():
        made = made.replace(label=label, **{key: value})
    later = [key for key, x in CONSTANTS[find_target(made.target)].items() if x.since > entry.version]
    if later and set(entry.constants) == set(made.constants) - set(later):
        # It was fitted as a whole, so what the model has gained since would be counted twice.
        constants = made.constants | dict.fromkeys(later, 0.0)
        made = dataclasses.replace(made, constants=constants, cache_mib=None, _stagger=0)
    return with_spreads(made, entry.spreads)


def with_spreads(chip: Chip, spreads: Iterable[Spread]) -> Chip:
    return dataclasses.replace(chip, _spreads=tuple({x.family: x for x in (*chip._spreads, *spreads)}.values()))


def _checked(name: str, value: Any) -> Any:
    if name.endswith("_cores"):
        if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
            raise PtoError(f"{name} must be a positive whole number, not {value!r}")
        return int(value)
    if is_traced(value):
        return value
    array = np.asarray(value)
    least = math.ulp(0) if name in ("clock_mhz", "cache_mib", "memory_gbps") else 0
    if array.dtype.kind not in "iuf" or not np.all(np.isfinite(array) & (array >= np.float64(least))):
        raise PtoError(f"{name} must be a finite number, {'above 0' if least else '0 or more'}, not {value!r}")
    return array.astype(float) if array.ndim else float(array)
