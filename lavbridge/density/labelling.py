"""Which of a mixture's classes are interchangeable, and how draws are put under one labelling.

Permuting the classes permutes the table's rows. Where the first class is a reference, with its
logits at zero or a factor's mean or variance fixed, the same model is then restated against the
new first class: every class's logits, and each unobserved variable, shift and scale alike.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.density.mixture import prior_memberships
from lavbridge.density.values import as_rows, constrain, evaluate, implied_moments, in_chunks
from lavbridge.model.classes import row_key
from lavbridge.model.constraints import defined_values
from lavbridge.model.expressions import evaluate as evaluate_tree
from lavbridge.model.links import ITEM_UNITS
from lavbridge.model.log_prior import is_symmetric
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role


class Labelling:
    """An order lists, for each new class, the old class that it takes over."""

    def __init__(self, spec: Spec) -> None:
        self._spec, self._k = spec, spec.n_classes
        alike = defaultdict(list)
        for j, row in enumerate(spec.rows):
            if row.block >= 0:
                alike[row.is_cell, row_key(row.lhs, row.op, row.rhs)].append(j)
        whole = [same for same in alike.values() if len(same) == self._k]
        self._is_regular = len(whole) == len(alike)
        self._rows = np.array(whole)  # (kind of row, class)
        unobserved = {*spec.graph.latent, *spec.data.categories}
        anchors = [
            (spec.rows[same[0]], same)
            for same in whole
            if spec.rows[same[0]].is_cell
            and spec.rows[same[0]].lhs in unobserved
            and not spec.rows[same[0]].free
        ]
        self._origins = {row.lhs: same[0] for row, same in anchors if row.op == "~1"}
        self._scales = {
            row.lhs: same[0]
            for row, same in anchors
            if row.role is Role.VARIANCE and row.value > 0 and any(spec.rows[j].free for j in same)
        }

    @property
    def rescales(self) -> bool:
        """Whether the first class sets the scale of some variable for the others."""
        return bool(self._scales)

    @cached_property
    def kind(self) -> Ints:
        """For each class, the first of the classes with which it is interchangeable."""
        kind, values = np.arange(self._k), self._generic_values()
        for c in range(1, self._k if self._is_regular and len(values) else 0):
            earlier = np.unique(kind[:c]).tolist()
            kind[c] = next((d for d in earlier if self._can_swap(values, c, d)), c)
        return kind

    def permuted(self, parameters: Floats, order: Sequence[int] | Ints) -> Floats:
        """The parameters (..., parameter) of the same distribution, with its classes in that order."""
        if list(order) == sorted(order):
            return parameters
        values = evaluate(self._spec.program.prior, parameters)[0]
        return self._restated(self._moved(values, order))[..., self._spec.program.parameters]

    def by_size(self, parameters: Floats, sizes: Floats) -> Floats:
        """With interchangeable classes from the largest to the smallest."""
        order = np.arange(self._k)
        for first in np.unique(self.kind):
            members = np.flatnonzero(self.kind == first)
            order[members] = members[np.argsort(-sizes[members], stable=True)]
        return self.permuted(parameters, order)

    def orders(self, parameters: Floats, reference: Floats) -> Ints:
        """For each row of parameters, the order in which its classes best match the reference's."""
        from scipy.optimize import linear_sum_assignment

        spec, allowed = self._spec, self.kind[:, None] == self.kind
        values, pivot = (
            evaluate(spec.program.prior, as_rows(x))[0] for x in (parameters, reference)
        )
        losses = np.concatenate(
            [_losses(spec, part, pivot) for part in in_chunks(spec.graph, values)]
        )
        losses = np.where(allowed, np.nan_to_num(losses, nan=1e100, posinf=1e100), np.inf)
        return np.array([linear_sum_assignment(loss)[1] for loss in losses])

    def matched(self, parameters: Floats, reference: Floats) -> Floats:
        """Each draw (..., parameter) under the labels of the reference."""
        if len(set(self.kind.tolist())) == self._k:
            return parameters
        out = np.array(as_rows(parameters))
        orders, which = np.unique(self.orders(out, reference), axis=0, return_inverse=True)
        for j, order in enumerate(orders):
            out[which == j] = self.permuted(out[which == j], order)
        return out.reshape(parameters.shape)

    def _moved(self, values: Floats, order: Sequence[int] | Ints) -> Floats:
        out, logits = values.copy(), self._spec.graph.logits
        out[..., self._rows] = values[..., self._rows[:, order]]
        out[..., logits] -= out[..., logits[:1]]
        return out

    def _restated(self, values: Floats) -> Floats:
        """Replace each unobserved v by v / scale - origin, so that the first class's fixed values hold."""
        rows, graph, out = self._spec.rows, self._spec.graph, values.copy()
        cells = [(j, row) for j, row in enumerate(rows) if row.is_cell]
        scale = {name: np.sqrt(out[..., j] / rows[j].value) for name, j in self._scales.items()}
        first = graph.paths[graph.paths[:, 1] == 0, 0]
        # A factor follows the scale of its marker.
        for row in (rows[j] for j in first[::-1] if not rows[j].free):
            if row.target in scale and row.source in graph.latent:
                scale.setdefault(row.source, scale[row.target])
        for j, row in cells if scale else ():
            source = 1.0 if row.op in ("~1", "|") else scale.get(row.source, 1.0)
            out[..., j] *= (1 / source if row.op == "~~" else source) / scale.get(row.target, 1.0)
        origin = {name: out[..., j] - rows[j].value for name, j in self._origins.items()}
        for j in first:
            if rows[j].target in origin:
                origin[rows[j].target] += out[..., j] * origin.get(rows[j].source, 0.0)
        intercept = {(row.block, row.lhs): j for j, row in cells if row.op == "~1"}
        for j, row in cells:
            if row.op in ("~1", "|"):
                out[..., j] -= origin.get(row.lhs, 0.0)
            elif row.op != "~~" and row.source in origin:
                out[..., intercept[row.block, row.target]] += out[..., j] * origin[row.source]
        return out

    def _generic_values(self) -> Floats:
        """The table at some valid points that have no symmetry of their own."""
        program, rng = self._spec.program, np.random.default_rng(0)
        sizes = np.repeat([0.3, 0.03, 1.0, 3.0], 50)[:, None]
        u = rng.standard_normal((len(sizes), len(program.spread))) * sizes / program.spread
        parameters, density = constrain(program.prior, u)
        return evaluate(program.prior, parameters[np.isfinite(density)][:5])[0]

    def _can_swap(self, values: Floats, c: int, d: int) -> bool:
        """Whether fixed values, ties, constraints and priors all treat two classes alike."""
        program, order = self._spec.program, np.arange(self._k)
        order[[c, d]] = d, c
        moved = self._moved(values, order)
        with np.errstate(all="ignore"):
            image = self._restated(moved)
        rebuilt, density = evaluate(program.prior, image[:, program.parameters])
        return bool(
            np.isfinite(density).all()
            and np.allclose(rebuilt / program.unit, image / program.unit)
            and np.allclose(self._slacks(values), self._slacks(image))
            and self._priors_agree(c, d, (abs(image - moved) > 1e-9 * program.unit).any(axis=0))
        )

    def _slacks(self, values: Floats) -> Floats:
        """How far each inequality is from failing, in order of size."""
        relations = self._spec.relations
        named = {label: values[:, j] for label, j in relations.row_named.items()}
        with np.errstate(all="ignore"):
            named |= defined_values(relations, named.__getitem__)
            slacks = [
                evaluate_tree(constraint.excess, named.__getitem__)
                for constraint in relations.constraints
                if constraint.op != "=="
            ]
        return np.sort(np.broadcast_arrays(values[:, 0] * 0, *slacks), axis=0)

    def _priors_agree(self, c: int, d: int, restated: Bools) -> bool:
        """A bound or a prior that the user gave a restated row says which class is the reference."""
        spec = self._spec

        def stated(j: int) -> object:
            return spec.priors.get(spec.relations.leader.get(j, -1)), spec.rows[j].bounds

        for row in (spec.rows[j] for j in np.flatnonzero(restated) if spec.rows[j].free):
            given = None if row.op == "~~" else spec.by_class.get(row.prior_class)
            if row.prior or row.is_bounded or (given and not is_symmetric(row, given)):
                return False
        pairs = self._rows[:, [c, d]].tolist()
        return all(
            stated(i) == stated(j) for i, j in pairs if spec.rows[i].free and spec.rows[j].free
        )


