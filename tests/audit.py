"""Tests all that symreg claims of random formulas against brute force.

The tests run a few. For more, and the share that ends unknown: python tests/audit.py FIRST LAST
"""

import contextlib
import io
import json
import random
import re
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from itertools import pairwise, product
from multiprocessing import Pool
from pathlib import Path

import random_formulas
import sympy as sp
from brute_force import NEAR, Curve, Function, NoValue, Unsure, mp

import symreg
from symreg.cli.main import main
from symreg.model.spec import resolve
from symreg.model.trees import standard
from symreg.pipeline import exposition_of
from symreg.render.text import TEXT

GRID = sorted(
    map(
        mp.mpf, {*(k / 4 for k in range(-18, 19)), 4.0005, 7, -7, 20, -20, 65, -65, 101, -101, 1001}
    )
)
LABELS = {
    "real": (3, -0.5, 0, 1, 128),
    "binary": (0, 1),
    "unit": (0, 1, 0.25),
    "nonnegative": (0, 3, 0.5, 128),
    "positive": (3, 0.5, 1, 128),
}
PARAMETERS = {"(0, inf)": (0.5, 1, 2), "(-inf, inf)": (-1, 0, 1, 2.5), "[0, 4]": (0, 1, 4)}
INVERSES = {"z": lambda h: h, "exp(z)": mp.log, "sigmoid(z)": lambda h: mp.log(h / (1 - h))}
RANGES = {"z": (-mp.inf, mp.inf), "exp(z)": (0, mp.inf), "sigmoid(z)": (0, 1)}


def number(expression, values):
    """The value of one of symreg's results, by a walk of its SymPy form."""
    walk = lambda part: number(part, values)  # noqa: E731
    if expression.is_Symbol:
        return mp.mpf(values[expression.name])
    if expression.is_Rational:
        return mp.mpf(expression.p) / expression.q
    if not expression.args:
        return {sp.pi: +mp.pi, sp.E: +mp.e}.get(expression) or _no_value()
    if isinstance(expression, sp.Piecewise):
        return next(walk(value) for value, test in expression.args if _is_true(test, values))
    parts, name, helper = list(map(walk, expression.args)), type(expression).__name__, Function("0")
    helper.signs = []
    if name == "Add":
        total = mp.fsum(parts)
        if 0 < abs(total) < 1e-100 * max(map(abs, parts)):
            raise Unsure
        return total
    if name in ("Mul", "Pow"):
        return helper.power(*parts) if name == "Pow" else mp.fprod(parts)
    if name == "log" and parts[0] <= 0:
        _no_value()
    if abs(parts[0]) > 1e5 and name in ("exp", "cosh", "sinh", "erf", "erfc"):
        raise Unsure
    own = {"Abs": abs, "Max": max, "Min": min, "sign": lambda x: mp.sign(x) or 1}
    return (own.get(name) or getattr(mp, name))(*parts)


def _no_value():
    raise Unsure


def _is_true(test, values):
    if test in (sp.true, sp.false):
        return bool(test)
    if isinstance(test, sp.And | sp.Or | sp.Not | sp.ITE):
        return bool(test.func(*(_is_true(part, values) for part in test.args)))
    return bool(test.func(int(mp.sign(number(test.lhs - test.rhs, values))), 0))


def holds(conditions, values):
    return all(mp.sign(number(standard(c.value), values)) in c.signs for c in conditions)


def close(a, b, tolerance=1e-25):
    return abs(a - b) <= tolerance * (1 + abs(b))


@contextlib.contextmanager
def if_sure():
    with contextlib.suppress(Unsure, NoValue):
        yield


