"""One program gets one verdict, whether it is written in Python, in PyPTO Pro or in assembly."""

import numpy as np
import pytest

import ptojax
from ptojax import TADD, TCMP, TLOAD, TROWEXPANDMUL, TROWSUM, TSTORE, PtoError, Tile
from support.round_trip import assert_survives_printing, verdict
from support.vf import pl

X = np.arange(128, dtype=np.float32).reshape(8, 16)
ARGUMENTS = {"x": X, "out": np.full_like(X, -1)}
Matrix = pl.Tensor[[8, 16], pl.DT_FP32]
ASSEMBLY = """
!t = !pto.tile_buf<vec, 8x16xf32, valid=?x?>
!w = !pto.partition_tensor_view<?x?xf32>
func.func @doubled(%x: !pto.tensor_view<8x16xf32>, %out: !pto.tensor_view<8x16xf32>)
    attributes {{pto.kernel_kind = #pto.kernel_kind<{kind}>}} {{
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %c16 = arith.constant 16 : index
  %rows = arith.constant {rows} : index
  %a = pto.alloc_tile valid_row = %c8 valid_col = %c16 : !t
  %b = pto.alloc_tile valid_row = %rows valid_col = %c16 : !t
  pto.tload ins(%x : !pto.tensor_view<8x16xf32>) outs(%a : !t)
  pto.tadd ins(%a, %a : !t, !t) outs(%b : !t)
  %w = pto.partition_view %out, offsets = [%c0, %c0], sizes = [%rows, %c16] : !w
  pto.tstore ins(%b : !t) outs(%w : !w)
  return
}}
"""


def tile(mutex, shape=(8, 16), dtype=pl.DT_FP32):
    return pl.make_tile_group(type=pl.TileType(shape, dtype), addrs=1024 * mutex, mutex_ids=[mutex])[0]


def doubled(language, kind, rows):
    """The first rows of x + x, by way of a source tile that has all eight."""
    if language == "assembly":
        return ptojax.parse(ASSEMBLY.format(kind=kind, rows=rows))
    if language == "python":

        @ptojax.kernel(kind=kind)
        def in_python(x, out):
            a, b = Tile((8, 16), "f32"), Tile((8, 16), "f32", valid=(rows, 16))
            TLOAD(a, x)
            TADD(b, a, a)
            TSTORE(out[:rows], b)

        return in_python

    def body(x, out):
        a, b = tile(0), tile(1)
        pl.set_validshape(b, [rows, 16])
        pl.load(a, x, [0, 0])
        pl.add(b, a, a)
        pl.store(out, b, [0, 0])

    @pl.jit
    def in_pypto(x: Matrix, out: Matrix):
        if kind == "cube":
            with pl.section_cube():
                body(x, out)
        else:
            with pl.section_vector():
                body(x, out)

    return in_pypto.on()


LANGUAGES = ("python", "pypto", "assembly")


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_cube_cannot_add(language):
    findings = doubled(language, "cube", 8).check(**ARGUMENTS)
    assert verdict(findings) == {("constraint", "error", "pipe")}
    assert "TADD on a5: it needs PIPE_V, which a cube core lacks" in str(findings[0])
    assert doubled(language, "vector", 8).check(**ARGUMENTS) == []


def test_a_missing_pipe_stops_only_what_the_vendors_compiler_would():
    for language in ("python", "assembly"):
        assert np.array_equal(doubled(language, "cube", 8)(**ARGUMENTS)["out"], 2 * X)
    with pytest.raises(PtoError, match=r"put it in pl\.section_vector"):
        doubled("pypto", "cube", 8)(**ARGUMENTS)


@pytest.mark.parametrize("language", LANGUAGES)
def test_one_setting_says_whether_valid_shapes_may_disagree(language):
    kernel = doubled(language, "vector", 3)
    assert verdict(kernel.on(strict=True).check(**ARGUMENTS)) == {("constraint", "error", "valid-shape")}
    assert verdict(kernel.on(strict=False).check(**ARGUMENTS)) == {("constraint", "warning", "valid-shape")}
    assert np.array_equal(kernel.on(strict=False)(**ARGUMENTS)["out"], np.where(X < 48, 2 * X, -1))
    assert kernel.check(**ARGUMENTS)[0].severity == ("error" if language == "python" else "warning")
    for strict in (True, False):
        assert_survives_printing(kernel.on(strict=strict), ARGUMENTS)


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_empty_tail_does_nothing_unless_the_launch_is_strict(language):
    kernel = doubled(language, "vector", 0).on("a2a3")
    assert kernel.on(strict=False).check(**ARGUMENTS) == []
    assert ("constraint", "error", "not-empty") in verdict(kernel.on(strict=True).check(**ARGUMENTS))


