"""A parameter table or a fitted lavaan object stands in for syntax."""

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge.bridge import session
from tests.support.examples import HS
from tests.support.r import r
from tests.support.tables import outline, priors, rows

LEVELS = "level: 1\nfw =~ y1 + a*y2 + y3\nfw ~ x1\nlevel: 2\nfb =~ y1 + a*y2 + y3\nfb ~ w1"
MIXED = "f =~ x1 + a*x2 + b*x3 + x8 + equal('f=~x8')*x7\nx4 ~ f + x5 + x6 + x5:x6\nab := a*b\na > 0\nb < 2*a"


def in_r(code):
    ri = session._session().rinterface
    return ri.baseenv["eval"](ri.parse(f"suppressWarnings({code})"), ri.globalenv)


def table_of(code):
    columns = r(f"lapply(suppressWarnings(lavaan::parTable({code})), as.vector)")
    return pd.DataFrame(columns)


def call(syntax, more="", data="lavaan::HolzingerSwineford1939", kind="cfa"):
    quoted = syntax.replace("'", '\\"')
    return f'lavaan::{kind}("{quoted}", {data}, do.fit = FALSE {more})'


@pytest.mark.parametrize(
    ("syntax", "in_lavaan", "options"),
    [
        (HS, "", {}),
        (HS, ", std.lv = TRUE", {"std_lv": True}),
        (HS, ", effect.coding = TRUE, meanstructure = TRUE", {"effect_coding": True}),
        (MIXED, "", {}),
        ("x1 ~ x2 + x3", ", fixed.x = FALSE", {"fixed_x": False}),
        *(
            (
                HS,
                f", group = 'sex', group.equal = c('loadings', 'intercepts'), ceq.simple = {simple}",
                {"group": "sex", "group_equal": ["loadings", "intercepts"]},
            )
            for simple in ("TRUE", "FALSE")
        ),
    ],
)
def test_table_and_object_give_the_model_of_the_syntax(hs, syntax, in_lavaan, options):
    expected = lb.Model(syntax, hs, "cfa", **options)
    table = lb.Model(table_of(call(syntax, in_lavaan)), hs, group=options.get("group"))
    alone = lb.Model(in_r(call(syntax, in_lavaan)))
    for model in (table, alone):
        assert outline(model) == outline(expected)
        assert priors(model) == priors(expected)
        assert len(model.spec.relations.without_prior) == 0


def test_object_keeps_its_order_of_groups_on_other_data(hs):
    fit = in_r(call("f =~ x1 + c(0.5, 2)*x2 + x3", ", group = 'school'"))
    model = lb.Model(fit, hs[::-1])
    assert model.spec.data.group_labels == ("Pasteur", "Grant-White")
    assert rows(model)["f=~x2.g2"].value == 2


def test_two_level_object_brings_its_clusters():
    model = lb.Model(in_r(call(LEVELS, ", cluster = 'cluster'", "lavaan::Demo.twolevel", "sem")))
    expected = lb.Model(LEVELS, lb.dataset("Demo.twolevel"), cluster="cluster")
    assert outline(model) == outline(expected)
    assert np.array_equal(model.spec.data.cases.cluster, expected.spec.data.cases.cluster)


@pytest.mark.parametrize("scale", ["theta", "delta"])
def test_ordinal_fit_keeps_its_items_and_parameterization(hs, scale):
    cut = (
        "transform(lavaan::HolzingerSwineford1939, x1 = +(x1 > 5), x2 = +(x2 > 6), x3 = +(x3 > 2))"
    )
    code = f"lavaan::cfa('f =~ x1 + x2 + x3', {cut}, ordered = TRUE, parameterization = '{scale}')"
    items = (hs[["x1", "x2", "x3"]] > [5, 6, 2]).astype(int)
    expected = lb.Model("f =~ x1 + x2 + x3", items, "cfa", ordered=True, parameterization=scale)
    for model in (lb.Model(in_r(code)), lb.Model(table_of(code), items)):
        assert outline(model) == outline(expected)
        assert model.spec.layout.options.parameterization == scale


def test_a_table_fits_and_compares_like_its_syntax(hs):
    table = table_of(call("f =~ x1 + x2 + x3"))
    table["prior"] = np.where(table.rhs.eq("x2") & table.op.eq("=~"), "normal(1,5)", None)
    fit = lb.cfa(table, hs, seed=1, cores=1)
    assert fit.parameters().prior[1] == "normal(1,5)"
    assert fit.compare_lavaan().gap.abs().max() < 0.6


def test_what_cannot_stand_for_a_model_is_refused(hs):
    table = table_of(call(HS))
    with pytest.raises(lb.ModelError, match="model comes first"):
        lb.Model(hs, HS)
    with pytest.raises(lb.ModelError, match="drop std_lv"):
        lb.Model(table, hs, std_lv=True)
    with pytest.raises(lb.ModelError, match="R code"):
        lb.Model(table.assign(lhs="a := nchar(1); f"), hs)
    with pytest.raises(lb.ModelError, match="neither"):
        lb.Model(in_r("1:3"), hs)
    with pytest.raises(lb.ModelError, match="weights"):
        lb.Model(in_r(call(HS, ", sampling.weights = 'ageyr'")))
    with pytest.raises(lb.ModelError, match="not int"):
        lb.Model(3, hs)
