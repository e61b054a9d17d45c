"""Sorts the parameters that have no prior of their own into the default priors' terms."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.model.constraints import Relations
from lavbridge.model.default_priors.terms import (
    ITEM_LOADINGS,
    ITEM_LOG_SD_SPREAD,
    LOADINGS,
    LOG_SD_SPREAD,
    MEAN_DF,
    THRESHOLD_SD,
    Density,
    Loadings,
    Mean,
    MeanDifferences,
    Path,
    Slopes,
    Student,
    Term,
    Threshold,
    Variances,
)
from lavbridge.model.default_priors.tracing import LAST, Number, Setting, Tracing
from lavbridge.model.diagram import Diagram, Node, is_path, source, target
from lavbridge.model.graph import connected
from lavbridge.model.limits import find_neighbours
from lavbridge.model.scales import Scale
from lavbridge.model.table import Role, Row

SLOPES = Student(2.0, 3.5)
# A predictor's cluster part may not vary, which leaves its slope with the prior's tail.
CLUSTER_PART_SLOPES = Student(15.0, 3.5)
# Over the residual SD. One standardized slope then has the arcsine prior of a factor correlation.
FACTOR_SLOPES = Student(1.0, 1.0)
ITEM_SLOPES = Student(2.0, 1.0)
LOOP_SLOPES = Student(2.0, 0.7)  # keeps paths off the ridge along which they and the residuals grow
MEAN_WIDTH = 10.0
CLASS_MEAN_WIDTH = 2.5  # a latent class may hold few rows or none
CURVE_TEXT = "uniform[direction]"
BY_LOADINGS, BY_INTERCEPTS = "implied[loadings]", "implied[intercepts]"


@dataclass(frozen=True, eq=False)
class Defaults:
    """Terms in an order in which each depends on earlier ones alone."""

    setting: Setting
    terms: tuple[Term, ...]
    texts: Mapping[int, str]  # by leader: what the table shows

    def densities(
        self, row: Callable[[int], Number], total: Callable[..., Number] = sum
    ) -> list[Density]:
        """Each term's, given the value of each row."""
        tracing = Tracing(self.setting, row, total)
        return [term.density(tracing) for term in self.terms]

    def log_volume(self, row: Callable[[int], Number], total: Callable[..., Number]) -> Number:
        """What an optimizer must add to the log density, for want of the volume around its point.

        As a marker-scaled factor shrinks, so do its slopes and means, while its loadings grow. If
        the former are more, the density rises without bound in a neck that holds no mass.
        """
        tracing, diagram, terms = Tracing(self.setting, row, total), self.setting.diagram, []
        coefficients = {k for k in self.texts if diagram.rows[k].role is Role.COEFFICIENT}
        for scale in dict.fromkeys(self.setting.scale_of.values()):
            excess = sum(scale.powers[k] for k in coefficients & scale.powers.keys())
            if scale.markers and scale.loadings and excess > 0:
                terms.append(excess / 2 * np.log(tracing.variance(tuple(scale.nodes))))
        return total(terms)


def has_joint_default(diagram: Diagram, leader: int) -> bool:
    """Whether a parameter's default is one of the terms, and not a distribution of its own."""
    rows = [diagram.rows[k] for k in diagram.tied[leader]]
    if rows[0].role is Role.VARIANCE:
        return all(diagram.is_unitless(target(row)) for row in rows)
    if rows[0].role is Role.COEFFICIENT:
        return len(set(map(is_path, rows))) == 1 and not rows[0].modelled_covariate
    return rows[0].role is Role.THRESHOLD


def plan_defaults(setting: Setting, with_priors: Collection[int]) -> Defaults:
    """For the parameters other than those that have priors of their own. It fills in the ranks."""
    diagram, kinds = setting.diagram, defaultdict(list)
    for k in diagram.relations.parameters:
        if k not in with_priors and has_joint_default(diagram, k):
            ops = {diagram.rows[j].op for j in diagram.tied[k]}
            kinds[ops.pop() if len(ops) == 1 else "~"].append(k)
    planner = _Planner(setting, set(kinds["~~"]))
    paths: list[Loadings | Slopes] = [
        *planner.loadings(set(kinds["=~"])),
        *planner.slopes(kinds["~"]),
    ]
    terms: list[Term] = [*planner.variances(), *sorted(paths, key=lambda term: term.rank)]
    terms += [*planner.means(kinds["~1"]), *planner.thresholds(kinds["|"])]
    return Defaults(setting, tuple(terms), planner.texts)


def written_texts(defaults: Defaults, rows: Sequence[Row], relations: Relations) -> dict[int, str]:
    """The texts by the leaders of the table as it was written, where the standard form may fix a row."""
    standard, texts = defaults.setting.diagram.relations, {}
    for k in set(relations.leader.values()):
        if k in standard.leader:
            texts[k] = defaults.texts.get(standard.leader[k], "")
        elif rows[k].op == "=~" and defaults.setting.scale_of[source(rows[k])].is_curve:
            texts[k] = CURVE_TEXT
        elif rows[k].op == "=~":
            texts[k] = _joint_text(_loadings_t(defaults.setting, source(rows[k])))
        else:
            texts[k] = BY_LOADINGS if rows[k].role is Role.VARIANCE else BY_INTERCEPTS
    return texts


