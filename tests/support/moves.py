"""Cases of instructions that move data. One case checks the pure function, a kernel with tails, and the gradient."""

from types import MappingProxyType
from typing import Any, NamedTuple

import jax
import numpy as np
import pytest

import ptojax
from ptojax import TLOAD, TSTORE, Tile
from ptojax.isa.tile.memory import DUMP, PRELOAD
from support import CHIPS, assert_same_bits, bits, random_values
from support.issuing import issue

UNWRITTEN, EARLIER = 0xFF, 0x5A


class Place(NamedTuple):
    """An operand. Unless it has a shape, its tile is larger than its array, which is then the valid region."""

    array: Any = None
    is_result: bool = False
    shape: Any = None
    loc: str = "vec"
    layout: Any = None
    pad: Any = None
    dtype: Any = None
    is_cleared: bool = False
    """A result that holds zeros around its valid region afterwards."""


def whole(array, **more):
    return Place(array, shape=array.shape, **more)


def result(**more):
    return Place(is_result=True, **more)


OUT, TMP = result(), Place(shape=(32, 512), dtype="u8")


class Case(NamedTuple):
    """The oracle takes the sources in order. It masks the elements of a result that keep what they held."""

    name: str
    operands: tuple
    oracle: Any
    attributes: Any = MappingProxyType({})
    pure: Any = MappingProxyType({})
    """What only the pure function takes."""
    targets: tuple = CHIPS

    @property
    def places(self):
        return [Place(x) if isinstance(x, np.ndarray) else x for x in self.operands]

    @property
    def sources(self):
        return [given for x in self.places if (given := x.array if isinstance(x, Place) else x) is not None]

    def expected(self, sources=None):
        return as_tuple(self.oracle(*(sources or self.sources)))

    def call(self, *sources, target=None):
        function = getattr(ptojax.isa, self.name.lower())
        return as_tuple(function(*sources, **self.attributes, **self.pure, target=target or self.targets[-1]))


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=[case.name for case in cases])


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def values(shape, dtype, seed=0):
    return random_values(np.random.default_rng(seed), shape, dtype)


def integers(shape, below, dtype=np.int32, seed=0):
    return np.random.default_rng(seed).integers(0, below, shape).astype(dtype)


