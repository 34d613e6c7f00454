"""Running the command inside the test process."""

import json
from dataclasses import dataclass

from click.testing import CliRunner

from advrisk.cli import main


@dataclass
class Run:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)


def run(*arguments):
    """An exception that would reach the user as a traceback fails the test."""
    result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
    return Run(result.exit_code, result.stdout, result.stderr)
