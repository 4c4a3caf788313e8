"""Refuses a hypothesis that is not a distribution function, at the parameters' defaults."""

import math
from typing import NoReturn

import sympy as sp
from sympy import Expr

from symreg.calculus.derivatives import derivative, refuse_if_large
from symreg.calculus.joints import BREAKS, joints
from symreg.calculus.scopes import scope_of
from symreg.errors import InputError
from symreg.model.conditions import NONNEGATIVE, Condition
from symreg.model.enclosures import Undefined
from symreg.model.model import Model
from symreg.model.symbols import symbol_of
from symreg.model.trees import elementary, substitute
from symreg.prover import algebra, proof
from symreg.prover.fuel import OutOfReach
from symreg.prover.intervals import decimal, value_at
from symreg.prover.limits import Approach
from symreg.prover.region import Region
from symreg.prover.scope import SCORES, Scope


def limit_at(g: Expr, z: Expr, end: int, region: Region) -> Expr:
    """As z goes to infinity with this sign."""
    approach = Approach(z, end * sp.oo, -end, region)
    try:
        return approach.limit(g)
    except OutOfReach:  # in a ratio of exponentials that tends to 1, the largest terms cancel
        return 1 - approach.limit(algebra.combine(1 - algebra.combine(elementary(g))))


def refuse_unless_distribution(model: Model) -> None:
    """What can be neither proved nor refuted is let through, and the derivation says so."""
    z, scope = model.symbols.z, scope_of(model)
    defaults = {symbol_of(p): decimal(p.default) for p in model.loss_parameters}
    g = substitute(refuse_if_large(model.hypothesis, "hypothesis"), defaults)
    for score in (0.0, *SCORES):
        if math.isnan(value_at(g, {z: score})) and math.isnan(value_at(g, {z: score + 1e-3})):
            _refuse(f"has no value at z = {score:g}")
    low, high = (_limit(g, z, end, scope) for end in (-1, 1))
    if abs(low) > 1e-12 or abs(high - 1) > 1e-12:
        _refuse(f"runs from {low:.6g} to {high:.6g}".replace("inf", "∞"))
    for joint in joints(g, z, Region(scope)):
        if any(c.behavior.kind in BREAKS and c.example is not None for c in joint.cases):
            _refuse(f"is not continuous at z = {value_at(joint.place, {}):.6g}")
    rises = proof.true(Condition(derivative(g, z), NONNEGATIVE), scope)
    if rises.status is proof.Status.REFUTED:
        _refuse(f"falls at z = {value_at((rises.witness or {}).get(z, sp.S.Zero), {}):.6g}")


def _limit(g: Expr, z: Expr, end: int, scope: Scope) -> float:
    try:
        limit = limit_at(g, z, end, Region(scope))
    except OutOfReach, Undefined:
        return value_at(g, {z: end * 1e100})
    return float(limit) if limit.is_infinite else value_at(limit, {})


def _refuse(fault: str) -> NoReturn:
    raise InputError(
        "for ordered classes the hypothesis must be a distribution function, which rises "
        f"continuously from 0 to 1 as sigmoid(z) does. This one {fault}."
    )
