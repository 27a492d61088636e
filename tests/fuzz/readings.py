"""Runs a program on ptojax, in each of the ways that must agree with the model."""

from contextlib import nullcontext
from types import SimpleNamespace

import jax
import numpy as np

import ptojax
from fuzz import model
from fuzz.programs import TENSOR_BYTES, VectorFunction
from fuzz.script import ARENA, INDICES, MOST_INDEX, NUMPY_TYPES, SIZES, play
from ptojax.isa.vf.builder import Builder, Pointer
from ptojax.isa.vf.call import VF, vf_operands
from ptojax.isa.vf.enums import LoadDist
from ptojax.isa.vf.integers import Runtime
from ptojax.isa.vf.ops import arithmetic, loads, masks, shuffles, stores
from ptojax.launch.sharing import Alias
from ptojax.sweep.declaring.recording import Recording
from ptojax.trace.blame import calling_line
from support import assert_same_bits, random_values
from support.fusion import fusing, threading_blocks
from support.issuing import issue

_ALIAS_START = 256
_STEP = 1e-6


def _vector_function(function, tiles, indices):
    refs = {f"t{number}": tile._ref for number, tile in tiles.items()} | ({"indices": indices._ref} if indices else {})
    pointers = {name: Pointer(name, ref.dtype, None) for name, ref in refs.items()}
    vf = Builder(calling_line())
    with nullcontext(0) if function.trips is None else vf.loop("trip", 0, Runtime(function.trips)) as trip:
        for load, src, src_offset, op, dst, dst_offset, active in function.body:
            src, dst = pointers[f"t{src}"], pointers[f"t{dst}"]
            blocks = (vf.compute("+", x, vf.compute("*", trip, function.stride)) for x in (src_offset, dst_offset))
            src_at, dst_at = (vf.compute("*", x, 32 // src.dtype.size) for x in blocks)
            every = masks.create_mask(vf, dtype=src.dtype)
            if load == "gather":
                register = loads.gather(vf, src, loads.load_align(vf, pointers["indices"]), every)
            else:
                register = loads.load_align(vf, src, src_at, dist=LoadDist[load])
            if op == "interleave":
                register, _ = shuffles.interleave(vf, register, register)
            elif op != "none":
                register = getattr(arithmetic, op)(vf, register, register, every)
            stores.store_align(vf, dst, register, masks.update_mask(vf, active, src.dtype), dst_at)
    issue(VF, vf_operands(vf, refs))


_PTOJAX = SimpleNamespace(**{name: getattr(ptojax, name) for name in dir(model.Core) if name in ptojax.__all__})
_PTOJAX.vector_function = _vector_function


class Case:
    """A program with its kernel. Arguments are a dict of arrays, from which the third tensor may be made."""

    def __init__(self, program):
        self.program, self.rng = program, np.random.default_rng(program.seed)
        self._types = [program.types[i % len(program.types)] for i in range(3)]
        is_possible = {
            "one array twice": self._types[0] == self._types[2],
            "one inside another": self._types[0] != "i64",  # a traced one is two arrays
        }
        self._aliasing = program.aliasing if is_possible.get(program.aliasing) else "none"

        def function(t0, t1, t2, indices, arenas):
            for _ in play(program, _PTOJAX, (t0, t1, t2), indices, arenas):
                ptojax.SYNCALL()

        self.kernel = ptojax.kernel(function).on(program.target, program.cores)

    def arguments(self, values=random_values):
        shapes = {f"t{i}": ((2, 8, TENSOR_BYTES // 16 // SIZES[x]), x) for i, x in enumerate(self._types)}
        shapes["arenas"] = (self.program.cores, ARENA[0], ARENA[1] // SIZES[self._types[0]]), self._types[0]
        if self._aliasing != "none":
            del shapes["t2"]
        arrays = {name: values(self.rng, shape, NUMPY_TYPES[dtype]) for name, (shape, dtype) in shapes.items()}
        return arrays | {"indices": self.rng.integers(MOST_INDEX, size=INDICES, dtype=np.uint32)}

    def _inside(self, owner):
        """The third tensor as the later part of the first, in its own type."""
        scale = 2 if owner.dtype == np.float64 else 1
        tail = owner.reshape(-1).view(np.uint8)[_ALIAS_START * scale :]
        return tail.view(owner.dtype if scale == 2 else NUMPY_TYPES[self._types[2]])

    def expected(self, arguments):
        arrays = {name: array.copy() for name, array in arguments.items()}
        if self._aliasing == "one array twice":
            arrays["t2"] = arrays["t0"].copy()
        third = arrays["t2"] if "t2" in arrays else self._inside(arrays["t0"])
        model.run(self.program, (arrays["t0"], arrays["t1"], third), arrays["indices"], arrays["arenas"])
        return arrays

    def completed(self, arguments):
        if self._aliasing == "one inside another":
            like = np.empty(arguments["t0"].shape, arguments["t0"].dtype)
            return arguments | {"t2": Alias("t0", _ALIAS_START, self._inside(like))}
        return {"t2": arguments["t0"]} | arguments

    def launcher(self, **options):
        """A function from the arguments to all of the tensors afterwards."""

        def launch(arguments):
            given = self.completed(arguments)
            return _without_aliases(given) | self.kernel.on(**options)(**given)

        return launch

    def compare(self, got, arguments):
        for name, want in self.expected(arguments).items():
            assert_same_bits(got[name], want)


def _without_aliases(arguments):
    return {name: x for name, x in arguments.items() if not isinstance(x, Alias)}


def _traceable(arguments):
    return {name: ptojax.Int64Pair.from_numpy(x) if x.itemsize == 8 else x for name, x in arguments.items()}


def launched(case, **options):
    arguments = case.arguments()
    case.compare(case.launcher(**options)(arguments), arguments)


def fused(case):
    with fusing(everything=True), threading_blocks():
        launched(case, engine="step")


def printed_and_parsed(case):
    """The assembly of a vector function cannot be read yet."""
    if any(isinstance(step.action, VectorFunction) for loop in case.program.loops for step in loop.steps):
        return
    given = case.completed(arguments := case.arguments())
    text, tensors = (
        case.kernel.trace(**given).assembly(case.rng.choice(["dps", "ssa", "sync"])),
        _without_aliases(given),
    )
    case.compare(tensors | ptojax.parse(text)(**tensors), arguments)


def jitted(case, **options):
    arguments = case.arguments()
    case.compare(jax.jit(case.launcher(**options))(_traceable(arguments)), arguments)


def vmapped(case):
    """Some arguments are shared by the batch, which may be of one."""
    batch = [case.arguments() for _ in range(case.rng.integers(1, 4))]
    shared = {name: x for name, x in batch[0].items() if name != "t0" and case.rng.random() < 0.3}
    stacked = {name: np.stack([each[name] for each in batch]) for name in batch[0] if name not in shared}
    got = jax.jit(jax.vmap(lambda own, rest: case.launcher()(own | rest), (0, None)))(
        *map(_traceable, (stacked, shared))
    )
    got = jax.tree.map(np.asarray, got)
    for number, each in enumerate(batch):
        case.compare(jax.tree.map(lambda leaf, number=number: leaf[number], got), each | shared)


def in_lockstep(case):
    """As a sweep runs a chunk, in which some arguments are constants. Its tensors never share memory."""
    case = Case(case.program._replace(aliasing="none"))
    batch = [case.arguments() for _ in range(3)]
    shared = {name: x for name, x in batch[0].items() if name != "t0" and case.rng.random() < 0.3}
    stacked = {name: np.stack([each[name] for each in batch]) for name in batch[0] if name not in shared}
    shapes = {name: jax.ShapeDtypeStruct(x.shape[1:], x.dtype) for name, x in stacked.items()}
    written = Recording(case.kernel, shapes | shared, stacked).run(stacked, 3, 3)
    for number, each in enumerate(batch):
        case.compare(shared | {name: x[number] for name, x in (stacked | written).items()}, each | shared)


def _ordinary(rng, shape, dtype):
    return (rng.uniform(0.5, 1.5, shape) * rng.choice([-1, 1], shape)).astype(dtype)


def _differences(case, arguments, direction):
    """The model's slopes in f64. They are NaN where a result is no number, is near a kink, or is far off in f32."""

    def at(distance):
        return case.expected(arguments | {name: arguments[name] + distance * x for name, x in direction.items()})

    before, here, after, single = at(-_STEP), at(0.0), at(_STEP), case.expected(arguments)
    slopes = {}
    for name in here.keys() - {"indices"}:
        left, right = (here[name] - before[name]) / _STEP, (after[name] - here[name]) / _STEP
        is_smooth = np.isclose(left, right, 1e-3, 1e-6) & np.isclose(single[name], here[name], 1e-5, 0)
        slopes[name] = np.where(is_smooth & (abs(left) < 1e6), (left + right) / 2, np.nan)
    return slopes


def differentiated(case, is_forward):
    """Results without a slope are left out, and whatever made them must then do no harm."""
    arguments = case.arguments(_ordinary)
    floats = {name: x for name, x in arguments.items() if name != "indices"}
    direction = {name: _ordinary(case.rng, x.shape, "f8") for name, x in floats.items()}
    slopes = _differences(case, arguments, direction)

    def launch(floats):
        return {name: x for name, x in case.launcher()(arguments | floats).items() if name in slopes}

    if is_forward:
        tangents = {name: x.astype("f4") for name, x in direction.items()}
        got = jax.jit(lambda *given: jax.jvp(launch, *given)[1])((floats,), (tangents,))
        for name, want in slopes.items():
            np.testing.assert_allclose(np.where(np.isnan(want), np.nan, got[name]), want, 2e-3, 2e-3)
        return
    weights = {name: np.where(np.isnan(x), 0, _ordinary(case.rng, x.shape, "f4")) for name, x in slopes.items()}
    (gradient,) = jax.jit(lambda floats, weights: jax.vjp(launch, floats)[1](weights))(floats, weights)
    got = np.concatenate([(np.asarray(gradient[name]) * x).ravel() for name, x in direction.items()])
    want = np.concatenate([np.nan_to_num(weights[name] * x).ravel() for name, x in slopes.items()])
    np.testing.assert_allclose(got.sum(), want.sum(), 0, 1e-5 * (abs(got).sum() + abs(want).sum()), equal_nan=False)
