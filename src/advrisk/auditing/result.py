"""What an audit found."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from advrisk.auditing.split import Split, error_split, surrogate_split
from advrisk.auditing.subject import Subject
from advrisk.losses import as_loss
from advrisk.models import MarginBounds
from advrisk.models.margins import margins_of, pull_inside
from advrisk.optimal import OptimalRisk
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array
from advrisk.runtime.display import Displayable
from advrisk.runtime.errors import InputError
from advrisk.threats import describe_threat, threat_to_json

_STATUSES = ("robust", "broken", "unknown")
_CLASSES_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Displayable):
    """A model's robust error on a sample, as bounds, beside the sample's floor.

    Attributes:
        model: The kind of model, in words.
        best: The floor on the same rows.
        status: For each row "robust" (proved), "broken" (the model itself is wrong at the row's
            point in `adversarial`) or "unknown".
        predictions: The model's class codes on the rows as they stand.
        margins: Bounds on each row's worst margin, as tight as its status needed.
        supplied_error: The error on the adversarial examples that were passed in, if any.
    """

    model: str
    best: OptimalRisk
    status: Array
    predictions: Array
    margins: MarginBounds
    supplied_error: float | None
    subject: Subject

    @property
    def problem(self) -> Problem:
        return self.best.problem

    @property
    def method(self) -> str:
        return self.subject.method

    @cached_property
    def scores(self) -> Array:
        """The scores of the rows as they stand, of shape (rows,) or (rows, classes)."""
        return self.subject.scores(self.problem.X.astype(float), np.arange(self.problem.n_rows))

    @property
    def clean_error(self) -> float:
        return self.problem.share(self._misclassified)

    @cached_property
    def lower(self) -> float:
        """The weight of the broken rows."""
        return self.problem.share(self.status == "broken")

    @cached_property
    def upper(self) -> float:
        """The weight of the broken and the unknown rows."""
        return self.problem.share(self.status != "robust")

    @property
    def exact(self) -> bool:
        return self.lower == self.upper

    @property
    def floor(self) -> float:
        """No classifier has a lower robust error on these rows."""
        return self.best.lower

    @property
    def excess(self) -> tuple[float, float]:
        """(low, high) around the robust error less the least possible."""
        return max(0.0, self.lower - self.best.upper), max(0.0, self.upper - self.best.lower)

    @property
    def constant_risk(self) -> float:
        """The error of always predicting the heaviest class."""
        return self.problem.constant_risk

    @property
    def constant(self) -> bool:
        """Whether the model gives one class to every row, although the rows have several."""
        return bool(np.ptp(self.predictions) == 0 and np.ptp(self.problem.y) > 0)

    @property
    def supplied_too_weak(self) -> bool:
        """Whether the supplied examples show less error than every model has."""
        return self.supplied_error is not None and self.supplied_error < self.floor

    @property
    def avoidable(self) -> Array:
        """The broken rows that every classifier at the floor keeps."""
        return np.asarray((self.status == "broken") & (self.best.fate == "never"))

    @property
    def adversarial(self) -> Any:
        """Shaped like X: each broken row's evading input, and the other rows as they stand."""
        points = np.where((self.status == "broken")[:, None], self.margins.points, self.problem.X)
        return self.problem.features.like_source(points, np.arange(len(points)))

    @cached_property
    def by_class(self) -> dict[Any, dict[str, float]]:
        """For each class with weight: its share, and its errors as shares of the class.

        `floor` is what one classifier at the floor loses there; others may share it out otherwise.
        """
        problem, totals = self.problem, self.problem.class_weights
        lost = {
            "clean_error": self._misclassified,
            "lower": self.status == "broken",
            "upper": self.status != "robust",
            "floor": self.best.cover,
        }
        sums = {
            k: np.bincount(problem.y, problem.weights * m, len(totals)) for k, m in lost.items()
        }
        return {
            label: {"weight": float(total)} | {k: float(s[code] / total) for k, s in sums.items()}
            for code, (label, total) in enumerate(zip(problem.class_names, totals, strict=True))
            if total > 0
        }

    @property
    def notes(self) -> tuple[str, ...]:
        """What the figures alone do not say."""
        notes, unknown = list(self.subject.notes), self.counts["unknown"]
        if self.constant:
            label = self.problem.class_names[self.predictions[0]]
            notes.append(f"The model is constant on these rows: it always predicts {label!r}.")
        if unknown:
            notes.append(f"{unknown:,} rows are unknown. {self.subject.why_unknown}")
        if self.supplied_too_weak:
            notes.append(
                f"The supplied attack is too weak: it shows an error of {self.supplied_error:.2%}, "
                f"below the {self.floor:.2%} that every model has on these rows."
            )
        elif self.supplied_error is not None and self.supplied_error < self.lower:
            notes.append("The supplied attack misses rows that the audit breaks.")
        return tuple(notes)

    @property
    def counts(self) -> dict[str, int]:
        """How many rows have each status."""
        return {status: int((self.status == status).sum()) for status in _STATUSES}

    def rows(self) -> Any:
        """A table with a line for each row: in pandas under X's index for pandas, else polars."""
        problem = self.problem
        columns = {
            "label": problem.classes[problem.y],
            "prediction": problem.classes[self.predictions],
            "status": self.status,
            "avoidable": self.avoidable,
            "fate": self.best.fate,
            "margin": margins_of(self.scores, problem.y),
            "worst_margin_lower": self.margins.lower,
            "worst_margin_upper": self.margins.upper,
            "weight": problem.weights,
        }
        if problem.features.index is None:
            columns = {"row": np.arange(problem.n_rows), **columns}
        return problem.features.table(columns, np.arange(problem.n_rows))

    def examples(self) -> Any:
        """A table of the broken rows' evading inputs, under X's index or with a `row` column."""
        features, rows = self.problem.features, np.flatnonzero(self.status == "broken")
        points = self.margins.points[rows]
        if features.index is not None:
            return features.like_source(points, rows)
        import polars as pl

        if features.columns is None:
            table = pl.DataFrame(dict(zip(features.names, points.T, strict=True)))
        else:
            table = features.like_source(points, rows).rename({"row": "row_"}, strict=False)
        return table.insert_column(0, pl.Series("row", rows))

    def split(self, loss: Any = None) -> Split:
        """The excess as three terms, under the 0-1 loss or a surrogate. Two classes only.

        A surrogate needs each row's worst margin, which is searched for on first use.
        """
        attack, points = self._attack
        if loss is None:
            return error_split(self, attack, self.subject.is_wrong(points, attack.source))
        return surrogate_split(self, attack, self._attack_scores, self.worst_margins, as_loss(loss))

    def surrogate_risk(self, loss: Any) -> tuple[float, float]:
        """(low, high) around the mean of each row's worst loss, `E[sup phi(y f(x'))]`."""
        return self.split(loss).risk

    def near_zero(self, width: float) -> float:
        """The share of the optimal attack on which the score lies within `width` of 0.

        Under a consistent loss this vanishes as the surrogate risk nears its optimum.
        """
        return float(self._attack[0].weights @ (np.abs(self._attack_scores) <= width))

    @cached_property
    def worst_margins(self) -> MarginBounds:
        """Bounds on each row's worst margin, as tight as the method and the time limit allow."""
        return self.subject.margin_bounds(True)

    def to_dict(self) -> dict[str, Any]:
        """The findings as plain JSON values."""
        names = "model method clean_error lower upper exact floor constant_risk constant counts"
        supplied = () if self.supplied_error is None else ("supplied_error", "supplied_too_weak")
        return {name: getattr(self, name) for name in (*names.split(), *supplied)} | {
            "excess": list(self.excess),
            "n_rows": self.problem.n_rows,
            "n_avoidable": int(self.avoidable.sum()),
            "threat": threat_to_json(self.problem.threat),
            "by_class": {str(label): errors for label, errors in self.by_class.items()},
            "split": self.split().to_dict() if len(self.problem.classes) == 2 else None,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        problem, counts = self.problem, self.counts
        figures = {
            "clean error": f"{self.clean_error:.2%}",
            "robust error": _between(self.lower, self.upper) + " (exact)" * self.exact,
            "floor on these rows": _between(self.best.lower, self.best.upper),
            "excess": _between(*self.excess),
            "constant classifier": f"{self.constant_risk:.2%}",
            "rows": ", ".join(f"{counts[status]:,} {status}" for status in _STATUSES),
            "avoidable": f"{self.avoidable.sum():,} broken rows that no optimal classifier loses",
        }
        if self.supplied_error is not None:
            figures["supplied attack"] = f"{self.supplied_error:.2%}"
        lines = [
            f"Audit of {self.model} by {self.method}, on {problem.n_rows:,} rows under "
            f"{describe_threat(problem.threat)}",
            *(f"  {name:21}{text}" for name, text in figures.items()),
        ]
        for label, errors in list(self.by_class.items())[:_CLASSES_SHOWN]:
            lines.append(
                f"  {f'class {label}':20} clean {errors['clean_error']:.2%}, "
                f"robust {_between(errors['lower'], errors['upper'])}"
            )
        if len(self.by_class) > _CLASSES_SHOWN:
            lines.append(f"  and {len(self.by_class) - _CLASSES_SHOWN:,} more classes")
        return "\n".join([*lines, *self.notes])

    @property
    def _misclassified(self) -> Array:
        return np.asarray((self.predictions >= 0) & (self.predictions != self.problem.y))

    @cached_property
    def _attack(self) -> tuple[Any, Array]:
        if len(self.problem.classes) != 2:
            raise InputError(
                f"The split of the excess needs two classes; these are {len(self.problem.classes)}."
            )
        attack = self.best.attack()
        return attack, pull_inside(self.problem, attack.source, attack.values.astype(float))

    @cached_property
    def _attack_scores(self) -> Array:
        return self.subject.scores(self._attack[1], self._attack[0].source)


def _between(low: float, high: float) -> str:
    return f"{low:.2%}" if low == high else f"{low:.2%} to {high:.2%}"
