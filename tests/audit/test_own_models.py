"""advrisk's estimators, and PyTorch networks."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import advrisk as ar
from advrisk.models import LinearModel
from tests.audit.samples import blobs
from tests.cli.running import run


@pytest.mark.parametrize("kind", ["Linear", "Tree", "Boosting"])
def test_an_estimator_and_its_file_agree_with_its_own_robust_score(kind, tmp_path):
    X, y = blobs(200)
    frame = pd.DataFrame({"a": X[:, 0], "kind": np.where(X[:, 2] > 0.5, "p", "q"), "b": X[:, 1]})
    labels = np.where(y, "yes", "no")
    options = {"norm": "inf"} if kind == "Linear" else {}
    model = getattr(ar, f"Robust{kind}Classifier")(eps=0.15, **options).fit(frame, labels)
    report = ar.audit(model, frame[["b", "a", "kind"]], labels, eps=0.15, norm="inf")
    assert report.exact
    assert report.lower == pytest.approx(1 - model.robust_score(frame, labels))
    assert report.split("logistic").exact
    model.save(tmp_path / "model.npz")
    frame.assign(y=labels).to_csv(tmp_path / "data.csv", index=False)
    found = run("audit", tmp_path / "model.npz", tmp_path / "data.csv", "--label", "y", "--json")
    assert found.json["upper"] == report.upper


def test_an_estimator_behind_a_scaler_with_a_threshold():
    X, y = blobs()
    model = make_pipeline(StandardScaler(), ar.RobustLinearClassifier(eps=0.1, norm=2)).fit(X, y)
    report = ar.audit(model, X, y, eps=0.2, norm=2, threshold=0.5)
    reach = 0.2 * np.linalg.norm(model[1].model_.coef / model[0].scale_)
    worst = (2 * y - 1) * (model.decision_function(X) - 0.5) - reach
    np.testing.assert_array_equal(report.status == "broken", worst < 0)


@pytest.mark.parametrize(("classes", "threshold"), [(2, None), (2, 0.8), (3, None)])
def test_a_linear_network_agrees_with_the_closed_form(classes, threshold):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    X, y = blobs(classes=classes)
    X, network = torch.tensor(X, dtype=torch.float32), torch.nn.Linear(3, classes)
    coef, bias = (part.detach().numpy().astype(float) for part in network.parameters())
    if classes == 2:
        coef, bias = coef[1] - coef[0], bias[1] - bias[0] - (np.log(4) if threshold else 0)
    given = {"eps": 0.3, "norm": 2}
    expected = ar.audit(LinearModel(coef, bias), X, y, **given)
    pairs = torch.utils.data.TensorDataset(X, torch.tensor(y))
    report = ar.audit(network, torch.utils.data.DataLoader(pairs, 50), **given, threshold=threshold)
    np.testing.assert_array_equal(report.status, expected.status)
    assert report.floor == expected.floor


def test_a_network_has_bounds_and_terms_that_are_not_negative():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    X, y = blobs(columns=4)
    X = torch.tensor(X.clip(0, 1).reshape(-1, 2, 2), dtype=torch.float32)
    layers = torch.nn.Flatten(), torch.nn.Linear(4, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1)
    network = torch.nn.Sequential(*layers)
    with torch.no_grad():
        network[3].bias -= network(X).median()
    with torch.inference_mode():
        report = ar.audit(network, X, y, eps=0.2, norm="inf", bounds=(0, 1))
    assert 0 < report.floor <= report.lower <= report.upper < 1
    assert report.adversarial.shape == X.shape
    assert 0 <= report.adversarial.min() < report.adversarial.max() <= 1
    split = report.split("shifted-sigmoid")
    assert min(split.calibration, split.positive_slack, split.negative_slack) >= 0
    assert split.excess_bound >= report.excess[0]
