import pytest

from advrisk import Ball, Box, InputError
from advrisk.io import read_threat

MEANINGS = {
    'eps = "8/255"\nnorm = "inf"': Ball("8/255", "inf"),
    '\ufeffeps = 1\r\nnorm = 2\r\nscale = "minmax"': Ball(1, 2, scale="minmax"),
    "eps = 1\nnorm = 2\n[scale]\na = 10\nb = 1": Ball(1, 2, scale={"a": 10, "b": 1}),
    'eps = 1\nnorm = 1\n[columns]\na = "locked"': Ball(1, 1, locked=["a"]),
    'locked = ["z"]\n[columns]\na = 5\nb = 0': Ball({"a": 5, "b": 0}, "inf", locked=["z"]),
    'eps = 1\ndirection = "down"': Box(1, 0),
    'eps = 0\n[columns]\na = { eps = 2, direction = "up" }\nb = { down = 1, up = 3 }': Box(
        {"a": 0, "b": 1, "*": 0}, {"a": 2, "b": 3, "*": 0}
    ),
    'eps = 1\nnorm = "inf"\nonly = ["fraud"]': {"fraud": Ball(1, "inf")},
    "norm = 2\n[class.0]\neps = 1\n[class.1]\neps = 3": {"0": Ball(1, 2), "1": Ball(3, 2)},
}

MISTAKES = {
    "eps = 8/255": "not valid TOML.*line 1",
    "epss = 1": "Did you mean 'eps'",
    "eps = 1": "Choose a norm",
    'norm = "inf"': "no budget",
    "norm = 2\n[columns]\na = 1": 'need norm = "inf"',
    "[columns]\na = -1": "eps of a must be finite and not negative",
    "[columns]\na = true": "must be a number",
    "[columns]\na = { eps = 1, up = 2 }": "either eps",
    '[columns]\na = { eps = 1, direction = "upp" }': "Did you mean 'up'",
    '[columns]\na = 1\nlocked = ["b"]': "Move it to the top",
    "eps = 1\n[class.a]\neps = 2": "own budgets",
    "columns = 3": "must be a table",
}


@pytest.mark.parametrize(("text", "threat"), MEANINGS.items())
def test_what_a_file_means(tmp_path, text, threat):
    (tmp_path / "t.toml").write_bytes(text.encode())
    assert read_threat(tmp_path / "t.toml") == threat


@pytest.mark.parametrize(("text", "message"), MISTAKES.items())
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "t.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_threat(tmp_path / "t.toml")
