"""What each target refuses, and how it says so."""

import jax
import numpy as np
import pytest

import ptojax
from ptojax import TASSIGN, TCMPS, TLOAD, TMUL, TPRELU, TSEL, TSTORE, TSUBVIEW, PtoError, Tile
from ptojax.isa.regions import Memory, Region
from ptojax.kernels.prelu import prelu, problem
from ptojax.numerics.dtypes import U8
from support import CHIPS, ENGINES, line_of

X = np.ones((16, 16), np.float32)
APART = {"dst": 0, "src0": 0x1000, "src1": 0x2000, "tmp": 0x3000}


@ptojax.kernel
def one_prelu(changes, addresses):
    usual = {name: {"shape": (16, 16), "dtype": "f32"} for name in APART} | {"tmp": {"shape": (17, 32), "dtype": "u8"}}
    tiles = {name: Tile(**usual[name] | changes.get(name, {})) for name in usual}
    for name, address in addresses.items():
        TASSIGN(tiles[name], address)
    TPRELU(**tiles)


def everywhere(**change):
    return dict.fromkeys(("dst", "src0", "src1"), change)


@pytest.mark.parametrize(
    ("changes", "addresses", "targets", "kind", "operand", "rule"),
    [
        ({"src1": {"dtype": "f16"}}, {}, CHIPS, "constraint", "src1", "element-type"),
        ({"dst": {"dtype": "f16"}}, {}, CHIPS, "constraint", "dst", "element-type"),
        (everywhere(dtype="i32"), {}, CHIPS, "constraint", "src0", "element-type"),
        (everywhere(dtype="bf16"), {}, CHIPS, "constraint", "src0", "element-type"),
        ({"dst": {"layout": "col_major"}}, {}, CHIPS, "constraint", "dst", "layout"),
        ({"src0": {"layout": "col_major"}}, {}, CHIPS, "constraint", "src0", "layout"),
        ({"src1": {"layout": "col_major"}}, {}, CHIPS, "constraint", "src1", "layout"),
        ({"src0": {"loc": "mat"}}, {}, CHIPS, "constraint", "src0", "location"),
        ({"src0": {"valid": (15, 16)}}, {}, CHIPS, "constraint", "src0", "valid-shape"),
        ({"src1": {"valid": (16, 15)}}, {}, CHIPS, "constraint", "src1", "valid-shape"),
        ({"tmp": {"dtype": "f32"}}, {}, ["a2a3"], "constraint", "tmp", "scratch-type"),
        ({"tmp": {"shape": (32, 32), "layout": "col_major"}}, {}, ["a2a3"], "constraint", "tmp", "scratch-type"),
        ({"tmp": {"shape": (16, 32)}}, {}, ["a2a3"], "scratch", "tmp", "scratch-rows"),
        (everywhere(shape=(2, 264)), {}, ["a2a3"], "scratch", "tmp", "scratch-width"),
        ({}, APART | {"src0": 0}, ["a2a3"], "overlap", "src0", "no-overlap"),
        ({}, APART | {"src1": 992}, ["a2a3"], "overlap", "src1", "no-overlap"),
        ({}, APART | {"src1": 0x1000}, ["a2a3"], "overlap", "src1", "no-overlap"),
        ({}, APART | {"tmp": 0x2000 - 512}, ["a2a3"], "overlap", "tmp", "no-overlap"),
    ],
)
@pytest.mark.parametrize("target", CHIPS)
def test_tprelu_rules(changes, addresses, targets, kind, operand, rule, target):
    run, line = one_prelu.on(target), line_of(one_prelu, "TPRELU")
    findings = run.check(changes, addresses)
    if target not in targets:
        is_shifted = addresses.get("src1") == 992  # which is wrong on any chip, but runs
        assert ([found.kind for found in findings], run(changes, addresses)) == (["overlap"] * is_shifted, {})
        return
    assert [(found.kind, found.severity, found.lines) for found in findings] == [(kind, "error", (line,))]
    for configured in (run, run.on(lowered=True), run.on(engine="graph")):
        with pytest.raises(PtoError, match=rf"test_rules.py:{line}: .*TPRELU on {target}: .*{operand}.*rule {rule}"):
            configured(changes, addresses)


@pytest.mark.parametrize("target", [*CHIPS, "cpu_sim"])
def test_tiles_that_only_touch_are_fine(target):
    assert one_prelu.on(target).check({}, {"dst": 0, "src0": 1024, "src1": 2048, "tmp": 3072}) == []


@pytest.mark.parametrize("lowered", [False, True])
def test_tprelu_only_warns_if_the_spare_row_is_not_valid(lowered):
    changes = {"tmp": {"valid": (16, 2)}}
    (finding,) = one_prelu.on("a2a3").check(changes, APART)
    assert finding.severity == "warning" and "scratch-valid-rows" in str(finding)
    assert one_prelu.on("a2a3", lowered=lowered)(changes, APART) == {}


