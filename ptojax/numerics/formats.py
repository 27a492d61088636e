"""The float formats as data, and the one routine that rounds an f64 to any of them. Call it with 64-bit types on."""

from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from ptojax.numerics.dtypes import BF16, F4E1M2, F4E2M1, F8E4M3, F8E5M2, F16, F32, HIF8, UNSIGNED, DType


class VFRoundMode(StrEnum):
    """RINT is to nearest even, ROUND to nearest with ties away from zero, and ODD marks an inexact result odd."""

    CAST_ROUND = "CAST_ROUND"
    CAST_RINT = "CAST_RINT"
    CAST_FLOOR = "CAST_FLOOR"
    CAST_CEIL = "CAST_CEIL"
    CAST_TRUNC = "CAST_TRUNC"
    CAST_ODD = "CAST_ODD"
    CAST_HYBRID = "CAST_HYBRID"


class _Layout(NamedTuple):
    """Sign, exponent and fraction. The last three fields are codes without the sign."""

    fraction_bits: int
    least_exponent: int
    largest: int
    overflow: int
    nan: int


_LAYOUTS = {
    F32: _Layout(23, -126, 0x7F7FFFFF, 0x7F800000, 0x7FC00000),
    BF16: _Layout(7, -126, 0x7F7F, 0x7F80, 0x7FC0),
    F16: _Layout(10, -14, 0x7BFF, 0x7C00, 0x7E00),
    F8E5M2: _Layout(2, -14, 0x7B, 0x7C, 0x7E),
    F8E4M3: _Layout(3, -6, 0x7E, 0x7F, 0x7F),
    F4E2M1: _Layout(1, 0, 7, 7, 0),
    F4E1M2: _Layout(2, 0, 7, 7, 0),
}
_HIF8_INFINITY, _HIF8_NAN = 0x6F, 0x80


def to_whole(x: Array, mode: VFRoundMode) -> Array:
    """`x` rounded to a whole number, with its sign even at zero."""
    if mode is VFRoundMode.CAST_ODD:
        whole = jnp.trunc(x)
        return jnp.where((whole != x) & (lax.rem(whole, jnp.full_like(x, 2)) == 0), whole + jnp.sign(x), whole)
    if mode is VFRoundMode.CAST_ROUND:
        return lax.round(x, lax.RoundingMethod.AWAY_FROM_ZERO)
    if mode is VFRoundMode.CAST_RINT:
        return lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN)
    whole = {"CAST_FLOOR": jnp.floor, "CAST_CEIL": jnp.ceil, "CAST_TRUNC": jnp.trunc}[mode](x)
    return jnp.asarray(whole)


def encode(x: Array, dtype: DType, mode: VFRoundMode = VFRoundMode.CAST_RINT, saturate: bool = False) -> Array:
    """The bits of `x` in `dtype`. Saturating turns overflow and infinity into the largest number, and NaN into zero."""
    form, raw = _LAYOUTS[dtype], lax.bitcast_convert_type(x, jnp.int64)
    exponent = jnp.clip((raw >> 52 & 0x7FF) - 1023, form.least_exponent, 200)
    last_place = lax.bitcast_convert_type(1023 + form.fraction_bits - exponent << 52, jnp.float64)
    places = abs(to_whole(jnp.clip(x, -(2.0**200), 2.0**200) * last_place, mode)).astype(jnp.int64)
    code = (exponent - form.least_exponent << form.fraction_bits) + places

    inward = {"CAST_FLOOR": raw >= 0, "CAST_CEIL": raw < 0}.get(mode, mode in ("CAST_TRUNC", "CAST_ODD"))
    stops = (jnp.isfinite(x) & inward) | saturate
    code = jnp.where(code > form.largest, jnp.where(stops, form.largest, form.overflow), code)
    signed = code | (raw < 0).astype(jnp.int64) << dtype.bits - 1
    return jnp.where(jnp.isnan(x), 0 if saturate else form.nan, signed).astype(UNSIGNED[dtype.size].numpy)


def encode_hif8(x: Array, threshold: Array | None, saturate: bool) -> Array:
    """Round with ties away from zero. Given a `threshold` in [0, 1), numbers far from 1 round up from there instead."""
    magnitudes = _hif8_magnitudes()
    codes, ladder, size = np.argsort(magnitudes), jnp.sort(magnitudes), abs(x)
    rung = jnp.clip(jnp.searchsorted(ladder, size, side="right", method="scan_unrolled") - 1, 0, len(codes) - 2)
    part = (size - ladder[rung]) / (ladder[rung + 1] - ladder[rung])
    is_up = part >= 0.5
    if threshold is not None:
        is_far = ((size >= 2.0**4) & (size < 2.0**15)) | ((size < 2.0**-3) & (size >= 2.0**-23))
        is_up = jnp.where(is_far, part >= threshold, is_up)
    code = jnp.asarray(codes)[jnp.minimum(rung + is_up, len(codes) - 1 - saturate)]
    signed = jnp.where((x < 0) & (code != 0), code | 0x80, code)
    return jnp.where(jnp.isnan(x), 0 if saturate else _HIF8_NAN, signed).astype(jnp.uint8)


def _hif8_magnitudes() -> NDArray[np.float64]:
    """By code. A prefix says how many bits the exponent has, and the fraction gets the rest."""
    magnitudes = [0.0, *(2.0 ** (code - 23) for code in range(1, 8))]
    for exponent_bits, fraction_bits in enumerate((3, 3, 3, 2, 1)):
        sizes = range(1 << exponent_bits >> 1, 1 << exponent_bits)
        for exponent in [*sizes, *(-size for size in sizes if size)]:
            magnitudes += [2.0**exponent * (1 + step / 2**fraction_bits) for step in range(1 << fraction_bits)]
    return np.array(magnitudes)


@cache
def values_of(dtype: DType) -> NDArray[Any]:
    """The number behind each code of a narrow signed format, as f32."""
    if dtype is HIF8:
        magnitudes = _hif8_magnitudes()
        magnitudes[_HIF8_INFINITY] = np.inf
        return np.concatenate([magnitudes, [np.nan], -magnitudes[1:]]).astype(np.float32)
    form, codes = _LAYOUTS[dtype], np.arange(1 << dtype.bits - 1)
    binade = np.maximum((codes >> form.fraction_bits) - 1, 0)
    magnitudes = np.ldexp(codes - (binade << form.fraction_bits), binade + form.least_exponent - form.fraction_bits)
    beyond = np.where((codes == form.overflow) & (form.overflow != form.nan), np.inf, np.nan)
    magnitudes = np.where(codes > form.largest, beyond, magnitudes)
    return np.concatenate([magnitudes, -magnitudes]).astype(np.float32)
