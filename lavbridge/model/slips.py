"""Syntax and options that lavaan accepts without a word, though its table is not what they ask for."""

from collections import Counter, defaultdict
from collections.abc import Container

from lavbridge.errors import ModelError, suggestion, warn
from lavbridge.model.expressions import names_in
from lavbridge.model.spec import Spec


def check_slips(spec: Spec) -> None:
    """Refuse such a model."""
    options = spec.layout.options
    for name in ("group_equal", "group_partial"):
        if name in options.layout and spec.data.n_groups == 1 and options.classes is None:
            raise ModelError(f"{name} needs at least two groups. Name their column in group=.")
    for name in options.layout.get("group_partial", ()):
        _check_exempt(spec, name)
    for row in spec.rows:
        if row.op == "~*~" and row.lhs not in spec.data.categories:
            raise ModelError(
                f"{row.name} scales a variable that is not ordinal. lavaan's correlation=TRUE is "
                "not supported: fit the covariances, and ask for standardized=True."
            )
    _check_references(spec)
    _check_paths(spec)


def _check_exempt(spec: Spec, name: str) -> None:
    leaders, known = defaultdict(list), set()
    for k, row in enumerate(spec.rows):
        known.add(text := f"{row.lhs}{row.op}{row.rhs}")
        if name in (text, row.label):
            leaders[row.level, text].append(spec.relations.leader.get(k, k))
    if not leaders:
        raise ModelError(
            f"group_partial names {name!r}, which is not in the model.{suggestion(name, known)}"
        )
    if any(len(found) > 1 == len(set(found)) for found in leaders.values()):
        raise ModelError(
            f"group_partial names {name!r}, but a label, a constraint or effect_coding ties it "
            "across the groups all the same. Drop that, or drop it from group_partial."
        )


def _check_references(spec: Spec) -> None:
    """`equal("f=~x2")` is only a label, which ties nothing if that row is absent or has another."""
    rows, leader = spec.rows, spec.relations.leader
    place = {row.name: k for k, row in enumerate(rows)}
    for k, row in enumerate(rows):
        if not set(row.label) & set("~|"):
            continue
        if row.label not in place:
            raise ModelError(
                f"{row.name} is to equal {row.label!r}, which is not in the model."
                + suggestion(row.label, place.keys() - {row.name})
            )
        if leader.get(k) != leader.get(place[row.label]):
            raise ModelError(
                f"{row.name} is to equal {row.label}, which has a label of its own. Give both that label."
            )


def _check_paths(spec: Spec) -> None:
    found: dict[tuple[int, ...], int] = {}
    for k, *cell in spec.graph.paths.tolist():
        if (first := found.setdefault(tuple(cell), k)) != k:
            raise ModelError(
                f"{spec.rows[first].name} and {spec.rows[k].name} are the same path. Keep one."
            )


def warn_of_products(spec: Spec, columns: Container[object]) -> None:
    """In R's and statsmodels' formulas `y ~ x*z` is an interaction, but here x is only a label."""
    relations = spec.relations
    trees = [*relations.definitions.values(), *(c.excess for c in relations.constraints)]
    uses = Counter(row.label for row in spec.rows if row.group == 1)
    uses.update(name for tree in trees for name in names_in(tree))
    for row in spec.rows:
        x, z = row.label, row.rhs
        if x and row.op == "~" and row.group == 1 and uses[x] == 1 and x != z and x in columns:
            warn(
                f"In {row.lhs} ~ {x}*{z}, {x} is only the slope's label, though the data have such "
                f"a column. For an interaction, write {row.lhs} ~ {x} + {z} + {x}:{z}."
            )
