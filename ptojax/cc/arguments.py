"""Sorts the vendor compiler's arguments by the step of a build that they are for."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ptojax.cc.architecture import Architecture
from ptojax.errors import PtoError
from ptojax.files import failing_as

KERNEL_SUFFIXES = (".cce", ".asc")
CPP_SUFFIXES = (".cpp", ".cc", ".cxx", ".c++", *KERNEL_SUFFIXES)
LOADED_SUFFIXES = (*CPP_SUFFIXES, ".h", ".hpp")
_WITH_VALUE = re.compile(
    r"(-isystem|-iquote|-idirafter|-include|-mllvm|-Xlinker|-Xclang|-M[FTQ]|-[DUILloxz])(.*)", re.S
)
_VENDORS_OWN = re.compile(r"--?(cce|npu|asc)-.*|-X(host|aicore)-(start|end)|-Xclang|-mllvm")
_VENDORS_LIBRARIES = re.compile(
    "ascend.*|acl.*|runtime(_camodel)?|tiling_api|platform|c_sec|nnopbase|opapi|profapi|msprofiler|mmpa|register"
    "|error_manager|unified_dlog"
)
"""ptojax has the calls that tests make of these. Any other call fails to link, by its name."""


@dataclass
class Arguments:
    architecture: Architecture = field(default_factory=Architecture)
    sources: list[tuple[str, str | None]] = field(default_factory=list)
    """Each with the language that `-x` gave it."""
    output: str | None = None
    stop: str | None = None
    """`-c`, `-E` or `-S`."""
    preprocessing: list[str] = field(default_factory=list)
    dependencies: list[str] = field(default_factory=list)
    linking: list[str] = field(default_factory=list)
    """In order, with the objects, the libraries and the names of the sources."""
    others: list[str] = field(default_factory=list)
    """For host code alone. A kernel is never optimised, as each of its lines must stay in place."""

    def is_kernel(self, path: str, language: str | None) -> bool:
        if language is None:
            suffix = Path(path).suffix.lower()
            return suffix in KERNEL_SUFFIXES or (suffix in CPP_SUFFIXES and self.architecture.target is not None)
        return language in ("cce", "asc")


def is_cpp(path: str) -> bool:
    return Path(path).suffix.lower() in LOADED_SUFFIXES


def parse_arguments(words: Iterable[str]) -> Arguments:
    parsed, language, pending = Arguments(), None, _expanded(words)
    for word in pending:
        flag, value = word, ""
        if match := _WITH_VALUE.fullmatch(word):
            flag, value = match[1], match[2] or _value_after(word, pending)
        elif word.startswith("--") and _VENDORS_OWN.fullmatch(word):
            flag, _, value = word.partition("=")
        if _VENDORS_OWN.fullmatch(flag):
            parsed.architecture = _set_by(flag, value, pending, parsed.architecture)
        elif flag == "-x":
            language = None if value == "none" else value
        elif flag == "-o":
            parsed.output = value
        elif flag in ("-c", "-E", "-S"):
            parsed.stop = flag
        elif flag in ("-D", "-U", "-I", "-isystem", "-iquote", "-idirafter", "-include"):
            parsed.preprocessing += [flag, value]
            if flag in ("-D", "-U") and value.partition("=")[0] == "_DEBUG":
                parsed.architecture = parsed.architecture._replace(is_debug=flag == "-D")
        elif flag.startswith("-M"):
            parsed.dependencies += filter(None, [flag, value])
        elif flag == "-l":
            parsed.linking += [] if _VENDORS_LIBRARIES.fullmatch(value) else [flag + value]
        elif flag in ("-L", "-Xlinker", "-z", "-shared", "-s", "-rdynamic") or flag.startswith(("-Wl,", "-static")):
            parsed.linking += filter(None, [flag, value])
        elif flag.startswith("-"):
            parsed.others.append(flag)
        else:
            parsed.linking.append(word)
            if not re.search(r"\.(o|obj|a|so(\.\d+)*)$", word):
                parsed.sources.append((word, language))
    return parsed


def _set_by(flag: str, value: str, pending: Iterator[str], architecture: Architecture) -> Architecture:
    """The vendor's other flags steer its code generator, and change no result."""
    if flag in ("--cce-aicore-arch", "--npu-arch", "--cce-soc-version", "--npu-soc"):
        return architecture.with_chip(value or _value_after(flag, pending))
    if flag == "--cce-soc-core-type":
        return architecture.with_core(value or _value_after(flag, pending))
    if flag in ("--cce-pto-auto-enable", "--cce-enable-pto-passes"):
        return architecture._replace(is_automatic=True)
    return architecture


def _value_after(flag: str, pending: Iterator[str]) -> str:
    if (value := next(pending, None)) is None:
        raise PtoError(f"{flag} needs a value after it")
    return value


def _expanded(words: Iterable[str]) -> Iterator[str]:
    for word in words:
        if not word.startswith("@"):
            yield word
            continue
        with failing_as(f"cannot read the arguments in {word[1:]!r}", ValueError):
            listed = shlex.split(Path(word[1:]).read_text())
        yield from listed
