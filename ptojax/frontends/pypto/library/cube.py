"""Matrix products, and how they round their factors."""

from collections.abc import Callable, Iterator
from typing import Any

from ptojax.errors import PtoError, dims
from ptojax.frontends.pypto.core import Core
from ptojax.frontends.pypto.declarations import AccPhase, HF32RoundMode, expect
from ptojax.frontends.pypto.memory import PlacedTile, TileGroup
from ptojax.isa.regions import Pair, ceil_div
from ptojax.isa.tile.convert import RoundMode
from ptojax.numerics.host import as_integer
from ptojax.targets import MX_GROUP


def _multiply(core: Core, name: str, phase: Any, *tiles: Any) -> None:
    is_phased = expect("phase", phase or AccPhase.Unspecified, AccPhase) is not AccPhase.Unspecified
    core.call(name, *tiles, is_in_phase=is_phased)


def matmul(
    core: Core, dst_tile: Any, lhs_tile: Any, rhs_tile: Any, bias_tile: Any = None, /, *, phase: Any = None
) -> None:
    if bias_tile is None:
        _multiply(core, "TMATMUL", phase, dst_tile, lhs_tile, rhs_tile)
    else:
        _multiply(core, "TMATMUL_BIAS", phase, dst_tile, lhs_tile, rhs_tile, bias_tile)


def matmul_acc(core: Core, dst_tile: Any, acc_tile: Any, lhs_tile: Any, rhs_tile: Any, *, phase: Any = None) -> None:
    _multiply(core, "TMATMUL_ACC", phase, dst_tile, acc_tile, lhs_tile, rhs_tile)


def matmul_mx(
    core: Core, dst_tile: Any, lhs_tile: Any, rhs_tile: Any, scale_a: Any, scale_b: Any, *, phase: Any = None
) -> None:
    _multiply(core, "TMATMUL_MX", phase, dst_tile, lhs_tile, scale_a, rhs_tile, scale_b)


def matmul_mx_acc(
    core: Core,
    dst_tile: Any,
    acc_tile: Any,
    lhs_tile: Any,
    rhs_tile: Any,
    scale_a: Any,
    scale_b: Any,
    *,
    phase: Any = None,
) -> None:
    _multiply(core, "TMATMUL_MX", phase, dst_tile, acc_tile, lhs_tile, scale_a, rhs_tile, scale_b)


def gemm(
    core: Core,
    acc: Any,
    l1a: Any,
    l1b: Any,
    *,
    l0a: Any,
    l0b: Any,
    m: Any = None,
    n: Any = None,
    k: Any = None,
    init: Any = True,
    splitn: Any = None,
    splitk: Any = None,
    trans_a: Any = False,
    trans_b: Any = False,
    bias: Any = None,
) -> None:
    """Multiply tiles in mat memory, staging them piece by piece through `l0a` and `l0b`."""
    a, b, (m, n, k) = _factors(acc, l1a, l1b, trans_a, trans_b, m, n, k)
    if bias is not None and not init:
        raise PtoError("pl.gemm adds a bias only with init=True")
    for left, width in _pieces("splitn", n, splitn):
        part = _columns(acc, left, width)
        for first, depth in _pieces("splitk", k, splitk):
            staged = _staged(core, l0a, a, (0, first), (m, depth)), _staged(core, l0b, b, (first, left), (depth, width))
            if init and not first:
                matmul(core, part, *staged, None if bias is None else _columns(bias, left, width))
            else:
                matmul_acc(core, part, part, *staged)


def gemm_mx(
    core: Core,
    acc: Any,
    l1a: Any,
    l1b: Any,
    l1a_scale: Any,
    l1b_scale: Any,
    *,
    l0a: Any,
    l0b: Any,
    scale_a: Any,
    scale_b: Any,
    m: Any = None,
    n: Any = None,
    k: Any = None,
    init: Any = True,
    trans_a: Any = False,
    trans_b: Any = False,
) -> None:
    a, b, (m, n, k) = _factors(acc, l1a, l1b, trans_a, trans_b, m, n, k)
    groups = ceil_div(k, MX_GROUP)
    routes = (l0a, a, (m, k)), (l0b, b, (k, n)), (scale_a, l1a_scale, (m, groups)), (scale_b, l1b_scale, (groups, n))
    staged = [_staged(core, stage, tile, (0, 0), valid) for stage, tile, valid in routes]
    (matmul_mx if init else matmul_mx_acc)(core, *[acc] * (1 if init else 2), *staged)


def _factors(acc: Any, l1a: Any, l1b: Any, trans_a: Any, trans_b: Any, *given: Any) -> tuple[Any, Any, list[int]]:
    """The two matrices, and m, n and k. It narrows the accumulator to the product."""
    a, b = expect("l1a", l1a, PlacedTile), expect("l1b", l1b, PlacedTile)
    a, b = a.transposed() if trans_a else a, b.transposed() if trans_b else b
    usual = zip("mnk", given, (a.ref.valid[0], b.ref.valid[1], a.ref.valid[1]), strict=True)
    sizes = [default if size is None else as_integer(name, size) for name, size, default in usual]
    if min(sizes) < 1:
        raise PtoError(f"m, n and k must be positive, not {dims(sizes)}")
    expect("acc", acc, PlacedTile).set_valid((sizes[0], sizes[1]))
    return a, b, sizes


def _pieces(name: str, total: int, split: Any) -> Iterator[Pair]:
    if (step := total if split is None else as_integer(name, split)) < 1:
        raise PtoError(f"{name} must be positive, not {step}")
    return ((first, min(step, total - first)) for first in range(0, total, step))


def _columns(tile: Any, first: int, count: int) -> Any:
    ref = expect("a part's tile", tile, PlacedTile).ref
    shape = ref.shape[0], ref.shape[1] - first
    return tile.view(start=ref.start + ref.offset_of(0, first), shape=shape, valid=(ref.valid[0], count))


def _staged(core: Core, stage: Any, tile: PlacedTile, origin: Pair, valid: Pair) -> PlacedTile:
    staged: PlacedTile = stage.next() if isinstance(stage, TileGroup) else expect("a stage", stage, PlacedTile)
    staged.set_valid(valid)
    core.call("TEXTRACT", staged, tile, *origin)
    return staged


def _set_hf32(core: Core, **changes: Any) -> None:
    """The rounding mode lasts while the format is off. On the Ascend 950, the instruction set calls that TF32."""
    before = core.settings.get("hf32", {"enable": False, "round_mode": RoundMode.CAST_RINT})
    core.settings["hf32"] = state = before | changes
    core.call(f"SET{core.target.short_float or 'TF32'}MODE", **state)


def set_hf32_round_mode(core: Core, mode: Any) -> None:
    if not isinstance(mode, int) or mode not in tuple(HF32RoundMode):
        raise PtoError(f"mode must be a pl.HF32RoundMode, 0 or 1, not {mode!r}")
    _set_hf32(core, round_mode=RoundMode.CAST_RINT if mode == HF32RoundMode.NEAREST_EVEN else RoundMode.CAST_ROUND)


PRODUCTS = {function.__name__: function for function in (matmul, matmul_acc, matmul_mx, matmul_mx_acc)}
FUNCTIONS = PRODUCTS | {"gemm": gemm, "gemm_mx": gemm_mx}
SYSTEM: dict[str, Callable[..., None]] = {
    "enable_hf32": lambda core: _set_hf32(core, enable=True),
    "disable_hf32": lambda core: _set_hf32(core, enable=False),
    "set_hf32_round_mode": set_hf32_round_mode,
}
