"""The printed summary, laid out like lavaan's."""

import html
import textwrap
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lavbridge.posterior.convergence import identification_note, problems
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.tables import parameters, summarize

_SAMPLERS = {"gibbs": "Gibbs", "nuts": "NUTS", "stan": "Stan", "direct": "Independent draws"}
_SECTIONS = (
    "Latent Variables",
    "Regressions",
    "Covariances",
    "Intercepts",
    "Thresholds",
    "Variances",
    "Scales y*",
    "Defined Parameters",
)
_SECTION_OF = dict(
    zip(("=~", "~", "~~", "~1", "|", "variance", "~*~", ":="), _SECTIONS, strict=True)
)


class Summary(str):
    """Text that shows as it is at a prompt, and as tables in a notebook."""

    html: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


@dataclass(frozen=True)
class Section:
    """A titled table of text, under the heading of its group or level."""

    heading: str
    title: str
    header: list[str]
    lines: list[list[str]]


def summary(posterior: Posterior, standardized: bool, prob: float, interval: str) -> Summary:
    """The verdict on convergence, facts about the run, then the estimates."""
    notes, about = verdict(posterior), facts(posterior)
    found = sections(posterior, standardized, prob, interval)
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
    return [first, *doubts, *filter(None, [identification_note(posterior)])]


def facts(posterior: Posterior) -> dict[str, str]:
    """The sampler, the data and the worst diagnostics."""
    sample, data = posterior.sample, posterior.spec.data
    about, (chains, draws, n_parameters) = data.description, sample.parameters.shape
    found = {
        "Sampler": f"{_SAMPLERS[sample.backend]} ({sample.backend}), seed {sample.seed}",
        "Draws": f"{chains} chains of {draws}, after {sample.n_warmup} of warm-up",
        "Largest R-hat": f"{np.fmax.reduce(sample.diagnostics.rhat):.3f}",
        "Smallest bulk and tail ESS": ", ".join(
            f"{np.fmin.reduce(ess):.0f}" for ess in sample.diagnostics[1:]
        ),
        "Number of model parameters": str(n_parameters),
        "Number of observations used": f"{about.n.sum():.0f}",
    }
    if data.n_groups > 1:
        found |= {
            f"  in group {label}": f"{n:.0f}"
            for label, n in zip(data.group_labels, about.n, strict=True)
        }
    if data.n_dropped:
        found["Number of rows left out"] = str(data.n_dropped)
    if about.incomplete.any():
        found["Number of missing patterns"] = str(about.n_patterns)
    if about.n_clusters is not None:
        found["Number of clusters"] = f"{about.n_clusters.sum():.0f}"
    return found


def sections(posterior: Posterior, standardized: bool, prob: float, interval: str) -> list[Section]:
    """The estimates by block and kind. As in lavaan, fixed covariates' moments are left out."""
    spec, table = posterior.spec, parameters(posterior, False, prob, interval)
    tails = [f"{100 * tail:g}%" for tail in ((1 - prob) / 2, (1 + prob) / 2)]
    header = [
        "",
        "Mean",
        "SD",
        *(tails if interval == "eti" else ["HDI.low", "HDI.high"]),
        "Rhat",
        "ESS",
    ]
    cells = [_cells(line) for line in table.to_dict("records")]
    if standardized:
        header.append("Std.all")
        for line, mean in zip(cells, summarize(posterior.reported(True))["mean"], strict=True):
            line.append(number(mean))
    dependent = {(row.block, row.target) for row in spec.rows if row.op in ("=~", "~")}
    grouped: dict[tuple[int, str], list[list[str]]] = {}
    previous: dict[tuple[int, str], str] = {}
    for row, line, prior in zip(spec.rows, cells, table["prior"], strict=True):
        kind = "variance" if row.op == "~~" and row.lhs == row.rhs else row.op
        if row.exogenous or (kind == "~1" and not row.free and row.value == 0):
            continue
        key = (row.block % (spec.graph.n_blocks + 1), _SECTION_OF[kind])
        lines, paired = grouped.setdefault(key, []), kind in ("=~", "~", "~~")
        if paired and previous.get(key) != row.lhs:
            previous[key] = row.lhs
            lines.append(
                [
                    f"{'.' if kind == '~~' and (row.block, row.lhs) in dependent else ''}{row.lhs} {row.op}"
                ]
            )
        name = row.rhs if paired else f"{row.lhs}|{row.rhs}" if kind == "|" else row.lhs
        dot = "." if kind in ("~~", "~1", "variance") and (row.block, name) in dependent else " "
        label = f" ({row.label})" if row.label and kind != ":=" else ""
        lines.append([f" {dot}{name}{label}", *line, prior])
    order = sorted(grouped, key=lambda key: (key[0], _SECTIONS.index(key[1])))
    return [
        Section(_heading(posterior, block), title, [*header, "Prior"], grouped[block, title])
        for block, title in order
    ]


