"""The whole model, frozen: what back ends sample and what results are computed from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import pandas as pd

from lavbridge.errors import ModelError, suggestion
from lavbridge.model.classes import stacked, with_logits, with_membership
from lavbridge.model.constraints import Relations, relate
from lavbridge.model.data import Data, Description
from lavbridge.model.default_priors.plan import Defaults, plan_defaults, written_texts
from lavbridge.model.default_priors.tracing import new_setting
from lavbridge.model.defaults import own_priors, stated_priors
from lavbridge.model.degenerate import check_groups
from lavbridge.model.delta import check_scales
from lavbridge.model.graph import Graph, path_graph
from lavbridge.model.layout import Layout
from lavbridge.model.left_out import changed
from lavbridge.model.links import ITEM_UNITS, checked_link
from lavbridge.model.priors import Prior
from lavbridge.model.program import Program, write_program
from lavbridge.model.standard_form import StandardForm, standard_form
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
    stated: Mapping[int, Prior]  # by leader row: what the user, or a saved fit, gave
    priors: Mapping[int, Prior]  # those, and the defaults that are on one parameter
    form: StandardForm
    defaults: Defaults  # the other defaults, which are on the standard form's parameters
    program: Program  # without `defaults`, unless the table is its own standard form

    @property
    def standard(self) -> Spec:
        """The same model in the form in which it is sampled. Its program has the whole prior."""
        return self._restated if self.form.moves else self

    @cached_property
    def _restated(self) -> Spec:
        diagram, data = self.form.diagram, self.by_block
        rows, relations, graph = tuple(diagram.rows), diagram.relations, diagram.graph
        units = find_units(rows, relations, data, ITEM_UNITS[self.link])
        priors = own_priors(self.defaults.setting, self.stated)
        return replace(
            self,
            rows=rows,
            relations=relations,
            graph=graph,
            units=units,
            priors=priors,
            form=StandardForm(diagram, (), ()),
            program=write_program(rows, relations, graph, units, data, priors, self.defaults),
        )

    def program_with(self, defaults: Defaults | None, *, informed: bool = True) -> Program:
        """The program again, with or without the joint defaults. See `write_program`."""
        parts = self.rows, self.relations, self.graph, self.units, self.by_block, self.priors
        return write_program(*parts, defaults, informed=informed)

    @property
    def by_block(self) -> Data:
        """The data's summaries for each group or, in a mixture, for each class."""
        return _by_block(self.data, self.layout.options.classes)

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

    def prior_texts(self) -> list[str]:
        """Each row's prior as the table shows it."""
        texts = written_texts(self.defaults, self.rows, self.relations)
        texts |= {k: str(prior) for k, prior in self.priors.items()}
        return [texts.get(self.relations.leader.get(k, -1), "") for k in range(len(self.rows))]

    def describe_rows(self) -> pd.DataFrame:
        """The columns that say which parameter each row is, and its prior."""
        rows, labels = self.rows, (None, *self.data.group_labels)
        if self.family is Family.MIXTURE:
            labels = (None, *range(1, self.n_classes + 1))
        columns = {
            name: [getattr(row, name) for row in rows] for name in ("lhs", "op", "rhs", "group")
        }
        columns["group_label"] = pd.array([labels[row.group] for row in rows], dtype=object)
        columns |= {
            name: [getattr(row, name) for row in rows] for name in ("level", "label", "free")
        }
        return pd.DataFrame(columns | {"prior": self.prior_texts()})


def assemble(
    layout: Layout,
    data: Data,
    by_class: Mapping[str, Prior],
    *,
    units_from: Description | None = None,
    saved: Mapping[str, Prior] | None = None,
) -> Spec:
    """Build a model without R.

    Default priors follow `units_from`, if given, and not these data. `saved` priors, by row name,
    count as stated.
    """
    link, classes, given = checked_link(layout.options, data), layout.options.classes, data
    data = _by_block(given, classes)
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
    stated = stated_priors(rows, relations, by_class)
    if saved:
        leaders = set(relations.leader.values())
        stated |= {k: saved[rows[k].name] for k in leaders if rows[k].name in saved}
    form = standard_form(rows, relations, graph, data, stated)
    reference = _by_block(changed(given, description=units_from), classes) if units_from else data
    setting = new_setting(form.diagram, stated, reference, ITEM_UNITS[link])
    priors = own_priors(setting, stated)
    defaults = plan_defaults(setting, priors)
    priors = {k: prior for k, prior in priors.items() if k in relations.leader}
    program = write_program(
        rows, relations, graph, units, data, priors, None if form.moves else defaults
    )
    return Spec(
        layout,
        given,
        by_class,
        rows,
        relations,
        graph,
        units,
        stated,
        priors,
        form,
        defaults,
        program,
    )


def _by_block(data: Data, classes: int | None) -> Data:
    return data if classes is None else stacked(changed(data, cases=None), classes)
