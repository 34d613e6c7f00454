"""Plots show the numbers of their results."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import advrisk as ar
from advrisk.models import LinearModel

X = np.array([[0, 0], [1, 0], [5, 0], [5, 3], [9, 1]], float)
y = np.array([0, 1, 0, 1, 1])


@pytest.fixture
def ax():
    axes = Figure(layout="constrained").add_subplot()
    yield axes
    axes.figure.savefig(io.BytesIO(), format="svg")


def labelled(ax):
    handles, labels = ax.get_legend_handles_labels()
    return dict(zip(labels, handles, strict=True))


def test_the_plane_shows_balls_attack_and_classifier(ax):
    ar.optimal_risk(X, y, threat={0: ar.Box([0, 1], [2, 0]), 1: ar.Box(0, 0)}).plot(ax=ax)
    first_outline = ax.collections[0].get_paths()[0].get_extents()
    assert first_outline.extents == pytest.approx([0, -1, 2, 0])
    assert np.unique(labelled(ax)["optimal attack"].get_offsets(), axis=0).tolist() == [[1, 0]]
    assert len(np.unique(ax.images[0].get_array().reshape(-1, 4), axis=0)) == 2


@pytest.mark.parametrize("shape", [(8, 8), (64,), (1, 8, 8), (3, 8, 8), (8, 8, 3)])
def test_image_pairs_show_their_midpoint(ax, shape):
    images = np.stack([np.zeros(shape), np.full(shape, 0.2), np.ones(shape)])
    ar.optimal_risk(images, [0, 1, 1], 0.1, "inf").plot(ax=ax)
    assert [image.get_array().mean() for image in ax.images] == pytest.approx([0, 0.1, 0.2])
    assert ax.images[0].get_array().shape[:2] == (8, 8)


@pytest.mark.parametrize("columns", [1, 3])
def test_a_projection_links_the_rows_that_are_given_up(ax, columns):
    ar.optimal_risk(np.c_[X, X][:, :columns] + [[0], [0], [0], [9], [9]], y, 0.75, "inf").plot(
        ax=ax
    )
    assert len(labelled(ax)["conflict"].get_segments()) == 1


def test_class_bars_are_shares_of_each_class(ax):
    ar.optimal_risk(X, y, 0.5, 2, sample_weight=[1, 2, 3, 1, 1]).plot("classes", ax=ax)
    assert [bar.get_width() for bar in labelled(ax)["always lost"]] == pytest.approx([0.25, 0])


def test_a_curve_places_audits_at_their_own_radius(ax):
    model = LinearModel([1.0, 0.0], -0.5)
    audits = [ar.audit(model, X, y, eps=eps, norm=2) for eps in (1, 0)]
    curve = ar.risk_curve(X, y, eps=[2, 0, 1], norm=2)
    drawn = labelled(curve.plot(ax=ax, audits={"mine": audits}))
    assert drawn["floor"].get_xydata().tolist() == [[0, 0], [1, 0.2], [2, 0.4]]
    assert drawn["mine"].get_xydata().tolist() == [[0, 0.2], [1, 0.6]]
    with pytest.raises(ar.InputError, match="another norm"):
        curve.plot(ax=ax, audits=ar.audit(model, X, y, eps=1, norm=1))


def test_an_audit_bar_is_the_floor_and_the_excess(ax):
    report = ar.audit(LinearModel([1.0, 0.0], -0.5), X, y, eps=1, norm=2)
    drawn = labelled(report.plot(ax=ax))
    widths = [drawn[part][0].get_width() for part in ("the floor", "above the floor")]
    assert widths == pytest.approx([0.2, 0.4])
    bars = report.plot("split", ax=Figure().add_subplot()).patches
    assert sum(bar.get_width() for bar in bars) == pytest.approx(0.4)


@pytest.mark.parametrize(("loss", "words"), [("rho-margin", "gap 0.5"), ("hinge", "no gap")])
def test_a_loss_shows_its_gap(ax, loss, words):
    ar.check_loss(loss).plot("conditional", ax=ax)
    assert [text.get_text() for text in ax.texts] == [words]


def test_labels_are_never_read_as_mathematics(ax):
    ar.optimal_risk(X, [r"$\frac$", "_b", "_b", "_b", "_b"], 1, 2).plot(ax=ax)
    assert {r"class \$\frac\$", "class _b"} <= labelled(ax).keys()


def test_a_kind_that_does_not_fit_says_what_does():
    best = ar.optimal_risk(np.c_[X, X], y, 1, 2)
    for kind, message in {
        "plane": "'projection'",
        "pairs": "shape=",
        "clases": "'classes'",
    }.items():
        with pytest.raises(ar.InputError, match=message):
            best.plot(kind)
