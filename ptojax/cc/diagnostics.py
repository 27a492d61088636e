"""Picks from a compiler's pages of output the first error, and the user's line that led to it."""

import re

from ptojax.cc.headers import INCLUDE
from ptojax.cc.text import LIBRARY
from ptojax.errors import PtoError, SourceLine

_LOCATED = re.compile(
    r"^(?:In file included from |\s+from )?(?P<file>\S.*?):(?P<line>\d+)(?::\d+)?[:,](?P<rest>.*)$", re.M
)
_ERROR = re.compile(r" (?:fatal )?error: (.*)")
_UNDEFINED = re.compile(r"undefined (?:reference to [`'](.*)'|symbol: (.*))")
_UNKNOWN = re.compile(
    r"undeclared|not (?:been )?declared|unknown type|does not name|no (?:member|template|type) named"
    r"|not found|No such file"
)
_OUT_OF_SCOPE = {
    r"\b(?:AscendC|kernel_tiling)\b": "Ascend C",
    r"\b(?:comm|hccl|Hccl\w+|T(?:PUT\w*|GET(?:_ASYNC)?|NOTIFY|WAIT|TEST|REDUCE|BROADCAST))\b": "code for many cards",
    r"'(?:RegTensor|MaskReg|UnalignReg|vector_\w+|pset_b\d+|plt_b\d+)'": "register code",
    r"'(?:v[a-z0-9_]{2,16}|mad(?:_mx)?|load_cbuf_to_\w+|copy_\w+|[gs]et_ctrl)'": "a raw vector or cube call",
    r"'(?:atomic(?:Add|Max|Min|CAS|Exch)|st_atomic|set_st_atomic_cfg|ATOMIC_\w+)'": "a scalar atomic",
}
_LONGEST = 600


def compile_error(output: str, source: str) -> PtoError:
    """g++ says how it came to a template before the error, and clang after it. Both go from the inside out."""
    located = list(_LOCATED.finditer(output))
    errors = [number for number, match in enumerate(located) if _ERROR.match(match["rest"])]
    if not errors:
        return PtoError(f"cannot compile {source}: {output.strip()[:_LONGEST]}")
    first, end = errors[0], [*errors, None][1]
    message = _ERROR.sub(r"\1", located[first]["rest"]).replace("ptojax::ShortFloat<10>", "half")[:_LONGEST]
    if _UNKNOWN.search(message):
        hints = (what for pattern, what in _OUT_OF_SCOPE.items() if re.search(pattern, message))
        message += next((f"; if this is {what}, it is not supported" for what in hints), "")
    context = [located[first], *located[:first], *located[first:end]]
    where = next((SourceLine(x["file"], int(x["line"])) for x in context if _is_users(x["file"])), None)
    return PtoError(message, where) if where else PtoError(f"cannot compile {source}: {message}")


def link_error(output: str) -> PtoError:
    if match := _UNDEFINED.search(output):
        return PtoError(f"{match[1] or match[2]} is used, but nothing defines it")
    return PtoError(f"cannot link: {output.strip()[:_LONGEST]}")


def _is_users(file: str) -> bool:
    return file != LIBRARY and not file.startswith(("<", str(INCLUDE), "/usr/"))
