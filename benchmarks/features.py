"""Each feature through Python, warm, on a small and a large table.

python -m benchmarks.features
"""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

import advrisk as ar
from benchmarks.harness import best_time, print_header, print_row

THREAT = {"eps": 0.4, "norm": "inf"}


def timings(n_rows):
    """Seconds by feature, on 12 heavy-tailed columns with a label that is not linear in them."""
    random = np.random.default_rng(7)
    X = random.standard_t(5, (n_rows, 12))
    y = X[:, 0] * X[:, 1] + 2 * X[:, 2] + random.normal(size=n_rows) > 0
    best = ar.optimal_risk(X, y, **THREAT)
    linear, trees = LogisticRegression().fit(X, y), HistGradientBoostingClassifier().fit(X, y)
    features = {
        "optimal_risk": lambda: ar.optimal_risk(X, y, **THREAT),
        "the same, with eta": lambda: ar.optimal_risk(X, y, **THREAT).eta,
        "conflicts()": best.conflicts,
        "certificate.verify": lambda: best.certificate.verify(X, y),
        "classifier().predict, new rows": lambda: best.classifier().predict(X[:, ::-1]),
        "risk_curve, 20 radii to 0.6": lambda: ar.risk_curve(X, y, np.linspace(0, 0.6, 20), "inf"),
        "check_loss, a function": lambda: ar.check_loss(lambda t: np.clip(1 - t, 0, 1.5)),
        "audit, linear": lambda: ar.audit(linear, X, y, **THREAT),
        "audit, boosted trees": lambda: ar.audit(trees, X, y, **THREAT),
        "RobustLinearClassifier.fit": lambda: ar.RobustLinearClassifier(**THREAT).fit(X, y),
        "RobustTreeClassifier.fit": lambda: ar.RobustTreeClassifier(eps=0.4).fit(X, y),
        "RobustBoostingClassifier.fit": lambda: ar.RobustBoostingClassifier(eps=0.4).fit(X, y),
    }
    return {name: best_time(work, budget=1.5)[0] for name, work in features.items()}


def main():
    timings(500)  # compiles or loads the kernels
    small, large = timings(1000), timings(50_000)
    print_header("seconds", "1,000 x 12", "50,000 x 12")
    for name in small:
        print_row(name, small[name], large[name])


if __name__ == "__main__":
    main()
