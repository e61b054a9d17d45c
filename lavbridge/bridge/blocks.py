"""Puts `group:` and `level:` blocks in order, as lavaan reads their position and not their label."""

import re
from collections.abc import Callable, Sequence

from lavbridge.bridge.syntax import EXPRESSION_OPERATORS, Statement
from lavbridge.errors import ModelError, listing
from lavbridge.model.layout import LEVELS_EXAMPLE, refuse_unknown

type Block = list[Statement]
type Filler = Callable[[Block, int], Block]

_LEVELS = {"1": 1, "within": 1, "2": 2, "between": 2, "cluster": 2}


def arranged(model: Sequence[Statement], groups: Sequence[str] | None, fill: Filler) -> Block:
    """The model with its groups in the order of `groups`, if known, and level 1 before level 2.

    A two-level model without `group:` blocks is repeated for each group. `fill(other, level)` gives
    the formulas of a level that has none, from those of the other level.
    """
    headings = [statement.lhs for statement in model if statement.op == ":"]
    if not headings:
        return list(model)
    refuse_unknown([], [], headings)
    formulas = [statement for statement in model if statement.op not in EXPRESSION_OPERATORS]
    if "group" in headings:
        blocks = _in_group_order(_split(formulas, "group"), groups)
    else:
        blocks = [formulas] * len(groups or [""])
    result: Block = []
    for number, block in enumerate(blocks, 1):
        if not block:
            raise ModelError(f"The block of group {number} has no formula.")
        if len(blocks) > 1:
            result.append(Statement(block[0].line, "group", ":", str(number)))
        result += _in_level_order(block, fill) if "level" in headings else block
    return result + [statement for statement in model if statement.op in EXPRESSION_OPERATORS]


def _split(formulas: Block, kind: str) -> dict[str, Block]:
    blocks: dict[str, Block] = {}
    for statement in formulas:
        if (statement.lhs, statement.op) == (kind, ":"):
            if statement.rhs in blocks:
                raise ModelError(
                    f"Line {statement.line} of the model repeats the block {kind}: {statement.rhs}."
                )
            block = blocks[statement.rhs] = []
        elif blocks:
            block.append(statement)
        else:
            raise ModelError(
                f"Line {statement.line} of the model comes before the first {kind}: block. Move it into one."
            )
    return blocks


def _in_group_order(blocks: dict[str, Block], groups: Sequence[str] | None) -> list[Block]:
    """The numbers 1, 2, ... are positions, as in lavaan; other labels are the data's, or say nothing."""
    if groups is None:
        return list(blocks.values())
    if len(blocks) != len(groups):
        raise ModelError(
            f"The syntax has {len(blocks)} group: block(s), but the data have {len(groups)} group(s). "
            "Name their column in group=, and write one block for each."
        )
    positions = [str(number) for number in range(1, len(groups) + 1)]
    bodies = {tuple(statement[1:] for statement in block) for block in blocks.values()}
    if (
        set(blocks) == set(positions) == set(groups)
        and list(groups) != positions
        and len(bodies) > 1
    ):
        raise ModelError(
            f"The groups appear in the data as {listing(groups)}, so 'group: 1' could mean the first "
            f"or the one labelled 1. Pass group_label=[{listing(positions, most=len(groups))}]."
        )
    for labels in (positions, groups):
        if set(blocks) == set(labels):
            return [blocks[label] for label in labels]
    if set(blocks) & set(groups):
        raise ModelError(
            f"The syntax has blocks for {listing(blocks)}, but the groups are {listing(groups)}."
        )
    return list(blocks.values())


def _in_level_order(formulas: Block, fill: Filler) -> Block:
    blocks = _split(formulas, "level")
    levels = [_LEVELS.get(label.lower(), 3 if re.match(r"\d", label) else 0) for label in blocks]
    if len(blocks) != 2 or 3 in levels or levels[0] == levels[1] != 0 or not any(blocks.values()):
        raise ModelError(
            f"A model with levels has exactly two, 1 and 2, but here they are {listing(blocks)}. "
            f"Write:\n{LEVELS_EXAMPLE}"
        )
    within, between = list(blocks.values())[:: -1 if levels[0] == 2 or levels[1] == 1 else 1]
    line = formulas[0].line
    return [
        Statement(line, "level", ":", "1"),
        *(within or fill(between, 1)),
        Statement(line, "level", ":", "2"),
        *(between or fill(within, 2)),
    ]
