from itertools import combinations
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lavbridge as lb
from lavbridge.posterior.plots.scores import regression_draws
from tests.support.chosen import fit_at
from tests.support.examples import HS, bfi, holzinger


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def fit():
    syntax = "visual =~ x1 + a*x2 + b*x3\nvisual ~ ageyr\nproduct := a*b"
    return lb.sem(syntax, holzinger(), priors={"lambda": "normal(1,.5)"}, seed=1, cores=1)


@pytest.fixture(scope="module")
def long_test():
    factors = [f"f{k} =~ " + " + ".join(f"{k}{j}" for j in range(1, 6)) for k in "ACENO"]
    return fit_at(lb.Model("\n".join(factors), bfi()[:300], ordered=True), repeats=2)


@pytest.fixture(scope="module")
def two_levels():
    syntax = "level: 1\nfw =~ y1 + y2 + y3\nlevel: 2\nfb =~ y1 + y2 + y3\nfb ~ w1"
    return fit_at(lb.Model(syntax, lb.dataset("Demo.twolevel")[:200], cluster="cluster"))


def intervals(figure, series=0):
    """What a plot of intervals shows, by the names on its axes."""
    found = {}
    for axes in figure.axes:
        means, segments = axes.lines[series].get_xdata(), axes.collections[series].get_segments()
        for label, mean, segment in zip(axes.get_yticklabels(), means, segments, strict=True):
            if not np.isnan(mean):
                found[label.get_text()] = [mean, *segment[:, 0]]
    return pd.DataFrame(found, ["mean", "lower", "upper"]).T


def svg_texts(text):
    return [node.text.strip() for node in ElementTree.fromstring(text).iterfind(".//{*}text")]


@pytest.mark.parametrize("standardized", [False, True])
def test_forest_shows_the_draws_intervals(fit, standardized):
    draws, shown = fit.draws(standardized), intervals(fit.plot_forest(None, standardized, 0.8))
    assert set(shown.index) == set(draws)
    expected = [draws.mean(), draws.quantile(0.1), draws.quantile(0.9)]
    np.testing.assert_allclose(shown.loc[draws.columns].T, expected)


def test_parameters_are_picked_by_name_label_or_operator(fit):
    shown = intervals(fit.plot_forest(["b", "~", "x1 ~~ x1", ":="]))
    assert shown.index.tolist() == ["visual=~x3", "visual~ageyr", "x1~~x1", "product"]


def test_compare_matches_parameters_by_name(fit):
    other = fit_at(lb.Model("visual =~ x1 + x4 + x3", holzinger()), {"visual=~x3": 2.0})
    figure = lb.plot_compare({"first": fit, "_in $ or $": other}, "=~")
    assert intervals(figure, 0).index.tolist() == ["visual=~x2", "visual=~x3"]
    assert intervals(figure, 1).loc["visual=~x3", "mean"] == 2.0
    assert [text.get_text() for text in figure.legends[0].texts] == ["first", "_in $ or $"]
    figure.canvas.draw()


def test_lavaans_intervals_are_its_estimates_and_standard_errors(fit):
    shown, table = intervals(fit.plot_lavaan(), 1).loc[fit.draws().columns], fit.compare_lavaan()
    np.testing.assert_allclose(shown["mean"], table["lavaan_est"])
    np.testing.assert_allclose(shown.eval("upper - mean"), 1.959964 * table["lavaan_se"], 1e-6)


def test_trace_has_each_chain(fit):
    lines = fit.plot_trace("a").axes[1].lines
    np.testing.assert_allclose(
        [line.get_ydata() for line in lines], fit.draws()["visual=~x2"].unstack()
    )


def test_the_prior_curve_is_the_stated_prior(fit):
    x, height = fit.plot_prior_posterior("a").axes[0].lines[0].get_data()
    np.testing.assert_allclose(height, stats.norm.pdf(x, 1, 0.5), atol=0.08)


def test_ppmc_plots_show_the_checks_numbers(fit, long_test):
    table, axes = fit.ppmc("item_means", 20), fit.plot_ppmc("item_means", 20).axes[1]
    assert axes.get_title() == f"x2: ppp = {table.loc['x2', 'ppp']:.2f}"
    assert axes.lines[0].get_xdata()[0] == table.loc["x2", "observed"]
    table, shown = long_test.ppmc(n_sets=20), intervals(long_test.plot_ppmc(n_sets=20))
    np.testing.assert_allclose(shown, table.loc[shown.index, ["replicated", "lower", "upper"]])
    assert (table["observed"] - table["replicated"]).abs().idxmax() in shown.index
    figure = fit.plot_ppmc(lambda data, params: params["x1~1"] - data["x1"].mean(), 20)
    assert len(figure.axes[0].collections[0].get_offsets()) == 20


