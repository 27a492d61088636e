"""The course of an instruction that works on several pipes, or that sets flags of its own.

A record spells it as words, in the order of the vendor's code:

    MTE2>S      a flag that is set and awaited at once, with id 0 or, as in MTE2>S#7, another
    ALL         a barrier of all pipes
    S:indices   work on a pipe that touches the operands named, with commas between them
    MTE2        work that touches every operand that no other word names

A flag from a pipe on which the instruction has worked counts all of its work there as finished, even what follows. So
where a pipe works both before and after such a flag, a record states only the later work.
"""

from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple, TypeAlias


class Pipe(StrEnum):
    """A core's queues. Each runs in order, and beside the others."""

    S = "PIPE_S"
    V = "PIPE_V"
    M = "PIPE_M"
    MTE1 = "PIPE_MTE1"
    MTE2 = "PIPE_MTE2"
    MTE3 = "PIPE_MTE3"
    FIX = "PIPE_FIX"
    ALL = "PIPE_ALL"


class Flag(NamedTuple):
    """It equals the operands of the set_flag that raises the same flag."""

    src_pipe: Pipe
    dst_pipe: Pipe
    event_id: int

    def __str__(self) -> str:
        return f"flag {self.event_id} from {self.src_pipe.name} to {self.dst_pipe.name}"


class Work(NamedTuple):
    """On `Pipe.ALL`, it is only a barrier."""

    pipe: Pipe
    operands: tuple[str, ...]


Stage: TypeAlias = Flag | Work


@lru_cache(maxsize=256)
def read_stages(words: str) -> tuple[Stage, ...]:
    return tuple(map(_stage, words.split()))


def _stage(word: str) -> Stage:
    if ">" in word:
        pipes, _, number = word.partition("#")
        source, destination = pipes.split(">")
        return Flag(Pipe[source], Pipe[destination], int(number or 0))
    pipe, _, names = word.partition(":")
    return Work(Pipe[pipe], tuple(names.split(",")) if names else ())
