"""Frees what ties identify in the later groups of a model with `group:` or `level:` blocks.

lavaan does so only without blocks. With them it would hold the factors' means and variances, and the
items' origins and scales, equal across groups as well.
"""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from lavbridge.model.auxiliary import table_records


def with_later_groups_freed(
    table: Mapping[str, list[Any]], options: Mapping[str, Any], n_levels: int
) -> dict[str, list[Any]]:
    """The table with those rows free, unless the user wrote them."""
    records, equal = table_records(table), set(options.get("group_equal", ()))
    first = [record for record in records if 0 < record["block"] <= n_levels]
    factors = {(r["block"], r["lhs"]) for r in first if r["op"] == "=~"}
    n_thresholds = Counter(r["lhs"] for r in first if r["op"] == "|" and r["block"] == n_levels)

    def is_identified(name: str, op: str, level: int) -> bool:
        if op == "~1" and level == n_levels:
            if (level, name) in factors:
                return "intercepts" in equal and "means" not in equal
            return name in n_thresholds and "thresholds" in equal and "intercepts" not in equal
        if op == "~~" and (level, name) in factors:
            return (
                bool(options.get("std_lv")) and "loadings" in equal and "lv.variances" not in equal
            )
        is_item = op == "~~" and level == 1 and n_thresholds[name] > 1
        return is_item and "thresholds" in equal and "residuals" not in equal

    for record in records:
        is_default = not (record["user"] or record["free"]) and record["rhs"] in ("", record["lhs"])
        level = (record["block"] - 1) % n_levels + 1
        if (
            record["block"] > n_levels
            and is_default
            and is_identified(record["lhs"], record["op"], level)
        ):
            record["free"], record["ustart"] = 1, math.nan
    return {name: [record[name] for record in records] for name in table}
