"""`audit` on networks, from tensors to the report."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import advrisk as ar
from tests.torch.networks import Lambda, batch, cnn, linear, margins, mlp

THREAT = {"eps": 0.05, "norm": "inf", "bounds": (0, 1)}


def balanced(build, outputs=1):
    """A model, and rows labelled as it predicts, with every class in use."""
    model, (x, _) = build(outputs).eval(), batch(n_rows=60)
    with torch.no_grad():
        model[-1].bias -= model(x).mean(0)
        return model, x, (model(x)[:, 0] > 0).long() if outputs == 1 else model(x).argmax(1)


@pytest.mark.parametrize(("norm", "eps"), [("inf", 0.04), (2, 0.2), (1, 0.5)])
@pytest.mark.parametrize("outputs", [1, 3])
def test_a_linear_network_gets_the_exact_answer_of_its_linear_model(norm, eps, outputs):
    from advrisk.models import LinearModel

    model, x, y = balanced(linear, outputs)
    with torch.no_grad():
        coef, bias = (model[2].weight @ model[1].weight).numpy(), model(0 * x[:1])[0].numpy()
    same = LinearModel(*(part.squeeze().astype(float) for part in (coef, bias)))
    given = {"eps": eps, "norm": norm, "bounds": (0, 1)}
    report, expected = ar.audit(model, x, y, **given), ar.audit(same, x.flatten(1), y, **given)
    assert 0 < report.lower == report.upper == expected.lower < 1


@pytest.mark.parametrize(("build", "outputs"), [(mlp, 1), (cnn, 3)])
def test_the_bounds_bracket_each_row(build, outputs):
    model, x, y = balanced(build, outputs)
    report = ar.audit(model, x, y, eps=0.02, norm="inf", bounds=(0, 1), batch_size=25)
    assert report.floor <= report.lower <= report.upper < 1
    assert (report.margins.lower <= report.margins.upper).all()
    assert report.problem.reaches(slice(None), report.margins.points).all()
    points = torch.tensor(report.margins.points, dtype=x.dtype).view_as(x)
    np.testing.assert_array_equal(margins(model, points, y) < 0, report.status == "broken")


def test_every_form_of_output_input_and_context_gives_one_robust_error():
    model, x, y = balanced(mlp)
    expected = ar.audit(model, x, y, **THREAT)
    reports = [
        ar.audit(nn.Sequential(model, Lambda(form)), x, y, **THREAT)
        for form in (lambda s: s[:, 0], lambda s: F.pad(s, (1, 0)), lambda s: s * 1e4)
    ]
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, y), 7)
    reports.append(ar.audit(model, loader, **THREAT))
    reports.append(ar.audit(model, x.numpy(), np.array(["no", "yes"])[y], **THREAT))
    with torch.inference_mode(), torch.autocast("cpu"):
        twin = mlp()
        twin.load_state_dict(model.state_dict())
        reports += [ar.audit(network, x.clone(), y, **THREAT) for network in (model, twin)]
    assert {(report.lower, report.upper) for report in reports} == {
        (expected.lower, expected.upper)
    }
    assert 0 < expected.lower < 1


def test_labels_are_the_networks_classes_even_if_some_are_absent():
    model, x, y = balanced(linear, 4)
    assert ar.audit(model, x[y > 1], y[y > 1], **THREAT).clean_error == 0


def test_the_three_terms_add_up():
    model, x, y = balanced(mlp)
    split = ar.audit(model, x, y, eps=0.4, norm="inf", bounds=(0, 1)).split("rho-margin")
    terms = split.calibration, split.positive_slack, split.negative_slack
    assert min(terms) >= 0
    assert sum(terms) == pytest.approx(split.total)


def test_a_threshold_moves_both_bounds():
    model, x, y = balanced(linear)
    moved = nn.Sequential(model, Lambda(lambda s: s - float(np.log(0.52 / 0.48))))
    report, expected = (
        ar.audit(model, x, y, threshold=0.52, **THREAT),
        ar.audit(moved, x, y, **THREAT),
    )
    assert (report.status == expected.status).all()
    assert report.exact


def test_an_unknown_layer_leaves_rows_unknown_and_is_named():
    model, x, y = balanced(linear)
    report = ar.audit(nn.Sequential(model, nn.Tanh()), x, y, **THREAT)
    assert report.lower == ar.audit(model, x, y, **THREAT).lower < report.upper == 1
    assert any("tanh" in note for note in report.notes)


def test_a_nan_gradient_leaves_the_row_unknown():
    model = Lambda(lambda x: 1 + (0 * x).sqrt().sum((1, 2, 3)))
    x, y = batch()
    assert (ar.audit(model, x, y, **THREAT).status[y == 1] == "unknown").all()


def test_a_random_model_is_detected_and_dropout_is_not_mistaken_for_one():
    model, x, y = balanced(mlp)
    noisy = nn.Sequential(Lambda(lambda x: x + 0.01 * torch.randn_like(x)), model)
    with pytest.raises(ar.InputError, match="random"):
        ar.audit(noisy, x, y, **THREAT)
    assert ar.audit(model.train(), x, y, **THREAT).clean_error == 0
    assert all(module.training for module in model.modules())


@pytest.mark.parametrize(
    ("model", "message"),
    [(nn.Sequential(linear(), nn.Sigmoid()), "ends in a sigmoid"), (nn.Linear(9, 1), "shape")],
)
def test_a_network_that_does_not_fit_is_refused(model, message):
    with pytest.raises(ar.InputError, match=message):
        ar.audit(model, *batch(), **THREAT)
