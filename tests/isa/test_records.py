"""Every record is complete, has a legal example, and has no rule that cannot be broken."""

import importlib
from itertools import combinations
from pathlib import Path
from typing import NamedTuple, get_args

import pytest

import ptojax
from ptojax.isa.checks import broken_rules, rules_of
from ptojax.isa.forms import parameters
from ptojax.isa.operands import Layout
from ptojax.isa.record import Pipe, VectorOperation, Way
from ptojax.isa.tile import FORMS, INSTRUCTIONS
from ptojax.kernels.examples import example, form_name, signatures_of, tensor_for
from ptojax.kernels.single import TileSpec, WindowSpec, make_operand
from ptojax.numerics.dtypes import ALL, I32, U8
from ptojax.sweep.builtin.instructions import instruction_sweeps
from ptojax.targets import LOCATIONS, TARGETS
from support.builtin_sweeps import run_sweep
from support.issuing import use

# The 131 of the vendor's manifest, and 12 more that its simulator has.
NAMES = """
MGATHER MSCATTER SETFMATRIX SETHF32MODE SETTF32MODE SET_IMG2COL_PADDING SET_IMG2COL_RPT TABS TADD TADDC TADDDEQRELU
TADDRELUCONV TADDS TADDSC TAND TANDS TASSIGN TAXPY TCI TCMP TCMPS TCOLEXPAND TCOLEXPANDADD TCOLEXPANDDIV
TCOLEXPANDEXPDIF TCOLEXPANDMAX TCOLEXPANDMIN TCOLEXPANDMUL TCOLEXPANDSUB TCOLMAX TCOLMIN TCOLPROD TCOLSUM TCONCAT TCVT
TDEQUANT TDIV TDIVS TEXP TEXPANDS TEXTRACT TEXTRACT_FP TFILLPAD TFILLPAD_EXPAND TFILLPAD_INPLACE TFMOD TFMODS
TFUSEDMULADD TFUSEDMULADDRELU TGATHER TGATHERB TGEMV TGEMV_ACC TGEMV_BIAS TGEMV_MX TGET_SCALE_ADDR THISTOGRAM TIMG2COL
TINSERT TINSERT_FP TLOAD TLOG TLRELU TMATMUL TMATMUL_ACC TMATMUL_BIAS TMATMUL_MX TMAX TMAXS TMIN TMINS TMOV TMOV_FP
TMRGSORT TMUL TMULADDDST TMULS TNEG TNOT TOR TORS TPARTADD TPARTMAX TPARTMIN TPARTMUL TPREFETCH TPREFETCH_ASYNC TPRELU
TPRINT TQUANT TRECIP TRELU TREM TREMS TRESHAPE TROWARGMAX TROWARGMIN TROWEXPAND TROWEXPANDADD TROWEXPANDDIV
TROWEXPANDEXPDIF TROWEXPANDMAX TROWEXPANDMIN TROWEXPANDMUL TROWEXPANDSUB TROWMAX TROWMIN TROWSUM TRSQRT TSCATTER TSEL
TSELS TSHL TSHLS TSHR TSHRS TSORT32 TSQRT TSTORE TSTORE_FP TSUB TSUBC TSUBRELU TSUBS TSUBSC TSUBVIEW TSYNC TTRANS TTRI
TXOR TXORS

TCOLARGMAX TCOLARGMIN TDEINTERLEAVE TINTERLEAVE TPAIRREDUCESUM TPARTARGMAX TPARTARGMIN TPOW TPOWS TRANDOM TROWPROD
TSUBRELUCONV
""".split()  # noqa: SIM905
SCHEDULING = ("set_flag", "wait_flag", "pipe_barrier", "SYNCALL", "get_buf", "rls_buf")
WITHOUT_RESULTS = {
    *SCHEDULING,
    *("TSYNC", "TASSIGN", "TGET_SCALE_ADDR", "TPREFETCH", "TPREFETCH_ASYNC", "TPRINT"),
    *("SETFMATRIX", "SET_IMG2COL_PADDING", "SET_IMG2COL_RPT", "SETHF32MODE", "SETTF32MODE"),
}
WITHOUT_RULES = {"pipe_barrier", "SYNCALL"}  # nothing that they can be given is illegal
# The checks derive these from the operands, but no kernel can give an operand that breaks them.
UNBREAKABLE = {
    "TASSIGN": ("inside",),  # placing a sub-view frees it from its parent
    "TGET_SCALE_ADDR": ("element-type",),  # it takes every type
    "TIMG2COL": ("layout",),  # a ConvTile has only one
    **dict.fromkeys(("SETFMATRIX", "SET_IMG2COL_PADDING", "SET_IMG2COL_RPT"), ("inside", "layout")),  # no byte is read
}
OTHER_IMAGES = [{"format": name, "loc": loc} for name in ("NHWC", "FRACTAL_Z") for loc in ("vec", "mat")]
TESTS = Path(__file__).parents[1]
each_form = pytest.mark.parametrize("op", INSTRUCTIONS, ids=form_name)


