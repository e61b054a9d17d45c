"""The printed summary, laid out like lavaan's."""

import html
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from lavbridge.model.dummies import reference_levels
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role, Row
from lavbridge.posterior.convergence import cautions, identification_note, problems
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import SECTIONS
from lavbridge.posterior.icc import intraclass_correlations
from lavbridge.posterior.measures.covariates import n_outcome_parameters
from lavbridge.posterior.measures.ppp import cheap_ppp
from lavbridge.posterior.measures.sum_scores import direction_note
from lavbridge.posterior.standardize import Standardized, standardization, unitless
from lavbridge.posterior.tables import derived, medians_note, row_summaries, with_medians

_SAMPLERS = {"gibbs": "Gibbs", "nuts": "NUTS", "stan": "Stan", "direct": "Independent draws"}


class Summary(str):
    """Text that shows as it is at a prompt, and as tables in a notebook."""

    html: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


@dataclass(frozen=True)
class Section:
    """A titled table of text, under the heading of its group or level.

    A line has a cell for each column of the header, or is a caption of one cell.
    """

    heading: str
    title: str
    header: list[str]
    lines: list[list[str]]


def summary(
    posterior: Posterior, standardized: Standardized, prob: float, interval: str
) -> Summary:
    """The verdict on convergence, facts about the run, then the estimates."""
    found = sections(posterior, standardized, prob, interval)
    notes = [*verdict(posterior), *unitless(posterior.spec, standardized).values()]
    about = facts(posterior)
    result = Summary(_text(notes, about, found))
    result.html = _html(notes, about, found)
    return result


def verdict(posterior: Posterior) -> list[str]:
    """The first lines: what the draws are of, and whether to trust them."""
    what = "prior" if posterior.sample.prior_only else "posterior"
    doubts = problems(posterior)
    first = f"lavbridge {what}: " + (
        "NOT CONVERGED. Do not report these numbers." if doubts else "converged"
    )
    notes = [identification_note(posterior), *cautions(posterior), medians_note(posterior)]
    notes.append(direction_note(posterior))
    return [first, *doubts, *filter(None, notes)]


def facts(posterior: Posterior) -> dict[str, str]:
    """The sampler, its worst diagnostics, the data and, if it is quick to compute, the overall fit."""
    spec, sample = posterior.spec, posterior.sample
    chains, draws, _ = sample.parameters.shape
    rhat, bulk, tail = sample.diagnostics
    found = {
        "Sampler": f"{_SAMPLERS[sample.backend]} ({sample.backend}), seed {sample.seed}",
        "Draws": f"{chains} chains of {draws}, after {sample.n_warmup} of warm-up",
        "Largest R-hat": f"{np.fmax.reduce(rhat):.3f}",
        "Smallest bulk and tail ESS": f"{np.fmin.reduce(bulk):.0f}, {np.fmin.reduce(tail):.0f}",
        "Number of model parameters": str(n_outcome_parameters(spec)),
    }
    if posterior.imputed:
        m = len(posterior.parts)
        found["Draws"] = f"{chains // m} chains of {draws} for each imputation"
        found["Number of imputations"] = f"{m} (R-hat and ESS are the worst within any)"
    found |= posterior.family.facts(posterior)
    found |= _data_facts(spec)
    if (ppp := cheap_ppp(posterior)) is not None:
        found["Posterior predictive p-value"] = f"{ppp:.3f}"
    return found


def _data_facts(spec: Spec) -> dict[str, str]:
    data, about = spec.data, spec.data.description
    found = {"Number of observations used": f"{about.n.sum():.0f}"}
    if data.n_groups > 1:
        for group, label in enumerate(data.group_labels):
            clusters = (
                "" if about.n_clusters is None else f" in {about.n_clusters[group]:.0f} clusters"
            )
            found[f"  in group {label}"] = f"{about.n[group]:.0f}{clusters}"
    found |= reference_levels(data.levels, data.names)
    if data.n_dropped:
        found["Number of rows left out"] = str(data.n_dropped)
    if about.incomplete.any():
        found["Number of missing patterns"] = str(about.n_patterns)
    if about.n_clusters is not None:
        found["Number of clusters"] = f"{about.n_clusters.sum():.0f}"
    return found


