"""Blocks of groups and levels, and what two-level data must be like."""

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from tests.support.tables import outline, rows, ties

WITHIN, BETWEEN = "fw =~ y1 + y2 + y3\n", "fb =~ y1 + y2 + y3\n"
BOTH = f"level: 1\n{WITHIN}level: 2\n{BETWEEN}"


@pytest.fixture(scope="module")
def schools():
    data = lb.dataset("Demo.twolevel").query("cluster <= 40")
    return data.assign(school="s" + data.cluster.astype(int).astype(str), g=data.cluster % 2)


def two_level(syntax, data, **options):
    return lb.Model(syntax, data, cluster="school", **options)


@pytest.mark.parametrize(
    ("first", "second"), [("2", "1"), ("between", "within"), ("cluster", "pupil"), ("school", "1")]
)
def test_levels_go_by_label_and_not_by_position(schools, first, second):
    turned = two_level(f"level: {first}\n{BETWEEN}level: {second}\n{WITHIN}", schools)
    assert outline(turned) == outline(two_level(BOTH, schools))


def test_an_empty_level_is_saturated(schools):
    saturated = "y1 ~~ y2 + y3\ny2 ~~ y3\n"
    for syntax in (f"level: 1\n{WITHIN}level: 2\n{{}}", f"level: 1\n{{}}level: 2\n{BETWEEN}"):
        empty, spelt = (two_level(syntax.format(text), schools) for text in ("", saturated))
        assert outline(empty) == outline(spelt)


def test_group_equal_ties_within_each_level(schools):
    equal = ["loadings", "residuals", "lv.variances"]
    model = two_level(BOTH, schools, group="g", group_equal=equal)
    names = [f"f{{}}=~y{k}" for k in (2, 3)] + [f"y{k}~~y{k}" for k in (1, 2, 3)] + ["f{}~~f{}"]
    assert ties(model) == {
        frozenset(name.format(f, f) + group + level for group in ("", ".g2"))
        for name in names
        for f, level in (("w", ""), ("b", ".l2"))
    }
    assert all(row.block == 2 * (row.group - 1) + row.level - 1 for row in model.spec.rows)
    spelt = two_level(f"group: 1\n{BOTH}group: 2\n{BOTH}", schools, group="g", group_equal=equal)
    assert outline(spelt) == outline(model)


def test_covariates_are_conditioned_on_unless_they_have_a_part_at_each_level(schools):
    syntax = f"level: 1\n{WITHIN}fw ~ x1\nlevel: 2\n{BETWEEN}fb ~ w1"
    assert two_level(syntax, schools).spec.graph.covariates == ("x1", "w1")
    split = two_level(syntax + " + x1", schools)
    assert split.spec.graph.covariates == ()
    assert rows(split)["x1~~x1"].free and rows(split)["x1~~x1.l2"].free


def test_a_level_2_value_on_one_row_serves_its_cluster(schools):
    syntax = f"level: 1\n{WITHIN}level: 2\n{BETWEEN}fb ~ w1"
    sparse = schools.assign(w1=schools.w1.mask(schools.school.duplicated()))
    assert outline(two_level(syntax, sparse)) == outline(two_level(syntax, schools))


def test_ordinal_items_have_their_thresholds_at_level_2(schools):
    cut = {name: np.digitize(schools[name], [-1, 1]) for name in ("y1", "y2", "y3", "y4")}
    syntax = f"level: 1\n{WITHIN}fw =~ y4\nlevel: 2\n{BETWEEN}w2 ~ fb + w1\ny4 ~~ 0*y4"
    found = rows(two_level(syntax, schools.assign(**cut), ordered=list(cut)))
    assert found["y1|t2.l2"].free and "y1|t2" not in found and found["y4|t2.l2"].free
    assert found["w2~~w2.l2"].free and found["w2~1.l2"].free and "w2~~w2" not in found
    for level, problem in (("1", "at level 2 as well"), ("2", "at level 2 alone")):
        alone = BOTH.replace(f"level: {level}\n", f"level: {level}\ny4 ~ w1\n")
        with pytest.raises(lb.ModelError, match=problem):
            two_level(alone, schools.assign(**cut), ordered=list(cut))


@pytest.mark.parametrize(
    ("syntax", "error", "message"),
    [
        (BOTH + "fb ~ x1", lb.DataError, "'x1' .* varies inside cluster 's1'"),
        (f"level: 1\n{WITHIN}w1 ~ fw\nlevel: 2\n{BETWEEN}", lb.DataError, "'w1' .* inside no"),
        (WITHIN, lb.ModelError, "level: 2"),
        (f"level: 1\n{WITHIN}", lb.ModelError, "exactly two"),
        (f"{BOTH}level: 3\n{BETWEEN}", lb.ModelError, "exactly two"),
        (f"y1 ~ x1\n{BOTH}", lb.ModelError, "Line 1 .* before the first"),
        (BOTH + BOTH, lb.ModelError, "repeats the block"),
        (f"class: 1\n{WITHIN}class: 2\n{WITHIN}", lb.ModelError, "class"),
        (f"level: 1\ny1 ~ rv('s')*x1\nlevel: 2\n{BETWEEN}", lb.ModelError, "Random slopes"),
    ],
)
def test_refusals(schools, syntax, error, message):
    with pytest.raises(error, match=message):
        two_level(syntax, schools)


def test_clusters_must_be_named_and_labelled(schools):
    with pytest.raises(lb.ModelError, match="cluster="):
        lb.Model(BOTH, schools)
    with pytest.raises(lb.DataError, match=r"row 7.*missing cluster label"):
        two_level(BOTH, schools.assign(school=schools.school.mask(schools.index == 7)))
    with pytest.raises(lb.DataError, match="one cluster"):
        two_level(BOTH, schools.assign(school="a"))


def test_group_blocks_follow_the_labels_in_the_data(hs):
    blocks = "group: {}\nf =~ x1 + x2 + x3\ngroup: {}\nf =~ x1 + x2 + x4"
    for labels in (("Grant-White", "Pasteur"), ('"Grant-White"', "Pasteur"), (2, 1)):
        found = rows(lb.Model(blocks.format(*labels), hs, group="school"))
        assert "f=~x4" in found and "f=~x3.g2" in found
    with pytest.raises(lb.ModelError, match="groups are Pasteur, Grant-White"):
        lb.Model(blocks.format("Grant", "Pasteur"), hs, group="school")
    with pytest.raises(lb.ModelError, match=r"group_label=\[1, 2\]"):
        lb.Model(blocks.format(1, 2), pd.concat([hs[1:], hs[:1]]), group="sex")
