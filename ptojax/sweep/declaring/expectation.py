"""Turns what a user's reference gives into the arrays that a kernel's results are held to."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ptojax.errors import PtoError, dims, listing
from ptojax.numerics.bits import poisoned
from ptojax.sweep.base.arrays import Arrays, Shape, corner
from ptojax.sweep.declaring.interop import converted
from ptojax.sweep.declaring.tensors import Output


class Expectation(NamedTuple):
    tensors: Mapping[str, Any]
    """All that the kernel could write, each with a shape and a type."""
    outputs: Mapping[str, Output]

    @property
    def valid(self) -> dict[str, Shape]:
        return {name: x.valid for name, x in self.outputs.items() if x.valid != x.shape}

    def of_function(self, results: Any) -> Arrays:
        if not isinstance(results, Mapping):
            results, names = results if isinstance(results, tuple) else (results,), self.outputs or self.tensors
            if len(results) != len(names):
                choices = listing(names, "and") if names else "no tensor"
                raise PtoError(f"the reference returned {len(results)} for {choices}; return a dict by name")
            results = dict(zip(names, results, strict=True))
        if missing := [name for name in self.outputs if name not in results]:
            raise PtoError(f"the reference returned nothing for {listing(missing)}")
        return self._cropped({name: self._checked(name, given) for name, given in results.items()})

    def of_kernel(self, written: Arrays, batch: Shape = ()) -> Arrays:
        """The outputs count or, if there are none, all that it wrote."""
        if missing := [name for name in self.outputs if name not in written]:
            raise PtoError(f"the reference kernel does not write {listing(missing)}")
        return self._cropped({name: written[name] for name in self.outputs or written}, batch)

    def _checked(self, name: str, given: Any) -> Any:
        if name not in self.tensors:
            raise PtoError(f"the reference returned {name!r}, which is not one of the sweep's tensors")
        tensor = self.tensors[name]
        array = converted(f"the reference's {name}", given, tensor.dtype)
        if array.shape not in (shapes := dict.fromkeys([tensor.shape, self.valid.get(name, tensor.shape)])):
            raise PtoError(f"the reference's {name} is {dims(array.shape)}, not {listing(map(dims, shapes))}")
        return array

    def _cropped(self, expected: Arrays, batch: Shape = ()) -> Arrays:
        """With poison outside the valid regions."""
        if not expected:
            raise PtoError("the reference gives no result, so there is nothing to compare")
        for name, valid in self.valid.items():
            given = expected[name]
            expected[name] = poisoned((*batch, *self.outputs[name].shape), given.dtype)
            expected[name][corner(valid)] = given[corner(valid)]
        return expected


def matched_results(expected: Arrays, results: Arrays, batch: Shape = ()) -> Arrays:
    """Those of a kernel's results that are expected, which must be of the same shapes and types."""
    for name, want in expected.items():
        if name not in results:
            raise PtoError(f"the reference gives {name}, which the kernel does not write")
        ours, theirs = ((x.shape[len(batch) :], x.dtype) for x in (results[name], want))
        if ours != theirs:
            texts = [f"{dims(shape)} {dtype}" for shape, dtype in (ours, theirs)]
            raise PtoError(f"the kernel's {name} is {texts[0]}, but the reference's is {texts[1]}")
    return {name: results[name] for name in expected}
