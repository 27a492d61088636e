"""The cost of one instruction on an idle core."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, cached_property, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ptojax.cost import chips, registers
from ptojax.cost.chips import Chip, ChipLike
from ptojax.cost.estimate import Estimate
from ptojax.cost.inputs import CostInputs, Route, data_operands
from ptojax.cost.operations import operation_body
from ptojax.cost.rules import SIZED, control_work, specimen, work_of
from ptojax.cost.trust import INSTRUCTIONS
from ptojax.cost.work import Work
from ptojax.errors import PtoError, listing
from ptojax.isa.record import Instruction, Pipe
from ptojax.isa.regions import GLOBAL
from ptojax.isa.tile import FORMS, refuse_if_multi_card
from ptojax.isa.vf.call import VF
from ptojax.isa.vf.operation import lacks_registers
from ptojax.isa.vf.ops import OPERATIONS
from ptojax.numerics.dtypes import DType, find_dtype
from ptojax.numerics.host import is_traced
from ptojax.targets import LOCATIONS, Target, TargetName, find_target

MOST_ELEMENTS = 1 << 26
_FORMS = {name.lower(): forms for name, forms in FORMS.items()}
_SPACES = {"ub": "vec", "l1": "mat", "l0a": "left", "l0b": "right", "l0c": "acc"} | {x: x for x in (GLOBAL, *LOCATIONS)}
_LOOPS = ("default", *(f"{rank}d_{update}post_update" for rank in (1, 2) for update in ("", "no_")))
_CHOICES = {"impl": _LOOPS, "precision": ("default", "high"), "strided": ("false", "true")}
_SIZES = ("k", "n", "gm_outer")
_WITHOUT_EFFECT = ("binary", "dst", "in_place", "order", "pad", "round", "saturate", "shape", "src")
_IMAGE_AXES = ("N", "D", "C1", "H", "W")
PARAMS = (*_CHOICES, *_SIZES, "path", "layout", *_WITHOUT_EFFECT, *_IMAGE_AXES)


class InstructionEstimate(Estimate):
    def __init__(self, work: Work, pipe: Pipe, is_legal: Any, chip: Chip) -> None:
        if chip.cache_mib is None:  # such a calibration takes each byte's first use to miss
            work = Work(tuple(terms | {"memory_byte": terms.get("shared_byte", 0)} for terms in work.bounds))
        self._work, self._pipe, self._is_legal, self.chip = work, pipe, is_legal, chip

    @cached_property
    def _bounds(self) -> list[Any]:
        values = self.chip._in_cycles
        return [sum(values[name] * count for name, count in terms.items()) for terms in self._work.bounds]

    @cached_property
    def cycles(self) -> Any:
        if any(isinstance(x, jax.Array) for x in (*self._bounds, self._is_legal)):
            return jnp.where(self._is_legal, reduce(jnp.maximum, self._bounds), jnp.nan)
        cycles = reduce(np.maximum, self._bounds) * self._is_legal
        return cycles if np.ndim(cycles) else float(cycles)

    @property
    def pipes(self) -> dict[str, Any]:
        return {self._pipe.name: 1.0}

    @property
    def _family(self) -> str:
        return INSTRUCTIONS

    def _counts(self) -> dict[str, float]:
        terms = self._work.bounds[int(np.argmax(self._bounds))]
        return {name: count * self.chip._rates[name] for name, count in terms.items()}


def instruction(
    name: str,
    dtype: Any,
    shape: tuple[Any, Any],
    /,
    valid: tuple[Any, Any] | None = None,
    dst_dtype: Any = None,
    target: TargetName | None = None,
    chip: ChipLike = None,
    **params: Any,
) -> Estimate:
    """The cost of a tile instruction, or of a loop of one register operation, on tiles of `dtype` and `shape`.

    Sizes may be arrays, or traced by JAX; a traced size that is not legal gives NaN. The target is the chip's, or a5.

    params: `k` and `n` of a product, whose m is the valid rows; `path` of a transfer, such as "gm>mat", its `layout`,
        the matrices that it moves (`gm_outer`) and whether it is `strided`; `precision="high"`; and `impl`, of which a
        "2d" variant keeps dense rows apart. The other keys of a measurement are accepted, and change nothing.
    """
    priced = chips.chip(chip, target)
    machine, given = find_target(priced.target), _read_params(params)
    sizes = {key: _size(key, params[key]) for key in _SIZES if params.get(key) not in (None, "")}
    shape, valid = _pair("shape", shape), _pair("valid", shape if valid is None else valid)
    is_legal = _require_legal(shape, valid, sizes)
    is_dense = (valid[1] == shape[1]) * (not given.get("impl", "").startswith("2d"))
    types = find_dtype(dtype), None if dst_dtype in (None, "") else find_dtype(dst_dtype)

    key = name.lower() if isinstance(name, str) else ""
    if key not in _FORMS and (operation := OPERATIONS.get(key.removeprefix("vf."))):
        if fault := lacks_registers(machine):
            raise PtoError(f"vf.{operation.name}: {fault}")
        body, bits = operation_body(operation, *types), max(x.bits for x in types if x)
        work = registers.loop_work(CostInputs(VF, types[0], types[1] or types[0], *valid, is_dense), body, bits)
        return InstructionEstimate(work, Pipe.V, is_legal, priced)

    op, source, result, route, pipe = _form(key or repr(name), *types, _route(given.get("path")), machine)
    if op.cost_class not in SIZED:
        return InstructionEstimate(control_work(op), pipe, is_legal, priced)
    use = CostInputs(op, source, result, *valid, is_dense, route, is_precise=given.get("precision") == "high")
    if op.cost_class == "cube":
        use = use._replace(cols=sizes.get("n", use.cols), depth=sizes.get("k", use.cols))
    elif GLOBAL in route:
        use = use._replace(
            depth=sizes.get("gm_outer", 1),
            is_strided=given.get("strided") == "true" or "coalesce" in op.operand,
            is_cut=given.get("layout", "nd") in ("nd", "dn", "nd2nz", "dn2zn", "dn2nz"),
        )
    return InstructionEstimate(work_of(use, machine), pipe, is_legal, priced)


def _read_params(params: Mapping[str, Any]) -> dict[str, str]:
    if strangers := [key for key in params if key not in PARAMS]:
        raise PtoError(f"an instruction's cost has no parameter {strangers[0]!r}; choose {listing(PARAMS)}")
    given = {key: str(value).lower() for key, value in params.items() if key not in _SIZES and value is not None}
    for key, choices in _CHOICES.items():
        if given.get(key, choices[0]) not in choices:
            raise PtoError(f"{key} must be {listing(choices)}, not {params[key]!r}")
    return given


def _route(path: str | None) -> Route | None:
    if path is None:
        return None
    start, _, end = path.partition(">")
    if start not in _SPACES or end not in _SPACES:
        raise PtoError(f"path must join two of {listing(_SPACES, 'and')} with '>', not be {path!r}")
    return _SPACES[start], _SPACES[end]


def _size(name: str, given: Any) -> Any:
    if isinstance(given, str):
        with suppress(ValueError):
            given = int(given)
    if type(given) is int:
        return given
    array = given if isinstance(given, jax.Array) else np.asarray(given)
    if array.dtype.kind not in "iu":
        raise PtoError(f"{name} must be a whole number, or an array of them, not {given!r}")
    return array.astype(np.int32 if isinstance(given, jax.Array) else np.int64)


def _pair(name: str, given: Any) -> tuple[Any, Any]:
    if not isinstance(given, tuple | list | np.ndarray | jax.Array) or getattr(given, "ndim", 1) < 1 or len(given) != 2:
        raise PtoError(f"{name} must be (rows, columns), not {given!r}")
    return _size(name, given[0]), _size(name, given[1])


def _require_legal(shape: tuple[Any, Any], valid: tuple[Any, Any], sizes: Mapping[str, Any]) -> Any:
    """Raises for sizes that are known, and gives a flag for those that are traced."""
    conditions: dict[str, Callable[[], Any]] = {
        f"shape must be positive and have at most {MOST_ELEMENTS} elements": lambda: (
            (shape[0] > 0) & (shape[1] > 0) & (shape[0] <= MOST_ELEMENTS // (shape[1] + (shape[1] == 0)))
        ),
        "valid must be positive and fit in shape": lambda: (
            (valid[0] > 0) & (valid[1] > 0) & (valid[0] <= shape[0]) & (valid[1] <= shape[1])
        ),
        f"{listing(sizes or _SIZES, 'and')} must be 1 to {MOST_ELEMENTS}": lambda: reduce(
            lambda holds, size: holds & (size > 0) & (size <= MOST_ELEMENTS), sizes.values(), True
        ),
    }
    is_legal: Any = True
    for text, condition in conditions.items():
        try:
            is_legal = is_legal & condition()
        except (ValueError, TypeError):
            raise PtoError("the arrays of sizes must broadcast to one shape") from None
        if not (is_legal is True or is_traced(is_legal) or np.all(is_legal)):
            raise PtoError(text + (f"; shape is {shape} and valid {valid}" if is_legal is False else ""))
    return is_legal


@cache
def _form(
    name: str, dtype: DType, dst_dtype: DType | None, route: Route | None, target: Target
) -> tuple[Instruction, DType, DType, Route, Pipe]:
    if name not in _FORMS:
        refuse_if_multi_card(name.upper())
        raise PtoError(f"unknown instruction {name!r}; `ptojax isa` lists them")
    forms = [op for op in _FORMS[name] if op.is_on(target)]
    if not forms:
        raise PtoError(f"{target} does not have {_FORMS[name][0]}, so it has no cost there")
    if route and forms[0].cost_class != "transfer":
        raise PtoError(f"{forms[0]} is no transfer, so it takes no path")
    if forms[0].recipe == ("lanes", "convert") and dst_dtype is None:
        raise PtoError(f"{forms[0]} needs dst_dtype")
    forms = [op for op in forms if route is None or _goes(op, dtype, route, target)]
    if not forms:
        raise PtoError(f"{_FORMS[name][0]} on {target} does not move from {' to '.join(route or ())} memory")
    for op in forms:
        if result := _result_type(op, dtype, dst_dtype, target):
            if op.cost_class not in SIZED:
                return op, dtype, result, ("vec", "vec"), op.pipe if isinstance(op.pipe, Pipe) else Pipe.S
            taken = route or _usual_route(op)
            return op, dtype, result, taken, op.pipe_of(specimen(op, {}, dtype, taken), target)
    raise PtoError(f"{forms[0]} on {target} does not take {dtype}" + (f" to {dst_dtype}" if dst_dtype else ""))


def _usual_route(op: Instruction) -> Route:
    if op.cost_class != "transfer":
        return "vec", "vec"
    src, dst = (GLOBAL if x.kind == "window" else (*x.spaces, "")[0] for x in (op.operand["src"], op.operand["dst"]))
    return src or "vec", dst or ("mat" if src == "acc" else "vec")


def _goes(op: Instruction, dtype: DType, route: Route, target: Target) -> bool:
    if op.cost_class != "transfer":
        return False
    for operand, space in zip((op.operand["src"], op.operand["dst"]), route, strict=True):
        if space not in ((GLOBAL,) if operand.kind == "window" else operand.spaces or LOCATIONS):
            return False
    operands = specimen(op, {}, dtype, route)
    rules = (x for x in op.rules if x.name in ("route", "from-mat") and target in x.targets)
    return op.applies(operands) and not any(rule.broken(operands, target) for rule in rules)


def _result_type(op: Instruction, dtype: DType, dst_dtype: DType | None, target: Target) -> DType | None:
    """None if the instruction does not take these types. Unless told another, a result keeps `dtype` if it can."""
    letters = [x.type for x in data_operands(op) if x.type in op.letters]
    if op.types is None or not letters:
        return dst_dtype or dtype
    written = [x.type for x in op.results if x.type in op.letters]
    first, last = op.letters.index(str(letters[0])), op.letters.index(str((written or letters)[0]))
    results = [signature[last] for signature in op.types[target] if signature[first] is dtype]
    wanted = dst_dtype or (dtype if dtype in results or not results else results[0])
    return wanted if wanted in results else None
