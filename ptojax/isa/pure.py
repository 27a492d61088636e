"""Turns an instruction's records into one pure function of arrays, which checks what it is given."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from inspect import Parameter, Signature
from itertools import chain
from math import prod
from typing import Any

from ptojax.errors import PtoError, dims, listing
from ptojax.isa.checks import broken_rules
from ptojax.isa.effects import bound_meaning
from ptojax.isa.forms import read_attribute, refuse_unbuilt
from ptojax.isa.operands import Image, Scalar, TileRef
from ptojax.isa.record import REQUIRED, Instruction, Operand, Operands
from ptojax.isa.regions import Memory, Pair
from ptojax.isa.sizes import WHOLE
from ptojax.isa.steps import Bound, Mode, bind, jitted
from ptojax.numerics import host
from ptojax.numerics.bits import Value, broadcast, fit, fitted, poison, rearrange, refuse_gradient, reinterpret
from ptojax.numerics.convert import nearest
from ptojax.numerics.dtypes import BF16, F16, F32, U8, U32, DType, find_dtype
from ptojax.numerics.settings import usual_settings
from ptojax.targets import DEFAULT, Target, find_target

OPTIONS = [
    Parameter("target", Parameter.KEYWORD_ONLY, default=DEFAULT.name),
    Parameter("subnormals", Parameter.KEYWORD_ONLY, default="keep"),
]


def publish(name: str, doc: str, parameters: list[Parameter], apply: Callable[..., Any]) -> Callable[..., Any]:
    """A function with this signature, plus `target` and `subnormals`, that calls `apply(arguments, mode)`."""
    signature = Signature([*parameters, *OPTIONS])

    def function(*args: Any, **kwargs: Any) -> Any:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            refuse_unbuilt(name.upper(), kwargs)
            raise PtoError(f"{name}{signature}: {error}") from None
        bound.apply_defaults()
        given = bound.arguments
        with usual_settings():
            return apply(given, Mode(find_target(given["target"]), host.flushes(given["subnormals"])))

    function.__name__, function.__qualname__, function.__doc__ = name, name, doc
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def one_shape(name: str, arrays: dict[str, Any]) -> tuple[int, ...]:
    (first, array), *others = arrays.items()
    for other, given in others:
        if given.shape != array.shape:
            shapes = f"{other} is {dims(given.shape)} but {first} is {dims(array.shape)}"
            raise PtoError(f"{name}: {shapes}; they must have one shape")
    shape: tuple[int, ...] = array.shape
    return shape


def pure_function(forms: Sequence[Instruction]) -> Callable[..., Any]:
    name = forms[0].name.lower()
    doc = "\n\n".join(f"{name}{pure_signature(op)}\n    {op.summary}" for op in forms)
    functions = {
        op: publish(name, doc, list(pure_signature(op).parameters.values()), partial(call, op)) for op in forms
    }
    if len(forms) == 1:
        return functions[forms[0]]

    def function(*args: Any, **kwargs: Any) -> Any:
        named = {key: value for key, value in kwargs.items() if key not in ("target", "subnormals")}
        refuse_unbuilt(forms[0].name, named)
        errors = []
        for op in (op for op in forms if _accepts(op, args, named)):
            try:
                return functions[op](*args, **kwargs)
            except PtoError as error:
                errors.append(error)
        spellings = listing(dict.fromkeys(f"{name}{pure_signature(op)}" for op in forms))
        raise errors[0] if errors else PtoError(f"these arguments fit none of {spellings}")

    function.__name__, function.__qualname__, function.__doc__ = name, name, doc
    return function


def _accepts(op: Instruction, args: Any, kwargs: Any) -> bool:
    try:
        given = pure_signature(op).bind(*args, **kwargs).arguments
    except TypeError:
        return False
    passed = [(operand, x) for operand in op.operands if (x := given.get(operand.name)) is not None]
    return all(operand.is_place == bool(getattr(x, "shape", ())) for operand, x in passed if operand.kind != "words")


def _inputs(op: Instruction) -> list[Operand]:
    return [operand for operand in op.sources if operand.role != "merge"]


def _results(op: Instruction) -> list[Operand]:
    return [operand for operand in op.results if operand.default is REQUIRED]


@cache
def pure_signature(op: Instruction) -> Signature:
    """The sources, what they leave open about the result, and the attributes."""
    inputs, first = _inputs(op), _results(op)[0]
    wanted: dict[str, Any] = {operand.name: operand.default for operand in inputs}
    names = {size.text for x in inputs if x.is_place for size in x.extent or () if size is not WHOLE}
    is_open = [size.formula is None and size.text not in names and not size.otherwise for size in first.extent or ()]
    if first.role != "inout" and (first.extent is None or any(is_open)):
        wanted["shape"] = REQUIRED
    if letter := _open_letter(op):
        wanted["dtype"] = None if any(x.is_place for x in inputs) else REQUIRED
    wanted |= {operand.name: operand.default for operand in op.attributes if operand.is_pure}
    sourced = [
        op.letters.index(str(x.type)) for x in inputs if x.is_place and x.type in op.letters and letter != x.type
    ]
    if any(_is_bytes(types[position]) for types in chain(*(op.types or {}).values()) for position in sourced):
        wanted["src_dtype"] = None
    parameters, kind = list[Parameter](), Parameter.POSITIONAL_OR_KEYWORD
    for name, default in wanted.items():
        follows_default = default is REQUIRED and any(p.default is not REQUIRED for p in parameters)
        kind = Parameter.KEYWORD_ONLY if follows_default or name == "src_dtype" else kind  # type: ignore[assignment]
        parameters.append(Parameter(name, kind, default=getattr(default, "value", default)))
    return Signature(parameters)


def _is_bytes(dtype: DType) -> bool:
    """Whether NumPy lacks the type, so that its codes come as u8."""
    return dtype is not U8 and dtype.numpy == U8.numpy


def _open_letter(op: Instruction) -> str | None:
    """The type of a result that no source array gives."""
    given = {operand.type for operand in _inputs(op) if operand.is_place}
    return next((x.type for x in _results(op) if isinstance(x.type, str) and x.type not in given), None)


def call(op: Instruction, given: Mapping[str, Any], mode: Mode) -> Any:
    arrays = {x.name: host.as_array(x.name, given[x.name]) for x in _inputs(op) if x.is_place and _is_given(x, given)}
    full_shape = _full_shape(op, arrays, given)
    described = {x.name: read_attribute(x, given[x.name], op.name) for x in op.attributes if x.name in given}
    described |= _describe_sources(op, arrays, given.get("src_dtype"))
    letters = _letters(op, described, given.get("dtype"), mode.target)
    values = {name: _value(op.operand[name], array, described[name], full_shape) for name, array in arrays.items()}
    for operand in _inputs(op):
        if not operand.is_place and _is_given(operand, given):
            dtype: Any = letters.get(operand.type, operand.type)
            read = host.to_words if operand.kind == "words" else host.to_scalar
            number = read(operand.name, given[operand.name], dtype)
            described[operand.name], values[operand.name] = Scalar(dtype, number), host.to_value(number)
            wide = given[operand.name]
            if op.is_lanewise and dtype in (F16, BF16) and host.is_traced(wide) and wide.dtype == F32.numpy:
                # Rounded only once it is spread, so that its gradient adds up in f32.
                values[operand.name] = nearest(broadcast(wide, full_shape), dtype, flush=False)

    operands, sizes = _with_results(
        op, described, letters, _matrix(op, "shape", full_shape) if "shape" in given else None
    )
    for rule, fault in broken_rules(op, operands, mode.target, on_arrays=True):
        if rule.severity == "error":
            raise PtoError(fault)
    _require_exact_shapes(op, operands, sizes, arrays)
    if not op.is_lanewise or any(operand.kind == "mask" for operand in op.sources):
        _require_elements(op, operands, arrays)

    tiles = [getattr(operands, operand.name) for operand in op.results]
    first = next(filter(None, tiles))
    meaning, wanted = bound_meaning(op, operands, mode, shape=full_shape or first.valid, dtype=first.dtype)
    values |= {x.name: poison(getattr(operands, x.name).valid, first.dtype) for x in op.results if x.role == "merge"}
    sources = [values.get(operand.name) for operand in op.sources]
    if (op.gradient if isinstance(op.gradient, str) else op.gradient(operands)) == "refused":
        sources = refuse_gradient(f"{op} has no derivative here", None, sources)
    shapes = tuple(tile and (() if op.is_lanewise else tile.valid) for tile in tiles)
    function = bind(_apply, meaning=meaning, sizes=tuple((name, sizes[name]) for name in wanted), shapes=shapes)
    results = jitted(function)(*sources)
    if op.fault and not host.is_traced(results[-1]) and results[-1]:
        raise PtoError(f"{op} on {mode.target}: {op.fault}")
    like = next((array for array in arrays.values() if array.dtype.itemsize == 8), None)
    presented = [host.in_form_of(like, result) for result in results[: len(_results(op))]]
    return presented[0] if len(presented) == 1 else tuple(presented)


def _apply(*sources: Any, meaning: Bound, sizes: Any, shapes: tuple[Any, ...]) -> tuple[Any, ...]:
    """Results whose shape is None are dropped, and an empty shape takes them as they come."""
    results = meaning(*sources, **dict(sizes))
    results = results if isinstance(results, tuple) else (results,)
    kept = [(shape, x) for shape, x in zip(shapes, results, strict=False) if shape is not None]
    return *(fitted(x, shape) if shape else x for shape, x in kept), *results[len(shapes) :]


def _is_given(operand: Operand, given: Mapping[str, Any]) -> bool:
    return given[operand.name] is not None or operand.default is REQUIRED


def _full_shape(op: Instruction, arrays: dict[str, Any], given: Mapping[str, Any]) -> Any:
    """The shape that the caller asks for, or that all of a lanewise instruction's arrays have."""
    if "shape" in given:
        shape = host.as_shape(given["shape"])
        return shape if op.is_lanewise else _matrix(op, "shape", shape)
    if not op.is_lanewise:
        return None
    shape = one_shape(op.name, {name: x for name, x in arrays.items() if op.operand[name].kind != "mask"})
    if not shape and any(operand.kind == "mask" for operand in op.operands):
        raise PtoError(f"{op}: a mask packs the last axis, so its arrays need at least one")
    return shape


