"""Follows advice as a user would: by reading its text, and editing the files."""

import ast
import importlib
import linecache
import re
import sys
from collections import defaultdict
from itertools import accumulate, count
from pathlib import Path

import ptojax
import ptojax.kernels

_SERIALS = count()
_STEP = re.compile(
    r"  (Delete|Replace the barrier on|Before|After) (?:the (?:loop|block) at )?(.*?)(?:\.$|\. Put|, add:| with:)"
)
_SYNC = re.compile(
    r"\s*(set_flag|wait_flag|pipe_barrier|set_cross_core|wait_cross_core|vector_barrier)\((.*)\)\s*(#.*)?$"
)
IN_ASSEMBLY = """\
!band = !pto.partition_tensor_view<8x64xf32>
!tile = !pto.tile_buf<vec, 8x64xf32>
func.func @k(%x: !pto.ptr<f32>, %out: !pto.ptr<f32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %first = arith.constant 0 : i64
  %second = arith.constant 4096 : i64
  %xs = pto.make_tensor_view %x, shape = [%c128, %c64], strides = [%c64, %c1] : !pto.tensor_view<?x?xf32>
  %outs = pto.make_tensor_view %out, shape = [%c128, %c64], strides = [%c64, %c1] : !pto.tensor_view<?x?xf32>
  %b = pto.alloc_tile addr = %second : !tile
  scf.for %top = %c0 to %c128 step %c8 {
    %a = pto.alloc_tile addr = %first : !tile
    %from = pto.partition_view %xs, offsets = [%top, %c0], sizes = [%c8, %c64] : !pto.tensor_view<?x?xf32> -> !band
    %to = pto.partition_view %outs, offsets = [%top, %c0], sizes = [%c8, %c64] : !pto.tensor_view<?x?xf32> -> !band
    pto.tload ins(%from : !band) outs(%a : !tile)
    pto.barrier <PIPE_MTE1>
    pto.tabs ins(%a : !tile) outs(%b : !tile)
    pto.barrier <PIPE_ALL>
    pto.tstore ins(%b : !tile) outs(%to : !band)
    pto.set_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID0>]
    pto.wait_flag[<PIPE_MTE3>, <PIPE_V>, <EVENT_ID0>]
  }
  return
}
"""
"""It lacks two flags, has a needless barrier, and has a full one."""


def _extent(lines, number, is_python):
    """The first and last lines of the block that starts on that line, or of the simple statement that ends there."""
    if is_python:
        nodes = [x for x in ast.walk(ast.parse("\n".join(lines))) if isinstance(x, ast.stmt)]
        node = next(x for x in nodes if number == (x.lineno if hasattr(x, "body") else x.end_lineno))
        return node.lineno, node.end_lineno
    depths = list(accumulate(x.count("{") - x.count("}") for x in lines[number - 1 :]))
    is_block = re.match(r"\s*(for|if)\b", lines[number - 1])
    return number, number + depths.index(0, depths.index(1) if is_block else 0)


def _margin(line):
    return line[: len(line) - len(line.lstrip())]


def follow(advice):
    """Edits the files in place. Other lines keep their text."""
    edits = defaultdict(list)
    for item in advice:
        head, *rest = str(item).splitlines()
        calls = []
        for line in rest:
            if step := _STEP.match(line):
                calls = []
                for place in re.split(", | and ", re.sub("^lines? ", "", step[2])):
                    file, _, number = place.rpartition(":")
                    edits[file or head.partition(":")[0]].append((step[1].split()[0], int(number), calls))
            elif re.match(r" {6}[a-zA-Z]", line):
                calls.append(line.strip())
    for file, steps in edits.items():
        lines, is_python = Path(file).read_text().split("\n"), file.endswith(".py")
        before, after, kept = defaultdict(list), defaultdict(list), list(lines)
        for verb, number, calls in steps:
            margin = _margin(lines[number - 1])
            new = [margin + call for call in calls]
            if verb == "After":
                first, last = _extent(lines, number, is_python)
                after[last] += [_margin(lines[first - 1]) + call for call in calls]
            elif verb == "Before":
                before[number] += new
            else:
                kept[number - 1] = "\n".join(new) or margin + "pass" * is_python
        for new in after.values():
            new.sort(key=lambda line: -len(_margin(line)))
        numbered = enumerate(kept, 1)
        rewrite(file, "\n".join(x for number, line in numbered for x in (*before[number], line, *after[number])))


