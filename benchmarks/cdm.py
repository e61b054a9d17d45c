"""Times whole calls of `lb.cdm`, and measures how near they come to the truth.

./run python benchmarks/cdm.py [CASE ...] [--backend NAME] [--cores N] [--calibrate]
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import norm
from timing import report

import lavbridge as lb

type Case = tuple[pd.DataFrame, pd.DataFrame, str, pd.Series | None]  # data, Q-matrix, rule, truth


def ecpe(rule: str) -> Case:
    """The grammar section of the ECPE, as the R package CDM has it: 28 items, 3 attributes."""
    q = lb.dataset("data.ecpe", "CDM", part="q.matrix")
    return lb.dataset("data.ecpe", "CDM"), q, rule, None


def simulated(attributes: int, items: int, people: int, seed: int = 1) -> Case:
    """DINA data. Attributes are cut from normal variables with correlations of 0.5."""
    rng, cuts = np.random.default_rng(seed), np.linspace(-0.5, 0.5, attributes)
    q = np.eye(attributes, dtype=int)[np.arange(items) % attributes]
    for row in q[attributes:]:
        row[rng.choice(attributes, rng.integers(1, 3), replace=False)] = 1
    skill = (rng.standard_normal((people, 1)) + rng.standard_normal((people, attributes))) / 2**0.5
    guess, slip = rng.uniform(0.1, 0.25, (2, items))
    chance = np.where(1 * (skill > cuts) @ q.T == q.sum(axis=1), 1 - slip, guess)
    data = pd.DataFrame(1 * (rng.random(chance.shape) < chance)).add_prefix("y")
    truth = {f"prevalence.A{k + 1}": norm.sf(cut) for k, cut in enumerate(cuts)}
    for name, g, s in zip(data, guess, slip, strict=True):
        truth |= {f"{name}|guess": g, f"{name}|slip": s}
    return data, pd.DataFrame(q), "dina", pd.Series(truth)


CASES = {
    "ecpe-dina": lambda: ecpe("dina"),
    "ecpe-lcdm": lambda: ecpe("lcdm"),
    "ten-attributes": lambda: simulated(10, 40, 2000),
}


def calibrate(cores: int | None) -> None:
    """Simulation-based calibration of both samplers, under both models for the profiles."""
    priors = {"guess": "beta(4,16)", "slip": "beta(4,16)"}
    for attributes, items, people, rule in ((2, 6, 100, "lcdm"), (6, 18, 300, "dina")):
        data, q, _, _ = simulated(attributes, items, people)
        for backend in ("nuts", "gibbs"):
            settings = {"backend": backend, "chains": 1, "draws": 200, "seed": 1, "cores": cores}
            result = lb.cdm_model(data, q, rule, priors=priors).calibrate(100, **settings)
            covered = ((result.ranks > 0.05) & (result.ranks < 0.95)).mean(axis=None)
            print(
                f"{rule}, {attributes} attributes, {backend}: calibration {result.verdict} "
                f"(adjusted p = {result.p_value:.2f}); 90% intervals cover {covered:.1%}"
            )


def main() -> None:
    """Print a line for each case."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; all by default")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--cores", type=int)
    parser.add_argument("--calibrate", action="store_true", help="check the intervals instead")
    settings = vars(parser.parse_args()) | {"seed": 1}
    if settings.pop("calibrate"):
        calibrate(settings["cores"])
        return
    for name in settings.pop("cases") or CASES:
        data, q, rule, truth = CASES[name]()
        fit = report(name, partial(lb.cdm, data, q, rule, **settings))
        if truth is not None:
            covered = (fit.draws()[truth.index] < truth).mean().between(0.025, 0.975)
            print(f"{name}: 95% intervals cover {covered.sum()} of {len(covered)} true values")


if __name__ == "__main__":
    main()
