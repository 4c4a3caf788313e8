import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symreg
from symreg import InputError
from symreg.model.formula import parse
from symreg.model.functions import FUNCTION_NAMES
from symreg.model.symbols import Column, Variable

z, y = Variable("z"), Column("y")
NAMES = {"z": z, "y": y}


@pytest.mark.parametrize(
    ("formula", "column", "words"),
    [
        ("len([1])", 1, "unknown function"),
        ("z.real", 1, "not arithmetic"),
        ("y(z-1)", 1, "not a function"),
        ("z^2 + (z - y", 7, "never closed"),
        ("z^2 + w", 7, "unknown name"),
        ("z + 9**9**9**9", 8, "at most"),
        ("z + exp(exp(exp(9)))", 9, "at most"),
        ("z * 1e999999999", 5, "at most"),
        ("((2*z)^100)^100", 1, "at most"),
        ("z + exp(1e50*log(2))", 5, "at most"),
        ("z + log(-1)", 5, "no real value"),
        ("z/0", 1, "no real value"),
        ("z + lambda", 5, "lam"),
        ("ln(z)", 1, "'log'"),
        ("z − y", 3, "not part of"),
        ("z # + y", 3, "not part of"),
        ("1 if z == 0 else z", 6, "compare with"),
        ("(z > 0)*z", 2, "comparison"),
        ("z % 2", 1, "not arithmetic"),
        ("max(z)", 1, "two or more"),
        ("exp(" * 30 + "z" + ")" * 30, 101, "deeper"),
        ("+".join(["z"] * 900), 1, "more than"),
    ],
)
def test_a_bad_formula_is_refused_at_its_place(formula, column, words):
    with pytest.raises(InputError, match=f"column {column}: .*{words}"):
        symreg.derive(loss=formula)


def test_a_formula_is_never_run(tmp_path):
    marker = tmp_path / "ran"
    with pytest.raises(InputError):
        symreg.derive(loss=f"z + open({str(marker)!r}, 'w').write('')")
    assert not marker.exists()


def test_the_caret_is_a_power_with_its_precedence():
    assert parse("-z^2 + 2*y^3^2", NAMES, "loss").value == -(z**2) + 2 * y**9


@pytest.mark.parametrize(
    ("choices", "words"),
    [
        ({"loss": "y^2"}, "does not depend on z"),
        ({"loss": "sigmoid(z) + sigmoid(-z)"}, "does not depend on z"),
        ({"loss": "log(-1 - z^2)"}, "undefined"),
        ({"loss": "z*log(y)", "labels": "binary"}, "undefined at y = 0"),
        ({"loss": "h", "hypothesis": "2"}, "hypothesis does not depend"),
        ({"loss": "z^2", "labels": "binry"}, "binary"),
        ({"loss": "z" * 3000}, "limit"),
        ({"model": "huber", "params": {"detla": 2}}, "delta"),
        ({"model": "tweedie", "params": {"power": 1}}, r"\(1, 2\)"),
        ({"model": "linear", "penalty": "l3"}, "unknown penalty"),
        ({"model": "linear", "penalty": "theta^2"}, "lam"),
        ({"model": "linear", "penalty": "lam*log(theta)"}, "undefined"),
        ({"model": "linear", "loss": "z^2"}, "either"),
    ],
)
def test_a_bad_model_is_refused_by_its_cause(choices, words):
    with pytest.raises(InputError, match=words):
        symreg.derive(**choices)


@pytest.mark.parametrize("name", ["lambda", "np", "X", "theta", "_r", "é"])
def test_a_name_with_another_meaning_is_refused(name):
    with pytest.raises(InputError, match=f"{name!r} cannot name"):
        symreg.generate(loss="(z - y)^2", params={name: 2})


