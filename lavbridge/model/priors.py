"""Prior strings: their families, parsing and log densities.

A family is one entry in FAMILIES. Its density is written to the tape, so every back end has it.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from lavbridge import capacity
from lavbridge.errors import ModelError, suggestion
from lavbridge.model.tape import Value

_LOG_ROOT_2_PI = math.log(2 * math.pi) / 2
_LINE, _HALF_LINE = (-math.inf, math.inf), (0.0, math.inf)


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def _normal(x: Value, mu: float, sigma: float) -> Value:
    return -0.5 * ((x - mu) / sigma).square() - math.log(sigma) - _LOG_ROOT_2_PI


def _student_t(x: Value, nu: float, mu: float, sigma: float) -> Value:
    width = sigma * math.sqrt(nu)
    return (
        -(nu + 1) / 2 * (1 + ((x - mu) / width).square()).log()
        - math.log(width)
        - _log_beta(nu / 2, 0.5)
    )


def _gamma(x: Value, shape: float, rate: float) -> Value:
    return (shape - 1) * x.log() - rate * x + shape * math.log(rate) - math.lgamma(shape)


@dataclass(frozen=True)
class Family:
    """A distribution with Stan's name and arguments. Those named mu, lower and upper may be negative."""

    arguments: tuple[str, ...]
    log_density: Callable[..., Value] | None  # None for a prior on a whole matrix
    scipy: Callable[..., tuple[Any, ...]]  # the name, shapes, location and scale in scipy.stats
    support: tuple[float, float] | None = _LINE  # None where the arguments are the support


FAMILIES = {
    "normal": Family(("mu", "sigma"), _normal, lambda mu, s: ("norm", mu, s)),
    "student_t": Family(("nu", "mu", "sigma"), _student_t, lambda nu, mu, s: ("t", nu, mu, s)),
    "cauchy": Family(
        ("mu", "sigma"), lambda x, mu, s: _student_t(x, 1, mu, s), lambda mu, s: ("cauchy", mu, s)
    ),
    "double_exponential": Family(
        ("mu", "sigma"),
        lambda x, mu, s: -abs(x - mu) / s - math.log(2 * s),
        lambda mu, s: ("laplace", mu, s),
    ),
    "lognormal": Family(
        ("mu", "sigma"),
        lambda x, mu, s: _normal(x.log(), mu, s) - x.log(),
        lambda mu, s: ("lognorm", s, 0, math.exp(mu)),
        _HALF_LINE,
    ),
    "gamma": Family(("shape", "rate"), _gamma, lambda a, b: ("gamma", a, 0, 1 / b), _HALF_LINE),
    "inv_gamma": Family(
        ("shape", "scale"),
        lambda x, a, b: _gamma(1 / x, a, b) - 2 * x.log(),
        lambda a, b: ("invgamma", a, 0, b),
        _HALF_LINE,
    ),
    "exponential": Family(
        ("rate",),
        lambda x, rate: _gamma(x, 1, rate),
        lambda rate: ("expon", 0, 1 / rate),
        _HALF_LINE,
    ),
    "beta": Family(
        ("a", "b"),
        lambda x, a, b: (a - 1) * x.log() + (b - 1) * (1 - x).log() - _log_beta(a, b),
        lambda a, b: ("beta", a, b),
        (0.0, 1.0),
    ),
    "uniform": Family(
        ("lower", "upper"),
        lambda x, a, b: 0 * x - math.log(b - a),
        lambda a, b: ("uniform", a, b - a),
        None,
    ),
    "lkj_corr": Family(("eta",), None, lambda eta: ("beta", eta, eta, -1, 2), (-1.0, 1.0)),
    "inv_wishart": Family(
        ("df", "s"), None, lambda df, s: ("invgamma", df / 2, 0, s / 2), _HALF_LINE
    ),
}
_PRIOR = re.compile(r"(\w+)\(([^()]*)\)(?:\[(\w*)\])?")


@dataclass(frozen=True)
class Prior:
    """A parsed prior string. `scale` is "sd", "var" or "prec" where the string names one."""

    family: str
    arguments: tuple[float, ...]
    scale: str = ""

    def __str__(self) -> str:
        numbers = ",".join(repr(number).removesuffix(".0") for number in self.arguments)
        return f"{self.family}({numbers})" + (f"[{self.scale}]" if self.scale else "")

    @property
    def is_joint(self) -> bool:
        """Whether the prior is on a whole block of covariances."""
        return FAMILIES[self.family].log_density is None

    @property
    def support(self) -> tuple[float, float]:
        """The interval that holds all of the mass."""
        return FAMILIES[self.family].support or (self.arguments[0], self.arguments[1])

    @property
    def location_scale(self) -> tuple[float, float] | None:
        """mu and sigma, for a symmetric family on the whole line."""
        on_line = FAMILIES[self.family].support == _LINE
        return (self.arguments[-2], self.arguments[-1]) if on_line else None

    def log_density(self, x: Value) -> Value:
        """The normalized log density inside the support. A joint prior has no term of its own."""
        density = FAMILIES[self.family].log_density
        return density(x, *self.arguments) if density else 0 * x

    def distribution(self) -> Any:
        """The same distribution, frozen, from scipy.stats. A joint prior gives its smallest case."""
        import scipy.stats

        name, *arguments = FAMILIES[self.family].scipy(*self.arguments)
        return getattr(scipy.stats, name)(*arguments)


@lru_cache(maxsize=1024)
def parse_prior(text: str) -> Prior:
    """Read a string such as "gamma(1,.5)[sd]"."""
    capacity.check("token_characters", len(text), "A prior")
    match = _PRIOR.fullmatch(re.sub(r" ?([(),\[\]]) ?", r"\1", " ".join(text.split())))
    if match is None:
        raise ModelError(
            f'Cannot read the prior {text[:80]!r}. Write it like "normal(0,1)" or "gamma(1,.5)[sd]".'
        )
    name, inside, scale = match.groups()
    if name == "dnorm":
        raise ModelError(f"The prior {text!r} is JAGS's, with a precision. Write normal(mean,sd).")
    if name not in FAMILIES:
        raise ModelError(f"The prior {text!r} has no known family.{suggestion(name, FAMILIES)}")
    if scale not in (None, "sd", "var", "prec"):
        raise ModelError(f"The prior {text!r} may end in [sd], [var] or [prec], not [{scale}].")
    expected = FAMILIES[name].arguments
    try:
        given = dict(zip(expected, map(float, inside.split(",")), strict=True))
    except ValueError:
        raise ModelError(
            f"The prior {text!r} needs numbers for {name}({', '.join(expected)})."
        ) from None
    for argument, number in given.items():
        if not abs(number) < 1e100 or (
            argument not in ("mu", "lower", "upper") and number < 1e-100
        ):
            kind = (
                "a finite number" if argument in ("mu", "lower", "upper") else "positive and finite"
            )
            raise ModelError(f"In the prior {text!r}, {argument} must be {kind}.")
        if 0 < abs(number) < 1e-100:
            raise ModelError(f"In the prior {text!r}, {argument} is too near zero. Write 0.")
    if name == "lognormal" and abs(given["mu"]) > 230:
        raise ModelError(
            f"In the prior {text!r}, mu is a logarithm, and must be within 230 of zero."
        )
    if given.get("lower", 0) >= given.get("upper", 1):
        raise ModelError(f"In the prior {text!r}, lower must be below upper.")
    return Prior(name, tuple(given.values()), scale or "")
