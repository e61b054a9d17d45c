"""A tiny model of each family, with its likelihood written out. Arrays start with the point's axis."""

from functools import reduce

import numpy as np
import pandas as pd
from scipy import special, stats

from tests.support.exact import Tiny, above, beta, covariance, cut_below, gamma, normal
from tests.support.items import responses

THREE, FOUR = ["y1", "y2", "y3"], ["y1", "y2", "y3", "y4"]
STATED = {
    "nu": "normal(0,1)",
    "lambda": "normal(1,.3)",
    "beta": "normal(0,.5)",
    "theta": "gamma(6,4)",
    "psi": "gamma(12,12)[sd]",
    "rho": "beta(4,4)",
    "tau": "normal(-.2,.6)",
}
NU, LAMBDA, BETA, TAU = normal(0, 1), normal(1, 0.3), normal(0, 0.5), normal(-0.2, 0.6)
THETA, PSI, RHO = gamma(6, 4, power=-1), gamma(12, 12, power=2), beta(4, 4)


def _each(pattern, names, prior):
    return {pattern.format(name): prior for name in names}


def _stacked(rows, pattern, names, fixed=1.0):
    """An array (point, name), in which rows that are not free have the `fixed` value."""
    constant = np.full_like(next(iter(rows.values())), fixed)
    return np.column_stack([rows.get(pattern.format(name), constant) for name in names])


def _indicators(rng, scores, names):
    noise = 0.8 * rng.standard_normal((len(scores), len(names)))
    return pd.DataFrame(scores[:, None] + noise, columns=names)


def _factor_cov(rows, factor, names, level=""):
    loadings = _stacked(rows, f"{factor}=~{{}}{level}", names)
    variance = _stacked(rows, "{0}~~{0}" + level, [factor])
    residuals = _stacked(rows, "{0}~~{0}" + level, names)
    common = (variance * loadings)[:, :, None] * loadings[:, None]
    return common + residuals[:, None] * np.eye(len(names))


def _log_normal(residuals, cov):
    """The density (point, case) of each case's cells that are not NaN, for (point, case, cell)."""
    patterns, pattern = np.unique(~np.isnan(residuals[0]), axis=0, return_inverse=True)
    found = np.empty(residuals.shape[:2])
    for k, seen in enumerate(patterns):
        own, among = residuals[:, pattern == k][..., seen], cov[:, seen][..., seen]
        squares = (own @ np.linalg.inv(among) * own).sum(axis=2)
        found[:, pattern == k] = -(squares + np.linalg.slogdet(among)[1][:, None]) / 2
    return found


def _regressed_factor(rows, frame, cov):
    """The log-likelihood of four indicators of f ~ x."""
    slopes = _stacked(rows, "f=~{}", FOUR) * rows["f~x"][:, None]
    mean = _stacked(rows, "{}~1", FOUR)[:, None] + frame[["x"]].to_numpy() * slopes[:, None]
    return _log_normal(frame[FOUR].to_numpy() - mean, cov).sum(axis=1)


def continuous():
    """Missing cells, a tie, a covariate and a residual covariance."""
    rng = np.random.default_rng(1)
    x = rng.normal(0.5, 1, 25)
    frame = _indicators(rng, rng.normal(0.5 * x), FOUR).assign(x=x)
    frame.loc[:5, "y2"] = frame.loc[4:8, "y3"] = np.nan
    priors = _each("{}~1", FOUR, NU) | _each("{0}~~{0}", FOUR, THETA)
    priors |= {"f=~y2": LAMBDA, "f=~y3": LAMBDA, "f~x": BETA, "f~~f": PSI}
    priors["y1~~y2"] = covariance("y1", "y2", RHO)

    def log_likelihood(rows):
        rows = rows | {"f=~y4": rows["f=~y3"]}
        cov = _factor_cov(rows, "f", FOUR)
        cov[:, [0, 1], [1, 0]] += rows["y1~~y2"][:, None]
        return _regressed_factor(rows, frame, cov)

    syntax = "f =~ y1 + y2 + a*y3 + a*y4\n f ~ x\n y1 ~~ y2"
    return Tiny({"syntax": syntax, "data": frame, "priors": STATED}, priors, log_likelihood)