def test_every_instruction_exists():
    assert len(set(NAMES)) == 143
    assert set(FORMS) == {*NAMES, *SCHEDULING}
    assert all(callable(getattr(ptojax, name)) for name in FORMS)


def test_every_instruction_with_results_has_a_function():
    assert {op.name for op in INSTRUCTIONS if FORMS[op.name][0].meaning is None} == WITHOUT_RESULTS
    assert all(callable(getattr(ptojax.isa, name.lower())) for name in FORMS.keys() - WITHOUT_RESULTS)


def test_every_instruction_has_rules():
    assert {op.name for op in INSTRUCTIONS if not rules_of(op)} <= WITHOUT_RULES
    assert [rule.name for op in INSTRUCTIONS for rule in rules_of(op) if rule.text in ("", "None")] == []


def test_every_vector_instruction_states_its_cost():
    assert [op for op in INSTRUCTIONS if op.cost_class == "vector" and not op.recipe] == []
    recipes = [op.recipe for op in INSTRUCTIONS if op.recipe]
    assert {way for way, *_ in recipes} == set(get_args(Way))
    assert {x for _, *operations in recipes for x in operations} == set(get_args(VectorOperation))


def test_every_instruction_has_an_independent_test():
    modules = [importlib.import_module(f"isa.tile.{path.stem}") for path in TESTS.glob("isa/tile/test_*.py")]
    tested = {name.upper() for module in modules for name in getattr(module, "TESTED", ())}
    scheduling = (TESTS / "trace/test_scheduling.py").read_text(encoding="utf-8")
    tested |= {name.upper() for name in SCHEDULING if f"{name}(" in scheduling}
    assert sorted(name for name in FORMS if name.upper() not in tested) == []


def test_every_form_has_a_sweep():
    swept = {sweep.name.partition("-")[0] for name in FORMS for sweep in instruction_sweeps(name.lower(), None)}
    assert swept == {form_name(op).lower() for op in INSTRUCTIONS}


@pytest.mark.parametrize("name", ["txors-i16", "tcvt-bf16-f4e2m1", "tmatmul_acc.2-i8-*", "tgather.1-f32-i32", "tsync"])
def test_a_sweep_by_name_runs(name):
    outcome = run_sweep(instruction_sweeps(name, None)[0], range(3), seed=0)
    assert outcome.elements and not outcome.mismatches


def examples(op, target):
    """One for each signature that the rules allow."""
    for signature in signatures_of(op, target):
        try:
            yield example(op, target, signature)
        except ptojax.PtoError as error:
            assert any(f"[rule {rule.name}]" in str(error) for rule in op.rules) or "[rule capacity]" in str(error)


@each_form
def test_the_example_is_clean_and_has_a_pipe(op):
    for target in filter(op.is_on, TARGETS):
        uses = list(examples(op, target))
        assert 2 * len(uses) > len(signatures_of(op, target))
        for legal in uses:
            trace = legal.kernel.trace(**legal.windows)
            assert (trace.findings, trace.instrs[-1].op) == ((), op)
            assert isinstance(trace.instrs[-1].pipe, Pipe)


class Made(NamedTuple):
    """An operand that no spec describes: `how` makes it from the one that `spec` does."""

    spec: object
    how: object


def overhanging(tile):
    view = ptojax.Tile(tile.shape, tile._ref.dtype, tile.loc, tile.layout)
    ptojax.TSUBVIEW(view, tile, tile.shape[0] - 1, tile.shape[1] - 1)
    return view


def tile_changes(spec):
    (rows, columns), (height, width) = spec.valid, spec.shape
    yield Made(spec, overhanging)
    yield from (spec._replace(dtype=dtype) for dtype in ALL)
    yield from (spec._replace(loc=loc, layout=layout) for loc in LOCATIONS for layout in (spec.layout, "row_major"))
    yield from (spec._replace(layout=layout) for layout in get_args(Layout))
    for valid in ((rows - 1, columns), (rows, columns - 1), (0, columns), (rows, 0), (2, 2), spec.shape):
        yield spec._replace(valid=valid)
    for shape in ((1, 1), (2 * height, width), (height, 2 * width), (height, width + 32)):
        yield spec._replace(shape=shape, valid=(min(rows, shape[0]), min(columns, shape[1])))
    yield spec._replace(shape=(height, 1), valid=(rows, 1))
    yield spec._replace(shape=(4096, width), valid=(4096, columns), layout="row_major")
    yield spec._replace(shape=(1, 1), valid=(1, 1), dtype=U8)
    yield spec._replace(pad=None)


