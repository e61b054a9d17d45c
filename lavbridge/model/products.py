"""Refuses products of variables that the model does not take as given."""

from collections import Counter

from lavbridge.errors import DataError, ModelError
from lavbridge.model.spec import Spec


def check_products(spec: Spec) -> None:
    """A product is one more column, and so would not follow a part that is simulated or imputed."""
    _check_ranges(spec)
    data, levels = spec.data, {(row.lhs, row.level) for row in spec.rows if row.op == "~~"}
    incomplete = {
        name for name, lacks in zip(data.names, data.description.incomplete, strict=True) if lacks
    }
    given = {*spec.graph.covariates, *(row.lhs for row in spec.rows if row.modelled_covariate)}
    for product in (name for name in data.names if ":" in name):
        parts = [part for part in product.split(":") if part in data.names]
        if product in incomplete:
            raise DataError(
                f"The product {product} has missing cells, and cannot yet be imputed from its parts. Pass "
                'imputed data sets whose imputation model has the product, or missing="listwise".'
            )
        for part in parts:
            if (part, 1) in levels and (part, 2) in levels:
                raise ModelError(
                    f"The product {product} is not supported, as {part} has a latent part at each level. "
                    f"Centre {part} on its cluster means, and name it at one level."
                )
        for name in (name for name in (*parts, product) if name not in given):
            raise ModelError(
                f"The product {product} is not supported, as the model gives {name} a distribution. It and "
                "its parts must be fixed covariates: leave fixed_x on, write no (co)variance or intercept "
                "for them, and fit an equation whose outcome is a part by itself."
            )


def _check_ranges(spec: Spec) -> None:
    loadings = [row for row in spec.rows if row.op == "=~"]
    n_indicators = Counter((row.block, row.lhs) for row in loadings)
    for row in loadings:
        if ":" in row.rhs and n_indicators[row.block, row.lhs] == 1:
            raise ModelError(
                f"In {row.name}, : is a product and not a range. List the indicators with +."
            )
