"""A trained model's robust error, beside the floor that no model can beat."""

from advrisk.auditing.result import Audit
from advrisk.auditing.run import audit
from advrisk.auditing.split import Split

__all__ = ["Audit", "Split", "audit"]
