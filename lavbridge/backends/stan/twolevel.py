"""The data of `stan/twolevel.stan`, from the native layout of the same likelihood."""

from collections import defaultdict

import numpy as np

from lavbridge.arrays import Bools, Floats
from lavbridge.backends.stan.continuous import square_root
from lavbridge.backends.stan.model_data import Variables
from lavbridge.kernels.twolevel import Clusters, Roots


def cluster_data(clusters: Clusters) -> Variables:
    """Parts for the deviations and for clusters of one cell; kinds for the other clusters."""
    tables, by_pattern = _Tables(), [[rows] for _, rows in _parts(clusters.deviations)]
    for kind, (group, rows) in enumerate(_parts(clusters.means)):
        cells = range(*clusters.cell_start[kind : kind + 2])
        seen, count = clusters.kind_seen[kind], clusters.kind_count[kind]
        if len(cells) == 1:
            tables.add_part(group, seen, rows, clusters.cell_size[cells[0]], count)
            continue
        for c, cell in enumerate(cells):
            pattern, size = clusters.cell_pattern[cell], clusters.cell_size[cell]
            by_pattern[pattern].append(rows[c :: len(cells)])
            tables.add_cell(group, clusters.pattern_seen[pattern], rows[c :: len(cells)], size)
        inner = clusters.kind_within[kind]
        tables.add_kind(group, inner, seen, len(cells), len(rows) // len(cells), count)
    for pattern, (group, _) in enumerate(_parts(clusters.deviations)):
        rows, count = np.vstack(by_pattern[pattern]), clusters.pattern_count[pattern]
        tables.add_part(group, clusters.pattern_seen[pattern], rows, 0.0, count)
    return tables.variables()


def _parts(roots: Roots) -> list[tuple[int, Floats]]:
    """Each part's group, counted from 1, and its rows [z, y]."""
    groups = np.searchsorted(roots.group_start, np.arange(len(roots.start) - 1), side="right")
    rows = np.split(np.hstack([roots.z, roots.y]), roots.start[1:-1])
    return list(zip(groups.tolist(), rows, strict=True))


class _Tables:
    """The program's lists, as they grow."""

    def __init__(self) -> None:
        self._lists: dict[str, list[object]] = defaultdict(list)
        self._sets: dict[tuple[bool, ...], int] = {}
        self._patterns: dict[tuple[int, int], int] = {}
        self._columns: list[Floats] = []

    def add_part(self, group: int, seen: Bools, rows: Floats, size: float, count: float) -> None:
        if not seen.any() or not len(rows):
            return
        first = self._add_columns(square_root(rows).T if len(rows) > rows.shape[1] else rows)
        part = [group, self._set(seen), first, len(self._columns)]
        self._append(parts=part, part_size=size, part_count=count)

    def add_cell(self, group: int, seen: Bools, scaled_means: Floats, size: float) -> None:
        pattern = self._patterns.setdefault((group, self._set(seen)), len(self._patterns) + 1)
        first = self._add_columns(scaled_means / np.sqrt(size))
        self._append(cells=[pattern, first], cell_size=size)

    def add_kind(
        self, group: int, inner: Bools, seen: Bools, n_cells: int, width: int, count: float
    ) -> None:
        """A kind whose cells are the last ones added."""
        last = len(self._lists["cells"])
        kind = [group, self._set(inner), self._set(seen), last - n_cells + 1, last, width]
        self._append(kinds=kind, kind_count=count)

    def variables(self) -> Variables:
        names = "parts part_size part_count cells cell_size kinds kind_count".split()
        sets = np.array(list(self._sets))
        lists = {name: self._lists[name] for name in names} | {
            "patterns": np.array([*self._patterns])
        }
        return {
            **lists,
            **{f"n_{name}": len(lists[name]) for name in ("parts", "patterns", "cells", "kinds")},
            "n_sets": len(sets),
            "n_members": sets.sum(axis=1),
            "members": np.argsort(~sets, axis=1, kind="stable") + 1,
            "n_columns": len(self._columns),
            "root": np.array(self._columns).T,
        }

    def _set(self, seen: Bools) -> int:
        return self._sets.setdefault(tuple(seen), len(self._sets) + 1)

    def _add_columns(self, rows: Floats) -> int:
        self._columns += list(rows)
        return len(self._columns) - len(rows) + 1

    def _append(self, **entries: object) -> None:
        for name, entry in entries.items():
            self._lists[name].append(entry)
