"""Calls in `pl.system` that change only a chip's timing. Their arguments are checked, and nothing is issued."""

from collections.abc import Callable
from typing import Any

from ptojax.frontends.pypto.core import Core
from ptojax.frontends.pypto.declarations import MemDsb, expect
from ptojax.numerics.host import integer_between


def set_mm_layout_transform(core: Core, *, enabled: Any) -> None:
    """It chooses the order in which the cube works through a product."""


def dsb(core: Core, *, scope: Any = MemDsb.ALL) -> None:
    """It orders the scalar unit's own accesses, which here are always in order."""
    expect("scope", scope, MemDsb)


def nop(core: Core, n: Any) -> None:
    integer_between("n", n, 0, 2**31 - 1)


def icache_preload(core: Core, prefetch_len: Any) -> None:
    integer_between("prefetch_len", prefetch_len, 0, 7 if core.kind == "vector" else 15)


def _early_start(core: Core, *, force: Any = True) -> None:
    """It acts only in a kernel that a graph compiler has fused with others."""
    expect("force", force, bool, "True or False")


SYSTEM: dict[str, Callable[..., None]] = {
    **{function.__name__: function for function in (set_mm_layout_transform, dsb, nop, icache_preload)},
    **dict.fromkeys(("set_next_task_start", "wait_pre_task_end"), _early_start),
}
