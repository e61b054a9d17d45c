"""The matrices of models and fits, against lavInspect()."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import lavbridge as lb
from lavbridge.bridge import session
from lavbridge.cli import main
from lavbridge.posterior.matrices import as_blocks
from tests.support.examples import HS
from tests.support.generated import generate
from tests.support.r import r

pytestmark = pytest.mark.filterwarnings("ignore::lavbridge.LavbridgeWarning")

SAVED = Path(__file__).parent / "files"
INSPECT = """
blocks <- lavaan::lavInspect(fit, what, drop.list.single.group = FALSE)
lapply(unname(blocks), lapply, function(x) {
  list(cells = as.list(x), rows = as.list(rownames(x)), columns = as.list(colnames(x)))
})
"""
UNFITTED = """
for (name in items) data[[name]] <- ordered(data[[name]])
arguments <- c(list(syntax, data, do.fit = FALSE, bad.marker.crit = 0, meanstructure = TRUE), options)
fit <- suppressWarnings(do.call(getExportedValue("lavaan", kind), arguments))
"""


def assert_same(ours, theirs):
    assert isinstance(ours, list) == (len(theirs) > 1)
    for block, expected in zip(as_blocks(ours), theirs, strict=True):
        assert list(block) == list(expected)
        for name, matrix in block.items():
            cells, rows, columns = expected[name].values()
            assert [[*matrix.index], [*matrix.columns]] == [rows, columns], name
            assert matrix.to_numpy().ravel("F") == pytest.approx(np.array(cells), abs=1e-6), name


def assert_as_in_lavaan(syntax, data, kind="sem", **options):
    model = lb.Model(syntax, data, kind, **options)
    dotted = {
        name.replace("_", "."): tuple(x) if isinstance(x, list) else x
        for name, x in options.items()
    }
    if items := dotted.pop("ordered", None):
        dotted = {"parameterization": "theta", "estimator": "WLSMV"} | dotted
    if data.isna().any(axis=None):
        dotted["missing"] = "pairwise" if items else "ml"
    given = {"data": data, "kind": kind, "options": dotted, "items": items}
    for what in ("free", "est"):
        theirs = r(UNFITTED + INSPECT, syntax=f"{syntax}\n# {len(syntax)}", what=what, **given)
        assert_same(model.matrices(what), theirs)
    fit = model.sample(chains=1, draws=20, warmup=20, seed=1)
    for what in ("free", "est"):
        assert_same(fit.matrices(what), r(INSPECT, fit=fit.to_r(), what=what))


def cut(data, items):
    return data.assign(**{x: pd.qcut(data[x], 2 + k % 3, False) for k, x in enumerate(items)})


@pytest.mark.parametrize("seed", range(6))
def test_generated_models(seed):
    case = generate(seed, n=80)
    assert_as_in_lavaan(case.syntax, case.data, **case.options)


@pytest.mark.parametrize("seed", range(4))
def test_generated_models_with_items(seed):
    having = [("groups", "covariates"), ("covariates",), ("groups",), ()][seed]
    case = generate(seed, n=150, having=having, without=("loop", "ties"))
    items = ["y2", "y4", "y5"]
    assert_as_in_lavaan(case.syntax, cut(case.data, items), ordered=items, **case.options)


@pytest.mark.parametrize("parameterization", ["theta", "delta"])
def test_items_that_are_tied_across_groups(hs, parameterization):
    items = ["x4", "x5", "x6"]
    assert_as_in_lavaan(
        "f =~ x4 + x5 + x6\nf ~ x1",
        hs[["x1", "sex"]].assign(**{x: pd.qcut(hs[x], 3, False) for x in items}),
        ordered=items,
        group="sex",
        group_equal=["loadings", "thresholds"],
        parameterization=parameterization,
    )


def test_a_generated_model_with_groups_and_two_levels():
    case = generate(seed := 1, n=120, having=["groups"], without=("loop", "ties", "missing"))
    data = case.data.assign(c=case.data.groupby(case.data.get("g", lambda _: 0)).cumcount() // 6)
    data[["y1", "y2", "y3"]] += np.random.default_rng(seed).standard_normal((20, 3))[data.c]
    data["w"] = np.cos(data.c)
    syntax = f"level: 1\n{case.syntax}\nlevel: 2\nb =~ y1 + y2 + y3\nb ~ w"
    if "g" in data:
        syntax = "\n".join(f"group: {label}\n{syntax}" for label in data.g.unique())
    assert_as_in_lavaan(syntax, data, cluster="c", **case.options)


def test_items_at_two_levels():
    data = lb.dataset("Demo.twolevel").query("cluster <= 40")[["y1", "y2", "y3", "cluster"]]
    syntax = "level: 1\nw =~ y1 + y2 + y3\nlevel: 2\nb =~ y1 + y2 + y3"
    assert_as_in_lavaan(syntax, cut(data, ["y1", "y2"]), cluster="cluster", ordered=["y1", "y2"])


@pytest.mark.parametrize(
    ("syntax", "kind"),
    [
        (HS + "\ng =~ visual + textual + speed", "cfa"),
        ("f =~ x1 + x2 + x3 + x4\nx2 ~ x5\nx6 ~ x2 + x5:x7 + x7\nx4 ~~ x2", "sem"),
        ("i =~ 1*x4 + 1*x5 + 1*x6\ns =~ 0*x4 + 1*x5 + 2*x6\ni + s ~ ageyr", "growth"),
        ("x1 ~~ x2", "sem"),
    ],
)
def test_kinds_of_model(hs, syntax, kind):
    assert_as_in_lavaan(syntax, hs.drop(columns="grade"), kind)


def test_a_covariance_matrix_has_no_intercepts(hs):
    model = lb.Model(HS, sample_cov=hs.filter(like="x").cov(), sample_nobs=len(hs))
    assert list(model.matrices()) == ["lambda", "theta", "psi"]
    assert model.matrices()["theta"].at["x1", "x1"] == pytest.approx(hs.x1.var(ddof=0) / 2)


def test_a_covariate_with_holes_has_free_moments(hs):
    free = lb.Model("x1 ~ x2", hs.assign(x2=hs.x2.mask(hs.id == 1))).matrices("free")
    assert free["psi"].at["x2", "x2"] and free["alpha"].at["x2", "intercept"]


def test_data_that_lavaan_refuses_have_no_starting_values(hs):
    with pytest.warns(lb.LavbridgeWarning, match="no starting values"):
        loadings = lb.Model(HS, hs[:6]).matrices()["lambda"]["visual"]
    assert loadings[:4].to_numpy() == pytest.approx([1, np.nan, np.nan, 0], nan_ok=True)


def test_a_mixture_has_matrices_for_each_class(hs):
    model = lb.Model("f =~ x4 + x5 + x6", hs, classes=2, class_covariates="x1")
    assert [block["alpha"].iat[0, 0] > 0 for block in model.matrices("free")] == [False, True]
    assert [block["nu"].iat[0, 0] for block in model.matrices()] == pytest.approx(
        [hs.x4.mean()] * 2
    )


@pytest.mark.parametrize("path", sorted(SAVED.glob("format_*/*.nc")), ids=lambda path: path.stem)
def test_fits_of_every_format_need_no_r(path, monkeypatch):
    monkeypatch.delattr(session, "_session")
    fit = lb.load(path)
    if path.stem == "cdm":
        with pytest.raises(lb.ModelError, match=r"matrices\(\) is not available"):
            fit.matrices()
        return
    table = fit.parameters().query("free and op in ('=~', '~1', '|') and lhs != 'class'")
    blocks = as_blocks(fit.matrices())
    assert len(table) and len(blocks) == table.group.max() * fit.parameters().level.max()
    for row in table.itertuples():
        block = blocks[(row.group - 1) * len(blocks) // table.group.max() + row.level - 1]
        if row.op == "=~":
            found = block["lambda"].at[row.rhs, row.lhs]
        elif row.op == "|":
            found = block["tau"].at[f"{row.lhs}|{row.rhs}", "threshold"]
        else:
            found = sum(block[name].intercept.get(row.lhs, 0) for name in ("nu", "alpha"))
        assert found == pytest.approx(row.mean)


def test_what_has_no_matrix_is_refused(hs):
    with pytest.raises(lb.ModelError, match='"free" or "est", not \'std\''):
        lb.Model(HS, hs).matrices("std")
    chain = lb.Model("x1 ~ x2\nx1 ~~ x3\nx3 ~~ x4\nx4 ~~ x5\nx5 ~~ x6\nx6 ~~ x7", hs)
    with pytest.raises(lb.ModelError, match=r"no cell for x. ~~ x."):
        chain.matrices("free")


def test_the_command_line_writes_every_cell(hs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hs.to_csv("hs.csv", index=False)
    flags = "hs.csv --group sex --draws 20 --seed 1 --out fit.nc --matrices cells.csv"
    CliRunner().invoke(main, ["fit", "f =~ x4 + x5 + x6", *flags.split()], catch_exceptions=False)
    cells = pd.read_csv("cells.csv", index_col=["block", "matrix", "row", "column"])
    assert len(cells) == 2 * (3 + 9 + 1 + 3 + 1)
    expected = lb.load("fit.nc").matrices()[1]["lambda"].at["x5", "f"]
    assert cells.loc[2, "lambda", "x5", "f"].tolist() == pytest.approx([10, expected])
