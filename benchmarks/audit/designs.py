"""The audit's designs. To add one, yield it below. A truth is never changed to get a pass."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import ndtri

from .design import Design
from .population import Population, Shape

LOADINGS = (0.7, 0.6, 0.5, 0.8, 0.6)
CUTS = {"binary": (0.3,), "rare-binary": (1.3,), "ordinal": (-1.2, -0.4, 0.4, 1.2)}
STD_LV = {"std_lv": True}
SCALAR = {"group_equal": ["loadings", "intercepts"]}


def designs() -> list[Design]:
    subjects = (sizes, markers, items, structures, groups, levels, mediation, growth, predictors)
    return [design for subject in subjects for design in subject()]


def indicators(p: int, values: Sequence[float] = LOADINGS, stem: str = "y") -> dict[str, float]:
    return {f"{stem}{j + 1}": values[j % len(values)] for j in range(p)}


def one_factor(p: int, marker: float = LOADINGS[0]) -> Population:
    return Population({"f": indicators(p) | {"y1": marker}})


def factors(m: int, p: int) -> dict[str, dict[str, float]]:
    return {f"f{stem}": indicators(p, stem=stem) for stem in "abcdef"[:m]}


def correlated(m: int, p: int, correlation: float) -> Population:
    loadings = factors(m, p)
    return Population(loadings, correlations=dict.fromkeys(combinations(loadings, 2), correlation))


def cut(design: Design, kind: str, ordered: Sequence[str] = ()) -> Design:
    """The design with these variables, or else all but its covariates, in categories."""
    block = design.blocks[0]
    ordered = ordered or [name for name in block.observed if name not in block.covariates]
    return replace(design, name=f"{design.name}-{kind}", ordered=ordered, thresholds=CUTS[kind])


def sizes() -> Iterator[Design]:
    for p, n in ((3, 50), (3, 200), (4, 2000), (6, 50), (10, 100), (20, 50), (60, 200)):
        yield Design(f"size/p{p}-n{n}", [one_factor(p)], n)
    yield Design("size/p40-n100-std-lv", [one_factor(40)], 100, options=STD_LV)
    coded = {"effect_coding": ["loadings"]}
    yield Design("size/p6-n100-effect-coding", [one_factor(6)], 100, options=coded)
    for name, loading in (("low", 0.4), ("high", 0.9)):
        yield Design(f"size/p6-n100-{name}", [Population({"f": indicators(6, [loading])})], 100)


def markers() -> Iterator[Design]:
    for name, loading, p, n in (
        ("weak", 0.1, 6, 100),
        ("weak", 0.2, 12, 100),
        ("weak", 0.3, 4, 500),
        ("reversed", -0.6, 6, 100),
        ("reversed", -0.25, 8, 200),
        ("strong", 0.9, 4, 50),
        ("strong", 0.95, 6, 200),
    ):
        yield Design(f"marker/{name}-p{p}-n{n}", [one_factor(p, loading)], n, marker="y1")
    two = correlated(2, 4, 0.4)
    weak = replace(two, loadings={**two.loadings, "fa": {**two.loadings["fa"], "a1": 0.15}})
    yield Design("marker/weak-two-factors-n150", [weak], 150, marker="a1")
    yield cut(Design("marker/weak-p12-n200", [one_factor(12, 0.1)], 200, marker="y1"), "binary")
    yield cut(Design("marker/weak-p5-n100", [one_factor(5, 0.1)], 100, marker="y1"), "ordinal")


def items() -> Iterator[Design]:
    for kind, p, n in (
        ("binary", 3, 200),
        ("binary", 5, 2000),
        ("binary", 6, 50),
        ("binary", 30, 100),
        ("rare-binary", 6, 300),
        ("ordinal", 4, 50),
        ("ordinal", 8, 150),
    ):
        yield cut(Design(f"items/p{p}-n{n}", [one_factor(p)], n), kind)
    yield cut(Design("items/two-factors-n200", [correlated(2, 3, 0.4)], 200), "binary")
    yield cut(Design("items/p4-n100-half", [one_factor(4)], 100), "ordinal", ["y1", "y2"])


def structures() -> Iterator[Design]:
    for m, p, r, n in ((2, 3, 0.3, 50), (2, 4, 0.85, 200), (3, 3, 0.5, 100), (6, 3, 0.4, 150)):
        yield Design(f"correlated/m{m}-p{p}-n{n}", [correlated(m, p, r)], n)
    for m, n in ((3, 100), (4, 500)):
        first = factors(m, 3)
        general = dict(zip(first, (0.8, 0.7, 0.6, 0.7), strict=False))
        yield Design(f"second-order/m{m}-n{n}", [Population(first | {"g": general})], n)
    specific = {f"f{stem}": indicators(4, (0.5, 0.4), stem) for stem in "abc"}
    general = {item: 0.6 for loadings in specific.values() for item in loadings}
    bifactor = Population(specific | {"g": general})
    for n in (200, 1000):
        yield Design(f"bifactor/n{n}", [bifactor], n, options={"orthogonal": True})


def unlike_groups(p: int, count: int) -> list[Population]:
    """Their factors have SDs from 0.8 to 1.25 and means from -0.4 to 0.4."""
    base = one_factor(p)
    residuals = {item: base.residual(item) for item in base.observed}
    sds, means = np.resize([1, 0.8, 1.25], count), np.resize([0, 0.4, -0.2, 0.2, -0.4], count)
    return [
        replace(base, residuals=residuals | {"f": sd**2}, means={"f": mean})
        for sd, mean in zip(sds, means, strict=True)
    ]


def groups() -> Iterator[Design]:
    yield Design("groups/g2-n50-configural", unlike_groups(4, 2), 50)
    yield Design("groups/g3-n100", unlike_groups(6, 3), 100, options=SCALAR)
    yield Design("groups/g10-n30", unlike_groups(4, 10), 30, options=SCALAR)
    yield Design("groups/g30-n50-alike-std-lv", [one_factor(3)] * 30, 50, options=SCALAR | STD_LV)
    yield Design("groups/g60-n30", unlike_groups(3, 60), 30, options=SCALAR)
    metric = {"group_equal": ["loadings"]}
    yield Design("groups/g2-n100-two-factors", [correlated(2, 3, 0.4)] * 2, 100, options=metric)
    equal = {"group_equal": ["loadings", "thresholds"]}
    yield cut(Design("groups/g2-n100", unlike_groups(4, 2), 100, options=equal), "ordinal")


def between(block: Population, icc: float) -> Population:
    """The same standardized model, with the variances that give this ICC beside unit ones."""
    ratio = icc / (1 - icc)
    return replace(block, residuals={name: ratio * block.residual(name) for name in block.parents})


def levels() -> Iterator[Design]:
    def factor_design(p: int, clusters: int, n: int, icc: float) -> Design:
        upper = between(Population({"fb": indicators(p, (0.8, 0.7))}), icc)
        return Design(f"two-level/p{p}-j{clusters}", [one_factor(p), upper], n, clusters)

    yield factor_design(4, 10, 20, 0.2)
    yield factor_design(4, 30, 10, 0.1)
    yield factor_design(6, 50, 10, 0.2)
    yield factor_design(4, 200, 5, 0.2)
    for kind, clusters in (("binary", 50), ("ordinal", 30)):
        short = replace(factor_design(3, clusters, 6, 0.2), sampling={"warmup": 150, "draws": 300})
        yield cut(short, kind)
    slopes = [
        Population(slopes={"y": {"x": 0.3}}),
        between(Population(slopes={"y": {"w": 0.4}}), 0.2),
    ]
    for clusters in (10, 50):
        yield Design(f"two-level/slopes-j{clusters}", slopes, 10, clusters)


def mediation() -> Iterator[Design]:
    def simple(name: str, a: float, b: float, n: int) -> Design:
        block = Population(slopes={"m": {"x": a}, "y": {"m": b, "x": 0.2}})
        return Design(f"mediation/{name}-n{n}", [block], n, indirect=[("x", "m", "y")])

    yield simple("medium", 0.4, 0.4, 50)
    yield simple("small", 0.15, 0.15, 200)
    yield simple("large", 0.6, 0.6, 2000)
    yield simple("none", 0.4, 0.0, 100)
    yield cut(simple("medium", 0.4, 0.4, 150), "binary", ["y"])
    serial = {"m1": {"x": 0.5}, "m2": {"m1": 0.4, "x": 0.2}, "y": {"m2": 0.4, "m1": -0.2, "x": 0.1}}
    chains = [("x", "m1", "m2", "y"), ("x", "m1", "y"), ("x", "m2", "y")]
    yield Design("mediation/serial-n100", [Population(slopes=serial)], 100, indirect=chains)
    latent = Population(factors(3, 3), {"fb": {"fa": 0.5}, "fc": {"fb": 0.4, "fa": 0.2}})
    for n in (100, 500):
        yield Design(f"mediation/latent-n{n}", [latent], n, indirect=[("fa", "fb", "fc")])


def curve(
    name: str, n: int, waves: int, origin: int = 0, slope: float = 0.2, **rest: Any
) -> Design:
    """At the first wave the intercept has variance 1 and correlates .3 with the slope."""
    times = {f"y{t + 1}": origin + t for t in range(waves)}
    covariance = 0.3 * np.sqrt(slope)
    variance = 1 - 2 * origin * covariance + origin**2 * slope
    correlation = (covariance - origin * slope) / np.sqrt(variance * slope)
    block = Population(
        {"i": dict.fromkeys(times, 1), "s": times},
        correlations={} if rest else {("i", "s"): correlation},
        residuals=dict.fromkeys(times, 0.5) | {"i": variance, "s": slope},
        means={"i": 3 - 0.5 * origin, "s": 0.5},
        **rest,
    )
    lines = [
        f"{factor} =~ {' + '.join(f'{value}*{y}' for y, value in loadings.items())}"
        for factor, loadings in block.loadings.items()
    ] + [f"{factor} ~ {' + '.join(slopes)}" for factor, slopes in block.slopes.items()]
    return Design(
        f"growth/{name}", [block], n, written="\n".join(lines), options={"kind": "growth"}
    )


def growth() -> Iterator[Design]:
    yield curve("t3-n200", 200, 3)
    yield curve("t4-n50", 50, 4)
    yield curve("t6-n500", 500, 6)
    yield curve("t4-n200-ages", 200, 4, origin=70)
    yield curve("t4-n200-years", 200, 4, origin=2010)
    yield curve("t5-n100-small-slope", 100, 5, slope=0.03)
    yield curve("t4-n150-predicted", 150, 4, slopes={"i": {"x": 0.4}, "s": {"x": 0.15}})


def rare(rng: np.random.Generator, n: int) -> np.ndarray:
    return rng.permutation(n) < 0.04 * n


def lognormal(rng: np.random.Generator, n: int) -> np.ndarray:
    return rng.lognormal(size=n)


def long_tailed(_: np.random.Generator | None, n: int) -> np.ndarray:
    """Quantiles of a log-normal with SD 2 on the log scale. A sample's SD would vary tenfold."""
    return np.exp(2 * ndtri((np.arange(n) + 0.5) / n))


