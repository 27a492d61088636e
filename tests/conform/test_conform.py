"""`ptojax conform`, on vectors written here with NumPy's results."""

import json

import numpy as np
import pytest

from ptojax.cli import main
from ptojax.conform import cases
from support import bits

VALID = (3, 5)
A, B = np.random.default_rng(0).uniform(1, 2, (2, 4, 8)).astype(np.float32)
A[1, 0], A[1, 1], A[1, 2] = np.nan, np.inf, -B[1, 2]
SUM = A + B


def tile(name, role, dtype="f32", **more):
    return {"name": name, "role": role, "dtype": dtype, "shape": [4, 8], "valid": list(VALID), **more}


def case(**changes):
    operands = [tile("dst", "out", expect="sum"), tile("src0", "in", data="a"), tile("src1", "in", data="b")]
    return {"id": "one", "op": "tadd", "target": "a5", "operands": operands, "attrs": {}, "compare": "bits"} | changes


def with_operand(position, **changes):
    changed = case()
    changed["operands"][position] |= changes
    return changed


def write(folder, *listed, name="tadd", expect=SUM, **arrays):
    (folder / f"{name}.json").write_text(json.dumps(listed))
    np.savez(folder / f"{name}.npz", a=bits(A), b=bits(B), sum=bits(expect), **arrays)


def changed(lane, value=None, steps=0):
    result = SUM.copy()
    result[lane] = result[lane] if value is None else value
    bits(result)[lane] += steps
    return result


@pytest.fixture
def conform(tmp_path, capsys):
    def run(*words):
        status = main(["conform", str(tmp_path), *words, "--json"])
        report = json.loads(capsys.readouterr().out)
        assert status == bool(report["failed"])
        return report

    return run


def counts(report):
    return report["passed"], report["failed"], report["skipped"]


@pytest.mark.parametrize("options", ["", "--engine graph", "--lowered", "--target a2a3"])
def test_a_right_result_passes_and_one_wrong_bit_fails(tmp_path, conform, options):
    write(tmp_path, case(), with_operand(0, expect="off") | {"id": "two"}, off=bits(changed((2, 4), steps=1)))
    report = conform(*options.split())
    assert counts(report) == (1, 1, 0)
    ((name, reason),) = (failure.values() for failure in report["failures"])
    ours, theirs = int(bits(SUM)[2, 4]), int(bits(SUM)[2, 4]) + 1
    assert name == "two" and reason.startswith(f"dst[2, 4] is {ours:#x}") and f"not {theirs:#x}" in reason
    assert reason.endswith("1 of 15 differ")


@pytest.mark.parametrize(
    ("compare", "expect", "passes"),
    [
        ("bits", changed((3, 0), 7), True),  # outside the valid region
        ("bits", changed((0, 5), 7), True),
        ("bits", changed((1, 0), -np.nan, steps=5), True),
        ("bits", changed((1, 0), 1), False),
        ("bits", changed((1, 2), -0.0), False),
        ({"ulp": 2}, changed((0, 0), steps=2), True),
        ({"ulp": 2}, changed((0, 0), steps=3), False),
        ({"ulp": 2}, changed((1, 2), -0.0, steps=2), True),
        ({"ulp": 2}, changed((1, 2), -0.0, steps=3), False),
        ({"ulp": 2}, changed((1, 1), np.finfo(np.float32).max), False),
        ({"rtol": 0.01, "atol": 0}, changed((0, 0), SUM[0, 0] * 1.009), True),
        ({"rtol": 0.01, "atol": 0}, changed((0, 0), SUM[0, 0] * 1.011), False),
        ({"rtol": 0, "atol": 0.5}, changed((1, 2), 0.5), True),
        ({"rtol": 0, "atol": 0.5}, changed((1, 2), 0.51), False),
        ({"rtol": 9, "atol": 9}, changed((0, 0), np.inf), False),
        ({"rtol": 9, "atol": 9}, changed((0, 0), np.nan), False),
    ],
)
def test_comparisons(tmp_path, conform, compare, expect, passes):
    write(tmp_path, case(compare=compare), expect=expect)
    assert counts(conform()) == (passes, not passes, 0)


def test_a_disputed_case_is_skipped_unless_the_manual_is_at_fault(tmp_path, conform):
    listed = case(disputed="the sources differ"), case(id="erratum", disputed="docs erratum: a wrong formula")
    write(tmp_path, *listed, expect=changed((0, 0), 7))
    report = conform()
    assert (counts(report), report["failures"][0]["id"]) == ((0, 1, 1), "erratum")
    assert counts(conform("--disputed")) == (0, 2, 0)


def test_scalars_windows_and_names(tmp_path, conform):
    scalar = {"name": "scalar", "role": "scalar", "dtype": "f32", "bits": int(bits(np.float32(0.3)))}
    write(tmp_path, case(), expect=B)
    write(
        tmp_path, case(op="tadds", operands=[*case()["operands"][:2], scalar]), name="tadds", expect=A + np.float32(0.3)
    )
    stored = [tile("dst", "out", loc="gm", expect="sum"), tile("src", "in", data="b")]
    write(tmp_path, case(op="tstore", operands=stored), name="tstore", expect=B)
    assert counts(conform()) == (2, 1, 0)
    assert counts(conform("TADDS", "ts*")) == (2, 0, 0)


