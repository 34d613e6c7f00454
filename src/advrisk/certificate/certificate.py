"""A claim about the floor, tied to its data, with the proofs of it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from advrisk.certificate.proofs import (
    LevelProof,
    Packing,
    check_cover,
    check_levels,
    check_packing,
)
from advrisk.problem import Features, Problem, make_problem, read_features, read_labels
from advrisk.runtime.arrays import Array, row_chunks
from advrisk.runtime.errors import InputError, VerificationError
from advrisk.runtime.storage import DamagedFileError, PathLike, load_archive, save_archive
from advrisk.threats import Threat, describe_threat, threat_from_json, threat_to_json

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """Proof that the floor of some rows lies between `lower` and `upper`.

    It holds a digest of X and y, not their values.

    Attributes:
        packing: Proves `lower`: a flow between conflicting rows.
        cover: Proves `upper`: the rows outside it have no conflicts among themselves.
        levels: Proves `eta`, and with it the optimum of every surrogate loss, if present.
        units: Integers in the proportions of the rows' weights.
        source: Whatever was passed to `save`, such as how a file was read.
    """

    lower: float
    upper: float
    threat: Threat
    classes: list[Any]
    class_weight: Any
    columns: list[str] | None
    digest: str
    units: Array
    packing: Packing
    cover: Array
    levels: LevelProof | None = None
    source: Mapping[str, Any] = field(default_factory=dict)

    @property
    def exact(self) -> bool:
        return self.lower == self.upper

    def verify(self, X: Any, y: Any, sample_weight: Any = None, class_weight: Any = None) -> bool:
        """Check every claim against the data. Returns True, or raises `VerificationError`.

        The claim is for the stored weights. Any weights passed here must be the same.
        """
        problem = self._problem(X, y, sample_weight, class_weight)
        units = self.units
        if not (
            units.dtype == np.int64
            and units.shape == (problem.n_rows,)
            and units.min() >= 0
            and 0 < units.sum(dtype=float) < 2.0**62
        ):
            raise VerificationError("The certificate is not valid: its weights are malformed.")
        weights_given = sample_weight is not None or class_weight is not None
        if weights_given and not np.array_equal(problem.units, units):
            raise VerificationError("The certificate was made for other weights.")
        proved = (
            check_packing(problem, self.packing, units),
            check_cover(problem, self.cover, units),
        )
        lower, upper = (amount / int(units.sum()) for amount in proved)
        if (lower, upper) != (self.lower, self.upper):
            raise VerificationError(
                f"The certificate is not valid: it claims a floor from {self.lower!r} to "
                f"{self.upper!r}, but proves {lower!r} to {upper!r}."
            )
        if self.levels is not None:
            check_levels(problem, self.levels, units)
        return True

    def _problem(self, X: Any, y: Any, sample_weight: Any, class_weight: Any) -> Problem:
        features = read_features(X)
        try:
            if len(features.values) != len(self.units):
                raise InputError(
                    f"It has {len(self.units):,} rows, and X {len(features.values):,}."
                )
            if self.columns is not None and features.columns not in (None, tuple(self.columns)):
                features = read_features(X, self.columns)
            classes, codes = read_labels(y, len(self.units), features.index)
            if digest(features, codes) != self.digest:
                raise InputError("Some value or label, or the order of the rows, differs.")
        except InputError as error:
            raise VerificationError(f"The certificate was made for other data. {error}") from error
        if class_weight is None and self.class_weight is not None:
            stored = self.class_weight
            class_weight = stored if isinstance(stored, str) else dict(stored)
        return make_problem(
            features,
            y,
            threat=self.threat,
            sample_weight=sample_weight,
            class_weight=class_weight,
            classes=classes if len(classes) == len(self.classes) else np.array(self.classes),
        )

    def save(self, path: PathLike, source: Mapping[str, Any] | None = None) -> None:
        """Write a versioned NPZ file, without pickle. `source` is any JSON-ready dict."""
        header = {name: getattr(self, name) for name in _HEADER_FIELDS}
        header["threat"], header["scale"] = threat_to_json(self.threat), self.packing.scale
        header["source"] = dict(self.source if source is None else source)
        arrays = {"units": self.units, "cover": self.cover}
        arrays |= {"sets": self.packing.rows, "amounts": self.packing.amounts}
        arrays |= self.levels._asdict() if self.levels else {}
        save_archive(path, "certificate", FORMAT_VERSION, header, arrays)

    @classmethod
    def load(cls, path: PathLike) -> "Certificate":
        """Read what `save` wrote. Nothing in it is to be trusted until `verify` passes."""
        header, arrays = load_archive(path, "certificate", FORMAT_VERSION)
        try:
            levels = [arrays[name] for name in LevelProof._fields] if "eta" in arrays else None
            return cls(
                **{name: _HEADER_FIELDS[name](header[name]) for name in _HEADER_FIELDS},
                threat=threat_from_json(header["threat"]),
                units=arrays["units"].reshape(-1),
                packing=Packing(arrays["sets"], arrays["amounts"], int(header["scale"])),
                cover=arrays["cover"],
                levels=LevelProof(*levels) if levels else None,
                source=dict(header["source"]),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise DamagedFileError(f"{path} is a damaged certificate ({error!r}).") from error

    def to_dict(self) -> dict[str, Any]:
        """The claim, as JSON-ready values."""
        return {
            "risk": self.lower,
            "lower": self.lower,
            "upper": self.upper,
            "exact": self.exact,
            "n_rows": len(self.units),
            "threat": threat_to_json(self.threat),
            "weighted": bool((self.units != 1).any()),
            "covers_eta": self.levels is not None,
        }

    def __repr__(self) -> str:
        floor = f"{self.lower:.2%}" + ("" if self.exact else f" to {self.upper:.2%}")
        rows = f"{len(self.units):,}{' weighted' if (self.units != 1).any() else ''} rows"
        extra = ", with eta" if self.levels else ""
        return f"Certificate: floor {floor} on {rows}{extra} ({describe_threat(self.threat)})"


_HEADER_FIELDS: dict[str, Any] = {
    "lower": float,
    "upper": float,
    "classes": list,
    "class_weight": lambda stored: list(dict(stored).items()) if type(stored) is list else stored,
    "columns": lambda stored: None if stored is None else list(map(str, stored)),
    "digest": str,
}


def certify(
    problem: Problem, packing: Packing, cover: Array, levels: LevelProof | None = None
) -> Certificate:
    """Bundle the proofs with what they are about."""
    features, weights = problem.features, problem.class_weight
    if isinstance(weights, Mapping):
        weights = [(str(label), str(weight)) for label, weight in weights.items()]
    return Certificate(
        lower=packing.proved_units(problem.units) / int(problem.units.sum()),
        upper=problem.share(cover),
        threat=problem.threat,
        classes=problem.class_names,
        class_weight=weights,
        columns=None if features.columns is None else list(features.columns),
        digest=digest(features, problem.y),
        units=problem.units.copy(),
        packing=Packing(packing.rows.copy(), packing.amounts.copy(), packing.scale),
        cover=cover.copy(),
        levels=levels,
    )


def digest(features: Features, codes: Array) -> str:
    """SHA-256 of the values and of the labels' order, whatever container or dtype held them."""
    hashed = hashlib.sha256(str(features.values.shape).encode())
    for rows in row_chunks(len(codes), features.values.shape[1]):
        hashed.update(np.add(features.values[rows], 0.0, dtype="<f8", order="C").data)  # -0 is 0
    for column in features.text.values():
        hashed.update(
            np.unique(column.levels, return_inverse=True)[1][column.codes].astype("<i8").data
        )
    hashed.update(np.unique(codes, return_inverse=True)[1].astype("<i8").data)
    return hashed.hexdigest()
