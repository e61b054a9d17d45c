"""Saved files and reports of the families beyond lavaan's, and of data too large for memory."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge.posterior.files import saved
from lavbridge.r_front import estimates
from tests.support.fronts import CASES, FACTOR, SAMPLING, imputed, in_python
from tests.support.saved import assert_same, small_fit


def round_trip(fit, folder, include_data=True):
    fit.save(folder / "fit.nc", include_data)
    return lb.load(folder / "fit.nc")


@pytest.mark.parametrize("name", CASES)
def test_everything_comes_back(name, tmp_path):
    fit = in_python(name)
    loaded = round_trip(fit, tmp_path)
    assert_same(fit._posterior.sample, loaded._posterior.sample)
    for ours, theirs in zip(fit._posterior.parts, loaded._posterior.parts, strict=True):
        assert_same(ours.sample, theirs.sample)
        for part in ("layout", "data", "by_class", "priors"):
            assert_same(getattr(ours.spec, part), getattr(theirs.spec, part), part)
    assert loaded.summary() == fit.summary()
    pd.testing.assert_frame_equal(loaded.simulate(1)[0], fit.simulate(1)[0])


@pytest.mark.parametrize("name", CASES)
def test_without_the_data_the_estimates_come_back(name, tmp_path):
    fit = in_python(name)
    loaded = round_trip(fit, tmp_path, include_data=False)
    pd.testing.assert_frame_equal(loaded.parameters(), fit.parameters())
    assert f"{fit.draws().iloc[:, 0].mean():.3f}" in loaded.summary()
    assert estimates.about(loaded)["n_cases"] == 120  # what R asks of every fit
    with pytest.raises(lb.DataError):
        loaded.classes() if name == "classes" else loaded.scores()


def test_imputations_that_would_give_a_row_away_are_refused(tmp_path):
    """Two sets of cross-products that differ through one cell differ by a multiple of its row."""
    first, second = (frame[["y1", "y2", "y3"]] for frame in imputed())
    second.loc[7] = first.loc[7]
    np.testing.assert_allclose(
        (second.T @ second - first.T @ first)["y1"][1:] / 2.5, first.loc[3][1:]
    )
    with pytest.warns(lb.ConvergenceWarning):
        fit = lb.sem(FACTOR, [first, second], **SAMPLING)
    with pytest.raises(lb.DataError, match="'y1' differ in only one row"):
        fit.save(tmp_path / "fit.nc", include_data=False)


def test_moments_with_holes_stand_in_for_rows_that_were_never_in_memory(tmp_path):
    posterior = small_fit("groups")._posterior
    spec = replace(posterior.spec, data=replace(posterior.spec.data, cases=None))
    fit = lb.Fit(replace(posterior, spec=spec))
    assert_same(round_trip(fit, tmp_path)._posterior.spec.data, spec.data)
    for include_data in (True, False):
        arrays = saved.pack(fit._posterior, include_data)[1]
        assert ("moments_root" in arrays) == include_data


SHOWN = {
    "logit": ["logit link", "Thresholds"],
    "gpcm": ["gpcm link", "Loadings"],
    "tails": ["f: student_t(4)", "Loadings"],
    "classes": ["latent classes", "class ~ x", "ntropy"],
    "imputed": ["Number of imputations", "Loadings"],
    "cdm": ["add -&gt; carry", "prevalence.add", "beta(2,8)"],
}


@pytest.mark.parametrize("name", CASES)
def test_the_report_has_the_familys_own_parts(name, tmp_path):
    in_python(name).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert [text for text in SHOWN[name] if text not in page] == []
    assert "Real and simulated data" in page and "WLSMV" not in page
    assert not re.search(r">Moment</th>\s*<th[^>]*>Class<", page)
