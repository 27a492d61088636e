"""Makes the headers that follow from the instructions' records.

They are kept as files, so that `ptojax cc` need not import JAX. Run this module with `python -m` to save them again.
"""

from ptojax.cc.headers import INCLUDE
from ptojax.isa.forms import parameters
from ptojax.isa.record import Instruction, Pipe
from ptojax.isa.tile import FORMS

_HEAD = "// Made from the records by frontends/cpp/declarations.py.\n#pragma once\n#pragma GCC system_header\n"
_BY_HAND = ("TASSIGN", "TSYNC", "SYNCALL")
"""They take no tile first, so their headers spell them out."""
_ROUTES = {
    Pipe.S: "SCALAR TCI",
    Pipe.V: "VECTOR TEXPANDS TMOV_V2V TFILLPAD_VEC MGATHER_VEC MSCATTER",
    Pipe.MTE1: "TMOV_M2B TMOV_M2L TMOV_M2R TEXTRACT_M2LR",
    Pipe.MTE2: "TEXPANDS_MAT TFILLPAD_MAT MGATHER_MAT",
    Pipe.MTE3: "TSTORE_VEC TSTORE_MAT",
    Pipe.FIX: "TSTORE_ACC TMOV_V2M TMOV_M2S TMOV_A2V TMOV_A2M TEXTRACT_V2M TEXTRACT_A2M TINSERT_A2M",
    Pipe.ALL: "OP_COUNT",
}
"""An Event has one pipe for each name, so it names by the route an instruction whose pipe depends on its operands."""


def headers() -> dict[str, str]:
    intrinsics = {name: forms for name, forms in FORMS.items() if name.isupper()}
    declared = "\n".join(
        f"{_declaration(name, forms)}\n#define {name}_IMPL {name}"
        for name, forms in intrinsics.items()
        if name not in _BY_HAND
    )
    return {
        "ptojax/flags.hpp": _HEAD + "".join(f"PTOJAX_BUILTIN({name})\n" for name in FORMS if name.islower()),
        "ptojax/intrinsics.hpp": f"{_HEAD}\nnamespace pto {{\n{declared}\n}}  // namespace pto\n",
        "ptojax/pipes.hpp": _HEAD + _pipes(intrinsics),
    }


def _declaration(name: str, forms: tuple[Instruction, ...]) -> str:
    """Template arguments that are values stand before the types or after them, at most one type for each operand."""
    if forms[0].binds:
        return f"PTOJAX_POINTING({name})"
    has_options = any(x.role == "attribute" for op in forms for x in parameters(op)) or forms[0].pipe is Pipe.M
    if not (has_options or name == "TFILLPAD"):  # its mode stands for an instruction of another name
        return f"PTOJAX_PLAIN({name})"
    operands = max(sum(x.role != "attribute" for x in parameters(op)) for op in forms)
    return f"PTOJAX_WITH_OPTIONS({name}, {operands})"


def _pipes(intrinsics: dict[str, tuple[Instruction, ...]]) -> str:
    routes = {name: pipe for pipe, names in _ROUTES.items() for name in names.split()}
    fixed = {name: op.pipe for name, (op, *_) in intrinsics.items() if isinstance(op.pipe, Pipe)}
    pipes = {name: pipe for name, pipe in fixed.items() if f"{name}_VEC" not in routes} | routes
    members = "".join(f"    {name},\n" for name in pipes)
    values = "".join(f"    {pipe},  // {name}\n" for name, pipe in pipes.items())
    return (
        f"\nnamespace pto {{\nenum class Op : uint16_t {{\n{members}}};\n}}\n\nnamespace ptojax {{\n"
        f"constexpr pipe_t PIPES[] = {{\n{values}}};\n"
        f"constexpr pipe_t pipe_of(pto::Op op) {{ return PIPES[int(op)]; }}\n}}\n"
    )


if __name__ == "__main__":
    for path, text in headers().items():
        (INCLUDE / path).write_text(text)
