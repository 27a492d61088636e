"""The scalar functions of `pl.simt`, printed as VPTO and read back, against Python's."""

import math
import runpy

import numpy as np

import ptojax

SOURCE = """\
from support.vf import pl
@pl.vector_function(mode="simt", max_threads=8)
def body(x, out):
    t = pl.simt.linear_thread_idx()
    a, b = x[0, t], x[1, t]
{lines}
@pl.jit
def kernel(x: pl.Tensor[[2, 8], pl.{dtype}], out: pl.Tensor[[{count}, 8], pl.{dtype}]):
    with pl.section_vector():
        body[8](x, out)
"""
OF_FLOATS = {
    **{f"{name}(a)": getattr(math, name) for name in ("asin", "expm1")},
    "tgamma(-a)": lambda a: math.gamma(-a),
    "cospi(b)": lambda b: math.cos(math.pi * b),
    "erfcx(b)": lambda b: math.exp(b * b) * math.erfc(b),
    "logb(b)": lambda b: math.frexp(b)[1] - 1,
    "ldexp(a, 5)": lambda a: a * 32,
    "rint(b)": round,
    "saturate(b)": lambda b: min(max(b, 0), 1),
    "fdim(a, b)": lambda a, b: max(a - b, 0),
    **{f"{name}(b, a)": getattr(math, name) for name in ("atan2", "hypot", "remainder", "fmod")},
}
OF_INTEGERS = {
    "popcount(a)": lambda a: (a % 2**32).bit_count(),
    "clz(a)": lambda a: 32 - (a % 2**32).bit_length(),
    "ffs(a)": lambda a: (a & -a).bit_length(),
    "brev(a)": lambda a: int(f"{a % 2**32:032b}"[::-1], 2),
    "mul_hi(a, b)": lambda a, b: a * b >> 32,
    "mul24(a, b)": lambda a, b: math.prod((x + 2**23) % 2**24 - 2**23 for x in (a, b)),
    "hadd(a, b)": lambda a, b: a + b >> 1,
    "rhadd(a, b)": lambda a, b: a + b + 1 >> 1,
    "sad(a, b, 7)": lambda a, b: abs(a - b) + 7,
    "byte_perm(a, b, 0x1054)": lambda a, b: b % 2**16 + a % 2**16 * 2**16,
}


def found_and_expected(tmp_path, functions, x, dtype):
    lines = "\n".join(f"    out[{row}, t] = pl.simt.{call}" for row, call in enumerate(functions))
    (path := tmp_path / "functions.py").write_text(SOURCE.format(lines=lines, dtype=dtype, count=len(functions)))
    arrays = x, np.zeros((len(functions), 8), x.dtype)
    printed = runpy.run_path(str(path))["kernel"].on().trace(*arrays).assembly()
    columns = [dict(zip("ab", column, strict=True)) for column in x.T.tolist()]
    expected = [
        [function(*(own[name] for name in call.partition("(")[2] if name in own)) for own in columns]
        for call, function in functions.items()
    ]
    return ptojax.parse(printed)(*arrays)["out"], expected


def test_floats_are_rounded_once(tmp_path, rng):
    x = np.float32([rng.uniform(0.01, 0.99, 8), rng.uniform(-9, 9, 8)])
    found, expected = found_and_expected(tmp_path, OF_FLOATS, x, "DT_FP32")
    np.testing.assert_array_equal(found, np.float32(expected))


def test_integers_wrap(tmp_path, rng):
    x = rng.integers(-(2**31), 2**31, (2, 8), np.int32)
    x[:, :3] = [0, 2**31 - 1, -(2**31)], [-1, 2**31 - 1, 96]
    found, expected = found_and_expected(tmp_path, OF_INTEGERS, x, "DT_INT32")
    np.testing.assert_array_equal(found, np.int64(expected).astype(np.int32))
