"""The flags that `ptojax exec` and the pytest plugin share. Every pytest run reads them, so this imports little."""

import argparse
from collections.abc import Callable
from typing import Any

INHERITED = "PTOJAX_EXEC_FLAGS"
"""The environment variable in which `ptojax exec` passes its flags on to pytest, as JSON."""
_MOST_CHOSEN = 1 << 16


def numbers(text: str) -> list[int]:
    """An argparse type, for `0,2,8-11`."""
    chosen: list[int] = []
    for part in text.split(","):
        first, _, last = (word.strip() for word in part.partition("-"))
        last = last if "-" in part else first
        if not (first.isdecimal() and last.isdecimal() and 0 <= int(last) - int(first) < _MOST_CHOSEN):
            raise argparse.ArgumentTypeError(f"must be numbers from 0, such as 3 or 0,2,8-11, not {text!r}")
        chosen += range(int(first), int(last) + 1)
    return chosen


MACHINE: dict[str, dict[str, Any]] = {
    "target": {"metavar": "T", "help": "run every kernel on a2a3, a5 or cpu_sim (default: its own, else a5)"},
    "chip": {
        "metavar": "CHIP",
        "help": "what the host reports and costs are for: 910B1 to 910B4, A3, 950, 950PR or a calibration file",
    },
}
REPORTS: dict[str, dict[str, Any]] = {
    "check": {"action": "store_true", "help": "look for races and other faults in each launch; an error fails it"},
    "cost": {"action": "store_true", "help": "price each launch, and end with a table by kernel"},
    "advise": {"action": "store_true", "help": "end with the synchronisation that each kernel should add or drop"},
    "json": {"metavar": "FILE", "help": "save the findings, the costs and the advice"},
    "perfetto": {"metavar": "FILE", "help": "price each launch, and save a timeline for ui.perfetto.dev"},
}
OVERREAD: dict[str, dict[str, Any]] = {
    "allow-overread": {
        "action": "store_true",
        "help": "let loads leave the end of a tensor; the excess counts as unwritten",
    },
}
DEBUGGING: dict[str, dict[str, Any]] = {
    "unwritten": {"choices": ("poison", "zeros", "random"), "help": "what unwritten memory holds (default: poison)"},
    "watch": {
        "metavar": "FILE:LINE",
        "action": "append",
        "default": [],
        "help": "show what the tiles of this line hold once it has run (may be repeated)",
    },
    "watch-core": {"metavar": "N,M-K", "type": numbers, "help": "only on these cores"},
    "watch-trip": {"metavar": "N,M-K", "type": numbers, "help": "only these times that it runs on a core, from 0"},
    "watch-out": {"metavar": "FILE.npz", "help": "save all that is watched"},
}
ALL = MACHINE | REPORTS | OVERREAD | DEBUGGING


def add_flags(add: Callable[..., object], flags: dict[str, dict[str, Any]], prefix: str = "") -> None:
    for name, settings in flags.items():
        add(f"--{prefix}{name}", **settings)


def given_flags(options: argparse.Namespace, prefix: str = "") -> dict[str, Any]:
    return {name: value for name in ALL if (value := getattr(options, f"{prefix}{name}".replace("-", "_"), None))}
