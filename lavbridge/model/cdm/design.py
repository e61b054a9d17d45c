"""What a rule, a Q-matrix and a hierarchy make of the profiles and the items.

A set of attributes, such as a profile, is coded by the bits of an integer.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from lavbridge.arrays import Ints

RULES = ("dina", "dino", "lcdm")
SATURATED_PROFILES = 32


@dataclass(frozen=True)
class Design:
    """A cognitive diagnosis model without its data and priors."""

    rule: str
    items: tuple[str, ...]
    attributes: tuple[str, ...]
    needs: tuple[int, ...]  # for each item: its row of the Q-matrix
    prerequisites: tuple[int, ...]  # for each attribute, indirect ones included

    @classmethod
    def from_details(cls, details: Mapping[str, Any]) -> Design:
        """The design that a layout holds."""
        lists = ("items", "attributes", "needs", "prerequisites")
        return cls(details["rule"], *(tuple(details[name]) for name in lists))

    def details(self) -> dict[str, Any]:
        """The design as JSON can hold it."""
        return {k: v if isinstance(v, str) else list(v) for k, v in asdict(self).items()}

    def names(self, code: int) -> list[str]:
        """The attributes in a set."""
        return [self.attributes[k] for k in members(code)]

    @cached_property
    def profiles(self) -> Ints:
        """The profiles that the hierarchy allows, in ascending order."""
        codes = np.arange(1 << len(self.attributes))
        for k, before in enumerate(self.prerequisites):
            codes = codes[(codes >> k & 1 == 0) | (codes & before == before)]
        return codes

    @cached_property
    def mastered(self) -> Ints:
        """Zeros and ones, shaped (profile, attribute)."""
        return self.profiles[:, None] >> np.arange(len(self.attributes)) & 1

    @property
    def is_saturated(self) -> bool:
        """Whether the profiles' shares are free, or follow from effects of attributes and pairs."""
        return len(self.profiles) <= SATURATED_PROFILES

    @cached_property
    def terms(self) -> list[int]:
        """The sets that have an effect on the shares. One with a member's prerequisite would add nothing."""
        n = len(self.attributes)
        sizes = range(
            1, min(n, SATURATED_PROFILES.bit_length() - 1 if self.is_saturated else 2) + 1
        )
        codes = [sum(1 << k for k in ks) for size in sizes for ks in combinations(range(n), size)]
        return [code for code in codes if self.foremost(code) == code]

    def foremost(self, code: int) -> int:
        """The members of a set that no other member builds on."""
        for k in members(code):
            code &= ~self.prerequisites[k]
        return code

    def effects(self, item: int) -> list[int]:
        """The sets of an item's attributes that a person can have, the smaller ones first."""
        found = np.unique(self.profiles & self.needs[item]).tolist()
        return sorted(found, key=lambda code: (code.bit_count(), members(code)))

    @cached_property
    def cells(self) -> Ints:
        """Shaped (profile, item): whether the rule is met or, in the LCDM, the place among `effects`."""
        cells = np.empty((len(self.profiles), len(self.items)), dtype=np.uint8)
        for item, needs in enumerate(self.needs):
            own = self.profiles & needs
            if self.rule == "lcdm":
                effects = self.effects(item)
                order = np.argsort(effects)
                cells[:, item] = order[np.searchsorted(effects, own, sorter=order)]
            else:
                cells[:, item] = own == needs if self.rule == "dina" else own > 0
        return cells


def members(code: int) -> list[int]:
    """The positions of the attributes in a set."""
    return [k for k in range(code.bit_length()) if code >> k & 1]
