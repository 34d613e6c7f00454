"""PyTorch: consistent adversarial training, attacks on the margin, and certified bounds."""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "advrisk.torch needs PyTorch. Install it with: pip install 'advrisk[torch]'", name="torch"
    ) from error

from advrisk.torch.attacks import attack
from advrisk.torch.criterion import AdversarialLoss
from advrisk.torch.health import TrainingWarning
from advrisk.torch.model import NetworkModel, collect
from advrisk.torch.relaxation import certified_margin

__all__ = [
    "AdversarialLoss",
    "NetworkModel",
    "TrainingWarning",
    "attack",
    "certified_margin",
    "collect",
]