def numbers(shape, seed=0):
    """Distinct even f32 numbers of both signs: adding a half is exact, and changes no order and no sign."""
    count = int(np.prod(shape))
    order = np.random.default_rng(seed).permutation(count)
    return (4 * (order - count // 2) + 2).astype(np.float32).reshape(shape)


def filled(shape, dtype, byte=EARLIER):
    return np.full((*shape[:-1], shape[-1] * np.dtype(dtype).itemsize), byte, np.uint8).view(dtype)


def within(shape, array, byte=EARLIER):
    """`array` in the corner of one that otherwise holds `byte`, as do its masked elements."""
    big, data = filled(shape, array.dtype, byte), np.ma.getdata(array)
    np.copyto(bits(big)[: data.shape[0], : data.shape[1]], bits(data), where=~np.ma.getmaskarray(array))
    return big


def stored(matrix, layout, block):
    """The elements in the order of their addresses. A fractal is 16 lines of `block` elements."""
    matrix = matrix.T if layout in ("col_major", "zn", "nn") else matrix
    if layout in ("row_major", "col_major"):
        return matrix.ravel()
    fractals = matrix.reshape(-1, 16, matrix.shape[1] // block, block)
    return fractals.transpose((2, 0, 1, 3) if layout in ("nz", "zn") else (0, 2, 1, 3)).ravel()


def fill(tile, window):
    """Few memories can be loaded or stored, so the others are reached by the back door."""
    is_plain = (tile.loc, tile.layout) == ("vec", "row_major")
    return TLOAD(tile, window) if is_plain else issue(PRELOAD, PRELOAD.pack(tile._ref, window._window))


def drain(window, tile):
    is_plain = (tile.loc, tile.layout) == ("vec", "row_major")
    return TSTORE(window, tile) if is_plain else issue(DUMP, DUMP.pack(window._window, tile._ref))


def as_kernel(case):
    """A kernel around the instruction, its arguments, and what it should give: the whole of each result."""
    results, tensors, wanted, valid = iter(case.expected()), {}, {}, {}
    named = {f"x{number}": place for number, place in enumerate(case.places)}
    for name, place in named.items():
        if not isinstance(place, Place) or place is TMP:
            continue
        after = next(results) if place.is_result else None
        array = after if place.array is None else place.array
        valid[name], (rows, columns) = array.shape, array.shape
        shape = place.shape or (rows // 16 * 16 + 16, columns // 32 * 32 + 32)
        shape = array.shape if place.loc == "gm" else shape
        tensors[name] = filled(shape, array.dtype) if place.array is None else within(shape, array)
        if place.is_result:
            wanted[name] = within(shape, after, 0 if place.is_cleared else EARLIER)

    def body(**given):
        operands = {}
        for name, place in named.items():
            if place is TMP:
                operands[name] = Tile(place.shape, place.dtype)
            elif name not in given or place.loc == "gm":
                operands[name] = given.get(name, place)
            else:
                tensor = given[name]
                tile = operands[name] = Tile(tensor.shape, tensor.dtype, place.loc, place.layout, pad=place.pad)
                fill(tile, tensor)
                tile.set_valid(*valid[name])
        getattr(ptojax, case.name)(*operands.values(), **case.attributes)
        for name in wanted:
            if isinstance(tile := operands[name], Tile):
                tile.set_valid(*tile.shape)
                drain(given[name], tile)

    return ptojax.kernel(body), tensors, wanted


def check_pure(case):
    for target in case.targets:
        for got, want in zip(case.call(*case.sources, target=target), case.expected(), strict=True):
            assert_same_bits(got, within(want.shape, want, UNWRITTEN))


def check_case(case, cases):
    """The engines share their steps, so the slower to compile takes only the first of similar cases."""

    def kind(case):
        return case.name.partition("_")[0], len(case.operands)

    check_pure(case)
    check_kernel(case, on_graph=case is next(other for other in cases if kind(other) == kind(case)))


def check_kernel(case, on_graph=True):
    kernel, tensors, wanted = as_kernel(case)
    for target, engine in [*((target, "step") for target in case.targets), *[(case.targets[-1], "graph")] * on_graph]:
        got = kernel.on(target, engine=engine)(**tensors)
        assert got.keys() == wanted.keys()
        for name, want in wanted.items():
            assert_same_bits(got[name], want)


def check_batched(case):
    """The second case of the batch has the columns of the first source reversed."""
    first, *rest = case.sources
    batch = np.stack([first, first[:, ::-1]])
    got = jax.jit(jax.vmap(lambda x: case.call(x, *rest)))(batch)
    for number, x in enumerate(batch):
        for results, want in zip(got, case.expected([x, *rest]), strict=True):
            assert_same_bits(np.asarray(results)[number], within(want.shape, want, UNWRITTEN))


def differences(case, weights, position):
    """The derivative of the weighted first result, from the oracle, by moving each element of a source in turn."""
    sources = case.sources
    x = sources[position] = sources[position].copy()
    base, slopes = case.expected(sources)[0].astype(np.float64), np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        x[index] += 0.5
        slopes[index] = 2 * np.ma.sum(weights * (case.expected(sources)[0].astype(np.float64) - base))
        x[index] -= 0.5
    return slopes


def check_gradient(case):
    """Of the pure function and of the kernel, for each f32 source."""
    want, sources = case.expected()[0], case.sources
    weights = (integers(want.shape, 7) + 1).astype(want.dtype)
    positions = [i for i, x in enumerate(sources) if getattr(x, "dtype", None) == np.float32]
    kernel, tensors, wanted = as_kernel(case)
    names = [f"x{i}" for i, x in enumerate(case.places) if isinstance(x, Place) and x.array is not None]
    names, first = [name for name in names if tensors[name].dtype == np.float32], next(iter(wanted))

    def pure(*floats):
        given = dict(zip(positions, floats, strict=True))
        return case.call(*(given.get(i, x) for i, x in enumerate(sources)))[0]

    def launched(*floats):
        return kernel.on(case.targets[-1])(**tensors | dict(zip(names, floats, strict=True)))[first]

    @jax.jit
    def both(floats, tiles):
        return jax.vjp(pure, *floats)[1](weights), jax.vjp(launched, *tiles)[1](within(wanted[first].shape, weights, 0))

    gradients = both([sources[i] for i in positions], [tensors[name] for name in names])
    for position, of_pure, of_kernel in zip(positions, *gradients, strict=True):
        slopes = differences(case, weights, position)
        assert slopes.any()
        np.testing.assert_array_equal(of_pure, slopes)
        np.testing.assert_array_equal(of_kernel, within(of_kernel.shape, slopes, 0))


def broken(kernel, *args, **kwargs):
    """The names of the rules that a launch breaks."""
    findings = kernel.trace(*args, **kwargs).findings
    return [str(finding).split("[rule ")[1].split("]")[0] for finding in findings]
