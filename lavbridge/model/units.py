"""The natural size of each variable, from which default priors and starting values take their scale."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from lavbridge.errors import ModelError
from lavbridge.model.constraints import Relations
from lavbridge.model.data import Data
from lavbridge.model.table import Role, Row

type Key = tuple[int, str]  # a level and a name: units pool over groups


@dataclass(frozen=True)
class Units:
    """An observed variable's unit is its SD, an ordinal item's its link's, and a factor's that of its scaling."""

    size: Mapping[Key, float]

    def of(self, row: Row) -> float:
        """The unit of a row's value."""
        if row.role is Role.AUXILIARY:
            return row.unit
        target = self.size[row.level, row.target]
        if row.op in ("~1", "|", "~*~"):
            return target
        source = self.size[row.level, row.source]
        return target * source if row.op == "~~" else target / source


def find_units(
    rows: Sequence[Row], relations: Relations, data: Data, item_unit: float = 1.0
) -> Units:
    """Units for every variable at every level."""
    levels = {row.level for row in rows if row.level}
    sds = dict(zip(data.names, data.description.pooled_sd.tolist(), strict=True))
    size = {
        (level, name): item_unit if name in data.categories else sd
        for level in levels
        for name, sd in sds.items()
    }
    for row in rows:
        if row.role is Role.VARIANCE and row.lhs in data.categories and not row.free:
            unit = item_unit * math.sqrt(max(row.value, 0.0))
            size |= _computable({(row.level, row.lhs): max(size[row.level, row.lhs], unit)})
    paths = [
        (k, row)
        for k, row in enumerate(rows)
        if row.is_cell and row.op in ("=~", "~") and (row.free or row.value != 0)
    ]
    latent = list(
        dict.fromkeys((row.level, row.lhs) for row in rows if row.is_cell and row.lhs not in sds)
    )
    while unknown := [key for key in latent if key not in size]:
        for rule in (_by_marker, _by_variance, _by_tie, _by_cause, _by_indicators):
            if found := rule(rows, paths, relations, size):
                size |= _computable(found)
                break
        else:
            size |= dict.fromkeys(unknown, 1.0)
    return Units(size)


def _computable(sizes: dict[Key, float]) -> dict[Key, float]:
    for (_, name), size in sizes.items():
        if not 1e-120 < size < 1e120:
            raise ModelError(
                f"The values fixed in the model give {name} a scale of {size:.3g}, too extreme to "
                "compute with. Fix it at a value nearer 1."
            )
    return sizes


type _Paths = list[tuple[int, Row]]


def _open_paths(paths: _Paths, size: Mapping[Key, float]) -> _Paths:
    """The paths from a variable without a unit to one that has one."""
    return [
        (k, row)
        for k, row in paths
        if (row.level, row.source) not in size and (row.level, row.target) in size
    ]


def _by_marker(
    rows: Sequence[Row], paths: _Paths, relations: Relations, size: Mapping[Key, float]
) -> dict[Key, float]:
    found: dict[Key, float] = {}
    for _, row in _open_paths(paths, size):
        if not row.free:
            key, unit = (row.level, row.source), size[row.level, row.target] / abs(row.value)
            found[key] = min(unit, found.get(key, math.inf))
    return found


def _by_variance(
    rows: Sequence[Row], paths: _Paths, relations: Relations, size: Mapping[Key, float]
) -> dict[Key, float]:
    fixed = [row for row in rows if row.role is Role.VARIANCE and not row.free and row.value > 0]
    return {
        (row.level, row.lhs): math.sqrt(row.value)
        for row in fixed
        if (row.level, row.lhs) not in size
    }


def _by_tie(
    rows: Sequence[Row], paths: _Paths, relations: Relations, size: Mapping[Key, float]
) -> dict[Key, float]:
    scaled = {
        relations.leader[k]: size[row.level, row.source]
        for k, row in paths
        if row.free and (row.level, row.source) in size
    }
    leaders = [(relations.leader.get(k), row) for k, row in _open_paths(paths, size)]
    return {(row.level, row.source): scaled[leader] for leader, row in leaders if leader in scaled}


def _by_cause(
    rows: Sequence[Row], paths: _Paths, relations: Relations, size: Mapping[Key, float]
) -> dict[Key, float]:
    """A formative factor, as in `f ~ 1*x1 + x2`."""
    return {
        (row.level, row.target): size[row.level, row.source] * abs(row.value)
        for _, row in paths
        if not row.free and (row.level, row.source) in size and (row.level, row.target) not in size
    }


def _by_indicators(
    rows: Sequence[Row], paths: _Paths, relations: Relations, size: Mapping[Key, float]
) -> dict[Key, float]:
    targets = defaultdict(list)
    for _, row in _open_paths(paths, size):
        targets[row.level, row.source].append(size[row.level, row.target])
    return {key: geometric_mean(units) for key, units in targets.items()}
