"""The built-in models and penalties. Each is a file in the formula language, and nothing more."""

from pathlib import Path

MODELS = {path.stem: path for path in sorted(Path(__file__).parent.glob("models/*.toml"))}
PENALTIES = {path.stem: path for path in sorted(Path(__file__).parent.glob("penalties/*.toml"))}

# The models that the course teaches and generated/ holds: module name -> (model, penalty).
DOCUMENTED = {
    "linear": ("linear", None),
    "ridge": ("ridge", None),
    "lasso": ("lasso", None),
    "logistic": ("logistic", None),
    "logistic_l2": ("logistic", "l2"),
}
