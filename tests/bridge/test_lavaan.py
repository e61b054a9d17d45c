"""The translation: lavaan's traps, and its likelihood and standardized solution at our values."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge.bridge import lavaan, session
from lavbridge.density.likelihood import marginal_likelihood
from lavbridge.density.target import log_likelihoods, new_target
from lavbridge.density.values import constrain, row_values
from lavbridge.posterior.standardize import standardize
from tests.support.examples import HS
from tests.support.generated import generate
from tests.support.r import r
from tests.support.tables import rows, ties

AT_VALUES = """
common <- c(list(data = data, meanstructure = TRUE, bad.marker.crit = 0), about_data)
first <- do.call(getExportedValue("lavaan", kind), c(list(syntax, do.fit = FALSE), common, about_model))
table <- lavaan::parTable(first)
key <- function(x) paste(x$lhs, x$op, x$rhs, x$block)
free <- table$free > 0
table$est[free] <- table$start[free] <- values[match(key(table), keys)][free]
fit <- suppressWarnings(do.call(lavaan::lavaan, c(list(
  table, optim.method = "none", optim.force.converged = TRUE, check.gradient = FALSE,
  check.start = FALSE, check.post = FALSE, se = "none", test = "none", baseline = FALSE,
  fixed.x = first@Options$fixed.x
), common)))
at <- match(keys, key(lavaan::parTable(fit)))
list(
  logl = as.numeric(lavaan::logLik(fit)),
  gradient = c(NA, nrow(data) * lavaan::lavInspect(fit, "gradient.logl"))[1 + lavaan::parTable(fit)$free[at]],
  standardized = lavaan::standardizedSolution(fit, se = FALSE, remove.eq = FALSE)$est.std[at]
)
"""


def assert_equal_to_lavaan(syntax, data, kind, options, seed):
    spec = lb.Model(syntax, data, kind, **options).spec
    size = 0.2 / spec.program.spread
    u = np.random.default_rng(seed).standard_normal((50, len(size))) * size
    parameters, density = constrain(spec.program.prior, u)
    values = row_values(spec, parameters[np.isfinite(density)][0])
    dotted = {name.replace("_", "."): value for name, value in options.items()}
    dotted = {name: tuple(x) if isinstance(x, list) else x for name, x in dotted.items()}
    about_data = {"missing": "ml" if data.isna().any(axis=None) else "listwise"}
    about_data |= {"group": dotted.pop("group", None)}
    theirs = r(
        AT_VALUES,
        syntax=f"{syntax}\n# {seed} {len(syntax)}",
        kind=kind,
        data=data,
        about_data=about_data,
        about_model=dotted,
        keys=tuple(f"{row.lhs} {row.op} {row.rhs} {row.block + 1}" for row in spec.rows),
        values=values,
    )
    logl, gradient = log_likelihoods(
        new_target(spec, marginal_likelihood(spec)), values, derive=True
    )
    free = [row.free for row in spec.rows]
    assert logl[0] == pytest.approx(theirs["logl"], abs=1e-8, rel=0)
    assert gradient[0, free] == pytest.approx(np.array(theirs["gradient"])[free], abs=1e-8, rel=0)
    assert standardize(spec, values) == pytest.approx(theirs["standardized"], abs=1e-8)


@pytest.mark.parametrize("seed", range(9))
def test_generated_models_equal_lavaan_at_random_values(seed):
    case = generate(seed, n=80, having=[("groups", "missing"), ("missing",), ()][seed % 3])
    assert_equal_to_lavaan(case.syntax, case.data, "sem", case.options, seed)


@pytest.mark.parametrize(
    ("syntax", "kind", "options"),
    [
        (HS + "\ng =~ visual + textual + speed", "cfa", {}),
        (HS + "\ng =~ x1 + x2 + x4 + x5 + x7", "cfa", {"orthogonal": True, "std_lv": True}),
        (HS, "cfa", {"effect_coding": True}),
        ("f =~ x1\ng =~ x2 + x3 + x4\nx2 ~~ 0*x2\nx5 ~~ x5\nx3 ~ x6", "sem", {}),
        ("x1 ~ a*x2 + x3 + x2:x3\nx4 ~ b*x1 + x2\nab := a*b\nhalf := ab/2", "sem", {}),
        ("x1 ~ x2 + x3\nx4 ~ x1", "sem", {"fixed_x": False}),
        ("i =~ 1*x4 + 1*x5 + 1*x6\ns =~ 0*x4 + 1*x5 + 2*x6\ni + s ~ ageyr", "growth", {}),
        ("p =~ 0\np ~~ 1*p\nx1 + x2 + x3 ~ p", "sem", {"auto_cov_y": False}),
    ],
)
def test_kinds_of_model_equal_lavaan_at_random_values(hs, syntax, kind, options):
    assert_equal_to_lavaan(syntax, hs.drop(columns="grade"), kind, options, 1)


UNFITTED = """
arguments <- c(list(syntax, data, do.fit = FALSE, bad.marker.crit = 0, meanstructure = TRUE), options)
fit <- suppressWarnings(do.call(getExportedValue("lavaan", kind), arguments))
lapply(lavaan::parTable(fit), as.vector)
"""
SMALL = "f =~ x1 + x2 + x3\ng =~ x4 + x5 + x6\nh =~ x7\nx8 + x9 ~ g\nx1 ~~ x4\nf + h ~ ageyr"
ITEMS = {"ordered": ("x1", "x2", "x3", "x8"), "parameterization": "theta"}
LEVELS = "level: 1\nf =~ x1 + x2 + x3\nf ~ x4 + x5\nlevel: 2\ng =~ x1 + x2\ng ~ x4 + agemo"
GROWTH = "i =~ 1*x4 + 1*x5 + 1*x6\ns =~ 0*x4 + 1*x5 + 2*x6\ni + s ~ ageyr\nx1 ~ s + 1"
STATEMENTS = "f =~ x1 + a*x2 + b*x3 + b*x4 + a*x5\nx6 ~ c*f + x7\nac := a * c\nb == 2*c"
EVERYTHING = (
    "loadings",
    "intercepts",
    "means",
    "regressions",
    "residuals",
    "residual.covariances",
    "lv.variances",
    "lv.covariances",
)


@pytest.mark.parametrize(
    ("syntax", "kind", "options"),
    [
        (SMALL, "sem", {}),
        (SMALL, "cfa", {"std_lv": True, "orthogonal": True, "fixed_x": False}),
        (SMALL, "sem", {"marker_int_zero": True, "orthogonal_y": True}),
        (HS, "cfa", {"effect_coding": True, "group": "sex", "group_equal": EVERYTHING[:2]}),
        (HS, "cfa", {"effect_coding": "intercepts", "orthogonal_x": True}),
        (SMALL, "sem", {"std_lv": True, "group": "sex", "group_equal": EVERYTHING[:2]}),
        (SMALL, "sem", {"group": "sex", "group_equal": EVERYTHING, "group_partial": "f=~x2"}),
        (SMALL, "sem", {"marker_int_zero": True, "group": "sex", "group_equal": EVERYTHING[:2]}),
        (STATEMENTS, "sem", {"group": "sex", "group_equal": "residuals"}),
        (STATEMENTS, "sem", {"effect_coding": True}),
        (SMALL, "sem", ITEMS),
        (SMALL, "growth", ITEMS),
        (SMALL, "sem", ITEMS | {"group": "sex", "group_equal": ("loadings", "thresholds")}),
        (
            SMALL,
            "sem",
            ITEMS
            | {"group": "sex", "group_equal": ("thresholds", *EVERYTHING[:2]), "std_lv": True},
        ),
        (LEVELS, "sem", {"cluster": "month"}),
        (LEVELS, "cfa", {"cluster": "month", "std_lv": True, "fixed_x": False}),
        (GROWTH, "growth", {"group": "sex", "auto_cov_y": False}),
        (
            "f =~ 1*x1 + x2 + x3\nf ~~ f\nf ~ 0 + x4",
            "lavaan",
            {"auto_var": True, "int_ov_free": True},
        ),
    ],
)
@pytest.mark.parametrize("n_rows", [1, 100_000], ids=["unfitted", "too large for that"])
@pytest.mark.filterwarnings("ignore:.*(single label per parameter|is fixed at zero)")
def test_the_table_is_that_of_lavaan_s_fitting_functions(
    hs, monkeypatch, syntax, kind, options, n_rows
):
    monkeypatch.setattr(lavaan, "checked_rows", lambda *_: n_rows)
    data = hs.assign(
        month=hs.agemo,
        **{
            x: np.digitize(hs[x].rank(), [90, 190][: 1 + (x != "x2")])
            for x in options.get("ordered", ())
        },
    )
    ours = pd.DataFrame(lb.Model(syntax, data, kind, **options).spec.layout.table)
    dotted = {name.replace("_", "."): value for name, value in options.items()}
    theirs = pd.DataFrame(r(UNFITTED, syntax=syntax, data=data, kind=kind, options=dotted))
    theirs.loc[theirs.op == "~", "exo"] = 0  # it marks slopes too where lavaan is conditional
    columns = ["lhs", "op", "rhs", "block", "user", "free", "ustart", "exo", "label", "plabel"]
    pd.testing.assert_frame_equal(ours[columns], theirs[columns], check_dtype=False)


@pytest.mark.parametrize(
    ("syntax", "options", "refused"),
    [
        (HS, {"group": "school", "group_equal": "loadings"}, False),
        (STATEMENTS + "\nc > 0", {}, False),
        ("f =~ sex + x1 + x2\nf ~ x3 + x3:x4", {"ordered": "sex", "group": "school"}, False),
        (LEVELS, {"cluster": "month"}, False),
        (LEVELS.replace("x1", "sex"), {"cluster": "month", "ordered": "sex"}, True),
    ],
)
def test_lavpartable_serves_only_what_the_fitting_functions_refuse(hs, syntax, options, refused):
    helpers = session._session().helpers
    kept = helpers["refused_table"]
    r("helpers$refused_table <- function(...) stop('refused'); NULL", helpers=helpers)
    lavaan._remembered.cache_clear()
    try:
        with pytest.raises(lb.ModelError, match="refused") if refused else nullcontext():
            lb.Model(syntax, hs.assign(month=hs.agemo), **options)
    finally:
        helpers["refused_table"] = kept


def test_one_model_on_many_data_sets_takes_one_trip_to_r(hs):
    lb.Model(HS, hs)
    trips = lavaan._remembered.cache_info().misses
    lb.Model(HS, hs[:100])
    assert lavaan._remembered.cache_info().misses == trips


def test_free_intercepts_add_no_means_to_a_covariance_matrix(hs):
    moments = {"sample_cov": hs[["x1", "x2"]].cov(), "sample_nobs": len(hs)}
    model = lb.Model("x1 ~~ x2", kind="lavaan", auto_var=True, int_ov_free=True, **moments)
    assert set(model.table.op) == {"~~"}


def test_defaults_that_may_surprise_raise_a_warning(hs):
    with pytest.warns(lb.LavbridgeWarning, match="intercept of x1 is fixed at zero"):
        lb.Model("x1 ~ x2\nx1 ~~ x1", hs, "lavaan", meanstructure=True)
    with pytest.warns(lb.LavbridgeWarning, match="'x2' an ordinal item of 25"):
        lb.Model("sex + x2 ~ x1", hs, ordered=True)


def test_a_definition_may_use_a_fixed_row(hs):
    draws = lb.Model("f =~ a*x1 + b*x2 + x3\nd := a + b", hs).sample_prior(draws=5, seed=1).draws()
    assert np.allclose(draws.d, 1 + draws["f=~x2"])


def test_the_parse_cache_does_not_return_another_model(hs):
    for a, b in (("0.70", "0.25"), ("0.25", "0.70")):
        found = rows(lb.Model(f"f =~ x1 + {a}*x2 + {b}*x3", hs))
        assert (found["f=~x2"].value, found["f=~x3"].value) == (float(a), float(b))


def test_chained_modifiers_all_count(hs):
    found = rows(lb.Model("f =~ x1 + 0.5*a*x2 + b*prior('normal(1,2)')*start(3)*x3", hs))
    assert (found["f=~x2"].free, found["f=~x2"].value, found["f=~x2"].label) == (False, 0.5, "a")
    assert (found["f=~x3"].label, str(found["f=~x3"].prior)) == ("b", "normal(1,2)")


def test_start_leaves_covariates_fixed_at_their_sample_moments(hs):
    model = lb.Model("x1 ~ start(0.2)*x2", hs)
    assert model.spec.graph.covariates == ("x2",)
    assert rows(model)["x2~~x2"].value == pytest.approx(hs.x2.var(ddof=0))


@pytest.mark.parametrize(
    "bounds",
    ["a > 0.5; a > 2; a < 9; 3 > a", "a > 4/2; a < 3; a > 1", "x1 ~ lower(2)*x2; a > 0; a < 3"],
)
def test_every_bound_on_a_label_counts(hs, bounds):
    draws = lb.Model(f"x1 ~ a*x2\n{bounds}", hs).sample_prior(draws=200, seed=1).draws()["x1~x2"]
    assert 2 < draws.min() < 2.05 and 2.95 < draws.max() < 3


def test_a_poor_marker_stays_the_marker_on_both_sides(hs):
    hs["noise"] = 0.1 * hs.x4 + np.random.default_rng(1).standard_normal(len(hs))
    fit = lb.Model("f =~ noise + x4 + x5 + x6", hs).sample_prior(draws=10, seed=1)
    assert fit.compare_lavaan().lavaan_est[0] > 3


def test_a_category_absent_from_one_group_shifts_no_code(hs):
    items = (hs[["x4", "x5", "x6"]] // 2).clip(0, 2).assign(school=hs.school)
    items.loc[(items.x4 == 1) & (items.school == "Pasteur"), "x4"] = 0
    model = lb.Model(
        "f =~ x4 + x5 + x6", items, ordered=True, group="school", group_equal="thresholds"
    )
    assert np.array_equal(model.spec.data.cases.values[:, 0], items.x4)
    assert frozenset({"x4|t2", "x4|t2.g2"}) in ties(model)


def test_lavaan_s_bare_defaults_do_not_fix_the_means_at_zero(hs):
    found = rows(lb.Model("f =~ 1*x1 + x2 + x3\nf ~~ f", hs, "lavaan", auto_var=True))
    assert found["x1~1"].free and not found["f~1"].free
    found = rows(lb.Model("f =~ 1*x1 + x2\nf ~~ f", hs, "lavaan", auto_var=True, int_lv_free=True))
    assert found["f~1"].free and not found["x1~1"].free


@pytest.mark.parametrize(
    ("syntax", "options", "message"),
    [
        ("c <~ x1 + x2\nx3 ~ c", {}, "Composites"),
        (HS + "\nspeed ~ visual:textual", {}, "interaction with a latent"),
        ("x1 ~ x2\nx2 |~ x3", {}, "Instruments"),
        (HS, {"sampling_weights": "ageyr"}, "weights"),
        (HS, {"std_lv": True, "effect_coding": True}, "Choose one"),
        (HS, {"std_lv": True, "marker_int_zero": True}, "needs markers"),
        (HS, {"estimator": "MLR"}, "estimator"),
        (HS, {"std.lv": True}, "Did you mean 'std_lv'"),
        (HS, {"std_lv": "yes"}, "True or False"),
        (HS, {"missing": "pairwise"}, "missing cannot be"),
        (HS, {"meanstructure": False}, "meanstructure=False"),
        (HS, {"group_equal": "loadings"}, "two groups"),
        (HS, {"group_label": ["a"]}, "needs group="),
        (HS, {"group": "sex", "group_equal": "loading"}, "Did you mean 'loadings'"),
        (HS, {"group": "sex", "group_partial": "visual=~x4"}, "not in the model"),
        ("f =~ x1 + c(1, a)*x2 + x3", {"group": "sex"}, "mixes numbers and labels"),
        ("f =~ sex + x2 + x3\nsex ~*~ NA*sex", {"ordered": "sex"}, "scale factor"),
        ("f =~ sex + x2 + x3\nsex ~*~ 0.5*sex", {"ordered": "sex"}, "scale factor"),
        ("f =~ sex + x2 + x3\nsex | t1 + t2", {}, "2 categories"),
        ("x1 =~ x2 + x3 + x4", {}, "both a factor and a column"),
        ("# nothing", {}, "no formula"),
    ],
)
def test_what_we_would_not_honour_is_refused_by_name(hs, syntax, options, message):
    with pytest.raises(lb.ModelError, match=message):
        lb.Model(syntax, hs, **options)


def test_data_that_lavaan_refuses_are_laid_out(hs):
    absent = hs.assign(x3=hs.x3.mask(hs.sex == 2))
    assert lb.Model(HS, absent, group="sex").spec.data.n_dropped == 0
    assert len(lb.Model(HS, hs[:6]).table) == len(lb.Model(HS, hs).table)
    assert isinstance(lb.Model(HS, hs, meanstructure=True).table, pd.DataFrame)
