"""What the responses say about each person's profile, at given parameter values."""

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.cdm.likelihood import Profiles, set_chances, weigh_block
from lavbridge.kernels.cdm.population import Population, Shares, set_shares
from lavbridge.kernels.cdm.sums import BLOCK, gather_mass
from lavbridge.kernels.jit import entry
from lavbridge.kernels.linalg import copy, fill


@entry
def shares_each(population: Population, work: Shares, values: Floats, out: Floats) -> None:
    """Each profile's share, for each row of table values."""
    for s in range(values.shape[0]):
        set_shares(population, values[s], work)
        copy(work.share, out[s])


@entry
def region_chances(model: Profiles, values: Floats, out: Floats) -> None:
    """Each pattern's chance of being in each region, shaped (block, region, BLOCK)."""
    work = model.work
    set_chances(model, values)
    for block in range(out.shape[0]):
        weigh_block(model, block)
        fill(work.sums.top, 1.0)
        gather_mass(model.walk, work.sums.top, work.sums, work.members)
        copy(work.sums.region, out[block])


@entry
def draw_profiles(model: Profiles, values: Floats, order: Ints, uniform: Floats, out: Ints) -> None:
    """Each case's profile, by inverting its distribution. `order` sorts the cases by pattern."""
    sums, block = model.work.sums, -1
    set_chances(model, values)
    for case in order:
        pattern = model.responses.pattern[case]
        if pattern // BLOCK != block:
            block = pattern // BLOCK
            weigh_block(model, block)
        i, profile = pattern % BLOCK, 0
        left = uniform[case] * sums.total[i] - sums.weight[0, i]
        while left > 0.0 and profile < sums.weight.shape[0] - 1:
            profile += 1
            left -= sums.weight[profile, i]
        out[case] = profile
