"""What the vendor's architecture flags ask for, and the macros that its compiler then defines."""

import re
from typing import Literal, NamedTuple, TypeAlias

from ptojax.errors import PtoError
from ptojax.targets import Target, by_target, find_target

CoreKind: TypeAlias = Literal["cube", "vector"]
BOTH: tuple[CoreKind, ...] = ("cube", "vector")


class _Names(NamedTuple):
    core: int
    npu: int
    family: str


CHIP_OF = by_target(a2a3=find_target("a2a3"), a5=find_target("a5"), cpu_sim=find_target("a5"))
"""The chip for which a target's kernels are compiled."""
_NAMES = {find_target("a2a3"): _Names(220, 2201, "A2A3"), find_target("a5"): _Names(310, 3510, "A5")}
_TARGETS = {"dav-c220|dav-2201|ascend910(b|_93).*": "a2a3", "dav-c310|dav-3101|dav-3510|ascend(950|910_95).*": "a5"}
_KINDS: dict[str, tuple[CoreKind, ...]] = {"vec": ("vector",), "cube": ("cube",), "mix": BOTH, "": BOTH}


class Architecture(NamedTuple):
    target: Target | None = None
    kinds: tuple[CoreKind, ...] | None = None
    """None until a flag says. A single core then has every pipe, unless the source tests for a kind."""
    is_automatic: bool = False
    """The compiler places the tiles and orders the pipes."""
    is_debug: bool = False

    def with_chip(self, name: str) -> "Architecture":
        """`name` is such as dav-c220-vec, dav-2201 or Ascend910B1."""
        for pattern, target in _TARGETS.items():
            if match := re.fullmatch(f"(?:{pattern})(?:-(?P<kind>vec|cube))?", name, re.IGNORECASE):
                kinds = _KINDS[match["kind"].lower()] if match["kind"] else self.kinds or BOTH
                return self._replace(target=find_target(target), kinds=kinds)
        raise PtoError(
            f"the architecture {name!r} is not supported; choose dav-c220 or dav-c310, with or without -vec or -cube"
        )

    def with_core(self, name: str) -> "Architecture":
        if (kind := name.lower().removesuffix("core")) not in _KINDS:
            raise PtoError(f"the core type {name!r} is not supported; choose VecCore, CubeCore or MixCore")
        return self._replace(kinds=_KINDS[kind])


def macros(target: Target, kind: CoreKind, is_automatic: bool) -> list[str]:
    """As arguments for the preprocessor."""
    (core, npu, family), word = _NAMES[target], "VEC" if kind == "vector" else "CUBE"
    defined = [
        *("__CCE__", f"__CCE_AICORE__={core}", f"__NPU_ARCH__={npu}", f"PTO_NPU_ARCH_{family}"),
        *(f"__DAV_C{core}__", f"__DAV_{word}__", f"__DAV_C{core}_{word}__", *["__PTO_AUTO__"] * is_automatic),
        f"PTOJAX_HAS_LINKS={target.has_intra_block_links:d}",
        f"PTOJAX_LEFT_LAYOUT={'ColMajor' if target.left_layout == 'nz' else 'RowMajor'}",
        *(f"PTOJAX_{location.upper()}_KIB={size >> 10}" for location, size in (target.capacity or {}).items()),
    ]
    return [f"-D{macro}" for macro in defined]
