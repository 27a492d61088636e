"""TCVT and TQUANT, whose template arguments say more than one attribute each, or none."""

from typing import Any

from ptojax.builder.tiles import TileHandle
from ptojax.errors import PtoError
from ptojax.frontends.cpp.choices import Choice
from ptojax.frontends.cpp.core import Call, Core, handles
from ptojax.frontends.cpp.library.instructions import arguments_of, issue
from ptojax.isa.regions import Pair, ceil_div
from ptojax.targets import MX_GROUP

_MX_ALGORITHMS = {
    Choice("MxQuantAlg", f"{scaling.title()}Mx{element}"): {"quant_type": quant_type, "scale_alg": scaling}
    for scaling in ("OCP", "NV")
    for element, quant_type in (("Fp8E4M3", "MXFP8"), ("Fp4E2M1", "MXFP4_E2M1"))
}


@handles("TCVT")
def _convert(core: Core, call: Call) -> None:
    """Whether it sets the control register is a template argument, or the last operand of TCVT_IMPL."""
    given = (*call.options, *call.operands)
    if not all(x for x in given if isinstance(x, int)):
        fault = "the kernel would set saturation in the control register itself, which is not simulated"
        core.builder.warn("constraint", f"TCVT on {core.builder.target}: {fault}; the call's own mode is used")
    issue(core, call.name, *arguments_of(Call(call.name, (), tuple(x for x in given if not isinstance(x, int)))))


@handles("TQUANT")
def _quantise(core: Core, call: Call) -> None:
    if call.options and isinstance(call.options[0], int):
        args, kwargs = list(call.operands), _by_algorithm(*call.options)
    else:
        args, kwargs = arguments_of(call)
    if str(kwargs.get("quant_type")).startswith("MX"):
        if len(args) == 5 and all(isinstance(x, TileHandle) for x in args):
            args[0], args[2] = _spaced_by_source(args[0], args[1], args[2], kwargs.get("grp_axis", 1) == 1)
    elif len(args) == 4 and kwargs.get("quant_type") == "INT8_ASYM":
        kwargs["offset"] = args.pop()
    issue(core, call.name, args, kwargs)


def _by_algorithm(axis: int, algorithm: Any = None, interleave: Any = False, *more: Any) -> dict[str, Any]:
    if algorithm not in _MX_ALGORITHMS or more:
        raise PtoError(f"TQUANT with {algorithm} is not supported; an axis goes with an MxQuantAlg for MXFP8 or MXFP4")
    return {**_MX_ALGORITHMS[algorithm], "grp_axis": axis, "interleave": interleave}


def _spaced_by_source(
    dst: TileHandle, src: TileHandle, exp: TileHandle, is_along_rows: bool
) -> tuple[TileHandle, TileHandle]:
    """The vendor's library takes the pitch of these two from src, so that a kernel may declare them as one row."""
    (rows, columns), (valid_rows, valid_columns) = src.shape, src.ref.valid
    if is_along_rows or dst.ref.dtype.bits == 4:
        dst = _reshaped(dst, src.shape, src.ref.valid)
    groups, valid_groups = ceil_div(columns, MX_GROUP), ceil_div(valid_columns, MX_GROUP)
    if is_along_rows and exp.shape[0] == 1 and groups != valid_groups:
        exp = _reshaped(exp, (rows, groups), (valid_rows, valid_groups))
    return dst, exp


def _reshaped(tile: TileHandle, shape: Pair, valid: Pair) -> TileHandle:
    """It still ends where it did. C++ gives each declared element a byte, even one of 4 bits."""
    ref = tile.ref
    if shape == ref.shape:
        return tile
    size = ref.shape[0] * ref.shape[1] * ref.dtype.size
    end = ref.memory.size if ref.memory.is_private else ref.start + size
    return tile.view(shape=shape, valid=valid, parent_end=end)
