"""`torch_npu.profiler`. Nothing is measured: it reports what the cost model estimates for each launch, and says so."""

import csv
import json
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

from ptojax.cost import price
from ptojax.cost.perfetto import slice_event
from ptojax.errors import PtoError
from ptojax.frontends.pypto.declarations import Unsupported
from ptojax.isa.record import Pipe
from ptojax.launch.defaults import DEFAULTS
from ptojax.numerics.host import integer_between
from ptojax.trace.blame import calling_line
from ptojax.trace.table import Table
from ptojax.trace.trace import Trace

ProfilerAction = Enum("ProfilerAction", "NONE WARMUP RECORD RECORD_AND_SAVE", start=0)
ProfilerActivity = Enum("ProfilerActivity", "CPU NPU")
ProfilerLevel = Enum("ProfilerLevel", "Level0 Level1 Level2 Level_none")
ExportType = Enum("ExportType", "Text Db")
AiCMetrics = Enum(
    "AiCMetrics",
    "AiCoreNone PipeUtilization ArithmeticUtilization Memory MemoryL0 MemoryUB ResourceConflictRatio L2Cache",
)
_NOTICE = "ptojax measures nothing: this profile holds its cost model's estimates of the kernels, and no other events"
_RECORDING = ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE
_PIPES = [pipe.name for pipe in Pipe if pipe is not Pipe.ALL]
_COLUMNS = "Step Id", "Name", "Block Dim", "Duration(us)", "Basis", *(f"Estimated {x} busy share" for x in _PIPES)


class _Estimated(NamedTuple):
    name: str
    blocks: int
    time_us: float | None
    basis: str
    pipes: dict[str, float]


@dataclass(frozen=True)
class schedule:
    """After `skip_first` steps, each cycle waits, warms up and records. With `repeat=0`, the cycles never end."""

    wait: int
    active: int
    warmup: int = 0
    repeat: int = 0
    skip_first: int = 0

    def __post_init__(self) -> None:
        for name, steps in vars(self).items():
            integer_between(f"a schedule's {name}", steps, int(name == "active"), 2**63)

    def __call__(self, step: int) -> ProfilerAction:
        cycle, place = divmod(step - self.skip_first, length := self.wait + self.warmup + self.active)
        if cycle < 0 or 0 < self.repeat <= cycle or place < self.wait:
            return ProfilerAction.NONE
        return ProfilerAction.WARMUP if place < self.wait + self.warmup else _RECORDING[place == length - 1]


class ExperimentalConfig:
    """It chooses a chip's counters and the formats of their files, so it has no effect here."""

    def __init__(self, *settings: Any, **named_settings: Any) -> None:
        pass


class profile:
    """Estimates the launches of the steps that `schedule` records. The options for the host's events have no effect."""

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[[Any], Any] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        experimental_config: Any = None,
    ) -> None:
        self._sees_launches = ProfilerActivity.NPU in (activities or ProfilerActivity)
        self._schedule, self._on_trace_ready = schedule or (lambda step: ProfilerAction.RECORD), on_trace_ready
        self._launches: list[tuple[int, _Estimated]] = []
        """Those of the latest cycle, each with its step."""
        self._known = WeakKeyDictionary[Table, tuple[Any, _Estimated]]()
        self.step_num, self.current_action = 0, ProfilerAction.NONE

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __getattr__(self, name: str) -> Any:
        return getattr(Unsupported("torch_npu.profiler.profile"), name)

    def start(self) -> None:
        if DEFAULTS.profile:
            raise PtoError("a profiler is running already", calling_line())
        warnings.warn_explicit(_NOTICE, RuntimeWarning, *calling_line()[:2])
        DEFAULTS.profile = self._note
        self._change_to(self._schedule(self.step_num))

    def step(self) -> None:
        if DEFAULTS.profile == self._note:
            self._change_to(self._schedule(self.step_num + 1))
            self.step_num += 1

    def stop(self) -> None:
        if DEFAULTS.profile == self._note:
            DEFAULTS.profile = None
            self._change_to(ProfilerAction.NONE)

    def export_chrome_trace(self, output_path: Any) -> None:
        """The launches lie end to end, as the host's time between them is not known."""
        events, start = [{"ph": "M", "name": "process_name", "pid": 0, "args": {"name": "ptojax's estimates"}}], 0.0
        for step, launch in self._launches:
            events.append(slice_event(launch.name, start, launch.time_us or 0.0, 0, 0, step=step, basis=launch.basis))
            start += launch.time_us or 0.0
        Path(output_path).write_text(json.dumps({"traceEvents": events, "otherData": {"notice": _NOTICE}}), "utf-8")

    def _export_table(self, path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="") as file:
            rows = (
                [step, *launch[:-1], *(launch.pipes.get(pipe) for pipe in _PIPES)] for step, launch in self._launches
            )
            csv.writer(file).writerows([_COLUMNS, *rows])

    def _change_to(self, action: ProfilerAction) -> None:
        goes_on = self.current_action is ProfilerAction.RECORD and action in _RECORDING
        was_recording, self.current_action = self.current_action in _RECORDING, action
        if was_recording and not goes_on and self._on_trace_ready:
            self._on_trace_ready(self)
        if action in _RECORDING and not goes_on:
            self._launches = []

    def _note(self, trace: Trace) -> None:
        if self._sees_launches and self.current_action in _RECORDING:
            if (table := trace.instrs.table) not in self._known or self._known[table][0] is not DEFAULTS.chip:
                self._known[table] = DEFAULTS.chip, _estimated(trace)
            self._launches.append((self.step_num, self._known[table][1]))


def _estimated(trace: Trace) -> _Estimated:
    try:
        estimate = price(trace, DEFAULTS.chip_for(trace.target))
    except PtoError as error:
        return _Estimated(trace.name, trace.blocks, None, f"no estimate: {error._message}", {})
    low, high = estimate.range_us
    basis = f"estimated by ptojax for the {estimate.chip.name}, not measured; likely {low:.3f} to {high:.3f} us"
    pipes = {name: round(float(share), 3) for name, share in estimate.pipes.items()}
    return _Estimated(trace.name, trace.blocks, round(float(estimate.time_us), 3), basis, pipes)


def tensorboard_trace_handler(
    dir_name: Any = None, worker_name: str | None = None, analyse_flag: bool = True, async_mode: bool = False
) -> Callable[[profile], None]:
    """Writes each cycle to a new folder. There is no raw data to analyse later, so the last two have no effect."""

    def write(profiler: profile) -> None:
        folders = (Path(dir_name or ".", f"{worker_name or 'ptojax'}_estimate_{number}") for number in count(1))
        (folder := next(x for x in folders if not x.exists())).mkdir(parents=True)
        profiler._export_table(folder / "kernel_details.csv")
        profiler.export_chrome_trace(folder / "trace_view.json")

    return write


_NAMED: tuple[Any, ...] = (AiCMetrics, ExportType, ProfilerAction, ProfilerActivity, ProfilerLevel)
MEMBERS = {x.__name__: x for x in (*_NAMED, profile, schedule, tensorboard_trace_handler)} | {
    "_ExperimentalConfig": ExperimentalConfig  # public for all its underscore: the vendor's tutorial has users call it
}
