"""Turns rows of measurements into what the model says about them."""

import inspect
import shlex
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ptojax.calibrate.sheets import HEADERS, Row
from ptojax.cost import chips
from ptojax.cost.chips import FACTS, Chip
from ptojax.cost.estimate import Estimate
from ptojax.cost.launch import KernelEstimate, price
from ptojax.cost.single import PARAMS, instruction
from ptojax.cost.traffic import CACHES, Cache
from ptojax.errors import PtoError, listing
from ptojax.frontends.naming import KERNEL_FILE
from ptojax.isa.record import Pipe
from ptojax.kernels import PROBLEMS, sampling
from ptojax.numerics.host import as_choice

BUSY = {
    "cube_busy": Pipe.M,
    "l1_to_l0_busy": Pipe.MTE1,
    "load_busy": Pipe.MTE2,
    "store_busy": Pipe.FIX,
    "vector_busy": Pipe.V,
}
_KERNEL_ALIASES = {"mx_matmul": "gemm"}
_CHIP_ALIASES = {"a5": "950"}
_TIMINGS = {"": False, "queued": False, "synchronized": True, "synchronised": True}
"""Whether a time includes the host's part of a lone call."""
_PARAMS = {key.lower(): key for key in reversed(PARAMS)}


class Sample(NamedTuple):
    """One measurement."""

    row: Row
    group: str
    """What its error is reported under."""
    shape: Hashable
    """Samples of one shape are held out together."""
    chip: Chip
    cycles: float
    busy: dict[Pipe, float]
    """The share of them for which a pipe was busy, where that is known."""
    estimate: Callable[[Chip], Estimate]
    source: str | None = None
    """The file of a user's own kernel."""
    has_host_call: bool = False
    """Whether the time includes the host's part of a lone call."""


class OwnLaunch(NamedTuple):
    """What a row says of a kernel in a file, in the words of `ptojax cost`. Paths start at `folder`."""

    folder: Path
    kernel: str
    arguments: list[str]
    flags: list[str]
    cores: int | None


OwnPricer: TypeAlias = Callable[[OwnLaunch, Chip], KernelEstimate]


class _Unusable(Exception):
    """A sound row that the fit has no use for."""


def samples_of(
    rows: Iterable[Row], skips: Sequence[tuple[str, str]], price_own: OwnPricer
) -> tuple[list[Sample], Counter[str]]:
    """Also how many rows were left out, by reason. `skips` name a column or parameter, and a value."""
    samples, left_out = [], Counter[str]()
    for row in rows:
        try:
            _require_wanted(row, skips)
            if "kernel" not in row.cells:
                samples.append(_of_instruction(row))
            else:
                file = KERNEL_FILE.fullmatch(row.cells["kernel"])
                samples.append(_of_file(row, file[1], price_own) if file else _of_reference(row))
        except _Unusable as reason:
            left_out[str(reason)] += 1
        except PtoError as error:
            is_placed = str(error).startswith(f"{row.path}:")
            raise (error if is_placed else row.error(error._message)) from None
    return samples, left_out


def _require_wanted(row: Row, skips: Sequence[tuple[str, str]]) -> None:
    if not ({"op", "kernel"} & set(row.cells)):
        raise _Unusable("no op or kernel")
    if row.word("quality") not in ("", "ok"):
        raise _Unusable(f"quality {row.word('quality')}")
    if "kernel" in row.cells and row.word("provenance") not in ("", "hardware"):
        raise _Unusable(f"provenance {row.word('provenance')}")
    for key, value in skips:
        if value in (row.word(key), row.params.get(key)):
            raise _Unusable(f"{key}={value}")
    needed = HEADERS["kernel" if "kernel" in row.cells else "op"]
    if missing := [column for column in needed if column not in row.cells]:
        raise _Unusable(f"no {missing[0]}")


def _chip(row: Row) -> Chip:
    """A name that is not exact, such as 910B, stands for the target's default."""
    name, target = _CHIP_ALIASES.get(row.word("chip"), row.word("chip")).upper(), row.word("target") or None
    if name not in FACTS and target is None:
        raise row.error(f"give a target (a2a3 or a5) or a chip ({listing(FACTS)})")
    return chips.starting(_named(name if name in FACTS else None, target))


def _named(name: str | None, target: str | None) -> str:
    for key, facts in FACTS.items():
        if name in (None, key) and target in (None, facts[0]):
            return key
    raise PtoError(f"chip {name} is not of target {target}" if name else f"target must be a2a3 or a5, not {target!r}")


