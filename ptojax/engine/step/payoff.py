"""Decides which programs repay their compiling, and whether threads help. A wrong guess costs only time.

The times are rough, in seconds of one processor core.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping

from ptojax.engine.step.actions import Function
from ptojax.engine.step.code_slots import code_slot
from ptojax.engine.step.fusion import Family
from ptojax.engine.step.programs import Program
from ptojax.engine.step.schedule import Site

_COMPILING_A_PROGRAM, _COMPILING_A_FUNCTION, _COMPILING_A_REGISTER_INSTRUCTION = 0.02, 0.08, 0.015
_A_CALL, _A_COPY, _A_PORT, _A_REGISTER_INSTRUCTION = 110e-6, 20e-6, 4e-6, 0.1e-6
_TRUST = 0.8
"""Compiling a function alone would also have served later launches."""
_LEAST_ARITHMETIC, _MOST_OVERHEAD = 0.1, 4
"""Threads help from so many seconds of arithmetic on, if calls and copies take at most so many times as long."""


def worth_fusing(programs: Mapping[Family, Program], lone: Iterable[Function]) -> list[Family]:
    """`lone` are the functions that run alone in any case.

    A program saves time on each visit. It also spares compiling its functions alone, if nothing else needs that.
    What it would have saved in earlier launches counts too.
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
    return _saving(family, program) + slot.missed_saving + _TRUST * spared > _compiling(program.body.functions)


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


def worth_threads(sites: Iterable[Site], fused: Mapping[Family, Program], part_left: float) -> bool:
    """Only arithmetic runs at once. In a launch that mostly copies, threads get in each other's way."""
    programs = {site: program for family, program in fused.items() for site in family.sites}
    arithmetic = overhead = 0.0
    keys: list[Hashable]
    for site in sites:
        if program := programs.get(site):
            keys, copying, trips = [program], _A_PORT * (len(program.inputs) + len(site.writes)), program.most_trips
        else:
            actions = [site.steps[step].action for step in site.block.steps]
            keys, copying, trips = [x.function for x in actions if x.function], _A_COPY * len(actions), 1
        arithmetic += site.visits * sum(max(code_slot(key).seconds - _A_CALL / trips, 0) for key in keys)
        overhead += site.visits * (len(keys) * _A_CALL / trips + copying)
    return arithmetic * part_left > _LEAST_ARITHMETIC and overhead < _MOST_OVERHEAD * arithmetic
