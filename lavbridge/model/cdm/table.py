"""The parameter table of a cognitive diagnosis model, with its default priors and its constraints."""

import math
from collections.abc import Iterator
from typing import Any

from lavbridge.model.auxiliary import Auxiliary, auxiliary_table
from lavbridge.model.cdm.design import Design, members

PRIOR_CLASSES = ("guess", "slip", "intercept", "main", "interaction", "attribute", "association")
_LOGIT_UNIT = 8.0  # roughly a posterior SD times the root of N


def item_parameters(design: Design, item: int) -> list[Auxiliary]:
    """One for each of the item's cells, in their order."""
    name = design.items[item]
    if design.rule != "lcdm":
        return [
            Auxiliary(name, "|", kind, kind, "beta(1,1)", 0.2, bounds=(0.0, 1.0))
            for kind in ("guess", "slip")
        ]
    parameters = [Auxiliary(name, "~1", "", "intercept", "normal(0,3)", -1.4, unit=_LOGIT_UNIT)]
    for code in design.effects(item)[1:]:
        is_main = design.foremost(code).bit_count() == 1
        kind, start = (
            ("main", 2.8 / design.needs[item].bit_count()) if is_main else ("interaction", 0)
        )
        source = ":".join(design.names(code))
        parameters.append(
            Auxiliary(name, "~", source, kind, "normal(0,3)", start, unit=_LOGIT_UNIT)
        )
    return parameters


def population_parameters(design: Design) -> list[Auxiliary]:
    """One for each of the design's terms.

    The associations' prior narrows as their number grows, so that what all other attributes add to
    the log odds of one has the same spread however many there are.
    """
    spread = 3 / math.sqrt(max(len(design.attributes) - 1, 1))
    parameters = []
    for code in design.terms:
        first, *others = design.names(code)
        op, kind, sd = ("~~", "association", spread) if others else ("~1", "attribute", 2.0)
        prior = f"normal(0,{sd:.3g})"
        parameters.append(Auxiliary(first, op, ":".join(others), kind, prior, unit=_LOGIT_UNIT))
    return parameters


def parameter_table(design: Design) -> dict[str, list[Any]]:
    """Each item's rows, then the population's, then each attribute's prevalence."""
    parameters: list[Auxiliary] = []
    statements: list[tuple[str, str, str]] = []
    for item in range(len(design.items)):
        own = item_parameters(design, item)
        statements += _monotone(design, item, [_tag(len(parameters) + k) for k in range(len(own))])
        parameters += own
    parameters += population_parameters(design)
    prevalences = {f"prevalence.{name}": f"P({name})" for name in design.attributes}
    table = auxiliary_table(parameters, statements, computed=prevalences)
    table["plabel"][: len(parameters)] = map(_tag, range(len(parameters)))
    return table


def description(design: Design) -> str:
    """The model in words, where other models have their syntax."""
    lines = [f"# Cognitive diagnosis, rule {design.rule}"]
    for k, name in enumerate(design.attributes):
        items = [
            item for item, code in zip(design.items, design.needs, strict=True) if code >> k & 1
        ]
        lines.append(f"{name} =~ {' + '.join(items)}")
    for name, code in zip(design.attributes, design.prerequisites, strict=True):
        lines += [f"{before} -> {name}" for before in design.names(design.foremost(code))]
    return "\n".join(lines)


def _tag(row: int) -> str:
    return f".p{row + 1}."


def _monotone(design: Design, item: int, tags: list[str]) -> Iterator[tuple[str, str, str]]:
    """Mastering one more attribute never lowers the chance of a right answer."""
    if design.rule != "lcdm":
        yield " + ".join(tags), "<", "1"
        return
    tag_of = dict(zip(design.effects(item), tags, strict=True))
    for code in tag_of:
        for k in members(design.foremost(code)):
            gained = [tag for part, tag in tag_of.items() if part & code == part and part >> k & 1]
            yield " + ".join(gained), ">", "0"
