"""What the vendor's Tile type needs, beyond what gives a tile a meaning."""

from ptojax.errors import dims
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Operands, Rule, chip_rule
from ptojax.isa.regions import round_up
from ptojax.targets import FRACTAL_ROWS, Target


def whole_columns(name: str, is_placed: bool) -> Rule:
    """A placed tile is judged where it is placed, and an unplaced one where it is loaded."""

    @chip_rule("fractal-columns", "common/pto_tile.hpp", kind="alignment")
    def has_whole_columns(o: Operands, target: Target) -> str | None:
        """A zn or nn tile has a multiple of 16 columns."""
        tile: TileRef = getattr(o, name)
        columns, is_concerned = tile.shape[1], tile.layout in ("zn", "nn") and not (tile.image or tile.compact)
        if not is_concerned or tile.memory.is_private is is_placed or not columns % FRACTAL_ROWS:
            return None
        fault = f"{name} is {dims(tile.shape)} {tile.layout}, so it would not compile"
        return f"{fault}; give it {round_up(columns, FRACTAL_ROWS)} columns and set a valid region"

    return has_whole_columns
