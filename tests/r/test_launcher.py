"""./run keeps the R package installed. It runs here on a mock environment with a tiny package."""

import shutil
import subprocess
from pathlib import Path

import pytest

DESCRIPTION = "Package: lavbridge\nVersion: 0.0.1\n"


@pytest.fixture
def launcher(tmp_path):
    root, tools = tmp_path / "a checkout", tmp_path / "tools"
    for folder in ("r_helpers/R", "r_helpers/man", "r_helpers/inst/python"):
        (root / folder).mkdir(parents=True)
    files = {
        "environment.yml": "",
        "pyproject.toml": "",
        "r_helpers/DESCRIPTION": DESCRIPTION,
        "r_helpers/inst/python/hook.py": "",
        "r_helpers/NAMESPACE": "export(answer)\n",
        "r_helpers/R/answer.R": "answer <- 1\n",
        "r_helpers/man/answer.Rd": "\\name{answer}\\alias{answer}\\title{Answer}\n",
    }
    for name, text in files.items():
        (root / name).write_text(text)
    tools.mkdir()
    scripts = {
        "micromamba": f'mkdir -p "{root}/.env/prefix/lib/R/library"; echo built >>"{root}/builds"',
        "python": "",
    }
    for name, text in scripts.items():
        (tools / name).write_text(f"#!/bin/sh\n{text}\n")
        (tools / name).chmod(0o755)
    shutil.copy(Path(__file__).parents[2] / "run", root)
    path = f"{tools}:{Path(shutil.which('R')).parent}:/usr/bin:/bin"

    def launch():
        done = subprocess.run(
            [root / "run", "echo", "hello"], env={"PATH": path}, capture_output=True, text=True
        )
        assert (done.returncode, done.stdout) == (0, "hello\n"), done.stderr
        return done.stderr

    return root, launch


def test_the_package_follows_its_source(launcher):
    root, launch = launcher
    code = root / ".env/prefix/lib/R/library/lavbridge/R/lavbridge.rdb"
    launch()
    first, written = code.read_bytes(), code.stat().st_mtime_ns
    assert launch() == "" and code.stat().st_mtime_ns == written

    (root / "r_helpers/R/answer.R").write_text("answer <- 2\n")
    assert launch() == "" and code.read_bytes() != first

    (root / "r_helpers/R/answer.R").write_text("answer <- (\n")
    assert "R package could not be installed" in launch() and not code.exists()
    assert (root / "builds").read_text() == "built\n"


def test_rs_probe_for_java_is_out_of_reticulates_reach_and_other_scripts_run(launcher):
    root, launch = launcher
    launch()
    scripts = root / ".env/prefix/etc/conda/activate.d"
    scripts.mkdir(parents=True)
    for name in ("activate-r-base", "cmdstan"):
        (scripts / f"{name}.sh").write_text(f'touch "{root}/{name}.ran"\n')
    launch()
    assert [path.stem for path in (*scripts.iterdir(), *root.glob("*.ran"))] == ["cmdstan"] * 2
