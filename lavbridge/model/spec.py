"""The whole model, frozen: what back ends sample and what results are computed from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

import pandas as pd

from lavbridge.errors import ModelError, suggestion
from lavbridge.model.classes import stacked, with_logits, with_membership
from lavbridge.model.constraints import Relations, relate
from lavbridge.model.data import Data
from lavbridge.model.defaults import assign_priors
from lavbridge.model.degenerate import check_groups
from lavbridge.model.delta import check_scales
from lavbridge.model.graph import Graph, path_graph
from lavbridge.model.layout import Layout
from lavbridge.model.left_out import changed
from lavbridge.model.links import ITEM_UNITS, checked_link
from lavbridge.model.priors import Prior
from lavbridge.model.program import Program, write_program
from lavbridge.model.table import Role, Row, table_rows
from lavbridge.model.units import Units, find_units


class Family(StrEnum):
    """The kinds of model, each with a likelihood, samplers and results of its own."""

    NORMAL = "normal"  # continuous variables and probit items
    LOGISTIC = "logistic"
    HEAVY_TAILED = "heavy_tailed"
    MIXTURE = "mixture"  # whatever the link
    CDM = "cdm"


@dataclass(frozen=True, eq=False)
class Spec:
    """Everything after `by_class` follows from the fields up to it, through `assemble`."""

    layout: Layout
    data: Data
    by_class: Mapping[str, Prior]
    rows: tuple[Row, ...]
    relations: Relations
    graph: Graph
    units: Units
    priors: Mapping[int, Prior]  # by leader row
    program: Program

    @property
    def reported(self) -> list[int]:
        """The rows that have draws: the free ones and each `:=`."""
        return [k for k, row in enumerate(self.rows) if row.free or row.role is Role.DEFINED]

    @property
    def link(self) -> str:
        """How ordinal items respond to their causes: "probit", "logit" or "gpcm"."""
        return self.layout.options.link

    @property
    def family(self) -> Family:
        """Which kind of model this is."""
        if self.layout.kind == "cdm":
            return Family.CDM
        if self.layout.options.classes is not None:
            return Family.MIXTURE
        if self.latent_df:
            return Family.HEAVY_TAILED
        return Family.NORMAL if self.link == "probit" else Family.LOGISTIC

    @property
    def n_classes(self) -> int:
        """The number of latent classes, which are a mixture's blocks. Any other model has one."""
        return self.layout.options.classes or 1

    @property
    def latent_df(self) -> dict[str, float]:
        """The degrees of freedom of each latent variable that has a Student t distribution."""
        return self.layout.options.latent_df

    def as_groups(self) -> Spec:
        """A mixture as if its classes were known groups, each of which held all the rows."""
        options = replace(self.layout.options, classes=None, class_covariates=())
        layout = replace(self.layout, options=options)
        return replace(self, layout=layout, data=stacked(self.data, self.n_classes))

    def named_priors(self) -> dict[str, Prior]:
        """Each prior by its leader's name, as `assemble` takes them to hold defaults fixed."""
        return {self.rows[k].name: prior for k, prior in self.priors.items()}

    def describe_rows(self) -> pd.DataFrame:
        """The columns that say which parameter each row is, and its prior."""
        rows, labels = self.rows, (None, *self.data.group_labels)
        if self.family is Family.MIXTURE:
            labels = (None, *range(1, self.n_classes + 1))
        priors = [self.priors.get(self.relations.leader.get(k, -1), "") for k in range(len(rows))]
        columns = {
            name: [getattr(row, name) for row in rows] for name in ("lhs", "op", "rhs", "group")
        }
        columns["group_label"] = pd.array([labels[row.group] for row in rows], dtype=object)
        columns |= {
            name: [getattr(row, name) for row in rows] for name in ("level", "label", "free")
        }
        return pd.DataFrame(columns | {"prior": [str(prior) for prior in priors]})


def assemble(
    layout: Layout,
    data: Data,
    by_class: Mapping[str, Prior],
    held: Mapping[str, Prior] | None = None,
) -> Spec:
    """Build a model without R. `held` gives priors by row name, in place of recomputed defaults."""
    link, classes, given = checked_link(layout.options, data), layout.options.classes, data
    if classes is not None:
        data = stacked(changed(data, cases=None), classes)
    rows, covariates = table_rows(layout if classes is None else with_logits(layout, data), data)
    relations = relate(rows, layout)
    graph = replace(path_graph(rows, covariates, data), thresholds_rise=link != "gpcm")
    if classes is not None:
        graph = with_membership(graph, rows, data)
    for name in set(layout.options.latent_dist) - set(graph.latent):
        raise ModelError(
            f"latent_dist names {name!r}, which is not a latent variable of the model."
            + suggestion(name, graph.latent)
        )
    check_groups(graph, data)
    check_scales(layout, rows, relations, graph)
    units = find_units(rows, relations, data, ITEM_UNITS[link])
    priors = assign_priors(rows, relations, graph, units, data, by_class)
    priors = {k: (held or {}).get(rows[k].name, prior) for k, prior in priors.items()}
    program = write_program(rows, relations, graph, units, data, priors)
    return Spec(layout, given, by_class, rows, relations, graph, units, priors, program)
