"""What `pl.pipeline` holds."""

from dataclasses import dataclass
from typing import Any

from ptojax.errors import PtoError
from ptojax.frontends.pypto.library.placement import MAX_DEPTH
from ptojax.numerics.host import integer_between
from ptojax.trace.blame import calling_line

_MARK = "_ptojax_is_stage"


@dataclass(frozen=True)
class PipelineConfig:
    """`preload` is for every loop of stages, or a list with one for each. 0 and `sync_only` only add the events."""

    preload: Any = 2
    sync_only: bool = False

    def __post_init__(self) -> None:
        is_list = isinstance(self.preload, list | tuple)
        try:
            each = [integer_between("preload", x, 0, MAX_DEPTH) for x in (self.preload if is_list else [self.preload])]
        except PtoError as error:
            raise error._at(calling_line()) from None
        vars(self).update(preload=tuple(each) if is_list else each[0])


def stage(function: Any) -> Any:
    """Mark a function as a stage. Outside a pipelined loop, it is called as any other."""
    setattr(function, _MARK, True)
    return function


def is_stage(value: Any) -> bool:
    return getattr(value, _MARK, False) is True