def test_a_valid_shape_that_is_too_large_is_an_error_only_where_it_is_used():
    @ptojax.kernel
    def summing(x, out, src_rows):
        src, dst = f32(16, 16, valid=(src_rows, 16)), f32(16, 8, valid=(16, 1))
        TLOAD(src, x)
        ptojax.TROWSUM(dst, src, at(0, f32(1, 8, valid=(16, 16))))
        TSTORE(out[:, :1], dst)

    assert [found.severity for found in summing.check(X, X, 16)] == ["warning"]
    assert np.array_equal(summing(X, X, 16)["out"][:, 0], X.sum(1))
    with pytest.raises(PtoError, match="TLOAD on a5: the valid shape of dst, 17x16, does not fit in its shape, 16x16"):
        summing(np.ones((17, 16), "f4"), X, 17)


@pytest.mark.parametrize("engine", ENGINES)
def test_scratch_runs_on_past_the_end_of_a_placed_tmp(engine):
    @ptojax.kernel
    def overrunning(x, out, address):
        src, dst, after = at(0x1000, f32(16, 16)), at(0, Tile((1, 16), "u32")), at(0x2020, f32(16, 16))
        loads = TLOAD(src, x), TLOAD(after, x)
        done = ptojax.TCOLARGMAX(dst, src, at(address, f32(1, 8)), *loads)
        TSTORE(out, after, done)

    overrunning = overrunning.on("a2a3", engine=engine)
    assert "it needs 128, so the chip overwrites what follows it" in str(overrunning.check(X, X, 0x2000)[0])
    assert np.array_equal(np.isnan(overrunning(X, X, 0x2000)["out"]).ravel(), np.arange(256) < 24)
    for address in (0x1000 - 32, 192 * 1024 - 32):  # into src, and off the end of memory
        with pytest.raises(PtoError, match="rule scratch-size"):
            overrunning(X, X, address)


def test_in_place_tprelu_on_unplaced_tiles():
    @ptojax.kernel
    def in_place(onto):
        a, s = Tile((1, 8), "f32"), Tile((1, 8), "f32")
        TPRELU({"src0": a, "src1": s}[onto], a, s, Tile((2, 32), "u8"))

    assert [found.kind for found in in_place.on("a2a3").check("src0")] == ["overlap"]
    assert in_place.on("a2a3").check("src1") == in_place.on("a5").check("src0") == []


def test_check_lists_each_cause_once_and_running_raises_the_first():
    @ptojax.kernel
    def twice_wrong(x):
        a, b = Tile((16, 16), "f32"), Tile((16, 16), "f16")
        for top in range(1, 9):
            TLOAD(a, x[top : top + 16])
            TMUL(a, a, b)

    findings = twice_wrong.on(cores=3).check(X)
    assert [(found.kind, found.lines) for found in findings] == [
        ("out-of-bounds", (line_of(twice_wrong, "TLOAD"),)),
        ("constraint", (line_of(twice_wrong, "TMUL"),)),
    ]
    with pytest.raises(PtoError, match=r"TLOAD on a5: src lies outside its tensor: 1:17 on axis 0 of x.*\n.*TLOAD\(a"):
        jax.jit(twice_wrong)(X)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "window",
    [
        lambda x: x[15:17, :8],
        lambda x: x[:2, 9:17],
        lambda x: x[-2:0, :8],
        lambda x: x[16:18, :8],
        lambda x: x[4:5][0:2, :8],
        lambda x: x[16].reshape(2, 8),
        lambda x: x[-1].reshape(2, 8),
    ],
)
def test_a_window_is_never_clamped(engine, window):
    for move in (lambda x: TLOAD(Tile((2, 8), "f32"), window(x)), lambda x: TSTORE(window(x), Tile((2, 8), "f32"))):
        with pytest.raises(PtoError, match=r"out-of-bounds error: .* outside its tensor"):
            ptojax.kernel(lambda x, move=move: move(x) and None).on(engine=engine)(X)


def f32(*shape, **options):
    return Tile(shape, "f32", **options)


def at(address, tile):
    TASSIGN(tile, address)
    return tile


def select(tmp_address):
    a, b, mask = at(0x2000, f32(32, 32)), at(0x3000, f32(32, 32)), at(0, Tile((32, 32), "u8"))
    TSEL(a, mask, a, b, at(tmp_address, Tile((1, 32), "u8")))