def _loadings_t(setting: Setting, factor: Node) -> Student:
    diagram, scale = setting.diagram, setting.scale_of[factor]
    indicators = (target(diagram.rows[k]) for k in scale.loadings + scale.markers)
    has_items = any(node[1] in diagram.items and diagram.is_unitless(node) for node in indicators)
    return ITEM_LOADINGS if has_items else LOADINGS


def _joint_text(t: Student) -> str:
    return f"multi_t({t.df:g},0,{t.scale:g})[std]"


def _number(x: float) -> str:
    return f"{x:.4g}"


class _Planner:
    def __init__(self, setting: Setting, variances: set[int]) -> None:
        self.texts: dict[int, str] = {}
        self._setting, self._diagram, self._rows = setting, setting.diagram, setting.diagram.rows
        self._leader, self._variances = self._diagram.relations.leader, variances
        self._scales = list(dict.fromkeys(setting.scale_of.values()))

    def variances(self) -> Iterator[Term]:
        for scale in self._scales:
            if not (leaders := self._leaders(scale.variances, self._variances)):
                continue
            others = (k for k in scale.variances if self._leader.get(k) not in self._variances)
            given = [k for k in others if not self._diagram.is_derived(k)]
            spread = (
                ITEM_LOG_SD_SPREAD if scale.nodes[0][1] in self._diagram.items else LOG_SD_SPREAD
            )
            has_level = not given and not self._marker_sets(scale)
            unit = math.sqrt(np.mean([self._setting.unit(node) ** 2 for node in scale.nodes]))
            level = f"student_t({LOADINGS.df:g},0,{_number(LOADINGS.scale * unit)})[sd]"
            alone = level if has_level else BY_LOADINGS
            text = f"normal(0,{spread:g})[log sd - average]" if given or leaders[1:] else alone
            self.texts |= dict.fromkeys(leaders, text)
            yield Variances(leaders, given, spread, unit if has_level else None)

    def loadings(self, wanted: set[int]) -> Iterator[Loadings]:
        for scale in self._scales:
            paths = [
                self._path(self._diagram.tied[k]) for k in self._leaders(scale.loadings, wanted)
            ]
            if paths or self._marker_sets(scale):
                marker = self._path(scale.markers) if scale.markers else None
                rank = self._ranked([path.rows[0] for path in paths], scale.markers)
                if scale.is_fixed:  # its slopes are in the markers' unit, and so come after them
                    self._setting.rank.update(dict.fromkeys(scale.markers, rank := -0.5))
                t = _loadings_t(self._setting, scale.nodes[0])
                self.texts |= {
                    path.rows[0]: CURVE_TEXT if scale.is_curve and marker else _joint_text(t)
                    for path in paths
                }
                yield Loadings(paths, marker, self._marker_sets(scale), scale.is_curve, t, rank)

    def slopes(self, wanted: Sequence[int]) -> Iterator[Slopes]:
        diagram, equations = self._diagram, defaultdict(list)
        for leader in wanted:
            for k in diagram.tied[leader]:
                equations[target(self._rows[k])].append(leader)
        for leaders in connected(wanted, equations.values()):
            paths = [self._path(diagram.tied[k]) for k in leaders]
            ts = {node: self._slopes_t(node) for path in paths for node in path.targets}
            scales, t = {node: t.scale for node, t in ts.items()}, min(ts.values())
            # With the shared ones last, each group's slopes leave zeros in the root.
            dense = sorted(
                (p for p in paths if {name for _, name in p.sources} <= diagram.columns),
                key=lambda path: len(path.rows),
            )
            others = [path for path in paths if not {n for _, n in path.sources} <= diagram.columns]
            self.texts |= dict.fromkeys(leaders, _joint_text(t))
            root = self._root(dense, len(scales))
            yield Slopes(
                [p.rows[0] for p in dense], root, others, scales, t.df, self._ranked(leaders)
            )

    def means(self, wanted: Sequence[int]) -> Iterator[Term]:
        """From causes to effects, so that each is centred given the means before it."""
        diagram, together = self._diagram, defaultdict(list)
        nodes = {k: [target(self._rows[j]) for j in diagram.tied[k]] for k in wanted}
        reach = {k: self._reach(nodes[k]) for k in wanted}
        scales = {
            k: None if reach[k][1] else self._setting.scale_of.get(nodes[k][0]) for k in wanted
        }
        for k, scale in scales.items():
            together[(scale, diagram.level(nodes[k][0])) if scale else k].append(k)

        def order(leaders: list[int]) -> tuple[int, int]:
            return max((diagram.level(n), diagram.depth[n]) for k in leaders for n in nodes[k])

        for rank, leaders in enumerate(sorted(together.values(), key=order)):
            self._setting.rank.update(dict.fromkeys(leaders, rank))
            first, own = nodes[leaders[0]][0], {node for k in leaders for node in nodes[k]}
            width = self._width(leaders)
            scale = scales[leaders[0]]
            alike = (
                n
                for n in (scale.nodes if scale else ())
                if diagram.level(n) == diagram.level(first)
            )
            if given := [node for node in alike if node not in own]:
                self.texts |= dict.fromkeys(leaders, f"normal(0,{width:g})[std mean - average]")
                yield MeanDifferences({k: nodes[k] for k in leaders}, given, width, rank)
                continue
            for k in leaders:
                is_observed = set(reach[k][1]) == set(nodes[k])
                self.texts[k] = (
                    intercept_text(self._setting, nodes[k], width)
                    if is_observed
                    else f"student_t({MEAN_DF:g},0,{width:g})[std mean]"
                )
                yield Mean(
                    k, nodes[k], *reach[k], width, math.inf if is_observed else MEAN_DF, rank
                )

    def thresholds(self, wanted: Sequence[int]) -> Iterator[Term]:
        below = find_neighbours(self._diagram.graph).below
        for k in sorted(wanted, key=lambda k: int(self._rows[k].rhs[1:])):
            self.texts[k] = f"normal(0,{THRESHOLD_SD:g})[{'log std gap' if k in below else 'std'}]"
            yield Threshold(
                k, tuple(target(self._rows[j]) for j in self._diagram.tied[k]), below.get(k)
            )

    def _marker_sets(self, scale: Scale) -> bool:
        return scale.is_convention and bool(scale.markers)

    def _leaders(self, rows: Sequence[int], wanted: Collection[int]) -> list[int]:
        return [k for k in dict.fromkeys(self._leader.get(j, -1) for j in rows) if k in wanted]

    def _path(self, members: Sequence[int]) -> Path:
        rows = [self._rows[k] for k in members]
        return Path(members, tuple(map(source, rows)), tuple(map(target, rows)))

    def _ranked(self, leaders: Sequence[int], fixed: Sequence[int] = ()) -> float:
        rows = [*fixed, *(k for leader in leaders for k in self._diagram.tied[leader])]
        rank = max(map(self._diagram.source_depth, rows))
        self._setting.rank.update(dict.fromkeys([*leaders, *fixed], rank))
        return rank

    def _slopes_t(self, outcome: Node) -> Student:
        if not self._diagram.in_loop.isdisjoint(self._diagram.incoming[outcome]):
            return LOOP_SLOPES
        if not self._setting.has_residual_unit(outcome) or self._setting.scale_of[outcome].is_fixed:
            causes = {self._rows[k].source for k in self._diagram.incoming[outcome]}
            split = causes - self._diagram.columns - self._diagram.latent
            return CLUSTER_PART_SLOPES if split and self._diagram.level(outcome) > 1 else SLOPES
        return ITEM_SLOPES if outcome[1] in self._diagram.items else FACTOR_SLOPES

    def _root(self, paths: Sequence[Path], n_equations: int) -> Floats:
        """Of the matrix in which the variance that slopes on columns explain is quadratic."""
        equations = defaultdict(list)
        for j, path in enumerate(paths):
            for k in path.rows:
                equations[target(self._rows[k])].append((j, self._rows[k].source))
        matrix = np.zeros((len(paths), len(paths)))
        for terms in equations.values():
            places, names = zip(*terms, strict=True)
            np.add.at(matrix, np.ix_(places, places), self._setting.covariance(names) / n_equations)
        return np.linalg.cholesky(matrix)

    def _reach(self, nodes: Sequence[Node]) -> tuple[list[Node], list[Node]]:
        """The nodes that an intercept moves before a free one absorbs it, and the continuous ones among all."""
        diagram, center = self._diagram, self._setting.center
        found, waiting = dict.fromkeys(nodes), list(nodes)
        while waiting:
            node = waiting.pop()
            for k in () if node in center else diagram.outgoing[node]:
                effect = target(self._rows[k])
                absorbs = any(map(diagram.has_free_intercept, diagram.parts(effect)))
                if not absorbs and effect not in found and k in self._setting.paths(effect, LAST):
                    found[effect] = None
                    waiting.append(effect)
        reached = sorted(list(found)[len(nodes) :], key=diagram.depth.__getitem__)
        return reached, [node for node in found if node in center]

    def _width(self, leaders: Sequence[int]) -> float:
        n_classes = len(self._diagram.graph.logits)
        in_classes = len({self._rows[k].group for k in self._diagram.tied[leaders[0]]})
        return CLASS_MEAN_WIDTH if in_classes < n_classes else MEAN_WIDTH


def intercept_text(setting: Setting, nodes: Sequence[Node], width: float) -> str:
    """What the table shows for the intercept of observed variables."""
    mean = np.mean([setting.sample_mean[name] for _, name in nodes])
    sd = width * math.sqrt(np.mean([setting.units.size[1, name] ** 2 for _, name in nodes]))
    return f"normal({rounded_center(mean, sd):.15g},{_number(sd)})[mean]"


def rounded_center(center: float, sd: float) -> float:
    """A prior's centre, to the place of its SD's fourth digit, and never a negative zero."""
    return round(center, 3 - math.floor(math.log10(sd))) + 0.0
