"""The parts of a report that say what was fitted, and how."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping

from lavbridge.diagnostics import MAX_RHAT, MIN_ESS
from lavbridge.model.options import Options
from lavbridge.model.spec import Family
from lavbridge.posterior.convergence import cautions, identification_note, problems
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.files.report.blocks import Block, Table, Text, pairs
from lavbridge.posterior.files.saved import keywords, versions
from lavbridge.posterior.summary import facts

_SOFTWARE = {"r": "R", "python": "Python", "numpy": "NumPy", "numba": "Numba"}
_SYNTAX = (
    "The model in lavaan's syntax, with the defaults of its {kind}(). Read =~ as "
    '"is measured by", ~ as "is regressed on" and ~~ as "covaries with".'
)
_HOW_TO_READ = {
    Family.MIXTURE: f"{_SYNTAX} It holds in each of several latent classes: groups whose members are not known.",
    Family.CDM: 'Each person has or has not mastered each attribute. Read =~ as "is needed for", and '
    '-> as "must be mastered before".',
}


def description(posterior: Posterior) -> Iterator[Block]:
    """The syntax, the options that were given, and the ordinal items."""
    layout, data = posterior.spec.layout, posterior.spec.data
    family = posterior.spec.family
    yield Text(_HOW_TO_READ.get(family, _SYNTAX).format(kind=layout.kind))
    yield Text(textwrap.dedent(layout.syntax).strip(), "code")
    usual = keywords(Options())
    given = {
        name: _option_text(value)
        for name, value in keywords(layout.options).items()
        if name not in usual or value != usual[name]
    }
    if given:
        yield Table(["Option", "Value"], [list(pair) for pair in given.items()], [False, False])
    if data.categories and family is not Family.CDM:
        yield Text(
            f"Ordinal items, with a {layout.options.link} link on the {layout.options.parameterization} scale: "
            f"{', '.join(data.categories)}."
        )


def _option_text(value: object) -> str:
    if isinstance(value, Mapping):
        value = tuple(f"{name}: {text}" for name, text in value.items())
    return (", ".join(map(str, value)) or "none") if isinstance(value, tuple) else str(value)


def convergence(posterior: Posterior) -> Iterator[Block]:
    """Whether the draws can be trusted, and the figures behind that."""
    if doubts := problems(posterior):
        yield Text(
            "The random draws behind this page do not yet describe the model's results reliably: "
            "another run could give other numbers. More draws, firmer priors or a simpler model may help."
        )
        yield from (Text(doubt, "warning") for doubt in doubts)
    else:
        yield Text(
            "The results are summaries of random draws. The draws passed the checks of convergence, "
            "so another run would give nearly the same numbers. That does not say that the model fits."
        )
    if note := identification_note(posterior):
        yield Text(note, "warning")
    yield from (Text(caution, "warning") for caution in cautions(posterior))
    yield pairs(facts(posterior))
    yield Text(
        f"R-hat compares separate runs (chains) and should be under {MAX_RHAT}. The effective sample "
        f"size (ESS) is the number of independent draws that they are worth, and should be over {MIN_ESS}.",
        "aside",
    )


def priors(posterior: Posterior) -> Iterator[Block]:
    """Each prior with the parameters that have it."""
    spec, names = posterior.spec, defaultdict(list)
    texts, leader = spec.prior_texts(), spec.relations.leader
    explicit = {leader[j] for j in leader if spec.rows[j].prior}
    for k in (k for k in sorted(set(leader.values())) if texts[k]):
        stated = k in explicit or spec.priors.get(k) in spec.by_class.values()
        names[spec.rows[k].prior_class, texts[k], "stated" if stated else "default"].append(
            spec.rows[k].name
        )
    yield Text(
        "What was assumed about each parameter before the fit. Default priors are wide. Those "
        "marked [std] are on standardized values, so that no unit or choice of marker bears on them."
    )
    rows = [[prior, kind, source, ", ".join(them)] for (kind, prior, source), them in names.items()]
    yield Table(["Prior", "Class", "Source", "Parameters"], rows, [False] * 4)
    if spec.family is Family.CDM:
        return
    yield Text(
        "A variance's prior is on the scale in brackets, or else on the precision. A covariance's is "
        "on the correlation. After an item's first threshold, it is on the log of the gap below.",
        "aside",
    )


def provenance(posterior: Posterior) -> Iterator[Block]:
    """What is needed to repeat the fit."""
    sample = posterior.sample
    software = {_SOFTWARE.get(name, name): text for name, text in versions(posterior).items()}
    yield pairs({"Seed": str(sample.seed), "Sampler": sample.backend} | software)
