"""The links between ordinal items and their causes."""

from lavbridge.errors import ModelError
from lavbridge.model.data import Data
from lavbridge.model.options import Options

# Coefficients on a logistic scale are about 1.7 times those on a probit one.
ITEM_UNITS = {"probit": 1.0, "logit": 1.7, "gpcm": 1.7}


def checked_link(options: Options, data: Data) -> str:
    """The model's link, unless the rest of the options contradict it."""
    named = f'link="{options.link}"'
    if options.link == "probit":
        return options.link
    if not data.categories:
        raise ModelError(
            f"{named} is for ordinal items, and there are none. Name them in ordered=."
        )
    if options.cluster is not None:
        raise ModelError(f'{named} is not supported with two levels. Use link="probit".')
    if options.parameterization == "delta":
        raise ModelError(f'{named} has no delta scale. Leave out parameterization="delta".')
    return options.link
