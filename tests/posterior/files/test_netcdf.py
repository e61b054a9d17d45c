"""A saved fit comes back whole, gives away no row when told not to, and says when it cannot open."""

import json
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import lavbridge as lb
from lavbridge.model import defaults
from lavbridge.model.priors import Prior
from lavbridge.posterior.files import saved
from tests.support.saved import KEPT, KINDS, assert_same, people, small_fit


@pytest.fixture(scope="module")
def file_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")

    def path(kind, include_data=True):
        found = folder / f"{kind} größe {include_data}.nc"
        if not found.exists():
            small_fit(kind).save(found, include_data)
        return found

    return path


@pytest.mark.parametrize("kind", KINDS)
def test_everything_comes_back(file_of, kind):
    fit, loaded = small_fit(kind), lb.load(file_of(kind))
    assert_same(fit._posterior.sample, loaded._posterior.sample)
    for part in ("layout", "data", "by_class", "priors"):
        assert_same(getattr(fit._posterior.spec, part), getattr(loaded._posterior.spec, part), part)
    assert loaded.summary(standardized=True) == fit.summary(standardized=True)
    pd.testing.assert_frame_equal(loaded.parameters(), fit.parameters(), check_exact=True)


RESULTS = {
    "fit_measures": lambda fit: fit.fit_measures(["logl", "dic", "ppp"]).to_frame(),
    "log_likelihood": lambda fit: fit.log_likelihood(),
    "residuals": lambda fit: fit.residuals(),
    "reliability": lambda fit: fit.reliability(),
    "scores": lambda fit: fit.scores(),
    "simulate": lambda fit: fit.simulate(1)[0],
}


@pytest.mark.parametrize("kind", ["groups", "ordinal", "levels"])
def test_results_are_the_same_or_else_refused_for_want_of_rows(file_of, kind):
    whole, bare = lb.load(file_of(kind)), lb.load(file_of(kind, False))
    for name, result in RESULTS.items():
        expected = result(small_fit(kind))
        pd.testing.assert_frame_equal(result(whole), expected, obj=name)
        try:
            found = result(bare)
        except lb.DataError as error:
            assert "include_data=False" in str(error)
        else:
            pd.testing.assert_frame_equal(found.fillna(expected), expected, obj=name)


def test_the_delta_scale_comes_back(tmp_path):
    items = people()[["y1", "y2", "y3"]] > 1
    syntax = "f =~ y1 + a*y2 + y3\ntwice := 2*a"
    model = lb.Model(syntax, items, ordered=True, parameterization="delta")
    fit = model.sample_prior(draws=10, seed=1)
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(lb.load(tmp_path / "fit.nc").parameters(), fit.parameters())


def test_arviz_opens_the_file(file_of):
    import arviz

    with arviz.from_netcdf(file_of("groups")) as tree:
        for name in ("posterior", "sample_stats"):
            assert tree[name].to_dataset().equals(small_fit("groups").to_arviz()[name].to_dataset())
        assert set(arviz.summary(tree).index) == set(small_fit("groups").draws())


@pytest.mark.parametrize("kind", ["groups", "ordinal", "levels"])
def test_without_data_the_file_has_no_row(file_of, kind, tmp_path):
    fit, path = small_fit(kind), file_of(kind, False)
    data = fit._posterior.spec.data
    with xr.open_datatree(path) as tree:
        arrays = [x.values for node in tree.subtree for x in node.variables.values()]
        record = tree["lavbridge/record"].values.tobytes()
    cells = np.concatenate([data.cases.values.ravel(), data.moments.root.ravel()])
    cells = cells[np.isfinite(cells) & (cells % 1 != 0)]
    assert not any(np.isin(cells, array).any() for array in arrays)
    assert not any(len(data.cases.values) in array.shape for array in arrays)
    assert not any(label in record + path.read_bytes() for label in (b"person-", b"school 1"))

    loaded = lb.load(path)
    lost = set(fit.summary(True).splitlines()) ^ set(loaded.summary(True).splitlines())
    assert all("predictive p-value" in line for line in lost)
    # Pairwise moments in place of the rows would give lavaan another problem to solve.
    with pytest.raises(lb.DataError, match="include_data=False"):
        loaded.compare_lavaan()
    loaded.save(tmp_path / "again.nc")
    assert lb.load(tmp_path / "again.nc").summary() == loaded.summary()


