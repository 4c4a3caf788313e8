"""Tables of figures: measured during the build, or read from the benchmarks' results."""

import json
from statistics import geometric_mean

from site_catalog import LOSSES
from site_macros import ROOT

from symreg.calculus import derivatives
from symreg.model import formula, parameter, spec
from symreg.model.functions import FUNCTION_NAMES
from symreg.pages.model_page import error_cells
from symreg.pipeline import kernels_of
from symreg.render.markdown import table


def _results(name):
    return json.loads((ROOT / "benchmarks" / "results" / f"{name}.json").read_text("utf-8"))


def _ratio(case):
    return case["peer_seconds"] / case["seconds"]


def accuracy():
    rows = []
    for name, model in LOSSES.items():
        kernels = kernels_of(model)
        worst = max(kernels.accuracy, key=lambda each: each.worst)
        kinds = getattr(kernels, "textbook_accuracy", ()), kernels.accuracy
        counts = [f"{sum(each.failures for each in kind):,}" if kind else "" for kind in kinds]
        values = sum(each.points for each in kernels.accuracy)
        rows.append(
            [
                f"[{name}](../catalog/{name}.md#stable-form)",
                f"{values:,}",
                *counts,
                error_cells(worst)[1],
            ]
        )
    return table(["Loss", "Values", "Wrong as derived", "Wrong as generated", "Worst error"], rows)


def limits():
    values = {
        "Characters in a formula, a name or a description": spec.MAX_TEXT,
        "Operations, names and numbers in a formula": formula.MAX_NODES,
        "Levels of nesting": formula.MAX_DEPTH,
        "Digits in a constant": formula.MAX_DIGITS,
        "A numeric exponent": formula.MAX_EXPONENT,
        "Parameters": spec.MAX_PARAMETERS,
        "Bytes in a model file": spec.MAX_FILE_BYTES,
        "Operations in a formula or a derivative, written out": derivatives.MAX_SIZE,
    }
    return table(["What", "At most"], [[what, f"{limit:,}"] for what, limit in values.items()])


def function_names():
    return ", ".join(f"`{name}`" for name in FUNCTION_NAMES)


def reserved_names():
    names = parameter.RESERVED_NAMES - set(parameter.keyword.kwlist)
    return ", ".join(f"`{name}`" for name in sorted(names, key=str.lower))


def machine():
    return _results("solvers")["machine"]


def solver_summary():
    cases, rows = _results("solvers")["rows"], []
    for group in dict.fromkeys(case["group"] for case in cases):
        for is_well_scaled in (True, False):
            key = group, is_well_scaled
            if ratios := [_ratio(c) for c in cases if (c["group"], c["well_scaled"]) == key]:
                figures = f"{geometric_mean(ratios):.1f}×", f"{min(ratios):.2f}×"
                scaling = "well scaled" if is_well_scaled else "badly scaled"
                slower = sum(ratio < 1 for ratio in ratios)
                rows.append([group, scaling, str(len(ratios)), *figures, str(slower)])
    return table(["Problems", "Columns", "Cases", "Geometric mean", "Worst", "Cases slower"], rows)


def solver_cases():
    def cells(case):
        ratio, seconds = _ratio(case), (case["seconds"], case["peer_seconds"])
        text = f"{'' if case['peer'] else 'over '}{ratio:.{2 if ratio < 1.1 else 1}f}×"
        own, peer = (f"{1e3 * each:,.{2 if each < 0.01 else 0}f}" for each in seconds)
        passes = f"{case['seconds'] / case['pass_seconds']:,.0f}" if case["pass_seconds"] else ""
        name = case["peer"] or "none in time"
        text = text if ratio >= 1 else f"**{text}**"
        return [case["problem"], case["data"], own, passes, peer, name, text]

    heads = ["Problem", "Data", "symreg, ms", "In passes", "Peer, ms", "Fastest peer", "Speed-up"]
    return table(heads, list(map(cells, _results("solvers")["rows"])))


def classes():
    results = _results("classes")

    def summary(name, cases):
        ratios = list(map(_ratio, cases))
        strict = geometric_mean(c["peer_seconds"] / c["default_seconds"] for c in cases)
        figures = (f"{each:.1f}×" for each in (geometric_mean(ratios), min(ratios), strict))
        return [name, str(len(cases)), *figures]

    def cells(case):
        own, peer = (f"{1e3 * case[key]:,.1f}" for key in ("seconds", "peer_seconds"))
        speed_up = f"{'' if case['peer'] else 'over '}{_ratio(case):.1f}×"
        return [case["problem"], case["data"], own, peer, case["peer"] or "none in time", speed_up]

    cases = results["rows"]
    groups = {name: [c for c in cases if c["group"] == name] for name in ("dense", "sparse")}
    heads = ["Data", "Cases", "Geometric mean", "Worst", "Mean, at symreg's default tolerance"]
    first = table(heads, [summary(*each) for each in (groups | {"all": cases}).items()])
    heads = ["Problem", "Data", "symreg, ms", "Peer, ms", "Fastest solver", "Speed-up"]
    return "\n\n".join([first, f"On {results['machine']}:", table(heads, list(map(cells, cases)))])


def likelihoods(part="likelihoods"):
    results = _results(part)

    def cells(case):
        own, peer = (f"{1e3 * case[key]:,.1f}" for key in ("seconds", "peer_seconds"))
        speed_up = f"{'' if case['peer'] else 'over '}{_ratio(case):.1f}×"
        shape = "{:,} × {}".format(*case["shape"])
        return [f"`{case['problem']}`", shape, own, peer, case["peer"] or "none in time", speed_up]

    by_size = {}
    for case in results["rows"]:
        by_size.setdefault(case["data"], []).append(_ratio(case))
    summary = [
        [size, f"{geometric_mean(each):.1f}×", f"{min(each):.1f}×"]
        for size, each in by_size.items()
    ]
    heads = ["Model", "Rows × columns", "symreg, ms", "Peer, ms", "Fastest peer", "Speed-up"]
    parts = table(["Size", "Geometric mean", "Worst"], summary), f"On {results['machine']}:"
    return "\n\n".join([*parts, table(heads, list(map(cells, results["rows"])))])


def ratios(name):
    results = _results(name)
    rows = [[each["what"], each["against"], f"{each['ratio']:.2f}"] for each in results["rows"]]
    return f"On {results['machine']}:\n\n" + table(["Measured", "Divided by", "Ratio"], rows)
