"""`out = a @ b` on the cube, with placed tiles and explicit flags. The cores take turns at blocks of `out`.

    global --MTE2--> mat --MTE1--> left, right --M--> acc --FIX--> global

A panel of several steps along k is loaded at once, and each step is cut from it. Mat, left and right memory each hold
two buffers, so a pipe fills one while the next pipe empties the other. A flag forwards says that a buffer is full, and
one backwards that it is free again. None of them is spare.

The cube packs a tail by its valid shape, so the tiles that it reads and writes are compact.
"""

from itertools import product
from typing import Any, NamedTuple

from jax import ShapeDtypeStruct

from ptojax import TASSIGN, TEXTRACT, TLOAD, TMATMUL, TMATMUL_ACC, TMATMUL_MX, TSTORE, set_flag, wait_flag
from ptojax.errors import PtoError, dims, listing
from ptojax.frontends.python import GlobalTensor, Tile, kernel
from ptojax.isa.hints import Location
from ptojax.isa.operands import Layout
from ptojax.isa.record import Pipe
from ptojax.isa.regions import Pair, ceil_div
from ptojax.isa.tile.matmul import PRODUCTS
from ptojax.kernels.bands import require_shape
from ptojax.kernels.loops import Loops, cuts, own_blocks
from ptojax.kernels.pipeline import BUFFERS, Workspace, current_target
from ptojax.launch.kernel import Kernel
from ptojax.numerics.dtypes import BF16, F4E2M1, F8E4M3, F8E8M0, F32, I32, DType, find_dtype
from ptojax.targets import MX_GROUP

SCALED = {"mxfp8": F8E4M3, "mxfp4": F4E2M1}
_PLAIN = ("f16", "bf16", "f32", "i8", "f8e4m3", "f8e5m2")


class Tiling(NamedTuple):
    element: DType
    m: int
    n: int
    k: int
    panel: int

    @property
    def packing(self) -> int:
        """The elements in each entry of a tensor."""
        return 2 if self.element.bits == 4 else 1


def _tiling(a: Any, a_scale: Any, tile_m: int, tile_n: int, tile_k: int, k_steps: int) -> Tiling:
    element = F4E2M1 if a_scale is not None and a.dtype == F4E2M1.numpy else find_dtype(a.dtype)
    is_4bit, tile_k = element.bits == 4, tile_k or 1024 // element.bits
    return Tiling(
        element, tile_m or (256 if is_4bit else 128), tile_n, tile_k, tile_k * (k_steps or (2 if is_4bit else 4))
    )


