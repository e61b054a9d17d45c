"""lavaan's starting values for a model on its data."""

from lavbridge.bridge.estimates import RowKey, fit_arguments, row_keys
from lavbridge.bridge.lavaan import table_columns
from lavbridge.bridge.session import call
from lavbridge.model.spec import Spec


def starting_values(spec: Spec) -> dict[RowKey, float]:
    """Each row's `est` under do.fit=FALSE. Raises an `RError` for data that lavaan refuses."""
    reply = call("lavaan_starts", kind=spec.layout.kind, **fit_arguments(spec))
    table = table_columns(reply.value)
    return dict(zip(row_keys(table), table["est"], strict=True))
