"""The default priors' distributions: each one's density, and draws from it."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.model.default_priors.tracing import Number, Tracing
from lavbridge.model.diagram import Node, source


class Student(NamedTuple):
    """A t around zero."""

    df: float
    scale: float


# Of a loading times its factor's SD, over the indicator's unit. A smaller scale pulls standardized
# loadings down in small samples, and a larger one inflates the raw loadings of a long test.
LOADINGS = Student(3.0, 1.4)
# Small samples often cannot rule out that an item has no error at all, so this tail is the posterior's.
ITEM_LOADINGS = Student(7.0, 1.3)
MEAN_DF = 3.0
LOG_SD_SPREAD, ITEM_LOG_SD_SPREAD = 1.0, 0.5
THRESHOLD_SD = 1.5


class Density(NamedTuple):
    """A log density on the scale on which it is stated, and the log Jacobian to the parameters."""

    stated: Number
    jacobian: Number


@dataclass
class Draws:
    """What a term needs to draw."""

    rng: Generator
    n: int
    signs: Mapping[int, float]  # of the leaders that are bounded at zero
    n_folded: int = 0  # how many of those have been drawn on their side alone

    def normal(self, k: int) -> Floats:
        """An array (k, n)."""
        return self.rng.standard_normal((k, self.n))

    def student(self, k: int, df: float) -> Floats:
        """From a spherical t."""
        return self.normal(k) / (
            1.0 if df == math.inf else np.sqrt(self.rng.chisquare(df, self.n) / df)
        )

    def signed(self, leader: int, x: Floats) -> Floats:
        """Draws that are symmetric about zero, on the side that a bound allows."""
        self.n_folded += leader in self.signs
        return self.signs[leader] * abs(x) if leader in self.signs else x


class Term(Protocol):
    """The prior of some parameters, given those of earlier terms."""

    @property
    def leaders(self) -> Sequence[int]:
        """The parameters."""

    def density(self, tracing: Tracing) -> Density:
        """At the tracing's values."""

    def draw(self, tracing: Tracing, draws: Draws) -> dict[int, Floats]:
        """Values for the parameters."""


def _log_student(squares: Number, k: int, df: float) -> Number:
    """The log density of a standard t in k dimensions, from the squared length."""
    if df == math.inf:
        return -0.5 * squares - k / 2 * math.log(2 * math.pi)
    constant = math.lgamma((df + k) / 2) - math.lgamma(df / 2) - k / 2 * math.log(df * math.pi)
    return constant - (df + k) / 2 * np.log(1 + squares / df)


def _log_deviations(tracing: Tracing, xs: list[Number], precision: Number) -> Density:
    """Of all but one of some independent normals with a flat prior on their mean, given that one."""
    m, average = len(xs), tracing.average(xs)
    squares = tracing.total([(x - average) ** 2 for x in xs]) * precision
    return Density(
        _log_student(squares, m - 1, math.inf) - math.log(m) / 2, (m - 1) / 2 * np.log(precision)
    )


def _draw_deviations(draws: Draws, k: int, given: Number, sd: Number) -> Floats:
    z = draws.normal(k + 1)
    return np.asarray(given + sd * (z[1:] - z[0]))


@dataclass(frozen=True)
class Variances:
    """The residual variances of one scale: their log SDs are normal around their average.

    `given` rows, which are fixed or have a stated prior, count as one more and set that average.
    Without any, the pooled SD over `unit` is half-t, or else `Loadings` gives it a prior by a marker.
    """

    leaders: Sequence[int]
    given: Sequence[int]
    spread: float
    unit: float | None

    def density(self, tracing: Tracing) -> Density:
        variances = [tracing.row(k) for k in self.leaders]
        log_sds = [0.5 * np.log(x) for x in variances]
        stated, jacobian = 0.0, -2 * tracing.total(log_sds) - len(log_sds) * math.log(2)
        log_sds += [self._given(tracing)] if self.given else []
        if len(log_sds) > 1:
            stated = sum(_log_deviations(tracing, log_sds, self.spread**-2))
        if self.unit is not None:
            square = tracing.average(variances) / (LOADINGS.scale * self.unit) ** 2
            stated += _log_student(square, 1, LOADINGS.df) + math.log(2)
            jacobian += 0.5 * np.log(square)
        return Density(stated, jacobian)

    def draw(self, tracing: Tracing, draws: Draws) -> dict[int, Floats]:
        given = self._given(tracing) if self.given else 0.0
        variances = np.exp(2 * _draw_deviations(draws, len(self.leaders), given, self.spread))
        if self.unit is not None:
            sd = LOADINGS.scale * self.unit * draws.student(1, LOADINGS.df)
            variances *= sd**2 / variances.mean(axis=0)
        return dict(zip(self.leaders, variances, strict=True))

    def _given(self, tracing: Tracing) -> Number:
        return tracing.average([0.5 * np.log(tracing.row(k)) for k in self.given])


