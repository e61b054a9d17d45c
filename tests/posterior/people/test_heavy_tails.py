"""A score has no SD where the answers leave it the tail of a t with 2 degrees of freedom."""

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from tests.support.chosen import fit_at
from tests.support.held import mixed_data


@pytest.mark.parametrize("df", [1, 2])
def test_only_unbounded_rows_lack_moments(df):
    data = mixed_data().drop(columns="g")
    model = lb.Model(
        "f =~ 1*y1 + 1*y2 + -1*y3 + 1*x",
        data,
        ordered=["y1", "y2", "y3"],
        latent_dist={"f": f"student_t({df})"},
    )
    fit, low, top = fit_at(model, repeats=8), data.min(), data.max()
    rows = pd.DataFrame(
        [
            [top.y1, top.y2, low.y3, np.nan],
            [low.y1, np.nan, top.y3, np.nan],
            [top.y1, top.y2, top.y3, np.nan],
            [top.y1, top.y2, low.y3, 0.0],
        ],
        columns=["y1", "y2", "y3", "x"],
    )
    for method, name in ((fit.scores, "f"), (fit.predict, "x")):
        with pytest.warns(lb.LavbridgeWarning, match=r"2 row\(s\) have NaN for an SD"):
            found = method(rows)
        assert found[f"{name}_sd"].isna().tolist() == [True, True, False, False]
        assert found[name].isna().tolist() == [df == 1, df == 1, False, False]
