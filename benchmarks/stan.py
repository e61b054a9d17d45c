"""Times the compiling of one Stan program into an empty cache.

    ./run python benchmarks/stan.py [continuous | twolevel | quadrature | augmented]

For sampling speed, run `benchmarks/reference.py` with `--backend stan`.
"""

import os
import sys
import time
from tempfile import TemporaryDirectory

from lavbridge.backends.stan.programs import executable


def main() -> None:
    """Print the seconds for each program named, or for the one that takes longest."""
    with TemporaryDirectory() as cache:
        os.environ["LAVBRIDGE_CACHE"] = cache
        for program in sys.argv[1:] or ["quadrature"]:
            started = time.perf_counter()
            executable(program)
            print(f"compiling {program}: {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    main()
