"""Which native route is quickest for a model.

Costs are formulas in microseconds, fitted to `benchmarks/scale.py` and `benchmarks/ordinal.py`.
They never look at the clock, so that a seed fixes the choice.
"""

from typing import Any

from lavbridge.backends.gibbs import sweep_cost
from lavbridge.density.completions import new_completion
from lavbridge.density.likelihood import marginal_likelihood
from lavbridge.density.target import gradient_cost, new_target
from lavbridge.model.spec import Spec

_ITERATIONS_PER_GIBBS_DRAW = 2.5  # to match the effective size of one NUTS draw
_CHEAP_GRADIENT = 30.0  # below this, a sweep's fixed costs always lose


def prefers_gibbs(spec: Spec, likelihood: Any) -> bool:
    """Whether Gibbs beats NUTS on the marginal likelihood: with many patterns or many variables."""
    gradient = gradient_cost(new_target(spec, likelihood))
    if spec.data.categories or spec.graph.n_levels > 1 or gradient < _CHEAP_GRADIENT:
        return False
    gibbs = _ITERATIONS_PER_GIBBS_DRAW * sweep_cost(new_completion(spec, reduce=True))
    return gibbs < _leapfrog_steps(spec) * gradient


def prefers_augmentation(spec: Spec) -> bool:
    """Whether NUTS is quicker drawing the responses behind ordinal items than summing over a grid."""
    likelihood = marginal_likelihood(spec)
    if likelihood is None:
        return True
    # A response says less about its y* where one category holds most of them, and mixing slows.
    commonest = max(
        counts.max() / counts.sum() for counts in spec.data.description.category_counts.values()
    )
    cells = spec.data.description.n.sum() * len(spec.data.categories)
    augmented = 0.2 / (1 - commonest) * cells * (1 + len(spec.graph.observed) / 40)
    return bool(augmented < 0.8 * _leapfrog_steps(spec) * likelihood.cost)


def _leapfrog_steps(spec: Spec) -> int:
    """The usual length of a trajectory on a nearly normal posterior."""
    return 7 if len(spec.program.parameters) < 200 else 15