def _of_instruction(row: Row) -> Sample:
    chip, shape = _chip(row), (row.size("rows"), row.size("cols"))
    valid = [row.size(f"valid_{axis}" if f"valid_{axis}" in row.cells else axis) for axis in ("rows", "cols")]
    if strangers := [key for key in row.params if key not in _PARAMS]:
        raise row.error(f"an instruction has no parameter {strangers[0]!r}; choose {listing(PARAMS)}")
    params: dict[str, Any] = {_PARAMS[key]: value for key, value in row.params.items()}
    params |= {key: row.size(key) for key in ("k", "n") if key in row.cells}
    ask = partial(instruction, row.word("op"), row.word("dtype"), shape, (valid[0], valid[1]), row.word("dst_dtype"))
    ask(chip=chip, **params)
    group = f"{chip.target} instructions"
    return Sample(row, group, shape, chip, row.number("cycles"), {}, lambda chip: ask(chip=chip, **params))


def _of_file(row: Row, file: str, price_own: OwnPricer) -> Sample:
    chip, cores = _chip(row), row.size("cores") if "cores" in row.cells else None
    words = [_words(row, column) for column in ("arguments", "flags")]
    priced = price_own(OwnLaunch(row.path.parent, row.cells["kernel"], words[0], words[1], cores), chip)
    shape = row.cells["kernel"], *map(sorted, words), cores
    source = row.cells.get("source") or str((row.path.parent / file).resolve())
    return _timed(row, row.cells.get("name", file), repr(shape), chip, priced)._replace(source=source)


def _words(row: Row, column: str) -> list[str]:
    try:
        return shlex.split(row.cells.get(column, ""))
    except ValueError as error:
        raise row.error(f"cannot split {column} into words: {error}") from None


def _of_reference(row: Row) -> Sample:
    """A name such as flash_attention_jit is another series of the same kernel."""
    given, params = _KERNEL_ALIASES.get(row.word("kernel"), row.word("kernel")), row.params
    name = next((key for key in PROBLEMS if f"{given}_".startswith(f"{key}_")), None)
    if name is None:
        raise _Unusable(f"{given} is no reference kernel")
    known = inspect.signature(PROBLEMS[name]).parameters
    if missing := [key for key in ("m", "k", "n") if key in known and key not in row.cells]:
        raise _Unusable(f"no {missing[0]}")
    texts = {key: value for key, value in (_tiling(params) | params | row.cells).items() if key in known}
    cells = row._replace(cells=texts)
    settings = tuple((key, cells.size(key) if known[key].annotation is int else cells.word(key)) for key in texts)
    chip, cores = _chip(row), row.size("cores") if "cores" in row.cells else None
    priced = _priced(name, settings, chip.name, cores, _cache(row))
    series = f", {params['series']}" if "series" in params else ""
    group = f"{chip.target} {row.word('kernel')} {row.word('dtype')}".strip() + series
    shape = name, *map(dict(settings).get, "mkn")
    return _timed(row, group, shape, chip, priced)


def _timed(row: Row, group: str, shape: Hashable, chip: Chip, priced: KernelEstimate) -> Sample:
    if (timing := row.word("timing")) not in _TIMINGS:
        raise row.error(f"timing must be queued or synchronized, not {row.cells['timing']!r}")
    pipes = BUSY if "M" in priced.pipes else BUSY | {"store_busy": Pipe.MTE3}
    busy = {
        pipe: row.number(key)
        for key, pipe in pipes.items()
        if row.word(key).strip("0.,%") and pipe.name in priced.pipes
    }
    if any(share > 1 for share in busy.values()):
        raise row.error("a busy share must be at most 1, or a percentage with its sign")
    cycles, estimate = row.number("time_us") * chip.clock_mhz, partial(priced.on, cache=_cache(row))
    return Sample(row, group, shape, chip, cycles, busy, estimate, has_host_call=_TIMINGS[timing])


def _cache(row: Row) -> Any:
    is_profiled = any(map(row.word, BUSY))  # the profiler times a lone launch on fresh data
    return as_choice("cache", row.word("cache") or ("cold" if is_profiled else "warm"), *CACHES)


def _tiling(params: dict[str, str]) -> dict[str, str]:
    """In the vendor's words."""
    sizes = params.get("base_mkn") or params.get("default_base_mkn")
    tiling = dict(zip(("tile_m", "tile_k", "tile_n"), sizes.split("x"), strict=False)) if sizes else {}
    return tiling | ({"k_steps": params["l1_k_steps"]} if "l1_k_steps" in params else {})


@lru_cache(maxsize=256)
def _priced(
    name: str, settings: tuple[tuple[str, Any], ...], chip_name: str, cores: int | None, cache: Cache
) -> KernelEstimate:
    """As `ptojax cost` does it."""
    chip, (kernel, arguments) = chips.starting(chip_name), PROBLEMS[name](**dict(settings))
    if name not in sampling.LOOPS:
        return price(kernel.on(chip.target, cores or 1).trace(**arguments), chip)
    return sampling.best_estimate(name, kernel.on(cores=cores or chip.cube_cores), arguments, chip, False, cache)
