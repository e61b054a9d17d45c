import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import lavbridge as lb
from tests.support.chosen import fit_at, reseeded, truth
from tests.support.examples import HS, holzinger
from tests.support.r import r

FACTORS = ["visual", "textual", "speed"]
ITEMS = [f"y{j}" for j in range(1, 7)]
TWO_LEVELS = """
level: 1
  fw =~ y1 + y2 + y3
  fw ~ x1
level: 2
  fb =~ y1 + y2 + y3
  fb ~ w1
"""


def with_holes(frame, columns, share=0.15):
    rng = np.random.default_rng(0)
    return frame.assign(
        **{c: frame[c].mask(rng.random(len(frame)) < share) for c in sorted(columns)}
    )


def lav_predict(fit, names, arguments=""):
    """lavaan's regression scores, for the model's rows in their own order."""
    code = f"""
        found <- lavaan::lavPredict(object, assemble = TRUE{arguments})
        as.vector(t(as.data.frame(found)[, names, drop = FALSE]))"""
    return np.reshape(r(code, object=fit.to_r(), names=tuple(names)), (-1, len(names)))


def ordinal_frame(n_categories=(2, 2, 3, 4, 3, 2), n=60):
    rng = np.random.default_rng(0)
    columns = {f"y{j + 1}": 10 * rng.integers(k, size=n) for j, k in enumerate(n_categories)}
    return pd.DataFrame(columns | {"x": rng.normal(size=n), "c": rng.normal(size=n)})


def covered(draws, true):
    lower, upper = np.quantile(draws, [0.05, 0.95], axis=1, method="weibull")
    return np.mean((lower < true) & (true < upper))


@pytest.fixture(scope="module")
def fit():
    return lb.cfa(HS, holzinger(), seed=1, cores=1)


@pytest.fixture(scope="module")
def clustered():
    frame = lb.dataset("Demo.twolevel").query("cluster <= 30").sample(frac=1, random_state=1)
    return frame.assign(cluster="school " + frame["cluster"].astype(int).astype(str))


@pytest.mark.parametrize(
    ("syntax", "names", "holes"),
    [
        (HS, FACTORS, []),
        (HS + "\nx1 ~~ x4", FACTORS, ["x1", "x2", "x5", "x9"]),
        (HS + "\ng =~ visual + textual + speed\ng ~ ageyr + sex", [*FACTORS, "g"], []),
        ("f =~ x1 + x2 + x3\nsingle =~ x4\nsingle ~ f\nx5 ~ single", ["f", "single"], []),
    ],
)
def test_scores_equal_lavpredict_at_fixed_parameters(syntax, names, holes):
    fixed = fit_at(lb.Model(syntax, with_holes(holzinger(), holes)), repeats=2)
    np.testing.assert_allclose(fixed.scores()[names], lav_predict(fixed, names), atol=1e-8)


def test_sds_equal_lavaans_standard_errors():
    fixed = fit_at(lb.Model(HS, holzinger()), repeats=2)
    code = 'as.vector(attr(lavaan::lavPredict(object, se = "standard"), "se")[[1]])'
    ours = fixed.scores()[[f"{name}_sd" for name in FACTORS]]
    np.testing.assert_allclose(ours.iloc[0], r(code, object=fixed.to_r()), atol=1e-8)


def test_interleaved_groups_dropped_rows_and_own_index():
    frame = with_holes(holzinger(), ["x2"]).sample(frac=1, random_state=1)
    frame.index = [f"pupil {k}" for k in frame["id"]]
    options = {"group": "school", "group_equal": ["loadings", "intercepts"], "missing": "listwise"}
    fixed = fit_at(lb.Model(HS, frame, **options), {"textual~1.g2": 3.0}, repeats=2)
    scores = fixed.scores()
    assert scores.index.equals(frame.dropna(subset="x2").index)
    np.testing.assert_allclose(scores[FACTORS], lav_predict(fixed, FACTORS), atol=1e-8)
    pd.testing.assert_frame_equal(fixed.scores(frame).loc[scores.index], scores)


