"""The model's constants, and the values from which a calibration starts. All are in cycles.

A starting value is the vendor's stated figure where there is one, and otherwise a round guess.
"""

from typing import NamedTuple

from ptojax.targets import A2A3, A5, Target


class Constant(NamedTuple):
    start: float
    meaning: str
    since: int = 1
    """The version of calibration files that first had it."""


_OUTSIDE = {
    "launch": Constant(5000, "a launch, before its first instruction"),
    "cross_core": Constant(100, "a signal's way to another core"),
    "scalar_global": Constant(20, "more for an element that the scalar unit reads or writes in global memory", 2),
    "cube_launch": Constant(2000, "more for a launch that uses the cubes", 2),
    "host_call": Constant(180000, "the host's part of a lone call from Python, until it learns of the end", 2),
    "mixed_launch": Constant(200, "more for each block that has both a cube and vector cores", 2),
    "load_start": Constant(100, "each matrix loaded into vec memory"),
    "load_byte": Constant(0.017, "a byte loaded into vec memory"),
    "mat_load_start": Constant(100, "each matrix loaded into mat memory"),
    "mat_load_byte": Constant(0.013, "a byte loaded into mat memory as it lies"),
    "mat_cut_byte": Constant(0.013, "a byte loaded into mat memory and cut into fractals"),
    "store_start": Constant(250, "each matrix stored"),
    "store_byte": Constant(0.009, "a byte stored from vec or mat memory"),
    "drain_byte": Constant(0.025, "a byte stored from an accumulator"),
    "strided_row": Constant(1, "a row that does not follow the last in global memory"),
    "shared_byte": Constant(0.0001, "more for a byte of global memory, for each pipe that moves such bytes"),
    "cache_byte": Constant(0.0002, "the time for which a byte holds the L2 cache, which all cores share", 2),
    "memory_byte": Constant(0.0014, "the same of main memory, for a byte that misses the cache"),
    "miss_byte": Constant(0.01, "more for a byte that misses, as a pipe can await only so many at once", 2),
}
_COMMON = _OUTSIDE | {
    "scalar_op": Constant(1, "an instruction that sets an address or a mode"),
    "issue": Constant(4, "the scalar unit's work to hand any instruction to its pipe", 2),
    "scalar_element": Constant(10, "an element that the scalar unit handles"),
    "flag": Constant(1, "setting or waiting for a flag or mutex"),
    "barrier": Constant(1, "a barrier, once its pipes have drained"),
    "move_start": Constant(20, "a move between on-chip memories"),
    "left_byte": Constant(0.004, "a byte moved to left memory"),
    "right_byte": Constant(0.008, "a byte moved to right memory"),
    "move_byte": Constant(0.014, "a byte of any other move between on-chip memories"),
    "cube_start": Constant(6, "a matrix product"),
    "cube_block": Constant(1, "16 x 16 x 32 bytes of a product of 8- or 16-bit types"),
    "transpose_register": Constant(4, "256 bytes transposed"),
    "gather_register": Constant(16, "256 bytes gathered, scattered or counted"),
    "sort_register": Constant(40, "256 bytes sorted or merged"),
}
_A2A3 = {
    "cube_f32_block": Constant(1, "the same of f32, which makes it twice as slow as bf16"),
    "vector_start": Constant(25, "a vector instruction"),
    "vector_latency": Constant(20, "until a vector instruction's result can be awaited, as a barrier does", 2),
    "short_row": Constant(25, "each row shorter than a repeat, where rows with gaps all meet one row", 2),
    "function_start": Constant(30, "a division, exp, log or sqrt"),
    "partial_mask": Constant(16, "more for two sources whose rows do not fill a repeat"),
    "unary_repeat": Constant(1, "256 bytes of a simple operation on one tile"),
    "binary_repeat": Constant(2, "256 bytes of a simple operation on two"),
    "broadcast_repeat": Constant(2, "the same where one is a row or column"),
    "divide_repeat": Constant(4, "256 bytes divided"),
    "function_repeat": Constant(2, "64 elements of exp, log or sqrt"),
    "compare_repeat": Constant(2, "256 bytes compared"),
    "convert_repeat": Constant(1, "256 bytes converted"),
    "other_repeat": Constant(2, "256 bytes of any other operation"),
    "reduce_repeat": Constant(7, "256 bytes reduced to one element"),
    "fold_repeat": Constant(2, "each further 256 bytes of a reduced row"),
    "row_issue": Constant(25, "each row of an instruction that is issued row by row"),
    "copy_start": Constant(10, "each run of bytes copied within vec memory"),
    "copy_block": Constant(1, "32 bytes copied within vec memory"),
}
_A5 = {
    # Nothing measures these on A5, so they take round figures near those fitted on A2A3.
    "load_start": _COMMON["load_start"]._replace(start=250),
    "load_byte": _COMMON["load_byte"]._replace(start=0.008),
    "shared_byte": _COMMON["shared_byte"]._replace(start=0.00005),
    "miss_byte": _COMMON["miss_byte"]._replace(start=0.0025),
    "barrier": _COMMON["barrier"]._replace(start=20),
    "memory_byte": _COMMON["memory_byte"]._replace(start=0.0006),
    "cube_f32_block": Constant(4, "the same of f32, which makes it eight times as slow as bf16"),
    "cube_4bit_block": Constant(1, "the same of a 4-bit type"),
    "packed_byte": Constant(0.012, "a byte of 4-bit elements moved to left or right memory"),
    "vf_start": Constant(53, "a vector function, with its first load and last store"),
    "loop_entry": Constant(4, "each entry of an inner loop"),
    "load_issue": Constant(0.5, "a register loaded"),
    "store_issue": Constant(1, "a register stored"),
    "alu_issue": Constant(0.5, "a simple operation on a register or mask"),
    "wide_issue": Constant(6, "an operation on 64-bit lanes that has no known lowering"),
    "nested_start": Constant(35, "a vector function that its inner loops' loads hold up"),
    "nested_load": Constant(1, "a register loaded in an inner loop"),
    "function_issue": Constant(2, "64 elements of a division, exp, log or sqrt"),
    "precise_divide_32": Constant(100, "a register of f32 divided at high precision"),
    "precise_divide_16": Constant(100, "a register of f16 divided at high precision"),
    "precise_function": Constant(200, "a register of any other function at high precision"),
    "select_issue": Constant(2, "a register of TSEL"),
    "select_nested": Constant(4, "the same of 32-bit types in an inner loop"),
    "narrow_issue": Constant(10, "a register converted to a quarter of its width"),
    "narrow_row": Constant(20, "each row of that, where rows have gaps"),
    "narrow_nested": Constant(20, "each 128 elements of such a row"),
    "widen_issue": Constant(4, "a step of converting to four times the width"),
    "widen_least": Constant(80, "the least that such a conversion takes"),
    "reduce_issue": Constant(8, "a register reduced across its lanes"),
    "simple_latency": Constant(8, "until an add, subtract, max, min, shift or bitwise operation has its result"),
    "multiply_latency": Constant(8, "the same of a multiplication, with or without an add"),
    "convert_latency": Constant(8, "the same of a conversion"),
    "function_latency": Constant(16, "the same of a division, exp, log or sqrt"),
    "reduce_latency": Constant(16, "the same of a reduction"),
    "other_latency": Constant(8, "the same of any other operation"),
}

CONSTANTS: dict[Target, dict[str, Constant]] = {A2A3: _COMMON | _A2A3, A5: _COMMON | _A5}
OUTSIDE_THE_CORES = frozenset(_OUTSIDE)
"""These take the same time whatever the cores' clock. They count cycles of the chip's rated clock."""
GUESSES = frozenset(("launch", "cube_launch", "host_call", "cross_core", "mixed_launch", "miss_byte", "issue"))
"""Nothing published tells even the size of these, so a calibration holds them more loosely."""