def _losses(spec: Spec, values: Floats, pivot: Floats) -> Floats:
    """How badly each class of each draw fits each class of the pivot: (draw, pivot's class, class).

    It is the cross-entropy of their shares and of what they imply for the data, so it does not
    depend on the factors' signs or scales, and needs no rows.
    """
    share, mean, cov, above = _profiles(spec, values)
    its_share, its_mean, its_cov, its_above = (x[0] for x in _profiles(spec, pivot))
    about, x = spec.data.description, spec.data.columns(spec.graph.covariates)
    z = np.eye(1 + len(x))
    z[1:, 1:] = about.covariance[0][np.ix_(x, x)]
    precision, losses = np.linalg.inv(cov), []
    constant = np.linalg.slogdet(cov)[1] / 2 - np.log(share + 1e-300)
    weight = len(spec.data.categories) / max(above.shape[-1], 1)
    for c in range(spec.n_classes):
        gap = mean - its_mean[c]
        normal = (precision * its_cov[c]).sum(axis=(2, 3))
        normal += (precision @ gap * (gap @ z)).sum(axis=(2, 3))
        items = np.log(above) @ its_above[c] + np.log1p(-above) @ (1 - its_above[c])
        losses.append(its_share[c] * (constant + normal / 2 - weight * items))
    return np.stack(losses, axis=1)


def _profiles(spec: Spec, values: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Each class's share, mean coefficients, covariance, and rough chance of passing each threshold.

    An item's y* is standardized, which leaves its location to the thresholds.
    """
    graph, k, p = spec.graph, spec.n_classes, len(spec.graph.observed)
    mean, cov = implied_moments(graph, values)
    mean, cov = mean[:, :, :p], cov[:, :, :p, :p]
    ordinal = np.array([name in spec.data.categories for name in graph.observed])
    sd = np.where(ordinal, np.sqrt(np.diagonal(cov, axis1=2, axis2=3)), 1.0)
    row, block, item, _ = graph.thresholds[np.lexsort(graph.thresholds[:, [3, 2, 1]].T)].T
    distance = (mean[:, block, item, 0] - values[:, row]) / sd[:, block, item]
    above = 1 / (1 + np.exp(np.clip(-1.7 * distance / ITEM_UNITS[spec.link], -30, 30)))
    mean = mean / sd[..., None]
    mean[:, :, ordinal, 0] = 0.0
    share = prior_memberships(spec, values, np.append(1.0, graph.logit_center)[None])[..., 0]
    cov = cov / (sd[..., None] * sd[..., None, :])
    return share, mean, cov, above.reshape(len(values), k, len(row) // k)
