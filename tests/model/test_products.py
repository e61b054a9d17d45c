import numpy as np
import pytest

import lavbridge as lb

MODERATED = "x1 ~ x2 + x3 + x2:x3"


@pytest.mark.parametrize(
    ("more", "options", "cause"),
    [
        ("\nx2 ~ x4", {}, "gives x2 a distribution"),
        ("\nf =~ x3 + x4 + x5", {}, "gives x3 a distribution"),
        ("", {"fixed_x": False}, "gives x2 a distribution"),
    ],
)
def test_a_product_of_a_modelled_variable_is_refused(hs, more, options, cause):
    with pytest.raises(lb.ModelError, match=f"product x2:x3 .*{cause}"):
        lb.Model(MODERATED + more, hs, **options)


def test_a_product_of_a_variable_with_two_latent_parts_is_refused():
    syntax = "level: 1\ny1 ~ x1 + x2 + x1:x2\nlevel: 2\ny1 ~ x1"
    with pytest.raises(lb.ModelError, match="x1 has a latent part at each level"):
        lb.Model(syntax, lb.dataset("Demo.twolevel"), cluster="cluster")


def test_an_incomplete_product_is_refused_unless_its_rows_are_dropped(hs):
    model = lb.Model(MODERATED, hs)
    hs.loc[hs.index[0], "x3"] = np.nan
    for build in (lambda: lb.Model(MODERATED, hs), lambda: model.with_data(hs)):
        with pytest.raises(lb.DataError, match="product x2:x3 has missing cells"):
            build()
    assert lb.Model(MODERATED, hs, missing="listwise").spec.data.n_dropped == 1


def test_another_covariate_may_be_incomplete(hs):
    hs.loc[hs.index[0], "x4"] = np.nan
    assert lb.Model(MODERATED + " + x4", hs).spec.data.n_dropped == 0
