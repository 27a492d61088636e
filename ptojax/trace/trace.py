"""A recorded launch."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ptojax.errors import Finding
from ptojax.isa.operands import Window
from ptojax.targets import Target
from ptojax.trace.cores import CoreId, CoreKind
from ptojax.trace.instr import Instr, Signals
from ptojax.trace.printing import assembly


@dataclass(frozen=True, repr=False)
class Trace:
    """The instructions of one launch, in an order that can run. Only `assembly` and `str()` are public."""

    name: str
    target: Target
    core_ids: tuple[CoreId, ...]
    instrs: tuple[Instr, ...]
    findings: tuple[Finding, ...]
    parameters: Mapping[str, Window | float] = field(default_factory=dict)
    flushes_subnormals: bool = False
    is_synchronised_by_toolchain: bool = False
    """The program leaves it to the assembler to order each core's pipes, placed tiles or not."""
    core_kind: CoreKind | None = None
    """That of every core, where the launch is not mixed. None has the pipes of both kinds."""
    unissued: tuple[Instr, ...] = ()
    signals: Mapping[int | None, Signals] = field(default_factory=dict)

    def program(self) -> Iterator[Instr]:
        """Every recorded instruction, in the order in which the program gave them, even if a deadlock held it back."""
        uses, parts = {}, []
        for instr in (*self.instrs, *self.unissued):
            parts.append(instr)
            if instr.event is not None:
                uses[instr.event], parts = parts, []
        return (instr for event in sorted(uses) for instr in uses[event])

    @property
    def cores(self) -> int:
        return len(self.core_ids)

    def assembly(self, form: str = "dps") -> str:
        """As text, in the form "dps" (level 2), "ssa" (level 1) or "sync". `ptojax.parse` reads each of them."""
        return assembly(self, form)

    def __str__(self) -> str:
        return self.assembly()

    def __repr__(self) -> str:
        return f"<Trace of {self.title}: {len(self.instrs)} instructions>"

    @property
    def title(self) -> str:
        return f"{self.name} on {self.target}" + (f", {self.cores} cores" if self.cores > 1 else "")

    @property
    def first_error(self) -> Finding | None:
        """The first finding that keeps it from running."""
        return next((finding for finding in self.findings if finding._stops_run), None)
