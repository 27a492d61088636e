"""Decides which programs repay their compiling. A wrong guess costs time, but never changes a result.

The times are rough, in seconds of one processor core.
"""

from collections import Counter
from collections.abc import Iterable, Mapping

from ptojax.engine.step.actions import Function, code_slot
from ptojax.engine.step.fusion import Family
from ptojax.engine.step.programs import Program

_COMPILING_A_PROGRAM, _COMPILING_A_FUNCTION, _COMPILING_A_REGISTER_INSTRUCTION = 0.02, 0.08, 0.015
_A_CALL, _A_COPY, _A_REGISTER_INSTRUCTION = 110e-6, 20e-6, 0.1e-6
_TRUST = 0.8
"""Compiling a function alone would also have served later launches."""
_MEMORY = 0.25
"""So much of what a program would have saved counts towards compiling it when it comes up again."""


def worth_fusing(programs: Mapping[Family, Program], lone: Iterable[Function]) -> list[Family]:
    """`lone` are the functions that run alone in any case.

    A program saves time on each visit. It also spares compiling its functions alone, if nothing else needs that.
    """
    chosen, alone = dict(programs), set(lone)
    while True:
        users = Counter(function for family in chosen for function in set(family.body.functions) - alone)
        refused = [family for family, program in chosen.items() if not _repays(family, program, users)]
        if not refused:
            break
        for family in refused:
            alone.update(chosen.pop(family).body.functions)
    for family, program in programs.items():
        if family in chosen:
            for function in family.body.functions:
                code_slot(function).was_fused = True
        else:
            code_slot(program).missed_saving += _saving(family, program)
    return [*chosen]


def _repays(family: Family, program: Program, users: Counter[Function]) -> bool:
    if (slot := code_slot(program)).code:
        return True
    # A function that keeps coming up in new bodies is better compiled alone, once.
    new = (x for x in set(program.body.functions) if users[x] and not (code_slot(x).code or code_slot(x).was_fused))
    spared = sum(_compiling([function]) / users[function] for function in new)
    return _saving(family, program) + _MEMORY * slot.missed_saving + _TRUST * spared > _compiling(
        program.body.functions
    )


def _compiling(functions: Iterable[Function]) -> float:
    each = (_COMPILING_A_FUNCTION + _COMPILING_A_REGISTER_INSTRUCTION * x.register_instructions for x in functions)
    return _COMPILING_A_PROGRAM + sum(each)


def _saving(family: Family, program: Program) -> float:
    site, calls = family.sites[0], len(family.body.functions)
    copies = len(site.block.steps) + calls - len(program.inputs) - len(site.writes)
    registers = 0 if None in program.sizes else site.block.register_work
    chained = sum(family.successions[pair] for pair in family.chained) * (1 - 1 / program.most_trips)
    each = (calls - 1) * _A_CALL + max(copies, 0) * _A_COPY + registers * _A_REGISTER_INSTRUCTION
    return family.visits * each + chained * _A_CALL
