import argparse
import importlib
import json
import os
import platform
from importlib.metadata import version
from pathlib import Path

from benchmarks import glmnet
from symreg import files

PARTS = ("solvers", "likelihoods", "classes", "ordinal", "interfaces", "scaling")
WITH_CASES = PARTS[:-2]
LIBRARIES = ("numpy", "scikit-learn", "glum", "skglm", "celer", "statsmodels")


def libraries():
    versions = [f"{name} {version(name)}" for name in LIBRARIES]
    return [*versions, f"glmnet {glmnet.version() or 'not installed'}"]


def machine(part):
    from threadpoolctl import threadpool_info

    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    blas = f"OpenBLAS with {'/'.join(sorted(kernels))} kernels"
    system = f"{os.cpu_count()} {platform.machine()} cores, {blas}"
    used = getattr(part, "libraries", libraries)()
    return ", ".join([system, f"Python {platform.python_version()}", *used])


parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)")
parser.add_argument("--only", help="cases that match these words, joined by +; not saved")
parser.add_argument("--seed", type=int, default=1, help="of the simulated data; tune on another")
parser.add_argument(
    "--alone", action="store_true", help="time only symreg, against the recorded peers; not saved"
)
options = parser.parse_args()
is_trial = options.only or options.alone
allowed = WITH_CASES if is_trial else PARTS
if set(options.parts) - set(allowed):
    parser.error(f"choose parts from {', '.join(allowed)}")
for name in options.parts or allowed:
    part = importlib.import_module(f"benchmarks.{name}")
    results = Path(__file__).parent / "results" / f"{name}.json"
    earlier = json.loads(results.read_bytes())["rows"] if options.alone else ()
    rows = part.run(options.only or "", options.seed, earlier) if name in WITH_CASES else part.run()
    if not is_trial:
        content = json.dumps({"machine": machine(part), "rows": rows}, indent=1, ensure_ascii=False)
        files.write_text(results, content + "\n")
