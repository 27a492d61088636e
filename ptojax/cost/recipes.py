"""How the vector unit goes about each tile instruction that has no lowering."""

from typing import Literal, NamedTuple

from ptojax.errors import PtoError
from ptojax.isa.record import Instruction

Way = Literal["lanes", "broadcast", "row_reduce", "column_reduce", "by_row", "copy", "transpose", "gather", "sort"]


class Recipe(NamedTuple):
    way: Way
    operations: tuple[str, ...]
    """What it does to each 256 bytes, in turn."""


_POWER = "function multiply function compare select"
_REMAINDER = "divide convert multiply binary"
_TABLE: dict[tuple[Way, str], str] = {
    ("lanes", "binary"): "TADD TSUB TMAX TMIN TAND TOR TPARTADD TPARTMAX TPARTMIN",
    ("lanes", "multiply"): "TMUL TPARTMUL",
    ("lanes", "scalar"): "TADDS TSUBS TMULS TMAXS TMINS TLRELU TSHLS TSHRS TANDS TORS TXORS",
    ("lanes", "unary"): "TABS TNEG TRELU TNOT TRSQRT TEXPANDS",
    ("lanes", "divide"): "TDIV TDIVS TRECIP",
    ("lanes", "function"): "TEXP TLOG TSQRT",
    ("lanes", "compare"): "TCMP TCMPS",
    ("lanes", "convert"): "TCVT",
    ("lanes", "other"): "TPRELU TXOR TSHL TSHR TMULADDDST TAXPY TFUSEDMULADD TFUSEDMULADDRELU TSUBRELU TPAIRREDUCESUM"
    " TINTERLEAVE TDEINTERLEAVE TCI",
    ("lanes", "other convert"): "TADDRELUCONV TSUBRELUCONV TADDDEQRELU",
    ("lanes", "compare select select"): "TPARTARGMAX TPARTARGMIN",
    ("lanes", _REMAINDER): "TREM TREMS TFMOD TFMODS",
    ("lanes", _POWER): "TPOW TPOWS",
    ("lanes", "other " * 16): "TRANDOM",
    ("broadcast", "binary"): "TROWEXPANDADD TROWEXPANDSUB TROWEXPANDMAX TROWEXPANDMIN"
    " TCOLEXPANDADD TCOLEXPANDSUB TCOLEXPANDMAX TCOLEXPANDMIN",
    ("broadcast", "multiply"): "TROWEXPANDMUL TCOLEXPANDMUL",
    ("broadcast", "divide"): "TROWEXPANDDIV TCOLEXPANDDIV",
    ("broadcast", "binary function"): "TROWEXPANDEXPDIF TCOLEXPANDEXPDIF",
    ("broadcast", "convert binary multiply"): "TDEQUANT",
    ("broadcast", "other multiply convert convert"): "TQUANT",
    ("row_reduce", "binary"): "TROWSUM TROWMAX TROWMIN",
    ("row_reduce", "multiply"): "TROWPROD",
    ("row_reduce", "compare select"): "TROWARGMAX TROWARGMIN",
    ("column_reduce", "binary"): "TCOLSUM TCOLMAX TCOLMIN",
    ("column_reduce", "multiply"): "TCOLPROD",
    ("column_reduce", "compare select select"): "TCOLARGMAX TCOLARGMIN",
    ("by_row", "select"): "TSEL TSELS",
    ("by_row", "unary"): "TROWEXPAND TTRI",
    ("copy", ""): "TCOLEXPAND TCONCAT TFILLPAD TFILLPAD_INPLACE TFILLPAD_EXPAND TMOV TEXTRACT TINSERT",
    ("transpose", ""): "TTRANS",
    ("gather", ""): "TGATHER TGATHERB TSCATTER THISTOGRAM",
    ("sort", ""): "TSORT32 TMRGSORT",
}
_RECIPES = {name: Recipe(way, tuple(steps.split())) for (way, steps), names in _TABLE.items() for name in names.split()}


def recipe_of(op: Instruction) -> Recipe:
    if op.name not in _RECIPES:
        raise PtoError(f"the cost model has no rule for {op}")
    return _RECIPES[op.name]