def _matrix(op: Instruction, name: str, shape: tuple[int, ...], kind: str = "tile") -> Pair:
    """A vector counts as one row."""
    if kind == "image" and len(shape) != 5:
        raise PtoError(f"{op}: {name} must have the five axes N, C1, H, W and C0, not {len(shape)}")
    if kind != "image" and not op.is_lanewise and len(shape) not in (1, 2):
        raise PtoError(f"{op}: {name} must have one or two axes, not {len(shape)}; use jax.vmap for a batch")
    return prod(shape[:-1]), prod(shape[-1:])


def _tile(operand: Operand, dtype: DType, shape: Pair) -> TileRef:
    """Stands for an array, for the rules to read."""
    memory = Memory(next(iter(operand.spaces), "vec"), owner=operand.name)
    return TileRef(operand.name, memory, 0, dtype, shape, "row_major", shape)


def _describe_sources(op: Instruction, arrays: dict[str, Any], stated: Any) -> dict[str, Any]:
    dtypes = {name: U8 if op.operand[name].kind == "mask" else host.element_type(name, x) for name, x in arrays.items()}
    if stated is not None:
        of_bytes = [name for name, dtype in dtypes.items() if dtype is U8 and op.operand[name].type in op.letters]
        codes = [find_dtype(x) for x in (stated if isinstance(stated, tuple | list) else [stated] * len(of_bytes))]
        if not of_bytes or len(codes) != len(of_bytes) or any(code.numpy != U8.numpy for code in codes):
            raise PtoError(f"{op}: src_dtype says what the uint8 sources hold: hif8, f4e2m1, f4e1m2 or i4 for each")
        dtypes |= dict(zip(of_bytes, codes, strict=True))
    described = {}
    for name, array in arrays.items():
        operand = op.operand[name]
        tile = _tile(operand, dtypes[name], _matrix(op, name, array.shape, operand.kind))
        is_image = operand.kind == "image"
        described[name] = tile._replace(image=Image(array.shape, (1, 1), (1, 1), (1, 1), (), 0)) if is_image else tile
    return described


