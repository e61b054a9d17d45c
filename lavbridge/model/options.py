"""The keywords that shape a model, checked."""

import math
import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from lavbridge import capacity
from lavbridge.errors import DataError, ModelError, listing, suggestion
from lavbridge.switches import switch

KINDS = ("cfa", "sem", "growth", "lavaan")
_SWITCHES = (
    "std_lv fixed_x orthogonal orthogonal_x orthogonal_y int_ov_free int_lv_free marker_int_zero "
    "auto_fix_first auto_fix_single auto_var auto_cov_lv_x auto_cov_y auto_th auto_delta"
).split()
_GROUP_EQUAL = (
    "loadings intercepts means thresholds regressions residuals residual.covariances "
    "lv.variances lv.covariances"
).split()
LAYOUT_KEYWORDS = (*_SWITCHES, "group_equal", "group_partial", "effect_coding")
_MISSING = {"fiml": "fiml", "ml": "fiml", "ml.x": "fiml", "fiml.x": "fiml", "listwise": "listwise"}
_STUDENT_T = re.compile(r"student_t\(\s*([0-9]+\.?[0-9]*|\.[0-9]+)\s*\)")
_NOT_BUILT = {
    "sampling_weights": "Sampling weights are not supported.",
    "rotation": "Exploratory blocks and rotation are not supported.",
    "std_ov": "std_ov is not supported: standardize the columns, or use standardized=True.",
    "estimator": "estimator is not an option: the estimate is always the posterior.",
    "mimic": "mimic is not an option: the table follows lavaan's own defaults.",
    "conditional_x": "conditional_x is not an option: under fixed_x the likelihood is conditional.",
    "se": "se is not an option: the uncertainty is always the posterior's.",
    "test": "test is not an option: see fit_measures() and fit_indices().",
    "bootstrap": "bootstrap is not an option: the posterior gives the interval of any :=.",
}
# What stands here for a word of blavaan or lavaan, where spelling would suggest another.
_COUNTERPARTS = {
    "pairwise": "fiml",
    "n_chains": "chains",
    "burnin": "warmup",
    "sample": "draws",
    "target": "backend",
    "dp": "priors",
}


@dataclass(frozen=True)
class Options:
    """`layout` holds the options that go to lavaan as they are; the rest concern the data."""

    layout: Mapping[str, Any] = field(default_factory=dict)
    group: Hashable | None = None
    group_label: tuple[Any, ...] | None = None
    cluster: Hashable | None = None
    ordered: tuple[str, ...] | bool = False
    missing: str = "fiml"
    parameterization: str = "theta"
    meanstructure: bool | None = None
    link: str = "probit"
    classes: int | None = None
    class_covariates: tuple[str, ...] = ()
    latent_dist: Mapping[str, str] = field(default_factory=dict)
    accept_codes: tuple[float, ...] = ()

    @property
    def latent_df(self) -> dict[str, float]:
        """The degrees of freedom of each latent variable that is not normal."""
        found = {name: _STUDENT_T.fullmatch(text) for name, text in self.latent_dist.items()}
        return {name: float(match[1]) for name, match in found.items() if match}


def checked_options(kind: str, given: Mapping[str, Any], also_known: Iterable[str] = ()) -> Options:
    """Options from a user's keywords. `also_known` only helps to suggest a spelling."""
    if kind not in (*KINDS, "cdm"):
        raise _not_among("kind", kind, KINDS)
    rest = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in given.items()
        if value is not None
    }
    layout: dict[str, Any] = {
        name: switch(name, rest.pop(name)) for name in _SWITCHES if name in rest
    }
    if "group_equal" in rest:
        equal = _choices("group_equal", rest.pop("group_equal"), (*_GROUP_EQUAL, "all"))
        if equal or "classes" in rest:  # an empty one overrides a mixture's defaults
            layout["group_equal"] = tuple(_GROUP_EQUAL) if "all" in equal else equal
    coding = rest.pop("effect_coding", ())
    if not isinstance(coding, bool):
        coding = _choices("effect_coding", coding, ("loadings", "intercepts"))
    if coding != ():
        layout["effect_coding"] = coding
    if partial := _names("group_partial", rest.pop("group_partial", ())):
        layout["group_partial"] = tuple("".join(name.split()) for name in partial)
    ordered, labels = rest.pop("ordered", False), rest.pop("group_label", None)
    options = Options(
        layout=layout,
        group=_column("group", rest.pop("group", None)),
        group_label=None if labels is None else tuple(np.array(labels, object).ravel().tolist()),
        cluster=_column("cluster", rest.pop("cluster", None)),
        ordered=ordered if isinstance(ordered, bool) else _names("ordered", ordered),
        missing=_MISSING[_choice("missing", rest.pop("missing", "fiml"), _MISSING)],
        link=_choice("link", rest.pop("link", "probit"), ("probit", "logit", "gpcm")),
        parameterization=_choice(
            "parameterization", rest.pop("parameterization", "theta"), ("theta", "delta")
        ),
        meanstructure=switch("meanstructure", rest.pop("meanstructure"))
        if "meanstructure" in rest
        else None,
        classes=_classes(rest.pop("classes", None)),
        class_covariates=_names("class_covariates", rest.pop("class_covariates", ())),
        latent_dist=_latent_dist(rest.pop("latent_dist", {})),
        accept_codes=_codes(rest.pop("accept_codes", ())),
    )
    _check_family(options)
    _check_scaling(layout)
    for name in rest:
        raise unknown_option(name, [*LAYOUT_KEYWORDS, *list(vars(options))[1:], *also_known])
    return options


