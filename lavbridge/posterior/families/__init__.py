"""The families of models, and the one place where results pick among them."""

from pkgutil import resolve_name

from lavbridge.model import spec as model
from lavbridge.posterior.families.base import Family

# By name, because families build on the modules that ask for them.
_CLASSES = {
    model.Family.NORMAL: "normal:Normal",
    model.Family.LOGISTIC: "logistic:Logistic",
    model.Family.HEAVY_TAILED: "student:Student",
    model.Family.MIXTURE: "mixture:Mixture",
    model.Family.CDM: "cdm:Diagnosis",
}


def family_of(spec: model.Spec) -> Family:
    """What results need to know about a model's family."""
    family: Family = resolve_name(f"{__name__}.{_CLASSES[spec.family]}")(spec)
    return family
