"""The names that options choose among. It imports nothing, so that `--help` is instant."""

FORMATS = ("text", "latex", "markdown", "html", "json")
TARGETS = ("numpy", "textbook", "xgboost", "lightgbm")
