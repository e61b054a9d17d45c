"""lavaan's description of a model, as plain data, and the parts of it that we refuse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lavbridge.errors import ModelError
from lavbridge.model.options import Options

_OPERATORS = {"=~", "~", "~~", "~1", "|", "~*~", ":=", "==", "<", ">", ":"}
NOT_BUILT = {
    "<~": "Composites (<~) are",
    "|~": "Instruments (|~) are",
    "efa": "Exploratory blocks, efa(), are",
    "rv": "Random slopes, rv(), are",
    "class": "class: blocks are",
    "block": "block: blocks are",
}
_COLUMNS = set(
    "id lhs op rhs user block group level free ustart exo label plabel prior lower upper "
    "start est se mat row col fixed equal mod.idx prior_class default unit".split()
)
LEVELS_EXAMPLE = "level: 1\n  fw =~ y1 + y2 + y3\nlevel: 2\n  fb =~ y1 + y2 + y3"


@dataclass(frozen=True)
class Variables:
    """What the syntax mentions, before any data are seen."""

    observed: list[str]
    endogenous: list[str]
    latent: list[str]
    operators: list[str]
    columns: list[str]
    blocks: list[str]
    thresholded: Sequence[str] = ()  # the variables on the left of |
    within: Sequence[str] = ()  # the names at level 1, and
    between: Sequence[str] = ()  # at level 2
    levels: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)  # as in `Data`

    def check(self, options: Options) -> None:
        """Refuse what is not supported, and options that the syntax contradicts."""
        refuse_unknown(self.operators, self.columns, self.blocks)
        for name in self.observed + self.latent:
            if ":" in name and set(name.split(":")) & set(self.latent):
                raise ModelError(
                    f"{name} is an interaction with a latent variable, which is not supported."
                )
        if options.cluster is not None and "level" not in self.blocks:
            raise ModelError(
                "cluster= needs a model for each level. In lavaan it would only correct the standard "
                f"errors, and ignoring it would understate the uncertainty. Write:\n{LEVELS_EXAMPLE}"
            )
        if options.cluster is None and "level" in self.blocks:
            raise ModelError(
                "The syntax has level: blocks, so name the column of clusters in cluster=."
            )


@dataclass(frozen=True)
class Layout:
    """A model as the user gave it, with the columns of lavaan's parameter table for it."""

    syntax: str
    kind: str
    options: Options
    table: Mapping[str, list[Any]]
    details: Mapping[str, Any] = field(default_factory=dict)  # what else a family needs, as JSON

    def zero_intercepts(self) -> list[str]:
        """The outcomes, other than indicators and items, whose intercept a default fixes at zero."""
        columns = ("lhs", "op", "rhs", "user", "free", "exo", "block")
        rows = list(zip(*(self.table[name] for name in columns), strict=True))
        exempt = {name for row in rows if row[1] in ("=~", "|") for name in (row[0], row[2])}
        n_levels = 1 if self.options.cluster is None else 2
        return sorted(
            {
                lhs
                for lhs, op, _, user, free, exo, block in rows
                if op == "~1" and not (user or free or exo or block % n_levels or lhs in exempt)
            }
        )


def refuse_unknown(operators: list[str], columns: list[str], blocks: list[str]) -> None:
    """Raise a ModelError for any operator, table column or kind of block that we do not translate."""
    unknown = (
        (set(operators) - _OPERATORS)
        | (set(columns) - _COLUMNS)
        | (set(blocks) - {"group", "level"})
    )
    for name in sorted(unknown):
        raise ModelError(f"{NOT_BUILT.get(name, f'The lavaan feature {name!r} is')} not supported.")
