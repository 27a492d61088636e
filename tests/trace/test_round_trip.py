"""Random programs, right and wrong, keep their values, findings and cost when they are printed and parsed."""

import random

import numpy as np
import pytest

import ptojax
from support.round_trip import assert_survives_printing

PHASES = ("", ", phase='final'")
PIPES = ("V", "MTE2", "MTE3", "S")
ARGUMENTS = {"x": np.arange(512, dtype=np.float32).reshape(32, 16) % 7, "out": np.zeros((32, 16), np.float32)}


class Writer:
    """Writes a kernel's source. Each choice goes wrong with the chance `risk`."""

    def __init__(self, seed):
        self.random, self.lines, self.events = random.Random(seed), [], 0
        self.pick = self.random.choice
        self.risk = self.pick([0, 0, 0.03, 0.1])
        self.settings = {"target": self.pick(["a5", "a2a3"]), "cores": self.pick([1, 1, 2])}
        self.settings["strict"] = self.pick([True, False])
        self.cores = self.pick([{}, {}, {}, {}, {"kind": "vector"}, {"kind": "cube"}, {"mixed": True}, {"mixed": True}])
        self.is_placed = self.pick([0, 0.5, 1])

    def either(self, right, *wrong, times=1):
        return self.pick(wrong) if self.random.random() < times * self.risk else right

    def tile(self):
        return self.either(self.pick("abc"), "a[0:2, :]", "b[2:6, 8:]", "c[:, 1:]", "a[0:4, 0:8]")

    def window(self, tensor, tile):
        top, left = self.either(self.pick([0, 8, 16]), 28), self.either(0, 8)
        whole = self.either(tensor, f"{tensor}.view((20, 12), (16, 1))", f"{tensor}.view((8, 16), offset=400)")
        rows = self.either(f"{tile}.valid[0]", 3, 8)
        return f"{whole}[{top} : {top} + {rows}, {left} : {left} + {tile}.valid[1]]"

    def instruction(self, name, *operands):
        awaited = [f"e{self.random.randrange(self.events)}"] if self.events and self.random.random() < 0.4 else []
        self.events += 1
        return f"e{self.events - 1} = {name}({', '.join([*operands, *awaited])})"

    def statement(self):
        pick, a, b, c = self.pick, self.tile(), self.tile(), self.tile()
        (first, second), number = self.random.sample(PIPES, 2), pick([0, 1])
        flag, mutex = f"'{first}', '{second}', {number}", f"'{first}', {number}"
        return pick(
            [
                lambda: [self.instruction("TLOAD", a, self.window("x", a))],
                lambda: [self.instruction("TSTORE", self.window("out", a), a)],
                lambda: [self.instruction("TSTORE", self.window("out", a), a)],
                lambda: [self.instruction("TADD", a, b, c)],
                lambda: [self.instruction("TMULS", a, b, "-0.5")],
                lambda: [f"sums.set_valid({self.either(f'{a}.valid[0]', 2)}, 1)", f"TROWSUM(sums, {a}, scratch)"],
                lambda: [f"for t in (a, b, c): t.set_valid({pick([0, 3, 8])}, 16)"],
                lambda: [f"{pick('abc')}.set_valid({self.either('*a.valid', '5, 16', '8, 8', '9, 16')})"],
                lambda: [f"TSUBVIEW(part, {pick('abc')}, {pick([0, 4])}, {self.either(0, 1)})", "TNEG(part, part)"],
                lambda: [f"Tile((2, {self.either(8, 7)}), 'f32')"],
                lambda: [f"{pick(['a', 'out'])}.set_value(1, {self.either(2, 17)}, x.get_value(3, 3))"],
                lambda: [f"set_flag({flag})", f"wait_flag({flag})"][:: self.either(1, -1, 2, -2, times=8)],
                lambda: [f"get_buf({mutex})", *self.statement(), self.either(f"rls_buf({mutex})", "pass", times=8)],
                lambda: [self.either(f"pipe_barrier('{pick([*PIPES[:3], 'ALL'])}')", "SYNCALL()")],
                lambda: ["TMATMUL(total, left, right, phase='final')", f"TSTORE(out[:16], total{pick(PHASES)})"],
                self.between_cores,
            ]
        )()

    def between_cores(self):
        if not self.cores.get("mixed") or self.random.random() < 0.5:
            return ["set_cross_core('MTE3', 1, 'inter_block')", "wait_cross_core('MTE2', 1, 'inter_block')"]
        freed = self.either("queue.free()", "", times=8)
        taken = f"queue.pop(half); TSTORE(out[16:][8 * sub_block_idx() :][:8], half); {freed}"
        return ["if core_kind() == 'cube': TMATMUL(total, left, right); queue.push(total)", f"else: {taken}"]

    def source(self):
        lines = [
            "a, b, c, scratch, half = (Tile((8, 16), 'f32') for _ in range(5))",
            "sums, part = Tile((8, 8), 'f32', valid=(8, 1)), Tile((8, 16), 'f32', valid=(4, 16))",
            "left, right, total, staged = (Tile((16, 16), 'f32', loc) for loc in ('left', 'right', 'acc', 'mat'))",
            "queue = Queue('vector', depth=1, split='rows')",
        ]
        for number, name in enumerate(("a", "b", "c", "total")):
            if self.random.random() < self.is_placed:
                lines.append(f"TASSIGN({name}, {self.either(512 * number, 256, 8, 1 << 20)})")
        lines += [self.either(f"TLOAD({name}, x[:8])", "pass") for name in "abc"]
        lines += ["TLOAD(staged, x[:16]); TMOV(left, staged); TMOV(right, staged)", "pipe_barrier('ALL')"]
        lines += [line for _ in range(self.random.randrange(1, 10)) for line in self.statement()]
        return "def program(x, out):\n" + "".join(f"    {line}\n" for line in lines)


def test_values_findings_and_cost_survive_printing_and_parsing(request):
    first, count = (request.config.getoption(name) for name in ("--first-seed", "--programs"))
    kinds, ran = set(), 0
    for seed in range(first, first + 2 * count):
        writer, names = Writer(seed), {name: getattr(ptojax, name) for name in ptojax.__all__ if name != "Sweep"}
        exec(source := writer.source(), names)
        kernel = ptojax.kernel(names["program"], **writer.cores).on(**writer.settings)
        try:
            found = assert_survives_printing(kernel, ARGUMENTS, [("dps", "ssa", "sync")[seed % 3]])
        except Exception as error:
            error.add_note(f"seed {seed}, {writer.settings}, {writer.cores}\n{source}")
            raise
        kinds, ran = kinds | {kind for kind, *_ in found["findings"]}, ran + (found["values"] is not None)
    assert ran > count / 2 and {"race", "deadlock", "uninitialized", "out-of-bounds", "constraint"} <= kinds


@pytest.mark.parametrize(("strict", "severity"), [(True, "error"), (False, "warning")])
def test_an_unused_tile_outside_memory_keeps_its_severity(strict, severity):
    @ptojax.kernel
    def program(x, out):
        used, unused = ptojax.Tile((32, 16), "f32"), ptojax.Tile((8, 16), "f32")
        ptojax.TASSIGN(unused, 1 << 20)
        ptojax.TLOAD(used, x)
        ptojax.TSTORE(out, used)

    found = assert_survives_printing(program.on(strict=strict), ARGUMENTS)
    assert found["findings"] == {("capacity", severity, "capacity")}
    assert found["values"] == (None if strict else {"out": ARGUMENTS["x"].tobytes()})
