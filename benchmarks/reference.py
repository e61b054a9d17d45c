"""Times cases through the public API, and compares each posterior with blavaan's.

    ./run python benchmarks/reference.py FOLDER [CASE ...] [--backend NAME] [--peer-library DIR]

FOLDER holds one JSON file for each case and its data under `data/`.
A case has `kind`, `syntax`, `data`, `options` and `priors`; under `blavaan`, its `seconds`, `min_ess`
and `parameters` (lhs, op, rhs, group, level, mean, sd); and `inlavaan_seconds`. `worked.py` writes
such a folder without the peers' entries, and `--peer-library` with `--record` fills them in.
"""

import argparse
import json
import subprocess
import time
import warnings
from pathlib import Path
from statistics import median

import pandas as pd

import lavbridge as lb
from lavbridge.bridge import lavaan

NO_RESULT = {"seconds": float("nan"), "min_ess": float("nan")}


def fit_case(
    case: dict, data: pd.DataFrame, backend: str, seed: int, own_priors: bool = False
) -> tuple[lb.Fit, float]:
    """One whole call, and its seconds. It pays for the trip to R, as a model's first fit does."""
    lavaan._remembered.cache_clear()
    started = time.perf_counter()
    fit = getattr(lb, case["kind"])(
        case["syntax"],
        data,
        priors=None if own_priors else lb.dpriors() | case["priors"],
        backend=backend,
        seed=seed,
        **case["options"],
    )
    return fit, time.perf_counter() - started


def disagreement(table: pd.DataFrame, case: dict) -> dict[str, float]:
    """The largest gap between means, in blavaan's SDs, and between SDs, as a share of blavaan's."""
    if "parameters" not in case["blavaan"]:
        return {}
    theirs = pd.DataFrame(case["blavaan"]["parameters"]).query("sd > 0")
    theirs.loc[theirs["op"] == ":=", ["group", "level"]] = 0
    both = theirs.merge(
        table, on=["lhs", "op", "rhs", "group", "level"], suffixes=("_peer", ""), how="left"
    )
    return {
        "mean gap": ((both["mean"] - both["mean_peer"]) / both["sd_peer"]).abs().max(skipna=False),
        "sd gap": (both["sd"] / both["sd_peer"] - 1).abs().max(skipna=False),
    }


def time_peer(peer: str, path: Path, arguments: argparse.Namespace) -> dict[str, float]:
    """A peer's seconds and ESS on this machine; NaN if it fails on the case."""
    command = [
        arguments.rscript,
        Path(__file__).with_name("peers.R"),
        peer,
        path,
        arguments.peer_library,
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return NO_RESULT if done.returncode else json.loads(done.stdout.splitlines()[-1])


def measure(path: Path, arguments: argparse.Namespace) -> dict[str, object]:
    """Medians over seeds, after one call that warms the process."""
    case = {"blavaan": NO_RESULT} | json.loads(path.read_text())
    if arguments.peer_library:
        case["blavaan"] = time_peer("blavaan", path, arguments)
        case["inlavaan_seconds"] = time_peer("INLAvaan", path, arguments)["seconds"]
    if arguments.record:
        found = {name: value for name, value in case.items() if value is not NO_RESULT}
        path.write_text(json.dumps(found, indent=1).replace(": NaN", ": null"))
    data = pd.read_csv(path.parent / "data" / case["data"])
    _, *runs = (
        fit_case(case, data, arguments.backend, seed, arguments.own_priors)
        for seed in range(arguments.seeds + 1)
    )
    tables = [fit.parameters() for fit, _ in runs]
    speed = median(
        t.loc[t["free"], "ess_bulk"].min() / s for t, (_, s) in zip(tables, runs, strict=True)
    )
    seconds = median(seconds for _, seconds in runs)
    blavaan, inlavaan = case["blavaan"], case.get("inlavaan_seconds") or float("nan")
    return {
        "case": path.stem,
        "sampler": runs[0][0].backend,
        "converged": f"{sum(fit.converged for fit, _ in runs)}/{len(runs)}",
        "seconds": seconds,
        "ESS/s": speed,
        "blavaan s": blavaan["seconds"],
        "its ESS/s": blavaan["min_ess"] / blavaan["seconds"],
        "its R-hat": blavaan.get("max_rhat"),
        "x blavaan": speed * blavaan["seconds"] / blavaan["min_ess"],
        "INLAvaan / ours": inlavaan / seconds,
    } | pd.DataFrame([disagreement(table, case) for table in tables]).max().to_dict()


def main() -> None:
    """Print a line for each case."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", help="names of cases; all by default")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument(
        "--peer-library", help="an R library with blavaan and INLAvaan, to time them now"
    )
    parser.add_argument("--record", action="store_true", help="keep their results in the cases")
    parser.add_argument("--own-priors", action="store_true", help="our defaults, not blavaan's")
    parser.add_argument("--rscript", default="Rscript", help="the R that the peers were built for")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", lb.LavbridgeWarning)
    paths = [arguments.folder / f"{name}.json" for name in arguments.cases] or sorted(
        arguments.folder.glob("*.json")
    )
    print(
        pd.DataFrame([measure(path, arguments) for path in paths]).round(3).to_string(index=False)
    )


if __name__ == "__main__":
    main()
