"""What the host learns about the chip, and the limits that it can put on its cores."""

import pytest

from ptojax import PtoError
from ptojax.cost import chip
from ptojax.frontends.pypto.core_limits import IN_FORCE
from ptojax.launch.defaults import DEFAULTS
from ptojax.shim.chip import NpuArch, Platform, get_platform_info

NPU = pytest.importorskip("ptojax.shim.device").NPU


@pytest.mark.parametrize(
    ("target", "name", "expected"),
    [
        (None, None, ("Ascend950", 260, "DAV_3510", "a5", 32, 64)),
        ("cpu_sim", None, ("Ascend950", 260, "DAV_3510", "a5", 32, 64)),
        ("a2a3", None, ("Ascend910B", 220, "DAV_2201", "a3", 24, 48)),
        (None, "910B4", ("Ascend910B4", 224, "DAV_2201", "a3", 20, 40)),
    ],
)
def test_every_query_answers_for_the_chosen_chip(monkeypatch, target, name, expected):
    monkeypatch.setattr(DEFAULTS, "target", target)
    monkeypatch.setattr(DEFAULTS, "chip", name and chip(name))
    model, version, architecture, short, cubes, vectors = expected
    info, properties = get_platform_info(), NPU.get_device_properties("npu:0")
    assert (NPU.get_device_name(), NPU.get_soc_version()) == (f"{model} (ptojax)", version)
    assert info.soc_version == Platform().npuarch == architecture and info.arch == short == NpuArch[architecture]
    assert (info.core_num, info.cube_core_num, info.vector_core_num) == (cubes, cubes, vectors)
    assert (properties.cube_core_num, properties.vector_core_num) == (cubes, vectors)
    assert NPU.get_device_limit(0) == {"cube_core_num": cubes, "vector_core_num": vectors}


def test_what_has_no_source_or_cannot_change_is_refused():
    with pytest.raises(PtoError, match="mem_get_info is not supported"):
        NPU.mem_get_info()
    with pytest.raises(PtoError, match="cannot change it to DAV_2201"):
        Platform().npuarch = "DAV_2201"


def test_a_streams_limit_comes_before_the_devices(monkeypatch):
    def limit(stream):
        return tuple(NPU.get_stream_limit(stream).values())

    monkeypatch.setattr(IN_FORCE.device, "own", {})
    stream = NPU.Stream()
    NPU.set_device_limit(0, vector_num=6)
    NPU.set_stream_limit(stream, cube_num=4)
    assert (limit(stream), limit(NPU.current_stream())) == ((4, 6), (32, 6))
    with NPU.stream(stream), NPU.npugraph_ex.scope.limit_core_num(2, 10):
        assert NPU.current_stream() is stream and limit(stream) == (2, 10)
    assert NPU.current_stream() is NPU.default_stream() and limit(stream) == (4, 6)
    with pytest.raises(PtoError, match="vector_num must be between 1 and 64, not 65"):
        NPU.set_stream_limit(stream, 1, 65)
    assert limit(stream) == (4, 6)
    NPU.reset_stream_limit(stream)
    assert limit(stream) == (32, 6)
