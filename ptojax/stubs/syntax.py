"""How a stub spells functions, docstrings and the types of choices."""

from collections.abc import Iterable, Sequence
from enum import Enum
from inspect import Parameter, Signature
from textwrap import fill, indent
from typing import Any

_WIDTH = 120


class Verbatim(str):
    """Source text, which a `Signature` prints without quotes."""

    __repr__ = str.__str__


def typed(parameter: Parameter, annotation: str) -> Parameter:
    """A default that is no plain constant becomes `...`, and one of None widens the type."""
    default: Any = parameter.default
    if default is None and not annotation.endswith(("None", "Any")):
        annotation += " | None"
    if default is not Parameter.empty and type(default) not in (bool, int, float, str, type(None)):
        default = Verbatim("...")
    return parameter.replace(annotation=Verbatim(annotation), default=default)


def signature(parameters: Iterable[Parameter], result: str) -> Signature:
    return Signature(list(parameters), return_annotation=Verbatim(result))


def union(types: Iterable[str]) -> str:
    return " | ".join(dict.fromkeys(types))


def choice(kind: type[Enum], spellings: Iterable[str]) -> str:
    """A member of `kind`, or one of the strings that stand for them."""
    return f"{kind.__name__} | Literal[{', '.join(map(repr, dict.fromkeys(spellings)))}]"


def docstring(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    return f'"""{escaped}\n"""' if "\n" in text or text.endswith('"') else f'"""{escaped}"""'


def exports(names: Iterable[str]) -> str:
    listed = fill(", ".join(map(repr, names)), _WIDTH - 4)
    return f"__all__ = [\n{indent(listed, '    ')}\n]"


def block(head: str, *body: str) -> str:
    lines = "\n".join(filter(None, body))
    return f"{head}:\n{indent(lines, '    ')}" if lines else f"{head}: ..."


def function(name: str, signatures: Sequence[Signature], doc: str | None, decorator: str = "") -> str:
    """Several signatures become overloads. Editors show the first one's docstring for all."""
    distinct = dict.fromkeys(_head(name, x) for x in signatures)
    decorators = "".join(f"@{x}\n" for x in ("overload" * (len(distinct) > 1), decorator) if x)
    return "\n".join(
        decorators + block(head, docstring(doc) if doc and not position else "")
        for position, head in enumerate(distinct)
    )


def _head(name: str, signature: Signature) -> str:
    if len(line := f"def {name}{signature}") < _WIDTH:
        return line
    parts, earlier = list[str](), None
    for parameter in signature.parameters.values():
        if earlier is Parameter.POSITIONAL_ONLY and parameter.kind is not earlier:
            parts.append("/")
        if parameter.kind is Parameter.KEYWORD_ONLY and earlier not in (parameter.kind, Parameter.VAR_POSITIONAL):
            parts.append("*")
        parts.append(str(parameter))
        earlier = parameter.kind
    parts += ["/"] * (earlier is Parameter.POSITIONAL_ONLY)
    listed = "".join(f"    {part},\n" for part in parts)
    return f"def {name}(\n{listed}) -> {signature.return_annotation}"
