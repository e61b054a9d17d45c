"""The built wheel, installed and used outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

USE = """
import sys
import lavbridge as lb

assert lb.__file__.startswith(sys.argv[1]), lb.__file__
model = lb.Model("f =~ x4 + x5 + x6", lb.dataset("HolzingerSwineford1939"))
for backend in ("nuts", "stan"):
    fit = model.sample(backend=backend, seed=1)
    print(fit.backend, fit.converged, round(fit.draws()["f=~x5"].mean(), 1))
"""


def test_the_wheel_fits_natively_and_in_stan_without_writing_to_itself(tmp_path):
    checkout, site = Path(__file__).parents[1], tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, checkout], check=True)
    [wheel] = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--target", site, wheel], check=True)
    installed = set(site.rglob("*"))
    done = subprocess.run(
        [sys.executable, "-c", USE, site],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines() == ["nuts True 1.1", "stan True 1.1"], done.stderr
    assert set(site.rglob("*")) == installed
