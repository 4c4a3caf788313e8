import ast
from pathlib import Path

import symreg
from symreg import catalog

PACKAGE = Path(symreg.__file__).parent
STAGES = ["errors", "files", "catalog", "model", "prover", "calculus", "steps", "check"]
STAGES += [
    "render",
    "numerics",
    "runtime",
    "codegen",
    "pipeline",
    "portable",
    "loading",
    "pages",
    "published",
    "api",
    "decision",
    "named",
    "predictor",
    "inference",
    "sklearn",
    "tables",
    "cli",
]
# Its command refreshes generated/, so it stands above the stages.
SOURCES = [p for p in PACKAGE.rglob("*.py") if p.name not in ("__main__.py", "refresh.py")]


def stage_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imported_stages(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("symreg"):
            inner = node.module.split(".")[1:2] or [alias.name for alias in node.names]
            yield from (name for name in inner if name in STAGES)


def test_imports_run_one_way():
    backward = [
        (path.name, stage)
        for path in SOURCES
        for stage in imported_stages(path)
        if stage_of(path) in STAGES and STAGES.index(stage) > STAGES.index(stage_of(path))
    ]
    assert not backward


def test_no_stage_mentions_a_model_by_name():
    stages = ("prover", "calculus", "steps", "check", "render", "numerics", "codegen")
    trees = [ast.parse(p.read_text("utf-8")) for p in SOURCES if stage_of(p) in stages]
    constants = {n.value for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Constant)}
    assert not constants & {*catalog.MODELS, *catalog.PENALTIES}
