"""Which parameters, or which group, a plot shows."""

from collections.abc import Sequence
from typing import Any

from pandas.api.types import is_list_like

from lavbridge.errors import ModelError, listing, suggestion
from lavbridge.model.data import label_text
from lavbridge.model.spec import Spec
from lavbridge.model.table import Row
from lavbridge.posterior.families import family_of
from lavbridge.posterior.families.base import SECTIONS

type Names = str | Sequence[str] | None


def section(spec: Spec, row: Row) -> str:
    """The heading under which a row stands."""
    title = family_of(spec).section(row) or "Other parameters"
    return "Loadings" if title == SECTIONS["=~"] else title.capitalize()


def as_list(names: Any) -> list[Any]:
    """One name or several, as a list."""
    found = list(names) if is_list_like(names) else [names]
    if not found:
        raise ModelError("There is nothing to plot: the list of names is empty.")
    return found


def matching(spec: Spec, name: str) -> list[int]:
    """The reported rows with this name, label or operator."""
    key = "".join(str(name).split())
    rows = [(k, spec.rows[k]) for k in spec.reported]
    return [k for k, row in rows if key and key in (row.name, row.label, row.op)]


def chosen_rows(specs: Sequence[Spec], names: Names) -> list[list[int]]:
    """For each model, the rows that some names pick. Each name must pick a row in some model."""
    if names is None:
        return [spec.reported for spec in specs]
    for name in as_list(names):
        if not any(matching(spec, name) for spec in specs):
            known = [spec.rows[k].name for spec in specs for k in spec.reported]
            raise ModelError(
                f"No free parameter has the name, label or operator {name!r}."
                + suggestion(name, known)
            )
    return [
        list(dict.fromkeys(k for name in as_list(names) for k in matching(spec, name)))
        for spec in specs
    ]


def distinct_rows(spec: Spec, names: Names) -> list[int]:
    """The chosen rows, with one for each set of tied rows."""
    first: dict[int, int] = {}
    for k in chosen_rows([spec], names)[0]:
        first.setdefault(spec.relations.leader.get(k, k), k)
    return list(first.values())


def chosen_group(spec: Spec, label: Any) -> tuple[int, str]:
    """A group's number from 0, the first by default, and a title that is empty without groups."""
    kind, labels = family_of(spec).groups
    if label is not None and label not in labels:
        known = f"Its groups are {listing(labels)}." if len(labels) > 1 else "It has no groups."
        raise ModelError(f"The fit has no group {label!r}. {known}")
    number = 0 if label is None else labels.index(label)
    return number, f"{kind} {label_text(labels[number])}" if len(labels) > 1 else ""
