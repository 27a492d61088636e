"""Makes this process a host with a device, as the flags in `ptojax.flags` ask, and reports on its launches."""

import gc
import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax

from ptojax.cli.common import table_text
from ptojax.cli.compilation_cache import keep_compiled_code
from ptojax.cli.native import native_device
from ptojax.cli.watches import finish_watch, watch_of
from ptojax.errors import PtoError
from ptojax.files import require_writable, write_atomically
from ptojax.launch.defaults import DEFAULTS
from ptojax.launch.watching import Watch
from ptojax.review import costs
from ptojax.review.review import Review
from ptojax.shim import install_pypto

OUTPUTS = "json", "perfetto", "watch-out"
CURRENT: ContextVar["Host | None"] = ContextVar("host", default=None)


@dataclass
class Host:
    flags: Mapping[str, Any]
    review: Review
    watch: Watch | None
    failures: list[BaseException] = field(default_factory=list)
    """What has gone wrong in native code's requests, where nothing can be raised."""
    is_relieved: bool = False
    """Another has taken over its flags, and reports in its place."""

    @property
    def has_errors(self) -> bool:
        """Those in a test are that test's business."""
        findings = self.review.tallies.findings
        return bool(self.failures or (findings and findings.has_errors_outside_tests))

    def summary(self) -> Iterator[str]:
        findings, prices = self.review.tallies
        yield from findings.lines() if findings else ()
        if prices and (rows := list(prices.rows())):
            yield table_text(costs.HEADINGS, rows, costs.TEXT_COLUMNS)
        yield from prices.remarks() if prices else ()
        yield from self.review.adviser.lines() if self.review.adviser else ()

    def save(self) -> list[str]:
        """Gives what there is to say about the watch."""
        tallies, files = self.review.tallies, dict[Path, bytes]()
        if "json" in self.flags:
            advice = {"advice": self.review.adviser.as_json()} if self.review.adviser else {}
            files[Path(self.flags["json"])] = json.dumps(tallies.as_json() | advice).encode()
        if tallies.costs and "perfetto" in self.flags:
            files[Path(self.flags["perfetto"])] = json.dumps(tallies.costs.perfetto()).encode()
        write_atomically(files)
        return finish_watch(self.watch, self.flags)


def anchored(flags: Mapping[str, Any]) -> dict[str, Any]:
    """With paths that still hold once a script has changed its folder."""
    paths = {name: str(Path(flags[name]).absolute()) for name in OUTPUTS if name in flags}
    if "chip" in flags and Path(flags["chip"]).is_file():
        paths["chip"] = str(Path(flags["chip"]).absolute())
    watches = {"watch": [str(Path(line).absolute()) for line in flags["watch"]]} if "watch" in flags else {}
    return {**flags, **paths, **watches}


@contextmanager
def hosting(flags: Mapping[str, Any], inputs: list[str]) -> Iterator[Host]:
    """No output may replace one of the `inputs`."""
    checks, draws, advises = "check" in flags, "perfetto" in flags, "advise" in flags
    if "json" in flags and not (checks or draws or advises or "cost" in flags):
        raise PtoError("there is nothing to save as JSON; ask for a check, for costs or for advice too")
    watched = [line.rpartition(":")[0] for line in flags.get("watch", ())]
    require_writable([Path(flags[x]) for x in OUTPUTS if x in flags], [*inputs, *watched, flags.get("chip", "")])
    host = Host(flags, Review(checks, draws or "cost" in flags, draws, advises), watch_of(flags))
    with ExitStack() as stack:
        stack.callback(vars(DEFAULTS).update, vars(DEFAULTS).copy())
        stack.callback(CURRENT.reset, CURRENT.set(host))
        gc.set_threshold(100_000)  # importing torch makes many lasting objects, which it would scan again and again
        jax.config.update("jax_cpu_enable_async_dispatch", False)  # the step engine waits for every call anyway
        keep_compiled_code()
        install_pypto(flags.get("target"), chip=flags.get("chip"))
        DEFAULTS.is_set_by_command = True
        is_reviewed = any(host.review.tallies) or advises or host.watch is not None
        DEFAULTS.inspect = host.review.inspect if is_reviewed else None
        DEFAULTS.unwritten, DEFAULTS.allows_overread = flags.get("unwritten", "poison"), "allow-overread" in flags
        DEFAULTS.watches = (host.watch,) if host.watch is not None else ()
        stack.enter_context(native_device(DEFAULTS.target, host.failures))
        yield host
