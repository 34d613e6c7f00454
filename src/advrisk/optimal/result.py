"""The floor of one sample, and everything that follows from it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from advrisk.certificate import Certificate, LevelProof, certify
from advrisk.losses import as_loss
from advrisk.optimal import bounds, radii
from advrisk.optimal.attack import Attack, optimal_attack
from advrisk.optimal.classifiers import CoverClassifier, LossClassifier, OptimalClassifier
from advrisk.optimal.consistency import Consistency, consistency
from advrisk.optimal.duplicates import merge_duplicates
from advrisk.optimal.many_classes import ManyClasses
from advrisk.optimal.randomised import RandomisedFloor, randomised_floor
from advrisk.optimal.resources import Resources
from advrisk.optimal.solving import Solution, class_graph
from advrisk.problem import Problem
from advrisk.runtime.arrays import Array
from advrisk.runtime.display import Displayable
from advrisk.runtime.errors import InputError
from advrisk.threats import describe_threat, threat_to_json


@dataclass(frozen=True, eq=False, repr=False)
class OptimalRisk(Displayable):
    """The lowest robust error of any classifier on these rows. It is not the population's."""

    problem: Problem
    _solution: Solution
    _resources: Resources

    @property
    def risk(self) -> float:
        """The floor; with many classes, the proved `lower` bound on it."""
        return self.lower

    @property
    def lower(self) -> float:
        """No classifier has a lower robust error."""
        return self._solution.lower_units / int(self.problem.units.sum())

    @property
    def upper(self) -> float:
        """The robust error of `classifier()`."""
        return self.problem.share(self.cover)

    @property
    def exact(self) -> bool:
        """Whether the bounds meet, as they always do for two classes."""
        return self.lower == self.upper

    @property
    def errors(self) -> int | None:
        """`risk` as a number of rows, unless they are weighted."""
        return None if self.problem.is_weighted else self._solution.lower_units

    @property
    def constant_risk(self) -> float:
        """The error of always predicting the heaviest class. The floor is never above it."""
        return self.problem.constant_risk

    @property
    def cover(self) -> Array:
        """By row, whether `classifier()` gives it up."""
        return self._solution.cover

    @property
    def partner(self) -> Array:
        """By row, the position of a row that it conflicts with, or -1."""
        return self._solution.partner

    @cached_property
    def fate(self) -> Array:
        """By row, whether optima lose it "always", "sometimes" or "never".

        With many classes, "undecided" stands in for "sometimes" and may hide either other answer.
        """
        middle = "undecided" if isinstance(self._solution, ManyClasses) else "sometimes"
        return np.asarray(np.array(["always", middle, "never"])[self._solution.side + 1])

    @property
    def by_class(self) -> dict[Any, dict[str, float]]:
        """For each label: its rows, its weight, and the share of it that `classifier()` loses."""
        problem = self.problem
        counts = np.bincount(problem.y, minlength=len(problem.classes))
        errors = problem.class_units(self.cover) / np.maximum(problem.class_units(), 1)
        return {
            label: {"rows": int(count), "weight": float(weight), "error": float(error)}
            for label, count, weight, error in zip(
                problem.class_names, counts, problem.class_weights, errors, strict=True
            )
        }

    @cached_property
    def n_conflicts(self) -> int:
        """How many pairs of rows conflict."""
        solution, rows = self._solution, self.problem.class_rows
        if solution.merged.following is not None:
            every = self.problem.geometry.all_sides
            return sum(
                class_graph(self.problem, rows, sides, self._resources).count() for sides in every
            )
        if isinstance(solution, ManyClasses):
            return len(solution.graph.targets) // 2
        return solution.graph.count()

    @cached_property
    def first_conflict(self) -> float:
        """The least eps with a conflict; if the threat has no single eps, a multiple of it."""
        problem = radii.at_unit_eps(self.problem)
        return radii.first_conflict(problem, merge_duplicates(problem), self._resources)

    def conflicts(self) -> Any:
        """A table of the rows that conflict: a pandas frame if X was one, else a polars frame.

        Its columns are `row` and `partner` (under the user's index, which a pandas frame also
        carries), their labels, their `distance` as a share of what the attacker can bridge,
        and the row's fate as `lost`.
        """
        problem, rows = self.problem, np.flatnonzero(self.partner >= 0)
        partners, names = self.partner[rows], problem.features.row_labels
        table = {
            "row": names[rows],
            "label": problem.classes[problem.y[rows]],
            "partner": names[partners],
            "partner_label": problem.classes[problem.y[partners]],
            "distance": problem.geometry.gauges(problem.y, rows, partners),
            "lost": self.fate[rows],
        }
        return problem.features.table(table, rows)

    @property
    def certificate(self) -> Certificate:
        """The proof of the floor, and of `eta` too once that has been solved."""
        solution = self._solution
        return certify(self.problem, solution.packing, solution.cover, vars(solution).get("levels"))

    @property
    def eta(self) -> Array:
        """By row, the chance of the larger label under the optimal attack. Solved on first use."""
        return self._levels.eta

    def surrogate_risk(self, loss: Any) -> float:
        """The least adversarial risk under a loss, convex or not: `E[C*(eta)]` (Theorem 2)."""
        values, mass = self._profile
        return float(mass @ as_loss(loss).min_conditional_risk(values))

    def attack(self) -> Attack:
        """The attack that is optimal against every loss at once: P0* and P1*."""
        return optimal_attack(self.problem, self._levels)

    def classifier(self, loss: Any = None) -> OptimalClassifier:
        """A classifier that attains `upper` or, given a loss, `surrogate_risk(loss)`."""
        if loss is None:
            return CoverClassifier(self.problem, self._resources, self.cover, self.partner)
        return LossClassifier(self.problem, self._resources, self._levels, as_loss(loss))

    def consistency(self, loss: Any) -> Consistency:
        """Whether minimising this loss on these rows must minimise the robust error."""
        return consistency(self.problem, self._resources, self._levels, as_loss(loss))

    def excess_bounds(self, loss: Any, surrogate_excess: float) -> bounds.ExcessBounds:
        """Bounds on a model's error above the floor, from its surrogate risk above the least.

        The surrogate risk must be exact or certified; an attack only underestimates it.
        """
        return bounds.excess_bounds(*self._profile, as_loss(loss), surrogate_excess)

    def excess_bound(self, loss: Any, surrogate_excess: float) -> float:
        """The best of `excess_bounds`."""
        return min(self.excess_bounds(loss, surrogate_excess))

    def population_lower_bound(self, confidence: float = 0.95) -> float:
        """A lower confidence limit for the floor of the population. There is no upper one.

        The rows must be independent draws, neither rebalanced, deduplicated nor augmented, and
        the threat and any scaling must have been fixed before seeing them.
        """
        return bounds.population_lower_bound(self.problem, self._solution.lower_units, confidence)

    @property
    def pairwise_bound(self) -> float:
        """The linear program with a constraint for each conflict. It never exceeds 1/2."""
        if isinstance(self._solution, ManyClasses):
            return float(self._solution.pairwise_units / int(self.problem.units.sum()))
        return self.lower

    @cached_property
    def randomised(self) -> RandomisedFloor:
        """Bounds on the floor of randomised classifiers (Dai et al. 2023), which can be lower."""
        if isinstance(self._solution, ManyClasses):
            return randomised_floor(self._solution, self._resources.seconds)
        return RandomisedFloor(self.lower, self.lower)

    @cached_property
    def pair_floors(self) -> Array:
        """A matrix, in the order of the sorted labels, of the floor on each two classes alone."""
        if isinstance(self._solution, ManyClasses):
            return self._solution.pair_floors()
        return np.asarray(self.lower * (1 - np.eye(len(self.problem.classes))))

    def to_dict(self) -> dict[str, Any]:
        """The main figures as JSON-ready values."""
        names = ("risk", "lower", "upper", "exact", "errors", "constant_risk")
        summary = {name: getattr(self, name) for name in names} | {
            "n_rows": self.problem.n_rows,
            "n_conflicting_rows": int((self.partner >= 0).sum()),
            "by_class": {str(label): figures for label, figures in self.by_class.items()},
            "threat": threat_to_json(self.problem.threat),
            "notes": list(self.problem.notes),
        }
        if self.upper == 0:
            summary["first_conflict"] = (
                self.first_conflict if self.first_conflict < math.inf else None
            )
        if isinstance(self._solution, ManyClasses):
            summary |= {
                "pairwise_bound": self.pairwise_bound,
                "pair_floors": self.pair_floors.tolist(),
            }
        return summary

    def __repr__(self) -> str:
        problem, by_class = self.problem, self.by_class
        floor = f"{self.lower:.2%}" + ("" if self.exact else f" to {self.upper:.2%}")
        count = f"{self.errors:,} errors in " if self.errors is not None and self.exact else ""
        rows = f"{problem.n_rows:,}{' weighted' * problem.is_weighted} rows"
        collapsed = " (no classifier does better)" * (0 < self.lower == self.constant_risk)
        fates, counts = np.unique(self._solution.side[self.partner >= 0], return_counts=True)
        words = (
            "lost in every optimum",
            "in some" if len(by_class) < 3 else "undecided",
            "in none",
        )
        split = ", ".join(f"{n:,} {words[fate + 1]}" for fate, n in zip(fates, counts, strict=True))
        errors = [f"{label}: {figures['error']:.2%}" for label, figures in by_class.items()]
        lines = {
            "Floor": f"{floor} ({count}{rows}; {'exact' if self.exact else 'proved bounds'})",
            "Constant classifier": f"{self.constant_risk:.2%}{collapsed}",
            "Threat": describe_threat(problem.threat),
            "Rows in conflict": f"{counts.sum():,}" + (f" ({split})" if split else ""),
            "Error by class": ", ".join(errors[:12]) + ", ..." * (len(errors) > 12),
        }
        return "\n".join(f"{name + ':':<21}{text}" for name, text in lines.items())

    @property
    def _levels(self) -> LevelProof:
        if isinstance(self._solution, ManyClasses):
            raise InputError(
                f"eta, attacks and surrogate losses need two classes; y has "
                f"{len(self.problem.classes)}. Choose two of them."
            )
        return self._solution.levels

    @cached_property
    def _profile(self) -> tuple[Array, Array]:
        """The distinct values of eta that have weight, and that weight."""
        values, level = np.unique(self.eta, return_inverse=True)
        mass = np.bincount(level, self.problem.weights)
        return values[mass > 0], mass[mass > 0]
