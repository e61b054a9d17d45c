"""The families of models, and the one place where results pick among them."""

from lavbridge.model.spec import Spec
from lavbridge.posterior.families.base import Family


def family_of(spec: Spec) -> Family:
    """A model's family. Imports wait until here, as families build on what asks for them."""
    if spec.link != "probit":
        from lavbridge.posterior.families.logistic import Logistic

        return Logistic(spec)
    from lavbridge.posterior.families.normal import Normal

    return Normal(spec)
