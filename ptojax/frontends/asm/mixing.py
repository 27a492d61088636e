"""Tile products in a kernel that also reaches the cube's memories by raw operations.

A tile instruction puts each element where its tile's shape says, but the cube packs by m, k and n. A raw operation
names bytes and would see the difference, so in the memories that one reaches, a product packs as the cube does.
"""

from collections.abc import Sequence
from typing import Any

from ptojax.builder.fractals import packed, packed_operands
from ptojax.frontends.asm.calls import forms_of
from ptojax.frontends.asm.tree import Op
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.record import Instruction

PACKED = "ptojax.packed"
"""The attribute that lists those memories."""
_REACHED = {f"mte_l0c_{end}": "acc" for end in ("gm", "l1", "ub")}
_REACHED |= {f"copy_matrix_cc_to_{end}": "acc" for end in ("gm", "cbuf", "ub")}
_REACHED |= {
    f"{stem}{side}{ending}": prefix + space
    for stem in ("mte_l1_l0", "load_cbuf_to_c")
    for side, space in (("a", "left"), ("b", "right"))
    for ending, prefix in (("", ""), ("_s4", ""), ("_mx", "scale_"))
}


def mark_products(ops: Sequence[Op]) -> None:
    """`ops` are all that a program can reach."""
    if spaces := sorted({_REACHED[op.name] for op in ops if op.name in _REACHED}):
        for op in ops:
            if any(form.cost_class == "cube" for form in forms_of(op.name)):
                op.attributes[PACKED] = spaces


def pack_product(op: Op, form: Instruction, given: dict[str, Any]) -> None:
    """Replaces the placed tiles among the operands of a marked product."""
    a, b = given["a"], given["b"]
    is_row = form.name.startswith("TGEMV")
    m, k = (1, b.valid[0]) if is_row else a.valid
    if {"left", "right"} <= set(op.attributes[PACKED]) and any(getattr(x, "counts_pairs", False) for x in op.types):
        k //= 2  # the assembler's back end for VPTO takes the k of a type of pairs for a number of elements
    sizes = m, b.valid[1], k
    at = {name: Window(x.memory, x.start, x.dtype, (), ()) for name, x in given.items() if isinstance(x, TileRef)}
    has_scales = "a_scale" in given and not (a.memory.is_private or b.memory.is_private)
    tiles = packed_operands(at["dst"], at["a"], at["b"], sizes=sizes, is_row=is_row, is_scaled=has_scales)
    if "acc" in at:
        tiles["acc"] = packed(at["acc"], "nz", sizes[:2])
    for name, tile in tiles.items():
        if tile.memory.space in op.attributes[PACKED] and not tile.memory.is_private:
            given[name] = tile._replace(name=given[name].name)
