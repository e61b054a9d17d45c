"""Which parameters, or which group, a plot shows."""

from collections.abc import Sequence
from typing import Any

from pandas.api.types import is_list_like

from lavbridge.errors import ModelError, listing, suggestion
from lavbridge.model.data import label_text
from lavbridge.model.spec import Spec
from lavbridge.model.table import Row
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families import family_of
from lavbridge.posterior.families.base import SECTIONS
from lavbridge.posterior.standardize import Standardized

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


def matching(spec: Spec, rows: list[int], name: str) -> list[int]:
    """Those of some rows that have this name, label or operator."""
    key = "".join(str(name).split())
    return [k for k in rows if key and key in ((row := spec.rows[k]).name, row.label, row.op)]


def chosen_rows(
    posteriors: Sequence[Posterior], names: Names, standardized: Standardized = False
) -> list[list[int]]:
    """For each fit, the drawn rows that some names pick. Each name must pick a row in some fit."""
    drawn = [(posterior.spec, posterior.drawn_rows(standardized)) for posterior in posteriors]
    if names is None:
        return [rows for _, rows in drawn]
    for name in as_list(names):
        if not any(matching(spec, rows, name) for spec, rows in drawn):
            known = [spec.rows[k].name for spec, rows in drawn for k in rows]
            raise ModelError(
                f"No free parameter has the name, label or operator {name!r}."
                + suggestion(name, known)
            )
    return [
        list(dict.fromkeys(k for name in as_list(names) for k in matching(spec, rows, name)))
        for spec, rows in drawn
    ]


def distinct_rows(posterior: Posterior, names: Names, standardized: Standardized) -> list[int]:
    """The chosen rows, with one for each set of tied rows. Standardizing undoes ties."""
    first: dict[int, int] = {}
    leader = {} if standardized else posterior.spec.relations.leader
    for k in chosen_rows([posterior], names, standardized)[0]:
        first.setdefault(leader.get(k, k), k)
    return list(first.values())


def chosen_group(spec: Spec, label: Any) -> tuple[int, str]:
    """A group's number from 0, the first by default, and a title that is empty without groups."""
    kind, labels = family_of(spec).groups
    if label is not None and label not in labels:
        known = f"Its groups are {listing(labels)}." if len(labels) > 1 else "It has no groups."
        raise ModelError(f"The fit has no group {label!r}. {known}")
    number = 0 if label is None else labels.index(label)
    return number, f"{kind} {label_text(labels[number])}" if len(labels) > 1 else ""
