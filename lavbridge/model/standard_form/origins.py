"""Takes the origin of time, and the way in which factor means are identified, out of a table.

Growth factors get orthogonal loadings. A factor whose origin is set by a marker's intercept or by
effect coding gets a mean of zero instead. Each is done only if it gives the same model, which is
tried on arbitrary values.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from lavbridge.errors import ModelError
from lavbridge.model.constraints import Relations, linear_form, on_arrays, rows_in
from lavbridge.model.diagram import Diagram, Node, is_zero, target
from lavbridge.model.graph import connected
from lavbridge.model.standard_form.editing import Edit
from lavbridge.model.standard_form.moves import (
    Move,
    Pin,
    Shift,
    Values,
    cell_index,
    shear,
    shift_changes,
)
from lavbridge.model.table import Row

type Basis = list[tuple[int, str]]  # factors, by level and name, whose fixed loadings overlap


def recentred(diagram: Diagram, stated: Collection[int]) -> Edit:
    """The edit has no moves if there is nothing to change. `stated` are the leaders with priors."""
    best, bases, recode = Edit(list(diagram.rows)), list[Basis](), False
    rows = diagram.rows
    if diagram.in_loop:
        return best
    for basis in [None, *_bases(diagram)]:
        more = [*bases, basis] if basis else []
        edit = _edited(diagram, more, recode or not basis)
        if edit and basis and not any((rows[k].level, rows[k].lhs) in basis for k in stated):
            _check_digits(diagram, edit, basis)
        if edit and edit.moves and _is_equivalent(diagram, edit, stated):
            best, bases, recode = edit, more, recode or not basis
    return best


def _check_digits(diagram: Diagram, edit: Edit, basis: Basis) -> None:
    """Rows as written lose twice the digits by which their loadings exceed the orthogonal ones."""
    for level, name in basis:
        written, orthogonal = (
            max(
                abs(r.value)
                for r in rows
                if (r.op, r.level, r.lhs) == ("=~", level, name) and not r.free
            )
            for rows in (diagram.rows, edit.rows)
        )
        if written > 3e5 * orthogonal:
            raise ModelError(
                f"The time scores of {name} are too far from zero to compute with. Count time from "
                "near the first wave, as in 0, 1, 4, 9 for a quadratic factor."
            )


def _edited(written: Diagram, bases: Sequence[Basis], recode: bool) -> Edit | None:
    edit = Edit(list(written.rows))
    shears: list[Move] = []
    for basis in bases:
        if (own := _orthogonalize(written, basis, edit)) is None:
            return None
        shears += own
    # Shifts take place in the new basis.
    diagram = (
        Diagram(tuple(edit.rows), written.relations, written.graph, written.items)
        if bases
        else written
    )
    sheared = {factor for basis in bases for factor in basis}
    shifts = list(_shifts(diagram, edit, sheared, recode))
    edit.moves = [*shears, *shifts]
    edit.back = [*shears[::-1], *(replace(shift, diagram=written) for shift in shifts[::-1])]
    return edit


def _bases(diagram: Diagram) -> Iterator[Basis]:
    """Each has first the factor whose loadings vary least."""
    fixed: dict[tuple[int, str], dict[Node, float]] = defaultdict(dict)
    has_free = set()
    for row in diagram.rows:
        if row.op == "=~" and row.lhs != row.rhs:
            if row.free:
                has_free.add((row.level, row.lhs))
            else:
                fixed[row.level, row.lhs][target(row)] = row.value
    several = {f: own for f, own in fixed.items() if len({name for _, name in own}) > 1}
    users = defaultdict(list)
    for factor, own in several.items():
        for node in (node for node, value in own.items() if value):
            users[node].append(factor)
    for basis in connected(several, users.values()):
        if len(basis) > 1 and set(basis) - has_free:
            constant = {f for f in basis if len(set(several[f].values())) == 1}
            yield sorted(
                basis,
                key=lambda f: (
                    f in has_free,
                    f not in constant,
                    -len(several[f]) * (f in constant),
                ),
            )


def _orthogonalize(diagram: Diagram, basis: Basis, edit: Edit) -> list[Move] | None:
    """Gram-Schmidt on the fixed loadings, pooled over groups."""
    rows, level = edit.rows, basis[0][0]
    own = {
        name: {
            target(row): k
            for k, row in enumerate(rows)
            if (row.op, row.level, row.lhs) == ("=~", level, name)
        }
        for _, name in basis
    }
    pivots = [name for name, cells in own.items() if not any(rows[k].free for k in cells.values())]
    moves: list[Move] = []
    for j, (b, cells) in enumerate(own.items()):
        for a in pivots[:j]:
            for node in (node for node in own[a] if node not in cells):
                cells[node] = len(rows)
                rows.append(replace(rows[own[a][node]], lhs=b, value=0.0, label="", plabel=""))
            pairs = [(k, cells[node]) for node, k in own[a].items() if not rows[cells[node]].free]
            x, y = np.array([[rows[k].value for k in pair] for pair in pairs]).reshape(-1, 2).T
            if not x @ x:
                return None
            t = float(x @ y / (x @ x))
            now = Diagram(tuple(rows), diagram.relations, diagram.graph, diagram.items)
            index = cell_index(now)
            for block in dict.fromkeys(block for block, _ in own[a]):
                if (move := shear(now, index, (block, a), (block, b), t)) is None:
                    return None
                moves.append(move)
            left = np.where(abs(y - t * x) > 1e-13 * abs(y).max(), y - t * x, 0.0)
            if not left.any():
                return None
            for (_, k), value in zip(pairs, left.tolist(), strict=True):
                edit.fix([k], value)
    names = {name for _, name in basis}
    edit.forget_starts(k for k, row in enumerate(rows) if names & set(row.variables))
    return moves


def _shifts(
    diagram: Diagram, edit: Edit, sheared: Collection[tuple[int, str]], recode: bool
) -> Iterator[Shift]:
    """From causes to effects."""
    rows, leader = diagram.rows, diagram.relations.leader
    factors = [
        node for node in diagram.depth if node[1] in diagram.latent and node in diagram.intercept
    ]
    free = {k for k in diagram.intercept.values() if rows[k].free}
    wanted = [
        node
        for node in factors
        if (diagram.level(node), node[1]) in sheared or (recode and diagram.intercept[node] in free)
    ]
    absorbing = set(free)
    for nodes in _moving_together(diagram, wanted, free):
        own = [diagram.intercept[node] for node in nodes]
        if fixed := [k for k in own if k not in free]:
            pin = Pin({fixed[0]: 1.0}, rows[fixed[0]].value)
            yield Shift(diagram, nodes, absorbing, pin, pin)
        elif recode and (written := _release(diagram, nodes, edit)):
            absorbing |= {k for tie in edit.ties for k in tie}
            edit.fix(diagram.tied[leader[own[0]]], 0.0)
            edit.forget_starts(diagram.intercept.values())
            yield Shift(diagram, nodes, absorbing, written, Pin({own[0]: 1.0}, 0.0))


def _moving_together(
    diagram: Diagram, nodes: Sequence[Node], free: Collection[int]
) -> list[list[Node]]:
    """Factors share an origin if they would shift different rows of one tie: in groups, or over waves."""
    ones, leader = [1.0] * len(diagram.rows), diagram.relations.leader
    changed = {node: set(shift_changes(diagram, [node], free, ones)) for node in nodes}
    ties: dict[tuple[int, int], dict[Node, None]] = defaultdict(dict)
    for node, rows in changed.items():
        for k in rows & leader.keys():
            ties[leader[k], diagram.level(node)][node] = None
    links = []
    for tied in ties.values():
        first = {node[1]: node for node in reversed(tied)}
        links += [(first[node[1]], node) for node in tied]
        links += [
            (a, b)
            for a, b in combinations(first.values(), 2)
            if a[0] == b[0] and not changed[a] & changed[b]
        ]
    return connected(nodes, links)


def _release(diagram: Diagram, nodes: Sequence[Node], edit: Edit) -> Pin | None:
    """Free the indicators' intercepts of what sets some factors' origin, and return that."""
    rows, relations = diagram.rows, diagram.relations
    below = [
        [
            diagram.intercept.get(target(rows[k]), -1)
            for k in diagram.outgoing[node]
            if rows[k].op == "=~"
        ]
        for node in nodes
    ]
    intercepts = {k for own in below for k in own}
    if -1 in intercepts or min(map(len, below)) < 2:
        return None
    fixed = [[k for k in own if not rows[k].free] for own in below]
    coding = [
        c for c in relations.constraints if (own := rows_in(c, relations)) and own <= intercepts
    ]
    if not coding and {len(own) for own in fixed} == {1}:
        markers = [k for [k] in fixed]
        edit.free(markers)
        return Pin({markers[0]: 1.0}, rows[markers[0]].value)
    if coding and not any(fixed) and (form := linear_form(coding[0], rows, relations)):
        edit.dropped += coding
        return Pin(form[0], -form[1])
    return None


def _is_equivalent(diagram: Diagram, edit: Edit, stated: Collection[int]) -> bool:
    """Whether the moves take each table's values to the other's, and spare those that the user spoke of."""
    old, new = diagram.relations, edit.relations(diagram.relations)
    padded = [*diagram.rows, *(replace(row, value=0.0) for row in edit.rows[len(diagram.rows) :])]
    spoken_of = {k for k, leader in old.leader.items() if leader in stated or padded[k].is_bounded}
    spoken_of.update(
        k
        for c in new.constraints
        for k in rows_in(c, old)
        if padded[k].op != "=~" or not padded[k].free
    )
    tables = [(padded, old), (edit.rows, new)]
    for moves, to_standard in (edit.moves, True), (edit.back, False):
        start, end = tables if to_standard else tables[::-1]
        before = _resolved(*start, np.random.default_rng(0).uniform(0.5, 1.5, len(padded)).tolist())
        after = [*before, 0.0]  # what would go to an intercept that the table lacks ends up last
        try:
            with np.errstate(all="ignore"):
                for move in moves:
                    move.apply(after, to_standard)
        except ZeroDivisionError:
            return False
        wanted = np.append(_resolved(*end, after), 0.0)
        wanted[list(spoken_of)] = np.array(before)[list(spoken_of)]
        if not np.allclose(after, wanted, rtol=1e-7, atol=1e-7):
            return False
    return len(old.parameters) == len(new.parameters)


def _resolved(rows: Sequence[Row], relations: Relations, parameters: Values) -> Values:
    """Each cell's value, given a value in the place of each parameter."""
    resolver = on_arrays(rows, relations, parameters.__getitem__)
    with np.errstate(all="ignore"):
        return [
            resolver.row(k) if row.is_cell and not is_zero(row) else 0.0
            for k, row in enumerate(rows)
        ]
