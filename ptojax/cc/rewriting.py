"""Turns the vendor's dialect into plain C++: launches, the qualifiers of pointers, and what is refused."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal, TypeAlias
from zlib import crc32

from ptojax.cc.functions import Function, called
from ptojax.cc.text import Preprocessed
from ptojax.errors import PtoError, SourceLine
from ptojax.targets import LOCATIONS

Side: TypeAlias = Literal["OnHost", "OnCore", "Nowhere"]
"""What a launch does in the code being made; include/ptojax/entries.hpp defines each."""
Edit: TypeAlias = tuple[int, int, str]

_MEMORIES = {
    "ubuf": "vec",
    "cbuf": "mat",
    "ca": "left",
    "cb": "right",
    "cc": "acc",
    "biasbuf": "bias",
    "fbuf": "scaling",
}
_ON_CHIP = rf"[\w\s]*?\b__(?P<memory>{'|'.join(_MEMORIES)})__\b"
_QUALIFIER = re.compile(
    rf"\b__(?:{'|'.join(_MEMORIES)}|gm|global|aicore|host|device|in|out|tf|aiv|aic|vector|cube)__\b"
    r"|\[\s*(?:host\s*,\s*)?aicore\s*(?:,\s*host\s*)?\]|\b__(?:launch_bounds|schedmode|mix)__\s*\([^()]*\)"
)
_BUILTIN_PREFIX = re.compile(r"\b__builtin_cce_(?=[a-z])")
"""The vendor's compiler has each of its intrinsics under this prefix too."""
_C_CAST = re.compile(rf"\({_ON_CHIP}[^(){{}};]*\*\s*\)(?=\s*(?!const\b|noexcept\b|__attribute__)[\w(])")
_CPP_CAST = re.compile(rf"\breinterpret_cast\s*<(?={_ON_CHIP}[^(){{}};]*\*\s*>\s*\()")
_LAUNCH = re.compile(r"(?<!operator)<<<(?P<settings>[^;]*?)>>>(?=\s*\()")
_INSTANCE = re.compile(
    r"(?<=[;{}])\s*+(?P<keyword>template)\s[\w\s*]*?[\s*](?P<callee>(?P<name>\w++)\s*+<[^;(){}]*>)\s*+\([^;()&]*\)(?=\s*;)"
)
_REGISTER_READ = re.compile(
    r"""\w+\s*\w*\s*\(\s*"MOV\s+%0\s*,\s*(?P<register>\w+)[^"]*"\s*:\s*"[^"]*"\s*\((?P<variable>[^()]*)\)\s*\)"""
)
_CLASS_HEAD = re.compile(r"\b(?:struct|class|union)\b[^()=]*$")
_STATIC_CONSTANT = re.compile(r"\s*+(?:\w+\s*:\s*)?(?:static\s+(const)|(const)\s+static)\s(?!inline\b)[\w\s:]+=")
_REGISTERS = {"SYS_CNT": "get_sys_cnt()", "PC": "0"}
_REFUSED = {
    r"__VEC_SCOPE__": "is register code outside a build for a5 with pto/pto-inst.hpp",
    r"__simd_vf__": "is the register code of Ascend C",
    r"__simt_vf__|__simt_callee__": "is SIMT code",
    r"TPREFETCH_ASYNC": "is SDMA code",
    r"__mix__(?!\s*\(\s*1\s*,\s*2\s*\))": "asks for other than one cube to two vector cores",
}


def plain_cpp(source: Preprocessed, functions: list[Function], side: Side, build: str = "") -> str:
    """`build` tells a launch on the host which of a library's programs holds its kernel."""
    for pattern, what in _REFUSED.items():
        if match := re.search(rf"\b(?:{pattern})\b", source.code):
            raise PtoError(f"{match[0]} {what}, which is not supported in C++", source.line_at(match.start()))
    dropped = (match for pattern in (_QUALIFIER, _BUILTIN_PREFIX) for match in pattern.finditer(source.code))
    edits = [(*match.span(), " " * len(match[0])) for match in dropped]
    edits += [*_casts(source), *_register_reads(source), *_overloaded_instances(source, functions)]
    edits += _class_constants(source)
    edits += [] if side == "OnHost" else _weakened_main(source, functions)
    return source.edited([*edits, *_launches(source, functions, side, build)])


def first_launch(source: Preprocessed) -> SourceLine | None:
    match = _LAUNCH.search(source.code)
    return source.line_at(match.start()) if match else None


def _weakened_main(source: Preprocessed, functions: list[Function]) -> Iterator[Edit]:
    """The program that runs the cores has a main of its own. This one keeps its name, by which its launches go."""
    lines = {function.where for function in functions if function.name == "main"}
    for match in re.finditer(r"\bmain(?=\s*\()", source.code):
        if source.line_at(match.start()) in lines:
            yield match.start(), match.start(), "__attribute__((weak)) "


