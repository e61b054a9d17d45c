"""R CMD check, which also runs the testthat tests in r_helpers/tests."""

import re
from collections import Counter
from importlib import metadata

from lavbridge.resources import shipped


def test_check_is_clean_and_testthat_passes(built, run):
    # An empty list of repositories keeps the check from looking for CRAN's index.
    profile = built.parent / "profile.R"
    profile.write_text("options(repos = character())\n")
    command = ["R", "CMD", "check", "--no-manual", built.name]
    checked = run(command, built.parent, R_PROFILE_USER=str(profile), _R_CHECK_TESTS_NLINES_="0")
    assert checked.stdout.rstrip().endswith("Status: OK"), checked.stdout
    tests = (built.parent / "lavbridge.Rcheck/tests/testthat.Rout").read_text()
    assert re.search(r"FAIL 0 \| WARN 0 \| SKIP 0 \| PASS [1-9]\d\d", tests), tests


def test_version_is_the_python_packages():
    description = (shipped("r_helpers") / "DESCRIPTION").read_text()
    assert f"\nVersion: {metadata.version('lavbridge')}\n" in description


def test_no_name_is_defined_twice():
    """The bridge's files share the package's namespace, where the later definition would win."""
    sources = "\n".join(path.read_text() for path in (shipped("r_helpers") / "R").glob("*.R"))
    counts = Counter(re.findall(r"^(\S+) <- ", sources, re.MULTILINE))
    assert [name for name, count in counts.items() if count > 1] == []
