"""Memory over 500 fits in one process, each with new data and new syntax, so that each asks R.

./run python benchmarks/leaks.py [fits]
"""

import gc
import sys

import psutil

import lavbridge as lb

WARM = 100  # by then every bounded cache is full


def in_use() -> tuple[float, int, float, int]:
    """Megabytes resident, Python's objects, megabytes of R's heap, and R's protected objects."""
    import rpy2.rinterface as ri
    from rpy2.rinterface_lib._rinterface_capi import protected_rids

    gc.collect()
    resident = psutil.Process().memory_info().rss / 2**20
    return resident, len(gc.get_objects()), ri.evalr("sum(gc()[, 2])")[0], len(protected_rids())


def run(data, numbers: range) -> None:
    """Every tenth fit also becomes a lavaan object."""
    for k in numbers:
        rows = data.sample(frac=1, replace=True, random_state=k)
        fit = lb.cfa(f"f =~ x4 + a{k}*x5 + x6", rows, seed=k)
        fit.parameters()
        if k % 10 == 0:
            fit.to_r()


if __name__ == "__main__":
    n, data = int(sys.argv[1]) if sys.argv[1:] else 500, lb.dataset("HolzingerSwineford1939")
    run(data, range(WARM))
    before = in_use()
    run(data, range(WARM, WARM + n))
    names = ("Resident MB", "Python objects", "R heap MB", "Protected R objects")
    for name, first, last in zip(names, before, in_use(), strict=True):
        print(f"{name}: {first:.1f} before and {last:.1f} after {n} fits ({last - first:+.1f})")
