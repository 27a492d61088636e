"""What the pointers in a kernel mean. cc/include/ptojax/addresses.hpp has the same ranges."""

from ptojax.errors import PtoError
from ptojax.isa.operands import Window
from ptojax.numerics.dtypes import DType

GLOBAL, PLACED, UNPLACED, ARENA_END = (number << 44 for number in (1, 2, 3, 4))
LOCATION_BYTES, UNPLACED_BYTES = 1 << 32, 1 << 20
DEVICE = (GLOBAL + PLACED) // 2
"""The host's pointers to device memory start here. A kernel sees any other array below."""
REACH = 1 << 24
"""A pointer belongs to a block on the device if it is this near."""
LARGEST_ARRAY = 1 << 33
_SLOT = 4 * LARGEST_ARRAY
_MOST_ARRAYS = (DEVICE - GLOBAL) // _SLOT


class Arrays:
    """Gives a launch's arrays addresses so far apart that a pointer which leaves one still tells which."""

    def __init__(self) -> None:
        self._arrays: list[Window] = []
        self.on_device: dict[int, Window] = {}
        """Those that keep the address which the host knows, so that a kernel can hand a pointer back."""

    def address_of(self, array: Window) -> int:
        memories = [known.memory for known in self._arrays]
        if array.memory not in memories:
            if array.memory.size > LARGEST_ARRAY or len(memories) == _MOST_ARRAYS:
                raise PtoError(f"a C++ kernel takes at most {_MOST_ARRAYS} arrays of {LARGEST_ARRAY >> 30} GiB each")
            self._arrays.append(array)
            memories.append(array.memory)
        return GLOBAL + memories.index(array.memory) * _SLOT + LARGEST_ARRAY + array.start

    def pointer(self, address: int, dtype: DType | None = None) -> Window:
        """Without `dtype`, it has that of its array."""
        for start, array in self.on_device.items():
            if -REACH <= address - start < array.end + REACH:
                return Window(array.memory, address - start, dtype or array.dtype, (), ())
        number, offset = divmod(address - GLOBAL, _SLOT)
        if not 0 <= number < len(self._arrays):
            raise PtoError(f"{described(address)} is used as global memory, but it points into no array")
        array = self._arrays[number]
        return Window(array.memory, offset - LARGEST_ARRAY, dtype or array.dtype, (), ())


def described(address: int) -> str:
    return f"the pointer {address % 2**64:#x}" if address else "a null pointer"
