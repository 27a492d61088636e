"""`Input` and `Output`, which stand for a kernel's tensors in a user's sweep."""

from collections.abc import Callable, Iterable
from copy import copy
from itertools import islice
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptojax.errors import PtoError, dims
from ptojax.isa.hints import ElementType
from ptojax.numerics.dtypes import find_dtype
from ptojax.numerics.host import as_shape
from ptojax.sweep.base.compare import is_number
from ptojax.sweep.declaring.distributions import Distribution, Drawn, OnDevice, among, between, normal

MAX_ELEMENTS, MAX_CHOICES = 2**31, 2**20


class _Tensor:
    def __init__(self, shape: int | Iterable[int], dtype: ElementType) -> None:
        self._type = find_dtype(dtype)
        self.shape: tuple[int, ...] = as_shape(shape)
        self.dtype: np.dtype[Any] = self._type.numpy
        if prod(self.shape) > MAX_ELEMENTS:
            raise PtoError(f"a sweep's tensor has at most 2^31 elements, so it cannot be {dims(self.shape)}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {dims(self.shape)} {self._type}>"


class Input(_Tensor):
    """A tensor, or with the shape `()` a scalar, that is drawn anew for each case.

    As it stands it mixes random bits with edge values: zeros, subnormals, limits, infinities, NaNs and ties.
    Each method gives a copy with another distribution.
    """

    def __init__(self, shape: int | Iterable[int], dtype: ElementType) -> None:
        super().__init__(shape, dtype)
        self._distribution: Distribution = OnDevice("edges", self._type)

    def finite(self) -> "Input":
        """The same mix without infinities and NaNs."""
        return self._with(OnDevice("finite", self._type))

    def uniform(self, low: float, high: float) -> "Input":
        """From `low` to `high`, both included, after rounding them to the type."""
        if _real("low", low) > _real("high", high):
            raise PtoError(f"low is above high: {low} > {high}")
        return self._with(between(self._type, low, high))

    def normal(self, mean: float = 0, std: float = 1) -> "Input":
        """A normal distribution, which ends four standard deviations from its mean."""
        if _real("std", std) <= 0:
            raise PtoError(f"std must be positive, not {std}")
        return self._with(normal(self._type, _real("mean", mean), std))

    def choice(self, values: Iterable[float]) -> "Input":
        """Any of `values`, each as likely as another."""
        if not isinstance(values, Iterable) or not (values := tuple(islice(values, MAX_CHOICES + 1))):
            raise PtoError(f"choice takes a list of one or more numbers, not {values!r}")
        if len(values) > MAX_CHOICES:
            raise PtoError(f"choice takes at most {MAX_CHOICES:,} numbers; use uniform or drawn")
        return self._with(among(self._type, values))

    def drawn(self, function: Callable[[np.random.Generator, tuple[int, ...]], NDArray[Any]]) -> "Input":
        """`function(rng, shape)`, given a NumPy generator that is seeded for the case. Shrinking leaves it as it is."""
        if not callable(function):
            raise PtoError(f"drawn takes a function of a generator and a shape, not {function!r}")
        return self._with(Drawn(function, self._type))

    def _with(self, distribution: Distribution) -> "Input":
        changed = copy(self)
        changed._distribution = distribution
        return changed


class Output(_Tensor):
    """A tensor that the kernel writes. It starts as poison, so a lane that is left unwritten is a mismatch.

    With `valid`, only that corner is held to the reference, and the rest must stay unwritten.
    """

    def __init__(
        self, shape: int | Iterable[int], dtype: ElementType, valid: int | Iterable[int] | None = None
    ) -> None:
        super().__init__(shape, dtype)
        self.valid: tuple[int, ...] = self.shape if valid is None else as_shape(valid)
        if len(self.valid) != len(self.shape) or any(a > b for a, b in zip(self.valid, self.shape, strict=True)):
            raise PtoError(f"a valid region of {dims(self.valid)} does not fit an output of {dims(self.shape)}")


def _real(name: str, given: Any) -> Any:
    if not (is_number(given) and abs(given) < 2**1000):
        raise PtoError(f"{name} must be a finite number, not {given!r}")
    return given
