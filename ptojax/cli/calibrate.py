"""Fit the cost model to measurements, and report its error on shapes that the fit has not seen."""

import argparse
import json
import sys
from collections import Counter
from contextlib import chdir
from itertools import starmap, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptojax.cli.common import add_kernel_arguments, integer, print_table
from ptojax.errors import PtoError, listing
from ptojax.files import csv_bytes, require_writable, write_atomically

if TYPE_CHECKING:
    from ptojax.calibrate.samples import OwnLaunch
    from ptojax.cost import Chip, KernelEstimate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE.csv",
        help="times of instructions, reference kernels or kernels in files",
    )
    add("--out", "-o", type=Path, metavar="FILE.json", help="write the calibration, which --chip then takes")
    add("--chip", metavar="NAME", help="the chip to write it for (default: the one that most rows name)")
    add("--skip", action="append", default=[], type=_skip, metavar="KEY=VALUE", help="leave out the rows that have it")
    add("--folds", type=integer(2, 1000), default=10, metavar="N", help="of the cross-validation (default: 10)")
    add("--fresh", action="store_true", help="what the rows leave open takes its starting value, not the shipped one")
    add("--csv", type=Path, metavar="FILE", help="write each row's measured, fitted and held-out cycles")
    add("--json", action="store_true", help="print one JSON object in place of the table")


def _skip(text: str) -> tuple[str, str]:
    key, _, value = text.lower().partition("=")
    if not key or not value:
        raise argparse.ArgumentTypeError(f"must be KEY=VALUE, not {text!r}")
    return key, value


def run(options: argparse.Namespace) -> int:
    require_writable([options.out, options.csv], inputs=options.files)
    from ptojax.calibrate.errors import Result, errors_of, with_ranges
    from ptojax.calibrate.fit import calibrate
    from ptojax.calibrate.samples import samples_of
    from ptojax.calibrate.sheets import read_rows
    from ptojax.cost import calibrations, chips

    if options.chip is not None and options.chip.upper() not in chips.FACTS:
        raise PtoError(f"--chip must be {listing(chips.FACTS)}, not {options.chip!r}")
    samples, left_out = samples_of([row for path in options.files for row in read_rows(path)], options.skip, _price_own)
    reasons = ", ".join(f"{reason} ({count})" for reason, count in left_out.items())
    if not samples:
        raise PtoError("there is no row to fit" + (f"; left out: {reasons}" if left_out else ""))
    names = {x.chip.target: x.chip.name for x in sorted(samples, key=_rarity(samples))}
    if options.chip is not None:
        if (target := chips.FACTS[options.chip.upper()][0]) not in names:
            raise PtoError(f"chip {options.chip} is of target {target}, for which there is no row")
        names[target] = options.chip.upper()

    fitted, results = [], list[Result]()
    for target, name in sorted(names.items()):
        own, start = [x for x in samples if x.chip.target == target], chips.starting(name)
        print(f"fitting {target} to {len(own)} rows", file=sys.stderr, flush=True)
        found = calibrate(own, start, start if options.fresh else chips.chip(name), options.folds)
        fitted.append(found)
        results += starmap(Result, zip_longest(own, found.fitted, found.held_out or ()))
    errors, entries = errors_of(results), [chips.entry_of(with_ranges(x.chip, results)) for x in fitted]

    rows = ([str(x.row.path), x.row.line, x.group, x.cycles, *cycles] for x, *cycles in results)
    outputs = {
        options.out: calibrations.as_text(entries, cross_validated_errors=errors).encode(),
        options.csv: csv_bytes(["file", "line", "group", "cycles", "fitted", "held_out"], rows),
    }
    write_atomically({path: contents for path, contents in outputs.items() if path})
    if options.json:
        print(json.dumps({"rows": len(samples), "left_out": left_out, "errors": errors}))
    else:
        _print(errors, fitted, reasons, options.out)
    return 0


def _rarity(samples: list[Any]) -> Any:
    """Sorts the chip that most rows name last."""
    named = Counter(x.chip.name for x in samples if "chip" in x.row.cells)
    return lambda x: (named[x.chip.name], x.chip.name)


def _price_own(launch: "OwnLaunch", chip: "Chip") -> "KernelEstimate":
    from ptojax.cli.kernels import chosen_kernel
    from ptojax.launch.sampling import LONG, estimate
    from ptojax.sweep.base.origins import running_users_code

    print("recording", launch.kernel, file=sys.stderr, flush=True)
    add_kernel_arguments(parser := argparse.ArgumentParser())
    options = parser.parse_args(["--", launch.kernel])
    vars(options).update(settings=launch.arguments, flags=launch.flags, cores=launch.cores, target=chip.target)
    with chdir(launch.folder):
        kernel, arguments = chosen_kernel(options, sized_up_to=LONG)
        with running_users_code():
            return estimate(kernel, (), arguments, chip)


def _print(errors: dict[str, dict[str, Any]], fitted: list[Any], reasons: str, out: Path | None) -> None:
    print("Cross-validated error, with whole shapes and whole source files held out:")
    rows = (
        [group, str(x["rows"]), *("one shape" if x[key] is None else f"{x[key]:.1%}" for key in list(x)[1:])]
        for group, x in errors.items()
    )
    print_table(["measurements", "rows", "median", "mean", "worst", "9 in 10"], rows, 1)
    if reasons:
        print(f"Rows left out: {reasons}.")
    for x in fitted:
        print(f"{x.chip.name}: the rows determine {x.determined} of {len(x.chip.constants)} constants.")
    print(f"Wrote {out}; use it with --chip." if out else "Nothing was written; --out FILE.json saves the fit.")
