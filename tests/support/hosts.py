"""A small job, from R's data to draws, that another thread or process can import."""

import lavbridge as lb

SEEDS = (1, 2, 3)


def fitted(seed, **sampling):
    """Each seed has its own syntax, so that lavaan is asked each time."""
    syntax = f"f =~ x4 + a{seed}*x5 + x6"
    return lb.cfa(syntax, lb.dataset("HolzingerSwineford1939"), seed=seed, **sampling)


def first_loading(seed):
    """A posterior mean, which is the same only if every draw is."""
    return float(fitted(seed).draws().iloc[:, 0].mean())