class Path(NamedTuple):
    """A parameter that stands on some paths, or a scale's markers taken as one."""

    rows: Sequence[int]
    sources: tuple[Node, ...]
    targets: tuple[Node, ...]


@dataclass(frozen=True)
class Loadings:
    """The loadings of one scale, each times the factor's SD and over the indicator's unit, share a t.

    A marker is one of them. If it `sets_scale`, its prior is that of the factor's SD; otherwise
    the others are conditional on it.

    That t gives the length of k loadings the density r^(k - 1) near zero. Where the means show the
    loadings of a curve, nothing offsets that, and a small variance would be pushed up. There the
    direction stays uniform, and the loadings' root mean square is half-t.
    """

    paths: Sequence[Path]
    marker: Path | None
    sets_scale: bool
    is_curve: bool
    t: Student
    rank: float

    @property
    def leaders(self) -> list[int]:
        """The free loadings."""
        return [path.rows[0] for path in self.paths]

    def density(self, tracing: Tracing) -> Density:
        squares, logs = defaultdict(list), []
        for path in self.paths:
            unit = self._unit(tracing, path)
            squares[path.sources].append((tracing.row(path.rows[0]) / unit) ** 2)
            logs.append(-np.log(unit))
        lengths = []
        for sources, own in squares.items():
            variance = tracing.variance(sources, self.rank)
            lengths.append(variance * tracing.total(own))
            logs.append(len(own) / 2 * np.log(variance))
        k, length, jacobian = len(self.paths), tracing.total(lengths), sum(logs)
        if self.marker is None:
            return Density(_log_student(length, k, self.t.df), jacobian)
        marker = self._squared_marker(tracing, self.marker)
        if self.is_curve:
            stated, jacobian = (
                _log_student(length / marker, k, 1.0),
                jacobian - k / 2 * np.log(marker),
            )
            if not self.sets_scale:
                return Density(stated, jacobian)
            square = (length + marker) / (k + 1)
            stated += _log_student(square, 1, self.t.df) + math.log(2)
            return Density(stated, jacobian + 0.5 * np.log(square))
        joint = _log_student(length + marker, k + 1, self.t.df)
        if self.sets_scale:
            # `Variances` leaves the prior flat in the log of the pooled SD.
            return Density(joint + math.log(2), jacobian + 0.5 * np.log(marker))
        return Density(joint - _log_student(marker, 1, self.t.df), jacobian)

    def draw(self, tracing: Tracing, draws: Draws) -> dict[int, Floats]:
        """A marker that sets the scale is drawn like the others. The caller must rescale to its value."""
        found = {}
        if self.marker is None:
            z = list(draws.student(len(self.paths), self.t.df))
        else:
            marker = self._squared_marker(tracing, self.marker)
            *z, size = self._beside_marker(draws, marker)
            rows = tracing.setting.diagram.rows
            if self.sets_scale:
                found = {k: abs(size) / np.sqrt(marker) * rows[k].value for k in self.marker.rows}
        for path, own in zip(self.paths, z, strict=False):
            unit = self._unit(tracing, path) / np.sqrt(tracing.variance(path.sources, self.rank))
            found[path.rows[0]] = draws.signed(path.rows[0], own * unit)
        return found

    def _beside_marker(self, draws: Draws, marker: Number) -> list[Floats]:
        """The loadings in the t's units, with the marker last."""
        k, df, size = len(self.paths), self.t.df, np.sqrt(marker)
        if self.is_curve:
            ratios = draws.student(k, 1.0)
            if self.sets_scale:
                size = abs(draws.student(1, df)[0]) * np.sqrt(
                    (k + 1) / (1 + (ratios**2).sum(axis=0))
                )
            return [*(ratios * size), size]
        if self.sets_scale:
            return list(draws.student(k + 1, df))
        return [*(draws.student(k, df + 1) * np.sqrt((df + marker) / (df + 1))), size]

    def _squared_marker(self, tracing: Tracing, marker: Path) -> Number:
        rows = tracing.setting.diagram.rows
        square = sum(rows[k].value ** 2 for k in marker.rows) / len(marker.rows)
        return (
            square * tracing.variance(marker.sources, self.rank) / self._unit(tracing, marker) ** 2
        )

    def _unit(self, tracing: Tracing, path: Path) -> Number:
        squares = [tracing.squared_unit(node) for node in path.targets]
        return self.t.scale * np.sqrt(tracing.average(squares))


