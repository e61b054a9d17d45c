"""Lays out two-level data."""

from typing import Any

from lavbridge.errors import ModelError
from lavbridge.model.spec import Spec


def twolevel_likelihood(spec: Spec, *, casewise: bool = False) -> Any:
    raise ModelError("Two-level models are not supported.")
