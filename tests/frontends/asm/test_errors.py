"""Faulty assembly gets a PtoError that says where, however it is faulty."""

import random
import re

import numpy as np
import pytest

import ptojax
from ptojax import PtoError
from support.asm import COLLATZ, LEAKY, QUEUED, SQUARES, X

FRAGMENT = """%m = tcmp %a, %b {cmpMode = #pto.cmp<GT>} : !pto.tile<...>
%y = pto.tsel %m, %a, %b : (!pto.tile<...>, !pto.tile<f32, 9, 8>, !pto.tile<f32, 9, 8>) -> !pto.tile<f32, 9, 8>
%h = tcvt %y {rmode = #pto<round_mode RINT>} : !pto.tile<vec, 9x16xf16, valid=9x8, pad=1>
%s = trowsum %y
%v = pto.subview %y[%c, %c] sizes [4, 8] : !pto.tile_buf<vec, 9x8xf32> -> !pto.tile_buf<vec, 4x8xf32>
tdivs %z, 2.0, %v"""
PROGRAMS = [
    (LEAKY, (X, X, 9, 0.5)),
    (COLLATZ, (np.int32([6, 7]), np.int32([0]))),
    (QUEUED, (SQUARES, np.zeros((3, 16, 16), np.float32))),
    (FRAGMENT, (X, X, 0)),
]


@pytest.mark.parametrize(
    ("old", "new", "place", "message"),
    [
        ("pto.tmax", "pto.tmaxx", "25:7", "'tmaxx' is not supported; did you mean tmax"),
        ("pto.tmax", "pto.vmi.vmax", "25:7", "the vmi dialect"),
        ("pto.tmax", "pto.comm.tput", "25:7", "multi-card"),
        ("pto.tmax", '"pto.tmax"', "25:7", "generic form"),
        ("ins(%a, %b", "ins(%a, %c", "25:24", "%c is not defined"),
        ("ins(%a, %b : !rows, ", "ins(%a : ", "25:7", "do not fit TMAX"),
        ("ins(%a, %b : !rows, !rows)", "ins(%a, %b : !rows, !rows) {fast = true}", "25:7", "no attribute fast"),
        ("ins(%a, %b : !rows", "ins(%a, %b : !cols", "25:29", "alias '!cols' is not defined"),
        ("ins(%a, %b : !rows", "ins(%a, %b : !pto.tile_buf<vec, 4x8xf16>", "25:20", "%a is 4x8xf32 in vec"),
        ("%slope: f32", "%slope: !pto.vreg<32xf32>", "4:83", "a register has 256 bytes"),
        ("4x8xf32, valid", "4x8xf33, valid", "2:9", "unsupported element type 'f33'"),
        ("rows=4", "rows=4000000000", "15:12", "take at most"),
        ("%a = pto.alloc_tile valid_row = %rows", "%a = pto.alloc_tile", "14:12", "valid_row must be given"),
        ("arith.subi", "arith.divsi", "12:15", "divsi of 9 and 0 is not defined"),
        ("step %c4", "step %c0", "11:5", "step must be positive"),
        ("<EVENT_ID1>]\n      pto.wait", "<EVENT_ID2>]\n      pto.wait", "23:7", "deadlock"),
        ("// rows", "@ rows", "12:44", "unexpected character '@'"),
        ('"a3"', '"a9"', "4:13", "target 'a9' is not supported"),
        ("    return\n  }\n}\n", "    return", "29:11", "expected '}', not the end of the file"),
    ],
)
def test_an_error_has_its_place_and_text(old, new, place, message, tmp_path):
    text = LEAKY.replace(old, new)
    (path := tmp_path / "k.pto").write_text(text)
    with pytest.raises(PtoError, match=re.escape(message)) as caught:
        ptojax.load(path)(X, X, 9, 0.5)
    assert str(caught.value).startswith(f"{path}:{place}: ")
    assert text.splitlines()[int(place.split(":")[0]) - 1].strip() in str(caught.value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, X, 9), "missing a required argument: 'slope'"),
        ((X.astype(np.float16), X, 9, 0.5), "%x takes f32, not f16"),
        ((X, X, 9.5, 0.5), "%n must be an integer"),
        ((X, X, X, 0.5), "%n is index, so it takes a number"),
        ((X, None, 9, 0.5), "%out takes an array, not None"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(PtoError, match=message):
        ptojax.parse(LEAKY)(*arguments)


ENDLESS = """func.func @f() {
  %true = arith.constant true
  scf.while : () -> () {
    scf.condition(%true)
  } do {
    pto.barrier <PIPE_V>
    scf.yield
  }
  return
}"""


def test_limits_refuse_and_say_how_to_raise_them():
    with pytest.raises(PtoError, match=r":11:5: .*over 2000000 trips and calls; raise the limit.*max_instructions"):
        ptojax.parse(LEAKY)(X, X, 4 * 10**12, 0.5)
    with pytest.raises(PtoError, match=r"over 100000 trips and calls; raise the limit"):
        ptojax.parse(ENDLESS).on(max_instructions=50_000)()
    with pytest.raises(PtoError, match="over 100 bytes; raise the limit with max_bytes="):
        ptojax.parse(LEAKY, max_bytes=100)
    for opener in ("module {", "scf.execute_region {", "(", "["):
        with pytest.raises(PtoError, match="nests over 64 deep"):
            ptojax.parse("tadd " * (len(opener) == 1) + opener * 10_000)
    with pytest.raises(PtoError, match="calls itself"):
        ptojax.parse("func.func @f() {\nfunc.call @f() : () -> ()\nreturn\n}")


def mutated(text, chance):
    pieces = re.findall(r"\s+|[%!#@]?[\w.]+|.", text)
    strangers = [*'<>{}()[],:=?x-"\n\0', "0", "-1", "1e999", "0x7fffffffffffffff", "9" * 30, "i1", "f16", "index", "to"]
    for _ in range(chance.choice((1, 1, 2, 4))):
        here, kind = chance.choice([i for i, piece in enumerate(pieces) if piece.strip()]), chance.randrange(5)
        alike = [piece for piece in pieces if piece[:1] == pieces[here][:1]]
        pieces[here] = ("", chance.choice(pieces), chance.choice(strangers), *chance.choices(alike, k=2))[kind]
    lines = "".join(pieces).split("\n")
    if chance.random() < 0.2:
        lines.insert(chance.randrange(len(lines)), lines.pop(chance.randrange(len(lines))))
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(len(PROGRAMS)))
def test_mutants_only_ever_raise_pto_error(seed, count=500):
    (text, arguments), chance, survivors = PROGRAMS[seed % len(PROGRAMS)], random.Random(seed), 0
    for _ in range(count):
        try:
            kernel = ptojax.parse(mutated(text, chance)).on(max_instructions=300)
            trace = kernel.trace(*arguments)
            survivors += not trace.first_error
            if not trace.first_error and survivors % 16 == 1:
                kernel(*arguments), str(trace)
        except PtoError as error:
            assert re.match(r"<pto \d+>:\d+:\d+: ", str(error))
    assert count // 50 < survivors < count