def default_priors():
    """The defaults of docs/priors.md, for a factor with a residual SD of 1 that points the way of y1."""
    rng = np.random.default_rng(2)
    x = rng.normal(1, 2, 30)
    frame = (_indicators(rng, rng.normal(0.3 * x), FOUR) * [1, 5, -0.2, 2] + 3).assign(x=x)
    mean, unit, signs = frame.mean(), frame.std(ddof=0), np.sign(frame.corr()["y1"])

    def slope(z, _):
        return z / unit["x"], stats.cauchy.logpdf(z)

    def total_sd(rows):
        return np.hypot(1, rows["f~x"] * unit["x"])

    def loading(name, side):
        """z is linear in the standardized loading. The last brings in the t of all four."""

        def prior(z, rows):
            value = (side + 0.2 * z) * unit[name] / total_sd(rows)
            if name != FOUR[-1]:
                return value, np.where((value > 0) | (name != "y1"), 0.0, -np.inf)
            loadings = _stacked(rows | {f"f=~{name}": value}, "f=~{}", FOUR)
            standard = loadings * total_sd(rows)[:, None] / unit[FOUR].to_numpy()
            return value, stats.multivariate_t(np.zeros(4), 1.4**2, df=3).logpdf(standard)

        return prior

    def intercept(name):
        def prior(z, rows):
            implied = mean[name] + 0.2 * z * unit[name]
            value = implied - rows[f"f=~{name}"] * rows["f~x"] * mean["x"]
            return value, stats.norm.logpdf(implied, mean[name], 10 * unit[name])

        return prior

    def residual(name):
        def prior(z, _):
            sd = (0.6 + 0.2 * z) * unit[name]
            return sd**2, stats.expon.logpdf(sd, scale=unit[name] / 0.5)

        return prior

    def identified(rows):
        sd = np.sqrt(rows.get("f~~f", 1.0)) * np.sign(rows.get("f=~y1", 1.0))
        loadings = {f"f=~{name}": rows.get(f"f=~{name}", 1.0) * sd for name in FOUR}
        return rows | loadings | {"f~x": rows["f~x"] / sd, "f~~f": np.ones_like(sd)}

    priors = {"f~x": slope} | {f"f=~{name}": loading(name, signs[name]) for name in FOUR}
    for name in FOUR:
        priors[f"{name}~1"] = intercept(name)
        priors[f"{name}~~{name}"] = residual(name)
    return Tiny(
        {"syntax": "f =~ y1 + y2 + y3 + y4\n f ~ x", "data": frame},
        priors,
        lambda rows: _regressed_factor(rows, frame, _factor_cov(rows, "f", FOUR)),
        identified,
        n_points=2**17,  # as residual variances reach down to zero
    )


TWO_LEVELS = "level: 1\n w =~ y1 + y2 + y3\nlevel: 2\n b =~ y1 + y2 + y3\n"
TWO_FACTORS = _each("w=~{}", THREE[1:], LAMBDA) | _each("b=~{}.l2", THREE[1:], LAMBDA)
TWO_FACTORS |= {"w~~w": PSI, "b~~b.l2": PSI}


def _clusters():
    rng, school = np.random.default_rng(3), np.repeat(np.arange(12), [1, 2, 4] * 4)
    frame = _indicators(rng, rng.normal(rng.standard_normal(12)[school]), THREE)
    frame += 0.7 * rng.standard_normal((12, 3))[school]
    frame.loc[:3, "y2"] = np.nan
    return frame.assign(school=school)


def two_levels():
    """A cluster is one long normal vector."""
    frame = _clusters()
    by_seat = frame.assign(seat=frame.groupby("school").cumcount())
    wide = by_seat.pivot(index="school", columns="seat").sort_index(axis=1, level="seat").to_numpy()
    priors = TWO_FACTORS | _each("{}~1.l2", THREE, NU)
    priors |= _each("{0}~~{0}", THREE, THETA) | _each("{0}~~{0}.l2", THREE, THETA)

    def log_likelihood(rows):
        cov = np.kron(np.eye(4), _factor_cov(rows, "w", THREE))
        cov += np.tile(_factor_cov(rows, "b", THREE, ".l2"), (4, 4))
        mean = np.tile(_stacked(rows, "{}~1.l2", THREE), 4)
        return _log_normal(wide - mean[:, None], cov).sum(axis=1)

    arguments = {"syntax": TWO_LEVELS, "data": frame, "cluster": "school", "priors": STATED}
    return Tiny(arguments, priors, log_likelihood)


