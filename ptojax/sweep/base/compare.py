"""How far a result is from the reference, and whether that is too far. All of it is exact, and runs on the host."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ptojax.errors import PtoError

# The bins of a histogram, from best to worst. Those between ONE_ULP and NAN each reach twice as far as the last.
SAME_BITS, SAME_VALUE, ONE_ULP, NAN, STRAY = 0, 1, 2, 67, 68
BINS = STRAY + 1
_NAMED_BINS = {SAME_BITS: "same bits", SAME_VALUE: "0, other bits", NAN: "NaN against a number", STRAY: "stray write"}


class Size(NamedTuple):
    """Of error. Failures of different sizes are likely to have different causes."""

    name: str
    bins: range


SIZES = (
    Size("other bits of the same value", range(SAME_VALUE, ONE_ULP)),
    Size("1 ULP", range(ONE_ULP, ONE_ULP + 1)),
    Size("2 to 256 ULPs", range(ONE_ULP + 1, ONE_ULP + 9)),
    Size("over 256 ULPs", range(ONE_ULP + 9, NAN)),
    Size(_NAMED_BINS[NAN], range(NAN, STRAY)),
    Size(_NAMED_BINS[STRAY], range(STRAY, BINS)),
)


@dataclass(frozen=True)
class Comparison:
    """A lane passes if its bits are the reference's, or if it is within either limit that is given."""

    ulps: int | None = None
    rtol: float | None = None
    atol: float | None = None
    nan_bits: bool = True
    """Whether two NaNs must have the same bits too."""

    def __post_init__(self) -> None:
        for name, plain in (("ulps", int), ("rtol", float), ("atol", float)):
            if (limit := getattr(self, name)) is None:
                continue
            if not (is_number(limit) and 0 <= limit < 2**64 and plain(limit) == limit):
                raise PtoError(f"{name} must be a {'whole ' * (plain is int)}number from 0 to 2^64, not {limit!r}")
            object.__setattr__(self, name, plain(limit))
        if not isinstance(self.nan_bits, bool):
            raise PtoError(f"nan_bits must be True or False, not {self.nan_bits!r}")

    def __str__(self) -> str:
        tolerances = " and ".join(
            f"{name} {x:g}" for name in ("rtol", "atol") if (x := getattr(self, name)) is not None
        )
        limits = [f"{self.ulps} ULP" if self.ulps is not None else "", tolerances]
        return f"within {' or '.join(filter(None, limits))}" if any(limits) else "bit for bit"

    def judge(self, got: NDArray[Any], want: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """For each lane, its bin and whether it fails."""
        apart, is_same = ulps_apart(got, want), bits_of(got) == bits_of(want)
        with np.errstate(all="ignore"):
            got_nan, want_nan = np.isnan(got), np.isnan(want)
            passes = np.zeros_like(is_same) if self.ulps is None else apart <= self.ulps
            if self.rtol is not None or self.atol is not None:
                wanted = want.astype(np.float64)
                error = apart if want.dtype.kind in "iu" else abs(got.astype(np.float64) - wanted)
                limit = (self.atol or 0) + (self.rtol or 0) * abs(wanted)
                passes |= np.isfinite(error) & (error <= limit)
        bins = np.where(apart == 0, SAME_VALUE, ONE_ULP + np.frexp(apart.astype(np.float64) - 1)[1])
        bins = np.where(got_nan | want_nan, np.where(got_nan & want_nan, SAME_VALUE, NAN), bins.clip(max=NAN - 1))
        passes = np.where(got_nan | want_nan, got_nan & want_nan & (not self.nan_bits), passes)
        return np.where(is_same, SAME_BITS, bins), ~(passes | is_same)


def is_number(given: object) -> bool:
    return isinstance(given, int | float | np.integer | np.floating) and not isinstance(given, bool)


def bin_label(number: int) -> str:
    if number in _NAMED_BINS:
        return _NAMED_BINS[number]
    power = number - ONE_ULP
    return str(2**power) if power < 2 else f"up to {2**power:,}" if power < 17 else f"up to 2^{power}"


def bits_of(array: Any) -> Any:
    return array.view(f"u{array.itemsize}")


def ulps_apart(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.uint64]:
    """How many steps of their type lie between two numbers. The two zeros are none apart."""
    a, b = ordinals(a), ordinals(b)
    steps: NDArray[np.uint64] = np.maximum(a, b).view(np.uint64) - np.minimum(a, b).view(np.uint64)
    return steps


def ordinals(array: NDArray[Any]) -> NDArray[Any]:
    """64-bit integers that count through the numbers of a type in order."""
    if array.dtype.kind in "iu":
        return array.astype(f"{array.dtype.kind}8")
    bits, sign = array.view(f"u{array.itemsize}").astype(np.int64), sign_of(array.dtype)
    return np.where(bits & sign, sign - bits, bits)


def sign_of(dtype: np.dtype[Any]) -> int:
    """A float type's sign bit, or 0 if it has none."""
    return 1 << 8 * dtype.itemsize - 1 if dtype != ml_dtypes.float8_e8m0fnu else 0