def sections(
    posterior: Posterior, standardized: Standardized, prob: float, interval: str
) -> list[Section]:
    """The estimates by block and kind, then what is derived from them, then each `:=`."""
    spec = posterior.spec
    table = with_medians(posterior, row_summaries(posterior, False, prob, interval))
    header, cells = _header(prob, interval), [_cells(line) for line in table.to_dict("records")]
    more, own_header = ["Prior"], header
    if how := standardization(standardized):
        scaled = row_summaries(posterior, how, prob, interval).to_dict("records")
        cells = [[*_cells(line), raw[0]] for line, raw in zip(scaled, cells, strict=True)]
        more, own_header = ["Unstd.", "Prior"], ["", how.type.capitalize(), *header[2:]]
    grouped: dict[tuple[int, str], list[tuple[Row, list[str]]]] = {}
    for row, line, prior in zip(spec.rows, cells, table["prior"], strict=True):
        if _is_shown(row) and (title := posterior.family.section(row)):
            grouped.setdefault((row.block, title), []).append((row, [*line, prior]))
    titles = dict.fromkeys([*SECTIONS.values(), *(title for _, title in grouped)])
    dependent = {
        (row.block, row.target) for row in spec.rows if row.is_cell and row.op in ("=~", "~")
    }

    def of_block(block: int, heading: str) -> list[Section]:
        return [
            Section(heading, title, own_header + more, _lines(grouped[block, title], dependent))
            for title in titles
            if (block, title) in grouped
        ]

    blocks = range(spec.graph.n_blocks)
    found = [s for b in blocks for s in of_block(b, _block_heading(posterior, b))]
    blank = [""] * len(more)
    if spec.graph.n_levels > 1:
        iccs = intraclass_correlations(posterior, prob, interval)
        found += _icc_sections(posterior, iccs, header, blank)
    for title, frame in derived(posterior, prob, interval).items():
        lines = [[f"  {name}", *_cells(x), *blank] for name, x in frame.to_dict("index").items()]
        found.append(Section("", title, header + blank, lines))
    return found + of_block(-1, "")


def number(x: float) -> str:
    """Three decimals, or an exponent where those would hide the value."""
    return f"{x:.3f}" if x == 0 or 5e-4 <= abs(x) < 1e7 else f"{x:.2e}"


def _header(prob: float, interval: str) -> list[str]:
    tails = [f"{100 * tail:g}%" for tail in ((1 - prob) / 2, (1 + prob) / 2)]
    ends = tails if interval == "eti" else [f"HDI{100 * prob:g}.{end}" for end in ("low", "high")]
    return ["", "Mean", "SD", *ends, "Rhat", "ESS"]


def _cells(line: Mapping[Any, Any]) -> list[str]:
    if line["sd"] == 0 or pd.isna(line["mean"]):
        return [number(line["mean"]), *[""] * 5]
    diagnostics = (
        ["", ""] if pd.isna(line["rhat"]) else [f"{line['rhat']:.3f}", f"{line['ess_bulk']:.0f}"]
    )
    return [*(number(line[name]) for name in ("mean", "sd", "lower", "upper")), *diagnostics]


def _is_shown(row: Row) -> bool:
    """As in lavaan, fixed covariates' moments and intercepts fixed at zero are left out."""
    return not row.exogenous and not (row.op == "~1" and not row.free and row.value == 0)