def _hermite(n):
    points, weights = special.roots_hermitenorm(n)
    return points, weights / weights.sum()


def _chances(link, predictor, thresholds):
    """An array (category, ...), with a last category of ones for a missing answer."""
    gaps, one = np.array([(predictor.T - cut).T for cut in thresholds]), np.ones_like(predictor)
    if link == "gpcm":
        return np.array([*special.softmax([0 * one, *gaps.cumsum(axis=0)], axis=0), one])
    at_least = special.ndtr(gaps) if link == "probit" else special.expit(gaps)
    return np.array([*-np.diff([one, *at_least, 0 * one], axis=0), one])


def _codes(frame):
    return frame.fillna(-1).to_numpy(int)


def _thresholds(frame, link="probit"):
    priors = {}
    for name, answers in frame.items():
        for k in range(1, answers.nunique()):
            is_gap = k > 1 and link != "gpcm"
            priors[f"{name}|t{k}"] = above(f"{name}|t{k - 1}", TAU) if is_gap else TAU
    return priors


def _given_scores(rows, scores, patterns, link="probit"):
    """The chances (pattern, point, ...) of answers to y1, y2 and so on, given f (point, ...)."""
    chances = []
    for name, codes in zip(THREE, patterns.T, strict=False):
        cuts = [rows[key] for key in sorted(rows) if key.startswith(f"{name}|")]
        chances.append(_chances(link, (scores.T * rows.get(f"f=~{name}", 1.0)).T, cuts)[codes])
    return reduce(np.multiply, chances)


def _log(chances):
    """Far points of the proposal can underflow."""
    return np.log(np.maximum(chances, 1e-300))


def items(link, thresholds):
    """Three items of one factor, with missing answers."""
    rng = np.random.default_rng(4)
    frame = responses(rng, rng.standard_normal((50, 1)), np.ones((3, 1)), thresholds).astype(float)
    frame.loc[:5, "y2"] = np.nan
    patterns, counts = np.unique(_codes(frame), axis=0, return_counts=True)
    points, weights = _hermite(25)

    def log_likelihood(rows):
        scores = np.sqrt(rows["f~~f"])[:, None] * points
        return counts @ _log(_given_scores(rows, scores, patterns, link) @ weights)

    priors = {"f=~y2": LAMBDA, "f=~y3": LAMBDA, "f~~f": PSI} | _thresholds(frame, link)
    arguments = {"syntax": "f =~ y1 + y2 + y3", "data": frame, "ordered": True, "link": link}
    return Tiny(arguments | {"priors": STATED}, priors, log_likelihood)


def two_level_items():
    """Only y3 has a residual between clusters, which leaves three nested integrals."""
    frame = _clusters()
    frame[THREE] = (frame[THREE] > 0).astype(float).where(frame.notna())
    patterns, pattern = np.unique(_codes(frame[THREE]), axis=0, return_inverse=True)
    counts = pd.crosstab(frame["school"], pattern).to_numpy(float)
    (b, b_weights), (e, e_weights), (w, w_weights) = _hermite(15), _hermite(6), _hermite(11)

    def log_likelihood(rows):
        between = _stacked(rows, "b=~{}.l2", THREE).T * np.sqrt(rows["b~~b.l2"])
        within = _stacked(rows, "w=~{}", THREE).T * np.sqrt(rows["w~~w"])
        cuts = _stacked(rows, "{}|t1.l2", THREE).T
        # Axes: item, point, b, w.
        gaps = (between[..., None] * b - cuts[..., None])[..., None] + within[..., None, None] * w
        first, second = (_chances("probit", gaps[j], [0.0])[patterns[:, j]] for j in (0, 1))
        both = np.moveaxis(first * second * w_weights, 0, -1)
        residuals = np.sqrt(rows["y3~~y3.l2"])[:, None, None, None] * e[:, None]
        with_one = special.ndtr(gaps[2][:, :, None] + residuals) @ both
        by_row = np.where(patterns[:, 2], with_one, both.sum(axis=2, keepdims=True) - with_one)
        return _log(b_weights @ (e_weights @ np.exp(_log(by_row) @ counts.T))).sum(axis=1)

    priors = TWO_FACTORS | {"y3~~y3.l2": THETA} | _each("{}|t1.l2", THREE, TAU)
    arguments = {"syntax": TWO_LEVELS + " y1 ~~ 0*y1\n y2 ~~ 0*y2", "data": frame, "ordered": THREE}
    return Tiny(
        arguments | {"cluster": "school", "priors": STATED}, priors, log_likelihood, n_points=2**13
    )


