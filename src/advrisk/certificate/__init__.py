"""Proofs of the floor, and a checker that shares no code with the search or the solvers."""

from advrisk.certificate.certificate import Certificate, certify
from advrisk.certificate.proofs import LevelProof, Packing

__all__ = ["Certificate", "LevelProof", "Packing", "certify"]