def test_two_levels_equal_lavpredict_on_shuffled_rows_with_text_labels(clustered):
    # lavPredict moves a within factor's mean to level 2. The next test has a mean that is not zero.
    clustered = clustered.assign(x1=clustered["x1"] - clustered["x1"].mean())
    fixed = fit_at(lb.Model(TWO_LEVELS, clustered, cluster="cluster"), repeats=2)
    within, between = fixed.scores(), fixed.scores(level=2)
    assert within.index.equals(clustered.index)
    assert between.index.tolist() == clustered["cluster"].unique().tolist()
    np.testing.assert_allclose(within[["fw"]], lav_predict(fixed, ["fw"]), atol=1e-7)
    np.testing.assert_allclose(
        between[["fb"]], lav_predict(fixed, ["fb"], ", level = 2"), atol=1e-7
    )
    in_order = clustered.sort_index()
    pd.testing.assert_frame_equal(fixed.scores(in_order), within.sort_index())
    pd.testing.assert_frame_equal(fixed.scores(in_order, 2).loc[between.index], between)


def test_two_levels_equal_the_joint_normal_of_a_whole_cluster(clustered):
    frame = with_holes(clustered, ITEMS[:3]).assign(x1=clustered["x1"] + 5)
    frame.loc[frame["cluster"] == "school 3", "y2"] = np.nan
    fixed = fit_at(lb.Model(TWO_LEVELS, frame, cluster="cluster"))
    at, rows = fixed.draws().iloc[0], frame.query("cluster == 'school 3'")
    n, items = len(rows), ITEMS[:3]
    within, between = (
        [1, at[f"{f}=~y2{end}"], at[f"{f}=~y3{end}"]] for f, end in [("fw", ""), ("fb", ".l2")]
    )
    loadings = np.column_stack([np.kron(np.eye(n), np.c_[within]), np.tile(between, n)])
    mean = np.append(at["fw~x1"] * rows["x1"], at["fb~w1.l2"] * rows["w1"].iloc[0])
    prior = np.diag([at["fw~~fw"]] * n + [at["fb~~fb.l2"]])
    cov = loadings @ prior @ loadings.T + np.kron(
        np.eye(n), np.diag([at[f"{y}~~{y}"] for y in items])
    )
    cov += np.kron(np.ones((n, n)), np.diag([at[f"{y}~~{y}.l2"] for y in items]))
    gaps = (rows[items] - [at[f"{y}~1.l2"] for y in items]).to_numpy().ravel() - loadings @ mean
    seen = ~np.isnan(gaps)
    weights = prior @ loadings[seen].T @ np.linalg.inv(cov[np.ix_(seen, seen)])
    expected = mean + weights @ gaps[seen], np.diag(prior - weights @ loadings[seen] @ prior) ** 0.5
    ours = np.vstack([fixed.scores().loc[rows.index], fixed.scores(level=2).loc["school 3"]])
    np.testing.assert_allclose(ours.T, expected)


def test_random_intercepts_are_the_shrunken_cluster_means(clustered):
    model = lb.Model("level: 1\ny1 ~~ y1\nlevel: 2\ny1 ~~ y1", clustered, cluster="cluster")
    fixed = fit_at(model, {"y1~~y1": 2.0, "y1~~y1.l2": 0.5, "y1~1.l2": 0.3})
    by_cluster = clustered.groupby("cluster", sort=False)["y1"]
    precision = by_cluster.size() / 2.0 + 1 / 0.5
    scores = fixed.scores(level=2)
    np.testing.assert_allclose(scores["y1"], (by_cluster.sum() / 2.0 + 0.3 / 0.5) / precision)
    np.testing.assert_allclose(scores["y1_sd"], precision**-0.5)
    with pytest.raises(lb.ModelError, match="level=2"):
        fixed.scores()


