"""The reference kernels come back to what they were, once they have lost some synchronisation or gained barriers."""

import pytest

from support.advice import ReferenceCopy, follow, rewrite

SIZES = {
    "prelu": {"m": 256, "n": 256},
    "softmax": {"m": 256, "n": 256},
    "layernorm": {"m": 256, "n": 256},
    "gemm": {"m": 512, "k": 512, "n": 256},
    "flash_attention": {"m": 128, "n": 1280},
    "abs_sub": {},
    "full": {},
}
AFTER_A_BLURRED_LOOP = "set_cross_core(Pipe.FIX, SCORES)", "both ends of SCORES"
"""This set follows a loop whose runs the trace cannot tell apart, so advice cannot put it back there."""


def launch(copy, name):
    kernel, arguments = copy.problem(**SIZES[name])
    return kernel.on("a2a3" if SIZES[name] else "a5"), arguments


def slowdown(tmp_path, name, spoil):
    """After following the advice, which must leave it clean."""
    copy = ReferenceCopy(tmp_path, name)
    kernel, arguments = launch(copy, name)
    original, length = kernel.cost(**arguments).cycles, len(kernel.trace(**arguments).instrs)
    spoil(copy)
    kernel, arguments = launch(copy, name)
    if len(kernel.trace(**arguments).instrs.table) == length:
        return None  # the line belongs to another kernel
    follow(kernel.advise(**arguments))
    kernel, arguments = launch(copy, name)
    assert not kernel.check(**arguments)
    return kernel.cost(**arguments).cycles / original - 1


@pytest.mark.parametrize("name", ["prelu", "softmax", "layernorm", "gemm", "flash_attention"])
def test_each_synchronisation_is_restored(tmp_path, request, name):
    """A short run tries every third, and `make fuzz` all."""
    cases = [x for x in ReferenceCopy(tmp_path, name).synchronisation() if not x[0].endswith(AFTER_A_BLURRED_LOOP)]
    cases = cases[:: 1 if request.config.getoption("programs") > 64 else 3]
    found = {label: slowdown(tmp_path, name, lambda copy, x=places: copy.delete(x)) for label, places in cases}
    found = {label: x for label, x in found.items() if x is not None}
    assert len(found) >= 2 and max(found.values()) < 0.05, found


def test_no_place_is_guessed_after_a_loop_whose_runs_cannot_be_told_apart(tmp_path):
    copy = ReferenceCopy(tmp_path, "flash_attention")
    alone, both = (places for label, places in copy.synchronisation() if label.endswith(AFTER_A_BLURRED_LOOP))
    assert slowdown(tmp_path, "flash_attention", lambda other: other.delete(alone)) > 0.05  # clean, from a later place
    copy.delete(both)
    kernel, arguments = launch(copy, "flash_attention")
    with pytest.warns(RuntimeWarning) as remarks:
        assert not kernel.advise(**arguments)
    assert "No flag or barrier was found" in str(remarks[0].message)


@pytest.mark.parametrize("name", ["abs_sub", "full"])
def test_flags_stand_in_for_mutexes(tmp_path, name):
    def spoil(copy):
        rewrite(copy.files[-1], copy.files[-1].read_text().replace(f"jit({name})", f"jit({name}, auto_mutex=False)"))

    assert slowdown(tmp_path, name, spoil) < 0.05


@pytest.mark.parametrize("name", SIZES)
def test_padding_is_undone(tmp_path, name):
    assert abs(slowdown(tmp_path, name, ReferenceCopy.pad)) < 0.02