@pytest.mark.parametrize(
    "name",
    [
        "beta",
        "gamma",
        "exp",
        "E",
        "I",
        "S",
        "N",
        "r",
        "alpha",
        "residual",
        "loss",
        "float",
        "self",
        "Result",
        "fit",
    ],
)
def test_any_other_name_is_just_a_parameter(name):
    choices = {"loss": f"{name}*(z - y)^2", "params": {name: 2}, "penalty": "l1"}
    module = symreg.solver(**choices)
    assert module.row_terms(3, 1) == (8, 8, 4)
    assert module.row_loss(3, 1, **{name: 5}) == 20
    assert module.fit([0, 1, 2], [1, 3, 5], lam=0, **{name: 5}).theta == pytest.approx([1, 2])
    assert len(module.gradient_descent([0, 1], [1, 3], lam=0, iterations=3).history) == 3
    assert {step.status for step in symreg.derive(**choices).steps} == {"definition", "proved"}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('los = "z^2"', "unknown key 'los'. Did you mean 'loss'"),
        ('name = "x"', "'loss' is missing"),
        ("loss = 3", "string"),
        ("loss = ", "not valid TOML"),
        ('loss = "a*z^2"\n[parameters]\na = { range = "(0, 1)" }', "needs a default"),
        ('loss = "a*z^2"\n[parameters]\na = { default = 1, range = "0 to 2" }', "not a range"),
        ('loss = "a*z^2"\n[parameters]\na = { default = nan }', "finite"),
    ],
)
def test_a_bad_model_file_is_refused_by_its_cause(tmp_path, content, words):
    (path := tmp_path / "model.toml").write_text(content)
    with pytest.raises(InputError, match=words):
        symreg.derive(path)


def test_a_model_file_as_windows_saves_it(tmp_path):
    (path := tmp_path / "mine.toml").write_bytes(
        '\ufeffloss = """\r\n(z - y)\r\n^2"""\r\n'.encode()
    )
    assert symreg.solver(path).row_loss(3, 1) == 4


def test_names_and_descriptions_stay_text(tmp_path):
    hostile = r'''""" + __import__("os").abort() + """ \N \input{x} '''
    hostile += r"""<script>alert(1)</script> $x$ [a](b) {{ 1/0 }} coding: rot13"""
    (path := tmp_path / "m.toml").write_text(
        f"name = '''{hostile}'''\ndescription = '''{hostile}'''\nloss = '(z-y)^2'"
    )
    assert symreg.solver(path).row_loss(3, 1) == 4
    assert symreg.solver(path, target="lightgbm").initial_score([1, 3]) == 2
    compile(symreg.generate(path).encode(), "solver.py", "exec")
    derivation = symreg.derive(path)
    assert r"\input{" not in derivation.render("latex")
    for page in (derivation.render("markdown"), derivation.render("html")):
        assert "<script" not in page
        assert 'href="b"' not in page


TOKENS = [
    *"zy()+-*/^,.<>= 019",
    "**",
    " if ",
    " else ",
    "1e9",
    " and ",
    " not ",
    "pi",
    *FUNCTION_NAMES,
]


@settings(max_examples=400)
@given(st.one_of(st.lists(st.sampled_from(TOKENS), max_size=14).map("".join), st.text(max_size=12)))
def test_any_text_is_parsed_or_refused(text):
    try:
        assert parse(text, NAMES, "loss").value.free_symbols <= {z, y}
    except InputError as error:
        assert "loss" in str(error)


def formulas():
    unary = st.sampled_from([name for name in FUNCTION_NAMES if name not in ("min", "max")])

    def grow(inner):
        return st.one_of(
            st.builds("{}({})".format, unary, inner),
            st.builds("({} {} {})".format, inner, st.sampled_from("+-*/^"), inner),
            st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), inner, inner),
            st.builds("({} if {} < {} else {})".format, inner, inner, inner, inner),
        )

    return st.recursive(st.sampled_from(["z", "y", "(z - y)", "2", "0.5", "z"]), grow, max_leaves=5)


@pytest.mark.filterwarnings("ignore::symreg.AccuracyWarning")
@settings(max_examples=25)
@given(formulas())
def test_any_formula_is_derived_or_refused(formula):
    try:
        derivation, module = symreg.derive(loss=formula), symreg.solver(loss=formula)
    except InputError as error:
        assert "loss" in str(error)
        return
    assert max(map(len, derivation.render().split("\n"))) <= 100
    low, middle, high = module.row_loss(0.731 + np.array([-1e-6, 0, 1e-6]), 1.9)
    if abs(middle) < 1e4:
        assert module.row_gradient(0.731, 1.9) == pytest.approx(
            (high - low) / 2e-6, rel=1e-4, abs=1e-5
        )
