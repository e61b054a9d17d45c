"""The first fit of each kind of model, in a new process with an empty cache.

./run python benchmarks/compiling.py [KIND ...]
"""

import os
import subprocess
import sys
import tempfile

SET_UP = """
import time, warnings, pandas as pd, lavbridge as lb
warnings.simplefilter("ignore")
data = lb.dataset("Demo.twolevel")[:300]
items = data.assign(**{f"y{k}": data[f"y{k}"] > 0 for k in range(1, 7)})
rare = items.assign(y6=data["y6"] > data["y6"].quantile(0.98))
one = "f =~ y1 + y2 + y3"
scales = data.assign(**{f"y{k}": pd.qcut(data[f"y{k}"], 3, labels=False) for k in range(1, 7)})
three = "f =~ y1 + y2; g =~ y3 + y4; h =~ y5 + y6"
levels = f"level: 1\\n{one}\\nlevel: 2\\n{one}"
def seconds():
    started = time.perf_counter()
    lb.%s, draws=10, warmup=10, chains=1)
    return time.perf_counter() - started
print(f"{seconds() - seconds():.0f} s")
"""
KINDS = {
    "continuous": "cfa(one, data",
    "continuous-gibbs": "cfa(one, data, backend='gibbs'",
    "grid": "cfa(one, items, ordered=True",
    "drawn": "cfa(three, scales, ordered=True",
    "binary": "cfa(three, items, ordered=True",
    "binary-gibbs": "cfa(three, items, ordered=True, backend='gibbs'",
    "lopsided": "cfa(three, rare, ordered=True",
    "lopsided-gibbs": "cfa(three, rare, ordered=True, backend='gibbs'",
    "two-level": "cfa(levels, data, cluster='cluster'",
    "two-level-items": "cfa(levels, items, cluster='cluster', ordered=True",
    "held": "cfa(one, data, latent_dist={'f': 'student_t(4)'}",
    "mixture": "cfa(one, data, classes=2",
    "cdm": "cdm(items[['y1', 'y2', 'y3']], [[1]] * 3",
}

if __name__ == "__main__":
    for kind in sys.argv[1:] or KINDS:
        with tempfile.TemporaryDirectory() as cache:
            found = subprocess.check_output(
                [sys.executable, "-c", SET_UP % KINDS[kind]],
                env=os.environ | {"LAVBRIDGE_CACHE": cache},
                stderr=subprocess.DEVNULL,
                text=True,
            )
        print(f"{kind}: {found.strip()}", flush=True)
