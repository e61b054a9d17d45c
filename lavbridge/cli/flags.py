"""The API's keywords as flags. One that is not given is None, which leaves the API's default."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from lavbridge.api import Model
from lavbridge.backends.settings import BACKENDS, checked_settings
from lavbridge.cli.outputs import Decorator, together
from lavbridge.fit import Fit
from lavbridge.model.options import KINDS

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
SWITCHES = {
    "std_lv": "Scale factors by their variances, not their first loadings.",
    "fixed_x": "Condition on the observed covariates.",
    "orthogonal": "Make all factors uncorrelated.",
    "orthogonal_x": "Make exogenous factors uncorrelated.",
    "orthogonal_y": "Make endogenous factors uncorrelated.",
} | dict.fromkeys(
    "meanstructure int_ov_free int_lv_free marker_int_zero auto_fix_first auto_fix_single "
    "auto_var auto_cov_lv_x auto_cov_y auto_th auto_delta".split(),
    "As in lavaan.",
)


def _split(ctx: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> list[str] | None:
    parts = [part.strip() for text in given for part in text.split(",")]
    return list(filter(None, parts)) if given else None


def _split_or_all(ctx: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> Any:
    names = _split(ctx, flag, given)
    return True if names in (["all"], ["true"], ["True"], ["TRUE"]) else names


def _numbers(ctx: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> list[float]:
    return [click.FLOAT(text, flag, ctx) for text in _split(ctx, flag, given) or ()]


def _pairs(ctx: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in given:
        match = re.fullmatch(r"\s*([\w.]+)\s*=(.+)", text)
        if match is None:
            raise click.BadParameter(f"write it like {flag.metavar}, not {text!r}.")
        if match[1] in pairs:
            raise click.BadParameter(f"{match[1]} is given twice.")
        pairs[match[1]] = match[2].strip()
    return pairs


def _delimiter(ctx: click.Context, flag: click.Parameter, given: str | None) -> str | None:
    mark = "\t" if given in ("tab", "\\t") else given
    if mark is not None and (len(mark) != 1 or mark in '"\r\n'):
        raise click.BadParameter('give one character, or "tab".')
    return mark


def _list(name: str, text: str, **settings: Any) -> Decorator:
    defaults: dict[str, Any] = {"metavar": "A,B", "callback": _split}
    return click.option(name, multiple=True, help=text, **defaults | settings)


def _switch(name: str, text: str) -> Decorator:
    flag = name.replace("_", "-")
    return click.option(f"--{flag}/--no-{flag}", default=None, help=text)


def prior_option(example: str) -> Decorator:
    """`--prior`, with an example that suits the command."""
    text = f'A prior for a class, as in "{example}". Repeat it for others.'
    names = ("--prior", "--priors", "priors")
    return click.option(*names, multiple=True, metavar="CLASS=PRIOR", callback=_pairs, help=text)


missing_option = click.option(
    "--missing", metavar="fiml|listwise", help="Use incomplete rows (the default) or drop them."
)

model_options = together(
    [
        click.option(
            "--kind",
            type=click.Choice(KINDS),
            default="sem",
            help="Whose defaults to use. [default: sem]",
        ),
        prior_option("lambda=normal(1,.5)"),
        click.option(
            "--constraints", metavar="TEXT", help='More statements, as in "a == b; c > 0".'
        ),
        click.option("--dpriors", is_flag=True, help="Start from blavaan's default priors."),
        _list(
            "--ordered",
            'The ordinal items, or "all".',
            callback=_split_or_all,
            is_flag=False,
            flag_value="all",
        ),
        click.option(
            "--parameterization", metavar="theta|delta", help="The scale of ordinal items."
        ),
        click.option("--link", metavar="probit|logit|gpcm", help="The model for ordinal items."),
        click.option("--classes", type=int, help="The number of latent classes."),
        _list("--class-covariates", "Columns that predict the class."),
        _list(
            "--latent-dist",
            'Heavy tails, as in "f=student_t(4)". Repeat it for other factors.',
            metavar="FACTOR=DISTRIBUTION",
            callback=_pairs,
        ),
        missing_option,
        _list(
            "--accept-codes",
            "Values such as 99 that look like codes for missing, but are real.",
            metavar="99,999",
            callback=_numbers,
        ),
        _list("--nominal", "Predictors whose codes are categories, whatever the file says."),
        _list("--numeric", "Predictors whose codes are amounts, whatever the file says."),
        click.option("--group", metavar="COLUMN", help="The column of groups."),
        _list(
            "--group-equal", "What is equal across groups or classes, as in loadings,intercepts."
        ),
        _list("--group-partial", "Parameters that --group-equal leaves free."),
        _list("--group-label", "The groups to use, in order."),
        click.option("--cluster", metavar="COLUMN", help="The column of clusters, for two levels."),
        _list(
            "--effect-coding",
            'loadings, intercepts or "all".',
            callback=_split_or_all,
            is_flag=False,
            flag_value="all",
        ),
        click.option(
            "--sample-nobs", type=int, help="DATA is the covariance matrix of this many rows."
        ),
        _list("--sample-mean", "The means that go with --sample-nobs, one for each column."),
        *(_switch(name, text) for name, text in SWITCHES.items()),
    ]
)

sampling_options = together(
    [
        click.option("--backend", type=click.Choice(BACKENDS), help="The sampler. [default: auto]"),
        click.option("--chains", type=int, help="The number of chains. [default: 4]"),
        click.option("--draws", type=int, help="Draws a chain. By default, until converged."),
        click.option("--warmup", type=int, help="Warm-up iterations a chain."),
        click.option("--seed", type=int, help="Fixes the draws."),
        click.option("--cores", type=int, help="How many chains run at once."),
        _switch("progress", "Show a bar. By default, on a terminal."),
        click.option("--prior-only", is_flag=True, help="Draw from the priors alone."),
    ]
)

reading_options = together(
    [
        click.option(
            "--na",
            multiple=True,
            metavar="CODE",
            help="One more code for a missing value, as in --na=-99.",
        ),
        click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
        click.option(
            "--delimiter",
            metavar="MARK",
            callback=_delimiter,
            help='What separates cells, or "tab".',
        ),
        click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
        click.option(
            "--encoding", metavar="NAME", help="The encoding of DATA, where it is not Unicode."
        ),
    ]
)


def sampler(flags: dict[str, Any]) -> Callable[[Model], Fit]:
    """Remove those of `sampling_options` from a command's flags, and give what samples by them."""
    given = {name: flags.pop(name) for name in inspect.signature(checked_settings).parameters}
    keywords = {name: value for name, value in given.items() if value is not None}
    prior_only = flags.pop("prior_only")
    return lambda model: (model.sample_prior if prior_only else model.sample)(**keywords)


def taken_reading(flags: dict[str, Any]) -> dict[str, Any]:
    """Remove those of `reading_options` from a command's flags."""
    return {name: flags.pop(name) for name in ("encoding", "delimiter", "decimal", "na", "sheet")}