def rewrite(file, text):
    Path(file).write_text(text)
    linecache.cache.pop(str(file), None)


def loaded(file):
    """The kernel `k` in a file of any language."""
    if Path(file).suffix != ".py":
        return ptojax.load(file)
    names = {"__name__": "kernel_under_advice"}
    exec(compile(Path(file).read_text(), str(file), "exec"), names)
    return names["k"]


def written(folder, text, suffix=".py"):
    file = folder / f"k{next(_SERIALS)}{suffix}"
    file.write_text(text)
    return file


def marked(file, mark):
    """The numbers of the lines that end with this comment."""
    return tuple(number for number, line in enumerate(file.read_text().split("\n"), 1) if line.endswith(f" {mark}"))


class ReferenceCopy:
    """The source of one reference kernel and of its helpers, as files to edit."""

    def __init__(self, folder, name):
        self._name, self._package = name, f"copied_kernels_{next(_SERIALS)}"
        (folder / self._package).mkdir()
        self._folder, self.files = folder, []
        for module in ("pipeline", "bands", name):
            text = Path(ptojax.kernels.__file__).with_name(f"{module}.py").read_text()
            text = re.sub(r"ptojax\.kernels\.(pipeline|bands)", rf"{self._package}.\1", text)
            if "pl.jit" not in text:
                text = text.replace("\nfrom ptojax", "\nfrom ptojax import *\nfrom ptojax", 1)
            self.files.append(folder / self._package / f"{module}.py")
            self.files[-1].write_text(text)

    def problem(self, **sizes):
        for name in [name for name in sys.modules if name.startswith(self._package)]:
            del sys.modules[name]
        importlib.invalidate_caches()
        sys.path.insert(0, str(self._folder))
        writes_none, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            module = importlib.import_module(f"{self._package}.{self._name}")
        finally:
            sys.dont_write_bytecode = writes_none
            sys.path.pop(0)
        return getattr(module, "placed_problem", module.problem)(**sizes)

    def synchronisation(self):
        """Each line alone, and each set with its wait: a name, and the places by file and number."""
        ends = defaultdict(list)
        for file in self.files:
            for number, line in enumerate(file.read_text().split("\n"), 1):
                if call := _SYNC.match(line):
                    yield f"{file.stem}:{number} {line.strip()}", [(file.name, number)]
                    words = call[2].split(", ")
                    ends["" if "barrier" in call[1] else str(words[:2] if "flag" in call[1] else words[1])].append(
                        (file.name, number)
                    )
        yield from ((f"both ends of {name}", places) for name, places in ends.items() if name)

    def delete(self, places):
        for name, number in places:
            (file,) = (x for x in self.files if x.name == name)
            lines = file.read_text().split("\n")
            lines[number - 1] = _margin(lines[number - 1]) + "pass"
            rewrite(file, "\n".join(lines))

    def pad(self):
        """With a full barrier after every instruction."""
        for file in self.files:
            text = file.read_text()
            call = r"^( +)((?:T(?!ASSIGN|RESHAPE)[A-Z_]+|pl\.load|pl\.store|on_registers)\(.*)$"
            barrier = "pl.system.bar_all()" if "pl.jit" in text else "pipe_barrier(PIPE_ALL)"
            rewrite(file, re.sub(call, rf"\1\2\n\1{barrier}", text, flags=re.MULTILINE))
