"""A recorded launch, as users see it."""

from ptojax.trace.printing import assembly
from ptojax.trace.recording import Recording


class Trace(Recording):
    """The instructions of one launch, in an order that can run. Only `assembly` and `str()` are public."""

    def assembly(self, form: str = "dps") -> str:
        """As text, in the form "dps" (level 2), "ssa" (level 1) or "sync". `ptojax.parse` reads each of them."""
        return assembly(self, form)

    def __str__(self) -> str:
        return self.assembly()

    def __repr__(self) -> str:
        return f"<Trace of {self.title}: {len(self.instrs)} instructions>"
