"""lavaan's side of a fit is our model on our rows, or it shows no number."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge.bridge import estimates
from tests.support.clusters import SINGULAR, clustered, with_holes
from tests.support.examples import holzinger
from tests.support.r import r

SHORT = {"chains": 1, "draws": 100, "warmup": 100, "seed": 1, "cores": 1}
GROWTH = "i =~ 1*t1 + 1*t2 + 1*t3 + 1*t4\ns =~ 0*t1 + 1*t2 + 2*t3 + 3*t4\ni + s ~ x1"
LEVELS = "level: 1\n y1 ~ x\nlevel: 2\n y1 ~ w"
MIMIC = "f =~ x4 + x5 + x6\nf ~ x1 + x2"
ITEMS = ["x4", "x5", "x6"]

pytestmark = pytest.mark.filterwarnings("ignore::lavbridge.ConvergenceWarning")


def without(frame, *names, every=7):
    return frame.assign(**{n: frame[n].mask(np.arange(len(frame)) % every == 3) for n in names})


def scores():
    return holzinger()[["x1", "x2", "x3", *ITEMS, "school"]]


def items():
    return scores().assign(**{n: pd.qcut(scores()[n], 3, labels=False) for n in ITEMS})


def assert_equals_lavaans_own(fit, call, data):
    """`call` fits the model from syntax that was written out by hand."""
    code = f"""table <- lavaan::parTable(suppressWarnings(lavaan::{call}))
    as.list(with(table[table$free > 0, ], setNames(est, paste(lhs, op, rhs, block))))"""
    expected = r("data[data != data | is.na(data)] <- NA\n" + code, data=data)
    table = fit.compare_lavaan().query("op != ':='")
    blocks = (table.group - 1) * table.level.max() + table.level
    keys = table.lhs + " " + table.op + " " + table.rhs + " " + blocks.astype(str)
    assert dict(zip(keys, table.lavaan_est, strict=True)) == pytest.approx(expected, abs=2e-3)


def test_growth_with_a_missing_covariate():
    data = lb.dataset("Demo.growth")
    data = data.assign(x1=(data.x1 + 10).mask(data.index == data.index[0]))
    fit = lb.growth(GROWTH, data, seed=1, cores=1)
    call = f"growth('{GROWTH}\nx1 ~ 1', data, fixed.x = FALSE, missing = 'ml')"
    assert_equals_lavaans_own(fit, call, data)
    assert fit.compare_lavaan().gap.abs().max(skipna=False) < 1
    assert r("lavaan::fitMeasures(fit, 'chisq')", fit=fit.to_r()) < 15


def test_two_levels_with_missing_cells_in_a_level_one_covariate(tmp_path):
    data = without(clustered([15] * 50), "x", every=4)
    fit = lb.sem(LEVELS, data, cluster="school", **SHORT)
    written = LEVELS.replace("level: 2", " x ~~ x\n x ~ 1\nlevel: 2")
    assert_equals_lavaans_own(
        fit, f"sem('{written}', data, cluster = 'school', missing = 'ml')", data
    )
    fit.to_rds(tmp_path / "fit.rds")
    assert r("lavaan::nobs(readRDS(path)$lavaan)", path=str(tmp_path / "fit.rds")) == 750


def test_a_hundred_and_one_groups_in_an_order_of_our_own():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=1010), "g": np.arange(1010) % 101})
    data["y"] = data.g + data.x + rng.normal(size=1010)
    labels = list(range(101))[::-1]
    tied = {"group_equal": ["regressions", "residuals"], "group_label": labels}
    fit = lb.sem("y ~ x", data, group="g", **tied, **SHORT)
    design = np.column_stack([data.x, data.g.to_numpy()[:, None] == labels])
    slope, *intercepts = np.linalg.lstsq(design, data.y)[0]
    table = fit.compare_lavaan()
    np.testing.assert_allclose(table.query("op == '~'").lavaan_est, slope, atol=1e-3)
    np.testing.assert_allclose(table.query("op == '~1'").lavaan_est, intercepts, atol=1e-3)
    rows = r("lavaan::lavInspect(fit, 'case.idx')", fit=fit.to_r())
    assert list(rows) == [str(label) for label in labels]
    assert rows["7"] == list(np.flatnonzero(data.g == 7) + 1)


ORDINAL = {"ordered": ITEMS}
TIED = {"group": "school", "group_equal": ["loadings", "thresholds"]}
MODELS = {
    "a missing covariate": (MIMIC, without(scores(), "x1"), {"group": "school"}),
    "lavaan()": (
        "f =~ 1*x4 + x5 + x6\nf ~ x1",
        without(scores(), "x1"),
        {"kind": "lavaan", "auto_var": True},
    ),
    "a modelled covariate beside a fixed one": (MIMIC + "\nx1 ~~ x1", without(scores(), "x1"), {}),
    "random covariates": (MIMIC, without(scores(), "x1"), {"fixed_x": False}),
    "listwise": (MIMIC, without(scores(), "x1"), {"missing": "listwise"}),
    "effect coding": (MIMIC, scores(), {"effect_coding": True}),
    "a nonlinear equality": ("x4 ~ a*x1 + b*x2 + c*x3\na == b*c", scores(), {}),
    "moments without means": (
        MIMIC,
        None,
        {"sample_cov": scores().cov(numeric_only=True), "sample_nobs": 301},
    ),
    "items and covariates": (MIMIC, items(), ORDINAL),
    "items and a missing covariate": (MIMIC, without(items(), "x1"), ORDINAL),
    "items beside a continuous outcome": (MIMIC + "\nx3 ~ f", without(items(), "x4"), ORDINAL),
    "delta in groups": (MIMIC, items(), ORDINAL | TIED | {"parameterization": "delta"}),
    "a zero variance at level 2": (
        SINGULAR,
        with_holes(clustered([8] * 40)),
        {"cluster": "school"},
    ),
}


@pytest.mark.filterwarnings("ignore:lavaan. model syntax contains variance")
@pytest.mark.parametrize("name", MODELS)
def test_lavaan_takes_the_same_model(name):
    syntax, data, options = MODELS[name]
    fit = lb.Model(syntax, data, **options).sample(**SHORT)
    assert fit.compare_lavaan().gap.notna().all()
    table, posterior = fit.parameters(), fit._posterior
    # Forty clusters leave a marker weak, and its ratios are then taken at the center.
    table["est"] = np.where(posterior.is_ratio, posterior.center, table["mean"])
    expected = table.query("free and op in ['=~', '~']")["est"]
    code = "with(lavaan::parTable(fit), est[free > 0 & op %in% c('=~', '~')])"
    np.testing.assert_allclose(r(code, fit=fit.to_r()), expected)


def test_a_definition_may_use_a_fixed_rows_label():
    fit = lb.sem("x4 ~ (-0.5)*a*x1 + b*x2\nd := a^2*b", scores(), **SHORT)
    theirs = fit.compare_lavaan().set_index("label").lavaan_est
    assert theirs["d"] == pytest.approx(theirs["b"] / 4)
    code = "with(lavaan::parameterEstimates(fit), est[op == ':='])"
    assert r(code, fit=fit.to_r()) == pytest.approx(fit.draws()["d"].mean())


def test_lavaans_warnings_are_passed_on(tmp_path):
    fit = lb.sem(MIMIC, without(items(), *ITEMS), **ORDINAL, **SHORT)
    for ask in (fit.compare_lavaan, fit.to_r, lambda: fit.to_rds(tmp_path / "fit.rds")):
        with pytest.warns(lb.LavbridgeWarning, match="^lavaan: some cases are empty"):
            ask()
    saved = r("readRDS(path)[c('lavaan_warnings', 'not_lavaan')]", path=str(tmp_path / "fit.rds"))
    assert "cases are empty" in saved["lavaan_warnings"] and saved["not_lavaan"] == ""


def _fix_a_loading(arguments):
    arguments["table"]["free"][1], arguments["table"]["ustart"][1] = False, 1.0


def _move_the_marker(arguments):
    arguments["table"]["ustart"][0] = 1.01


def _drop_a_row(arguments):
    columns = arguments["data"]["columns"]
    columns |= {name: column[1:] for name, column in columns.items()}


@pytest.mark.parametrize(
    ("spoil", "data", "options", "reason"),
    [
        (_fix_a_loading, scores(), {}, "only one of the two estimates f=~x5"),
        (_drop_a_row, scores(), {}, "300 rows for our 301"),
        (_move_the_marker, scores(), {}, "log-likelihood"),
        (_move_the_marker, items(), ORDINAL, "implied covariances"),
    ],
)
def test_another_model_gives_no_number(monkeypatch, spoil, data, options, reason):
    fit, right = lb.sem(MIMIC, data, **options, **SHORT), estimates.fit_arguments

    def wrong(spec):
        spoil(arguments := right(spec))
        return arguments

    monkeypatch.setattr(estimates, "fit_arguments", wrong)
    with pytest.warns(lb.LavbridgeWarning, match=reason):
        table = fit.compare_lavaan()
    assert table.lavaan_est.isna().all() and table.note.str.contains(reason).all()
    with pytest.raises(lb.DataError, match=reason):
        fit.to_r()


def test_a_name_in_a_table_is_not_run_as_code():
    spec = lb.Model("x4 ~ a*x1\nd := 2*a", scores()).spec
    names = ["print(1); d" if name == "d" else name for name in spec.layout.table["lhs"]]
    edited = replace(spec, layout=replace(spec.layout, table={**spec.layout.table, "lhs": names}))
    with pytest.raises(lb.ModelError, match="R code"):
        estimates.estimates(edited, np.ones(len(spec.rows)))
