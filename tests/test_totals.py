"""A density is refused if a fit could raise its total, and never if it is right."""

import math

import pytest
from densities import NORMAL, POSITIVE, RIGHT_ONES, WRONG_ONES, amounts, given

from symreg import catalog
from symreg.errors import InputError
from symreg.model.spec import from_table, resolve
from symreg.pipeline import calculus_of
from symreg.prover.proof import Status


def joint_of(**choices):
    return calculus_of(resolve(**choices)).joint


@pytest.mark.parametrize("name", RIGHT_ONES)
def test_a_right_density_totals_one(name):
    joint = joint_of(**RIGHT_ONES[name])
    assert joint.total.status is Status.CHECKED
    assert joint.is_normalized


@pytest.mark.parametrize("name", WRONG_ONES)
def test_a_wrong_density_is_refused_with_a_remedy(name):
    choices, message = WRONG_ONES[name]
    with pytest.raises(InputError, match=message):
        joint_of(**choices)


def test_a_constant_total_is_accepted_but_is_no_likelihood():
    joint = joint_of(**given("exp(-((y - h)/s)^2/2)/s", s=POSITIVE))
    assert joint.total.status is Status.CHECKED
    assert joint.total.value == pytest.approx(math.sqrt(2 * math.pi))
    assert not joint.is_normalized
    # A generated solver takes other values of a fixed parameter.
    assert not joint_of(**given("normal_pdf((y - h)/s)", params={"s": 1})).is_normalized


@pytest.mark.parametrize(
    "choices",
    [
        given(f"w*{NORMAL} + (1 - w)*normal_pdf(y - h)", params={"s": 1e-17}, w="(0, 1)"),
        given(f"w*{NORMAL} + (1 - w)*normal_pdf(y - h)", params={"s": 0.2}, w=None),
        given("exp(-y/(h*s))/(h*s)", "positive", "1 + exp(z)", params={"s": 1e25}),
        amounts("h/((1 + y)*(1 + log(1 + y))^(h + 1))"),
    ],
)
def test_what_quadrature_cannot_settle_is_unknown(choices):
    assert joint_of(**choices).total.status is Status.UNKNOWN


def test_a_case_that_no_point_reaches_is_unknown():
    # The limit moves with the score, and stays 40 standard deviations away.
    total = joint_of(**given("normal_pdf(y - h) if y < h + 40 else exp(h - y)")).total
    assert total.status is Status.UNKNOWN
    assert total.is_partial


def test_a_case_for_other_values_of_a_fixed_parameter_only_costs_the_likelihood():
    density = f"{NORMAL} if k < 50 else normal_pdf((y - h)/s)"
    joint = joint_of(**given(density, params={"k": 1}, s=POSITIVE))
    assert joint.total.status is Status.CHECKED
    assert not joint.is_normalized


def test_only_a_loss_with_all_its_constants_is_normalized():
    for name in catalog.MODELS:
        calculus = calculus_of(resolve(name))
        if not calculus.model.labels.has_classes:
            assert calculus.joint.is_normalized == (calculus.row.likelihood == "exact"), name
    old = {"hypothesis": "exp(z)", "labels": "nonnegative", "likelihood": "exact"}
    for loss, is_whole in (("h - y*log(h)", False), ("y/h + log(h)", True), ("y/h + z + 1", False)):
        assert calculus_of(from_table({**old, "loss": loss})).joint.is_normalized == is_whole
