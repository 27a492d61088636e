"""One mismatch as text: the values at its lane, where the two sides part, and what it shrinks to."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from ptojax.errors import listing


def case_text(found: Mapping[str, Any]) -> str:
    """`case 3, lane [0, 1] of out, with rows=8`."""
    place = f", lane {found['lane']} of {found['output']}" if "lane" in found else ""
    return f"case {found['case']}{place}{_with(found.get('settings'))}"


def mismatch_lines(found: Mapping[str, Any]) -> Iterator[str]:
    yield from lane_lines(found) if "lane" in found else ()
    yield from (f"  {line}" for line in found.get("note", "").splitlines())
    yield from _divergence_lines(found["parting"]) if "parting" in found else ()
    yield from _shrunk_lines(found["shrunk"]) if "shrunk" in found else ()
    yield f"  reproduce with: {found['reproduce']}"


def lane_lines(found: Mapping[str, Any]) -> Iterator[str]:
    numbers, places, rows = found["numbers"], found.get("places", {}), []
    names = [place["input"] for place in places.values()]
    for label, bits in found["inputs"].items():
        place = places.get(label)
        needs_index = place and (place["index"] != found["lane"] or names.count(place["input"]) > 1)
        shown = f"{place['input']}{place['index'] or ''}" if needs_index else label
        remark = place and place["only"] and f"feeds only the {place['only']}"
        rows.append((shown, numbers["inputs"][label], bits, remark))
    rows.append(("reference", numbers["reference"], found["reference"], None))
    for name, bits in found["results"].items():
        rows.append((name, numbers["results"][name], bits, bits != found["reference"] and "differs"))
    labels, widest = max(14, *(len(row[0]) for row in rows)), max(len(row[1]) for row in rows)
    for label, number, bits, remark in rows:
        yield f"  {label:<{labels}}  {number:>{widest}}  {bits}{f'  <- {remark}' if remark else ''}"
    if unfinished := found.get("unfinished"):
        yield f"  more elements of {listing(unfinished, 'and')} may feed this lane"


def _divergence_lines(sides: list[dict[str, Any]]) -> Iterator[str]:
    yield f"  {sides[0]['side']} and {sides[1]['side']} first part at:"
    for side in sides:
        if side["instruction"] is None:
            yield f"    {side['side']}: never writes this lane"
            continue
        parts = f", run as {', '.join(side['lowered_to'])}" if "lowered_to" in side else ""
        yield f"    {side['side']}: {side['instruction']}, instruction {side['position']}{parts}"
        if side is sides[1] or side["source"] != sides[1].get("source"):
            yield f"      {side['source']}: {side['code']}"


def _shrunk_lines(shrunk: Mapping[str, Any]) -> Iterator[str]:
    plain = listing(sorted(set(shrunk["others"].values()))) if shrunk["others"] else None
    kept = f"{shrunk['telling']:,} of {shrunk['elements']:,} input elements{f' other than {plain}' if plain else ''}"
    yield f"  shrunk to {kept}{_with(shrunk['settings'])}"
    yield from (f"    {label} = {value}" for label, value in shrunk["values"].items())
    (got,), want = shrunk["numbers"]["results"].values(), shrunk["numbers"]["reference"]
    bits = f"{got} ({next(iter(shrunk['results'].values()))}), not {want} ({shrunk['reference']})"
    yield f"    {shrunk['output']}{shrunk['lane']} is {bits}"
    file = shrunk["file"]
    yield f"  replay with: {shlex.join(['ptojax', 'run', f'./{file}' if file.startswith('-') else file])}"
    yield f"  input1.bin and golden.bin are in: {shrunk['export']}"


def _with(settings: Mapping[str, str] | None) -> str:
    return f", with {', '.join(f'{axis}={value}' for axis, value in settings.items())}" if settings else ""
