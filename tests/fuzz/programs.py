"""A random program as plain data. Any numbers make a legal one, since `script` folds them into range, and each step
stands alone. So Hypothesis can shrink a program by dropping steps and lowering numbers."""

from typing import NamedTuple

from hypothesis import strategies as st

TENSOR_BYTES = 2048
TYPES = ("f32", "f16", "i32", "i16", "bf16", "i64", "u8")


class Slot(NamedTuple):
    """Bytes that steps see as tiles of any type. With no address, they are an unplaced tile's."""

    rows: int
    pitch: int
    address: int | None


class Window(NamedTuple):
    """Part of a tensor that is seen as a matrix `width` wide. It moves with each trip and core."""

    tensor: int
    width: int
    top: int
    left: int
    row_step: int
    moves: tuple[int, int] | str


class Load(NamedTuple):
    dst: int
    src: Window
    layout: str


class Store(NamedTuple):
    dst: Window
    src: int
    layout: str
    atomic: str


class Shift(NamedTuple):
    """A load and a store within one tensor."""

    src: Window
    through: int
    down: int
    across: int
    atomic: str


class Compute(NamedTuple):
    op: str
    dst: int
    a: int
    b: int
    number: float


class Lookup(NamedTuple):
    """A gather or a scatter, in a tile or in a tensor."""

    op: str
    dst: int
    src: int
    tensor: int


class Register(NamedTuple):
    """Load a register, change it, and store its first `lanes`. Offsets and strides count blocks of 32 bytes."""

    load: str
    src: int
    src_offset: int
    op: str
    dst: int
    dst_offset: int
    lanes: int


class VectorFunction(NamedTuple):
    body: list[Register]
    trips: int | None
    """None is no loop."""
    stride: int


class Step(NamedTuple):
    action: Load | Store | Shift | Compute | Lookup | VectorFunction
    rows: int
    cols: int
    """By how much the valid shape falls short of the most that fits."""
    type: int
    first_row: int
    """Tiles are sub-views from this row."""


class Loop(NamedTuple):
    steps: list[Step]
    trips: int
    has_tail: bool
    ends_in_barrier: bool


class Program(NamedTuple):
    loops: list[Loop]
    slots: list[Slot]
    types: list[str]
    """Of the tensors. Tiles take these too."""
    aliasing: str
    target: str
    cores: int
    seed: int


def small(most):
    return st.integers(0, most)


def choice(*options):
    """The first is the simplest, and one that is repeated is more likely."""
    return st.sampled_from(options)


_slot, _tensor = small(3), choice(0, 0, 1, 2)
_layout, _atomic = choice(*["row_major"] * 4, "col_major"), choice("none", "none", "none", "add")
_moves = st.tuples(small(2), choice(0, 0, 8)) | choice("down", "across")
_window = st.builds(
    Window, _tensor, choice(32, 32, 16, 64, 21), small(8), choice(0, 0, 0, 1, 8), choice(1, 1, 1, 2), _moves
)
_MOVES = ("TMOV", "TEXPANDS", "TTRANS", "TROWEXPAND", "TCOLEXPAND")
_SUMS = ("TADDS", "TADD", "TMUL", "TMAX", "TRELU", "TPRELU", "TDIV", "TSQRT", "TSEL", "TCOLSUM", "TCOLPROD", "TCVT")
_register = st.builds(
    Register,
    choice("NORM", "NORM", "BRC", "gather"),
    _slot,
    small(3),
    choice("none", "add", "mul", "interleave"),
    _slot,
    small(3),
    choice(128, 128, 40, 3),
)
_ACTIONS = {
    "move": st.builds(Compute, st.just("TMOV"), _slot, _slot, st.just(0), st.just(0.0)),
    "load": st.builds(Load, _slot, _window, _layout),
    "store": st.builds(Store, _window, _slot, _layout, _atomic),
    "shift": st.builds(Shift, _window, _slot, small(2), choice(0, 0, 1), _atomic),
    "compute": st.builds(Compute, choice(*_MOVES, *_SUMS), _slot, _slot, _slot, choice(1.0, -0.0, 0.0, 3.0, -1024.0)),
    "lookup": st.builds(
        Lookup, choice("TGATHER", "TSCATTER", "MGATHER", "MSCATTER", "MSCATTER add"), _slot, _slot, _tensor
    ),
    "vector": st.builds(
        VectorFunction, st.lists(_register, min_size=1, max_size=2), choice(None, 0, 1, 2, 3), small(8)
    ),
}
_THEMES = (
    ("shift", "load", "store"),
    ("move", "move", "compute"),
    ("compute", "compute", "compute", "load", "store"),
    ("vector", "vector", "move", "store"),
    ("lookup", "move", "load", "store"),
    tuple(_ACTIONS),
)
"""A program draws on a few kinds of action, which finds more than an even mixture does."""


def _loops(theme):
    action = choice(*theme).flatmap(_ACTIONS.get)
    step = st.builds(Step, action, choice(0, 0, 0, 1, 3, 7), choice(0, 0, 0, 1, 5, 16), small(2), choice(0, 0, 0, 1))
    loop = st.builds(Loop, st.lists(step, min_size=1, max_size=3), choice(1, 1, 2, 3), st.booleans(), st.booleans())
    return st.lists(loop, min_size=1, max_size=2)


def programs(types):
    address = choice(0, None, None, *range(32, 544, 32))
    slot = st.builds(Slot, choice(4, 4, 8, 1), choice(128, 128, 64, 256, 32), address)
    return st.builds(
        Program,
        st.one_of(*map(_loops, _THEMES)),
        st.lists(slot, min_size=1, max_size=4),
        types,
        choice("none", "none", "one array twice", "one inside another"),
        choice("a5", "a5", "a2a3", "cpu_sim"),
        choice(1, 1, 1, 2, 3),
        small(2**16),
    )


ANY_TYPES = st.lists(choice("f32", "f32", "f16", *TYPES), min_size=1, max_size=3)
ONLY_F32 = st.just(["f32"])
