"""The statements of a source file and how they nest, as far as its brackets and its indentation tell.

A trace knows only the lines that issued its instructions. This says where else a line may go, and what deleting one
takes with it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate

from ptojax.errors import SourceLine
from ptojax.statements import code_lines
from ptojax.trace.recording import Language

_LOOP = re.compile(r"^\s*(for|while|do)\b|\bscf\.(for|while)\b", re.MULTILINE)
_BRANCH = re.compile(r"^\s*(if|elif|else|switch|case)\b|\bscf\.if\b")
_FOLLOWS_ON = re.compile(r"\s*(else|elif|except|finally|catch)\b")
_NO_FUNCTION = re.compile(r"\s*(with|try|except|catch|match)\b|.*\b(namespace|struct|class|module)\s[^(]*$", re.DOTALL)
_FUNCTION = re.compile(r"(\w+)\s*=\s*\[[^]]*\]|(\w+)\s*\(")
_CALL = re.compile(r"(\w+)\s*(?:<[^();]*>\s*)?\(")
_JUMP = re.compile(r"\b(break|continue|return|goto)\b")
_STEERS = re.compile(r"\b(if|else|for|while|lambda)\b|;\s*\S")
_CONDITIONAL = re.compile(r"\s*#\s*(if|el|endif)")
_GOES_ON_IN_ASSEMBLY = re.compile(r"\s*([:,=!{)\]<>-]|(ins|outs|attributes|iter_args|loc)\b)")


@dataclass(eq=False)
class Statement:
    file: str
    first: int
    last: int
    code: str
    """Without comments and strings. Of a block, it is the head."""
    parent: "Statement | None" = field(default=None, repr=False)
    children: list["Statement"] = field(default_factory=list, repr=False)
    is_arm: bool = False
    """It is the `if` or an `else` of its parent, so no line can go beside it."""
    function_name: str | None = None
    conditions: tuple[int, ...] = ()
    """The lines of the `#if` and `#else` that it stands under."""

    @property
    def start(self) -> SourceLine:
        return SourceLine(self.file, self.first)

    @property
    def lines(self) -> list[SourceLine]:
        return [SourceLine(self.file, number) for number in range(self.first, self.last + 1)]

    @cached_property
    def is_loop(self) -> bool:
        return bool(_LOOP.search(self.code))

    @property
    def is_branch(self) -> bool:
        return bool(_BRANCH.search(self.code))

    @cached_property
    def is_plain(self) -> bool:
        """Whether it makes each of its calls once whenever it runs, and no two of them issue the same."""
        instructions = [name for name in _CALL.findall(self.code) if name.isupper()]
        return not (self.children or _STEERS.search(self.code)) and len(set(instructions)) == len(instructions)

    @cached_property
    def jumps(self) -> bool:
        return any(_JUMP.search(statement.code) for statement in self.walk())

    @cached_property
    def function(self) -> "Statement":
        """The innermost around it, or else the whole file."""
        return self if self.function_name or not self.parent else self.parent.function

    def outwards(self) -> Iterator["Statement"]:
        """Itself and the blocks around it, within its function."""
        statement = self
        while statement.parent and not statement.function_name:
            yield statement
            statement = statement.parent

    @property
    def outermost_loop(self) -> "Statement | None":
        return next((x for x in reversed(list(self.outwards())) if x.is_loop and not x.is_arm), None)

    def walk(self) -> Iterator["Statement"]:
        """Itself and all that is inside it, but for other functions."""
        pending = [self]
        while pending:
            yield (statement := pending.pop())
            pending += (child for child in reversed(statement.children) if not child.function_name)


class Outline:
    def __init__(self, file: str, language: Language) -> None:
        self._file, self._language = file, language
        self._root = Statement(file, 1, 0, "")
        self._by_line: dict[int, Statement] = {}
        lines = code_lines(file, is_python=language in ("python", "pypto"))
        (self._nest_by_indentation if language in ("python", "pypto") else self._nest_by_braces)(lines)

    @cached_property
    def calls(self) -> dict[str, list[Statement]]:
        """By name, the statements in functions that call it."""
        found = defaultdict(list)
        for statement in dict.fromkeys(self._by_line.values()):
            if statement.function.function_name and not statement.function_name:
                for name in set(_CALL.findall(statement.code)):
                    found[name].append(statement)
        return found

    @cached_property
    def functions(self) -> list[Statement]:
        return [statement for statement in dict.fromkeys(self._by_line.values()) if statement.function_name]

    def at(self, number: int) -> Statement:
        """A line that cannot be read is taken for a statement by itself."""
        if number not in self._by_line:
            self._by_line[number] = Statement(self._file, number, number, "", Statement(self._file, number, number, ""))
        return self._by_line[number]

    def _nest_by_indentation(self, lines: list[str]) -> None:
        blocks = [(-1, self._root)]
        for statement in self._statements(lines):
            indentation = len(statement.code) - len(statement.code.lstrip())
            while blocks[-1][0] >= indentation:
                blocks.pop()
            self._add(statement, blocks[-1][1], bool(_FOLLOWS_ON.match(statement.code)))
            if statement.code.endswith(":"):
                blocks.append((indentation, statement))
                self._note_function(statement)

    def _nest_by_braces(self, lines: list[str]) -> None:
        blocks = [self._root]
        for statement in self._statements(lines):
            depths = [0, *accumulate(1 if brace == "{" else -1 for brace in re.findall("[{}]", statement.code))]
            closed, opened = -min(depths), depths[-1] - min(depths)
            _extend(blocks[-1], statement.last)
            del blocks[max(len(blocks) - closed, 1) :]
            if closed:
                statement.code = statement.code.lstrip("} \t\n")
            if opened or not closed or _FOLLOWS_ON.match(statement.code):
                self._add(statement, blocks[-1], bool(closed or _FOLLOWS_ON.match(statement.code)))
            elif blocks[-1].children:
                self._by_line |= dict.fromkeys(range(statement.first, statement.last + 1), blocks[-1].children[-1])
            if opened:
                blocks += [statement] * opened
                self._note_function(statement)

    def _statements(self, lines: list[str]) -> Iterator[Statement]:
        """Those of a block are only its head."""
        pending, depth, arms = list[tuple[int, str]](), 0, tuple[int, ...]()
        for number, line in [*((number, x) for number, x in enumerate(lines, 1) if x), (0, "")]:
            if pending and not (line and self._goes_on(pending, depth, line)):
                code = "\n".join(code for _, code in pending)
                yield Statement(self._file, pending[0][0], pending[-1][0], code, conditions=arms)
                pending, depth = [], 0
            pending.append((number, line))
            if self._language == "cpp" and (directive := _CONDITIONAL.match(line)):
                arms = arms[: None if directive[1] == "if" else -1] + (number,) * (directive[1] != "endif")
            opening, closing = ("([{", ")]}") if self._language in ("python", "pypto") else ("([", ")]")
            depth += sum(map(line.count, opening)) - sum(map(line.count, closing))

    def _goes_on(self, pending: list[tuple[int, str]], depth: int, line: str) -> bool:
        if (previous := pending[-1][1]).endswith("\\"):
            return True
        if self._language in ("python", "pypto"):
            return depth > 0
        if previous.endswith("{"):
            return False
        if self._language == "assembly":
            return depth > 0 or previous.endswith((",", "=", "->")) or bool(_GOES_ON_IN_ASSEMBLY.match(line))
        if previous.lstrip().startswith("#"):
            is_amid_code = not pending[0][1].lstrip().startswith("#")
            return is_amid_code or previous.lstrip("# \t").startswith("pragma")
        return not line.lstrip().startswith("}") and (depth > 0 or not previous.endswith((";", "}", ":")))

    def _add(self, statement: Statement, parent: Statement, is_arm: bool) -> None:
        if is_arm and parent.children:
            previous = parent.children[-1]
            if not (previous.children and previous.children[0].is_arm):
                parent.children[-1] = replace(previous, code="", children=[previous], function_name=None)
                previous.parent, previous.is_arm = parent.children[-1], True
            parent, statement.is_arm = parent.children[-1], True
        statement.parent = parent
        parent.children.append(statement)
        _extend(parent, statement.last)
        self._by_line |= dict.fromkeys(range(statement.first, statement.last + 1), statement)

    def _note_function(self, block: Statement) -> None:
        is_other = block.is_loop or block.is_branch or _NO_FUNCTION.match(block.code)
        names = [x[1] or x[2] for x in _FUNCTION.finditer(block.code)]
        if names and not is_other and (self._language != "assembly" or "func" in block.code):
            block.function_name = min(names, key=lambda name: name.startswith("__"))  # attributes come first


def _extend(block: Statement | None, last: int) -> None:
    while block:
        block.last, block = last, block.parent


class Sources:
    """The outlines of a kernel's files."""

    def __init__(self, language: Language) -> None:
        self.language = language
        self._outlines: dict[str, Outline] = {}

    def at(self, line: SourceLine) -> Statement:
        if line.file not in self._outlines:
            self._outlines[line.file] = Outline(line.file, self.language)
        return self._outlines[line.file].at(line.number)

    def functions(self) -> list[Statement]:
        """In the files that have been looked at."""
        return [function for outline in self._outlines.values() for function in outline.functions]

    def calls_of(self, function: Statement) -> list[Statement]:
        """By its name."""
        name = function.function_name or ""
        return [call for outline in self._outlines.values() for call in outline.calls.get(name, ())]
