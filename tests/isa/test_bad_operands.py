"""Whatever an instruction is given, the answer is a result, a finding or a PtoError."""

import inspect
import random
from contextlib import suppress
from typing import get_args

import jax
import numpy as np
import pytest

import ptojax
from ptojax import PtoError, Tile, isa
from ptojax.isa.checks import broken_rules
from ptojax.isa.forms import parameters
from ptojax.isa.operands import Layout
from ptojax.isa.pure import pure_signature
from ptojax.isa.record import REQUIRED, Instruction, rule
from ptojax.isa.tile import FAMILIES
from ptojax.numerics.dtypes import ALL
from ptojax.targets import A5, LOCATIONS, TARGETS

JUNK = [None, "x", 1.5, -1, 2**70, (), (1, 2), True, 1j, np.zeros(2), np.zeros((2, 2), bool)]
SIZES = [0, 1, 13, 32, 32, 32]


class Draw(random.Random):
    """Operands that are mostly what an instruction wants, so that its later rules are reached too."""

    def __init__(self, op):
        super().__init__(op.summary)
        self.op = op

    def start(self):
        self.target, self.valid = self.choice(TARGETS), (self.choice(SIZES), self.choice(SIZES))
        signatures = (self.op.types or {}).get(self.target) or [[self.choice(ALL)] * len(self.op.letters)]
        self.letters = dict(zip(self.op.letters, self.choice(signatures), strict=False))

    def mostly(self, usual, others):
        return self.choice(others if not usual or self.random() < 0.1 else usual)

    def dtype(self, operand):
        usual = self.letters.get(operand.type, operand.type)
        return self.mostly([usual] if usual in ALL else [], ALL)

    def shape(self):
        return self.mostly([self.valid], [(rows, columns) for rows in SIZES for columns in SIZES])

    def setting(self, operand):
        usual = {"words": [(1, 2), (1, 2, 3, 4)], "integers": [(1, 1)], "pad": ["min"], "flag": [True, False]}
        choices = usual.get(operand.kind, [0, 1, 7, 32]) if isinstance(operand.kind, str) else list(operand.kind)
        return self.mostly(choices, JUNK)

    def in_kernel(self, operand, tensors):
        if not operand.is_place:
            return self.setting(operand)
        kind = self.mostly([operand.kind], ["tile", "window", "image", "junk"])
        dtype, (rows, columns) = self.dtype(operand), self.shape()
        if kind == "window":
            return tensors[dtype.name][:rows, :columns]
        if kind == "image":
            return ptojax.ConvTile((1, 1, 4, 4, 32 // dtype.size), dtype)
        loc, layout = self.mostly(operand.spaces, LOCATIONS), self.mostly(operand.layouts, get_args(Layout))
        return self.choice(JUNK) if kind == "junk" else Tile((32, 64), dtype, loc, layout, (rows, columns))

    def in_function(self, name):
        if name == "shape":
            return self.mostly([self.shape()], JUNK)
        if name.endswith("dtype"):
            return self.mostly([self.dtype(self.op.results[0]).name], JUNK)
        if not (operand := self.op.operand[name]).is_place:
            return self.setting(operand)
        return self.mostly([np.zeros(self.shape(), self.dtype(operand).numpy)], JUNK)


TENSORS = {dtype.name: jax.ShapeDtypeStruct((32, 32), dtype.numpy) for dtype in ALL}


@pytest.mark.parametrize("family", FAMILIES)
def test_check_reports_and_does_not_crash(family):
    @ptojax.kernel
    def uses(draw, **tensors):
        for _ in range(20):
            draw.start()
            wanted = [x for x in parameters(draw.op) if x.default is REQUIRED or draw.random() < 0.5]
            with suppress(PtoError):
                getattr(ptojax, draw.op.name)(**{x.name: draw.in_kernel(x, tensors) for x in wanted})

    findings = [
        x for op in FAMILIES[family] for target in TARGETS for x in uses.on(target.name).check(Draw(op), **TENSORS)
    ]
    assert findings and all(finding.lines for finding in findings)


@pytest.mark.parametrize("family", [name for name, ops in FAMILIES.items() if any(op.meaning for op in ops)])
def test_pure_functions_raise_only_pto_errors(family):
    refusals = 0
    for draw in (Draw(op) for op in FAMILIES[family] if op.meaning):
        function = getattr(isa, draw.op.name.lower())
        for _ in range(4):
            draw.start()
            wanted = [x for x in pure_signature(draw.op).parameters.values() if x.default is x.empty]
            given = {x.name: draw.in_function(x.name) for x in wanted} | {"target": draw.target.name}
            try:
                jax.eval_shape(lambda function=function, given=given: function(**given))
            except PtoError:
                refusals += 1
    assert refusals


def test_a_rule_may_take_the_earlier_ones_for_granted_but_nothing_else():
    refuses, crashes = rule("first")(lambda *_: "no"), rule("second")(lambda *_: {}["missing"])
    op = Instruction(name="X", summary="", operands=(), rules=(refuses, crashes, refuses))
    assert [broken.name for broken, _ in broken_rules(op, op.pack(), A5)] == ["first", "first"]
    with pytest.raises(KeyError):
        list(broken_rules(Instruction(name="X", summary="", operands=(), rules=(crashes,)), (), A5))


def test_an_intrinsic_of_one_form_has_a_signature():
    assert str(inspect.signature(ptojax.TTRI)) == "(dst, diagonal, upper=False, *events)"
    assert str(inspect.signature(ptojax.TCI)) == "(dst, start, tmp=None, descending=False, *events)"