def rows_used(instruction, dst_rows, src_rows, src_shape=(8, 16)):
    """How many rows of its result `instruction` writes."""

    def body():
        src, column = Tile(src_shape, "f32", valid=(src_rows, 16)), Tile((8, 1), "f32", layout="col_major")
        column.set_valid(src_rows, 1)
        if instruction is TROWSUM:
            TROWSUM(Tile((8, 8), "f32", valid=(dst_rows, 1)), src, Tile((8, 16), "f32"))
        elif instruction is TCMP:
            TCMP(Tile((8, 32), "u8", valid=(dst_rows, 2)), src, src, "GT")
        else:
            instruction(Tile((8, 16), "f32", valid=(dst_rows, 16)), src, column)

    trace = ptojax.kernel(body).on(strict=False).trace()
    assert verdict(trace.findings) == {("constraint", "warning", "valid-shape")}
    return trace.instrs[-1].operands.dst.valid[0]


def test_a_row_is_spread_over_blocks_as_a_column_would_be():
    @ptojax.kernel
    def spread(x, out):
        row, blocks = Tile((1, 16), "f32"), Tile((16, 8), "f32")
        TLOAD(row, x[:1])
        ptojax.TROWEXPAND(blocks, row)
        TSTORE(out, blocks)

    lenient, out = spread.on("a2a3", strict=False), np.zeros((16, 8), np.float32)
    assert np.array_equal(lenient(X, out)["out"], np.tile(X[:1].T, 8))
    assert verdict(lenient.check(X, out)) == {("constraint", "warning", "valid-shape")}
    for refusing in (spread.on("a2a3"), spread.on("a5", strict=False)):
        assert any(finding.severity == "error" for finding in refusing.check(X, out))
    assert_survives_printing(lenient, {"x": X, "out": out})


def test_a2a3_tests_integers_for_equality_whatever_is_asked():
    @ptojax.kernel
    def below_five(x, out):
        numbers, mask = Tile((1, 64), "i32"), Tile((1, 32), "u8", valid=(1, 8))
        TLOAD(numbers, x)
        ptojax.TCMPS(mask, numbers, 5, "LT")
        TSTORE(out, mask)

    x, out = np.arange(64, dtype=np.int32)[None], np.zeros((1, 8), np.uint8)
    for target, wanted in (("a2a3", x == 5), ("a5", x < 5)):
        result = below_five.on(target, strict=False)(x, out)["out"]
        assert np.array_equal(result, np.packbits(wanted, 1, bitorder="little"))
    for strict, severity in ((False, "warning"), (True, "error")):
        findings = below_five.on("a2a3", strict=strict).check(x, out)
        assert verdict(findings) == {("constraint", severity, "integer-equality")}


def test_an_empty_valid_shape_need_not_fit():
    @ptojax.kernel
    def copied(x, out):
        TLOAD(a := Tile((8, 16), "f32"), x)
        ptojax.TPARTMAX(a, Tile((1, 16), "f32", valid=(8, 0)), a)
        TSTORE(out, a)

    assert np.array_equal(copied(**ARGUMENTS)["out"], X)
    assert verdict(copied.check(**ARGUMENTS)) == {("out-of-bounds", "warning", "valid-fits")}


def test_the_operand_that_decides_is_the_vendors():
    """pto-isa takes the rows of a reduction and a comparison from the source, and those of an expansion from dst."""
    assert [rows_used(instruction, 5, 3) for instruction in (TROWSUM, TCMP, TROWEXPANDMUL)] == [3, 3, 5]
    assert rows_used(TROWEXPANDMUL, 5, 3, src_shape=(4, 16)) == 3


@pytest.mark.filterwarnings("ignore:TLOAD")
def test_a_load_may_leave_a_view_but_not_its_array():
    @ptojax.kernel
    def in_python(x, out):
        TLOAD(a := Tile((4, 16), "f32"), x.view((4, 12), (16, 1))[:4, :16])
        TSTORE(out[:4], a)

    @pl.jit
    def in_pypto(x: Matrix, out: Matrix):
        a = tile(0, (4, 16))
        pl.load(a, pl.make_tensor(x, [4, 12], [16, 1]), [0, 0])
        pl.store(out, a, [0, 0])

    for kernel in (in_python.on(strict=False), in_pypto.on()):
        assert assert_survives_printing(kernel, ARGUMENTS)["findings"] == {("out-of-bounds", "warning", "inside")}
        assert np.array_equal(kernel(**ARGUMENTS)["out"][:4], X[:4])
        assert verdict(kernel.on(strict=True).check(**ARGUMENTS)) == {("out-of-bounds", "error", "inside")}


def test_slices_prints_and_the_buffer_between_cores_survive_printing(capsys):
    @pl.jit
    def kernel(x: Matrix, out: Matrix):
        a, counts = tile(0), pl.struct("counts", rows=3)
        pl.load(a, x, [0, 0])
        pl.ssbuf_store(counts, 8)
        pl.ssbuf_load(counts, 8)
        pl.printf("%d rows, 100%%\n", counts.rows)
        pl.dump_data(a[0:1, 1:3])
        pl.add(a[0:4, :], a[0:4, :], a[4:8, :])
        pl.store(out, a[0 : counts.rows, 0:8], [0, 0])

    assert not assert_survives_printing(kernel.on(), ARGUMENTS)["findings"]
    assert capsys.readouterr().out.count("3 rows, 100%\ncore 0: a tile: vec 8x16 f32, valid 1x2\n1.0 2.0\n") == 4
