"""Two-level models and data."""

import numpy as np
import pandas as pd

ONE_FACTOR = "level: 1\n fw =~ y1 + y2 + y3\nlevel: 2\n fb =~ y1 + y2 + y3"

# y4 lives within clusters only, v1 and v2 between them only; x and w are fixed covariates.
EVERY_ROLE = """
level: 1
  fw =~ y1 + a*y2 + y3 + y4
  fw ~ x
level: 2
  fb =~ y1 + a*y2 + y3 + v1
  fb ~ w
  v2 ~ fb + w
"""


def clustered(sizes, seed=0, between_sd=0.6):
    """Shuffled rows for `EVERY_ROLE`, with text labels in `school` and two groups in `sector`."""
    rng = np.random.default_rng(seed)
    school = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))

    def by_school():
        return rng.standard_normal(len(sizes))[school]

    def by_row():
        return rng.standard_normal(len(school))

    x, w = by_row(), by_school()
    within, between = 0.5 * x + by_row(), 0.4 * w + by_school()
    frame = pd.DataFrame({"x": x + 3, "w": w - 2, "y4": 0.7 * within + by_row()})
    for k, loading in enumerate([1.0, 0.8, 1.2], 1):
        effect = between_sd * (loading * between + 0.6 * by_school())
        frame[f"y{k}"] = k + loading * within + by_row() + effect
    return frame.assign(
        v1=5 + between + by_school(),
        v2=0.5 * between + by_school(),
        school=[f"school {j}" for j in school],
        sector=np.where(school % 2, "public", "private"),
    )


def with_holes(frame, share=0.15, seed=0):
    """Random holes at both levels, and one school in which nobody has `y2`."""
    rng, frame = np.random.default_rng(seed), frame.copy()
    for name in ("y2", "y3", "y4"):
        frame.loc[rng.random(len(frame)) < share, name] = np.nan
    schools = frame["school"].unique()
    for name in ("v1", "v2"):
        frame.loc[frame["school"].isin(schools[rng.random(len(schools)) < share]), name] = np.nan
    frame.loc[frame["school"] == schools[0], "y2"] = np.nan
    return frame
