"""`AdversarialLoss`: the risk that it computes, its warm-up, its warnings, and its hosts."""

import copy
import io
import warnings

import pytest
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn import functional as F

from advrisk import check_loss, losses
from advrisk.torch import AdversarialLoss, TrainingWarning, attack, certified_margin
from tests.torch.networks import batch, cnn, linear, margins, mlp

THREAT = {"eps": 0.1, "norm": "inf", "bounds": (0, 1)}


def digits(*classes):
    X, y = load_digits(return_X_y=True)
    X, y = torch.tensor(X / 16, dtype=torch.float32), torch.tensor(y)
    chosen = torch.isin(y, torch.tensor(classes))
    return X[chosen], y[chosen].unique(return_inverse=True)[1]


def fit(model, criterion, X, y, steps, rate=1e-2):
    optimiser = torch.optim.Adam(model.parameters(), rate)
    for rows in torch.randint(len(X), (steps, 64)):
        optimiser.zero_grad()
        criterion(X[rows], y[rows]).backward()
        optimiser.step()


@pytest.mark.parametrize("loss", [*losses.NAMED_LOSSES, lambda t: (1 - t).clip(0, 1.5)])
def test_it_is_the_supremum_based_risk_of_a_linear_model(loss):
    model, (x, y) = linear(), batch()
    worst = model(x)[:, 0] * (2 * y - 1) - 0.01 * (model[2].weight @ model[1].weight).abs().sum()
    expected = losses.as_loss(loss)(worst).mean()
    found = AdversarialLoss(model, eps=0.01, norm="inf", loss=loss, steps=1, warmup=0)(x, y)
    torch.testing.assert_close(found, expected)
    gradients = [torch.autograd.grad(risk, model[1].weight) for risk in (found, expected)]
    torch.testing.assert_close(*gradients)


def test_evaluation_gives_the_final_risk_and_does_not_advance_the_warm_up():
    model, (x, y) = mlp(3).eval(), batch(3)
    criterion = AdversarialLoss(model, reduction="none", **THREAT)
    expected = criterion.loss(margins(model, attack(model, x, y, steps=10, **THREAT), y))
    with torch.inference_mode():
        torch.testing.assert_close(criterion(x.clone(), y.clone()), expected)
    torch.testing.assert_close(criterion.eval()(x, y), expected)
    assert criterion.calls == 0
    # The first training call is plain cross-entropy.
    clean = F.cross_entropy(model(x), y, reduction="none")
    torch.testing.assert_close(criterion.train()(x, y), clean)


@pytest.mark.parametrize("warmup", [1, 2, 7])
def test_the_warm_up_ends_on_a_consistent_loss_at_full_eps(warmup):
    model, (x, y) = mlp().eval(), batch()
    criterion = AdversarialLoss(model, warmup=warmup, **THREAT)
    values = [criterion(x, y) for _ in range(warmup + 1)]
    assert not criterion.warming_up
    assert criterion.eps_share == 1
    assert values[-2] != values[-1] == criterion.eval()(x, y)
    assert check_loss(criterion.loss).verdict == "consistent"


def test_the_state_holds_the_warm_up_and_not_the_model():
    model, (x, y) = mlp().eval(), batch()
    first, second = (AdversarialLoss(model, warmup=20, **THREAT) for _ in range(2))
    for _ in range(5):
        first(x, y)
    torch.save(first.state_dict(), stored := io.BytesIO())
    second.load_state_dict(torch.load(io.BytesIO(stored.getvalue()), weights_only=True))
    assert [first(x, y) for _ in range(6)] == [second(x, y) for _ in range(6)]
    assert len(first.state_dict()) == 1
    assert not list(first.parameters())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("classes", "loss"), [((3, 8), {}), ((0, 3, 4, 7), {"loss": "rho-margin"})]
)
def test_it_trains_a_fresh_network(classes, loss):
    X, y = digits(*classes)
    model = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, len(classes)))
    fit(model, AdversarialLoss(model, steps=2, warmup=120, **THREAT, **loss), X, y, 150)
    assert (margins(model, attack(model, X, y, **THREAT), y) > 0).float().mean() > 0.8


