"""The steps from a kernel's source to a program that runs its cores."""

import codecs
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ptojax.cc import headers
from ptojax.cc.cache import cached, digest
from ptojax.cc.compiler import Compiler, Limits
from ptojax.cc.diagnostics import compile_error, link_error
from ptojax.cc.text import Preprocessed, line_marker
from ptojax.errors import PtoError, SourceLine
from ptojax.files import decode_source, failing_as

_DIALECT = ("-std=gnu++20", "-fPIC", "-w")
_LENIENT = ("-O0", "-Wno-narrowing", "-fwrapv", "-ffp-contract=off")
_ON_CORE = (
    *("-g1", "-gdwarf-4", "-fno-omit-frame-pointer", "-fsanitize=thread,integer-divide-by-zero"),
    *("-fno-threadsafe-statics", "-ffunction-sections", "-fdata-sections"),
)
_OF_CLANG = ("-mllvm", "-tsan-instrument-read-before-write", "-mllvm", "-tsan-instrument-func-entry-exit=0")
_OF_GCC = ("-fpermissive", "--param=tsan-instrument-func-entry-exit=0")
_LINKING = ("-Wl,--gc-sections", "-Wl,--as-needed", "-Wl,--wrap=__cxa_throw", "-lm")
_PREPROCESSING = Limits(seconds=10, gib=2)
_COMPILING = Limits(seconds=180, gib=6)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with failing_as("cannot build in a temporary folder"), TemporaryDirectory(prefix="ptojax-") as folder:
        yield Path(folder)


class Source:
    """A kernel's file, ready to be preprocessed any number of times while `folder` lasts."""

    def __init__(self, compiler: Compiler, path: str, contents: bytes, folder: Path, edited: str | None = None) -> None:
        """`edited` is compiled in place of the file."""
        self._compiler, self._folder, self.path, self.text = compiler, folder, path, decode_source(contents)
        self._arguments = [*include_arguments(folder), "-include", "ptojax/core.hpp", *_DIALECT, "-E", "-x", "c++"]
        self._input = [f"./{path}" if path.startswith(("-", "@")) else path]
        if edited or self.text.encode() != contents.removeprefix(codecs.BOM_UTF8):  # compilers read only UTF-8
            (copy := folder / "source.cpp").write_text(
                f"{line_marker(SourceLine(path, 1))}\n{edited or self.text}", encoding="utf-8"
            )
            self._input = ["-iquote", str(Path(path).parent), str(copy)]

    def preprocessed(self, arguments: Sequence[str]) -> Preprocessed:
        """g++ would mark the expansions of our macros as part of our headers, and go on after any number of errors."""
        own = [] if self._compiler.is_clang else ["-ftrack-macro-expansion=0", "-fmax-errors=1"]
        words = [*self._arguments, *own, *arguments, *self._input]
        done = self._compiler.run_within(_PREPROCESSING, f"expanding the macros and headers of {self.path}", words)
        if done.returncode:
            raise compile_error(done.stderr, self.path)
        return Preprocessed(done.stdout, (str(headers.INCLUDE), str(self._folder)))


def include_arguments(folder: Path) -> list[str]:
    """They must come first, so that a path to the vendor's headers has no effect."""
    headers.write_forwarding_headers(folder / "include")
    return ["-I", str(headers.INCLUDE), "-I", str(folder / "include")]


def core_object(compiler: Compiler, text: str, name: str) -> bytes:
    return _object(compiler, text, name, [*_ON_CORE, *(_OF_CLANG if compiler.is_clang else _OF_GCC)])


def host_object(compiler: Compiler, text: str, name: str, embedded: bytes, flags: Sequence[str]) -> bytes:
    """`embedded` goes into a section that linkers drop."""
    carrier = r'asm(".pushsection .ptojax, \"e\"\n.incbin \"embedded\"\n.popsection");'
    flags = [*flags, *([] if compiler.is_clang else _OF_GCC)]
    return _object(compiler, f"{text}\n{carrier}\n", name, flags, embedded)


def image_object(compiler: Compiler, image: bytes) -> bytes:
    """It defines the two symbols between which runtime/host.cpp finds `image`."""
    start, end = (f".globl {name}; .hidden {name}; {name}:" for name in ("ptojax_image", "ptojax_image_end"))
    text = rf'asm(".pushsection .rodata\n{start}\n.incbin \"embedded\"\n{end}\n.popsection");'
    return _compiled(compiler, text, "the kernels", [], image)


def runtime_object(compiler: Compiler, name: str) -> bytes:
    flags = [*_DIALECT, "-O1", "-g0", "-fno-builtin", "-fno-exceptions", "-fno-omit-frame-pointer", "-U_FORTIFY_SOURCE"]
    flags += ["-fno-optimize-sibling-calls", "-Wno-narrowing"]

    def build() -> bytes:
        with scratch_folder() as folder:
            done = compiler.run(
                [*flags, "-I", str(headers.INCLUDE), "-c", str(headers.RUNTIME / name), "-o", "out"], folder
            )
            if done.returncode:
                raise PtoError(
                    f"{compiler.command[0]} cannot build ptojax's C++20 runtime: {done.stderr.strip()[:600]}"
                )
            return (folder / "out").read_bytes()

    return cached(digest(repr(compiler), *flags, name, headers.version()), build)


def worker_program(compiler: Compiler, objects: Sequence[bytes]) -> bytes:
    """Host code that shares a source with its kernels is dropped here, as nothing calls it."""
    objects = [*objects, runtime_object(compiler, "worker.cpp")]

    def link() -> bytes:
        with scratch_folder() as folder:
            names = written(folder, objects)
            done = compiler.link([*names, *_LINKING, "-o", str(folder / "out")])
            if done.returncode:
                raise link_error(done.stderr)
            return (folder / "out").read_bytes()

    return cached(digest(repr(compiler), *_LINKING, *objects), link)


def written(folder: Path, objects: Sequence[bytes]) -> list[str]:
    paths = [folder / f"{digest(contents)[:16]}.o" for contents in objects]
    for path, contents in zip(paths, objects, strict=True):
        path.write_bytes(contents)
    return [str(path) for path in dict.fromkeys(paths)]


def _object(compiler: Compiler, text: str, name: str, flags: Sequence[str], embedded: bytes = b"") -> bytes:
    key = digest(repr(compiler), *_DIALECT, *_LENIENT, *flags, text, embedded)
    return cached(key, lambda: _compiled(compiler, text, name, flags, embedded))


def _compiled(compiler: Compiler, text: str, name: str, flags: Sequence[str], embedded: bytes) -> bytes:
    with scratch_folder() as folder:
        (folder / "unit.ii").write_text(text, encoding="utf-8", errors="surrogateescape")
        (folder / "embedded").write_bytes(embedded)
        words = [*_DIALECT, *_LENIENT, *flags, "-c", "unit.ii", "-o", "unit.o"]
        done = compiler.run_within(_COMPILING, f"compiling {name}", words, folder)
        if done.returncode:
            raise compile_error(done.stderr, name)
        return (folder / "unit.o").read_bytes()