def long_tailed_probit(n: int) -> Design:
    """y = 1 where x + e > 1, with e standard normal."""
    x = long_tailed(None, n)
    sd = np.sqrt(x.var() + 1)
    design = cut(regression("long-tailed", n, (x.std() / sd,), shape=long_tailed), "binary")
    return replace(design, thresholds=((1 - x.mean()) / sd,))


def regression(
    name: str, n: int, slopes: Sequence[float], r: float = 0.0, shape: Shape | None = None
) -> Design:
    named = indicators(len(slopes), slopes, "x")
    correlations = dict.fromkeys(combinations(named, 2), r)
    block = Population(slopes={"y": named}, correlations=correlations, shape=shape)
    return Design(f"predictors/{name}-n{n}", [block], n)


def predictors() -> Iterator[Design]:
    twenty = (0.3, -0.2, 0.1, 0.0, 0.0) * 4
    yield regression("rare", 100, (0.3, 0.3), shape=rare)
    yield regression("skewed", 50, (0.5, 0.2), shape=lognormal)
    yield regression("collinear", 100, (0.4, 0.2), 0.95)
    yield regression("suppressor", 100, (1.2, -0.9), 0.9)
    yield regression("twenty", 50, twenty, 0.2)
    yield regression("twenty", 500, twenty, 0.2)
    yield cut(regression("rare", 300, (0.2, 0.3), shape=rare), "binary")
    # A probit slope of about 1 on the predictor's own scale.
    yield cut(regression("skewed", 200, (0.9,), shape=lognormal), "binary")
    yield long_tailed_probit(300)
    yield cut(regression("collinear", 100, (0.4, 0.2), 0.9), "ordinal")
    yield cut(regression("twenty", 150, twenty, 0.2), "binary")
    mimic = regression("twenty-on-factor", 150, twenty, 0.2)
    block = replace(mimic.blocks[0], loadings={"y": indicators(4)})
    yield replace(mimic, blocks=[block])
    latent = correlated(2, 3, 0.7)
    latent = replace(latent, slopes={"y": {"fa": 0.4, "fb": 0.2}})
    yield Design("predictors/collinear-factors-n200", [latent], 200)
