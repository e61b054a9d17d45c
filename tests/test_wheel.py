"""The built wheel and a git URL, installed and used outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.examples import holzinger

CHECKOUT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet"]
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
    site = tmp_path / "site"
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, CHECKOUT], check=True)
    [wheel] = tmp_path.glob("*.whl")
    subprocess.run([*PIP, "install", "--no-deps", "--target", site, wheel], check=True)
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


def test_a_git_url_installs_the_command(tmp_path):
    """The repository is a new one, so that it has the checkout's files whether committed or not."""
    repository, site = tmp_path / "lavbridge.git", tmp_path / "site"
    git = ["git", "--git-dir", repository, "--work-tree", CHECKOUT]
    author = ["-c", "user.name=test", "-c", "user.email=test@lavbridge.invalid"]
    subprocess.run(["git", "init", "--quiet", "--bare", repository], check=True)
    subprocess.run([*git, "add", "--all"], cwd=CHECKOUT, check=True)
    subprocess.run([*git, *author, "commit", "--quiet", "--no-gpg-sign", "-m", "All"], check=True)
    url = f"git+{repository.as_uri()}"
    subprocess.run(
        [*PIP, "install", "--no-deps", "--no-compile", "--target", site, url], check=True
    )
    holzinger().to_csv(tmp_path / "data.csv")
    done = subprocess.run(
        [site / "bin" / "lavbridge", "fit", "f =~ x4 + x5 + x6", "data.csv", "--seed", "1"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "posterior: converged" in done.stdout, done.stderr
    assert (site / "lavbridge" / "cli" / "__pycache__").exists(), "another copy ran"
