"""Tables, for models whose parameters are estimated, varied or columns."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"x": RNG.normal(size=200), "kind": RNG.choice(["a", "b"], 200)})
IS_B = (FRAME.kind == "b").astype(float)
TIMES = FRAME.assign(y=np.exp(FRAME.x / 2) * RNG.weibull(1.5, 200))
DIED = RNG.random(200) < 0.7


@pytest.fixture
def fit(cli, tmp_path):
    def run(frame, model, *options, text=False):
        frame.to_csv(path := tmp_path / "data.csv", index=False)
        options += () if text else ("--format", "json")
        status, output, errors = cli("fit", model, "--data", path, "--response", "y", *options)
        return errors if status == 2 else output if text else json.loads(output)

    return run


def flat(entry):
    return [entry["intercept"], *entry["coefficients"].values()]


@pytest.mark.parametrize(
    ("name", "one", "zero", "options"),
    [
        ("event", 1, 0, ()),
        ("Event", "TRUE", "FALSE", ()),
        ("died", "yes", "no", ("--column", "event=died")),
        ("status", "dead", "living", ("--column", "event=status=Dead")),
        ("status", 2, 1, ("--column", "event=status=2")),
    ],
)
def test_a_binary_column_is_never_reversed(fit, name, one, zero, options):
    def cost(p):
        law = stats.weibull_min(p[3], scale=np.exp(p[0] + p[1] * TIMES.x + p[2] * IS_B))
        return -np.where(DIED, law.logpdf(TIMES.y), law.logsf(TIMES.y)).sum()

    result = fit(TIMES.assign(**{name: np.where(DIED, one, zero)}), "weibull", *options)
    point = [*flat(result), result["parameters"]["shape"]]
    assert list(result["coefficients"]) == ["x", "kind=b"]
    assert result["log_likelihood"] == pytest.approx(-cost(point))
    assert optimize.approx_fprime(point, cost) == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    ("cells", "options", "words"),
    [
        (["dead", "living"], (), "--column event=event=VALUE"),
        ([1, 2], (), "column 'event', row 2 holds '2'; event must be 0 or 1"),
        (["TRUE", "NA"], (), "column 'event', row 2 holds 'NA'"),
        (["1", "l"], (), "column 'event', row 2 holds 'l'"),
        (["dead", "living"], ("--column", "event=event=ded"), "never holds 'ded'"),
        (["dead", "daed", "ok", "ok"], ("--column", "event=event=dead"), "two values at most"),
        ([0, 1], ("--column", "event=y"), "both the response and event"),
        ([0, 1], ("--vary", "shape=y"), "both the response and a feature"),
        ([0, 1], ("--vary", "shape=knid"), "Did you mean 'kind'"),
        ([0, 1], ("--vary", "shape="), "names no column"),
    ],
)
def test_a_doubtful_column_is_refused(fit, cells, options, words):
    assert words in fit(TIMES.assign(event=np.resize(cells, 200)), "weibull", *options)


def test_a_missing_column_and_a_row_that_breaks_the_model_are_named(fit):
    assert "--column event=COLUMN" in fit(TIMES, "weibull")
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "n": [5, 5, 2, 5], "y": [1, 2, 3, 4]})
    message = fit(frame, "binomial", "--column", "trials=n")
    assert "column 'y', row 3 holds '3'" in message and "'n'" in message


def test_only_fit_takes_the_columns_of_a_table(cli):
    assert "write --vary sigma." in cli("derive", "gaussian", "--vary", "sigma=a,b")[2]


def test_a_varied_parameter_is_reported_saved_and_predicted(fit, cli, tmp_path):
    rng = np.random.default_rng(1)
    frame = FRAME.assign(
        y=rng.poisson(np.exp(1 + FRAME.x / 2)) * (rng.random(200) > 0.2 + IS_B / 3)
    )
    A, B = sm.add_constant(frame.x.to_numpy()), sm.add_constant(IS_B.to_numpy())
    peer = sm.ZeroInflatedPoisson(frame.y.to_numpy(), A, B).fit(gtol=1e-8, maxiter=200, disp=0)
    # statsmodels' own Hessian leaves out the block between the two scores.
    errors = np.diag(np.linalg.inv(-sm.tools.numdiff.approx_fprime(peer.params, peer.model.score)))
    options = "zero_inflated_poisson", "--features", "x", "--vary", "zero=kind", "--standardize"
    result = fit(frame, *options, "-o", saved := tmp_path / "fit.json")
    assert [*flat(result["parameters"]["zero"]), *flat(result)] == pytest.approx(peer.params)
    found = result["inference"]["standard_errors"]
    assert [*flat(found["parameters"]["zero"]), *flat(found)] == pytest.approx(
        errors**0.5, rel=1e-5
    )
    text = fit(frame, *options, text=True)
    assert "logit(zero)" in text and f"log-likelihood is {peer.llf:.10g}"[:-2] in text
    predicted = pd.read_csv(io.StringIO(cli("predict", saved, "--data", tmp_path / "data.csv")[1]))
    assert list(predicted.prediction) == pytest.approx(np.exp(A @ peer.params[2:]))
    assert list(predicted.zero) == pytest.approx(special.expit(B @ peer.params[:2]))


def test_an_edge_is_reported_and_its_fit_predicts(fit, cli, tmp_path):
    frame = FRAME[["x"]].assign(y=np.random.default_rng(2).binomial(8, special.expit(FRAME.x / 3)))
    result = fit(frame, "negative_binomial", "-o", saved := tmp_path / "fit.json")
    assert result["parameters"] == {"k": None} and result["edges"]["k"] > 1e6
    assert result["inference"]["standard_errors"]["parameters"] == {"k": None}
    assert "k (at its edge)" in fit(frame, "negative_binomial", text=True)
    output = cli("predict", saved, "--data", tmp_path / "data.csv")[1]
    peer = sm.Poisson(frame.y, sm.add_constant(frame.x)).fit(disp=0)
    assert list(map(float, output.split()[1:])) == pytest.approx(peer.predict())


def test_an_edge_on_some_rows_leaves_no_errors(fit):
    rng = np.random.default_rng(4)
    frame = FRAME.assign(y=(1 + rng.poisson(3, 200)) * (rng.random(200) > IS_B / 2))
    text = fit(frame, "zero_inflated_poisson", "--vary", "zero=kind", text=True)
    assert "on some rows only, the fit has no standard errors" in text and "std. error" not in text


def test_cross_validation_scores_each_fold_with_its_own_parameters(fit, tmp_path):
    rng = np.random.default_rng(3)
    frame = TIMES.assign(
        event=1 * DIED, w=rng.integers(1, 3, 200), shift=0.5, u=rng.normal(size=200)
    )
    model = "weibull", "--vary", "shape=u,kind", "--penalty", "l1", "--weights", "w"
    model += "--offset", "shift", "--standardize"
    result = fit(frame, *model, "--cv", 2, "--plot", tmp_path / "path.svg")
    assert "shape: kind=b" in (tmp_path / "path.svg").read_text()
    # Held out, the mean loss is a little worse than on the rows that were fitted.
    excess = min(result["validation"]["losses"]) + result["log_likelihood"] / frame.w.sum()
    assert 0 < excess < 0.05
    rescaled = fit(frame.assign(u=frame.u * 100), *model, "--lam", result["lam"] / 30)
    plain = fit(frame, *model, "--lam", result["lam"] / 30)
    expected = np.divide(flat(plain["parameters"]["shape"]), [1, 100, 1])
    assert expected.all() and flat(rescaled["parameters"]["shape"]) == pytest.approx(expected)
