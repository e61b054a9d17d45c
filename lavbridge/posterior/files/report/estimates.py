"""The report's tables of estimates."""

import re
from collections.abc import Iterator

import pandas as pd

from lavbridge.errors import LavbridgeError, LavbridgeWarning, collecting
from lavbridge.posterior.beside_lavaan import compare_lavaan
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import SECTIONS, Trait
from lavbridge.posterior.files.report.blocks import Block, Text, table
from lavbridge.posterior.standardize import unitless
from lavbridge.posterior.tables import derived, medians_note, parameters, summarize, with_medians

INTERVAL = {"mean": "Mean", "sd": "SD", "lower": "2.5%", "upper": "97.5%"}
_KEY = ["lhs", "op", "rhs", "group", "level"]
# The summary's sections that have plainer titles here, or none.
_TITLES = {
    SECTIONS["=~"]: "Loadings",
    SECTIONS["~1"]: "Means and intercepts",
    SECTIONS["~*~"]: "",
    SECTIONS[":="]: "Defined parameters",
}
_FIRST = [SECTIONS[kind] for kind in ("=~", "~", "~~", "variance", "~1", "|")]
# lavaan ends some warnings with the numbers of rows or clusters, and the page names nobody.
_WHO = re.compile(r"\s*The cluster ids.*|(?<=will be ignored):.*")


def estimates(posterior: Posterior) -> Iterator[Block]:
    """A table for each kind of parameter, with lavaan's estimates beside ours where it has any."""
    frame = _ours(posterior)
    columns = {"name": "Parameter", **places(posterior), **INTERVAL}
    also = ""
    if Trait.PATHS in posterior.family.traits:
        frame["standardized"] = pd.Series(summarize(posterior.reported(True))["mean"])
        columns["standardized"], also = "Std.", ", and its mean with all variables standardized"
    yield Text(
        f"Each parameter's mean, standard deviation and 95% credible interval{also}. A row without "
        "an interval was fixed, not estimated."
    )
    if note := medians_note(posterior):
        yield Text(note, "aside")
    for note in unitless(posterior.spec, "standardized" in columns).values():
        yield Text(note, "aside")
    if Trait.NORMAL in posterior.family.traits and not posterior.sample.prior_only:
        theirs, remarks = _lavaans(posterior)
        yield from remarks
        if theirs is not None:
            frame = frame.merge(theirs, "left", _KEY)
            columns |= {"lavaan_est": "lavaan", "lavaan_se": "SE", "gap": "Gap"}
    for section in dict.fromkeys([*_FIRST, *frame["section"]]):
        rows, title = frame[frame["section"] == section], _TITLES.get(section, section)
        if title and len(rows):
            yield Text(title, "heading")
            yield table(located(rows, posterior), columns)
    for title, found in derived(posterior).items():
        yield Text(title, "heading")
        yield table(found.reset_index(names="name"), {"name": "", **INTERVAL})


def row_names(frame: pd.DataFrame) -> pd.Series:
    """Each row as the syntax would write it."""
    return (frame["lhs"] + " " + frame["op"] + " " + frame["rhs"]).str.strip()


def places(posterior: Posterior) -> dict[str, str]:
    """The headings of the columns that `located` adds, where the model has several groups or levels."""
    graph, (kind, labels) = posterior.spec.graph, posterior.family.groups
    return ({"in_group": kind} if len(labels) > 1 else {}) | (
        {"at_level": "Level"} if graph.n_levels > 1 else {}
    )


def located(frame: pd.DataFrame, posterior: Posterior) -> pd.DataFrame:
    """The frame with its `group` and `level` in words."""
    labels = ["", *map(str, posterior.family.groups[1])]
    return frame.assign(
        in_group=[labels[group] for group in frame["group"]],
        at_level=[("", "within", "between")[level] for level in frame["level"]],
    )


def _ours(posterior: Posterior) -> pd.DataFrame:
    frame = with_medians(posterior, parameters(posterior, False, 0.95, "eti"))
    frame["section"] = [posterior.family.section(row) for row in posterior.spec.rows]
    labels = (" (" + frame["label"] + ")").where((frame["label"] != "") & (frame["op"] != ":="), "")
    frame["name"] = row_names(frame) + labels
    fixed = frame["sd"] == 0
    frame.loc[fixed, ["sd", "lower", "upper"]] = float("nan")
    # The moments of fixed covariates describe the data, and a zero intercept says nothing.
    hidden = [row.exogenous for row in posterior.spec.rows] | (
        fixed & (frame["op"] == "~1") & (frame["mean"] == 0)
    ).to_numpy()
    return frame[~hidden]


def _lavaans(posterior: Posterior) -> tuple[pd.DataFrame | None, list[Block]]:
    try:
        with collecting() as raised:
            beside = compare_lavaan(posterior)
    except LavbridgeError as error:
        return None, [Text(f"lavaan's estimates are not shown. {error}", "aside")]
    notes: list[Block] = [
        *_lavaans_warnings(raised),
        *(Text(f"Note: {note}.", "aside") for note in beside["note"].unique() if note),
    ]
    if beside["lavaan_est"].isna().all():
        return None, notes
    method = "WLSMV" if posterior.spec.data.categories else "maximum likelihood"
    text = Text(
        f"Beside them are lavaan's {method} estimate, its standard error (SE), and the gap between "
        "the two estimates in posterior SDs. Gaps grow where priors are firm or the sample is small."
    )
    return beside[[*_KEY, "lavaan_est", "lavaan_se", "gap"]], [text, *notes]


def _lavaans_warnings(raised: list[LavbridgeWarning]) -> list[Text]:
    """Each one once, though every imputation may raise it."""
    texts = (_WHO.sub("", " ".join(str(warning).split())) for warning in raised)
    return [Text(text, "warning") for text in dict.fromkeys(texts) if text.startswith("lavaan:")]
