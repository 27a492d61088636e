"""The vector unit of A2 and A3, which starts up and then repeats an operation on 256 bytes at a time."""

from ptojax.cost.inputs import CostInputs
from ptojax.cost.work import Count, Work, either, spend
from ptojax.isa.regions import ceil_div
from ptojax.targets import BLOCK_BYTES, REGISTER_BYTES

_RATES = {
    "unary": "unary_repeat",
    "scalar": "unary_repeat",
    "binary": "binary_repeat",
    "multiply": "binary_repeat",
    "select": "binary_repeat",
    "divide": "divide_repeat",
    "function": "function_repeat",
    "compare": "compare_repeat",
    "convert": "convert_repeat",
    "other": "other_repeat",
}
_TWO_SOURCES = ("binary", "multiply", "divide")


def vector_work(use: CostInputs) -> Work:
    way, operations, bits = use.recipe
    lanes = 8 * REGISTER_BYTES // bits
    per_row = ceil_div(use.cols, lanes)
    repeats, is_short = use.rows * per_row, 1 * (use.cols < lanes)
    each = sum((_repeat(operation, bits) for operation in operations), Work())
    match way:
        case "lanes" if "divide" in operations and not use.dtype.is_float:
            return spend(vector_start=1, scalar_element=use.rows * use.cols)
        case "lanes":
            return sum((_lanewise(use, operation, bits) for operation in operations), Work())
        case "broadcast" | "repeated_row":
            rates = (spend(broadcast_repeat=1) if x in ("binary", "multiply") else _repeat(x, bits) for x in operations)
            by_row = (way == "repeated_row") * (1 - use.is_dense)  # gaps keep the rows from running on as one
            start = spend(vector_start=1 + len(operations), short_row=by_row * is_short * use.rows)
            return start + sum(rates, Work()).times(repeats)
        case "row_reduce":
            reduced = spend(vector_start=1 + (per_row > 1), reduce_repeat=use.rows, fold_repeat=repeats - use.rows)
            return reduced.times(len(operations))
        case "column_reduce":
            further = spend(row_issue=len(operations)) + each.times(per_row)
            return _copy(use._replace(rows=1)) + further.times(use.rows - 1)
        case "by_row":
            return spend(row_issue=use.rows) + each.times(repeats)
        case "copy":
            return _copy(use)
    return spend(vector_start=1, **{f"{way}_register": repeats})


def _repeat(operation: str, bits: int) -> Work:
    return spend(**{_RATES[operation]: 32 / bits if operation == "function" else 1})


def _lanewise(use: CostInputs, operation: str, bits: int) -> Work:
    """Dense rows run on as one, except that rows shorter than a repeat take one each if there is a second operand."""
    lanes = 8 * REGISTER_BYTES // bits
    is_short = (use.cols < lanes) * (operation in (*_TWO_SOURCES, "scalar"))
    as_one: Count = use.is_dense * (1 - is_short)
    repeats = either(as_one, ceil_div(use.rows * use.cols, lanes), use.rows * ceil_div(use.cols, lanes))
    start = spend(function_start=1) if operation in ("divide", "function") else spend(vector_start=1)
    return start + spend(partial_mask=is_short * (operation in _TWO_SOURCES)) + _repeat(operation, bits).times(repeats)


def _copy(use: CostInputs) -> Work:
    blocks = use.rows * ceil_div(use.cols, 8 * BLOCK_BYTES // use.dtype.bits)
    return spend(copy_start=either(use.is_dense, 1, use.rows), copy_block=blocks)
