"""The format of calibration files. What their numbers mean for a chip is in `chips`."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ptojax.cost.trust import FAMILIES, Spread
from ptojax.errors import PtoError, listing

FORMAT, VERSION = "ptojax calibration", 2
FACT_NAMES = ("clock_mhz", "cube_cores", "vector_cores", "cache_mib")
MOST_BYTES = 1 << 20
SHIPPED = Path(__file__).with_name("calibration.json")
_KEYS = ("name", "target", *FACT_NAMES, "constants", "ranges")


class Entry(NamedTuple):
    """What a file states of one chip."""

    version: int
    name: str
    target: Any
    facts: dict[str, Any]
    constants: dict[str, tuple[Any, Any]]
    """Each with its label."""
    spreads: tuple[Spread, ...]


def as_text(entries: Iterable[Entry], **notes: Any) -> str:
    """Nothing reads `notes` back."""
    chips = [
        {"name": x.name, "target": x.target, **x.facts}
        | {"constants": {key: {"value": value, "label": label} for key, (value, label) in x.constants.items()}}
        | {"ranges": {family: {"factor": factor, "rows": rows} for family, factor, rows in x.spreads}}
        for x in entries
    ]
    return json.dumps({"format": FORMAT, "version": VERSION, "chips": chips, **notes}, indent=1) + "\n"


def entries_in(data: bytes) -> list[Entry]:
    if len(data) > MOST_BYTES:
        raise PtoError(f"it has over {MOST_BYTES} bytes")
    stored = json.loads(data)
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise PtoError(f'it lacks "format": "{FORMAT}"')
    if stored.get("version") not in range(1, VERSION + 1):
        raise PtoError(f"it has version {stored.get('version')!r}, and this ptojax reads versions 1 to {VERSION}")
    if not isinstance(stored.get("chips"), list) or not stored["chips"]:
        raise PtoError('"chips" must be a list of one chip or more')
    return [_entry(chip, stored["version"]) for chip in stored["chips"]]


def _entry(chip: Any, version: int) -> Entry:
    tables = "constants", "ranges"
    if not isinstance(chip, dict) or set(chip) - set(_KEYS) or any(type(chip.get(x, {})) is not dict for x in tables):
        raise PtoError(f"a chip must be an object with some of {listing(_KEYS, 'and')}")
    constants = {}
    for key, constant in chip.get("constants", {}).items():
        if not isinstance(constant, dict) or set(constant) != {"value", "label"} or key in ("label", "name"):
            raise PtoError(f"constant {key} must be an object with a value and a label")
        constants[key] = _number(key, constant["value"]), constant["label"]
    facts = {key: _number(key, chip[key]) for key in FACT_NAMES if key in chip}
    spreads = tuple(_spread(family, stated) for family, stated in chip.get("ranges", {}).items())
    return Entry(version, str(chip.get("name", "custom")), chip.get("target"), facts, constants, spreads)


def _spread(family: str, stated: Any) -> Spread:
    if family not in FAMILIES:
        raise PtoError(f"a range must be for {listing(FAMILIES)}, not for {family!r}")
    is_whole = isinstance(stated, Mapping) and set(stated) == {"factor", "rows"} and type(stated["rows"]) is int
    if not is_whole or not 1 <= _number("factor", stated["factor"]) < 1e30:
        raise PtoError(f"the range of {family} must be an object with a factor of 1 or more, and a count of rows")
    return Spread(family, stated["factor"], stated["rows"])


def _number(name: str, value: Any) -> Any:
    if type(value) not in (int, float):
        raise PtoError(f"{name} must be a number, not {value!r}")
    return value
