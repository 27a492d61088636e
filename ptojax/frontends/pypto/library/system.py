"""Sections, the numbers of cores, special registers, and ordering pipes and cores."""

from collections.abc import Callable
from math import prod
from typing import Any

from ptojax.builder.cache import flush
from ptojax.builder.signals import CrossCoreMode, barrier, cross_core
from ptojax.errors import PtoError
from ptojax.frontends.pypto.core import Core
from ptojax.frontends.pypto.declarations import CacheLine, DcciDst, SyncAllMode, SyncCoreType, expect
from ptojax.frontends.pypto.interpreter import Section
from ptojax.frontends.pypto.memory import PlacedTile, TensorValue, integers
from ptojax.frontends.pypto.structs import Array
from ptojax.isa.record import Pipe
from ptojax.isa.vf.integers import Runtime
from ptojax.numerics.host import as_integer
from ptojax.trace.cores import CoreKind

_KINDS: dict[str, CoreKind] = {"AIV_ONLY": "vector", "AIC_ONLY": "cube"}


def _pipe(name: str, given: Any) -> Any:
    return expect(name, given, Pipe, "a pl.PipeType")


def _flag(name: str) -> Callable[..., None]:
    def signal(core: Core, *, set_pipe: Any, wait_pipe: Any, event_id: Any) -> None:
        core.call(name, _pipe("set_pipe", set_pipe), _pipe("wait_pipe", wait_pipe), event_id)

    return signal


def _barrier(pipe: Pipe) -> Callable[[Core], None]:
    return lambda core: core.call("pipe_barrier", pipe)


def _mutex(name: str) -> Callable[..., None]:
    def lock(
        core: Core, *, pipe: Any, mutex_id: Any, mode: Any = 0, max_mutex_id: Any = 2, mutex_ids: Any = None
    ) -> None:
        """The last two only tell the vendor's compiler which ids a run-time `mutex_id` may be."""
        if mode != 0:
            raise PtoError(f"a mutex with mode={mode} is not supported, only mode 0")
        core.call(name, _pipe("pipe", pipe), mutex_id)

    return lock


def _cross_core(name: str) -> Callable[..., None]:
    def signal(core: Core, *, pipe: Any, event_id: Any, sync_mode: Any = CrossCoreMode.INTRA_BLOCK) -> None:
        mode = expect("sync_mode", sync_mode, CrossCoreMode, "a pl.CrossCoreSyncMode")
        cross_core(core, name, _pipe("pipe", pipe), event_id, mode)

    return signal


def sync_all(
    core: Core, workspaces: Any = None, *, core_type: Any = SyncCoreType.MIX, mode: Any = SyncAllMode.HARD
) -> None:
    if bool(workspaces) != (expect("mode", mode, SyncAllMode) is SyncAllMode.SOFT):
        raise PtoError("sync_all takes workspaces in SOFT mode, and only then")
    barrier(core, _KINDS.get(expect("core_type", core_type, SyncCoreType).name))


def dcci(
    core: Core,
    target: Any,
    offset: Any = None,
    *,
    cache_line: Any = CacheLine.ENTIRE_DATA_CACHE,
    dst: Any = DcciDst.AUTO,
) -> None:
    expect("target", target, (PlacedTile, TensorValue), "a tile or tensor")
    is_whole = expect("cache_line", cache_line, CacheLine) is CacheLine.ENTIRE_DATA_CACHE
    if expect("dst", dst, DcciDst) is DcciDst.CACHELINE_UB or (dst is DcciDst.AUTO and isinstance(target, PlacedTile)):
        return
    if is_whole:
        flush(core, None)
    elif isinstance(target, TensorValue):
        indices = integers("offset", offset) if isinstance(offset, tuple | Array) else [offset or 0]
        steps = [prod((target.shape or ())[axis + 1 :]) for axis in range(len(indices) - 1)] + [1]
        flush(core, target.element(sum(as_integer("offset", i) * step for i, step in zip(indices, steps, strict=True))))


def get_subblock_num(core: Core) -> Runtime:
    return Runtime(2 if core.core_id.kind == "vector" else 1)


def get_block_idx(core: Core) -> Runtime:
    return Runtime(core.core_id.block * get_subblock_num(core) + core.core_id.sub_block)


def set_vec_mask(core: Core, mask_high: Any, mask_low: Any) -> None:
    core.mask_words = as_integer("mask_high", mask_high), as_integer("mask_low", mask_low)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (get_subblock_num, get_block_idx, set_vec_mask)},
    "section_vector": lambda core: Section(core.core_id.kind != "cube"),
    "section_cube": lambda core: Section(core.core_id.kind != "vector"),
    "get_block_num": lambda core: Runtime(core.blocks),
    "get_subblock_idx": lambda core: Runtime(core.core_id.sub_block),
    "get_spr": lambda core: core.get(core.special, 0),
    "reset_mask": lambda core: set_vec_mask(core, -1, -1),
    "set_mask_count": lambda core: setattr(core, "counts_lanes", True),
    "set_mask_norm": lambda core: setattr(core, "counts_lanes", False),
}
ORDERING: dict[str, Callable[..., Any]] = {
    **{f"bar_{pipe.name.lower()}": _barrier(pipe) for pipe in Pipe if pipe is not Pipe.S},
    "sync_src": _flag("set_flag"),
    "sync_dst": _flag("wait_flag"),
    "mutex_lock": _mutex("get_buf"),
    "mutex_unlock": _mutex("rls_buf"),
    **{name: _cross_core(name) for name in ("set_cross_core", "wait_cross_core")},
}
SYSTEM = ORDERING | {function.__name__: function for function in (sync_all, dcci)}