@dataclass(frozen=True)
class Slopes:
    """The slopes of an equation, or of several that ties join, share a t.

    Its squared length is the variance that they explain over the outcome's squared unit, as under
    Zellner's g prior. Columns enter with their covariances, `root` root', and unobserved causes with
    their variances alone.
    """

    on_columns: Sequence[int]
    root: Floats  # lower triangular
    others: Sequence[Path]
    scales: Mapping[Node, float]  # by outcome
    df: float
    rank: float

    @property
    def leaders(self) -> list[int]:
        """The slopes."""
        return [*self.on_columns, *(path.rows[0] for path in self.others)]

    def density(self, tracing: Tracing) -> Density:
        slopes = [tracing.row(k) for k in self.on_columns]
        squares = [
            tracing.total([slopes[i] * column[i] for i in np.flatnonzero(column)]) ** 2
            for column in self.root.T
        ]
        logs = [np.log(np.diag(self.root)).sum()]
        for path in self.others:
            weight = self._weight(tracing, path)
            squares.append(tracing.row(path.rows[0]) ** 2 * weight)
            logs.append(0.5 * np.log(weight))
        k, unit = len(squares), self._squared_unit(tracing)
        stated = _log_student(tracing.total(squares) / unit, k, self.df)
        return Density(stated, sum(logs) - k / 2 * np.log(unit))

    def draw(self, tracing: Tracing, draws: Draws) -> dict[int, Floats]:
        m = len(self.on_columns)
        z = draws.student(m + len(self.others), self.df) * np.sqrt(self._squared_unit(tracing))
        found = dict(zip(self.on_columns, np.linalg.solve(self.root.T, z[:m]), strict=True))
        if m == 1:
            found = {k: draws.signed(k, x) for k, x in found.items()}
        for path, own in zip(self.others, z[m:], strict=True):
            k = path.rows[0]
            found[k] = draws.signed(k, own / np.sqrt(self._weight(tracing, path)))
        return found

    def _weight(self, tracing: Tracing, path: Path) -> Number:
        return tracing.variance(path.sources, self.rank) * (len(path.rows) / len(self.scales))

    def _squared_unit(self, tracing: Tracing) -> Number:
        return tracing.average(
            [s**2 * tracing.squared_slope_unit(node) for node, s in self.scales.items()]
        )


