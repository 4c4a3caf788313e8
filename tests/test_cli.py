import json
import subprocess
import sys

import pytest

from symreg import catalog, files


def test_list_shows_the_whole_catalog(cli):
    status, output, _ = cli("list")
    assert status == 0
    assert all(
        f"  {name} " in output.replace("\n", " ") for name in (*catalog.MODELS, *catalog.PENALTIES)
    )


@pytest.mark.parametrize(
    "code",
    [
        "from symreg.cli.main import main; main(['list'])",
        "from symreg.cli.main import build_parser; build_parser().format_help()",
        "import symreg.generated.logistic_l2",
        "import symreg; symreg.solver('lasso')",
    ],
)
def test_sympy_is_not_loaded(code):
    check = "; import sys; sys.exit('sympy' in sys.modules or 'scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code + check], capture_output=True).returncode == 0


def test_piped_output_is_plain_utf8_in_any_locale():
    run = subprocess.run(
        [sys.executable, "-m", "symreg", "derive", "linear"],
        capture_output=True,
        env={"PYTHONIOENCODING": "ascii"},
    )
    assert "θⱼ" in run.stdout.decode()
    assert b"\033" not in run.stdout


def test_json_has_the_fixed_fields(cli):
    steps = json.loads(cli("derive", "logistic", "--penalty", "l2", "--format", "json")[1])["steps"]
    assert all(step["title"] and step["latex"] for step in steps)
    assert {step["status"] for step in steps} == {"definition", "proved"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["derive", "logistc"], "Did you mean 'logistic'"),
        (["derive", "missing.toml"], "no model file"),
        (["derive", "huber", "--param", "delta"], "NAME=NUMBER"),
        (["generate", "lasso", "--target", "xgboost"], "reg_lambda"),
        (["generate", "linear", "-o", "no/such/folder.py"], "no/such/folder.py"),
        (["check", "linear"], "--gradient"),
        (["compare", "linear", "huber", "--param", "k=1"], "neither model"),
    ],
)
def test_bad_input_gets_status_2_and_its_cause(cli, arguments, words):
    status, output, errors = cli(*arguments)
    assert (status, output) == (2, "")
    assert words in errors


@pytest.mark.parametrize(
    ("first", "second", "status", "words"),
    [
        ("linear", "logistic", 0, "Both links are canonical"),
        ("poisson", "linear", 0, "coincide"),
        ("linear", "probit", 1, "φ(z)/(h(1 − h))"),
        ("huber", "linear", 1, "differ"),
        ("ridge", "lasso", 1, "penalties differ"),
        ("hinge", "hinge", 0, "coincide"),
    ],
)
def test_compare(cli, first, second, status, words):
    result = cli("compare", first, second)
    assert result[0] == status
    assert words in result[1]


@pytest.mark.parametrize(
    ("model", "gradient", "status", "words"),
    [
        ("logistic", "1/(1 + exp(-z)) - y", 0, "proved"),
        ("huber", "max(-delta, min(delta, z - y))", 0, "right"),
        ("probit", "(h - y)/(h*(1 - h))*exp(-z^2/2)/sqrt(2*pi)", 0, "proved"),
        ("logistic", "y - h", 1, "sign is flipped"),
        ("logistic", "-y*(1 - h) - (1 - y)*h", 1, "sign of the term"),
        ("linear", "2*(z - y)", 1, "2 times"),
        ("poisson", "1 - y/h", 1, "chain-rule factor"),
        ("linex", "(exp(a*(z - y)) - 1)/a^2", 1, "factor"),
        ("huber", "z - y if abs(z - y) < 1.001*delta else delta*sign(z - y)", 1, "right value is"),
        ("linear", "(z - y)*exp(log(z - 50))/(z - 51) + log(z - 50)", 1, "undefined"),
    ],
)
def test_check(cli, model, gradient, status, words):
    result = cli("check", model, "--gradient", gradient)
    assert result[0] == status
    assert words in result[1]


def test_check_a_hessian_and_a_formula_that_starts_with_a_minus(cli):
    model = ["--loss", "-y*z+exp(z)", "--gradient", "-y+exp(z)"]
    assert cli("check", *model, "--hessian", "exp(z)")[0] == 0
    assert cli("check", *model, "--hessian", "-exp(z)")[0] == 1


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "kept.py").write_text("old")
    with pytest.raises(UnicodeEncodeError):
        files.write_text(path, "new \ud800")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_an_input_is_never_overwritten(cli, tmp_path):
    (path := tmp_path / "m.toml").write_text('loss = "z^2"')
    assert cli("generate", path, "-o", path)[0] == 2
    assert path.read_text() == 'loss = "z^2"'


def test_a_missing_extra_names_its_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "markdown", None)
    status, _, errors = cli("derive", "linear", "--format", "html")
    assert status == 2
    assert 'pip install ".[html]"' in errors
