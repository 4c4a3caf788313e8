"""What the solver's templates are filled with."""

import math
from typing import Any

from symreg.calculus.calculus import Calculus
from symreg.codegen import interface, layout
from symreg.codegen.context import ScalarWriter
from symreg.codegen.header import domain_text, header, objective_lines
from symreg.codegen.parameters import literal
from symreg.codegen.plan import Plan
from symreg.model.ranges import UNIT
from symreg.steps.derivation import Exposition


def context(exposition: Exposition, writer: ScalarWriter) -> dict[str, Any]:
    calculus, plan = exposition.calculus, Plan(exposition.calculus)
    model, row = calculus.model, calculus.row
    loss, aids = writer.loss(), writer.aids()
    given = {aid.name.removeprefix("_"): aid.name for aid in aids}
    given.pop("constant", None)
    loss_facts = {
        "names": loss.passed and 'FACTS["loss_parameters"]',
        "check_rows": given.pop("is_impossible", None) and "RefuseRows(_is_impossible)",
        **given,
        "log_likelihood": plan.log_likelihood,
        "domain": bool(row.scope.domain) and 'FACTS["domain"]',
        "is_quadratic": row.is_quadratic,
        "is_residual": plan.is_residual,
        "is_branched": row.is_branched,
    }
    convexity = row.shape.convexity
    shared = interface.context(
        writer,
        calculus.penalty,
        interface.Convexity(convexity.always, convexity.is_proved),
        exposition.lifted.update_equations,
        _facts(exposition),
        ["predict_parameters", "row_derivatives"] * bool(model.links),
    )
    return shared | {
        "family": "module",
        "header": header(exposition, writer.kernels, "Solver"),
        "objective": objective_lines(exposition),
        "plan": plan,
        "loss": loss,
        "aids": aids + (writer.joint() if model.links else []),
        "joint": _joint(calculus) if model.links else None,
        "loss_facts": interface.settings(loss_facts),
    }


def _joint(calculus: Calculus) -> dict[str, Any]:
    model, free, features = calculus.model, [], interface.features_of(calculus.model)
    for link in model.links:
        p, limits = link.parameter, link.parameter.range
        ends = [literal(limits.low), literal(limits.high)]
        ends = ends[::-1] if limits.low == -math.inf and limits.high < math.inf else ends
        fields = [f'"{p.name}"', str(model.loss_parameters.index(p)), literal(p.default)]
        fields += [f"({', '.join(ends)})", f"_value_of_{p.name}", f"_score_of_{p.name}"]
        free.append(fields + ["varies=True"] * p.is_by_row + ["is_start=True"] * p.is_start)
    return {
        "free": free,
        "features": "features" if features else "None",
        "keywords": features,
        "is_convex": calculus.joint.is_convex,
        "is_rugged": not calculus.joint.is_convex
        and any(
            link.name == "identity" or model.hypothesis.has(link.symbol) for link in model.links
        ),
    }


def _facts(exposition: Exposition) -> dict[str, Any]:
    row = exposition.calculus.row
    return {
        "domain": layout.string(domain_text(exposition)),
        "likelihood": f'"{row.likelihood}"',
        "probability": row.scope.ranges[row.symbols.h].joined_with(UNIT) == UNIT,
        "quadratic": row.is_quadratic,
        "smooth": row.shape.is_smooth or exposition.calculus.joint.is_smooth,
        "steep": bool(row.shape.joints) and row.shape.at_defaults.is_steep,
    }
