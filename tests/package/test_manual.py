import re
import shlex
from pathlib import Path

import pytest

from tests.package.examples import run_cell, shorten_fits
from tfgraphrec.cli import build_parser

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_BLOCK = re.compile(r"^(<!-- not run -->\s*)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def python_blocks(text):
    """The blocks to run, padded so that a traceback gives the page's line numbers."""
    return [
        "\n" * text.count("\n", 0, block.start(3)) + block[3]
        for block in _BLOCK.finditer(text)
        if block[2] == "python" and not block[1]
    ]


def test_marked_blocks_and_other_languages_are_skipped():
    text = "<!-- not run -->\n```python\na\n```\n```bash\nb\n```\n\n```python\nc\n```\n"
    assert python_blocks(text) == ["\n" * 9 + "c\n"]


@pytest.mark.parametrize(
    "page", [x for x in PAGES if python_blocks(x.read_text("utf-8"))], ids=lambda x: x.name
)
def test_a_pages_python_runs_in_an_empty_folder(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TFGRAPHREC_DATA", raising=False)
    shorten_fits(monkeypatch)
    namespace = {"__name__": "__main__"}
    for block in python_blocks(page.read_text("utf-8")):
        run_cell(block, str(page), namespace)
    assert namespace.keys() - {"__name__", "__builtins__"}


def test_every_command_in_the_manual_parses():
    text = "\n".join(page.read_text("utf-8") for page in PAGES).replace("\\\n", " ")
    shell = "\n".join(block[3] for block in _BLOCK.finditer(text) if block[2] in ("bash", "sh"))
    commands = re.findall(r"(?:^|&& )tfgraphrec (\w[^#|>&\n]*)", shell, re.MULTILINE)
    assert commands
    for command in commands:
        if "--help" not in command:
            assert build_parser().parse_args(shlex.split(command)).command


def test_the_command_line_page_has_every_option(capsys):
    page = (ROOT / "docs/command-line.md").read_text("utf-8")
    for command in ("inspect", "train", "evaluate", "recommend", "compare"):
        with pytest.raises(SystemExit):
            build_parser().parse_args([command, "--help"])
    options = set(re.findall(r"--[a-z][a-z-]+", capsys.readouterr().out))
    assert options - set(re.findall(r"--[a-z][a-z-]+", page)) == set()
