"""The device that host code sees: its memory, and launches on it. cc/runtime/host.cpp makes the requests."""

import os
import struct
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from inspect import Parameter, Signature
from io import BytesIO
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ptojax.builder.leniency import FOR_ALLOCATIONS, FOR_TORCH_TENSORS
from ptojax.cc.architecture import CoreKind
from ptojax.cc.bundles import Assembly, Bundle, assemblies_in, bundles_in, label
from ptojax.errors import PtoError, SourceLine
from ptojax.frontends.cpp.addresses import DEVICE, LARGEST_ARRAY, PLACED, REACH, described
from ptojax.frontends.cpp.parameters import Packed
from ptojax.frontends.cpp.program import Entry, launch
from ptojax.launch.arguments import Arguments, python_names
from ptojax.launch.kernel import MAX_CORES, usual_options
from ptojax.launch.launch import Launch
from ptojax.launch.observing import observed, warn_of_strays
from ptojax.numerics.host import integer_between
from ptojax.targets import Target

Bytes: TypeAlias = NDArray[np.uint8]
_ALIGNMENT, _GAP = 512, 2 * REACH


class Block(NamedTuple):
    address: int
    contents: Bytes


class Device:
    """Its methods raise `PtoError` for what a host asks wrongly."""

    def __init__(
        self,
        launch_assembly: Callable[..., Launch],
        target: Target | None = None,
        host_block: Callable[[int], tuple[int, Bytes] | None] = lambda _: None,
    ) -> None:
        """`host_block` gives the tensor of the host's own that holds an address, if a kernel may use it in place."""
        self._launch_assembly, self._target, self._host_block = launch_assembly, target, host_block
        self._blocks: list[Block] = []
        self._next = DEVICE

    def allocate(self, size: int) -> int:
        """Zeros. No address is given out twice, so that a pointer to freed memory is caught."""
        if size > LARGEST_ARRAY or self._next + size > PLACED:
            raise PtoError(f"aclrtMalloc cannot give {size} bytes; a block has at most {LARGEST_ARRAY >> 30} GiB")
        self._blocks.append(Block(self._next, np.zeros(size, np.uint8)))
        self._next += size + _GAP + -size % _ALIGNMENT
        return self._blocks[-1].address

    def release(self, address: int) -> None:
        if (block := self._block(address)) is None or block.address != address or not DEVICE <= address < PLACED:
            raise PtoError(f"aclrtFree is given {described(address)}, which is no block of aclrtMalloc's")
        del self._blocks[self._position(address)]

    def bytes_at(self, address: int, size: int) -> Bytes:
        if (block := self._block(address)) is None:
            raise PtoError(f"the host uses {described(address)} as device memory, which it is not")
        if (start := address - block.address) + size > block.contents.size:
            raise PtoError(f"the host uses bytes {start} to {start + size} of a block that has {block.contents.size}")
        return block.contents[start : start + size]

    def launch(self, image: bytes, key: bytes, site: bytes, blocks: int, values: Sequence[bytes]) -> None:
        """`image` holds a library's programs, and `site` is what cc/rewriting.py wrote about the launch."""
        build, name, names, line, file = site.decode().split("|")
        where, bundle = SourceLine(os.fsdecode(bytes.fromhex(file)), int(line)), _bundles(image)[build]
        target, _, is_automatic, is_debug = bundle.architecture
        programs = dict[CoreKind | None, bytes](bundle.codes.items())
        assert target is not None
        known = names.split() if len(names.split()) == len(values) else [f"arg{n}" for n in range(len(values))]
        try:
            cores = integer_between("the number of blocks", blocks, 1, MAX_CORES)
            options = usual_options(
                target=self._target or target,
                cores=cores,
                is_strict=is_debug,
                is_synchronised_by_toolchain=is_automatic,
            )
            arguments, packed, hosts = self._bound(name, known, values)
            concessions = FOR_ALLOCATIONS if len(packed.arrays.on_device) == len(hosts) else FOR_TORCH_TENSORS
            if assembly := _assemblies(image).get(name):
                stream = BytesIO(packed.contents)
                given = [stream.read(len(value)) for value in values]
                record = partial(self._launch_assembly, *assembly, name, arguments, given, packed.arrays.pointer)
            else:
                record = partial(launch, Entry(name, where, key, programs), arguments, packed)
            launched, results = observed(partial(record, options, concessions))
            warn_of_strays(launched.trace)
            for owner, result in results.items():
                hosts[owner][...] = result
        except PtoError as error:
            raise error._at(where) from None

    def _bound(
        self, kernel: str, names: list[str], values: Sequence[bytes]
    ) -> tuple[Arguments, Packed, dict[str, Bytes]]:
        """Any word that points into a block is a pointer, even inside a struct. A block is named after its first."""
        packed, owners = Packed(bytearray().join(values)), dict[int, tuple[str, Block]]()
        pointers: list[tuple[int, str, int]] = []
        for name, (start, end) in zip(names, pairwise(accumulate(map(len, values), initial=0)), strict=True):
            for position in range(start, end - 7, 8):
                if block := self._block(address := struct.unpack_from("=Q", packed.contents, position)[0]):
                    own = name if end - start == 8 else f"{name}_{position - start}"
                    pointers.append(
                        (position, owners.setdefault(block.address, (own, block))[0], address - block.address)
                    )
        hosts = {name: block.contents for name, block in owners.values()}
        aliases = python_names(list(hosts))
        signature = Signature([Parameter(alias, Parameter.POSITIONAL_ONLY) for alias in aliases.values()])
        arguments = Arguments(kernel, signature, (hosts.values(), {}), lambda window: window, aliases)
        windows = dict(zip(hosts, arguments.args, strict=True))
        starts = {name: start for start, (name, _) in owners.items()}
        for position, owner, offset in pointers:
            if DEVICE <= (start := starts[owner]) < PLACED:
                packed.arrays.on_device[start] = windows[owner]
            else:
                struct.pack_into("=Q", packed.contents, position, packed.arrays.address_of(windows[owner]) + offset)
        return arguments, packed, hosts

    def _position(self, address: int) -> int:
        return bisect_right(self._blocks, address, key=lambda block: block.address) - 1

    def _block(self, address: int) -> Block | None:
        if not DEVICE <= address < PLACED:
            return Block(*found) if (found := self._host_block(address)) else None
        block = self._blocks[position] if (position := self._position(address)) >= 0 else None
        return block if block and address <= block.address + block.contents.size else None


@lru_cache(maxsize=4)
def _assemblies(image: bytes) -> dict[str, Assembly]:
    return {name: assembly for assembly in assemblies_in(image) for name in assembly.functions}


@lru_cache(maxsize=4)
def _bundles(image: bytes) -> dict[str, Bundle]:
    return {label(bundle.architecture): bundle for bundle in bundles_in(image, "the program or library")}
