"""What a user calls: `Model`, and `cfa`, `sem` and `growth`, which build one and sample it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from lavbridge import forks  # noqa: F401  (first, so that its hook is the last to run)
from lavbridge.backends import stan
from lavbridge.backends.choose import sample_posterior, sample_prior
from lavbridge.backends.settings import checked_settings
from lavbridge.backends.workers import single_threaded_blas
from lavbridge.bridge import formulas, lavaan, size
from lavbridge.bridge.source import resolve
from lavbridge.errors import DataError, ModelError
from lavbridge.fit import Fit
from lavbridge.fitting import SAMPLING_KEYWORDS, fitted, settings_from, take_sampling
from lavbridge.many import calibration
from lavbridge.many.verdict import Calibration
from lavbridge.model import reuse
from lavbridge.model.data import Data
from lavbridge.model.defaults import class_priors
from lavbridge.model.imputations import assemble_each
from lavbridge.model.layout import Variables
from lavbridge.model.nominal import with_dummy_options
from lavbridge.model.options import Options, checked_options, with_means
from lavbridge.model.sample_moments import from_sample_moments
from lavbridge.model.slips import check_slips, warn_of_products
from lavbridge.model.sources import data_sets, predictor_levels
from lavbridge.model.spec import Spec
from lavbridge.posterior.files.atomic import write_folder
from lavbridge.posterior.matrices import Matrices, model_matrices

_OTHER_KEYWORDS = ("priors", "constraints", "sample_cov", "sample_mean", "sample_nobs")

type Syntax = str | pd.DataFrame | Any  # the last is a lavaan object, as rpy2 holds it
type Frames = pd.DataFrame | Sequence[pd.DataFrame] | Any  # the last is a Dask DataFrame


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Model:
    """A model with its data and priors, laid out by lavaan but holding no R object.

    Args:
        syntax: lavaan's model syntax, in which `prior("normal(0,1)")*x` sets a row's prior.
            A parameter table from lavaan's `parTable()`, or a fitted lavaan object, will do too.
        data: A DataFrame, which is not changed. A list of them stands for imputations of one data
            set. A Dask DataFrame is reduced to moments where it lies. A predictor that is text or
            an unordered Categorical enters as dummies against its first level.
        kind: Whose defaults to use: lavaan's "cfa", "sem", "growth" or "lavaan".
        priors: Prior strings by class: nu, alpha, lambda, beta, theta, psi, rho, tau.
        sample_cov: A covariance matrix as a DataFrame, in place of `data`; a list or dict for groups.
        sample_mean: The means that go with `sample_cov`.
        sample_nobs: The number of rows behind `sample_cov`.
        **options: lavaan's options in snake case, such as `std_lv`, `group` and `constraints`.
    """

    specs: tuple[Spec, ...]  # one, or one for each imputed data set

    # BLAS's threads would fight with those of Dask and of other fits, and change the last digits.
    @single_threaded_blas()
    def __init__(
        self,
        syntax: Syntax,
        data: Frames | None = None,
        kind: str = "sem",
        *,
        priors: Mapping[str, str] | None = None,
        sample_cov: Any = None,
        sample_mean: Any = None,
        sample_nobs: Any = None,
        **options: Any,
    ) -> None:
        syntax, kind, options, data = resolve(syntax, kind, options, data, sample_cov is None)
        for name in take_sampling(options):
            raise ModelError(f"{name} is for sampling. Write Model(...).sample({name}=...).")
        checked = checked_options(kind, options, SAMPLING_KEYWORDS + _OTHER_KEYWORDS)
        by_class = class_priors(priors)
        moments_given = any(part is not None for part in (sample_cov, sample_mean, sample_nobs))
        if (data is None and sample_cov is None) or (data is not None and moments_given):
            raise DataError(
                "Give either data, or sample_cov with sample_nobs and perhaps sample_mean."
            )
        size.checked_rows(syntax)
        variables = lavaan.variables(syntax)
        variables.check(checked)
        written, variables, checked = _with_dummies(syntax, variables, checked, data)
        if data is None:
            moments = sample_cov, sample_mean, sample_nobs
            sets: tuple[Data, ...] = (from_sample_moments(*moments, variables, checked),)
        else:
            sets = data_sets(data, variables, checked)
        checked = with_means(kind, checked, sets[0].has_means, "~1" in variables.operators)
        layout = replace(lavaan.layout(written, kind, checked, sets[0]), syntax=syntax)
        size.check_layout(layout)
        object.__setattr__(self, "specs", assemble_each(layout, sets, by_class))
        check_slips(self.spec)
        first = data[0] if isinstance(data, list | tuple) else data
        warn_of_products(self.spec, variables.observed if first is None else first.columns)

    @classmethod
    def from_spec(cls, spec: Spec, *others: Spec) -> Self:
        """The model that an assembled `Spec` describes. `others` are its further imputations."""
        model = object.__new__(cls)
        object.__setattr__(model, "specs", (spec, *others))
        return model

    @property
    def spec(self) -> Spec:
        """The assembled model: with imputed data, on the first data set."""
        return self.specs[0]

    @single_threaded_blas()
    def with_data(self, data: Frames) -> Self:
        """The same model on other data, without a trip to R. Default priors follow the new data.

        Groups are matched by label and keep this model's order. Data with other groups, other
        levels of a predictor, or another number of categories in an item, are a `DataError`.
        """
        return self.from_spec(*reuse.with_data_sets(self.spec, data))

    def __repr__(self) -> str:
        return self.table.to_string()

    @property
    def table(self) -> pd.DataFrame:
        """The parameter table: each row with its fixed value or its prior. Each call gives a copy."""
        rows = self.spec.rows
        return self.spec.describe_rows().assign(
            value=[np.nan if row.free else row.value for row in rows],
            prior_class=[row.prior_class if row.free else "" for row in rows],
        )

    def matrices(self, what: str = "est") -> Matrices:
        """lavaan's matrices by name, as `lavInspect` gives them; a list for groups, levels or classes.

        Args:
            what: "free" numbers the free cells. "est" has fixed values and lavaan's starting values.
        """
        return model_matrices(self.spec, what)

    def sample(
        self,
        backend: str = "auto",
        chains: int = 4,
        draws: int | None = None,
        warmup: int | None = None,
        seed: int | None = None,
        cores: int | None = None,
        progress: bool | None = None,
    ) -> Fit:
        """Draw from the posterior.

        Args:
            backend: "gibbs", "nuts", "stan", or "auto" for the fastest on this model.
            chains: The number of chains.
            draws: Draws a chain. By default, sampling goes on until it has converged.
            warmup: Warm-up iterations a chain. By default, the sampler decides.
            seed: Fixes the draws, whatever `cores` is.
            cores: How many chains run at once. By default, as many as there are cores.
            progress: Whether to show a bar. By default, on a terminal or in a notebook.
        """
        settings = checked_settings(backend, chains, draws, warmup, seed, cores, progress)
        return fitted(self.specs, settings, sample_posterior)

    def sample_prior(self, **sampling: Any) -> Fit:
        """Draw from the priors alone, directly where possible. Takes the keywords of `sample`."""
        return fitted([self.spec], settings_from(sampling), sample_prior)

    def calibrate(
        self,
        replications: int = 200,
        *,
        alpha: float = 0.01,
        client: Any = None,
        checkpoint: str | PathLike[str] | None = None,
        **sampling: Any,
    ) -> Calibration:
        """Simulation-based calibration of this model, with its priors, covariates and holes held fixed.

        Args:
            replications: How many data sets to simulate from the prior and fit.
            alpha: The chance, at most, that a correct sampler fails.
            client: A `dask.distributed.Client`. By default the fits run on this machine's cores.
            checkpoint: A folder from which the same call resumes, as for `sample_many`.
            **sampling: The keywords of `sample`. `cores` is the number of fits that run at once.
        """
        return calibration.calibrate(
            self.spec, replications, alpha=alpha, client=client, checkpoint=checkpoint, **sampling
        )

    def export_stan(self, folder: str | PathLike[str]) -> Path:
        """Write a Stan program with its data, starting values and names, for plain CmdStan."""
        if len(self.specs) > 1:
            raise ModelError(
                "A Stan program takes one data set. Export each imputation by itself, as in "
                "model.with_data(frames[0]).export_stan(folder)."
            )
        return write_folder(folder, stan.export(self.spec))


def _with_dummies(
    syntax: str, variables: Variables, options: Options, data: Frames | None
) -> tuple[str, Variables, Options]:
    """The three with the data's categorical predictors written out as dummies."""
    uses = formulas.uses(syntax, options.class_covariates)
    levels = predictor_levels(data, variables, uses, options)
    written = formulas.written_out(syntax, levels)
    if written != syntax:
        size.checked_rows(written)
        variables = lavaan.variables(written)
    return written, replace(variables, levels=levels), with_dummy_options(options, levels)


def cfa(syntax: Syntax, data: Frames | None = None, **keywords: Any) -> Fit:
    """Fit a model with the defaults of lavaan's `cfa()`. Takes the keywords of `Model` and `Model.sample`."""
    return _fit("cfa", syntax, data, keywords)


def sem(syntax: Syntax, data: Frames | None = None, **keywords: Any) -> Fit:
    """Fit a model with the defaults of lavaan's `sem()`. Takes the keywords of `Model` and `Model.sample`."""
    return _fit("sem", syntax, data, keywords)


def growth(syntax: Syntax, data: Frames | None = None, **keywords: Any) -> Fit:
    """Fit a model with the defaults of lavaan's `growth()`. Takes the keywords of `Model` and `Model.sample`."""
    return _fit("growth", syntax, data, keywords)


def _fit(kind: str, syntax: Syntax, data: Frames | None, keywords: dict[str, Any]) -> Fit:
    sampling = take_sampling(keywords)
    if "kind" in keywords:
        raise ModelError(f"{kind}() takes no kind. Use Model(..., kind=...).sample().")
    return Model(syntax, data, kind, **keywords).sample(**sampling)