def number(x: float) -> str:
    """Three decimals, or an exponent where those would hide the value."""
    return f"{x:.3f}" if x == 0 or 5e-4 <= abs(x) < 1e7 else f"{x:.2e}"


def _cells(line: dict) -> list[str]:  # type: ignore[type-arg]
    if line["sd"] == 0:
        return [number(line["mean"]), *[""] * 5]
    diagnostics = (
        ["", ""] if pd.isna(line["rhat"]) else [f"{line['rhat']:.3f}", f"{line['ess_bulk']:.0f}"]
    )
    return [*(number(line[name]) for name in ("mean", "sd", "lower", "upper")), *diagnostics]


def _heading(posterior: Posterior, block: int) -> str:
    graph, data = posterior.spec.graph, posterior.spec.data
    if block == graph.n_blocks:
        return ""
    group, level = divmod(block, graph.n_levels)
    parts = [f"Group {group + 1} [{data.group_labels[group]}]"] if data.n_groups > 1 else []
    if graph.n_levels > 1:
        parts.append(
            f"Level {level + 1} [{('within', posterior.spec.layout.options.cluster)[level]}]"
        )
    return ", ".join(parts)


def _text(notes: list[str], about: dict[str, str], found: list[Section]) -> str:
    out = [
        textwrap.fill(note, 100, subsequent_indent="  ", break_on_hyphens=False) for note in notes
    ]
    out += ["", *(f"  {name:<32}{value}" for name, value in about.items())]
    full = [line for section in found for line in (section.header, *section.lines) if len(line) > 1]
    widths = [max(map(len, column)) for column in zip(*full, strict=True)]
    heading = ""
    for section in found:
        if section.heading not in ("", heading):
            out += ["", "", f"{section.heading}:"]
        heading = section.heading
        out += ["", f"{section.title}:"]
        for name, *cells in (section.header, *section.lines):
            numbers = [
                cell.rjust(width) for cell, width in zip(cells[:-1], widths[1:], strict=False)
            ]
            out.append("  ".join(["", name.ljust(widths[0]), *numbers, *cells[-1:]]).rstrip())
    return "\n".join(out)


def _html(notes: list[str], about: dict[str, str], found: list[Section]) -> str:
    def row(cells: list[str], tag: str = "td") -> str:
        first = f'<{tag} style="text-align:left;white-space:pre">{html.escape(cells[0])}</{tag}>'
        return (
            f"<tr>{first}"
            + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells[1:])
            + "</tr>"
        )

    out = [
        f"<p><b>{html.escape(notes[0])}</b></p>",
        *(f"<p>{html.escape(note)}</p>" for note in notes[1:]),
    ]
    out += [
        "<table>",
        *(row([name, value]) for name, value in about.items()),
        "</table>",
        "<table>",
    ]
    for section in found:
        title = ": ".join(filter(None, [section.heading, section.title]))
        out += [row([title, *section.header[1:]], "th"), *map(row, section.lines)]
    return "\n".join([*out, "</table>"])