def test_a_cluster_label_that_recurs_in_another_group_is_another_cluster(clustered):
    frame = clustered.assign(half=np.where(np.arange(len(clustered)) % 2, "a", "b"))
    syntax = "\n".join(f"group: {label}{TWO_LEVELS}" for label in "ba")
    fixed = fit_at(lb.Model(syntax, frame, cluster="cluster", group="half"))
    scores = fixed.scores(level=2, intercepts=True)
    assert scores.index.names == ["half", "cluster"]
    assert list(scores)[::2] == ["fb", "y1", "y2", "y3"]
    alone = fixed.scores(frame.query("half == 'a' and cluster == 'school 4'"), 2, True)
    pd.testing.assert_frame_equal(alone, scores.loc[[("a", "school 4")]])


def test_ordinal_scores_match_quadrature():
    frame = with_holes(ordinal_frame(), ["y1", "y4"])
    frame.loc[0, ITEMS], frame.loc[1, ITEMS] = 0, frame[ITEMS].max()
    model = lb.Model(f"f =~ {' + '.join(ITEMS)}\nf ~ x", frame, ordered=ITEMS, std_lv=True)
    fixed = fit_at(model, {"f=~y1": 2.5, "f=~y2": -2.0})
    at, grid = fixed.draws().iloc[0], np.linspace(-7, 7, 701)
    weights = norm.pdf(grid - at["f~x"] * frame[["x"]].to_numpy())
    for item in ITEMS:
        cuts = np.array([-np.inf, *at.filter(like=f"{item}|"), np.inf])
        chances = np.diff(norm.cdf(cuts[:, None] - at[f"f=~{item}"] * grid), axis=0)
        seen = frame[item].notna().to_numpy()
        weights[seen] *= chances[frame[item][seen].astype(int) // 10]
    weights /= weights.sum(axis=1, keepdims=True)
    mean = weights @ grid
    sd, scores = np.sqrt(weights @ grid**2 - mean**2), fixed.scores()
    # 2,000 independent draws of y* would leave standard errors of about 0.015 SDs in both.
    assert np.abs((scores["f"] - mean) / sd).max() < 0.05
    assert np.abs(scores["f_sd"] / sd - 1).max() < 0.05


@pytest.mark.parametrize("ordered", [False, ITEMS])
def test_intervals_cover_true_scores(ordered):
    syntax = "f =~ y1 + y2 + y3\ng =~ y4 + y5 + y6 + c\ng ~ f + x\ny1 ~~ y4"
    fixed = fit_at(lb.Model(syntax, ordinal_frame(), ordered=ordered), repeats=199)
    responses, (true,) = truth(fixed, 2000, np.random.default_rng(1))
    draws = fixed.score_draws(with_holes(pd.DataFrame(responses), ["y2", "y5", "c"]))
    for name in "fg":
        assert covered(draws[name], true[name]) == pytest.approx(0.9, abs=4 * 0.3 / 2000**0.5)
        error = draws[name].mean(axis=1) - true[name]
        assert error.var() / draws[name].var(axis=1).mean() == pytest.approx(1, abs=0.13)


@pytest.mark.parametrize("ordered", [False, ["y1", "y2"]])
def test_two_level_intervals_cover_true_scores(clustered, ordered):
    frame = clustered.assign(**{name: 1 * (clustered[name] > 0) for name in ordered or ()})
    syntax = TWO_LEVELS.replace("fb ~ w1", "" if ordered else "w2 ~ fb + w1") + "y1 ~~ 0*y1"
    fixed = fit_at(lb.Model(syntax, frame, cluster="cluster", ordered=ordered), repeats=99)
    responses, true = truth(fixed, 2400, np.random.default_rng(1), cluster_size=4)
    new = with_holes(pd.DataFrame(responses), {"y1", "y3", "w2"} & {*responses}, 0.3)
    new["cluster"] = np.arange(2400) // 4
    for level, name in [(1, "fw"), (2, "fb")]:
        draws, actual = fixed.score_draws(new, level)[name], true[level - 1][name]
        assert covered(draws, actual) == pytest.approx(0.9, abs=4 * 0.3 / len(actual) ** 0.5)
    some = fixed.scores(new[:100], level=2)
    z = (draws[: len(some)].sub(some["fb"], axis=0)).div(some["fb_sd"], axis=0).to_numpy()
    assert (z**2).mean() == pytest.approx(1, abs=4 * (2 / z.size) ** 0.5)


def test_intervals_of_a_real_fit_cover_true_scores():
    rng = np.random.default_rng(1)
    true = rng.normal(size=2000)
    frame = pd.DataFrame(0.8 * true[:, None] + 0.6 * rng.normal(size=(2000, 4)), columns=ITEMS[:4])
    scores = lb.cfa("f =~ y1 + y2 + y3 + y4", frame, std_lv=True, seed=1, cores=1).scores()
    inside = (scores["f"] - true).abs() < norm.ppf(0.95) * scores["f_sd"]
    assert inside.mean() == pytest.approx(0.9, abs=4 * 0.3 / 2000**0.5)


@pytest.mark.parametrize("ordered", [False, ITEMS])
def test_each_score_draw_follows_its_own_parameter_draw(ordered):
    """Draws that alternate between two far-apart parameter values show any lag."""
    model = lb.Model(f"f =~ {' + '.join(ITEMS)}", ordinal_frame(), ordered=ordered, std_lv=True)
    settings = [{f"f=~{item}": sign * 2.0 for item in ITEMS} for sign in (1, -0.5)]
    draws = fit_at(model, *settings, repeats=200).score_draws()["f"].to_numpy()
    for turn, values in enumerate(settings):
        alone = fit_at(model, values).scores()
        z = (draws[:, turn::2] - alone[["f"]].to_numpy()) / alone[["f_sd"]].to_numpy()
        assert (z**2).mean() == pytest.approx(1, abs=4 * (2 / z.size) ** 0.5)


def test_draws_line_up_with_the_parameters_and_the_summaries(fit):
    draws, scores = fit.score_draws(), fit.scores()
    assert draws["visual"].columns.equals(fit.draws().index)
    assert draws.index.equals(scores.index)
    for name in FACTORS:
        error = (draws[name].mean(axis=1) - scores[name]) / scores[f"{name}_sd"]
        assert error.abs().max() < 5 / len(fit.draws()) ** 0.5
        assert (draws[name].std(axis=1) / scores[f"{name}_sd"]).mean() == pytest.approx(1, abs=0.01)
    assert np.corrcoef(draws["visual"].var(), fit.draws()["visual~~visual"])[0, 1] > 0.7
    assert fit.score_draws(n_draws=4)["speed"].columns.unique("chain").tolist() == [0, 1, 2, 3]


def test_a_row_does_not_depend_on_its_company_but_on_the_seed():
    frame = with_holes(ordinal_frame(n=200), ["y1", "c"], 0.6)
    fixed = fit_at(lb.Model("f =~ y1 + y2 + y3 + c", frame, ordered=ITEMS[:3]), repeats=5)
    row = frame.loc[[7], frame.columns[::-1]]
    for method in (lb.Fit.scores, lb.Fit.score_draws):
        pd.testing.assert_frame_equal(method(fixed, row), method(fixed).loc[[7]], rtol=1e-9)
        assert not method(reseeded(fixed, 2), row).equals(method(fixed, row))
    twins = fixed.score_draws(pd.concat([row, row]))
    assert (twins.iloc[0] != twins.iloc[1]).all()


def test_a_row_with_no_answers_gets_the_factors_distribution():
    fixed = fit_at(lb.Model(HS, holzinger()), {"visual~~visual": 4.0})
    scores = fixed.scores(pd.DataFrame(np.nan, ["new"], [f"x{j}" for j in range(1, 10)]))
    assert scores.loc["new", ["visual", "visual_sd"]].tolist() == pytest.approx([0, 2])


def test_units_do_not_matter():
    frame, syntax = holzinger(), "f =~ x1 + x2 + x3"
    values = {"f=~x2": 0.5, "x2~1": 6.0, "x2~~x2": 1.0}
    scaled = {"f=~x2": 0.5e-6, "x2~1": 6e-6 + 1, "x2~~x2": 1e-12}
    other = fit_at(lb.Model(syntax, frame.assign(x2=frame["x2"] * 1e-6 + 1)), scaled)
    pd.testing.assert_frame_equal(other.scores(), fit_at(lb.Model(syntax, frame), values).scores())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit, frame: fit.scores(frame.drop(columns="x2")), "'x2', which is not a column"),
        (lambda fit, frame: fit.scores(frame.assign(school="Elm")), "no group 'Elm'"),
        (lambda fit, frame: fit.scores(frame.assign(ageyr=np.nan)), "'ageyr', row 0"),
        (lambda fit, frame: fit.scores(frame.iloc[0]), r"df.loc\[\[label\]\]"),
        (lambda fit, frame: fit.scores(frame[:0]), "no rows"),
        (lambda fit, frame: fit.scores(level=2), "level cannot be 2"),
        (lambda fit, frame: fit.score_draws(n_draws=2), "only 1 draws"),
    ],
)
def test_refusals(call, message):
    frame = holzinger()
    fixed = fit_at(lb.Model("f =~ x1 + x2 + x3\nf ~ ageyr", frame, group="school"))
    with pytest.raises(lb.LavbridgeError, match=message):
        call(fixed, frame)


