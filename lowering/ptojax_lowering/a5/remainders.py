"""Remainders of integers."""

from typing import Any

from ptojax.isa.vf.builder import Builder
from ptojax.isa.vf.ops import arithmetic
from ptojax.isa.vf.record import Mask, Register


def floored(vf: Builder, a: Register, b: Register, mask: Mask) -> Any:
    return arithmetic.lanewise(vf, arithmetic.VMOD, [a, b], mask)


def truncated(vf: Builder, a: Register, b: Register, mask: Mask) -> Any:
    return arithmetic.sub(vf, a, arithmetic.mul(vf, arithmetic.div(vf, a, b, mask), b, mask), mask)