class Audit:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.choices, self.slope = random_formulas.model(self.rng)
        self.loss = Function(self.choices["loss"], self.choices["hypothesis"])
        self.counts = Counter()

    def settings(self, given=(), count=4):
        """Values of y and p, the first with p at its default."""
        default = self.choices.get("params", {}).get("p", 1)
        others = () if given else PARAMETERS.get(self.choices.get("ranges", {}).get("p"), ())
        first, *rest = product(LABELS[self.choices["labels"]], (default, *others))
        chosen = [first, *self.rng.sample(rest, min(count - 1, len(rest)))]
        return [{"y": y, "p": p, "lam": 0.5, "m": 4} for y, p in chosen]

    def run(self, generate):
        try:
            derivation = symreg.derive(**self.choices)
            facts = json.loads(derivation.render("json"))["facts"]
            for each in ("text", "latex", "markdown"):
                derivation.render(each)
        except symreg.InputError as error:
            return self.refusal(str(error))
        statuses = {str(step.status) for step in derivation.steps}
        assert "refuted" not in statuses, "a step is refuted"
        self.counts.update(f"step {step.status}" for step in derivation.steps)
        for fact in ("Continuous", "Convex loss", "Kinks"):
            is_open = re.search("unknown|possibly", facts[fact])
            self.counts[f"{fact} {'unknown' if is_open else 'known'}"] += 1
        exposition = exposition_of(resolve(**self.choices))
        row, penalty = exposition.calculus.row, exposition.calculus.penalty
        is_narrowed = row.link_factor is not None  # a likelihood's domain may be smaller
        self.shape(row.shape, self.loss, "z", is_narrowed)
        if penalty:
            self.shape(penalty.shape, Function(self.choices["penalty"]), "theta", False)
        self.derivatives(derivation, row)
        self.check(self.slope, is_narrowed)
        self.check(random_formulas.spoiled(self.rng, self.slope), is_narrowed)
        self.read_back(TEXT.term(exposition.notation.plain(row.gradient)).text)
        self.compare()
        if generate:
            with warnings.catch_warnings(action="ignore"):
                compile(symreg.generate(**self.choices), "solver.py", "exec")
        return None

    def refusal(self, message):
        self.counts["refused"] += 1
        for fixed in self.settings(given=True):
            for z in GRID if "nothing to fit" in message else ():
                with if_sure():
                    slope = Curve(self.loss, "z", fixed).derivative(z)
                    assert not slope or close(slope, 0), f"refused as flat, but has a slope at {z}"

    def shape(self, shape, function, variable, is_narrowed):
        verdict = shape.convexity
        for fixed in self.settings():
            curve = Curve(function, variable, fixed)
            is_inside = self.domain(shape, curve, is_narrowed)
            changes = curve.changes(GRID)
            if not is_narrowed or not shape.is_restricted:
                self.joints(shape, curve, changes)
            if verdict.is_proved and holds(verdict.given, fixed):
                self.convex(curve, changes, is_inside)
        if verdict.refutation:
            with if_sure():
                self.not_convex(verdict.refutation, function, variable, is_narrowed)

    def domain(self, shape, curve, is_narrowed):
        def is_inside(x):
            values = {**curve.fixed, curve.variable: x}
            return not any(holds(each.violation, values) for each in shape.scope.domain)

        for x in GRID:
            with if_sure():
                has_value, claimed = curve(x) is not None, is_inside(x)
                assert has_value == claimed or (is_narrowed and has_value), (
                    f"domain at {x}, {curve.fixed}"
                )
        return is_inside

    def joints(self, shape, curve, changes):
        listed, is_complete = [], all(joint.place is not None for joint in shape.joints)
        for joint in (joint for joint in shape.joints if joint.place is not None):
            try:
                if holds(joint.exists, curve.fixed):
                    listed.append((number(standard(joint.place), curve.fixed), joint))
            except Unsure, NoValue:
                is_complete = False
        for place, joint in listed:
            with if_sure():
                is_exact = place == float(place)
                kind, slopes = curve.behavior(place, is_exact)
                cases = [case.behavior for case in joint.cases if holds(case.when, curve.fixed)]
                assert len(cases) == 1, f"{len(cases)} cases at {joint.place}, {curve.fixed}"
                allowed = [kind, "unknown", *([] if is_exact else ["hole", "jump", "pole"])]
                if kind == "smooth" and cases[0].slopes:  # a kink may be too slight to see
                    allowed.append(cases[0].kind)
                assert cases[0].kind in allowed, f"{kind} at {joint.place}, {curve.fixed}: {cases}"
                for claimed, slope in zip(cases[0].slopes or (), slopes or (), strict=False):
                    assert close(number(standard(claimed), curve.fixed), slope, 1e-7), "slopes"
        for x in changes:
            with if_sure():
                kind, _ = curve.behavior(x, x in GRID)
                is_listed = any(close(x, place) for place, _ in listed) or not is_complete
                assert is_listed or kind in ("smooth", "edge"), f"{kind} at {x}, {curve.fixed}"
                assert not (shape.is_continuous and kind in ("jump", "pole")), f"{kind} at {x}"

    def convex(self, curve, changes, is_inside):
        points = []
        for x in sorted({*GRID, *(x + k * NEAR for x in changes for k in (-2, -1, 1, 2))}):
            with if_sure():
                points.append((x, curve(x) if is_inside(x) else None))
        pattern = "".join("-" if value is None else "x" for _, value in points)
        assert "-" not in pattern.strip("-"), f"a gap in a convex domain, {curve.fixed}"
        defined = [point for point in points if point[1] is not None]
        slopes = [((b - a) / (v - u), v) for (u, a), (v, b) in pairwise(defined)]
        for (first, x), (second, _) in pairwise(slopes):
            assert second >= first or close(first, second), f"not convex at {x}, {curve.fixed}"

    def not_convex(self, refutation, function, variable, is_narrowed):
        point = {name.name: number(standard(value), {}) for name, value in refutation.point.items()}
        curve = Curve(function, variable, {**self.settings()[0], **point})
        values = [curve(number(score, {})) for score in refutation.scores]
        if not values:
            curvature = curve.derivative(point.get(variable, mp.mpf(1.1)), 2)
            assert curvature is None or curvature < 1e-30, f"curvature {curvature} at {point}"
        elif refutation.cause == "hole":
            assert [v is None for v in values] == [False, True, False] or is_narrowed, "no gap"
        else:
            assert values[0] + values[2] < 2 * values[1], f"no bulge at {point}"

    def derivatives(self, derivation, row):
        bound = None if row.curvature_bound is None else standard(row.curvature_bound)
        gradient, hessian = derivation.gradient, derivation.hessian
        for fixed in self.settings(count=2):
            curve = Curve(self.loss, "z", fixed)
            for z in GRID[1::3]:
                with if_sure():
                    if (slope := curve.derivative(z)) is None:
                        continue
                    values, curvature = {**fixed, "z": z}, curve.derivative(z, 2)
                    assert close(number(gradient, values), slope), f"gradient at {values}"
                    assert close(number(hessian, values), curvature), f"Hessian at {values}"
                    assert bound is None or curvature <= number(bound, values) + 1e-25, "bound"
                    error = self.loss.values["h"] - fixed["y"]
                    assert row.link_factor != 1 or close(slope, error), "canonical"

    def command(self, *arguments):
        for key, flag in (("params", "--param"), ("ranges", "--range")):
            given = self.choices.get(key, {}) if "p" in _names(" ".join(arguments[:7])) else {}
            arguments += tuple(f"{flag}={name}={value}" for name, value in given.items())
        with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()) as errors:
            status = main(list(arguments))
        return status, output.getvalue() + errors.getvalue()

    def checked(self, formula):
        model = (f"--{key}={self.choices[key]}" for key in ("loss", "hypothesis", "labels"))
        return self.command("check", *model, f"--gradient={formula}")

    def check(self, formula, is_narrowed):
        status, output = self.checked(formula)
        verdict = re.match(r"The gradient (is right: \w+|is wrong|could)|", output)[1] or "refused"
        self.counts[f"check {verdict.replace('could', 'unknown')}"] += 1
        claim = Function(formula, self.choices["hypothesis"])

        def differs(fixed, z):
            """None where it cannot be told."""
            try:
                slope = Curve(self.loss, "z", fixed).derivative(z)
                yours = Curve(claim, "z", fixed)(z)
            except Unsure:
                return None
            return None if slope is None else yours is None or not close(yours, slope, 1e-40)

        if status == 0 and not is_narrowed:
            for fixed, z in product(self.settings(), GRID[::2] + GRID[-7:]):
                assert not differs(fixed, z), f"{formula} called right, but not at {z}, {fixed}"
        elif verdict == "is wrong" and "is off by" not in output:
            point = _witness(output)
            fixed = {**self.settings()[0], **point}
            assert differs(fixed, point.get("z", mp.mpf(1.1))) is not False, output

    def read_back(self, printed):
        status, output = self.checked(printed)
        is_unreadable = status == 2 and re.search(
            "limit is|more than|deeper|intricate|no formula uses", output
        )
        # The printed form may divide by what the loss only multiplies by.
        assert status == 0 or is_unreadable or re.search("neither|is undefined", output), output
        self.counts[f"read back {status}"] += 1

    def compare(self):
        first = {key: self.choices[key] for key in ("loss", "hypothesis", "labels")}
        changed = random_formulas.spoiled(self.rng, first["loss"])
        second = {**first, "loss": self.rng.choice([changed, changed, f"{first['loss']} + y^2"])}
        if self.rng.random() < 0.3:
            canonical = {"z": "(z - y)^2/2", "exp(z)": "h - y*z", "sigmoid(z)": "softplus(z) - y*z"}
            second["hypothesis"], second["loss"] = self.rng.choice([*canonical.items()])
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, name) for name in ("first.toml", "second.toml")]
            for path, table in zip(paths, (first, second), strict=True):
                lines = [f'{key} = "{value}"' for key, value in table.items()]
                if "p" in _names(table["loss"]):
                    default, limits = self.choices["params"]["p"], self.choices["ranges"]["p"]
                    lines.append(f'parameters.p = {{ default = {default}, range = "{limits}" }}')
                path.write_text("\n".join(lines))
            status, output = self.command("compare", *map(str, paths), "--format=json")
        if status == 2:
            return
        report = json.loads(output)
        verdict = re.search("coincide in|differ|unknown", report["description"])[0]
        self.counts[f"compare {verdict.removesuffix(' in')}"] += 1
        assert all(step["status"] != "refuted" for step in report["steps"]), "a refuted step"

        def differ(fixed, at, is_h):
            slopes = []
            for each in (first, second):
                low, high = RANGES[each["hypothesis"]]
                if is_h and not low < at < high:
                    return None
                z = INVERSES[each["hypothesis"]](at) if is_h else at
                with contextlib.suppress(Unsure):
                    curve = Curve(Function(each["loss"], each["hypothesis"]), "z", fixed)
                    slopes.append(curve.derivative(z))
            return None if len(slopes) < 2 or None in slopes else not close(*slopes, 1e-40)

        if status == 0:
            is_h = (
                "in terms of h" in report["steps"][2]["reason"]
                or "canonical" in report["steps"][2]["reason"]
            )
            for fixed, at in product(self.settings(count=3), GRID[::2] + GRID[-7:]):
                assert not differ(fixed, at, is_h), f"{second} coincides, but not at {at}, {fixed}"
        elif verdict == "differ" and not re.search(
            r"e−\d\d", reason := report["steps"][2]["reason"]
        ):
            point = _witness(reason)
            if "h" in point or ("z" in point and first["hypothesis"] == second["hypothesis"]):
                at = point.pop("h", None)
                found = differ({**self.settings()[0], **point}, point.get("z", at), at is not None)
                assert found is not False, f"{second}: {reason}"


