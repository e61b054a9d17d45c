"""The report, as a browser shows it."""

import base64
import html
import json
import os
import re
import shutil
import subprocess

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge.posterior.files.report.estimates import estimates
from tests.support.clusters import ONE_FACTOR, clustered
from tests.support.saved import GROUPS, people, sample, small_fit

TITLE = "A <em>title</em> & more"
CHAPTERS = "Model Convergence Diagram Estimates Fit Checks Priors".split()
# The report forbids scripts, so a page of our own holds it in a frame and describes what it sees.
PROBE = """<iframe src="report.html" width="1000" height="800" onload="
  const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  document.querySelector('pre').textContent = JSON.stringify({
    title: page.title,
    text: page.body.innerText,
    chapters: all('h2').map(e => e.textContent),
    tags: all('*').map(e => e.localName),
    images: all('img').map(e => e.naturalWidth),
    targets: all('a').map(e => page.querySelector(e.getAttribute('href')).localName),
    rows: all('tr').map(row => [...row.cells].map(cell => cell.textContent)),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  })"></iframe><pre></pre>"""


def in_browser(folder):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    assert browser, "This test needs Chromium on the PATH."
    (folder / "probe.html").write_text(PROBE)
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    ).split()
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium does not start as root without it
    command = [
        browser,
        *flags,
        f"--user-data-dir={folder / 'profile'}",
        (folder / "probe.html").as_uri(),
    ]
    dom = subprocess.run(
        command, capture_output=True, encoding="utf-8", check=True, timeout=200
    ).stdout
    return json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom, re.DOTALL)[1]))


def page_of(fit, folder):
    open_figures = plt.get_fignums()
    fit.report(folder / "report.html", TITLE)
    assert plt.get_fignums() == open_figures
    return (folder / "report.html").read_text("utf-8")


@pytest.fixture(scope="module")
def fit():
    return sample("groups")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("report")


@pytest.fixture(scope="module")
def page(fit, folder):
    return page_of(fit, folder)


@pytest.fixture(scope="module")
def seen(page, folder):
    return in_browser(folder)


@pytest.mark.browser
def test_the_browser_shows_every_chapter_and_picture(seen):
    assert seen["chapters"] == [*CHAPTERS, "Versions and seed"]
    assert seen["targets"] == ["section"] * 8
    assert len(seen["images"]) == 4 and min(seen["images"]) > 100
    assert seen["overflow"] == 0
    assert "The sampler converged." in seen["text"] and "Not shown" not in seen["text"]


@pytest.mark.browser
def test_names_and_labels_stay_text(seen):
    assert seen["title"] == TITLE
    assert all(text in seen["text"] for text in (TITLE, *GROUPS, "<i>tied</i>"))
    assert not {"script", "b", "i", "em"} & set(seen["tags"])


@pytest.mark.browser
def test_the_numbers_are_the_fits(fit, seen):
    ours = fit.parameters().query("op == '=~' and rhs == 'y4' and group == 2").iloc[0]
    theirs = fit.compare_lavaan().query("op == '=~' and rhs == 'y4' and group == 2").iloc[0]
    (row,) = [row for row in seen["rows"] if row[:2] == ["f =~ y4", ours["group_label"]]]
    expected = [
        *ours[["mean", "sd", "lower", "upper"]],
        *theirs[["lavaan_est", "lavaan_se", "gap"]],
    ]
    assert row[2:6] + row[7:] == [f"{number:.3f}" for number in expected]
    assert ["Seed", "1"] in seen["rows"]
    assert ["gamma(2,2)[sd]", "theta", "stated"] in [row[:3] for row in seen["rows"]]


def test_the_page_stands_alone_and_names_nobody(page):
    assert all(url.startswith(("data:", "#")) for url in re.findall('(?:src|href)="([^"]*)', page))
    drawings = [base64.b64decode(x).decode() for x in re.findall(r"svg\+xml;base64,([^\"]*)", page)]
    assert len(drawings) == 2 and not any("person-" in text for text in (page, *drawings))


def test_an_outlier_is_counted_but_not_named(tmp_path):
    frame = people(40)
    frame.loc["person-7", "y1"] = 98.765
    page = page_of(lb.sem("y1 ~ y2", frame, seed=1, cores=1), tmp_path)
    assert "For 1 of the 40 rows" in page
    assert "person-7" not in page and "98.765" not in re.sub('"data:[^"]*', "", page)


def test_a_doubtful_fit_without_its_rows_says_what_is_missing(tmp_path):
    small_fit("ordinal").save(tmp_path / "fit.nc", include_data=False)
    page = page_of(lb.load(tmp_path / "fit.nc"), tmp_path)
    assert "Do not report these numbers" in page and "Thresholds" in page
    assert "Not shown. This needs the rows" in page and "WLSMV" not in page


def test_lavaans_warnings_stand_before_its_columns(tmp_path):
    cov = pd.DataFrame([[1, 0.7, 0.7], [0.7, 1, 0.3], [0.7, 0.3, 1]], list("abc"), list("abc"))
    heywood = lb.Model("f =~ a + b + c", sample_cov=cov, sample_nobs=50).sample(seed=1, cores=1)
    page = page_of(heywood, tmp_path)
    (warning,) = re.findall('<p class="warning">lavaan: [^<]*variances are negative', page)
    assert page.index("<h2>Estimates") < page.index(warning) < page.index(">lavaan</th>")


@pytest.mark.filterwarnings("ignore::lavbridge.LavbridgeWarning")
def test_lavaans_warnings_name_no_cluster():
    frame = clustered([5] * 30)
    frame.loc[frame["school"] == frame["school"].iloc[0], "y1"] = 1.0
    fit = lb.sem(ONE_FACTOR, frame, cluster="school", seed=1, cores=1, chains=2, draws=20)
    with pytest.warns(lb.LavbridgeWarning, match=r"cluster\s+ids"):
        fit.compare_lavaan()
    shown = [block.text for block in estimates(fit._posterior) if block.kind == "warning"]
    assert any(re.search(r"no variance within some clusters ?\.$", text) for text in shown)


def test_a_prior_has_no_fit_to_judge(tmp_path):
    page = page_of(small_fit("prior"), tmp_path)
    assert "from the priors alone" in page and "<h2>Fit</h2>" not in page
