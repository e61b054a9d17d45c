"""Which native route is quickest for a model.

Costs are formulas in microseconds, fitted to `benchmarks/scale.py` and `benchmarks/ordinal.py`.
They never look at the clock, so that a seed fixes the choice.
"""

import math
from typing import Any

from lavbridge.backends.gibbs import sweep_cost
from lavbridge.density.completions import Completion, label_completion, new_completion
from lavbridge.density.held import can_hold
from lavbridge.density.target import gradient_cost, new_target
from lavbridge.model.spec import Family, Spec

_ITERATIONS_PER_GIBBS_DRAW = 2.5  # to match the effective size of one NUTS draw
_CHEAP_GRADIENT = 30.0  # below this, a sweep's fixed costs always lose


def gibbs_completion(spec: Spec, likelihood: Any, backend: str) -> Completion | None:
    """What Gibbs needs, if it is asked for or beats NUTS: with many patterns of holes."""
    if spec.family is Family.MIXTURE:
        return label_completion(spec, likelihood) if backend == "gibbs" else None
    if backend == "gibbs":
        return new_completion(spec, reduce=True)
    if backend != "auto" or spec.data.categories or spec.graph.n_levels > 1:
        return None
    gradient = gradient_cost(new_target(spec, likelihood))
    if gradient < _CHEAP_GRADIENT:
        return None
    completion = new_completion(spec, reduce=True)
    gibbs = _ITERATIONS_PER_GIBBS_DRAW * sweep_cost(completion)
    return completion if gibbs < _leapfrog_steps(spec) * gradient else None


def responses_need_gibbs(spec: Spec, backend: str) -> bool:
    """Whether Gibbs takes the steps between draws of y*. With clusters a gradient is dear."""
    return backend == "gibbs" or (backend == "auto" and spec.graph.n_levels > 1)


def prefers_scores(spec: Spec) -> bool:
    """Whether NUTS should hold each row's factor scores, and not the y* behind its items.

    A binary response says little about its y*, but the scores cost the cube of their number.
    """
    sizes = [len(spec.data.categories.get(name, ())) for name in spec.graph.observed]
    is_test = set(sizes) == {2} and 0 < len(spec.graph.latent) <= 5 and spec.graph.n_levels == 1
    return is_test and can_hold(spec)


def dearest_grid(spec: Spec) -> float:
    """The cost of a gradient on a grid beyond which it is quicker to draw the y* behind the items."""
    if not spec.graph.latent:
        # There is then no grid to pay for, and a strong predictor would pin each y*.
        return math.inf
    # A response says less about its y* where one category holds most of them. Mixing then slows,
    # or cells must be held as quantiles, which is dear.
    commonest = max(
        counts.max() / counts.sum() for counts in spec.data.description.category_counts.values()
    )
    cells = spec.data.description.n.sum() * len(spec.data.categories)
    augmented = 0.2 / (1 - commonest) * cells * (1 + len(spec.graph.observed) / 40)
    return float(augmented / (1.1 * _leapfrog_steps(spec)))


def _leapfrog_steps(spec: Spec) -> int:
    """The usual length of a trajectory on a nearly normal posterior."""
    return 5 if len(spec.program.parameters) < 100 else 8