def _casts(source: Preprocessed) -> Iterator[Edit]:
    """An address such as 0x100 means nothing once the qualifier is gone, so it is moved to the memory's range."""
    for match in _C_CAST.finditer(source.code):
        yield match.end(), match.end(), f"(::ptojax::OnChip<{LOCATIONS.index(_MEMORIES[match['memory']])}>)"
    for match in _CPP_CAST.finditer(source.code):
        yield *match.span(), f"::ptojax::on_chip_cast<{LOCATIONS.index(_MEMORIES[match['memory']])}, "


def _register_reads(source: Preprocessed) -> Iterator[Edit]:
    """Kernels that time themselves read two of the chip's registers in inline assembly."""
    for keyword in re.finditer(r"\b(?:asm|__asm__)\b", source.code):
        if match := _REGISTER_READ.match(source.text, keyword.start()):
            if (value := _REGISTERS.get(match["register"])) is None:
                message = f"inline assembly that reads {match['register']} is not supported"
                raise PtoError(message, source.line_at(match.start()))
            yield *match.span(), f"({' '.join(match['variable'].split())}) = {value}"


def _class_constants(source: Preprocessed) -> Iterator[Edit]:
    """Our intrinsics take references, and only `constexpr` gives a member such as `static const int N = 2` a place."""
    is_class, start = list[bool](), 0
    for end in re.finditer("[;{}]", source.code):
        if end[0] == "{":
            is_class.append(bool(_CLASS_HEAD.search(source.code[start : end.start()])))
        elif end[0] == "}":
            del is_class[-1:]
        elif any(is_class[-1:]) and (match := _STATIC_CONSTANT.match(source.code, start)):
            yield *match.span(1 if match[1] else 2), "constexpr"
        start = end.end()


def _overloaded_instances(source: Preprocessed, functions: list[Function]) -> Iterator[Edit]:
    """g++ can find an explicit instantiation ambiguous where clang does not, so a call by value stands for it."""
    templates = Counter(x.name.rpartition("::")[2] for x in functions if x.is_template and x.is_defined)
    for match in _INSTANCE.finditer(source.code):
        if templates[match["name"]] > 1:
            call = f"return {' '.join(match['callee'].split())}(ptojax_given...);"
            yield *match.span("keyword"), "[[gnu::used]] static"
            yield *match.span("callee"), f"(*ptojax_instance_{match.start()})"
            yield match.end(), match.end(), f" = [](auto... ptojax_given) {{ {call} }}"


def _launches(source: Preprocessed, functions: list[Function], side: Side, build: str) -> Iterator[Edit]:
    """The callee goes into a generic lambda, so that the compiler resolves its templates and overloads."""
    seen = Counter[SourceLine]()
    for match in _LAUNCH.finditer(source.code):
        start, where = _start_of_callee(source.code, match.start()), source.line_at(match.start())
        if start is None:
            raise PtoError("the name of a kernel must stand before <<<", where)
        seen[where] += 1
        site = f"launch_{crc32(where.file.encode(errors='replace'))}_{where.number}_{seen[where]}"
        callee = source.code[start : match.start()].strip(" \n(")
        function = called(functions, callee)
        facts = [build, re.split(r"[^\w:]", callee)[0], " ".join(function.parameters if function else ())]
        facts += [str(where.number), where.file.encode(errors="surrogateescape").hex()]
        opening = f'::ptojax::launch<::ptojax::{side}, struct {site}>("{"|".join(facts)}", [](auto... ptojax_given) {{ '
        may_be_assembly = function and not (function.is_defined or function.is_template)
        is_converted = may_be_assembly and sum(x.name.endswith(callee) for x in functions) == 1
        yield start, start, f"::ptojax::converting<decltype({callee})>({opening}" if is_converted else opening
        yield match.start(), match.start("settings"), "(ptojax_given...); }, "
        yield match.end("settings"), match.end(), "))" if is_converted else ")"


def _start_of_callee(code: str, end: int) -> int | None:
    """Goes back over template arguments or parentheses, and then over a qualified name."""
    position, angles, parentheses = end, 0, 0
    while position and code[position - 1] != ";":
        letter = code[position - 1]
        if not (angles or parentheses or letter in ">)" or letter.isspace()):
            name = re.search(r"(?:::\s*)?(?:\w+\s*::\s*)*\w+$", code[max(position - 1000, 0) : position])
            return name and position - len(name[0])
        position -= 1
        parentheses += (letter == ")") - (letter == "(")
        angles += 0 if parentheses else (letter == ">") - (letter == "<")
        if letter == "(" and not (angles or parentheses):
            return position
    return None
