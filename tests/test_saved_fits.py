import json
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
VERSION_1 = Path(__file__).with_name("version_1")  # all but classes.json as a release wrote them


def test_format_version_1_opens(cli, tmp_path):
    (new := tmp_path / "new.csv").write_text("x,kind\n1,a\n1,b\n")
    lines = cli("predict", VERSION_1 / "classes.json", "--data", new)[1].split()
    assert lines == ["prediction,class", "0.5,'=no", "0.8807970779778823,yes"]


@pytest.mark.parametrize(
    ("name", "released"),
    [
        ("names", [6.988818304490721, 6.8001750626712765]),
        ("tobit", [7.103813797942799, 4.931929741331142]),
        ("negative_binomial", [2.0662189598811804, 6.624280316239615]),
    ],
)
def test_a_fit_of_version_1_predicts_as_its_release_did(cli, name, released):
    output = cli("predict", VERSION_1 / f"{name}.json", "--data", EXAMPLES / "exams.csv")[1]
    assert list(map(float, output.split()[1:3])) == pytest.approx(released, rel=1e-13)


def test_a_fit_of_version_2_predicts_as_its_release_did(cli):
    saved = VERSION_1.with_name("version_2") / "weibull.json"
    first = cli("predict", saved, "--data", EXAMPLES / "pumps.csv")[1].split()[1].split(",")
    assert list(map(float, first)) == pytest.approx([4630.569060688298, 1.102112043855575], 1e-13)


def test_parameters_named_like_functions_fit_as_they_did(cli):
    options = "--data", EXAMPLES / "exams.csv", "--response", "sleep", "--format", "json"
    result = json.loads(cli("fit", VERSION_1 / "names.toml", *options)[1])
    released = json.loads((VERSION_1 / "names.json").read_text())
    assert result["coefficients"] == pytest.approx(released["coefficients"], abs=1e-7)
    assert result["model"] == released["model"]


def places(value, path=()):
    """Every key and index in a JSON document."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield *path, key
        yield from places(value[key], (*path, key))


def test_a_damaged_fit_gets_a_short_message(cli, tmp_path):
    saved, data = tmp_path / "fit.json", ("--data", EXAMPLES / "pumps.csv")
    model = "weibull", "--response", "hours", "--column", "event=failed", "--vary", "shape=site"
    assert cli("fit", *model, *data, "-o", saved)[0] == 0
    text = saved.read_text()
    assert json.loads(text)["version"] == 3
    for *parents, key in places(json.loads(text)):
        for junk in () if key == "lam" else ([[]], float("nan")):
            entry = content = json.loads(text)
            for parent in parents:
                entry = entry[parent]
            entry[key] = junk
            saved.write_text(json.dumps(content))
            status, _, message = cli("predict", saved, *data)
            assert status == 2 and str(saved) in message and len(message) < 300, (parents, key)
    for change, words in (
        ({"version": 99}, "Upgrade"),
        ({"parameters": {}}, "lacks 'shape'"),
        ({"features": []}, "do not match"),
        ({"intercept": 10**400}, "finite"),
    ):
        saved.write_text(json.dumps(json.loads(text) | change))
        assert words in cli("predict", saved, *data)[2]


def test_saved_levels_that_differ_only_in_unicode_form_stay_apart(cli, tmp_path):
    composed, decomposed = "\u00e9", "e\u0301"
    content = json.loads((VERSION_1 / "classes.json").read_text())
    content["features"] = [{"name": "kind", "levels": ["a", composed, decomposed]}]
    content["coefficients"] = {f"kind={composed}": 50, f"kind={decomposed}": -50}
    (saved := tmp_path / "fit.json").write_text(json.dumps(content | {"intercept": 0}))
    cells = ["Ｋｉｎｄ", composed, decomposed, composed.upper(), decomposed.upper(), "ａ"]
    (new := tmp_path / "new.csv").write_text("\n".join(cells), "utf-8")
    lines = cli("predict", saved, "--data", new)[1].split()[1:]
    assert [float(line.partition(",")[0]) for line in lines] == pytest.approx([1, 0, 1, 0, 0.5])