def _names(text):
    return re.findall(r"[a-z]+", text)


def _witness(text):
    line = "".join(re.findall(r"At (.*?), (?:yours|ℓ₂)", text))
    pairs = (each.replace("−", "-").split(" = ") for each in line.split(", ") if each)
    try:
        return {name: mp.mpf(value) for name, value in pairs}
    except ValueError:  # it is not a decimal
        raise Unsure from None


def audit(seed, generate=False):
    """What was decided, or an AssertionError for a false claim."""
    each = Audit(seed)
    with contextlib.suppress(Unsure):
        each.run(generate)
    return each.counts


def _reported(seed):
    try:
        return audit(seed, generate=seed % 5 == 0)
    except Exception as error:
        where = "".join(traceback.format_exception(error)[-3:])
        print(f"seed {seed}: {Audit(seed).choices}\n{where}", flush=True)
        return Counter({"FALSE CLAIM" if isinstance(error, AssertionError) else "TRACEBACK": 1})


if __name__ == "__main__":
    with Pool(maxtasksperchild=100) as pool:
        totals = sum(pool.imap_unordered(_reported, range(*map(int, sys.argv[1:]))), Counter())
    print("\n".join(f"{count:7}  {what}" for what, count in sorted(totals.items())))
    sys.exit(bool(totals["FALSE CLAIM"] or totals["TRACEBACK"]))
