import json
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso

EXAMS = Path(__file__).parents[1] / "examples" / "exams.csv"
CLEAN = "size,town,price\n1.5,Ayr,3\n2.25,Ely,4.5\n3,Ayr,7\n1200.5,Ely,2400\n5,Ely,9.75\n"
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def fit(cli, tmp_path):
    def run(content, *options, name="data.csv", model="linear"):
        (path := tmp_path / name).write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        status, output, errors = cli(
            "fit", model, "--data", path, "--response", "price", "--format", "json", *options
        )
        return errors if status == 2 else json.loads(output)

    return run


def theta(result):
    return [result["intercept"], *result["coefficients"].values()]


def test_a_text_column_becomes_indicators(fit):
    A = [[1, 1.5, 0], [1, 2.25, 1], [1, 3, 0], [1, 1200.5, 1], [1, 5, 1]]
    result = fit(CLEAN)
    assert list(result["coefficients"]) == ["size", "town=Ely"]
    assert theta(result) == pytest.approx(np.linalg.lstsq(A, [3, 4.5, 7, 2400, 9.75])[0])


@pytest.mark.parametrize(
    "content",
    [
        SEMICOLONS,
        SEMICOLONS.replace(".", ","),
        SEMICOLONS.replace(".", ",").replace("1200", "1.200").replace("2400", "2.400"),
        CLEAN.replace("1200.5", '"1,200.5"'),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n3,", "\n  \n3,"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n3,", "\n\n,,\n3,") + ",,\n\n",
        CLEAN.replace("price", " PRICE ").replace("5,Ely,9", "5,ELY ,9"),
        "\ufeff" + CLEAN,
        "House prices\n\n" + CLEAN,
        "House prices,,\n,,\n" + CLEAN,
        "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.split())),
    ],
)
def test_a_file_as_people_save_it(fit, content):
    assert theta(fit(content)) == theta(fit(CLEAN))


def test_other_encodings_formats_and_names(fit, tmp_path):
    expected = theta(fit(CLEAN))
    duckdb.read_csv(str(tmp_path / "data.csv")).write_parquet(str(tmp_path / "made.parquet"))
    assert theta(fit((tmp_path / "made.parquet").read_bytes(), name="data.parquet")) == expected
    assert theta(fit(CLEAN.encode("utf-16"), "--encoding", "utf-16")) == expected
    assert theta(fit(CLEAN, name="it's [2]*.csv")) == expected
    windows = CLEAN.replace("Ely", "Œly").encode("cp1252")
    assert "town=Œly" in fit(windows, "--encoding", "cp1252")["coefficients"]
    assert "--encoding" in fit(windows)
    assert "no text encoding" in fit(windows, "--encoding", "klingon")
    assert theta(fit(CLEAN.partition("\n")[2], "--no-header", "--response", "3")) == expected


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.replace("2.25", "2.2S"), "column 'size', row 2 holds '2.2S'"),
        (CLEAN.replace("2.25", ""), "column 'size', row 2 is empty"),
        (CLEAN.replace("2.25", "NA"), "column 'size', row 2 holds 'NA'"),
        (CLEAN.replace("2.25", "inf"), "column 'size', row 2"),
        (CLEAN.replace("3,Ayr", "3,"), "column 'town', row 3 is empty"),
        ("size,price\n5%,1\n6%,2\n5%,4\n", "plain numbers"),
        ('size,price\n"1,200",1\n"3,400",2\n7,4\n', "--decimal"),
        ("size,price\na,1\nb,2\nc,4\n", "identifier"),
        ("size,size,price\n1,2,3\n", "two columns"),
        (CLEAN.replace("price", "prices"), "Did you mean 'prices'"),
        (CLEAN.replace("3,Ayr,7", "3,Ayr,7,8"), "number of fields"),
        (CLEAN.replace("3,Ayr,7", "3,Ayr"), "number of fields"),
        ("size,price\n", "no rows"),
        ("", "empty"),
    ],
)
def test_a_fault_in_a_file_is_named(fit, content, words):
    assert words in fit(content)


def test_a_typo_far_down_a_long_file_is_found(fit):
    assert "row 30001 holds '1O'" in fit("size,price\n" + "1,2\n3,5\n" * 15_000 + "1O,3\n")


def test_labels_outside_the_domain_are_named_by_row(fit):
    assert "column 'price', row 2 holds '2'" in fit("size,price\n1,1\n2,2\n", model="logistic")


