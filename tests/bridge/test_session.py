"""Starting R, and what a user is told when that fails."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import lavbridge as lb
from lavbridge.bridge.session import check_versions
from tests.support.r import r
from tests.support.tables import priors, rows

FRAME = """
import lavbridge as lb, numpy as np, pandas as pd, sys
assert "rpy2" not in sys.modules
name = "gr\\u00f6\\u00dfe"
data = pd.DataFrame(np.random.default_rng(1).random((30, 2)), columns=[name, "x"])
"""


def python(code, **environment):
    command = [sys.executable, "-c", FRAME + code]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    return done.stdout + done.stderr


def test_names_beyond_ascii_work_in_the_c_locale():
    code = "print(lb.Model(name + ' ~ x', data).table.lhs[0] == name)"
    assert python(code, LC_ALL="C", LANG="C") == "True\n"


def test_without_r_the_error_says_what_to_install(tmp_path):
    output = python("lb.Model('y ~ x', data)", R_HOME=str(tmp_path), PATH=str(tmp_path))
    assert "SetupError" in output and "Install R 4.5" in output


@pytest.mark.parametrize(
    ("found", "message"),
    [
        ({"r": "4.3.1", "lavaan": "0.7-2"}, "R 4.3.1 is too old"),
        ({"r": "4.5.0", "lavaan": None}, "not installed.*install.packages"),
        ({"r": "4.10.0", "lavaan": "0.6-19"}, "older than 0.7-2"),
    ],
)
def test_old_or_absent_software_is_a_setup_error(found, message):
    with pytest.raises(lb.SetupError, match=message):
        check_versions(found)


def test_decimal_commas_in_r_change_no_number(hs):
    r("options(OutDec = ','); NULL")
    try:
        model = lb.Model("f =~ x1 + 0.375*x2 + prior('normal(.5,1.5)')*x3", hs)
        assert r("getOption('OutDec')") == ","
    finally:
        r("options(OutDec = '.'); NULL")
    assert rows(model)["f=~x2"].value == 0.375
    assert priors(model)["f=~x3"] == "normal(0.5,1.5)"


def test_models_can_be_built_on_threads(hs):
    with ThreadPoolExecutor(3) as pool:
        models = list(pool.map(lambda k: lb.Model(f"x1 ~ {k}*x2", hs), range(1, 4)))
    assert [rows(model)["x1~x2"].value for model in models] == [1, 2, 3]


def test_an_unknown_data_set_is_a_data_error():
    with pytest.raises(lb.DataError, match="no data set 'nothing'"):
        lb.dataset("nothing")


@pytest.mark.parametrize("times", [0, 1, 1000])
def test_raw_vectors_arrive_whole(times):
    assert r(f"as.raw(rep(0:255, {times}))") == bytes(range(256)) * times
