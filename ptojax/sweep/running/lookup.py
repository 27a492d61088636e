"""Finds sweeps again from where they are defined."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ptojax.errors import PtoError
from ptojax.sweep.base.origins import Origin, named_values, run_file
from ptojax.sweep.base.subject import Subject
from ptojax.sweep.builtin.instructions import current_name, instruction_sweeps
from ptojax.sweep.builtin.relu import RELU_SWEEPS
from ptojax.sweep.builtin.subject import BuiltInSubject
from ptojax.sweep.builtin.suite import SWEEPS
from ptojax.sweep.declaring.declaration import Declaration
from ptojax.sweep.declaring.subject import UserSubject
from ptojax.targets import Target

BUILT_IN = SWEEPS | {sweep.name: sweep for sweep in RELU_SWEEPS}


def sweeps_in(file: str, module: Mapping[str, Any], targets: Sequence[Target] = ()) -> list[UserSubject]:
    """Each once, under the first name that it has."""
    found: dict[Declaration, UserSubject] = {}
    for name, value in named_values(module):
        if isinstance(value, Declaration) and value not in found:
            found[value] = UserSubject(value, Origin(file, name), targets)
    return list(found.values())


def subject_at(origin: Origin, targets: Sequence[Target] = ()) -> Subject:
    """Without `targets`, the sweep keeps its own."""
    found: list[Subject]
    if origin.file is not None:
        found = [x for x in sweeps_in(origin.file, run_file(Path(origin.file)), targets) if x.origin == origin]
    elif sweep := BUILT_IN.get(origin.name):
        found = [BuiltInSubject(sweep, targets)]
    else:
        sweeps = instruction_sweeps(origin.name, next(iter(targets), None))
        found = [BuiltInSubject(x, targets) for x in sweeps if x.name == current_name(origin.name)]
    if not found:
        raise PtoError(f"{origin.file or 'ptojax'} has no sweep {origin.name!r}")
    return found[0]