@dataclass(frozen=True)
class Mean:
    """An intercept, by the implied means of the continuous variables that it alone can move.

    These `anchors` are centred on the sample's means, by least squares if there are several.
    Without any, the node's own mean is centred on zero.
    """

    leader: int
    nodes: Sequence[Node]
    reached: Sequence[Node]  # in causal order, from `nodes` down to the anchors
    anchors: Sequence[Node]
    width: float
    df: float
    rank: float

    @property
    def leaders(self) -> list[int]:
        """The intercept."""
        return [self.leader]

    def density(self, tracing: Tracing) -> Density:
        center, precision = self._center_and_precision(tracing)
        z = (tracing.row(self.leader) - center) * np.sqrt(precision)
        return Density(_log_student(z**2, 1, self.df), 0.5 * np.log(precision))

    def draw(self, tracing: Tracing, draws: Draws) -> dict[int, Floats]:
        center, precision = self._center_and_precision(tracing)
        return {self.leader: center + draws.student(1, self.df)[0] / np.sqrt(precision)}

    def _center_and_precision(self, tracing: Tracing) -> tuple[Number, Number]:
        setting, diagram = tracing.setting, tracing.setting.diagram
        if not self.anchors:
            rest = tracing.average([tracing.mean(node, self.rank) for node in self.nodes])
            return -rest, tracing.information(self.nodes[0]) / self.width**2
        effect: dict[Node, Number] = dict.fromkeys(self.nodes, 1.0)
        for node in self.reached:
            causes = [(k, source(diagram.rows[k])) for k in setting.paths(node, math.inf)]
            effect[node] = tracing.total(
                [tracing.row(k) * effect[c] for k, c in causes if c in effect]
            )
        gaps = [setting.sample_mean[a[1]] - tracing.mean(a, self.rank) for a in self.anchors]
        size = tracing.total([effect[a] ** 2 for a in self.anchors])
        center = tracing.total([effect[a] * gap for a, gap in zip(self.anchors, gaps, strict=True)])
        variance = sum(setting.units.size[1, name] ** 2 for _, name in self.anchors)
        return center / size, size / (self.width**2 * variance)


@dataclass(frozen=True)
class MeanDifferences:
    """The means of one scale's nodes are normal around their average, of which `given` are one more."""

    nodes: Mapping[int, Sequence[Node]]  # by leader
    given: Sequence[Node]
    width: float
    rank: float

    @property
    def leaders(self) -> list[int]:
        """The intercepts."""
        return list(self.nodes)

    def density(self, tracing: Tracing) -> Density:
        means = [tracing.row(k) + self._rest(tracing, nodes) for k, nodes in self.nodes.items()]
        precision = tracing.information(self.given[0]) / self.width**2
        return _log_deviations(tracing, [*means, self._rest(tracing, self.given)], precision)

    def draw(self, tracing: Tracing, draws: Draws) -> dict[int, Floats]:
        sd = self.width / np.sqrt(tracing.information(self.given[0]))
        means = _draw_deviations(draws, len(self.nodes), self._rest(tracing, self.given), sd)
        pairs = zip(self.nodes.items(), means, strict=True)
        return {k: mean - self._rest(tracing, nodes) for (k, nodes), mean in pairs}

    def _rest(self, tracing: Tracing, nodes: Sequence[Node]) -> Number:
        return tracing.average([tracing.mean(node, self.rank) for node in nodes])


@dataclass(frozen=True)
class Threshold:
    """In SDs of y*: normal around its mean or, above another threshold, lognormal in the gap."""

    leader: int
    items: tuple[Node, ...]
    below: int | None

    @property
    def leaders(self) -> list[int]:
        """The threshold."""
        return [self.leader]

    def density(self, tracing: Tracing) -> Density:
        gap, variance = (
            tracing.row(self.leader) - self._origin(tracing),
            tracing.item_variance(self.items),
        )
        if self.below is None:
            square, jacobian = gap**2 / variance, -0.5 * np.log(variance)
        else:
            square, jacobian = (np.log(gap) - 0.5 * np.log(variance)) ** 2, -np.log(gap)
        stated = _log_student(square / THRESHOLD_SD**2, 1, math.inf)
        return Density(stated, jacobian - math.log(THRESHOLD_SD))

    def draw(self, tracing: Tracing, draws: Draws) -> dict[int, Floats]:
        z, sd = THRESHOLD_SD * draws.normal(1)[0], np.sqrt(tracing.item_variance(self.items))
        return {self.leader: self._origin(tracing) + sd * (z if self.below is None else np.exp(z))}

    def _origin(self, tracing: Tracing) -> Number:
        if self.below is not None:
            return tracing.row(self.below)
        return tracing.average([tracing.mean(item) for item in self.items])
