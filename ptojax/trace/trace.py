"""A recorded launch."""

from dataclasses import dataclass

from ptojax.errors import Finding
from ptojax.targets import Target
from ptojax.trace.instr import Instr
from ptojax.trace.printer import assembly
from ptojax.trace.units import Unit


@dataclass(frozen=True, repr=False)
class Trace:
    """The instructions of one launch, in an order that can run. `str()` gives assembly; the rest is private."""

    name: str
    target: Target
    units: tuple[Unit, ...]
    instrs: tuple[Instr, ...]
    findings: tuple[Finding, ...]
    is_synchronised_by_toolchain: bool = False
    """The program leaves it to the assembler to order each core's pipes, placed tiles or not."""

    @property
    def cores(self) -> int:
        return len(self.units)

    def __str__(self) -> str:
        notes = [f"// {str(finding).splitlines()[0]}" for finding in self.findings]
        return "\n".join([f"// {self._title}", *notes, *assembly(self.instrs, self.cores)])

    def __repr__(self) -> str:
        return f"<Trace of {self._title}: {len(self.instrs)} instructions>"

    @property
    def _title(self) -> str:
        return f"{self.name} on {self.target}" + (f", {self.cores} cores" if self.cores > 1 else "")

    @property
    def first_error(self) -> Finding | None:
        return next((finding for finding in self.findings if finding.severity == "error"), None)
