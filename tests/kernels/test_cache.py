"""The disk cache of compiled kernels, on a copy of the package that the tests may edit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import lavbridge

CALLEE = "from lavbridge.kernels.jit import kernel\n@kernel\ndef inner(x):\n    return {} * x\n"
CALLER = """
from lavbridge.kernels.callee import inner
from lavbridge.kernels.jit import entry
@entry
def outer(x):
    return inner(x)
"""


@pytest.fixture
def package(tmp_path):
    source, root = Path(lavbridge.__file__).parent, tmp_path / "lavbridge"
    shutil.copytree(source / "kernels", root / "kernels", ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("resources.py", "interrupts.py"):
        shutil.copy(source / name, root)
    (root / "__init__.py").touch()
    (root / "kernels/caller.py").write_text(CALLER)
    (root / "kernels/callee.py").write_text(CALLEE.format(2))
    return root


def run(package, cache):
    """What the entry gives for 1 in a new process, and what that process said."""
    done = subprocess.run(
        [sys.executable, "-Bc", "from lavbridge.kernels.caller import outer; print(outer(1))"],
        cwd=package.parent,
        env=os.environ | {"LAVBRIDGE_CACHE": str(cache)},
        capture_output=True,
        text=True,
        check=True,
    )
    return int(done.stdout), done.stderr


def test_an_entry_is_compiled_again_only_if_its_source_or_its_file_has_changed(package, tmp_path):
    cache = tmp_path / "cache"
    assert "compiling" in run(package, cache)[1]
    (saved,) = (cache / "kernels").iterdir()
    (package / "kernels/linalg.py").write_text("# not among the entry's imports")
    assert run(package, cache) == (2, "")

    damaged = bytearray(saved.read_bytes())
    damaged[len(damaged) // 2] ^= 0xFF
    saved.write_bytes(damaged)
    assert run(package, cache)[0] == 2
    assert saved.read_bytes() != damaged

    (package / "kernels/callee.py").write_text(CALLEE.format(3))
    assert run(package, cache)[0] == 3


def test_a_cache_that_cannot_be_written_costs_only_time(package, tmp_path):
    (tmp_path / "file").touch()
    value, said = run(package, tmp_path / "file")
    assert value == 2
    assert "LAVBRIDGE_CACHE" in said
