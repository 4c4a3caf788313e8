"""The examples in the README and the guides run as typed."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / name for name in ("README.md", "docs/index.md", "docs/reference/solvers.md")]
PAGES += sorted((ROOT / "docs/guides").glob("*.md"))


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"(?:^|&& )symreg (.*)", "".join(blocks(page, "sh")), re.MULTILINE)
    code = "\n".join(blocks(page, "python"))
    assert commands or code
    for command in commands:
        status, _, errors = cli(*shlex.split(command, comments=True))
        assert (status, errors) == (0, "")
    exec(compile(code, str(page), "exec"), {})


def test_the_readme_shows_real_output(cli):
    output = cli("derive", "logistic", "--penalty", "l2")[1]
    for excerpt in blocks(ROOT / "README.md", "text")[0].split("\n\n"):
        assert excerpt.rstrip() in output
