"""How large a model may be. Past these limits it is refused, before lavaan or a large allocation."""

from typing import NamedTuple

from lavbridge.errors import DataError, LavbridgeError, ModelError


class Ceiling(NamedTuple):
    """The most of something, what it is called, and what to do about having more."""

    most: int
    what: str
    advice: str
    error: type[LavbridgeError] = ModelError


_SPLIT = "Fit the model in parts."
CEILINGS = {
    "characters": Ceiling(1_000_000, "characters of syntax", _SPLIT),
    # lavaan's parser takes time quadratic in each of the next five.
    "tokens": Ceiling(60_000, "names, numbers and signs", _SPLIT),
    "statement_tokens": Ceiling(10_000, "names, numbers and signs", "Write it as several."),
    "statements": Ceiling(5_000, "statements", "Join formulas with +, or use group_equal."),
    "expressions": Ceiling(2_000, "definitions and constraints", "Compute more from draws()."),
    "terms": Ceiling(10_000, "terms in its formulas", _SPLIT),
    "token_characters": Ceiling(200, "characters", "Shorten it."),
    "modifiers": Ceiling(20, "modifiers", "Give each kind once."),
    "nesting": Ceiling(50, "levels of nesting", "Name the inner parts with :=."),
    "variables": Ceiling(1_000, "variables, observed and latent", _SPLIT),
    "categories": Ceiling(
        100,
        "different values",
        "If it is continuous, list the other items in ordered=.",
        DataError,
    ),
    "levels": Ceiling(
        50,
        "levels",
        "Make amounts numbers, merge rare levels, or use cluster= for many small groups.",
        DataError,
    ),
    "groups": Ceiling(500, "groups", "For many small groups, use cluster=.", DataError),
    "rows": Ceiling(100_000, "rows in its parameter table", "Use fewer groups or variables."),
    "parameters": Ceiling(10_000, "free parameters", "Tie some, or use fewer groups or variables."),
    "pattern_numbers": Ceiling(
        10_000_000,
        "numbers in its moments by group and pattern of holes",
        'Use missing="listwise", or fewer variables.',
        DataError,
    ),
    "classes": Ceiling(20, "classes", "Ask for fewer."),
    "attributes": Ceiling(16, "attributes", "Merge some, or fit the test in parts."),
    "item_attributes": Ceiling(6, "attributes", 'Use rule="dina" or rule="dino".'),
}
DRAWS_BYTES = 4 * 2**30


def check(name: str, count: int, subject: str = "The model") -> None:
    """Refuse a count that is above the ceiling of that name."""
    most, what, advice, error = CEILINGS[name]
    if count > most:
        raise error(f"{subject} has {count:,} {what}, and at most {most:,} are supported. {advice}")


def most_draws(chains: int, n_rows: int, wanted: int) -> int:
    """How many draws a chain may have, with a number for each table row. Fewer than `wanted` is an error."""
    most = DRAWS_BYTES // (8 * chains * n_rows)
    if wanted > most:
        raise ModelError(
            f"{chains:,} chain(s) of {wanted:,} draws of this model's {n_rows:,} rows would take more "
            f"than the {DRAWS_BYTES // 2**30} GiB allowed for draws. Ask for fewer chains, or for at "
            f"most draws={most}."
        )
    return most