def _letters(op: Instruction, described: dict[str, Any], stated: Any, target: Target) -> dict[Any, Any]:
    """The type behind each letter. A result's is the one stated, or the only one possible; an index's is u32."""
    letters = {
        x.type: described[x.name].dtype for x in reversed(op.typed) if x.type in op.letters and x.name in described
    }
    first = _open_letter(op)
    if first and (stated is not None or pure_signature(op).parameters["dtype"].default is REQUIRED):
        letters[first] = find_dtype(stated)
    elif first and op.result_type:
        letters[first] = op.result_type(described | letters)
    rows = [dict(zip(op.letters, signature, strict=True)) for signature in (op.types[target] if op.types else ())]
    for letter in (letter for letter in op.letters if letter not in letters):
        fitting = list(dict.fromkeys(row[letter] for row in rows if letters.items() <= row.items()))
        if letter == first != "I" and len(fitting) > 1:
            raise PtoError(f"{op}: say with dtype= whether the result is {listing(fitting)}")
        letters[letter] = U32 if U32 in fitting or not fitting else fitting[0]  # with none, the rules refuse a source
    return letters


def _with_results(
    op: Instruction, described: dict[str, Any], letters: dict[Any, Any], shape: Pair | None
) -> tuple[Operands, dict[str, Any]]:
    known = {x.name: described.get(x.name, x.default) for x in op.attributes}
    known["itemsize"] = find_dtype(letters.get(op.typed[0].type, op.typed[0].type)).size
    first, *_ = results = [operand for operand in _results(op) if operand.name not in described] or _results(op)
    bearers = [(op.operand[name], x.valid) for name, x in described.items() if isinstance(x, TileRef)]
    bearers += [(first, shape)] if shape is not None else []
    borne = [pair for operand, valid in bearers for pair in zip(operand.extent or (), valid, strict=False)]
    for size, count in sorted(borne, key=lambda pair: pair[0].is_loose):
        known.setdefault(size.text, count)
    for operand in results:
        if operand.name not in described:
            for size in operand.extent or ():
                if size.otherwise:
                    known.setdefault(size.text, size.otherwise(known))
            sized: Any = shape if operand is first and shape else tuple(size.of(known) for size in operand.extent or ())
            described[operand.name] = _tile(operand, letters.get(operand.type, operand.type) or U8, sized)
    return op.pack(**described), known