def _lines(rows: list[tuple[Row, list[str]]], dependent: set[tuple[int, str]]) -> list[list[str]]:
    """Name the lines of one section. A dot marks a residual's moment, as in lavaan."""

    def dot(row: Row, name: str) -> str:
        return "." if row.op in ("~~", "~1") and (row.block, name) in dependent else ""

    def is_paired(row: Row) -> bool:
        return row.is_cell and (row.op in ("=~", "~") or row.role is Role.COVARIANCE)

    lines = []
    for lhs, members in groupby(rows, lambda member: member[0].lhs):
        for k, (row, cells) in enumerate(members):
            if k == 0 and is_paired(row):
                lines.append([f"{dot(row, lhs)}{lhs} {row.op}"])
            whole = row.op == "|" or row.role is Role.AUXILIARY
            name = row.rhs if is_paired(row) else f"{lhs}{row.op}{row.rhs}" if whole else lhs
            label = f" ({row.label})" if row.label and row.role is not Role.DEFINED else ""
            lines.append([f" {dot(row, name):1}{name}{label}", *cells])
    return lines


def _icc_sections(
    posterior: Posterior, table: pd.DataFrame, header: list[str], blank: list[str]
) -> list[Section]:
    """`blank` fills the columns that only parameters have."""
    found = []
    for group, members in groupby(table.to_dict("records"), lambda line: line["group"] - 1):
        lines = [
            [f"  {line['variable']}{' (y*)' if line['scale'] == 'y*' else ''}", *_cells(line)]
            for line in members
        ]
        heading = _heading(posterior, group, "Both levels")
        padded = [line + blank for line in lines]
        found.append(Section(heading, "Intraclass Correlations", header + blank, padded))
    return found


def _block_heading(posterior: Posterior, block: int) -> str:
    n_levels = posterior.spec.graph.n_levels
    group, level = divmod(block, n_levels)
    name = posterior.spec.layout.options.cluster if level else "within"
    return _heading(posterior, group, f"Level {level + 1} [{name}]" if n_levels > 1 else "")


def _heading(posterior: Posterior, group: int, level: str) -> str:
    kind, labels = posterior.family.groups
    own = "" if kind != "Group" and labels[group] == group + 1 else f" [{labels[group]}]"
    parts = [f"{kind} {group + 1}{own}" if len(labels) > 1 else "", level]
    return ", ".join(filter(None, parts))


def _text(notes: list[str], about: dict[str, str], found: list[Section]) -> str:
    out = [
        textwrap.fill(note, 100, subsequent_indent="  ", break_on_hyphens=False) for note in notes
    ]
    out += ["", *(f"  {name:<31} {value}" for name, value in about.items())]
    full = [line for section in found for line in (section.header, *section.lines) if len(line) > 1]
    widths = [max(map(len, column)) for column in zip(*full, strict=True)]
    for heading, members in groupby(found, lambda section: section.heading):
        out += ["", "", f"{heading}:"] if heading else []
        for section in members:
            out += ["", f"{section.title}:"]
            out += [_text_line(line, widths) for line in (section.header, *section.lines)]
    return "\n".join(out)


def _text_line(line: list[str], widths: list[int]) -> str:
    """The name and the prior are flush left, and the numbers between them flush right."""
    name, *cells = line
    numbers = map(str.rjust, cells[:-1], widths[1:], strict=False)
    return "  ".join(["", name.ljust(widths[0]), *numbers, *cells[-1:]]).rstrip()


def _html(notes: list[str], about: dict[str, str], found: list[Section]) -> str:
    first, *others = map(html.escape, notes)
    out = [f"<p><b>{first}</b></p>", *(f"<p>{note}</p>" for note in others), "<table>"]
    out += [*(_html_row([name, value]) for name, value in about.items()), "</table>", "<table>"]
    for section in found:
        title = ": ".join(filter(None, [section.heading, section.title]))
        out += [_html_row([title, *section.header[1:]], "th"), *map(_html_row, section.lines)]
    return "\n".join([*out, "</table>"])


def _html_row(line: list[str], tag: str = "td") -> str:
    name, *cells = map(html.escape, line)
    rest = "".join(f"<{tag}>{cell}</{tag}>" for cell in cells)
    return f'<tr><{tag} style="text-align:left;white-space:pre">{name}</{tag}>{rest}</tr>'
