"""`ptojax cc`: builds what the vendor's compiler would, for a host whose device is ptojax.

A kernel's source is compiled for each kind of core, and for the host. The host's object carries the others inside it,
and the link makes programs of them, which the library or program then carries.
"""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from subprocess import CompletedProcess

from ptojax.cc import building
from ptojax.cc.architecture import Architecture, CoreKind, macros
from ptojax.cc.arguments import Arguments, parse_arguments
from ptojax.cc.bundles import Assembly, Bundle, assemblies_in, bundles_in, label
from ptojax.cc.compiler import Compiler, find_compiler
from ptojax.cc.functions import functions_in
from ptojax.cc.rewriting import first_launch, plain_cpp
from ptojax.errors import PtoError
from ptojax.files import decode_source, failing_as, quoted_as, read_source, require_writable, write_atomically


def build(words: Sequence[str]) -> int:
    """The exit status. Host code and the last link are the compiler's own business, and so are its messages on them."""
    arguments, compiler = parse_arguments(words), find_compiler()
    sources = dict(arguments.sources)
    if not any(not word.startswith("-") for word in arguments.linking):
        return _shown(compiler.run(arguments.others))
    if arguments.stop and arguments.output and len(sources) > 1:
        raise PtoError(f"-o names one file, but {arguments.stop} was given {len(sources)} sources")
    require_writable([Path(arguments.output)] if arguments.output else [], sources)
    with building.scratch_folder() as folder:
        objects = {}
        for number, (path, language) in enumerate(sources.items()):
            (own := folder / str(number)).mkdir()
            output = arguments.output or f"{Path(path).stem}.o" if arguments.stop else str(own / "unit.o")
            if path.lower().endswith(".pto"):
                write_atomically({Path(output): _assembly_object(compiler, path, arguments)})
            elif arguments.is_kernel(path, language):
                write_atomically({Path(output): _kernel_object(compiler, path, output, arguments, own)})
            elif status := _compile_for_host(compiler, path, language, output, arguments, own):
                return status
            objects[path] = output
        return (
            0 if arguments.stop else _link(compiler, [objects.get(x, x) for x in arguments.linking], arguments, folder)
        )


def _assembly_object(compiler: Compiler, path: str, arguments: Arguments) -> bytes:
    if arguments.stop not in (None, "-c"):
        raise PtoError(f"{arguments.stop} is not supported for assembly")
    return building.host_object(compiler, "", path, bytes(Assembly(path, decode_source(read_source(path)))), [])


def _kernel_object(compiler: Compiler, path: str, output: str, arguments: Arguments, folder: Path) -> bytes:
    architecture = arguments.architecture
    if arguments.stop not in (None, "-c"):
        raise PtoError(f"{arguments.stop} is not supported for a kernel's source")
    if not (architecture.target and architecture.kinds):
        raise PtoError(f"{path} is a kernel's source, so give its architecture, as in --cce-aicore-arch=dav-c220-vec")
    source, codes = building.Source(compiler, path, read_source(path), folder), {}
    quoted_as(path, source.text)
    for kind in architecture.kinds:
        defined = macros(architecture.target, kind, architecture.is_automatic)
        text = source.preprocessed([*defined, *arguments.preprocessing, *_listing_dependencies(arguments, output)])
        functions = functions_in(text)
        codes[kind] = building.core_object(compiler, plain_cpp(text, functions, "OnCore"), path)
    if "<<<" in source.text and not first_launch(text):
        _refuse_launches_for_the_host_alone(source, [*defined, *arguments.preprocessing])
    for_host, bundle = plain_cpp(text, functions, "OnHost", label(architecture)), bytes(Bundle(architecture, codes))
    visibility = [flag for flag in arguments.others if flag.startswith("-fvisibility")]
    return building.host_object(compiler, for_host, path, bundle, visibility)


def _refuse_launches_for_the_host_alone(source: building.Source, flags: list[str]) -> None:
    """Host code is built with the macros of a core, as each launch must be in the code for both."""
    if where := first_launch(source.preprocessed([*flags, "-U__CCE_AICORE__", "-U__NPU_ARCH__"])):
        message = "a launch that is compiled only without __CCE_AICORE__ or __NPU_ARCH__ is not supported"
        raise PtoError(f"{message}; take it out of that #if", where)


def _listing_dependencies(arguments: Arguments, output: str) -> list[str]:
    """The forwarding headers are gone once the build ends, so each header gets a rule that lets it be missing."""
    flags = arguments.dependencies
    if not flags:
        return []
    file = [] if "-MF" in flags else ["-MF", str(Path(output).with_suffix(".d"))]
    return [*flags, "-MP", *file, *([] if {"-MT", "-MQ"} & set(flags) else ["-MQ", output])]


def _compile_for_host(
    compiler: Compiler, path: str, language: str | None, output: str, arguments: Arguments, folder: Path
) -> int:
    language = language or ("c" if path.endswith(".c") else "c++")
    has_dialect = language != "c++" or any(flag.startswith("-std=") for flag in arguments.others)
    flags = [*building.include_arguments(folder), "-include", "ptojax/host_prelude.hpp", *arguments.preprocessing]
    flags += [*([] if has_dialect else ["-std=gnu++17"]), *arguments.others, *_listing_dependencies(arguments, output)]
    naming = ["-o", output] if arguments.stop in (None, "-c") or arguments.output else []
    return _shown(compiler.run([*flags, arguments.stop or "-c", "-x", language, path, *naming]))


def _link(compiler: Compiler, inputs: list[str], arguments: Arguments, folder: Path) -> int:
    objects: defaultdict[Architecture, defaultdict[CoreKind, list[bytes]]] = defaultdict(lambda: defaultdict(list))
    assemblies: list[Assembly] = []
    for path in (word for word in inputs if word.endswith((".o", ".obj", ".a")) and not word.startswith("-")):
        with failing_as(f"cannot read {path!r}"):
            contents = Path(path).read_bytes()
        assemblies += assemblies_in(contents)
        for architecture, codes in bundles_in(contents, path):
            for kind, code in codes.items():
                objects[architecture][kind].append(code)
    stubs = [_stubs(compiler, assembly) for assembly in assemblies]
    image = b"".join(map(bytes, assemblies)) + b"".join(
        bytes(Bundle(architecture, {kind: building.worker_program(compiler, x + stubs) for kind, x in by_kind.items()}))
        for architecture, by_kind in objects.items()
    )
    ours = building.written(
        folder, [building.runtime_object(compiler, "host.cpp"), building.image_object(compiler, image)]
    )
    others = [flag for flag in arguments.others if not flag.startswith("-std=")]
    return _shown(compiler.link([*others, *ours, *inputs, "-pthread", "-o", arguments.output or "a.out"]))


def _stubs(compiler: Compiler, assembly: Assembly) -> bytes:
    """Launches of its functions never reach the programs that run C++ on the cores, but must link there."""
    stubs = (
        f'__attribute__((weak)) void stub{number}() asm("{name}"); void stub{number}() {{ __builtin_trap(); }}'
        for number, name in enumerate(sorted(assembly.functions))
    )
    return building.core_object(compiler, "\n".join(stubs), assembly.path)


def _shown(done: CompletedProcess[str]) -> int:
    for text, stream in ((done.stdout, sys.stdout), (done.stderr, sys.stderr)):
        stream.write(text.encode(errors="replace").decode())
    return done.returncode
