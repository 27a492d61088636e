"""The record that defines a register instruction, once, for running, checking, pricing and printing it."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

CostClass = Literal[
    "load", "store", "gather", "scatter", "simple", "multiply", "convert", "function", "reduce", "other", "none"
]
"""The port and the latency, as docs/cost.md lists them. "none" is for what is no instruction on the chip."""


@dataclass(frozen=True, eq=False)
class RegInstruction:
    mnemonic: str
    meaning: Callable[..., Any]
    """The pure function of its arguments. It also gets its options and `flush`, by keyword."""
    flow: Callable[..., Any]
    """Which bytes of its arguments each byte of its results is made of. See `flow.py`."""
    cost_class: CostClass
    options: Mapping[str, Hashable] = field(default_factory=dict)
    """Those that the mnemonic settles. Each use gives the others."""

    def __repr__(self) -> str:
        return self.mnemonic