def _require_exact_shapes(op: Instruction, operands: Operands, known: dict[str, Any], arrays: dict[str, Any]) -> None:
    """An array has no margin around its valid region, so even its loose sizes must be right."""
    for name, extent in op.shaped:
        if name in arrays and op.operand[name].kind != "mask":
            have = getattr(operands, name).valid
            wanted = tuple(count if size is WHOLE else size.of(known) for size, count in zip(extent, have, strict=True))
            if have != wanted:
                raise PtoError(
                    f"{op}: {name} is {dims(have)}; it must be {extent[0]} by {extent[1]}, here {dims(wanted)}"
                )


def _require_elements(op: Instruction, operands: Operands, arrays: dict[str, Any]) -> None:
    """An array may be empty only where it is one of several that are joined or merged."""
    filled = {op.operand[name].type for name, array in arrays.items() if all(array.shape)}
    for operand in (*(op.operand[name] for name in arrays), *_results(op)):
        valid = getattr(operands, operand.name).valid
        if not all(valid) and (operand.is_written or operand.type not in filled):
            raise PtoError(f"{op}: {operand.name} is {dims(valid)}; it must not be empty")


def _value(operand: Operand, array: Any, tile: TileRef, shape: Any) -> Value:
    if operand.kind == "mask":
        return _packed(operand.name, array, shape)
    if shape == array.shape:
        return host.to_value(array)
    box = max(tile.valid[0], 1), max(tile.valid[1], 1)  # as in a kernel, where no tile's shape is empty
    return rearrange(lambda x: fit(x.reshape(tile.valid), box), host.to_value(array))


def _packed(name: str, mask: Any, shape: tuple[int, ...]) -> Value:
    """The bytes of a packed mask for arrays of `shape`."""
    needed = (*shape[:-1], -(-shape[-1] // 8))
    if not all(shape):
        raise PtoError(f"{name} is for arrays of {dims(shape)}; they must not be empty")
    has_the_rows = len(mask.shape) == len(shape) and mask.shape[:-1] == shape[:-1]
    if mask.dtype.kind in "iu" and has_the_rows and mask.shape[-1] * mask.dtype.itemsize >= needed[-1]:
        return reinterpret(host.to_value(mask), U8)
    raise PtoError(
        f"{name} must be packed bits as tcmps returns them, {dims(needed)} of u8 or wider,"
        f" not {dims(mask.shape)} of {mask.dtype}"
    )
