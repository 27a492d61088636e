"""What the held-out estimates say of a fit: its errors by group, and the ranges that its chips then give."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import mean, median
from typing import Any, NamedTuple

import numpy as np

from ptojax.calibrate.samples import Sample
from ptojax.cost.chips import Chip, carried, with_spreads
from ptojax.cost.trust import ANY_KERNEL, INSTRUCTIONS, LEAST_ROWS, spread_of

ALL_REFERENCES, ALL_FILES = "all kernels", "all kernels from files"


class Result(NamedTuple):
    """In cycles."""

    sample: Sample
    fitted: float
    held_out: float | None


def errors_of(results: Sequence[Result]) -> dict[str, dict[str, Any]]:
    """Instructions come first, then reference kernels and then kernels from files, each followed by their total."""

    def total_of(sample: Sample) -> str:
        return ALL_FILES if sample.source else ALL_REFERENCES if "kernel" in sample.row.cells else ""

    groups: defaultdict[str, list[float | None]] = defaultdict(list)
    for sample, _, held_out in sorted(results, key=lambda x: (total_of(x.sample), x.sample.group)):
        error = None if held_out is None else abs(held_out / sample.cycles - 1)
        groups[sample.group].append(error)
        if total := total_of(sample):
            groups[total] = [*groups.pop(total, ()), error]
    statistics: dict[str, Any] = {"median": median, "mean": mean, "worst": max, "nine_in_ten": _nine_in_ten}
    summaries = {}
    for group, errors in groups.items():
        known = [error for error in errors if error is not None]
        figures = {name: round(of(known), 4) if known else None for name, of in statistics.items()}
        summaries[group] = {"rows": len(errors)} | figures
    return summaries


def with_ranges(chip: Chip, results: Sequence[Result]) -> Chip:
    """A family with too few rows keeps the range that it had. Kernels of all targets make the one for any kernel."""
    ratios = defaultdict[str, list[float]](list)
    for sample, _, held_out in results:
        if held_out is None:
            continue
        if sample.source:
            ratios[ANY_KERNEL].append(held_out / sample.cycles)
        if sample.chip.target == chip.target and (sample.source or "kernel" not in sample.row.cells):
            ratios[family_of(sample, chip)].append(held_out / sample.cycles)
    return with_spreads(chip, [spread_of(family, x) for family, x in sorted(ratios.items()) if len(x) >= LEAST_ROWS])


def family_of(sample: Sample, chip: Chip) -> str:
    if not sample.source:
        return INSTRUCTIONS
    constants: Any = carried(chip.constants, chip.name, sample.chip.name)
    return sample.estimate(sample.chip.replace(**constants))._family


def _nine_in_ten(errors: Sequence[float]) -> float:
    return float(np.quantile(errors, 0.9, method="inverted_cdf"))
