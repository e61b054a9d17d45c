"""The cache of compiled programs, with a stand-in for `make` so that nothing is compiled twice."""

import os
import signal
import subprocess
import sys
import time

import pytest

import lavbridge as lb
from lavbridge.backends.stan import programs
from tests.support.examples import holzinger

BUILD = 'echo built >"$target"; chmod +x "$target"'
COMPILE = "from lavbridge.backends.stan.programs import executable; print(executable('continuous'))"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "cache_folder", lambda: tmp_path / "my cache")
    return tmp_path / "my cache"


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Sets the commands of a `make` that notes its process id in `calls`."""

    def install(commands):
        script = tmp_path / "make"
        script.write_text(
            f"#!/bin/sh\nfor target; do :; done\necho $$ >>{tmp_path}/calls\n{commands}\n"
        )
        script.chmod(0o755)
        monkeypatch.setenv("MAKE", str(script))
        return tmp_path / "calls"

    return install


def compiling(cache):
    return subprocess.Popen(
        [sys.executable, "-c", COMPILE],
        env=os.environ | {"LAVBRIDGE_CACHE": str(cache)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.fixture(scope="module")
def model():
    return lb.Model("f =~ x4 + x5 + x6", holzinger())


def test_of_two_processes_one_compiles_and_says_so(make, cache):
    calls = make(f"sleep 2; {BUILD}")
    (first, said), (second, also) = (p.communicate() for p in [compiling(cache), compiling(cache)])
    assert first == second and first.startswith(str(cache))
    assert len(calls.read_text().split()) == 1 and (said + also).count("compiling") == 1


def test_another_source_is_compiled_anew(make, cache, monkeypatch):
    calls, text = make(BUILD), programs.source("continuous")
    first = programs.executable("continuous")
    assert programs.executable("continuous") == first
    monkeypatch.setattr(programs, "source", lambda name: text + "// changed")
    assert programs.executable("continuous") != first
    assert len(calls.read_text().split()) == 2


def test_ctrl_c_stops_the_compiler(make, cache):
    calls, process = make("exec sleep 600"), compiling(cache)
    while process.poll() is None and not (calls.exists() and calls.read_text()):
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in process.communicate()[1]
    state = ["ps", "-o", "stat=", "-p", calls.read_text().strip()]
    assert subprocess.run(state, capture_output=True, text=True).stdout[:1] in ("", "Z")
    assert [path for path in (cache / "stan").iterdir() if path.suffix != ".lock"] == []


def test_a_failure_to_compile_is_explained(make, cache, model):
    make("echo 'c++: not found'; exit 2")
    with pytest.raises(lb.SetupError, match=r"(?s)C\+\+ compiler.*c\+\+: not found"):
        model.sample(backend="stan")


def test_a_program_that_fails_is_quoted(make, cache, model):
    script = "#!/bin/sh\\necho out of memory; test $1 = info"
    make(f"""printf '{script}' >"$target"; chmod +x "$target" """)
    with pytest.raises(lb.SetupError, match=r"(?s)Stan stopped.*out of memory"):
        model.sample(backend="stan")


def test_a_program_that_cannot_start_is_explained(make, cache, model):
    make(BUILD)
    with pytest.raises(lb.SetupError, match=r"(?s)compiled again.*Exec format error"):
        model.sample(backend="stan")


def test_an_old_cmdstan_is_refused_before_compiling(model, tmp_path, monkeypatch):
    (tmp_path / "makefile").write_text("CMDSTAN_VERSION := 2.36.0\n")
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    with pytest.raises(lb.SetupError, match=r"2\.37 or later.*has 2\.36\.0"):
        model.sample(backend="stan")


@pytest.fixture
def builds(monkeypatch):
    """The programs that a stand-in for the whole compiler has built."""
    built = []

    def build(stan_file):
        built.append(stan_file.with_suffix(""))
        built[-1].write_text("built")
        built[-1].chmod(0o755)

    monkeypatch.setattr(programs, "_run_compiler", build)
    return built


DAMAGE = {
    "emptied": lambda path: path.write_text(""),
    "altered": lambda path: path.write_text("bu1lt"),
    "not executable": lambda path: path.chmod(0o644),
    "no checksum": lambda path: path.with_suffix(".sha256").unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_program_is_compiled_again_once(builds, cache, damage):
    path = programs.executable("continuous")
    DAMAGE[damage](path)
    assert programs.executable("continuous") == programs.executable("continuous") == path
    assert len(builds) == 2 and path.read_text() == "built"


def test_without_a_cache_to_write_to_each_run_compiles_once_and_says_so(builds, cache, capsys):
    cache.touch()  # permissions would not stop root
    programs._spare_folder.cache_clear()
    path = programs.executable("continuous")
    assert programs.executable("continuous") == path and path.read_text() == "built"
    assert len(builds) == 1 and capsys.readouterr().err.count("LAVBRIDGE_CACHE") == 1


def test_a_whole_program_is_used_without_writing(builds, cache):
    path = programs.executable("continuous")
    path.with_suffix(".lock").unlink()
    before = {file: file.stat().st_mtime_ns for file in [*path.parent.iterdir(), path.parent]}
    assert programs.executable("continuous") == path
    assert before == {file: file.stat().st_mtime_ns for file in before}


def test_without_cmdstan_only_sampling_in_stan_fails(model, tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "nothing"))
    with pytest.raises(lb.SetupError, match="conda install"):
        model.sample(backend="stan")
    assert model.sample(backend="nuts", seed=1).converged
    assert (model.export_stan(tmp_path / "export") / "model.stan").exists()