def test_training_on_certified_bounds_gives_a_certified_network():
    X, y = digits(3, 8)
    hidden = nn.Linear(64, 24), nn.BatchNorm1d(24), nn.ReLU(), nn.Linear(24, 8), nn.ReLU()
    model = nn.Sequential(*hidden, nn.Linear(8, 1))
    fit(model, AdversarialLoss(model, certified=True, warmup=100, **THREAT), X, y, 120)
    assert (certified_margin(model, X, y, **THREAT) > 0).float().mean() > 0.75


def test_batch_norm_sees_one_batch_a_call():
    model, (x, y) = cnn(), batch()
    AdversarialLoss(model, **THREAT)(x, y)
    assert model[1].num_batches_tracked == 1
    assert all(module.training for module in model.modules())


@pytest.mark.parametrize("certified", [False, True])
@pytest.mark.parametrize("warmup", [0, 100])
def test_every_gradient_is_present_under_autocast(certified, warmup):
    model, (x, y) = cnn(2), batch()
    criterion = AdversarialLoss(model, certified=certified, warmup=warmup, steps=2, **THREAT)
    with torch.autocast("cpu", torch.bfloat16):
        risk = criterion(x, y)
    risk.backward()
    assert risk.dtype == torch.float32
    assert all(weight.grad.isfinite().all() for weight in model.parameters())
    assert model[0].weight.grad.any()


def test_dead_gradients_are_reported_once():
    model, (x, y) = linear(), batch()
    criterion = AdversarialLoss(model, eps=2, norm="inf", loss="rho-margin", warmup=0)
    with pytest.warns(TrainingWarning, match="dead") as caught:
        fit(model, criterion, x, y, 3)
    assert criterion.health.dead
    assert len(caught) == 1


def test_collapse_is_reported_and_a_perfect_fit_is_not():
    model, x = nn.Linear(1, 1), torch.tensor([[-1.0], [1], [1]])
    y = torch.tensor([0, 1, 1])
    criterion = AdversarialLoss(model, eps=0.1, norm=2, loss="rho-margin", steps=1, warmup=30)
    with warnings.catch_warnings(action="error"):
        fit(model, criterion, x, y, 60, rate=0.3)
    criterion = AdversarialLoss(model, eps=3, norm=2, loss="logistic", steps=1, warmup=0)
    nn.init.zeros_(model.weight).requires_grad_(False)
    nn.init.ones_(model.bias)
    with pytest.warns(TrainingWarning, match="collapsed"):
        fit(model, criterion, x, y, 60)
    assert criterion.health.collapsed


def test_a_copy_of_the_owner_trains_its_own_model():
    owner = nn.ModuleDict({"model": linear()})
    owner["criterion"] = AdversarialLoss(owner["model"], **THREAT)
    twin = copy.deepcopy(owner)
    twin["criterion"](*batch()).backward()
    assert twin["model"][1].weight.grad is not None
    assert owner["model"][1].weight.grad is None


@pytest.mark.filterwarnings("ignore")
def test_lightning_trains_validates_and_resumes(tmp_path):
    lightning = pytest.importorskip("lightning")

    class Classifier(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = mlp(2)
            self.criterion = AdversarialLoss(self, steps=2, **THREAT)

        def forward(self, x):
            return self.net(x)

        def training_step(self, rows):
            return self.criterion(*rows)

        def validation_step(self, rows):
            self.log("risk", self.criterion(*rows))

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    loader = torch.utils.data.DataLoader(list(zip(*batch(), strict=True)), 8)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": False}
    trainer = lightning.Trainer(accelerator="cpu", precision="bf16-mixed", max_epochs=2, **quiet)
    trainer.fit(Classifier(), loader, loader)
    trainer.save_checkpoint(tmp_path / "last.ckpt")
    resumed = Classifier.load_from_checkpoint(tmp_path / "last.ckpt")
    assert resumed.criterion.calls == 8
    assert 0 < trainer.validate(resumed, loader, verbose=False)[0]["risk"] < 1
