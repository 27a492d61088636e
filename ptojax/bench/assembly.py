"""Reading PTO assembly."""

from collections.abc import Iterator
from itertools import count

from ptojax.bench.measure import Benchmark, Measurement, best_time
from ptojax.frontends.asm import parse
from ptojax.kernels import softmax

_LARGEST_REAL_FILE = 432_000


def parse_scaling() -> Iterator[Measurement]:
    """The text is printed traces, as many functions as it takes."""
    kernel, arguments = softmax.problem()
    function, serials = str(kernel.trace(**arguments)), count()

    def seconds_a_byte(size: int, runs: int) -> float:
        text = "\n".join(function.replace("@softmax", f"@f{i}") for i in range(size // len(function) + 1))
        return best_time(lambda: parse(f"{text} // {next(serials)}", func="f0"), runs) / len(text)

    small, large = seconds_a_byte(_LARGEST_REAL_FILE, 3), seconds_a_byte(10 * _LARGEST_REAL_FILE, 2)
    title, size = "a tenth of parsing 4.3 MB", _LARGEST_REAL_FILE
    yield Measurement(title, "parsing 0.43 MB", "s", large * size, small * size, at_most=1.5)


BENCHMARKS: dict[str, Benchmark] = {"parse": parse_scaling}