class _Factor(NamedTuple):
    """A matrix or its scales, on the way to one side of the cube."""

    tensor: GlobalTensor
    is_left: bool
    group: int
    """How many elements along k share an entry."""
    packing: int
    panels: list[Tile]
    steps: list[Tile]

    def load(self, slot: int, rows: slice, cols: slice, depth: slice) -> None:
        cut = rows, slice(depth.start // self.group, ceil_div(depth.stop, self.group))
        down, across = cut if self.is_left else (cut[1], cols)
        self.panels[slot].set_valid(down.stop - down.start, across.stop - across.start)
        TLOAD(self.panels[slot], self.tensor[down, across.start // self.packing : across.stop // self.packing])

    def extract(self, slot: int, panel_slot: int, depth: slice) -> None:
        panel = self.panels[panel_slot]
        first, count = depth.start // self.group, (depth.stop - depth.start) // self.group
        self.steps[slot].set_valid(*((panel.valid[0], count) if self.is_left else (count, panel.valid[1])))
        TEXTRACT(self.steps[slot], panel, *((0, first) if self.is_left else (first, 0)))


@kernel
def gemm(
    a: GlobalTensor,
    b: GlobalTensor,
    out: GlobalTensor,
    tile_m: int = 0,
    tile_n: int = 256,
    tile_k: int = 0,
    k_steps: int = 0,
    a_scale: GlobalTensor | None = None,
    b_scale: GlobalTensor | None = None,
) -> None:
    """With scales, one for each 32 along k, it is an MX product; bytes then hold two f4e2m1 each, along their rows.

    A 0 takes the default: 128 rows, 128 bytes along k and 4 steps a panel, or for 4-bit types 256 rows and 2 steps.
    """
    tiling = _tiling(a, a_scale, tile_m, tile_n, tile_k, k_steps)
    m, k, n = _sizes(a, b, tiling)
    require_shape((m, n), out=out)
    space = Workspace()
    factors = [_factor(x, x is a, tiling.element, tiling, space) for x in (a, b)]
    if a_scale is not None or b_scale is not None:
        if a_scale is None or b_scale is None or k % (2 * MX_GROUP):
            raise PtoError(f"an MX product needs both scales, and k a multiple of {2 * MX_GROUP}")
        if not PRODUCTS["TMATMUL_MX"].is_on(target := current_target()):
            raise PtoError(f"{target} has no MX products")
        require_shape((m, k // MX_GROUP), a_scale=a_scale)
        require_shape((k // MX_GROUP, n), b_scale=b_scale)
        factors += [_factor(x, x is a_scale, F8E8M0, tiling, space) for x in (a_scale, b_scale)]
    acc = _compact((tiling.m, tiling.n), _sum_type(tiling.element), "acc", 0)

    blocks = own_blocks((m, n), (tiling.m, tiling.n))
    panels, steps, step = list(product(blocks, cuts(k, tiling.panel))), len(blocks) * ceil_div(k, tiling.k), 0
    for panel, ((rows, cols), depth) in enumerate(panels):
        panel_slot = panel % BUFFERS
        if panel >= BUFFERS:
            wait_flag(Pipe.MTE1, Pipe.MTE2, panel_slot)
        for factor in factors:
            factor.load(panel_slot, rows, cols, depth)
        set_flag(Pipe.MTE2, Pipe.MTE1, panel_slot)

        wait_flag(Pipe.MTE2, Pipe.MTE1, panel_slot)
        acc.set_valid(*out[rows, cols].shape)
        for part in cuts(depth.stop - depth.start, tiling.k):
            slot, is_first = step % BUFFERS, depth.start == part.start == 0
            if step >= BUFFERS:
                wait_flag(Pipe.M, Pipe.MTE1, slot)
            for factor in factors:
                factor.extract(slot, panel_slot, part)
            set_flag(Pipe.MTE1, Pipe.M, slot)

            wait_flag(Pipe.MTE1, Pipe.M, slot)
            if is_first and step:
                wait_flag(Pipe.FIX, Pipe.M, 0)
            _multiply(acc, is_first, *(factor.steps[slot] for factor in factors))
            if step + BUFFERS < steps:
                set_flag(Pipe.M, Pipe.MTE1, slot)
            step += 1
        if panel + BUFFERS < len(panels):
            set_flag(Pipe.MTE1, Pipe.MTE2, panel_slot)

        if depth.stop == k:
            set_flag(Pipe.M, Pipe.FIX, 0)
            wait_flag(Pipe.M, Pipe.FIX, 0)
            TSTORE(out[rows, cols], acc)
            if step < steps:
                set_flag(Pipe.FIX, Pipe.M, 0)


def _multiply(acc: Tile, is_first: bool, left: Tile, right: Tile, *scales: Tile) -> None:
    if scales and is_first:
        TMATMUL_MX(acc, left, scales[0], right, scales[1])
    elif scales:
        TMATMUL_MX(acc, acc, left, scales[0], right, scales[1])
    elif is_first:
        TMATMUL(acc, left, right)
    else:
        TMATMUL_ACC(acc, acc, left, right)


def _sizes(a: Any, b: Any, tiling: Tiling) -> tuple[int, int, int]:
    if not (a.ndim == b.ndim == 2 and a.shape[1] * tiling.packing == b.shape[0] > 0):
        raise PtoError(f"a must be m by k and b k by n, with k above 0, not {dims(a.shape)} and {dims(b.shape)}")
    return a.shape[0], b.shape[0], b.shape[1] * tiling.packing


def _factor(tensor: GlobalTensor, is_left: bool, dtype: DType, tiling: Tiling, space: Workspace) -> _Factor:
    def shape(depth: int) -> tuple[int, int]:
        return (tiling.m, depth // group) if is_left else (depth // group, tiling.n)

    loc: Location = "left" if is_left else "right"
    group = MX_GROUP if dtype is F8E8M0 else 1
    layout: Layout | None = None if group == 1 else "zz" if is_left else "nn"
    panels = [space.tile(shape(tiling.panel), dtype, "mat", layout) for _ in range(BUFFERS)]
    rows, columns = (tiling.m, tiling.k) if is_left else (tiling.k, tiling.n)
    stride = rows * columns * tiling.element.bits // 8
    if group > 1:  # the chip looks for scales at a sixteenth of their matrix's address
        loc, stride = "scale_left" if is_left else "scale_right", stride // 16
    steps = [_compact(shape(tiling.k), dtype, loc, slot * stride) for slot in range(BUFFERS)]
    return _Factor(tensor, is_left, group, tiling.packing if group == 1 else 1, panels, steps)


def _compact(shape: Pair, dtype: DType, loc: Location, address: int) -> Tile:
    tile = Tile(shape, dtype, loc, compact=1)
    TASSIGN(tile, address)
    return tile


def _sum_type(element: DType) -> DType:
    return F32 if element.is_float or element.bits == 4 else I32


def problem(
    m: int = 256,
    k: int = 256,
    n: int = 256,
    dtype: str = "f16",
    tile_m: int = 0,
    tile_n: int = 256,
    tile_k: int = 0,
    k_steps: int = 0,
) -> tuple[Kernel, dict[str, Any]]:
    """An MX product gives bf16."""
    element = SCALED.get(dtype) or find_dtype(dtype)
    if dtype not in SCALED and element.name not in _PLAIN:
        raise PtoError(f"gemm's dtype must be {listing([*_PLAIN, *SCALED])}, not {dtype}")
    packing = 2 if element.bits == 4 else 1
    if dtype in SCALED and (k % (2 * MX_GROUP) or n % packing):
        raise PtoError(f"for {dtype}, k must be a multiple of {2 * MX_GROUP}" + " and n even" * (packing - 1))
    tensors = {
        "a": ShapeDtypeStruct((m, k // packing), element.numpy),
        "b": ShapeDtypeStruct((k, n // packing), element.numpy),
        "out": ShapeDtypeStruct((m, n), (BF16 if dtype in SCALED else _sum_type(element)).numpy),
    }
    if dtype in SCALED:
        tensors["a_scale"] = ShapeDtypeStruct((m, k // MX_GROUP), F8E8M0.numpy)
        tensors["b_scale"] = ShapeDtypeStruct((k // MX_GROUP, n), F8E8M0.numpy)
    return gemm, tensors | {"tile_m": tile_m, "tile_n": tile_n, "tile_k": tile_k, "k_steps": k_steps}


def loops(a: Any, b: Any, out: Any, a_scale: Any = None, b_scale: Any = None, **tiles: int) -> Loops:
    """Of the arguments that `problem` gives."""
    tiling = _tiling(a, a_scale, **tiles)
    m, k, n = _sizes(a, b, tiling)
    panels = ceil_div(k, tiling.panel)

    def shapes(result: Pair, steps: int) -> dict[str, tuple[int, ...]]:
        (rows, cols), depth = result, k - (panels - steps) * tiling.panel
        matrices = {"a": (rows, depth // tiling.packing), "b": (depth, cols // tiling.packing), "out": result}
        return {**matrices, "a_scale": (rows, depth // MX_GROUP), "b_scale": (depth // MX_GROUP, cols)}

    return Loops((m, n), (tiling.m, tiling.n), panels, shapes)
