"""Searches a mixture's many modes, and asks whether the best one needs all of its classes."""

import math
import warnings
from itertools import combinations

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.density.labelling import Labelling
from lavbridge.density.mixture import memberships
from lavbridge.density.mode import RIVAL_GAP, Mode, climb, polish, spread_around, valid_point
from lavbridge.density.orientation import align
from lavbridge.density.patterns import cases_of
from lavbridge.density.quadrature import values_at
from lavbridge.density.target import log_densities, log_likelihoods, new_target
from lavbridge.density.values import constrain, unconstrain
from lavbridge.kernels.mixture import Mixture
from lavbridge.model.spec import Spec

type Peak = tuple[Floats, float]  # u, and the log density there

TOO_MANY = "There may be too many classes"
_STARTS_A_CLASS, _MOST_ROUNDS = 8, 4  # a round has that many starts for each class
_WANTED_REPEATS = 3  # rounds go on until the best height has been reached this often
_SAME_HEIGHT = 0.05
_FINALISTS = 4


def mixture_mode(spec: Spec, likelihood: Mixture, rng: Generator) -> Mode:
    """The heaviest mode found, with interchangeable classes in order of size, and its rivals."""
    search = _Search(spec, likelihood, rng)
    peaks = [search.pooled]
    for _ in range(_MOST_ROUNDS if spec.n_classes > 1 else 0):
        peaks += [search.attempt(turn) for turn in range(_STARTS_A_CLASS * spec.n_classes)]
        peaks.sort(key=lambda peak: -peak[1])
        if peaks[0][1] - peaks[_WANTED_REPEATS - 1][1] < _SAME_HEIGHT:
            break
    peaks += search.swaps(peaks[0])
    return search.heaviest(sorted(peaks, key=lambda peak: -peak[1]))


def spare_classes(spec: Spec, likelihood: Mixture, mode: Mode) -> tuple[str, ...]:
    """A sentence for the summary, if the data do not need every class."""
    gain, k = _spare_class_gain(spec, likelihood, mode.u), spec.n_classes
    text = (
        f"{TOO_MANY}: the data do not need all {k}, as BIC is lower by "
        f"{gain:.1f} with one of them left out. A spare class tends to be empty or to copy another, "
        f"and its estimates say little. Try classes={k - 1}."
    )
    return (text,) if gain else ()


def _spare_class_gain(spec: Spec, likelihood: Mixture, mode: Floats) -> float:
    """The most by which BIC falls without a class that chance could have made; zero if there is none.

    BIC alone would also drop real classes that have many parameters. A class of d parameters that
    fits noise lowers the deviance by about 2 d, and seldom by more than 3 d + 12.
    """
    full = log_likelihoods(new_target(spec, likelihood), values_at(spec, mode))[0][0]
    gain = 0.0
    for c, d in enumerate(_own_parameters(spec)):
        target = new_target(spec, likelihood._replace(absent=c), spec.program.search)
        fewer = log_likelihoods(target, values_at(spec, climb(target, mode)[0]))[0][0]
        if (deviance := 2 * float(full - fewer)) < 3 * d + 12:
            gain = max(gain, d * math.log(len(likelihood.of_case)) - deviance)
    return gain


def _own_parameters(spec: Spec) -> list[int]:
    """How many parameters the model loses with each class."""
    classes: dict[int, set[int]] = {j: set() for j in spec.relations.parameters}
    for j, leader in spec.relations.leader.items():
        classes.get(leader, set()).add(spec.rows[j].block)
    first, *rest = (sum(own == {c} for own in classes.values()) for c in range(spec.n_classes))
    # Without the first class, the next one gives up the parameters that a reference lacks.
    return [max(first, min(rest)), *rest]


