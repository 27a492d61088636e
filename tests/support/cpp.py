"""C++ kernels written in a test. Each build takes about a second, so one kernel should serve many checks."""

from pathlib import Path

import ptojax

PRELUDE = """\
#include <pto/pto-inst.hpp>
using namespace pto;
template <class T, int R, int C, int Pitch = C>
using Matrix = GlobalTensor<T, Shape<1, 1, 1, R, C>, Stride<1, 1, 1, Pitch, 1>>;
template <class T, int R, int C>
using Vec = Tile<TileType::Vec, T, R, C>;
"""


def saved(folder, text, name="k.cpp"):
    path = Path(folder, name)
    path.write_text(PRELUDE + text)
    return path


def loaded(folder, text, func=None, flags=()):
    return ptojax.load(saved(folder, text), func, flags=flags)


def line_of(text, words):
    """The line of the saved file that holds `words`."""
    (number,) = (n for n, line in enumerate((PRELUDE + text).splitlines(), 1) if words in line)
    return number
