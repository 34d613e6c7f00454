"""What an attacker may do to a row: as users state it, and resolved to numbers."""

from advrisk.threats.parsing import parse_budget, parse_norm
from advrisk.threats.reach import Reach
from advrisk.threats.shapes import (
    OTHER_COLUMNS,
    Ball,
    Box,
    Threat,
    as_threat,
    describe_threat,
    threat_from_json,
    threat_to_json,
)

__all__ = [
    "OTHER_COLUMNS",
    "Ball",
    "Box",
    "Reach",
    "Threat",
    "as_threat",
    "describe_threat",
    "parse_budget",
    "parse_norm",
    "threat_from_json",
    "threat_to_json",
]
