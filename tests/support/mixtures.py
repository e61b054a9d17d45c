"""Simulated mixtures. Each frame has the true class, from 0, in the column `truth`."""

import numpy as np
import pandas as pd

GROWTH = """
i =~ 1*y1 + 1*y2 + 1*y3 + 1*y4
s =~ 0*y1 + 1*y2 + 2*y3 + 3*y4
"""
GROWTH_TRUTH = {
    "i~1": 1.0, "s~1": 0.2, "i~1.g2": 3.0, "s~1.g2": 1.2, "i~~i": 0.8, "s~~s": 0.1, "i~~s": 0.0,
    "y1~~y1": 0.49, "y2~~y2": 0.49, "y3~~y3": 0.49, "y4~~y4": 0.49, "class~1.g2": np.log(0.35 / 0.65),
}  # fmt: skip
ITEMS = "\n".join(f"u{j} | t1" for j in range(1, 7))
ITEM_CHANCES = np.array([[0.85, 0.8, 0.75, 0.8, 0.3, 0.7], [0.2, 0.25, 0.15, 0.3, 0.8, 0.2]])


def growth(n: int, seed: int, slope: float = 0.0) -> pd.DataFrame:
    """Two classes of trajectories. `slope` is that of the second's log odds on x."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(n)
    second = rng.logistic(size=n) < GROWTH_TRUTH["class~1.g2"] + slope * x
    means = np.where(second[:, None], [3.0, 1.2], [1.0, 0.2])
    factors = means + rng.standard_normal((n, 2)) * np.sqrt([0.8, 0.1])
    y = factors @ [np.ones(4), np.arange(4)] + 0.7 * rng.standard_normal((n, 4))
    return pd.DataFrame(y, columns=["y1", "y2", "y3", "y4"]).assign(x=x, truth=second.astype(int))


def items(n: int, seed: int) -> pd.DataFrame:
    """Six binary items that are independent within two classes."""
    rng = np.random.default_rng(seed)
    truth = (rng.random(n) < 0.4).astype(int)
    answers = (rng.random((n, 6)) < ITEM_CHANCES[truth]).astype(float)
    return pd.DataFrame(answers, columns=[f"u{j}" for j in range(1, 7)]).assign(truth=truth)


def factor(n: int, seed: int, n_items: int = 4) -> pd.DataFrame:
    """A two-peaked factor with means 0 and 3, its indicators x, and those cut into three as u."""
    rng = np.random.default_rng(seed)
    truth = (rng.random(n) < 0.3).astype(int)
    f = 3.0 * truth + 0.8 * rng.standard_normal(n)
    x = f[:, None] * np.linspace(1, 0.7, n_items) + 0.6 * rng.standard_normal((n, n_items))
    frame = pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(n_items)])
    cut = {f"u{j + 1}": np.digitize(x[:, j], [0.2, 2.0]) for j in range(n_items)}
    return frame.assign(**cut, f_true=f, truth=truth)


def with_holes(frame: pd.DataFrame, names: list[str], share: float) -> pd.DataFrame:
    """Some cells of all but the first of these columns, missing completely at random."""
    holes = np.random.default_rng(0).random((len(frame), len(names) - 1)) < share
    return frame.assign(**frame[names[1:]].mask(holes))