def test_new_rows_must_respect_the_levels(clustered):
    fixed = fit_at(lb.Model(TWO_LEVELS, clustered, cluster="cluster"))
    with pytest.raises(lb.DataError, match="'w1' is in the model at level 2 only"):
        fixed.scores(clustered.assign(w1=clustered["x1"]))


def test_a_fit_from_moments_scores_new_rows():
    frame = holzinger().filter(regex="^x")
    moments = {"sample_cov": frame.cov(), "sample_nobs": len(frame)}
    fixed = fit_at(lb.Model(HS, **moments, sample_mean=frame.mean()))
    pd.testing.assert_frame_equal(fixed.scores(frame), fit_at(lb.Model(HS, frame)).scores())
    with pytest.raises(lb.DataError, match="sample_mean"):
        fit_at(lb.Model(HS, **moments)).scores(frame)


def test_a_fit_saved_without_its_data_scores_new_rows(tmp_path):
    frame = ordinal_frame()
    fixed = fit_at(lb.Model("f =~ y1 + y2 + y3\nf ~ x", frame, ordered=True), repeats=4)
    fixed.save(tmp_path / "fit.nc", include_data=False)
    loaded = lb.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.score_draws(frame), fixed.score_draws())


def test_scores_are_on_the_delta_scale_when_the_table_is():
    theta, delta = (
        fit_at(lb.Model("f =~ y1 + y2 + y3", ordinal_frame(), ordered=True, parameterization=name))
        for name in ("theta", "delta")
    )
    ratio = np.sqrt(delta.draws()["f~~f"].item() / theta.draws()["f~~f"].item())
    assert ratio < 0.9
    np.testing.assert_allclose(delta.score_draws(), ratio * theta.score_draws(), atol=1e-8)