def window_changes(spec):
    rows, columns = spec.valid
    yield from (spec._replace(dtype=dtype) for dtype in ALL)
    yield from (spec._replace(valid=valid) for valid in ((rows + 99, columns), (rows, columns - 1), (0, columns)))
    yield Made(spec._replace(shape=(rows, 2 * columns), valid=(rows, 2 * columns)), lambda window: window[:, ::2])


def changes(legal):
    """Ways to spoil a use: each is some operands, with what replaces them."""
    for operand in parameters(legal.op):
        name, spec = operand.name, legal.operands.get(operand.name)
        if isinstance(spec, TileSpec):
            others = (
                [Made(spec, overhanging), spec._replace(dtype=I32, shape=(*spec.shape[:-1], 8))] if spec.walk else []
            )
            others += [spec._replace(walk={"filter": (99, 99)})] if spec.walk else tile_changes(spec)
            others += [spec._replace(shape=(1, 1, 1, 8), walk=x) for x in OTHER_IMAGES] if spec.walk else []
        elif isinstance(spec, WindowSpec):
            others = list(window_changes(spec))
        elif isinstance(operand.kind, type):
            others = list(operand.kind)
        else:
            others = {"integer": [-1, 1, 3, 100_000], "flag": [True, False], "words": [(1,)]}.get(operand.kind, [])
        yield from ({name: other} for other in [*others, *[None] * (operand.default is None)])
    tiles = {name: spec for name, spec in legal.operands.items() if isinstance(spec, TileSpec) and not spec.walk}
    for step in (0, 4, 0x4000):
        yield {name: spec._replace(address=step * position) for position, (name, spec) in enumerate(tiles.items())}
    if "tmp" in tiles:
        yield from ({"tmp": tiles["tmp"]._replace(shape=(1, n), valid=(1, 1), dtype=U8, address=0)} for n in (1, 256))
    for layout in ({}, {"layout": "col_major"}):
        yield {name: spec._replace(valid=spec.shape, **layout) for name, spec in tiles.items()}
    yield {name: spec._replace(valid=(999, 999)) for name, spec in tiles.items()}


def settings(legal):
    """The changes to an attribute, and those that leave an operand out."""
    return [x for x in changes(legal) if len(x) == 1 and not isinstance(*x.values(), TileSpec | WindowSpec | Made)]


def pairs_of_settings(legal):
    return (first | second for first, second in combinations(settings(legal), 2) if first.keys() != second.keys())


def pairs_of_changes(legal):
    """For rules that bind only under some attribute, or without an optional operand, or in some memory."""
    yield from (second | first for first in settings(legal) for second in changes(legal))
    if {"dst", "src"} <= legal.operands.keys() and all(isinstance(legal.operands[x], TileSpec) for x in ("dst", "src")):
        dst, src = legal.operands["dst"], legal.operands["src"]
        yield {"dst": dst._replace(loc="left", layout="nz"), "src": src._replace(loc="mat", layout="row_major")}
        yield {"dst": dst._replace(layout="nz", shape=(64, 64), valid=(8, 64))}


def reported(legal, change, target):
    """The rules that `check` reports once `change` is made."""
    op, given = legal.op, {**legal.operands, **legal.attributes, **change}
    specs = {name: x.spec if isinstance(x, Made) else x for name, x in given.items()}

    @ptojax.kernel
    def spoiled(**tensors):
        made = {name: make_operand(spec, tensors.get(name)) for name, spec in specs.items()}
        if op.name == "wait_flag":
            ptojax.set_flag(**made)
        use(op, made | {name: x.how(made[name]) for name, x in given.items() if isinstance(x, Made)})

    windows = {name: tensor_for(spec) for name, spec in specs.items() if isinstance(spec, WindowSpec)}
    try:
        trace = spoiled.on(target.name).trace(**windows)
    except ptojax.PtoError:  # the front end would not even make such operands
        return set()
    messages = [str(finding) for finding in trace.findings]
    broken = [pair for i in trace.instrs if i.op is op for pair in broken_rules(op, i.operands, target)]
    assert all(any(fault in message for message in messages) for _, fault in broken)
    return {rule for rule, _ in broken}


def unbroken_rules(op):
    left = {rule for rule in rules_of(op) if rule.name not in UNBREAKABLE.get(op.name, ())}
    left = {rule for rule in left if not rule.is_for_check}  # tests/check/chip breaks those
    for ways, most in ((changes, 1), (pairs_of_settings, None), (pairs_of_changes, 1), (changes, None)):
        for target in (target for target in TARGETS if any(target in rule.targets for rule in left)):
            home = target if op.is_on(target) else next(filter(op.is_on, TARGETS))
            for _, legal in zip(range(most or 99), examples(op, home), strict=False):
                for change in ways(legal):
                    if not any(target in rule.targets for rule in left):
                        break
                    left -= reported(legal, change, target)
    return {rule.name for rule in left}


@each_form
def test_every_rule_can_be_broken(op):
    assert unbroken_rules(op) == set()
