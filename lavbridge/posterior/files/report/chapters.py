"""The report's chapters, in words that a co-author can follow."""

from collections.abc import Callable, Iterator

from lavbridge.errors import LavbridgeError
from lavbridge.posterior.convergence import problems
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.files.report import criticism, estimates, model, pictures
from lavbridge.posterior.files.report.blocks import Block, Text

type Part = Callable[[Posterior], Iterator[Block]]

_CHAPTERS: dict[str, list[Part]] = {
    "Model": [model.description],
    "Convergence": [model.convergence, pictures.traces],
    "Diagram": [pictures.diagrams],
    "Estimates": [estimates.estimates],
    "Fit": [criticism.measures, criticism.fit_indices, criticism.omegas],
    "Checks": [
        pictures.predictive_check,
        criticism.largest_residuals,
        criticism.influence,
        criticism.prior_sensitivity,
    ],
    "Priors": [model.priors],
    "Versions and seed": [model.provenance],
}
_NEED_A_POSTERIOR = ("Fit", "Checks")


def headline(posterior: Posterior) -> str:
    """The verdict at the top of the page."""
    first = (
        "The sampler did not converge. Do not report these numbers."
        if problems(posterior)
        else "The sampler converged."
    )
    prior = " These draws come from the priors alone, not from a fit to the data."
    return first + (prior if posterior.sample.prior_only else "")


def chapters(posterior: Posterior) -> dict[str, list[Block]]:
    """Each chapter's blocks, by its title."""
    absent = _NEED_A_POSTERIOR * posterior.sample.prior_only
    absent += ("Diagram",) * (Trait.PATHS not in posterior.family.traits)
    return {
        title: [block for part in parts for block in _attempt(part, posterior)]
        for title, parts in _CHAPTERS.items()
        if title not in absent
    }


def _attempt(part: Part, posterior: Posterior) -> Iterator[Block]:
    try:
        yield from part(posterior)
    except LavbridgeError as error:
        yield Text(f"Not shown. {error}", "aside")
