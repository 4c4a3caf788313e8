"""`symreg fit` and `predict` with classes, against statsmodels and scikit-learn."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression
from statsmodels.miscmodels.ordinal_model import OrderedModel
from test_saved_fits import places

TRIPS = pd.read_csv(Path(__file__).parents[1] / "examples" / "commutes.csv")
TRIPS["n"] = np.random.default_rng(0).integers(4, size=len(TRIPS))
REPEATED = TRIPS.loc[TRIPS.index.repeat(TRIPS.n)]
STRESS = ["low", "medium", "high"]


def features(frame):
    return np.column_stack([frame.km, frame.weather == "dry"])


@pytest.fixture
def fit(cli, tmp_path):
    """The report, which is saved too; or the error."""

    def run(model, response, *options, frame=TRIPS):
        frame.to_csv(path := tmp_path / "data.csv", index=False)
        data = "--data", path, "--response", response, "--features", "km,weather"
        status, output, errors = cli(
            "fit", *model.split(), *data, "-o", tmp_path / "fit.json", *options
        )
        return errors if status == 2 else json.loads(output) if "json" in options else output

    return run


@pytest.fixture
def predict(cli, tmp_path):
    def run():
        status, output, errors = cli(
            "predict", tmp_path / "fit.json", "--data", tmp_path / "data.csv"
        )
        return errors if status else pd.read_csv(io.StringIO(output), dtype={"class": str})

    return run


def matrix(figures):
    return np.vstack([list(figures["intercept"].values()), pd.DataFrame(figures["coefficients"])])


def test_classes_against_a_baseline_are_statsmodels(fit, predict):
    options = "--weights", "n", "--baseline", "weather=rain", "--baseline", "Mode=CAR"
    report = fit("softmax", "mode", *options, "--standardize", "--format", "json")
    codes = REPEATED["mode"].map({"car": 0, "bike": 1, "bus": 2}).to_numpy()
    peer = sm.MNLogit(codes, sm.add_constant(features(REPEATED))).fit(disp=0)
    assert (report["classes"], report["baseline"]) == (["car", "bike", "bus"], "car")
    assert matrix(report) == pytest.approx(np.insert(peer.params, 0, 0, axis=1))
    assert matrix(report["inference"]["standard_errors"])[:, 1:] == pytest.approx(peer.bse)
    interval = report["inference"]["intervals"]["coefficients"]["bus"]["weather=dry"]
    assert interval == pytest.approx(peer.conf_int()[1, 2])
    assert report["log_likelihood"] == pytest.approx(peer.llf)
    found, expected = predict(), peer.predict(sm.add_constant(features(TRIPS)))
    assert list(found) == ["P(car)", "P(bike)", "P(bus)", "class"]
    assert found.iloc[:, :3].to_numpy() == pytest.approx(expected)
    assert list(found["class"]) == list(np.take(report["classes"], expected.argmax(axis=1)))
    text = fit("softmax", "mode", *options)
    assert "The baseline class is car" in text and "mode=car" not in text
    row = text.partition("mode=bus")[2].splitlines()[2].split()
    assert list(map(float, row[-2:])) == pytest.approx(
        [peer.tvalues[1, 1], peer.pvalues[1, 1]], 0.01
    )


def test_ordered_classes_are_statsmodels(fit, predict):
    options = "--weights", "n", "--baseline", "weather=rain", "--order", "low, MEDIUM,high"
    report = fit("ordinal", "stress", *options, "--format", "json")
    model = OrderedModel(
        REPEATED.stress.map(STRESS.index).to_numpy(), features(REPEATED), distr="logit"
    )
    peer = model.fit(method="newton", disp=0)
    cuts = model.transform_threshold_params(peer.params)[1:-1]
    errors = report["inference"]["standard_errors"]
    assert list(report["cuts"]) == ["low|medium", "medium|high"]
    found = [*report["coefficients"].values(), *report["cuts"].values()]
    assert found == pytest.approx([*peer.params[:2], *cuts], rel=1e-5)
    found = [*errors["coefficients"].values(), errors["cuts"]["low|medium"]]
    assert found == pytest.approx(peer.bse[:3], rel=1e-4)
    expected = model.predict(peer.params, features(TRIPS))
    assert predict().iloc[:, :3].to_numpy() == pytest.approx(expected, rel=1e-4)
    text = fit("ordinal", "stress", *options)
    assert "low < medium < high" in text and "medium|high" in text and "intercept" not in text


@pytest.mark.parametrize("options", [(), ("--categorical", "stress"), ("--order", "-1,2.0,10")])
def test_numbers_are_in_their_own_order_and_keep_their_spelling(fit, predict, options):
    frame = TRIPS.assign(stress=TRIPS.stress.map({"low": "-1", "medium": "02", "high": "10"}))
    report = fit("ordinal", "stress", *options, "--format", "json", frame=frame)
    assert report["classes"] == ["-1", "02", "10"]
    assert set(predict()["class"]) == {"-1", "02", "10"}


def test_the_names_of_classes_stay_text(fit, predict):
    names = {"bike": "=1+1", "bus": 'a, "b"', "car": "NA"}
    frame = TRIPS.assign(mode=TRIPS["mode"].map(names))
    assert "must have a value" in fit("softmax", "mode", frame=frame)
    fit("softmax", "mode", "--order", 'NA,"a, ""b""",=1+1', frame=frame)
    assert list(found := predict()) == ["P(NA)", 'P(a, "b")', "P(=1+1)", "class"]
    assert "'=1+1" in set(found["class"])


