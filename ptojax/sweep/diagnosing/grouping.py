"""Sorts a sweep's failures into groups that are likely to have one cause each: by output, size of error and axes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import reduce
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from ptojax.sweep.base.compare import is_number
from ptojax.sweep.base.coverage import Coverage
from ptojax.sweep.base.subject import MOST_SAVED
from ptojax.sweep.base.tally import Failures, Tally

_FEW_VALUES = 4


class Group(NamedTuple):
    output: str
    size: int
    variants: frozenset[int]
    rivals: frozenset[int]
    """The variants of the other groups that have this output and size."""
    failures: Failures


def groups_of(tally: Tally, coverage: Coverage) -> list[Group]:
    """The worst of each size of error, from the gravest size down, then the second worst of each, and so on."""
    alike: defaultdict[tuple[str, int], dict[int, Failures]] = defaultdict(dict)
    for (variant, output, size), failures in sorted(tally.failures.items()):
        alike[output, size][variant] = failures
    by_size = defaultdict(list)
    for (output, size), found in alike.items():
        for part in _parts(found, coverage):
            failures = reduce(Failures.merged, (found[variant] for variant in part))
            by_size[size].append(Group(output, size, frozenset(part), frozenset(found) - set(part), failures))
    ranked = (sorted(by_size[size], key=_rank) for size in sorted(by_size, reverse=True))
    return [group for group in chain.from_iterable(zip_longest(*ranked)) if group]


def _rank(group: Group) -> tuple[Any, ...]:
    return -group.failures.most_ulps, -group.failures.lanes, group.failures.first_case, group.output


def _parts(variants: Iterable[int], coverage: Coverage) -> list[list[int]]:
    """An axis splits them if they have few of its values. But if they have all of its numbers, it tells nothing."""
    subject, parts = coverage.subject, [list(variants)]
    for axis, found in coverage.positions_of(parts[0]).items():
        is_telling = found != coverage.positions[axis] or not all(map(_is_numeric, subject.axes[axis]))
        if is_telling and len(found) <= _FEW_VALUES:
            finer = [x for part in parts for x in _split(part, lambda variant: subject.positions(variant)[axis])]  # noqa: B023
            parts = finer if len(finer) <= MOST_SAVED else parts
    return [x for part in parts for x in _by_slice(part, coverage)] if coverage.is_whole else parts


def _by_slice(variants: list[int], coverage: Coverage) -> list[list[int]]:
    """Faults in the tails of rows and of columns: some values of each axis fail whatever the other axes hold."""
    positions, spanned = coverage.subject.positions, coverage.positions_of(variants)
    failing = Counter(pair for variant in variants for pair in positions(variant).items())
    around = (x for x in map(positions, coverage.variants) if all(at in spanned[axis] for axis, at in x.items()))
    run = Counter(pair for place in around for pair in place.items())

    def sure_axes(variant: int) -> tuple[str, ...]:
        return tuple(pair[0] for pair in positions(variant).items() if failing[pair] == run[pair])

    parts = _split(variants, sure_axes)
    return parts if all(sure_axes(part[0]) for part in parts) and len(parts) <= _FEW_VALUES else [variants]


def _split(variants: list[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    parts: Mapping[Hashable, list[int]] = defaultdict(list)
    for variant in variants:
        parts[key(variant)].append(variant)
    return list(parts.values())


def _is_numeric(value: Any) -> bool:
    return all(map(is_number, value if isinstance(value, tuple) else [value]))
