"""A user's sweep, made ready for one run: its variants, which of them are skipped, and what they share."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from typing import Any

from ptojax.errors import PtoError, listing
from ptojax.launch.kernel import Kernel
from ptojax.launch.launch import Options
from ptojax.sweep.base.faults import CaseError
from ptojax.sweep.base.origins import Origin, origin_in, users_code
from ptojax.sweep.base.subject import RunConfig, Subject, setting_text
from ptojax.sweep.declaring.declaration import Declaration
from ptojax.sweep.declaring.interop import names_taken, parameters_from
from ptojax.sweep.declaring.variant import UserVariant
from ptojax.targets import Target

_KEPT = 64
"""So many variants are kept with their compiled code, and so many kernels and references that they share."""


class UserSubject(Subject):
    def __init__(self, sweep: Declaration, origin: Origin | None = None, targets: Sequence[Target] = ()) -> None:
        self.origin = origin or origin_in(sweep._module, lambda value: value is sweep)
        self.name = sweep._name or (self.origin.name if self.origin else setting_text(sweep._kernel))
        self.sweep, self.axes, self.cases = sweep, sweep._axes, sweep._cases
        self.chosen_targets, self.comparison, self.is_checked = targets, sweep._comparison, sweep._is_checked
        self.texts = {axis: _told_apart(list(map(setting_text, values))) for axis, values in self.axes.items()}
        self._variant = lru_cache(maxsize=_KEPT)(lambda number: UserVariant(self, number))
        self._slot = lru_cache(maxsize=_KEPT)(lambda key: list[Any]())

    def refuse_if_vacuous(self) -> None:
        if not self.variants:
            raise PtoError(f"sweep {self.name} skips every combination on {listing(self.targets, 'and')}")
        if not (variant := self.example):
            return
        sweep = self.sweep
        functions = (x for x in (sweep._kernel, sweep._arguments, sweep._reference) if callable(x))
        taken = {name for x in functions if not isinstance(x, Kernel) for name in names_taken(x, self.axes)}
        taken |= {name for kernel in variant.kernels for name in variant.taken_by(kernel)}
        if unused := [axis for axis in self.axes if axis not in taken]:
            fault = f"no kernel or function has a parameter for the axis {listing(unused)}"
            raise PtoError(f"in sweep {self.name}, {fault}")
        if isinstance(sweep._reference, Target) and self.configs == [RunConfig(sweep._reference, False)]:
            raise PtoError(f"sweep {self.name} would compare its kernel on {sweep._reference} with itself")

    def variant(self, number: int) -> UserVariant:
        return self._variant(number)

    @cached_property
    def example(self) -> UserVariant | None:
        """The first variant that can be made."""
        for number in self._order:
            with suppress(PtoError):
                return self.variant(number)
        return None

    @cached_property
    def configs(self) -> list[RunConfig]:  # type: ignore[override]
        return self.configs_of(self.example.kernel if self.example else self._kernel_if_any(0))

    def configs_of(self, kernel: Kernel | None) -> list[RunConfig]:
        own = kernel._options if kernel else Options()
        forms = (False, True) if self.sweep._lowered else (own.lowered,)
        return [
            RunConfig(x, form) for x in self.chosen_targets or self.sweep._targets or [own.target] for form in forms
        ]

    @cached_property
    def skipped(self) -> dict[int, list[Target | None]]:
        if not (skip := self.sweep._skip):
            return {}
        taken = parameters_from("skip", skip, dict.fromkeys([*self.axes, "target"]))
        takes_target, found = "target" in taken and "target" not in self.axes, dict[int, list[Target | None]]()
        for number in range(self.combinations):
            for target in self._targets_at(number) if takes_target else [None]:
                offered = {"target": target and target.name} | self.values(number)
                with self.blaming(number):
                    if skip(**{name: offered[name] for name in taken}):
                        found.setdefault(number, []).append(target)
        return found

    def is_left_out(self, number: int) -> bool:
        return number in self.skipped and self.skipped[number] in ([None], self._targets_at(number))

    def values(self, number: int) -> dict[str, Any]:
        return {axis: self.axes[axis][position] for axis, position in self.positions(number).items()}

    def kernel_at(self, number: int) -> Kernel:
        if isinstance(given := self.sweep._kernel, Kernel):
            return given
        taken = parameters_from(
            "the function for the kernel (a kernel needs @ptojax.kernel)", given, self.values(number)
        )
        positions = self.positions(number)
        made = self.made(("kernel", *(positions[axis] for axis in taken)), lambda: given(**taken))
        if not isinstance(made, Kernel):
            raise PtoError(f"the function for the kernel must return a Kernel, not {made!r}")
        return made

    def arguments_at(self, number: int) -> Mapping[str, Any]:
        if isinstance(given := self.sweep._arguments, Mapping):
            return given
        made = given(**parameters_from("the function for the arguments", given, self.values(number)))
        if not isinstance(made, Mapping):
            raise PtoError(f"the function for the arguments must return a dict, not {made!r}")
        return made

    def made(self, key: Hashable, make: Callable[[], Any]) -> Any:
        """One for all the variants that have this key, for as long as it is among those last asked for."""
        slot = self._slot(key)
        if not slot:
            slot.append(make())
        return slot[0]

    def has_own_tensors(self, variant: UserVariant) -> bool:
        """Whether no other variant's have the same shapes and types."""
        return self._tensors[variant.tensors] <= 1

    @contextmanager
    def blaming(self, number: int, case: int | None = None) -> Iterator[None]:
        try:
            with users_code():
                yield
        except CaseError:
            raise
        except PtoError as error:
            blamed = CaseError(f"{error._message} {self.whereabouts(number, case)}", *error._sources)
            blamed.bare, blamed.case = error, case
            raise blamed from error.__cause__

    def _targets_at(self, number: int) -> list[Target]:
        kernel = None if self.chosen_targets or self.sweep._targets else self._kernel_if_any(number)
        return list(dict.fromkeys(config.target for config in self.configs_of(kernel)))

    def _kernel_if_any(self, number: int) -> Kernel | None:
        with suppress(PtoError), users_code():
            return self.kernel_at(number)
        return None

    @cached_property
    def _tensors(self) -> Counter[Hashable]:
        found = Counter[Hashable]()
        for number in self._order:
            with suppress(PtoError):
                found[UserVariant(self, number).tensors] += 1
        return found


def _told_apart(texts: list[str]) -> list[str]:
    repeats = Counter(texts)
    return [text if repeats[text] == 1 else f"{text} #{position}" for position, text in enumerate(texts, 1)]