def test_slow_mixing_is_reported():
    model = lb.Model("f =~ y1 + y2 + y3\ny1 ~~ y2", ordinal_frame(), ordered=True, std_lv=True)
    stuck = fit_at(model, {"y1~~y2": -0.99999, "f=~y1": 1e-3, "f=~y2": 1e-3})
    with pytest.warns(lb.LavbridgeWarning, match="mix slowly"):
        stuck.score_draws()


def test_cluster_draws_follow_their_own_parameter_draw_with_ordinal_items(clustered):
    frame = clustered.assign(**{name: 1 * (clustered[name] > 0) for name in ITEMS[:3]})
    syntax = "level: 1\nfw =~ y1 + y2 + y3\nlevel: 2\nfb =~ y1 + y2 + y3"
    model, new = lb.Model(syntax, frame, cluster="cluster", ordered=True), frame[:100]
    settings = [{f"{name}|t1.l2": cut for name in ITEMS[:3]} for cut in (-0.5, 0.5)]
    draws = fit_at(model, *settings, repeats=100).score_draws(new, level=2).to_numpy()
    alone = fit_at(model, settings[1], repeats=100, seed=2).score_draws(new, level=2).to_numpy()
    gaps = (draws[:, 1::2] - alone) / alone.std(axis=1, keepdims=True)
    assert gaps.mean() == pytest.approx(0, abs=4 * (2 / gaps.size) ** 0.5)
