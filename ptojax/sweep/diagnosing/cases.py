"""Saved cases: a zip of raw arrays, a manifest that says where the kernel is defined, and its assembly as it was."""

import ast
import inspect
import io
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jax import ShapeDtypeStruct
from numpy.typing import NDArray

from ptojax.files import BAD_ARCHIVE, MAX_SOURCE_BYTES, failing_as
from ptojax.frontends.asm.kernel import AssemblyKernel
from ptojax.launch.kernel import Kernel
from ptojax.launch.sharing import from_torch
from ptojax.numerics.dtypes import find_dtype
from ptojax.numerics.host import ARRAY_TYPES, to_numpy
from ptojax.sweep.base.arrays import Arrays, Shape, corner, host_arguments
from ptojax.sweep.base.compare import Comparison
from ptojax.sweep.base.origins import Origin, origin_in
from ptojax.sweep.base.subject import Job, RunConfig, Variant
from ptojax.sweep.diagnosing.failure import Failure
from ptojax.sweep.storing.folder import write
from ptojax.targets import find_target

FORMAT, VERSION = "ptojax case", 1
MANIFEST, ASSEMBLY = "case.json", "kernel.pto"
MAX_ELEMENTS, _MAX_INSTRUCTIONS = 1 << 33, 20_000
_BAD_MANIFEST = (LookupError, ValueError, TypeError, AttributeError, SyntaxError)


class Case(NamedTuple):
    sweep: str
    settings: Mapping[str, str]
    origins: list[Origin]
    """Where to look for the sweep or its kernel, best first."""
    config: RunConfig
    options: Mapping[str, Any]
    """For `Kernel.on`."""
    comparison: Comparison
    inputs: Arrays
    others: dict[str, Any]
    """The other arguments, as far as they can be written down."""
    expected: Arrays
    valid: Mapping[str, Shape]
    assembly: bytes | None


def save(path: Path, job: Job, number: int, failure: Failure) -> None:
    variant, options, files = failure.variant, failure.variant.kernel._options, dict[str, bytes]()

    def stored(given: Any) -> dict[str, Any]:
        if isinstance(given, ShapeDtypeStruct):
            return _header(given)
        if not isinstance(given := from_torch("an argument", given), ARRAY_TYPES):
            return {"literal": repr(given)} if _is_literal(given) else {}
        files[name := f"{len(files)}.bin"] = to_numpy(given).tobytes()
        return _header(given) | {"file": name}

    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "sweep": job.subject.name,
        "shrunk_from": {"seed": job.seed, "case": number},
        "settings": dict(variant.settings),
        "origins": list(dict.fromkeys(_origins(job.subject.origin, variant.kernel))),
        "target": failure.config.target.name,
        "lowered": failure.config.lowered,
        "options": {
            "engine": failure.engine,
            "cores": options.cores,
            "subnormals": "flush" if options.flush else "keep",
        },
        "comparison": asdict(variant.comparison),
        "inputs": {name: stored(array) for name, array in failure.inputs.items()},
        "others": {name: stored(x) for name, x in variant.arguments.items() if name not in failure.inputs},
        "expected": {name: stored(array) for name, array in failure.expected.items()},
        "valid": dict(variant.valid),
    }
    kernel = failure.config._replace(lowered=False).apply(variant.kernel, "step")
    trace = kernel.trace(**host_arguments(variant.arguments, failure.inputs))
    if len(trace.instrs) <= _MAX_INSTRUCTIONS:
        files[ASSEMBLY] = trace.assembly().encode()
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in {MANIFEST: json.dumps(manifest, indent=1).encode(), **files}.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 1)
    write(path.parent, {path.name: content.getvalue()})


def load(path: Path) -> Case:
    with (
        failing_as(f"{path} cannot be read as a saved case", *BAD_ARCHIVE, *_BAD_MANIFEST),
        failing_as(f"cannot read {str(path)!r}"),
        zipfile.ZipFile(path) as archive,
    ):
        manifest = json.loads(_text(archive, MANIFEST))
        if (manifest["format"], manifest["version"]) != (FORMAT, VERSION):
            raise ValueError(f"it is not of version {VERSION}")
        return _case(manifest, archive)


