"""Small networks on rows of shape (1, 6, 6), in the styles that people write."""

import torch
from torch import nn
from torch.nn import functional as F


class Lambda(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def batch(n_classes=2, n_rows=32):
    x = (1.4 * torch.rand(n_rows, 1, 6, 6) - 0.2).clamp(0, 1)
    return x, torch.arange(n_rows) % n_classes


def margins(model, x, y):
    with torch.no_grad():
        logits = model(x).reshape(len(x), -1)
    if logits.shape[1] == 1:
        return logits[:, 0] * (2 * y - 1)
    own = F.one_hot(y, logits.shape[1]).bool()
    return logits[own] - logits.masked_fill(own, -torch.inf).amax(1)


def trained_norm(kind, width):
    norm = kind(width)
    with torch.no_grad():
        norm.weight.normal_(), norm.bias.normal_(), norm.running_mean.normal_(std=0.1)
        norm.running_var.uniform_(0.1, 1)
    return norm


def linear(outputs=1):
    return nn.Sequential(nn.Flatten(), nn.Linear(36, 8), nn.Linear(8, outputs))


def mlp(outputs=1):
    return nn.Sequential(
        *(nn.Flatten(), nn.Linear(36, 16), nn.ReLU(inplace=True)),
        *(nn.Linear(16, 16), trained_norm(nn.BatchNorm1d, 16), nn.LeakyReLU(0.1), nn.Dropout()),
        nn.Linear(16, outputs),
    )


def cnn(outputs=1):
    return nn.Sequential(
        *(nn.Conv2d(1, 4, 3, padding=1), trained_norm(nn.BatchNorm2d, 4), nn.ReLU()),
        *(nn.MaxPool2d(2), nn.Conv2d(4, 4, 2, padding=1, groups=2, padding_mode="reflect")),
        *(nn.MaxPool2d(2, stride=1), nn.ReLU(), nn.AvgPool2d(2, 1), nn.Flatten()),
        nn.Linear(16, outputs),
    )


def residual(outputs=1):
    def forward(x, first, second, head):
        x = first((x - 0.5) / 0.25).relu()
        out = second(x)
        out += x
        out = torch.cat([F.adaptive_avg_pool2d(F.relu(out), 1), 1 - x[:, :, :1, :1] * 2], 1)
        out = head(out.view(out.size(0), -1))
        return F.log_softmax(out, dim=1) if outputs > 1 else out.squeeze()

    layers = nn.Conv2d(1, 3, 3), nn.Conv2d(3, 3, 3, padding="same"), nn.Linear(6, outputs)
    return Lambda(forward, *layers)
