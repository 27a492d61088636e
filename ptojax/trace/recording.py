"""All that is recorded of a launch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Self, TypeAlias

from ptojax.errors import Finding, SourceLine
from ptojax.isa.operands import Window
from ptojax.targets import Target
from ptojax.trace.cores import CoreId, CoreKind
from ptojax.trace.edges import Edges
from ptojax.trace.pairing import Unpaired
from ptojax.trace.table import Instrs

Language: TypeAlias = Literal["python", "pypto", "assembly", "cpp"]


@dataclass(frozen=True, repr=False)
class Recording:
    name: str
    target: Target
    core_ids: tuple[CoreId, ...]
    instrs: Instrs
    """In an order that can run."""
    edges: Edges
    findings: tuple[Finding, ...]
    unpaired: tuple[Unpaired, ...]
    parameters: Mapping[str, Window | float] = field(default_factory=dict)
    tile_names: Mapping[str, str] = field(default_factory=dict)
    """By the name in a `TileRef`, the one in the user's source, if it has one."""
    flushes_subnormals: bool = False
    is_synchronised_by_toolchain: bool = False
    """The program leaves it to the assembler to order each core's pipes, placed tiles or not."""
    nesting: Mapping[SourceLine, tuple[int, ...]] = field(default_factory=dict)
    """In such a program, the loops and branches around each line, from the outermost. Each has a number."""
    is_assembled: bool = False
    """The program is assembly, so the assembler stands between it and the chip."""
    core_kind: CoreKind | None = None
    """That of every core, where the launch is not mixed. None has the pipes of both kinds."""
    excuses_placing: bool = False
    """A tile may end outside its memory, if nothing there is touched."""
    language: Language = "python"

    @property
    def cores(self) -> int:
        return len(self.core_ids)

    @property
    def blocks(self) -> int:
        return self.core_ids[-1].block + 1

    @property
    def title(self) -> str:
        return f"{self.name} on {self.target}" + (f", {self.cores} cores" if self.cores > 1 else "")

    @property
    def first_error(self) -> Finding | None:
        """The first finding that keeps it from running."""
        return next((finding for finding in self.findings if finding._stops_run), None)

    def runnable(self) -> Self:
        """Itself, unless it has such a finding, which is then raised."""
        if error := self.first_error:
            raise error._as_error()
        return self