def _text(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > MAX_SOURCE_BYTES:
        raise ValueError(f"its {name} is over {MAX_SOURCE_BYTES >> 20} MiB")
    return archive.read(name)


def _case(manifest: Any, archive: zipfile.ZipFile) -> Case:
    groups = [manifest[group] for group in ("inputs", "others", "expected")]
    shapes = (entry.get("shape", ()) for group in groups for entry in group.values())
    if sum(prod(abs(int(x)) for x in shape) for shape in shapes) > MAX_ELEMENTS:
        raise ValueError(f"it holds over {MAX_ELEMENTS:,} elements")

    def restored(entry: Any) -> Any:
        if "literal" in entry:
            return ast.literal_eval(entry["literal"])
        tensor = ShapeDtypeStruct(tuple(entry["shape"]), find_dtype(entry["dtype"]).numpy)
        if "file" not in entry:
            return tensor
        if archive.getinfo(entry["file"]).file_size != tensor.size * tensor.dtype.itemsize:
            raise ValueError(f"{entry['file']} has the wrong size")
        return np.frombuffer(archive.read(entry["file"]), tensor.dtype).reshape(tensor.shape)

    inputs, others, expected = ({name: restored(x) for name, x in group.items() if x} for group in groups)
    return Case(
        str(manifest["sweep"]),
        dict(manifest["settings"]),
        [Origin(file and str(file), str(name)) for file, name in manifest["origins"]],
        RunConfig(find_target(manifest["target"]), manifest["lowered"]),
        {name: manifest["options"][name] for name in ("engine", "cores", "subnormals")},
        Comparison(**manifest["comparison"]),
        inputs,
        others,
        expected,
        {name: tuple(map(int, shape)) for name, shape in manifest["valid"].items()},
        _text(archive, ASSEMBLY) if ASSEMBLY in archive.namelist() else None,
    )


def export(folder: Path, variant: Variant, inputs: Arrays, expected: Arrays) -> None:
    """Raw little-endian files under the names that the vendor's tests read, and a note of which is which."""
    given = {name: from_torch(name, inputs.get(name, x)) for name, x in variant.arguments.items()}
    order = {name: position for position, name in enumerate(variant.kernel.__signature__.parameters)}
    tensors = [name for name, x in given.items() if isinstance(x, ARRAY_TYPES) and np.shape(x)]
    tensors.sort(key=lambda name: order.get(name, len(order)))
    files = {f"input{number}.bin": (name, to_numpy(given[name])) for number, name in enumerate(tensors, 1)}
    for number, (name, array) in enumerate(expected.items(), 1):
        files[f"golden{number if number > 1 else ''}.bin"] = name, _zero_outside(array, variant.valid.get(name))
    index = {
        "format": f"{FORMAT} export",
        "version": VERSION,
        "files": {file: {"name": name} | _header(array) for file, (name, array) in files.items()},
        "scalars": {name: str(x) for name, x in given.items() if not getattr(x, "shape", ())},
        "valid": dict(variant.valid),
    }
    contents = {file: array.tobytes() for file, (_, array) in files.items()}
    write(folder, contents | {"files.json": json.dumps(index, indent=1).encode()})


def _zero_outside(array: NDArray[Any], valid: Shape | None) -> NDArray[Any]:
    """The vendor's tests start from zeros, where a sweep starts from poison."""
    golden, inside = np.zeros_like(array), corner(valid or array.shape)
    golden[inside] = array[inside]
    return golden


def _header(array: Any) -> dict[str, Any]:
    return {"dtype": find_dtype(array.dtype).name, "shape": list(array.shape)}


def _is_literal(given: Any) -> bool:
    try:
        return bool(repr(ast.literal_eval(repr(given))) == repr(given))
    except (ValueError, SyntaxError):
        return False


def _origins(of_sweep: Origin | None, kernel: Kernel) -> Iterator[Origin]:
    """A path from the working folder serves in another checkout too, and an absolute one from another folder."""
    module = getattr(inspect.unwrap(kernel._function), "__globals__", {})
    of_kernel = origin_in(module, lambda value: isinstance(value, Kernel) and value._function is kernel._function)
    if isinstance(kernel, AssemblyKernel) and os.path.isfile(source := kernel._program.entry.where.file):
        of_kernel = Origin(source, kernel.__name__)
    for origin in filter(None, (of_sweep, of_kernel)):
        if origin.file is None:
            yield origin
            return
        if (file := Path(os.path.abspath(origin.file))).is_relative_to(Path.cwd()):
            yield origin._replace(file=file.relative_to(Path.cwd()).as_posix())
        yield origin._replace(file=str(file))
