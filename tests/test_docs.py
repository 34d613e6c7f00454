"""Every example in the README and the manual runs, and every link between pages leads somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import advrisk
from advrisk.cli import COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^ *```(\w+)([^\n]*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\s*\$ advrisk (.*)$", re.MULTILINE)
OPTIONAL = ("distributed", "lightgbm", "lightning", "pandas", "torch", "xgboost")


def name(page):
    return str(page.relative_to(ROOT))


def script(page):
    """A page's examples as one program, whose errors name the page's own lines.

    A toml block whose first line is `# NAME.toml` is saved under that name. A command that is
    meant to fail ends in `# exit 1` or `# exit 2`.
    """
    text, steps = page.read_text(), []
    for block in BLOCK.finditer(text):
        language, body = block[1], block[3]
        if language == "python":
            source = "\n" * text.count("\n", 0, block.start(3)) + body
            steps.append(f"exec(compile({source!r}, {str(page)!r}, 'exec'), namespace)")
        elif language == "toml" and (saved := re.match(r"# (\S+\.toml)", body)):
            steps.append(f"Path({saved[1]!r}).write_text({body!r})")
        elif language == "console":
            for line in COMMAND.findall(body.replace("\\\n", " ")):
                code = re.search(r"# exit (\d+)", line)
                for command in line.split("&& advrisk "):
                    arguments = shlex.split(command, comments=True)
                    steps.append(f"run({arguments!r}, {int(code[1]) if code else 0})")
    return "\n".join([PRELUDE, *steps]) if steps else None


PRELUDE = """
from pathlib import Path
from click.testing import CliRunner
from advrisk.cli import main

namespace = {"__name__": "__main__"}

def run(arguments, expected):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == expected, (arguments, result.output)
"""


@pytest.mark.parametrize("page", [page for page in PAGES if script(page)], ids=name)
def test_examples_run(page, tmp_path):
    # `-c` leaves no main file for spawned workers, such as Dask's, to run again.
    done = subprocess.run(
        [sys.executable, "-c", script(page)],
        cwd=tmp_path,
        env={**os.environ, "MPLBACKEND": "Agg"},
        capture_output=True,
        text=True,
        timeout=900,
    )
    absent = re.search(r"ModuleNotFoundError: No module named '(\w+)'", done.stderr)
    if done.returncode and absent and absent[1] in OPTIONAL:
        pytest.skip(f"{absent[1]} is not installed")
    assert done.returncode == 0, done.stderr[-4000:]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_references_name_every_option_and_public_name():
    commands, api = ((ROOT / "docs" / page).read_text() for page in ("commands.md", "api.md"))
    parameters = [p for name in COMMANDS for p in main.get_command(None, name).params]
    flags = {flag for parameter in parameters for flag in parameter.opts if flag.startswith("--")}
    assert flags == set(re.findall(r"--[a-z][a-z-]+", commands)) - {"--help"}
    assert [name for name in advrisk.__all__ if f"`{name}" not in api] == []
