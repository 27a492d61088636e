"""What ptojax says about a faulty program: source lines, findings and the one exception type."""

import linecache
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

Kind = Literal[
    "race", "deadlock", "uninitialized", "out-of-bounds", "overlap", "capacity", "alignment", "scratch", "constraint"
]
Severity = Literal["error", "warning"]
_LONGEST_QUOTE = 200


class SourceLine(NamedTuple):
    file: str
    number: int
    column: int = 0
    """From 1, where the front end knows it."""

    def __str__(self) -> str:
        return f"{self.file}:{self.number}" + (f":{self.column}" if self.column else "")


class PtoError(Exception):
    """The base of every error caused by the user's program or input."""

    def __init__(self, message: str, *sources: SourceLine) -> None:
        super().__init__(quoting(message, sources))
        self._message = message
        self._sources = sources

    def _at(self, source: SourceLine) -> "PtoError":
        """This error, pointing at `source` unless it already knows a line."""
        return self if self._sources else PtoError(self._message, source).with_traceback(self.__traceback__)


@dataclass(frozen=True)
class Finding:
    """One fault in a kernel. An error would go wrong on a chip; a warning may."""

    kind: Kind
    severity: Severity
    _message: str
    _sources: tuple[SourceLine, ...]
    _is_survivable: bool = False
    """An error that is found while recording stops the run, unless this is set."""
    _is_minor: bool = False
    """A summary of many launches only counts it."""

    @property
    def _stops_run(self) -> bool:
        return self.severity == "error" and not self._is_survivable

    @property
    def lines(self) -> tuple[int, ...]:
        """The numbers of the source lines involved."""
        return tuple(source.number for source in self._sources)

    def __str__(self) -> str:
        return quoting(f"{self.kind} {self.severity}: {self._message}", self._sources)

    def __repr__(self) -> str:
        return f"<Finding {str(self).splitlines()[0]}>"

    def _as_error(self) -> PtoError:
        return PtoError(f"{self.kind} {self.severity}: {self._message}", *self._sources)


def listing(words: Iterable[object], conjunction: str = "or") -> str:
    """`a, b or c`."""
    *rest, last = map(str, words)
    return f"{', '.join(rest)} {conjunction} {last}" if rest else last


def counted(number: int, noun: str) -> str:
    """`1 case`, or `1,024 cases`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def dims(shape: Iterable[int]) -> str:
    """`64x63`."""
    return "x".join(map(str, shape)) or "scalar"


def text_of(source: SourceLine) -> str:
    """The line as its file now has it, as in a traceback. Assembly stays as it was when it was loaded."""
    linecache.checkcache(source.file)
    return linecache.getline(source.file, source.number).rstrip()


def _excerpt(source: SourceLine) -> str:
    """The line, or of a long one the part around the column."""
    line, start = text_of(source), max(source.column - 60, 0)
    if len(line) <= _LONGEST_QUOTE:
        return line.strip()
    end = start + _LONGEST_QUOTE
    return "..." * bool(start) + line[start:end].strip() + "..." * (end < len(line))


def quoting(message: str, sources: tuple[SourceLine, ...]) -> str:
    if not sources:
        return message
    quotes = [(source.number, _excerpt(source)) for source in sources]
    return "\n".join([f"{sources[0]}: {message}", *(f"{number:>6} | {text}" for number, text in quotes if text)])
