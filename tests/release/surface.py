"""Lists the public names, parameters and flags. `python surface.py > FILE` freezes those of the installed release."""

import argparse
import ast
import inspect
import sys
from enum import Enum
from importlib import import_module

import numpy as np
import torch  # noqa: F401  # release 0.1.0 needs it before torch_npu

import ptojax
import ptojax.cli

MODULES = ("ptojax", "ptojax.isa", "ptojax.isa.vf", "ptojax.ops", "ptojax.cost", "pypto_pro.language")
STAND_INS = ("pypto_pro", "pypto_pro.runtime.jit", "pypto_pro.runtime.tilingkey")
STAND_INS += ("pypto_pro.language.parser.diagnostics", "pypto", "torch_npu")
COMMANDS = ("run", "check", "cost", "calibrate", "lower", "exec", "sweep", "isa", "conform", "bench")
OPERATORS = ("__call__", "__getitem__", "__iter__", "__len__", "__bool__")


def surface():
    """For each name, its parameters as in `(a, b=1)`, a flag's as in `[one a b]`, or nothing."""
    ptojax.install_pypto()
    found = {}
    for name in (*MODULES, *STAND_INS):
        module = import_module(name)
        for member in module.__all__ if name in MODULES else [x for x in vars(module) if _is_public(x)]:
            found |= _entries(f"{name}.{member}", getattr(module, member))
    for value in _returned():
        found |= _members(f"<{type(value).__name__}>", value)
    return found | {"<Trace>.assembly": _parameters(_copy.trace(_ROW, _ROW).assembly)} | _flags()


def breaks(frozen, current):
    """What a program that was written against `frozen` may trip over."""
    return [
        f"{name}{then} is now {current.get(name, 'gone')}"
        for name, then in frozen.items()
        if name not in current or not _accepts(then, current[name])
    ]


def parse(text):
    return {name: rest for name, _, rest in (line.partition("\t") for line in text.splitlines())}


def _accepts(then, now):
    if then == now or not then:
        return True
    if then[0] != now[:1]:
        return False
    if then[0] == "[":
        (form, *choices), (new_form, *new_choices) = then[1:-1].split(), now[1:-1].split()
        return form == new_form and (not new_choices or (bool(choices) and {*choices} <= {*new_choices}))
    old, new = (ast.parse(f"def f{text}: ...").body[0].args for text in (then, now))
    (old_places, old_names, old_defaults), (places, names, defaults) = _sorted_out(old), _sorted_out(new)
    added = {*places[len(old_places) :], *names} - {*old_names, *places[: len(old.posonlyargs)]}
    return (
        len(places) >= len(old_places)
        and all(x == y for x, y in zip(old_places, places, strict=False) if x in old_names)
        and old_names <= names
        and all(defaults.get(x) == old_defaults[x] for x in old_defaults)
        and added <= defaults.keys()
        and (not old.vararg or bool(new.vararg and len(places) == len(old_places)))
        and (not old.kwarg or bool(new.kwarg))
    )


def _sorted_out(arguments):
    """The parameters that go by position, those that go by name, and the defaults."""
    places = [x.arg for x in (*arguments.posonlyargs, *arguments.args)]
    pairs = [*zip(places[::-1], arguments.defaults[::-1], strict=False)]
    pairs += [(x.arg, value) for x, value in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if value]
    return places, {x.arg for x in (*arguments.args, *arguments.kwonlyargs)}, {x: ast.unparse(y) for x, y in pairs}


def _is_public(name):
    return not name.startswith("_")


def _entries(name, value):
    if isinstance(value, type) and issubclass(value, Enum):
        return {name: ""} | {f"{name}.{member}": "" for member in value.__members__}
    if type(value).__name__ == "Namespace":
        inner = (_entries(f"{name}.{x}", member) for x, member in vars(value).items() if _is_public(x))
        return {name: ""} | {key: text for entries in inner for key, text in entries.items()}
    if type(value).__name__ == "Builtin":  # its function takes the core first
        return {name: _parameters(value.function, skipped=1)}
    if ".Vf." in name:  # `ptojax.isa.vf` has their parameters
        return {name: ""}
    return {name: _parameters(value)} | (_members(name, value) if isinstance(value, type) else {})


def _members(name, value):
    """Without those that Python's own types lend it."""
    cls = value if isinstance(value, type) else type(value)
    names = {x for base in cls.__mro__ if base.__module__.startswith("ptojax") for x in vars(base)}
    members = {x: getattr(cls, x, None) for x in sorted(names | {*getattr(value, "__dict__", ())})}
    return {
        f"{name}.{x}": _parameters(member, skipped=inspect.isfunction(member)) if _is_public(x) else ""
        for x, member in members.items()
        if _is_public(x) or x in OPERATORS
    }


class _Text(str):
    __repr__ = str.__str__


def _parameters(function, skipped=0):
    """Nothing for a constructor that is not for users, or for what is no function of ptojax."""
    if not callable(function) or not getattr(function, "__module__", "").startswith("ptojax"):
        return ""
    try:
        parameters = list(inspect.signature(function).parameters.values())[skipped:]
    except ValueError:
        return ""
    if any(not _is_public(x.name) for x in parameters):
        return ""
    return str(inspect.Signature([x.replace(annotation=x.empty, default=_default(x.default)) for x in parameters]))


def _default(value):
    if isinstance(value, Enum):
        return _Text(value.name)
    is_plain = value is inspect.Parameter.empty or isinstance(value, int | float | str | tuple | None)
    return value if is_plain else _Text("...")


_ROW = np.ones((1, 8), np.float32)
_SEEN_INSIDE = []


@ptojax.kernel
def _copy(x, out):
    tile = ptojax.Tile((1, 8), "f32")
    ptojax.TASSIGN(tile, 0)
    _SEEN_INSIDE[:] = x, tile, ptojax.TLOAD(tile, x)
    ptojax.TSTORE(out, tile)


def _returned():
    """One of each kind of object that the public functions give."""
    tensors = {"x": ptojax.Input((1, 8), "f32"), "out": ptojax.Output((1, 8), "f32")}
    estimate = _copy.cost(_ROW, _ROW)
    yield from (*tensors.values(), _copy, *_SEEN_INSIDE, _copy.check(_ROW, _ROW)[0])
    yield from (estimate, estimate.chip, estimate.lines[0], estimate.constants[0], estimate.timeline[0])
    yield from (ptojax.ops.relu_tiling(64, "f32"), ptojax.Int64Pair.from_numpy(np.ones(1, np.int64)))
    yield ptojax.Sweep(_copy, lambda x: x, tensors).run(1)


def _flags():
    found = {}
    for command in COMMANDS:
        import_module(f"ptojax.cli.{command}").add_arguments(parser := argparse.ArgumentParser(add_help=False))
        positions = (f"#{position}" for position in range(1, 99))
        for action in parser._actions:
            default = "" if action.default is None else f"={action.default}".replace(" ", "")
            form = f"{type(action).__name__.strip('_').removesuffix('Action')}:{action.nargs}{default}"
            text = f"[{' '.join([form, *map(str, action.choices or ())])}]"
            found |= {f"ptojax {command} {flag}": text for flag in action.option_strings or [next(positions)]}
    return found


if __name__ == "__main__":
    sys.stdout.writelines(f"{name}\t{text}".rstrip() + "\n" for name, text in surface().items())