class _Search:
    """Climbs from partitions of the rows, and from random points around the pooled fit."""

    def __init__(self, spec: Spec, likelihood: Mixture, rng: Generator) -> None:
        self._spec, self._likelihood, self._rng = spec, likelihood, rng
        self._labelling, program = Labelling(spec), spec.program
        self._target = new_target(spec, likelihood, program.search)
        self._example = np.unique(likelihood.of_case, return_index=True)[1]
        about, columns = spec.data.description, spec.data.columns(spec.graph.observed)
        standardized = (cases_of(spec).values - about.pooled_mean) / about.pooled_sd
        self._rows = np.nan_to_num(standardized[:, columns])
        self._start = valid_point(spec, self._target, program, rng)
        self._center = self._fitted_to(rng.integers(spec.n_classes, size=len(self._rows)))
        self.pooled = climb(self._target, self._center)
        leaders = [spec.relations.leader.get(j, -1) for j in range(len(spec.rows))]
        shared = np.bincount(np.add(leaders, 1))[program.parameters + 1] >= spec.n_classes
        is_cell = [spec.rows[j].is_cell for j in program.parameters]
        self._root = np.diag(np.where(shared, 0.1, 1.0) * is_cell / program.spread)

    def attempt(self, turn: int) -> Peak:
        """k-means finds small and distant classes; random points, those that differ in slope or spread."""
        if turn % 2:
            size = (0.15, 0.3, 0.6)[turn // 2 % 3]
            start = spread_around(
                self._target, self._center, size * self._root, 1, self._rng, np.inf
            )
            return climb(self._target, start[0])
        return climb(self._target, self._fitted_to(self._partition(1 if turn % 4 else 10)))

    def swaps(self, best: Peak) -> list[Peak]:
        """Where the model tells classes apart, try the best partition under other labels."""
        kind, peaks = self._labelling.kind, []
        pairs = [(c, d) for c, d in combinations(range(len(kind)), 2) if kind[c] != kind[d]]
        while pairs:
            labels = self._memberships(best[0]).argmax(axis=0)
            for c, d in pairs:
                swapped = np.where(labels == c, d, np.where(labels == d, c, labels))
                peaks.append(climb(self._target, self._fitted_to(swapped)))
            previous, best = best, max(peaks, key=lambda peak: peak[1])
            if not best[1] > previous[1] + _SAME_HEIGHT:
                break
        return peaks

    def heaviest(self, peaks: list[Peak]) -> Mode:
        """Judge the highest peaks by their Laplace mass, so that no narrow spike wins."""
        modes: list[tuple[float, Mode]] = []
        previous = math.inf
        for u, height in peaks:
            if previous - height < _SAME_HEIGHT or len(modes) == _FINALISTS:
                continue
            previous = height
            if not any(self._is_near(u, mode) for _, mode in modes):
                mode = polish(self._target, self._in_order(polish(self._target, u).u))
                density = log_densities(self._target, mode.u, derive=False)[0][0]
                modes.append((density + _log_width(self._spec, mode), mode))
        modes.sort(key=lambda pair: -pair[0])
        (mass, best), rest = modes[0], modes[1:]
        rivals = [m.u for its, m in rest if mass - its < RIVAL_GAP and not self._is_near(m.u, best)]
        return Mode(best.u, best.root, tuple(rivals))

    def _partition(self, iterations: int) -> Ints:
        from scipy.cluster.vq import kmeans2

        k = self._spec.n_classes
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            # A cluster left empty makes a poor start and no more.
            warnings.simplefilter("ignore")
            seeds = self._seeds(k)
            labels = kmeans2(self._rows, seeds, iterations, minit="matrix")[1]
        return self._rng.permutation(k)[labels]

    def _seeds(self, k: int) -> Floats:
        """Rows that lie far apart, as in k-means++. scipy's fails where fewer than k are distinct."""
        seeds, distance = [], np.full(len(self._rows), 1e100)
        for _ in range(k):
            seeds.append(self._rows[self._rng.choice(len(distance), p=distance / distance.sum())])
            distance = np.minimum(distance, ((self._rows - seeds[-1]) ** 2).sum(axis=1) + 1e-9)
        return np.array(seeds)

    def _fitted_to(self, labels: Ints) -> Floats:
        """Some steps towards the mode that these classes of the cases would give."""
        known = self._target.likelihood._replace(known=labels[self._example].astype(np.int64))
        return climb(self._target._replace(likelihood=known), self._start, steps=15)[0]

    def _memberships(self, u: Floats) -> Floats:
        return next(memberships(self._spec, self._likelihood, values_at(self._spec, u)))

    def _in_order(self, u: Floats) -> Floats:
        tape, sizes = self._target.tape, self._memberships(u).sum(axis=1)
        ordered = unconstrain(tape, self._labelling.by_size(constrain(tape, u)[0], sizes))
        return ordered if np.isfinite(log_densities(self._target, ordered)[0][0]) else u

    def _is_near(self, u: Floats, mode: Mode) -> bool:
        """Whether a point, or its image under other labels and signs, lies in the bulk of a mode."""
        tape = self._target.tape
        point, reference = constrain(tape, np.array([u, mode.u]))[0]
        image = align(
            self._spec.program, self._labelling.matched(point[None], reference), reference
        )
        return bool(
            np.sum(np.linalg.solve(mode.root, unconstrain(tape, image[0]) - mode.u) ** 2) < 4
        )


def _log_width(spec: Spec, mode: Mode) -> float:
    """log |root|. Where the curvature all but vanishes, the width counts as a few of the data's units."""
    widths = np.linalg.svd(spec.program.spread[:, None] * mode.root, compute_uv=False)
    return float(np.log(np.clip(widths, 1e-300, 2.5)).sum())
