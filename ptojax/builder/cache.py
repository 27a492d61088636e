"""The vendor's `dcci`. It changes no value here, but `check` follows what each core's cache holds."""

from ptojax.builder.core import CoreBuilder
from ptojax.isa.operands import Window
from ptojax.isa.regions import GLOBAL
from ptojax.isa.tile.scalars import FLUSH_CACHE
from ptojax.targets import CACHE_LINE_BYTES


def flush(builder: CoreBuilder, at: Window | None, waits: tuple[int, ...] = ()) -> tuple[int, ...]:
    """The line in which a window starts or, with None, all lines. Only the lines of global tensors are followed."""
    line = at and Window(at.memory, at.start - at.start % CACHE_LINE_BYTES, at.dtype, (1, 1), (at.dtype.size,) * 2)
    if line and (line.memory.space != GLOBAL or line.overrun):
        return waits
    return builder.issue(FLUSH_CACHE, FLUSH_CACHE.pack(line), waits)
