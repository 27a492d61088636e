"""What the launches have not shown: code that never ran, loops of few trips, and paths that might be skipped."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

import numpy as np

from ptojax.advice.changes import Change, together
from ptojax.advice.items import Item
from ptojax.advice.outline import Sources, Statement
from ptojax.advice.program import Program
from ptojax.advice.trials import Trials
from ptojax.check.needs import Needs
from ptojax.errors import counted, listing
from ptojax.isa.stages import Pipe
from ptojax.isa.tile.queues import SIGNAL
from ptojax.trace.toolchain import is_ordered_by_hand

FEW_TRIPS = 3
"""So many need not use each of several buffers again."""
_MOST_NAMED = 3
_ISSUES = re.compile(
    r"\b(T(?!ASSIGN|RESHAPE|SUBVIEW)[A-Z_]{3,}|MGATHER|MSCATTER|SYNCALL|\w*(_flag|barrier|_cross_core|_buf)\w*)\s*[(<]"
    r"|^\s*pl\.(?!set_|reset_)[\w.]+\("
    r"|\bpto\.(t(?!assign|reshape)\w+|\w+_flag\w*|barrier\w*|sync[\w.]*|\w+_event)\b(?!<\w*[?x])\s*[(\[<%#i]",
    re.MULTILINE,
)
"""Code that would issue an instruction."""


class Cautions:
    def __init__(self, trials: Trials, sources: Sources, added: Change, pruned: Sequence[Item]) -> None:
        self._trials, self._sources, self._added, self._pruned = trials, sources, added, pruned
        self._unrun, self._trips = cache(self._never_run), cache(self._most_trips)

    def about(self, item: Item) -> Iterator[str]:
        own = list(dict.fromkeys(map(self._sources.at, item.sources)))
        own += (gap.statement for gap, _ in item.change.inserted)
        unrun = [x for function in dict.fromkeys(x.function for x in own) for x in self._unrun(function)]
        if unrun := [x for x in unrun if x.children or x.conditions == own[0].conditions]:
            yield f"{_named(sorted(unrun, key=lambda x: abs(x.first - own[0].first)), 'and')} never ran."
        if not all(x.code for x in own if not x.children):
            yield "the source could not be read, so each line is taken to be one statement that does nothing else."
        if any(call.is_between_cores for _, call in item.change.inserted):
            yield "every core that takes part must run its line equally often, on any path, or the kernel hangs."
            if self._trials.language in ("cpp", "assembly"):
                yield "the kernel must have set the address for signals between cores, as set_ffts_base_addr does."
        elif any(gap.statement.parent is not x.parent for gap, _ in item.change.inserted for x in item.mended):
            yield "the flag must be set as often as it is awaited, on any path."
        if item.kind in ("remove", "narrow"):
            loops = dict.fromkeys(x for statement in own for x in statement.outwards() if x.is_loop and x.children)
            for loop in (x for x in loops if self._trips(x) <= FEW_TRIPS):
                yield f"{_named([loop])} never made more than {counted(self._trips(loop), 'trip')}."
            if blocks := self._relied_on.get(item.change):
                yield f"it is needed by a launch that skips {_named(blocks)}, as a loop of zero trips would."
            yield from self._about_the_toolchain(item)

    def _about_the_toolchain(self, item: Item) -> Iterator[str]:
        programs = [x for x in self._trials.wholes if item.change.deleted[0] in x.issued]
        if any(x.trace.is_synchronised_by_toolchain and x.unplaced for x in programs):
            yield "this assumes that the assembler inserts synchronisation, as it does with --enable-insert-sync."
        if any(is_ordered_by_hand(x.trace) and x.unplaced for x in programs):
            yield "this assumes that the assembler gives each tile bytes of its own."
        if not item.change.deleted[0].outermost_loop and all(_only_ends(x, item.change) for x in programs):
            yield "it follows the last instruction. Keep it if the same launch runs further code after this kernel."

    def _never_run(self, function: Statement) -> list[Statement]:
        """The outermost loops, branches and statements that would issue instructions, and have not."""
        found, pending = [], list(function.children)
        while pending:
            block = pending.pop()
            if block.function_name:
                continue
            has_run = any(x in self._trials.issued for x in block.walk())
            if has_run or (block.children and not (block.is_loop or block.is_branch)):
                pending += block.children
            elif any(_ISSUES.search(x.code) or x in self._idle_calls for x in block.walk()):
                found += [block] * (not _is_chosen_by_compiler(block))
        return found

    @cached_property
    def _idle_calls(self) -> set[Statement]:
        """Of the functions that would issue instructions, and never have."""
        functions = (x for x in self._sources.functions() if not any(y in self._trials.issued for y in x.walk()))
        idle = [x for x in functions if any(_ISSUES.search(y.code) for y in x.walk() if y is not x)]
        busy = {statement.function.function_name for statement in self._trials.issued}
        return {
            call for function in idle if function.function_name not in busy for call in self._sources.calls_of(function)
        }

    def _most_trips(self, loop: Statement) -> int:
        """A trip begins wherever the trace goes back to an earlier statement of the loop, or to a simple one again."""
        most = 0
        for program in (x for x in self._trials.wholes if len(x.runs(loop).firsts)):
            rank = np.argsort(program.by_core)
            starts = [rank[program.runs(child).firsts] for child in loop.children if not child.function_name]
            order = np.argsort(places := np.concatenate(starts))
            children = np.repeat(np.arange(len(starts)), list(map(len, starts)))[order]
            runs = np.searchsorted(rank[program.runs(loop).firsts], places[order], "right")
            goes_back = (np.diff(children) <= 0) & (np.diff(runs) == 0)
            if len(set(children.tolist())) == 1 and any(x.is_loop for x in loop.children):
                return FEW_TRIPS + 1  # its trips cannot be told from those of the loop inside it
            most = max(most, 1 + int(np.bincount(runs[1:][goes_back], minlength=1).max()))
        return most

    @cached_property
    def _relied_on(self) -> dict[Change, list[Statement]]:
        """For each change, the loops and branches without which it would leave a race."""
        found: dict[Change, list[Statement]] = {}
        for program in self._trials.programs(is_whole=False):
            kept = (x for x, rows in program.issued.items() if any(row.op.cost_class == "sync" for row in rows))
            around = dict.fromkeys(block for statement in kept for block in statement.outwards())
            for block in (x for x in around if (x.is_loop or x.is_branch) and _can_be_skipped(x)):
                for change in () if self._trials.are_used_up else self._needing(program, block):
                    found[change] = list(dict.fromkeys([*found.get(change, ()), block]))
        return found

    def _needing(self, program: Program, block: Statement) -> set[Change]:
        inside = set(block.walk())
        if not (changes := [x.change for x in self._pruned if not inside.issuperset(x.change.deleted)]):
            return set()
        skipped = together([self._added, Change(tuple(inside))])
        trace, origins = program.amended(skipped)
        if trace.first_error or len(trace.unpaired) > len(program.trace.unpaired):
            return set()  # no launch skips just that
        self._trials.spend(program, 2)
        needs, (trace, origins) = Needs(trace, program.effects, origins), program.amended(together([skipped, *changes]))
        spans = np.array([sorted(need[:2]) for need in needs.unmet(trace, origins)] * (not trace.first_error), np.int64)

        def lies_within(change: Change) -> bool:
            counts = np.cumsum(program.among(set(change.deleted) - inside))
            return bool((counts[spans[:, 1]] > counts[spans[:, 0]]).any())

        return set(filter(lies_within, changes)) if len(spans) else set()


def _arms(block: Statement) -> list[Statement]:
    return block.parent.children if block.is_arm and block.parent else [block]


def _is_chosen_by_compiler(block: Statement) -> bool:
    tests = [arm.code for arm in _arms(block) if re.search(r"\bif\b", arm.code)]
    return bool(tests) and all("constexpr" in code for code in tests)


def _can_be_skipped(block: Statement) -> bool:
    """No launch skips all the arms of a branch that ends with a plain else."""
    return not re.fullmatch(r"\s*else\s*[:{]", _arms(block)[-1].code) and not _is_chosen_by_compiler(block)


def _only_ends(program: Program, change: Change) -> bool:
    """Whether it is a full barrier behind all the work of its core."""
    events = np.flatnonzero(program.among(change.deleted))
    if any(program.table.rows[row].pipe is not Pipe.ALL for row in set(program.rows[events].tolist())):
        return False
    is_work = program.where(lambda row: row.op.cost_class != "sync" or row.op is SIGNAL)
    np.maximum.at(lasts := np.zeros(program.trace.cores, np.int64), program.cores[is_work], np.flatnonzero(is_work))
    return bool((events > lasts[program.cores[events]]).all())


def _named(blocks: Sequence[Statement], conjunction: str = "or") -> str:
    chosen = sorted(blocks[:_MOST_NAMED], key=lambda block: block.first)
    names = [f"{'the loop at ' if x.is_loop else 'the branch at ' * x.is_branch}line {x.first}" for x in chosen]
    return listing(names + [f"{len(blocks) - _MOST_NAMED} more"] * (len(blocks) > _MOST_NAMED), conjunction)
