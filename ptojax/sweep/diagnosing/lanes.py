"""The values at one lane, as the reports hold them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ptojax.sweep.base.arrays import Arrays, Shape
from ptojax.sweep.base.compare import bits_of
from ptojax.sweep.base.subject import RunConfig
from ptojax.sweep.diagnosing.feeders import Feeder


def lane_report(
    output: str, lane: Shape, inputs: Mapping[str, Any], reference: Any, results: Mapping[RunConfig, Any]
) -> dict[str, Any]:
    given = {str(config): value for config, value in results.items()}
    return {
        "output": output,
        "lane": list(lane),
        "inputs": {name: hexadecimal(value) for name, value in inputs.items()},
        "reference": hexadecimal(reference),
        "results": {name: hexadecimal(value) for name, value in given.items()},
        "numbers": {
            "inputs": {name: str(value) for name, value in inputs.items()},
            "reference": str(reference),
            "results": {name: str(value) for name, value in given.items()},
        },
    }


def labelled(feeders: Iterable[Feeder], inputs: Arrays) -> tuple[dict[str, Any], dict[str, Any]]:
    """Their values and their places. The first of each input goes by its name alone."""
    values, places = {}, {}
    for name, index, only in feeders:
        label = f"{name}{list(index)}" if name in values else name
        values[label], places[label] = inputs[name][index], {"input": name, "index": list(index), "only": only}
    return values, places


def hexadecimal(value: Any) -> str:
    return f"0x{int(bits_of(np.asarray(value))):0{2 * value.itemsize}x}"
