"""Runs one case as a kernel, and compares."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptojax.builder.tiles import usual_layout
from ptojax.conform.cases import Case, Recorded
from ptojax.errors import PtoError
from ptojax.frontends.python import kernel
from ptojax.isa.operands import TRANSPOSED
from ptojax.isa.regions import round_up
from ptojax.isa.tile import FORMS, refuse_if_multi_card
from ptojax.kernels.single import TileSpec, WindowSpec, body_around, result_name, unpacked
from ptojax.numerics.dtypes import HIF8, UNSIGNED, DType
from ptojax.numerics.formats import values_of
from ptojax.numerics.host import to_numpy
from ptojax.targets import BLOCK_BYTES, find_target


def replay(case: Case, **options: Any) -> str | None:
    """What went wrong, or None. `options` are those of `Kernel.on`."""
    try:
        results = _run(case, {"target": case.target} | options)
    except PtoError as error:
        return error._message
    for operand in case.operands:
        if operand.expect is not None and (fault := _mismatch(operand, results[operand.name], case.compare)):
            return fault
    return None


def _run(case: Case, options: dict[str, Any]) -> dict[str, NDArray[Any]]:
    name = case.op.upper()
    if name not in FORMS:
        refuse_if_multi_card(name)
        raise PtoError(f"unknown instruction {case.op!r}")
    specs, tensors, target = {}, dict[str, Any](), find_target(options["target"])
    for operand in case.operands:
        specs[operand.name] = spec = _spec(operand, name, target)
        if isinstance(spec, TileSpec | WindowSpec):
            tensors |= dict(_tensors(operand, spec))
    written = kernel(body_around(name, specs, case.attributes)).on(**options)(**tensors)
    results = {}
    for operand in (operand for operand in case.operands if operand.expect is not None):
        spec = specs[operand.name]
        key = operand.name if isinstance(spec, WindowSpec) else result_name(operand.name)
        if key not in written:
            raise PtoError(f"{operand.name} has an expected result, but {name} does not write it")
        stored = to_numpy(written[key]).view(UNSIGNED[operand.dtype.size].numpy)
        results[operand.name] = unpacked(stored, spec) if operand.dtype.bits == 4 else stored
    return results


def _spec(operand: Recorded, instruction: str, target: Any) -> Any:
    properties, dtype = dict(operand.properties), operand.dtype
    loc = properties.setdefault("loc", "vec")
    if operand.role == "scalar" or (loc == "host" and operand.role == "in"):
        assert operand.data is not None
        return operand.data.view(dtype.numpy)[()]
    if loc == "gm":
        return WindowSpec(properties["shape"], dtype, properties["valid"])
    if loc == "host":  # what a chip gives its scalar code is a tile here
        rows, columns = properties["shape"]
        properties |= {"loc": "vec", "shape": (rows, round_up(columns, BLOCK_BYTES // dtype.size))}
    properties.setdefault("layout", "row_major" if loc == "mat" else usual_layout(loc, properties["shape"], target))
    shares = instruction == "TFILLPAD_INPLACE"
    return TileSpec(dtype=dtype, address=0 if shares else None, **properties)


def _tensors(operand: Recorded, spec: TileSpec | WindowSpec) -> Iterator[tuple[str, NDArray[Any]]]:
    if operand.data is not None and operand.data.shape == spec.shape:
        yield operand.name, _packed(operand.data, spec).view(operand.dtype.numpy)
    elif isinstance(spec, WindowSpec) or (operand.name == "tmp" and not spec.walk):  # recorded in cleared memory
        yield operand.name, np.zeros(spec.shape, operand.dtype.numpy)
    if operand.expect is not None and isinstance(spec, TileSpec):
        blank = np.zeros(operand.properties["valid"], UNSIGNED[operand.dtype.size].numpy)
        yield result_name(operand.name), _packed(blank, spec).view(operand.dtype.numpy)


def _packed(codes: NDArray[Any], spec: Any) -> NDArray[Any]:
    """Vectors hold one 4-bit code in each byte; memory holds two."""
    if spec.dtype.bits != 4:
        return codes
    if getattr(spec, "layout", None) in TRANSPOSED:
        return np.ascontiguousarray(_packed(codes.T, spec._replace(layout=None)).T)
    even = np.pad(codes & 15, ((0, 0), (0, codes.shape[1] % 2)))
    return np.asarray(even[:, 0::2] | even[:, 1::2] << 4)


def _numbers(bits: NDArray[Any], dtype: DType) -> NDArray[Any]:
    with np.errstate(invalid="ignore"):
        return (values_of(dtype)[bits] if dtype is HIF8 else bits.view(dtype.numpy)).astype(np.float64)


def _steps_from_zero(bits: NDArray[Any], dtype: DType) -> NDArray[Any]:
    if not dtype.is_float:
        return bits.view(dtype.numpy).astype(object)
    sign = 1 << dtype.bits - 1
    return np.where(bits >= sign, sign - bits.astype(np.int64), bits.astype(np.int64))


def _mismatch(operand: Recorded, got: NDArray[Any], compare: Any) -> str | None:
    assert operand.expect is not None
    (rows, columns), dtype = operand.properties["valid"], operand.dtype
    got, want = (np.ascontiguousarray(bits[:rows, :columns]) for bits in (got, operand.expect))
    got, want = (got & 15, want & 15) if dtype.bits == 4 else (got, want)
    ours, theirs = _numbers(got, dtype), _numbers(want, dtype)
    agrees = (got == want) | (np.isnan(ours) & np.isnan(theirs))
    if compare != "bits":
        with np.errstate(invalid="ignore"):
            if "ulp" in compare:
                is_close = abs(_steps_from_zero(got, dtype) - _steps_from_zero(want, dtype)) <= compare["ulp"]
            else:
                is_close = abs(ours - theirs) <= compare["atol"] + compare["rtol"] * abs(theirs)
        agrees |= is_close & np.isfinite(ours) & np.isfinite(theirs)
    if agrees.all():
        return None
    lane, digits = tuple(np.argwhere(~agrees)[0].tolist()), 2 * dtype.size
    ours_shown, theirs_shown = (f"0x{int(b[lane]):0{digits}x} ({x[lane]:g})" for b, x in ((got, ours), (want, theirs)))
    return f"{operand.name}{list(lane)} is {ours_shown}, not {theirs_shown}; {(~agrees).sum()} of {agrees.size} differ"
