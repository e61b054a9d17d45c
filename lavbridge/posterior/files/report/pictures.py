"""The report's pictures. None of them has a point for a person."""

from collections.abc import Iterator

from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.files.report.blocks import Block, Text, figure, svg
from lavbridge.posterior.plots import paths
from lavbridge.posterior.plots.checks import plot_ppmc
from lavbridge.posterior.plots.parameters import plot_trace

_MOST_DIAGRAMS, _REPLICATES = 6, 200
_KEY = (
    "Standardized means of the draws. Ovals are factors and boxes observed variables, each with its "
    "residual variance. Dashed paths were fixed; the 95% intervals of grey ones include zero."
)


def diagrams(posterior: Posterior) -> Iterator[Block]:
    """The path diagram of each of the first few groups or classes."""
    kind, labels = posterior.family.groups
    for number, label in enumerate(labels[:_MOST_DIAGRAMS]):
        caption = [f"{kind} {label}."] * (len(labels) > 1) + [_KEY] * (number == 0)
        yield svg(paths.svg(posterior, True, label), " ".join(caption))
    if len(labels) > _MOST_DIAGRAMS:
        yield Text(f"These are the first {_MOST_DIAGRAMS} of {len(labels)} diagrams.", "aside")


def traces(posterior: Posterior) -> Iterator[Block]:
    """The chains of the parameters that mix worst."""
    yield figure(
        plot_trace(posterior, None, False),
        "Each colour is a chain. The curves on the left should agree, and the lines on the right "
        "should form one level band.",
    )


def predictive_check(posterior: Posterior) -> Iterator[Block]:
    """The data beside data simulated from the fit."""
    yield Text("Real and simulated data", "heading")
    several = len(posterior.spec.graph.observed) > 2
    check, what = (
        ("item_total", "correlation with the others") if several else ("item_means", "mean")
    )
    yield figure(
        plot_ppmc(posterior, check, _REPLICATES),
        f"Each variable's {what}, in the real data and in {_REPLICATES} data sets simulated from the "
        "fit. A real value far outside the simulated ones is something that the model misses.",
    )
