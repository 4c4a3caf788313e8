import argparse
import importlib
import json
import os
import platform
from importlib.metadata import version
from pathlib import Path

from benchmarks import glmnet
from symreg import files

PARTS = ("solvers", "interfaces", "scaling")
LIBRARIES = ("numpy", "scikit-learn", "glum", "skglm", "celer", "statsmodels")


def machine():
    from threadpoolctl import threadpool_info

    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    blas = f"OpenBLAS with {'/'.join(sorted(kernels))} kernels"
    system = f"{os.cpu_count()} {platform.machine()} cores, {blas}"
    return ", ".join(
        [
            system,
            f"Python {platform.python_version()}",
            *(f"{name} {version(name)}" for name in LIBRARIES),
            f"glmnet {glmnet.version() or 'not installed'}",
        ]
    )


parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)")
parser.add_argument("--only", help="solver cases that match these words, joined by +; not saved")
parser.add_argument("--seed", type=int, default=1, help="of the simulated data; tune on another")
options = parser.parse_args()
for part in ["solvers"] if options.only else options.parts or PARTS:
    module = importlib.import_module(f"benchmarks.{part}")
    rows = module.run(options.only or "", options.seed) if part == "solvers" else module.run()
    if not options.only:
        content = json.dumps({"machine": machine(), "rows": rows}, indent=1, ensure_ascii=False)
        files.write_text(Path(__file__).parent / "results" / f"{part}.json", content + "\n")
