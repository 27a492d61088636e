"""Chips: named sets of constants, and the files that hold them."""

import dataclasses
import json
import math
from collections.abc import Iterable, Mapping
from functools import cache, cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import jax
import numpy as np

from ptojax.cost.constants import CONSTANTS, OUTSIDE_THE_CORES
from ptojax.errors import PtoError, listing
from ptojax.files import failing_as
from ptojax.numerics.host import is_traced
from ptojax.targets import DEFAULT, TargetName, find_target

Label: TypeAlias = Literal["measured", "fitted", "assumed"]
LABELS: tuple[Label, ...] = get_args(Label)
FORMAT, VERSION = "ptojax calibration", 2
SHIPPED = Path(__file__).with_name("calibration.json")
_MOST_BYTES = 1 << 20

_STAGGER = 2.0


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
_FACT_NAMES = ("clock_mhz", "cube_cores", "vector_cores", "cache_mib")


@partial(
    jax.tree_util.register_dataclass,
    data_fields=["clock_mhz", "cache_mib", "constants"],
    meta_fields=["name", "target", "cube_cores", "vector_cores", "_labels", "_rated_mhz", "_stagger"],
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

    @property
    def memory_gbps(self) -> Any:
        """The ceiling on bandwidth to main memory, which `memory_byte` sets."""
        return np.divide(self._rated_mhz / 1000, self.constants["memory_byte"])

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
        """This chip with other constants, which get `label`, or another clock_mhz, cube_cores or vector_cores.

        A constant or the clock may be an array, which makes a batch of chips.
        """
        if label not in LABELS:
            raise PtoError(f"a label must be {listing(LABELS)}, not {label!r}")
        if strangers := [key for key in changes if key not in self.constants and key not in _FACT_NAMES]:
            raise PtoError(f"{self.target} has no constant {strangers[0]!r}; it has {listing(self.constants, 'and')}")
        values = {key: _checked(key, value) for key, value in changes.items()}
        facts = {key: values.pop(key) for key in _FACT_NAMES if key in values}
        labels = tuple((self.labels | dict.fromkeys(values, label)).items())
        return dataclasses.replace(
            self, name=name or self.name, constants=self.constants | values, _labels=labels, **facts
        )

    def __repr__(self) -> str:
        return f"<Chip {self.name} of {self.target}>"


ChipLike: TypeAlias = Chip | str | PathLike[str] | None


def chip(name: ChipLike = None, target: str | None = None) -> Chip:
    """The chip of that name (910B1 to 910B4, A3 or 950), or in that calibration file, or else the target's default."""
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


def as_text(chips: Iterable[Chip], **notes: Any) -> str:
    """A calibration file. Nothing reads `notes` back."""
    entries = [
        {key: getattr(x, key) for key in ("name", "target", *_FACT_NAMES)}
        | {"constants": {key: {"value": x.constants[key], "label": label} for key, label in x.labels.items()}}
        for x in chips
    ]
    return json.dumps({"format": FORMAT, "version": VERSION, "chips": entries, **notes}, indent=1) + "\n"


def _default(target: str) -> str:
    return next(name for name, facts in FACTS.items() if facts.target == target)


def _named(name: str) -> Chip:
    calibrated = _shipped()[FACTS[name][0]]
    constants = carried(calibrated.constants, calibrated.name, name)
    return dataclasses.replace(starting(name), constants=constants, _labels=calibrated._labels)


@cache
def _shipped() -> dict[str, Chip]:
    return {x.target: x for x in _read(SHIPPED, shipped=False)}


def _read(path: Path, shipped: bool) -> list[Chip]:
    """With `shipped`, what the file leaves out takes the shipped value."""
    unknown = f"chip {str(path)!r} is not {listing(FACTS)}, nor a calibration file"
    with failing_as(unknown, ValueError), path.open("rb") as file:
        data = file.read(_MOST_BYTES + 1)
    with failing_as(f"cannot read {str(path)!r} as a calibration file", PtoError, ValueError, RecursionError):
        if len(data) > _MOST_BYTES:
            raise PtoError(f"it has over {_MOST_BYTES} bytes")
        stored = json.loads(data)
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise PtoError(f'it lacks "format": "{FORMAT}"')
        if stored.get("version") not in (1, VERSION):
            raise PtoError(f"it has version {stored.get('version')!r}, and this ptojax reads version {VERSION}")
        if not isinstance(stored.get("chips"), list) or not stored["chips"]:
            raise PtoError('"chips" must be a list of one chip or more')
        return [_from_entry(entry, shipped) for entry in stored["chips"]]


def _from_entry(entry: Any, shipped: bool) -> Chip:
    keys = ("name", "target", *_FACT_NAMES, "constants")
    if not isinstance(entry, dict) or set(entry) - set(keys) or not isinstance(entry.get("constants", {}), dict):
        raise PtoError(f"a chip must be an object with some of {listing(keys, 'and')}")
    default = next((name for name, facts in FACTS.items() if facts[0] == entry.get("target")), None)
    if default is None:
        raise PtoError(f"a chip's target must be {listing(CONSTANTS)}, not {entry.get('target')!r}")
    made = (_named if shipped else starting)(default)
    made = made.replace(name=str(entry.get("name", "custom")), **_numbers(entry, _FACT_NAMES))
    for key, constant in entry.get("constants", {}).items():
        if not isinstance(constant, dict) or set(constant) != {"value", "label"} or key in ("label", "name"):
            raise PtoError(f"constant {key} must be an object with a value and a label")
        made = made.replace(label=constant["label"], **_numbers({key: constant["value"]}, [key]))
    return made


def _numbers(entry: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    for key in keys:
        if key in entry and type(entry[key]) not in (int, float):
            raise PtoError(f"{key} must be a number, not {entry[key]!r}")
    return {key: entry[key] for key in keys if key in entry}


def _checked(name: str, value: Any) -> Any:
    if name.endswith("_cores"):
        if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
            raise PtoError(f"{name} must be a positive whole number, not {value!r}")
        return int(value)
    if is_traced(value):
        return value
    array = np.asarray(value)
    least = math.ulp(0) if name == "clock_mhz" else 0
    if array.dtype.kind not in "iuf" or not np.all(np.isfinite(array) & (array >= np.float64(least))):
        raise PtoError(f"{name} must be a finite number, {'above 0' if least else '0 or more'}, not {value!r}")
    return array.astype(float) if array.ndim else float(array)