def heavy_tails():
    """Items of f = e / sqrt(w), where e correlates with a normal factor h of continuous c and d."""
    rng = np.random.default_rng(5)
    e, h = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 30).T
    f = e / np.sqrt(rng.chisquare(4, 30) / 4)
    answers = responses(rng, f[:, None], np.ones((2, 1)), [[0.0], [-1, 0.5]])
    continuous = _indicators(rng, h, ["c", "d"])
    patterns, pattern = np.unique(_codes(answers), axis=0, return_inverse=True)
    (points, weights), (z, w_weights) = _hermite(25), _hermite(7)
    w = stats.chi2.ppf(special.ndtr(z), 4) / 4

    def log_likelihood(rows):
        """The density of c and d, times the answers' chance under the normal that they leave for e."""
        residuals = continuous.to_numpy() - _stacked(rows, "{}~1", "cd")[:, None]
        cov, with_e = _factor_cov(rows, "h", "cd"), _stacked(rows, "h=~{}", "cd")
        with_e *= (rows["f~~h"] / np.sqrt(rows["f~~f"]))[:, None]
        slopes = np.linalg.solve(cov, with_e[..., None])
        sd = np.sqrt(1 - with_e[:, None] @ slopes)
        ratio = np.exp((points**2 - ((points - residuals @ slopes) / sd) ** 2) / 2) / sd
        scores = np.sqrt(rows["f~~f"])[:, None, None] * points[:, None] / np.sqrt(w)
        given_e = (_given_scores(rows, scores, patterns) @ w_weights)[pattern].swapaxes(0, 1)
        return (_log_normal(residuals, cov) + _log(given_e * ratio @ weights)).sum(axis=1)

    priors = {"f=~y2": LAMBDA, "h=~d": LAMBDA, "f~~f": PSI, "h~~h": PSI} | _thresholds(answers)
    priors |= _each("{}~1", "cd", NU) | _each("{0}~~{0}", "cd", THETA)
    priors["f~~h"] = covariance("f", "h", RHO)
    arguments = {"syntax": "f =~ y1 + y2\n h =~ c + d", "data": answers.join(continuous)}
    arguments |= {"ordered": ["y1", "y2"], "latent_dist": {"f": "student_t(4)"}, "priors": STATED}
    return Tiny(arguments, priors, log_likelihood)


def mixture():
    """Two latent profiles that overlap, with a class covariate. Class 2 has the higher mean of y1."""
    rng, names = np.random.default_rng(6), ["y1", "y2"]
    x = rng.standard_normal(40)
    frame = _indicators(rng, 2.4 * (rng.logistic(size=40) < x) - 1.2, names).assign(x=x - x.mean())
    frame.loc[:7, "y2"] = np.nan

    def log_likelihood(rows):
        odds = rows["class~1.g2"][:, None] + rows["class~x.g2"][:, None] * frame["x"].to_numpy()
        cov, terms = _stacked(rows, "{0}~~{0}", names)[:, None] * np.eye(2), []
        for suffix, sign in (("", -1), (".g2", 1)):
            residuals = frame[names].to_numpy() - _stacked(rows, "{}~1" + suffix, names)[:, None]
            terms.append(special.log_expit(sign * odds) + _log_normal(residuals, cov))
        return np.logaddexp(*terms).sum(axis=1)

    def identified(rows):
        swap, found = rows["y1~1"] > rows["y1~1.g2"], dict(rows)
        for name in names:
            pair = np.array([rows[f"{name}~1"], rows[f"{name}~1.g2"]])
            found[f"{name}~1"], found[f"{name}~1.g2"] = np.where(swap, pair[::-1], pair)
        odds = ("class~1.g2", "class~x.g2")
        return found | {name: np.where(swap, -rows[name], rows[name]) for name in odds}

    priors = _each("{}~1", names, NU) | _each("{0}~~{0}", names, THETA) | {"y2~1.g2": NU}
    priors["y1~1.g2"] = cut_below(lambda rows: rows["y1~1"], stats.norm().logpdf)
    priors |= _each("class~{}.g2", "1x", normal(0, 1.5))
    stated = (
        STATED | {"psi": STATED["theta"]} | _each("class_{}", ["odds", "slopes"], "normal(0,1.5)")
    )
    arguments = {
        "syntax": "y1 ~ 1\n y2 ~ 1",
        "data": frame,
        "classes": 2,
        "class_covariates": ["x"],
    }
    return Tiny(arguments | {"priors": stated}, priors, log_likelihood, identified)