@pytest.mark.parametrize(
    ("target", "body", "kind", "text"),
    [
        ("a5", lambda x: TLOAD(f32(16, 16), x[:8]), "constraint", "src is 8x16 but the valid shape of dst is 16x16"),
        ("a5", lambda x: TLOAD(Tile((16, 16), "f16"), x), "constraint", "src is f32 but dst is f16"),
        ("a5", lambda x: TLOAD(f32(16, 16), x.T), "constraint", "rows of src must be contiguous"),
        ("a5", lambda x: TLOAD(f32(16, 16, loc="acc"), x), "constraint", "must be in vec or mat memory"),
        ("a5", lambda x: TSTORE(x, f32(16, 16, loc="mat", layout="row_major")), "constraint", "vec or acc memory"),
        ("a2a3", lambda x: TLOAD(f32(16, 16, valid=(0, 16)), x[:0]), "constraint", "must not be empty"),
        ("a5", lambda x: f32(4, 7), "alignment", "has 28 bytes"),
        ("a5", lambda x: f32(4, 8, valid=(5, 8)), "out-of-bounds", "does not fit"),
        ("a5", lambda x: f32(4, 8, valid=(-1, 8)), "out-of-bounds", "does not fit"),
        ("a5", lambda x: at(16, f32(4, 8)), "alignment", "not a multiple of 32"),
        ("a2a3", lambda x: at(196096, Tile((16, 16), "i32")), "capacity", "512 bytes past the 196608"),
        ("a5", lambda x: at(196096, Tile((16, 16), "i32")), None, None),
        ("cpu_sim", lambda x: at(1 << 20, f32(4, 8)), None, None),
        ("a5", lambda x: TSUBVIEW(f32(2, 8), f32(4, 8), 3, 0), "out-of-bounds", "32 bytes outside its parent"),
        ("a5", lambda x: TSUBVIEW(f32(1, 8), f32(4, 8), 0, 8), "out-of-bounds", "col 8 is outside src"),
        ("a5", lambda x: TSUBVIEW(f32(1, 8), f32(4, 16), 0, 4), "alignment", "byte 16"),
        ("a5", lambda x: TSUBVIEW(f32(2, 8), f32(4, 16), 0, 8), "constraint", "warning"),
        ("a5", lambda x: TSUBVIEW(f32(1, 8, loc="mat"), f32(4, 8), 0, 0), "constraint", "dst is in mat memory"),
        (
            "a5",
            lambda x: TCMPS(Tile((1, 32), "u8"), f32(2, 8), 0, "GT"),
            "constraint",
            "src0 is 2x8; it must be rows by",
        ),
        ("a5", lambda x: TCMPS(Tile((1, 32), "u8"), f32(1, 264), 0, "GT"), "out-of-bounds", "needs 1x33"),
        ("a2a3", lambda x: select(128), "overlap", "tmp at [0x80, 0xa0) and mask at [0x0, 0x400)"),
        ("a2a3", lambda x: select(1024), None, None),
        ("a5", lambda x: select(128), None, None),
        ("a5", lambda x: ptojax.set_flag("V", "S", 8), "constraint", "0 to 7, not 8"),
    ],
)
def test_other_rules(target, body, kind, text):
    findings = ptojax.kernel(lambda x: body(x) and None).on(target).check(X)
    if kind is None:
        assert findings == []
    else:
        assert findings[0].kind == kind
        assert text in str(findings[0]).splitlines()[0]  # the rest quotes this table


def test_scratch_takes_space_only_where_it_is_used():
    _, arguments = problem(2048, 16, "f16", tile_m=2048, tile_n=16)
    assert prelu.on("a5").check(**arguments) == []
    assert [(found.kind, found.severity) for found in prelu.on("a2a3").check(**arguments)] == [("capacity", "warning")]

    changes = everywhere(shape=(2048, 8)) | {"tmp": {"shape": (2049, 32)}}
    addresses = {name: 65536 * position for position, name in enumerate(APART)}
    assert one_prelu.on("a5").check(changes, addresses) == []
    with pytest.raises(PtoError, match="capacity error"):
        one_prelu.on("a2a3")(changes, addresses)


def test_unplaced_tiles_give_their_space_back():
    @ptojax.kernel
    def one_after_another():
        for _ in range(10):
            ptojax.TEXPANDS(f32(128, 256), 0)

    assert one_after_another.on("a2a3").check() == []


def test_regions_overlap_when_their_bytes_do(rng):
    def random_region():
        start, pitch, rows, cols = map(int, rng.integers([0, 1, 0, 0], [40, 16, 5, 9]))
        touched = {start + row * pitch + col for row in range(rows) for col in range(cols)}
        return Region.rows(Memory("vec", 0), start, U8, pitch, (rows, cols), (rows, cols)), touched

    for _ in range(3000):
        (a, a_bytes), (b, b_bytes) = random_region(), random_region()
        assert a.overlaps(b) == bool(a_bytes & b_bytes)