@pytest.mark.parametrize(
    ("listed", "reason"),
    [
        (case(op="tadder"), "unknown instruction 'tadder'"),
        (case(op="tput"), "multi-card"),
        (case(target="a7"), "unknown target 'a7'"),
        (case(attrs={"relu": True}), "relu="),
        (with_operand(1, valid=[2, 5]), "[rule valid-shape]"),
        (with_operand(1, loc="attic"), "unsupported loc 'attic'"),
    ],
)
def test_a_case_that_cannot_run_fails_with_the_reason(tmp_path, conform, listed, reason):
    write(tmp_path, listed)
    assert reason in conform()["failures"][0]["reason"]


def test_the_table(tmp_path, capsys):
    write(tmp_path, case(), case(id="two", op="tsub"), case(disputed="why"))
    assert main(["conform", str(tmp_path)]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("FAIL two: dst[0, 0] is") and lines[-1].split() == ["1", "1", "1"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(tmp_path, conform, encoding):
    write(tmp_path)
    (tmp_path / "tadd.json").write_text(json.dumps([case()], indent=2), encoding, newline="\r\n")
    assert counts(conform()) == (1, 0, 0)


def assert_refused(capsys, words, message):
    assert main(["conform", *map(str, words)]) == 2
    out, err = capsys.readouterr()
    assert out == "" and len(err.splitlines()) == 1 and message in err


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        (7, "a case must be an object"),
        ({key: value for key, value in case().items() if key != "target"}, "'target' is missing"),
        (case(operands="dst"), "operands must be a list"),
        (case(operands=[3]), "an operand must be an object"),
        (case(operands=case()["operands"][1:]), "no operand has an expected result"),
        (case(attrs=None), "attrs must be an object"),
        (case(disputed=False), "disputed must be text"),
        *((case(compare=x), "compare must be") for x in ("close", None, {"ulp": -1}, {"ulp": "2"}, {"rtol": 1})),
        (case(compare={"rtol": float("nan"), "atol": 0}), "compare must be"),
        (with_operand(1, name="dst"), "two operands are called dst"),
        (with_operand(1, role="input"), "unknown role 'input'"),
        (with_operand(1, dtype="f64"), "unsupported element type f64"),
        (with_operand(1, dtype="f16"), "src0 is 4x8 of uint16, but its array is 4x8 of uint32"),
        (with_operand(1, valid=[5, 5]), "valid shape 5x5 in a shape of 4x8"),
        *((with_operand(1, valid=x), "valid of src0 must be two integers") for x in ([3], [3, 5.5], "35", [3, True])),
        (with_operand(1, data="c"), "src0 names the array 'c', which is not in"),
        (with_operand(1, role="scalar", bits=2**32), "bits of src0 must be an integer from 0 to 4294967295"),
        (with_operand(1, role="scalar", bits=1.5), "bits of src0 must be an integer"),
    ],
)
def test_a_bad_case_is_refused_by_its_position(tmp_path, capsys, listed, message):
    write(tmp_path, case(), listed)
    assert_refused(capsys, [tmp_path], "tadd.json: case 1: ")
    assert_refused(capsys, [tmp_path], message)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("tadd.json", b"", "tadd.json: Expecting value: line 1"),
        ("tadd.json", b"[{]", "tadd.json: Expecting property name"),
        ("tadd.json", b"\xff\x00\xfe", "tadd.json: "),
        ("tadd.json", b"{}", "must hold a list of cases"),
        ("tadd.json", b"[]", "must hold a list of cases"),
        ("tadd.json", b"[" * 100_000, "tadd.json: "),
        ("tadd.json", None, "holds no vectors"),
        ("tadd.npz", b"text", "tadd.npz: File is not a zip file"),
        ("tadd.npz", None, "tadd.npz': No such file"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_bad_file_is_refused_by_name(tmp_path, capsys, name, content, message):
    write(tmp_path, case())
    (tmp_path / name).unlink() if content is None else (tmp_path / name).write_bytes(content)
    assert_refused(capsys, [tmp_path], message)


def test_other_bad_input(tmp_path, capsys, monkeypatch):
    write(tmp_path, with_operand(1, data="objects"), objects=np.array([{}]))
    assert_refused(capsys, [tmp_path], "Object arrays cannot be loaded")
    assert_refused(capsys, [tmp_path / "missing"], "No such file")
    assert_refused(capsys, [tmp_path / "tadd.json"], "Not a directory")
    assert_refused(capsys, [tmp_path, "tsub"], "has no vectors for 'tsub'")
    assert_refused(capsys, [tmp_path, "--target", "a7"], "unknown target")
    monkeypatch.setattr(cases, "MAX_FILE_BYTES", 100)
    assert_refused(capsys, [tmp_path], "over 100 bytes")


def test_a_damaged_archive_is_refused(tmp_path, capsys):
    write(tmp_path, case())
    path = tmp_path / "tadd.npz"
    np.savez_compressed(path, sum=bits(SUM), a=bits(A), b=bits(B))
    whole = path.read_bytes()
    path.write_bytes(whole[:60] + bytes(40) + whole[100:])
    assert_refused(capsys, [tmp_path], "tadd.npz")
