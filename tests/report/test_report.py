"""Reports are complete offline, fit a phone, and keep users' text as text."""

import html
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

import advrisk as ar
from advrisk.models import LinearModel
from advrisk.report import report_html
from tests.cli.running import run

X = pl.DataFrame({"<b>x": [0.0, 1, 5, 5, 9], "=1+1": [0.0, 0, 0, 3, 1]})
y = np.array(["<script>", "{{ 7*7 }}", "<script>", "{{ 7*7 }}", "{{ 7*7 }}"])
MODEL = LinearModel([1.0, 0.0], -0.5)

RESULTS = {
    "floor": (lambda: ar.optimal_risk(X, y, 1, 2), "below 20% robust error"),
    "zero": (lambda: ar.optimal_risk(X, y, 0.1, 2), "Conflicts start at eps 0.5"),
    "collapsed": (lambda: ar.optimal_risk(X, y, 9, 2), "no better than always predicting"),
    "three classes": (lambda: ar.optimal_risk(X, [0, 1, 2, 0, 1], 2, 2), "With more classes"),
    "one class": (lambda: ar.optimal_risk(X, [0] * 5, 1, 2), "No rows conflict"),
    "text only": (
        lambda: ar.optimal_risk(pl.DataFrame({"c": list("aabbb")}), y, 1, 2),
        "below 40%",
    ),
    "curve": (lambda: ar.risk_curve(X, y, [0, 2], 2, loss="hinge"), "to 40% at eps 2"),
    "audit": (lambda: ar.audit(MODEL, X, y, eps=1, norm=2), "robust error of 60%"),
    "consistent": (lambda: ar.check_loss("rho-margin"), "is adversarially consistent"),
    "inconsistent": (lambda: ar.check_loss("hinge"), "is not adversarially consistent"),
    "undecided": (lambda: ar.check_loss(lambda t: 1 / (1 + np.exp(t))), "could not be shown"),
    "invalid": (lambda: ar.check_loss(lambda t: (1 - t) ** 2), "outside what the theory covers"),
}


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("name", RESULTS)
def test_every_result_has_a_page_and_a_notebook_display(name, tmp_path):
    make, finding = RESULTS[name]
    result = make()
    result.save_report(tmp_path / "out.html")
    page, cell = Parsed((tmp_path / "out.html").read_text("utf-8")), Parsed(result._repr_html_())
    assert finding in page.text
    assert page.links
    assert all(link.startswith("data:image/") for link in page.links)
    assert not {"b", "script"} & {*page.tags, *cell.tags}
    assert cell.text.split("\n")[1] in page.text


def test_users_text_is_shown_as_written_under_their_index():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(X.to_dict(as_series=False), index=[f"<i>{n}" for n in range(5)])
    for result in (ar.optimal_risk(frame, y, 1, 2), ar.audit(MODEL, frame, y, eps=1, norm=2)):
        text = Parsed(report_html(result)).text
        assert all(words in text for words in ("<b>x", "=1+1", "<script>", "{{ 7*7 }}", "<i>1"))


def test_the_code_in_a_report_gives_the_result_again():
    threat = {"<script>": ar.Ball({"<b>x": 4, "*": 1}, "inf")}
    best = ar.optimal_risk(X, y, threat=threat, class_weight="balanced")
    names = {"advrisk": ar, "X": X, "y": y}
    exec(html.unescape(re.search("<pre>(.*)</pre>", report_html(best), re.DOTALL)[1]), names)
    assert names["best"].risk == best.risk > 0


def test_a_command_reports_itself_and_the_lines_of_its_file(tmp_path):
    data, out = tmp_path / "my data.csv", tmp_path / "out.html"
    data.write_text("Title\n\nx,y\n0,a\n1,b\n")
    assert run("floor", data, "--eps", 1, "--norm", 2, "--report", out).exit_code == 0
    page = out.read_text("utf-8")
    assert f"advrisk floor '{data}' --eps 1 --norm 2" in Parsed(page).text
    assert "<tr><td>4</td><td>a</td><td>5</td>" in page


def test_a_training_report_warns_that_it_saw_the_rows(tmp_path):
    data, out = tmp_path / "t.csv", tmp_path / "out.html"
    data.write_text("x,y\n" + "0,a\n5,b\n" * 10)
    options = ("--eps", 1, "--norm", 2, "--alpha", 0.01, "-o", tmp_path / "model.npz")
    assert run("train", data, *options, "--report", out).exit_code == 0
    text = Parsed(out.read_text("utf-8")).text
    assert "The trained model has a robust error of 0%, the lowest possible" in text
    assert "rows that the model was trained on" in text
    assert "RobustLinearClassifier" in text


def test_pages_fit_a_phone_and_a_desktop_in_a_browser(tmp_path):
    browser = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    wide = X.rename({"=1+1": "a_very_long_name_" * 6})
    pages = [report_html(ar.optimal_risk(wide, y, 1, 2)), report_html(RESULTS["audit"][0]())]
    frames = "".join(
        f'<iframe width="{width}" srcdoc="{html.escape(page)}"></iframe>'
        for page in pages
        for width in (360, 1280)
    )
    measure = """onload = () => document.title = [...document.querySelectorAll("iframe")].map(f => {
        const page = f.contentDocument, root = page.documentElement;
        return root.scrollWidth <= root.clientWidth && [...page.images].every(i => i.naturalWidth);
    })"""
    (tmp_path / "host.html").write_text(
        f"<meta charset=utf-8>{frames}<script>{measure}</script>", "utf-8"
    )
    flags = [
        *["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"],
        *["--disable-background-networking", "--disable-component-update", "--dump-dom"],
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    shown = subprocess.run(
        [browser, *flags, (tmp_path / "host.html").as_uri()], capture_output=True, timeout=120
    )
    assert b"<title>true,true,true,true</title>" in shown.stdout