def test_complete_continuous_data_need_only_their_moments(tmp_path):
    fit = lb.sem("y1 ~ y2 + age", people(), group="site", seed=1, cores=1)
    fit.save(tmp_path / "fit.nc", include_data=False)
    loaded = lb.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.compare_lavaan(), fit.compare_lavaan(), atol=1e-3)


def test_a_group_too_small_to_hide_is_refused(tmp_path):
    frame = people()
    frame.loc[frame.index[frame["site"] == frame["site"].iloc[0]][2:], "y1"] = np.nan
    fit = lb.Model("y1 ~~ y2", frame, group="site").sample_prior(draws=10, seed=1)
    with pytest.raises(lb.DataError, match="'y1' is seen in only 2"):
        fit.save(tmp_path / "fit.nc", include_data=False)
    assert not list(tmp_path.iterdir())


def test_new_defaults_and_another_order_of_rows_change_nothing(monkeypatch):
    fit = small_fit("groups")
    text, arrays = saved.pack(fit._posterior)
    record = json.loads(text)
    record["rows"].reverse()
    record["versions"]["lavbridge"] = "0.0.1"
    monkeypatch.setattr(defaults, "_default", lambda *_: Prior("normal", (0.0, 7.0)))
    loaded = saved.unpack(json.dumps(record), arrays | {"values": arrays["values"][..., ::-1]})
    pd.testing.assert_frame_equal(lb.Fit(loaded).parameters(), fit.parameters())
    assert saved.versions(loaded)["lavbridge"] == "0.0.1"


def test_a_model_that_does_not_give_the_saved_draws_is_refused():
    text, arrays = saved.pack(small_fit("groups")._posterior)
    with pytest.raises(lb.DataError, match="does not give the saved draws for ab"):
        saved.unpack(text.replace('"a*b"', '"a+b"'), arrays)


@pytest.mark.parametrize("path", sorted(KEPT.glob("format_*/*.nc")), ids=lambda path: path.name)
def test_files_of_every_format_version_open(path):
    expected = pd.read_csv(path.with_suffix(".csv"))
    fit = lb.load(path)
    table = fit.parameters()
    for name in ("lhs", "op", "rhs", "prior"):
        assert table[name].tolist() == expected[name].fillna("").tolist()
    numbers = ["mean", "sd", "lower", "upper"]
    np.testing.assert_allclose(table[numbers], expected[numbers], rtol=1e-9)


def test_the_current_format_version_has_kept_files():
    assert len(list(KEPT.glob(f"format_{saved.FORMAT_VERSION}/*.nc"))) >= 3


def test_files_that_cannot_be_opened_say_why(file_of, tmp_path):
    path, whole = tmp_path / "fit.nc", file_of("groups").read_bytes()
    with pytest.raises(lb.DataError, match="No such file"):
        lb.load(path)
    draw = small_fit("groups")._posterior.values[0, 0, 1:3].tobytes()
    for content in (b"", b"x,y\n1,2\n", whole[: len(whole) // 2], whole.replace(draw, bytes(16))):
        path.write_bytes(content)
        with pytest.raises(lb.DataError, match="damaged"):
            lb.load(path)
    xr.Dataset({"x": 1}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(lb.DataError, match="not a fit that lavbridge saved"):
        lb.load(path)
    shutil.copy(file_of("groups"), path)
    with h5py.File(path, "r+") as file:
        file["lavbridge"].attrs["format_version"] = saved.FORMAT_VERSION + 1
    with pytest.raises(lb.DataError, match="Upgrade lavbridge"):
        lb.load(path)


def test_damage_to_the_strings_that_only_arviz_reads_does_no_harm(file_of, tmp_path):
    whole = file_of("groups").read_bytes()
    heap = whole.index(b"GCOL") + 16  # the first entry in HDF5's heap of strings
    (tmp_path / "fit.nc").write_bytes(whole[:heap] + bytes(512) + whole[heap + 512 :])
    assert lb.load(tmp_path / "fit.nc").draws().equals(small_fit("groups").draws())
