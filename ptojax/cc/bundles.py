"""Code for the cores, as it travels inside the host's objects and libraries."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ptojax.cc import headers
from ptojax.cc.architecture import Architecture, CoreKind
from ptojax.errors import PtoError
from ptojax.targets import find_target

_MARK = b"\x00ptojax code for cores\x00"
_ASSEMBLY_MARK = b"\x00ptojax assembly 1\x00"
_HEADER = re.compile(re.escape(_MARK) + rb"(\{.*?\})\n")


class Bundle(NamedTuple):
    architecture: Architecture
    codes: Mapping[CoreKind, bytes]
    """For each kind of core, an object or a linked program."""

    def __bytes__(self) -> bytes:
        target, _, is_automatic, is_debug = self.architecture
        sizes = {kind: len(code) for kind, code in self.codes.items()}
        header = {"version": headers.version(), "settings": [str(target), is_automatic, is_debug], "sizes": sizes}
        return b"".join([_MARK, json.dumps(header).encode(), b"\n", *self.codes.values()])


class Assembly(NamedTuple):
    """A `.pto` file. It travels as it is, and is read when one of its functions is launched."""

    path: str
    text: str

    def __bytes__(self) -> bytes:
        return _ASSEMBLY_MARK + json.dumps(self).encode() + b"\n"

    @property
    def functions(self) -> set[str]:
        """Those that a host can name."""
        return set(re.findall(r"^(?:(?!//).)*\bfunc\.func\s+(?:public\s+)?@([A-Za-z_]\w*)\s*\(", self.text, re.M))


def assemblies_in(contents: bytes) -> list[Assembly]:
    return [Assembly(*json.loads(found)) for found in re.findall(re.escape(_ASSEMBLY_MARK) + rb"(.*)", contents)]


def label(architecture: Architecture) -> str:
    """Sources with one label are linked into one program."""
    target, kinds, is_automatic, is_debug = architecture
    return " ".join([str(target), *(kinds or ()), *["automatic"] * is_automatic, *["debug"] * is_debug])


def bundles_in(contents: bytes, name: str) -> Iterator[Bundle]:
    """They are found by their mark, so an archive of objects does as well as one object."""
    position = 0
    while match := _HEADER.search(contents, position):
        header, position, codes = json.loads(match[1]), match.end(), {}
        if header["version"] != headers.version():
            raise PtoError(f"{name} was built by another version of ptojax; build it again")
        for kind, size in header["sizes"].items():
            codes[kind], position = contents[position : position + size], position + size
        target, is_automatic, is_debug = header["settings"]
        yield Bundle(Architecture(find_target(target), tuple(codes), is_automatic, is_debug), codes)