def test_item_curves_are_the_probit_models():
    frame = bfi()[:300].assign(A2=lambda d: d["A2"].fillna(1) > 4)
    model = lb.Model("f =~ A2 + A3 + age", frame, ordered=["A2", "A3"], std_lv=True, group="gender")
    fixed = fit_at(model, {"f=~A2.g2": 2.0, "A2|t1.g2": 0.5})
    at, panels = fixed.draws().iloc[0].filter(like=".g2"), fixed.plot_items(group=2).axes
    x, chance = panels[0].lines[0].get_data()
    np.testing.assert_allclose(chance, stats.norm.cdf(2 * x - 0.5))
    lowest = stats.norm.cdf(at["A3|t1.g2"] - at["f=~A3.g2"] * x)
    np.testing.assert_allclose(panels[1].lines[0].get_ydata(), lowest)
    np.testing.assert_allclose(sum(line.get_ydata() for line in panels[1].lines), 1)
    np.testing.assert_allclose(panels[2].lines[0].get_ydata(), at["age~1.g2"] + at["f=~age.g2"] * x)
    panels = fixed.plot_items(kind="information", group=2).axes
    *items, total = (axes.lines[0].get_ydata() for axes in panels)
    z = stats.norm(2 * x - 0.5)
    np.testing.assert_allclose(items[0], 4 * z.pdf(0) ** 2 / (z.cdf(0) * z.sf(0)))
    np.testing.assert_allclose(items[2], at["f=~age.g2"] ** 2 / at["age~~age.g2"])
    np.testing.assert_allclose(total, sum(items))


def test_information_of_dependent_items_is_not_added_up():
    fixed = fit_at(lb.Model("f =~ x1 + x2 + x3 + x4\nx1 ~~ x2", holzinger()))
    titles = [axes.get_title() for axes in fixed.plot_items(kind="information").axes]
    assert titles == ["x1", "x2", "x3", "x4"]


@pytest.mark.parametrize(("level", "name", "labels"), [(1, "fw", [150, 3]), (2, "fb", [9, 2])])
def test_densities_belong_to_the_chosen_people(two_levels, level, name, labels):
    figure, scores = (
        two_levels.plot_scores(people=labels, level=level),
        two_levels.scores(None, level),
    )
    for line, label in zip(figure.axes[0].lines, labels, strict=True):
        mean, sd = scores.loc[label, [name, f"{name}_sd"]]
        center = np.average(line.get_xdata(), weights=line.get_ydata())
        assert center == pytest.approx(mean, abs=4 * sd / 2000**0.5)


def test_scores_against_a_covariate_split_by_another(fit):
    frame = holzinger()
    axes = fit.plot_scores(x="ageyr", by="school", data=frame).axes[0]
    pasteur = frame.join(fit.scores()).query("school == 'Pasteur'")
    np.testing.assert_allclose(axes.collections[1].get_offsets(), pasteur[["ageyr", "visual"]])
    ranked = fit.plot_scores().axes[0].lines[0].get_ydata()
    assert ranked[[0, -1]].tolist() == fit.scores()["visual"].agg(["min", "max"]).tolist()


def test_lines_through_known_scores_have_the_regressions_uncertainty():
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(2, 200))
    lines, ols = (
        regression_draws(x, np.tile(y, (4000, 1)), np.arange(2), rng),
        stats.linregress(x, y),
    )
    slopes = lines[1] - lines[0]
    assert slopes.mean() == pytest.approx(ols.slope, abs=4 * ols.stderr / 4000**0.5)
    assert [slopes.std(), lines[0].std()] == pytest.approx([ols.stderr, ols.intercept_stderr], 0.05)


def test_the_diagram_has_each_path_and_keeps_labels_as_text():
    frame = holzinger().replace({"school": {"Grant-White": "<b>A & B</b>"}})
    values = {
        "visual=~x2.g2": -7.5,
        "visual~~speed.g2": 0.123,
        "x1~~x4.g2": 0.05,
        "x9~~x9.g2": 42.0,
    }
    fixed = fit_at(lb.Model(HS + "\nx1 ~~ x4", frame, group="school"), values)
    texts = svg_texts(fixed.paths_svg(standardized=False, group="<b>A & B</b>"))
    assert {"Group <b>A & B</b>", "\N{MINUS SIGN}7.50", "0.12", "0.05", "42.00"} <= set(texts)
    assert len(texts) == 1 + 2 * 12 + 9 + 4
    assert fixed.plot_paths().axes[0].images[0].get_array().std() > 0


def test_the_diagram_shows_both_levels(two_levels):
    texts = svg_texts(two_levels.paths_svg())
    assert texts.count("y1") == 2
    assert {"Within clusters", "Between clusters", "fw", "fb", "w1"} <= set(texts)


def test_without_graphviz_the_error_says_what_to_install(fit, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(lb.SetupError, match="Graphviz"):
        fit.plot_paths()


def test_no_labels_overlap_with_25_items(long_test):
    figure = long_test.plot_forest()
    figure.draw_without_rendering()
    texts = [text for axes in figure.axes for text in axes.get_yticklabels()]
    boxes = [text.get_window_extent(figure.canvas.get_renderer()).frozen() for text in texts]
    assert len(boxes) == long_test.draws().shape[1]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.p0) for box in boxes)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.plot_forest("visual=~x1"), "No free parameter"),
        (lambda fit: fit.plot_trace([]), "empty"),
        (lambda fit: fit.plot_items("x4"), "not one of the indicators"),
        (lambda fit: fit.plot_items(kind="curves"), "kind must be"),
        (lambda fit: fit.plot_paths(group="Pasteur"), "no groups"),
        (lambda fit: fit.plot_scores("vizual"), "Did you mean 'visual'"),
        (lambda fit: fit.plot_scores(people=["Ann"]), "occurs 0 times"),
        (lambda fit: fit.plot_scores(x="grade"), "data="),
        (lambda fit: fit.plot_scores(by="ageyr"), "either people, or x"),
        (lambda fit: lb.plot_compare([fit]), "named fits"),
    ],
)
def test_refusals(fit, call, message):
    with pytest.raises(lb.LavbridgeError, match=message):
        call(fit)