def test_cross_validation_survives_a_class_of_one_row(fit, tmp_path):
    frame = TRIPS.assign(mode=["tram", *TRIPS["mode"][1:]])
    options = "--cv", 2, "--standardize", "--plot", tmp_path / "path.svg", "--format", "json"
    report = fit("softmax --penalty l2", "mode", *options, frame=frame)
    assert report["baseline"] is None and max(report["validation"]["losses"]) < 1.2
    assert "only one row: tram" in fit("softmax --penalty l2 --lam 1", "mode", frame=frame)
    X = np.column_stack([frame.km, frame.weather == "rain"])
    peer = LogisticRegression(alpha=report["lam"], solver="newton-cholesky", tol=1e-12)
    peer.fit(X / X.std(axis=0), frame["mode"])
    assert matrix(report)[1:] == pytest.approx((peer.coef_ / X.std(axis=0)).T, abs=1e-6)


def test_a_class_with_no_weight_is_left_out(fit):
    frame = TRIPS.assign(n=1 * (TRIPS["mode"] != "bike"))
    report = fit("softmax", "mode", "--weights", "n", "--format", "json", frame=frame)
    plain = fit("logistic", "mode", "--format", "json", frame=frame[frame.n > 0])
    assert report["coefficients"]["car"] == pytest.approx(plain["coefficients"])
    assert "no weight: bike" in fit("softmax", "mode", "--weights", "n", frame=frame)
    assert "no weight" in fit("softmax", "mode", "--weights=n", "--baseline=mode=bike", frame=frame)


def test_a_baseline_of_two_texts_is_coded_0(fit):
    frame = TRIPS[TRIPS["mode"] != "bike"]
    assert "car = 0, bus = 1" in fit("logistic", "mode", "--baseline", "mode=car", frame=frame)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("ordinal stress", "--order A,B,C"),
        ("ordinal stress --order low,high", "lacks 'medium'"),
        ("ordinal stress --order low,medium,high,LOW", "'low' more than once"),
        ("ordinal stress --order low,meduim,high", "'meduim', which column 'stress' never holds"),
        ("ordinal stress --baseline stress=low", "no baseline"),
        ("linear n --order 0,1,2,3", "for a model with classes"),
        ("logistic mode", "fit softmax"),
        ("logistic n", "fit softmax"),
        ("softmax price", "too many for classes"),
        ("softmax same", "two classes or more"),
        ("softmax typo", "row 1 holds '2O'"),
        ("softmax mode --offset n", "a score for each class"),
        ("softmax mode --baseline mode=tram", "never holds"),
        ("softmax mode --baseline km=1", "--categorical"),
        ("softmax mode --baseline stress=low", "neither a feature nor y"),
        ("softmax mode --baseline weather", "COLUMN=LEVEL"),
        ("softmax mode --baseline mode=bus --baseline mode=car", "two levels"),
    ],
)
def test_a_fault_is_named(fit, arguments, words):
    frame = TRIPS.assign(price=TRIPS.km * 1000, same="a", typo=["2O", *TRIPS.n[1:]])
    assert words in fit(*arguments.split(), frame=frame)


@pytest.mark.parametrize("model", ["softmax", "ordinal"])
def test_a_damaged_fit_gets_a_short_message(fit, predict, tmp_path, model):
    fit(model, "stress", "--order", ",".join(STRESS))
    text = (saved := tmp_path / "fit.json").read_text()
    assert json.loads(text)["version"] == 3
    for *parents, key in places(json.loads(text)):
        if key not in ("lam", "columns", "parameters"):  # these go unused
            entry = content = json.loads(text)
            for parent in parents:
                entry = entry[parent]
            entry[key] = [[]]
            saved.write_text(json.dumps(content))
            assert str(saved) in predict(), (parents, key)
    saved.write_text(text.replace('"high"', '"low"', 1))
    assert "all different" in predict()