def test_weights_offset_and_standardizing(fit):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        rng.normal(size=(50, 4)) * [1, 100, 1, 1], columns=["a", "b", "shift", "price"]
    )
    frame["w"] = rng.integers(1, 4, 50)
    result = fit(
        frame.to_csv(index=False),
        "--lam",
        0.02,
        "--standardize",
        "--weights",
        "w",
        "--offset",
        "shift",
        model="lasso",
    )
    rows = frame.loc[frame.index.repeat(frame.w)]
    spread = rows[["a", "b"]].std(ddof=0)
    peer = Lasso(0.02, tol=1e-12).fit(rows[["a", "b"]] / spread, rows.price - rows["shift"])
    assert theta(result) == pytest.approx([peer.intercept_, *(peer.coef_ / spread)])


def test_no_optimum_gives_status_1_and_saves_nothing(cli, tmp_path):
    (data := tmp_path / "d.csv").write_text("x,y\n0,0\n1,0\n2,1\n3,1\n")
    status, output, errors = cli(
        "fit", "logistic", "--data", data, "--response", "y", "-o", tmp_path / "fit.json"
    )
    assert status == 1
    assert "NOT converged" in output
    assert "separation" in errors
    assert not (tmp_path / "fit.json").exists()


def test_cross_validation_picks_the_lowest_loss_and_draws_it(cli, tmp_path):
    options = ["--penalty", "l1", "--cv", 4, "--plot", tmp_path / "path.png", "--format", "json"]
    result = json.loads(
        cli("fit", "logistic", "--data", EXAMS, "--response", "passed", *options)[1]
    )
    assert result["lam"] == result["validation"]["lams"][np.argmin(result["validation"]["losses"])]
    assert result["levels"]["passed"] == ["no", "yes"]
    assert (tmp_path / "path.png").read_bytes().startswith(b"\x89PNG")


def test_cross_validation_counts_each_row_by_its_weight(fit):
    x, y, w = np.arange(6.0), np.array([1, 3, 2, 6, 4, 9.0]), np.array([1, 9, 1, 2, 30, 1.0])
    content = pd.DataFrame({"x": x, "price": y, "w": w}).to_csv(index=False)
    curve = fit(content, "--weights", "w", "--cv", 6, model="lasso")["validation"]
    errors = [
        Lasso(curve["lams"][40]).fit(x[kept, None], y[kept], w[kept]).predict([[x[i]]])[0] - y[i]
        for i, kept in enumerate(~np.eye(6, dtype=bool))
    ]
    assert curve["losses"][40] == pytest.approx(np.average(np.square(errors) / 2, weights=w))


def test_a_saved_fit_stands_alone_and_matches_columns_by_name(cli, tmp_path):
    (model := tmp_path / "m.toml").write_text(
        'hypothesis = "exp(k*z)"\nloss = "(h - y)^2"\n[parameters]\nk = 2'
    )
    saved = tmp_path / "fit.json"
    assert (
        cli(
            "fit",
            model,
            "--data",
            EXAMS,
            "--response",
            "sleep",
            "--features",
            "hours,tutor",
            "-o",
            saved,
        )[0]
        == 0
    )
    model.unlink()
    (new := tmp_path / "new.csv").write_text("Tutor;extra;hours\nYES;x;2\n")
    intercept, hours, tutor = theta(json.loads(saved.read_text()))
    prediction = float(cli("predict", saved, "--data", new)[1].split()[1])
    assert prediction == pytest.approx(np.exp(2 * (intercept + 2 * hours + tutor)))
    new.write_text("tutor,hours\nno,1\nmaybe,2\n")
    assert "row 2 holds 'maybe'" in cli("predict", saved, "--data", new)[2]


@pytest.mark.parametrize(
    ("one", "other"), [("Zo\u00eb", "ZOE\u0308"), ("Z1", "Ｚ１"), ("ガス", "ｶﾞｽ")], ids=ascii
)
def test_a_level_or_a_name_is_the_same_in_any_unicode_form(fit, one, other):
    mixed = CLEAN.replace("Ely", other, 1).replace("Ely", one).replace("size", one)
    assert theta(fit(mixed, "--features", f"{other},town")) == theta(fit(CLEAN))


def test_a_superscript_makes_another_level(fit):
    result = fit(CLEAN.replace("Ayr", "m2").replace("Ely", "m²"))
    assert list(result["coefficients"]) == ["size", "town=m²"]


@pytest.mark.parametrize(("noise", "is_falling"), [(1e-6, True), (3, False)])
def test_cross_validation_warns_if_the_best_lam_is_the_last(cli, tmp_path, noise, is_falling):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 8)), columns=list("abcdefgh"))
    frame["y"] = 2 * frame.a + noise * rng.normal(size=60)
    frame.to_csv(path := tmp_path / "data.csv", index=False)
    status, _, errors = cli("fit", "lasso", "--data", path, "--response", "y", "--cv", 4)
    assert status == 0
    assert ("still falling" in errors) == is_falling
