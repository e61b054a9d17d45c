"""What the R package calls through reticulate: the API, in values that reach R as they are.

R calls this on its main thread, and nothing here may start another that calls R.
"""

import warnings
from collections.abc import Mapping
from importlib import metadata
from typing import Any

import lavbridge as lb
from lavbridge.r_front import estimates, fitting, measures, people

_FUNCTIONS = {
    name: function
    for module in (estimates, fitting, measures, people)
    for name, function in vars(module).items()
    if getattr(function, "__module__", None) == module.__name__
}
_KINDS: dict[type, str] = {
    lb.ModelError: "model",
    lb.DataError: "data",
    lb.SetupError: "setup",
    lb.ConvergenceWarning: "convergence",
    lb.IdentificationWarning: "identification",
}


def version() -> str:
    """The release, which the R package must share."""
    return metadata.version("lavbridge")


def call(name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Run a function of this package. Gives its value or a user's error, and its warnings."""
    reply: dict[str, Any] = {}
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", lb.LavbridgeWarning)
        try:
            reply["value"] = _FUNCTIONS[name](**dict(arguments))
        except lb.LavbridgeError as error:
            reply["error"] = _condition(error)
    distinct = {str(entry.message): entry.message for entry in raised}
    return reply | {"warnings": [_condition(warning) for warning in distinct.values()]}


def _condition(raised: Exception | str) -> dict[str, str]:
    kinds = [kind for base, kind in _KINDS.items() if isinstance(raised, base)]
    return {"message": str(raised), "kind": kinds[0] if kinds else ""}