def unknown_option(name: str, known: Iterable[str]) -> ModelError:
    """The error for a keyword that is none of the known ones."""
    hint = suggestion(_COUNTERPARTS.get(name, name), known)
    return ModelError(_NOT_BUILT.get(name) or f"There is no option {name!r}.{hint}")


def with_means(kind: str, options: Options, has_means: bool, mentions_means: bool) -> Options:
    """Refuse a `meanstructure` that we would not honour, and leave means free that nothing models."""
    if options.meanstructure is False and has_means:
        raise ModelError(
            "meanstructure=False is not supported: means are modelled wherever they are known. "
            "Free intercepts leave the other parameters as they would be without them."
        )
    tied = {"intercepts", "means"} & set(options.layout.get("group_equal", ()))
    asked = options.meanstructure or mentions_means or options.layout.get("int_lv_free")
    implied = kind == "growth" or tied or options.layout.get("marker_int_zero")
    if not has_means and (asked or implied):
        raise DataError("The model has means or intercepts, so sample_cov needs sample_mean.")
    if kind == "lavaan" and has_means and not asked:
        # lavaan() would fix every intercept at zero, once told that there is a mean structure.
        return replace(options, layout={"int_ov_free": True, **options.layout})
    return options


def _classes(value: Any) -> int | None:
    if value is None:
        return None
    whole = type(value) is int or (type(value) is float and value.is_integer())
    if not whole or value < 1:
        raise ModelError(f"classes must be a whole number from 1 up, not {value!r}.")
    capacity.check("classes", int(value))
    return int(value)


def _codes(value: Any) -> tuple[float, ...]:
    codes = np.array(value, object).ravel().tolist()
    if not all(isinstance(code, Real) and not isinstance(code, bool) for code in codes):
        raise ModelError(f"accept_codes must be a number or a list of numbers, not {value!r}.")
    return tuple(map(float, codes))


def _latent_dist(value: Any) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise ModelError(
            'latent_dist must map latent variables to distributions, as in {"f": "student_t(4)"}.'
        )
    for name, text in value.items():
        match = _STUDENT_T.fullmatch(text.strip()) if isinstance(text, str) else None
        if not (match and 0 < float(match[1]) < math.inf) and str(text).strip() != "normal":
            raise ModelError(
                f'latent_dist for {name!r} cannot be {text!r}. Use "normal", or "student_t(4)" with '
                "any positive degrees of freedom. For a skewed or two-peaked factor, use classes=."
            )
    return {str(name): text.strip() for name, text in value.items()}


def _check_scaling(layout: Mapping[str, Any]) -> None:
    coding = layout.get("effect_coding") or ()
    if layout.get("std_lv") and (coding is True or "loadings" in coding):
        raise ModelError("std_lv and effect_coding each set the factors' scales. Choose one.")
    if layout.get("marker_int_zero") and (coding or layout.get("std_lv")):
        raise ModelError("marker_int_zero needs markers, so neither std_lv nor effect_coding.")


def _check_family(options: Options) -> None:
    """Refuse the combinations of families that have no likelihood here."""
    covariates = options.class_covariates
    if covariates and options.classes is None:
        raise ModelError("class_covariates needs the number of latent classes, as in classes=2.")
    if len(set(covariates)) < len(covariates):
        raise ModelError(f"class_covariates names a column twice: {listing(covariates)}.")
    if options.latent_df and options.cluster is not None:
        raise ModelError("latent_dist= is not supported with cluster=. Leave out one of them.")
    if options.classes is None:
        return
    if options.group is not None or options.group_label is not None:
        raise ModelError(
            "classes= is not supported with group=. Code the groups as 0/1 columns, and name them "
            "in class_covariates or as predictors."
        )
    for name, given in (
        ("cluster=", options.cluster is not None),
        ("latent_dist=", bool(options.latent_df)),
        ('parameterization="delta"', options.parameterization == "delta"),
    ):
        if given:
            raise ModelError(f"classes= is not supported with {name}. Leave out one of them.")


def _choice(name: str, value: Any, choices: Iterable[str]) -> str:
    """In any case, as lavaan takes missing="FIML"."""
    if not isinstance(value, str) or value.lower() not in choices:
        raise _not_among(name, value, choices)
    return value.lower()


def _not_among(name: str, value: Any, choices: Iterable[str]) -> ModelError:
    known = listing(map(repr, choices), most=20)
    hint = suggestion(_COUNTERPARTS.get(str(value), value), choices)
    return ModelError(f"{name} cannot be {value!r}.{hint} Use one of {known}.")


def _choices(name: str, values: Any, choices: Iterable[str]) -> tuple[str, ...]:
    return tuple(_choice(name, value, choices) for value in _names(name, values))


def _names(name: str, value: Any) -> tuple[str, ...]:
    values = (
        tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    )
    if not all(isinstance(item, str) for item in values):
        raise ModelError(f"{name} must be a string or a list of strings, not {value!r}.")
    return tuple(str(item) for item in values if item)


def _column(name: str, value: Any) -> Hashable | None:
    if not isinstance(value, str | int | None):
        raise ModelError(f"{name} must be the name of one column.")
    return value
