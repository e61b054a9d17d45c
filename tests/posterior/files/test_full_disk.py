"""Every writer survives a disk that fills. A limit on the size of files stands for one."""

import resource
from contextlib import contextmanager
from functools import cache

import pytest
from click.testing import CliRunner

import lavbridge as lb
from lavbridge.cli import main
from lavbridge.many.checkpoint import Checkpoint, opened
from lavbridge.many.outcome import Outcome
from lavbridge.posterior.files import rds, report
from tests.support.saved import people, small_fit


@contextmanager
def room_for(n_bytes):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture(autouse=True)
def _rds_files_of_one_size(monkeypatch):
    """A lavaan object holds its timings, so its last byte would move from one write to the next."""
    serialize, made = rds.serialize_fit, []

    def as_at_first(*parts):
        made.append(serialize(*parts))
        return made[0]

    monkeypatch.setattr(rds, "serialize_fit", as_at_first)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.iterdir()}


def start_middle_and_end(size):
    return 0, size // 2, size - 1


WRITERS = {
    "save": lambda folder: small_fit("prior").save(folder / "fit.nc"),
    "to_rds": lambda folder: small_fit("prior").to_rds(folder / "fit.rds"),
    "report": lambda folder: small_fit("prior").report(folder / "fit.html"),
    "export_stan": lambda folder: lb.Model("y1 ~ y2", people()).export_stan(folder),
    "checkpoint": lambda folder: Checkpoint(folder, 1).save(0, "model", Outcome(1.0)),
}


@pytest.mark.filterwarnings("ignore::lavbridge.LavbridgeWarning")
@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_the_earlier_files_are_kept(write, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "chapters", cache(report.chapters))  # drawn once, for speed
    write(tmp_path)
    size = max(map(len, files_in(tmp_path).values()))
    for path in tmp_path.iterdir():
        path.write_text("earlier")
    earlier = files_in(tmp_path)
    for room in start_middle_and_end(size):
        with pytest.raises(lb.LavbridgeError, match="Free some space"), room_for(room):
            write(tmp_path)
        assert files_in(tmp_path) == earlier
    write(tmp_path)
    assert max(map(len, files_in(tmp_path).values())) == size


def test_a_checkpoint_that_could_not_begin_can_begin_later(tmp_path):
    for room in start_middle_and_end(len('{\n  "seed": 1\n}')):
        refused = pytest.raises(lb.LavbridgeError, match="Free some space")
        with refused, room_for(room), opened(tmp_path, {}, 1, True):
            pass
    with opened(tmp_path, {}, 2, True) as checkpoint:
        assert checkpoint.seed == 2


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "fit.nc"
    lb.cfa("f =~ y1 + y2 + y3 + y4", people(), seed=1, cores=1).save(path)
    return path


@pytest.mark.parametrize("flag", ["--out", "--rds", "--csv", "--matrices", "--scores"])
def test_the_command_line_keeps_the_earlier_file_and_prints_the_summary(flag, saved, tmp_path):
    path = tmp_path / "result"
    arguments = ["show", str(saved), flag, str(path)]
    summary = CliRunner().invoke(main, arguments).stdout
    size = path.stat().st_size
    path.write_text("earlier")
    for room in start_middle_and_end(size):
        with room_for(room):
            result = CliRunner().invoke(main, arguments)
        assert (result.exit_code, result.stdout) == (2, summary)
        assert f"Cannot write {path}: " in result.stderr
        assert files_in(tmp_path) == {path: b"earlier"}