NEEDS = {"y1": "a", "y2": "b", "y3": "a", "y4": "b", "y5": "ab"}
MASTERY = {"a": np.array([0, 1, 0, 1]), "b": np.array([0, 0, 1, 1])}  # in each profile
MASTERY["a:b"] = MASTERY["a"] * MASTERY["b"]


def _dina():
    def right(rows, item):
        guess, slip = rows[f"{item}|guess"][:, None], rows[f"{item}|slip"][:, None]
        return np.where(MASTERY[":".join(NEEDS[item])], 1 - slip, guess)

    def monotone(item):
        def prior(z, rows):
            slip, density = beta(3, 12)(z, rows)
            return slip, np.where(slip + rows[f"{item}|guess"] < 1, density, -np.inf)

        return prior

    priors = _each("{}|guess", NEEDS, beta(3, 12)) | {f"{y}|slip": monotone(y) for y in NEEDS}
    return {"guess": "beta(3,12)", "slip": "beta(3,12)"}, priors, right


def _lcdm():
    def right(rows, item):
        effects = _stacked(rows, item + "~{}", MASTERY, fixed=0.0)
        return special.expit(rows[f"{item}~1"][:, None] + effects @ list(MASTERY.values()))

    priors, main = _each("{}~1", NEEDS, normal(-1.5, 0.6)), stats.norm(2, 1).logpdf
    priors |= {f"{y}~{k}": cut_below(lambda _: 0.0, main) for y in NEEDS for k in NEEDS[y]}
    priors["y5~a:b"] = cut_below(
        lambda rows: -np.minimum(rows["y5~a"], rows["y5~b"]), stats.norm().logpdf
    )
    stated = {"intercept": "normal(-1.5,.6)", "main": "normal(2,1)", "interaction": "normal(0,1)"}
    return stated, priors, right


def diagnosis(rule):
    """Five items of two attributes, with missing answers."""
    rng = np.random.default_rng(7)
    q = pd.DataFrame({k: {y: int(k in needs) for y, needs in NEEDS.items()} for k in "ab"})
    able = np.transpose([MASTERY[":".join(needs)] for needs in NEEDS.values()])
    frame = pd.DataFrame(
        able[rng.integers(4, size=60)] ^ (rng.random((60, 5)) < 0.15), None, q.index
    )
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    stated, priors, right = {"dina": _dina, "lcdm": _lcdm}[rule]()
    a, b, y = MASTERY["a"] - 0.5, MASTERY["b"] - 0.5, frame.to_numpy()

    def log_likelihood(rows):
        shares = special.softmax(_stacked(rows, "{}", ["a~1", "b~1", "a~~b"]) @ [a, b, a * b], 1)
        chances = np.stack([right(rows, item) for item in NEEDS], axis=1)
        given = np.exp((y == 1) @ _log(chances) + (y == 0) @ _log(1 - chances))
        return _log(given @ shares[..., None]).sum(axis=(1, 2))

    stated |= {"attribute": "normal(0,1)", "association": "normal(0,1)"}
    priors |= dict.fromkeys(["a~1", "b~1", "a~~b"], normal(0, 1))
    return Tiny(
        {"data": frame, "q": q, "rule": rule, "priors": stated},
        priors,
        log_likelihood,
        n_points=2**16,
    )
