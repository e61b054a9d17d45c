"""A design: populations, how they are sampled, the model that is fitted, and what is true of it."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .population import Population


class Quantity(NamedTuple):
    """A standardized row of the table. Its sign changes with that of either of its `ends`."""

    kind: str
    block: int
    lhs: str
    op: str
    rhs: str
    ends: tuple[str, str]
    truth: float


@dataclass(frozen=True)
class Design:
    """What to simulate and what to fit.

    Attributes:
        blocks: A population for each group or, with `clusters`, for levels 1 and 2.
        n: The rows of each group or cluster.
        thresholds: They cut each variable named in `ordered`.
        indirect: Chains of variables, along which the product of slopes is audited.
        marker: An item whose loading gets a cell of its own, so that the others cannot hide it.
        written: The model's syntax, if it is not that of the populations with all coefficients free.
        options: Keywords of `Model`.
        sampling: Keywords of `sample`, for a design that is too dear at the audit's usual length.
    """

    name: str
    blocks: Sequence[Population]
    n: int
    clusters: int = 0
    ordered: Sequence[str] = ()
    thresholds: Sequence[float] = ()
    indirect: Sequence[Sequence[str]] = ()
    marker: str = ""
    written: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    sampling: Mapping[str, int] = field(default_factory=dict)

    @property
    def syntax(self) -> str:
        if self.written:
            return self.written
        if self.clusters:
            return "\n".join(f"level: {k + 1}\n{self._equations(self.blocks[k])}" for k in (0, 1))
        products = (
            f"{'_'.join(chain)} := {'*'.join(f'{a}.{b}' for a, b in pairwise(chain))}"
            for chain in self.indirect
        )
        return "\n".join([self._equations(self.blocks[0]), *products])

    def _equations(self, block: Population) -> str:
        labels = {(a, b): f"{a}.{b}*" for chain in self.indirect for a, b in pairwise(chain)}
        lines = [f"{factor} =~ {' + '.join(items)}" for factor, items in block.loadings.items()]
        for outcome, predictors in block.slopes.items():
            terms = (labels.get((x, outcome), "") + x for x in predictors)
            lines.append(f"{outcome} ~ {' + '.join(terms)}")
        return "\n".join(lines)

    @property
    def keywords(self) -> dict[str, Any]:
        found = dict(self.options)
        if self.clusters:
            found["cluster"] = "cluster"
        elif len(self.blocks) > 1:
            found["group"] = "group"
        return found | ({"ordered": list(self.ordered)} if self.ordered else {})

    @property
    def seed(self) -> int:
        """It depends on the name alone, so that a new design changes no other's results."""
        return zlib.crc32(self.name.encode(), 1) >> 1

    def data(self, replication: int) -> pd.DataFrame:
        rng = np.random.default_rng([self.seed, replication])
        frame = self._clustered(rng) if self.clusters else self._grouped(rng)
        return frame.assign(**{y: np.digitize(frame[y], self.thresholds) for y in self.ordered})

    def _grouped(self, rng: np.random.Generator) -> pd.DataFrame:
        groups = [block.sample(rng, self.n).assign(group=g) for g, block in enumerate(self.blocks)]
        return pd.concat(groups, ignore_index=True)

    def _clustered(self, rng: np.random.Generator) -> pd.DataFrame:
        cluster = np.repeat(np.arange(self.clusters), self.n)
        within = self.blocks[0].sample(rng, len(cluster))
        between = self.blocks[1].sample(rng, self.clusters).iloc[cluster].reset_index(drop=True)
        return within.add(between, fill_value=0).assign(cluster=cluster)

    def quantities(self) -> list[Quantity]:
        """Levels have their own kinds, as do truths of zero, which any shrinkage helps to cover."""
        return [
            found._replace(
                kind=("between " if self.clusters and found.block else "")
                + ("zero " if found.truth == 0 else "")
                + found.kind
            )
            for k in range(len(self.blocks))
            for found in self._quantities(k)
        ]

    def _quantities(self, k: int) -> Iterator[Quantity]:
        block = self.blocks[k]
        for factor, loadings in block.loadings.items():
            for item in filter(loadings.get, loadings):
                kind = "higher-order loading" if item in block.loadings else "loading"
                kind = "marker loading" if item == self.marker else kind
                truth = block.standardized(factor, item)
                yield Quantity(kind, k, factor, "=~", item, (factor, item), truth)
        for y, predictors in block.slopes.items():
            for x in predictors:
                yield Quantity("slope", k, y, "~", x, (x, y), block.standardized(x, y))
        for (a, b), truth in block.correlations.items():
            if a in block.loadings:
                yield Quantity("correlation", k, a, "~~", b, (a, b), truth)
        for chain in self.indirect:
            truth = float(np.prod([block.standardized(a, b) for a, b in pairwise(chain)]))
            yield Quantity("indirect", k, "_".join(chain), ":=", "", (chain[0], chain[-1]), truth)
