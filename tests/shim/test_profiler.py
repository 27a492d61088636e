"""The stand-in for torch_npu's profiler, which reports estimates."""

import csv
import json

import numpy as np
import pytest

from ptojax import PtoError
from ptojax.shim.profiler import ProfilerActivity, profile, schedule, tensorboard_trace_handler
from support.vf import pl

pytestmark = pytest.mark.filterwarnings("ignore:ptojax measures nothing")
Rows = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32]


@pl.jit
def copy_rows(x: Rows, out: Rows):
    tiles = pl.make_tile_group(type=pl.TileType([1, 64], pl.DT_FP32), addrs=0, mutex_ids=[0, 1])
    with pl.section_vector():
        for row in pl.range(x.shape[0]):
            pl.load(tiles.next(), x, [row, 0])
            pl.store(out, tiles.current(), [row, 0])


def arguments(rows):
    return np.ones((rows, 64), np.float32), np.zeros((rows, 64), np.float32)


def tables(folder):
    paths = sorted(folder.glob("*/kernel_details.csv"))
    return [list(csv.DictReader(path.read_text().splitlines())) for path in paths]


def test_each_cycle_holds_the_estimates_of_its_active_steps(tmp_path):
    steps = schedule(skip_first=1, wait=1, warmup=1, active=2, repeat=2)
    with (
        pytest.warns(RuntimeWarning, match="measures nothing"),
        profile(schedule=steps, on_trace_ready=tensorboard_trace_handler(tmp_path)) as profiler,
    ):
        for step in range(14):
            copy_rows(*arguments(1 + step))
            profiler.step()
    cycles = tables(tmp_path)
    assert [[int(row["Step Id"]) for row in table] for table in cycles] == [[3, 4], [7, 8]]
    for row in cycles[0] + cycles[1]:
        estimate = copy_rows.on().cost(*arguments(1 + int(row["Step Id"])))
        assert (row["Name"], row["Block Dim"]) == ("copy_rows", "1") and "not measured" in row["Basis"]
        assert float(row["Duration(us)"]) == pytest.approx(estimate.time_us, abs=1e-3)
        assert float(row["Estimated MTE2 busy share"]) == pytest.approx(estimate.pipes["MTE2"], abs=1e-3)
    events = json.loads((tmp_path / "ptojax_estimate_1" / "trace_view.json").read_text())["traceEvents"]
    assert [x["dur"] for x in events if x["ph"] == "X"] == [float(row["Duration(us)"]) for row in cycles[0]]


def test_without_a_schedule_it_reports_when_it_stops(tmp_path):
    for activities in (None, [ProfilerActivity.CPU]):
        with profile(activities=activities, on_trace_ready=tensorboard_trace_handler(tmp_path)):
            copy_rows(*arguments(1))
            copy_rows.on("cpu_sim")(*arguments(1))
        copy_rows(*arguments(1))
    (priced, unpriced), unseen = tables(tmp_path)
    assert float(priced["Duration(us)"]) > 0 and unseen == []
    assert unpriced["Duration(us)"] == "" and unpriced["Basis"].startswith("no estimate")


def test_what_it_lacks_is_refused():
    with profile() as profiler:
        with pytest.raises(PtoError, match="running already"):
            profile().start()
        with pytest.raises(PtoError, match="export_stacks is not supported"):
            profiler.export_stacks("stacks.log")
    with pytest.raises(PtoError, match="active must be between 1"):
        schedule(wait=1, active=0)
