import pandas as pd
import pytest

import lavbridge as lb
from tests.support.clusters import clustered

SYNTAX = "f =~ x1 + x2 + x3\ng =~ x4 + x5 + x6"
EQUAL = [
    ["loadings"],
    ["loadings", "intercepts"],
    ["loadings", "intercepts", "means", "lv.variances"],
    ["loadings", "thresholds"],
    ["loadings", "thresholds", "intercepts", "residuals"],
]


@pytest.mark.parametrize("std_lv", [False, True])
@pytest.mark.parametrize("equal", EQUAL, ids="+".join)
def test_blocks_give_the_table_that_lavaan_gives_without_them(hs, equal, std_lv):
    data = hs.assign(x4=pd.qcut(hs.x4, 3, False), x5=pd.qcut(hs.x5, 2, False))
    options = {"group": "school", "group_equal": equal, "std_lv": std_lv, "ordered": ["x4", "x5"]}
    plain, in_blocks = (
        lb.Model(text, data, **options).spec
        for text in (SYNTAX, f"group: 1\n{SYNTAX}\ngroup: 2\n{SYNTAX}")
    )
    assert {row.name for row in in_blocks.rows if row.free} == {
        row.name for row in plain.rows if row.free
    }
    assert len(in_blocks.relations.parameters) == len(plain.relations.parameters)


def test_a_mean_that_the_user_fixes_stays_so(hs):
    syntax = f"group: 1\n{SYNTAX}\ngroup: 2\n{SYNTAX}\nf ~ 0*1"
    table = lb.Model(syntax, hs, group="school", group_equal=["loadings", "intercepts"]).table
    assert table.query("op == '~1' and group == 2 and lhs in ['f', 'g']").free.tolist() == [
        False,
        True,
    ]


def test_a_difference_between_groups_of_clusters_is_recovered():
    data = clustered([5] * 120)
    data["g"] = pd.factorize(data.school)[0] % 2
    syntax = "level: 1\nfw =~ y1 + y2 + y3\nlevel: 2\nfb =~ y1 + 1*y2 + 1*y3"
    options = {"cluster": "school", "group": "g", "group_equal": ["loadings", "intercepts"]}
    data[["y1", "y2", "y3"]] += 2.0 * data[["g"]].to_numpy()
    fit = lb.sem(syntax, data, **options, seed=1, cores=1)
    draws = fit.draws()
    assert "fw~1.g2" not in draws
    assert abs(draws["fb~1.g2.l2"].mean() - 2) < 3 * draws["fb~1.g2.l2"].std()
