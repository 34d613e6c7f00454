"""The floor on large inputs.

python -m benchmarks.scale [peer rows columns classes search]
"""

import sys
from functools import partial

import numpy as np
from scipy.stats import norm

import advrisk as ar
from benchmarks.floor import compare, gaussians, images
from benchmarks.harness import best_time, measure, print_header, print_row


def peer():
    compare("Gaussians", [("100,000 x 2", gaussians(100_000, 2), 0.3, 2)])


def solve(X, y, eps, weights, with_eta):
    best = ar.optimal_risk(X, y, eps, 2, sample_weight=weights)
    return best.surrogate_risk("logistic") if with_eta else best.risk


def sizes(cases):
    print_header("Gaussians, l2", "eps", "job", "answer", "seconds", "MiB")
    for n_rows, n_columns, eps, job in cases:
        X, y = gaussians(n_rows, n_columns)
        weights = np.random.default_rng(1).uniform(0.1, 1, n_rows) if job == "weighted" else None
        for warming in (3000, 30_000):
            solve(X[:warming], y[:warming], eps, None, True)
        work = partial(solve, X, y, eps, weights, job == "logistic")
        seconds, memory, answer = measure(work, budget=2)
        print_row(f"{n_rows:,} x {n_columns}", eps, job, f"{answer:.5f}", seconds, round(memory))


def rows():
    sizes((n, 2, 0.3, job) for job in ("floor", "weighted", "logistic") for n in (10**5, 10**6))
    logistic = ar.gaussian_optimum([-1, 0], [1, 0], eps=0.3, norm=2).surrogate_risk("logistic")
    print(f"\nThe population's floor is {norm.sf(0.7):.5f}, and logistic optimum {logistic:.5f}.")


def columns():
    sizes((n, d, eps, "floor") for d, eps in ((6, 0.4), (20, 1.5)) for n in (10**5, 10**6))


def classes():
    X, y = images()
    print_header("60,000 images", "pairwise", "lower", "upper", "seconds", "MiB")
    for eps, p in ((2.5, 2), (0.3, np.inf)):
        ar.optimal_risk(X[:9000], y[:9000], eps, p, time_limit=2)

        def bounds(eps=eps, p=p):
            best = ar.optimal_risk(X, y, eps, p)
            return [f"{bound:.2%}" for bound in (best.pairwise_bound, best.lower, best.upper)]

        seconds, memory, found = measure(bounds, repeats=1)
        print_row(f"l{p:g} {eps}", *found, seconds, round(memory))


def search():
    """Finding the pairs alone, beside a bare float32 product over the same pairs."""
    from advrisk.optimal.resources import Resources
    from advrisk.optimal.solving import class_graph
    from advrisk.problem import make_problem

    X, y = images()

    def ours(eps, p):
        problem = make_problem(X, y, eps=eps, norm=p)
        graph_of = partial(class_graph, problem, problem.class_rows, resources=Resources())
        return sum(graph_of(sides).count() for sides in problem.geometry.all_sides)

    by_class, out = [X[y == k] for k in range(10)], np.empty((6000, 6000), np.float32)
    pairs = [(a, b) for k, a in enumerate(by_class) for b in by_class[:k]]
    product = best_time(lambda: [np.matmul(a, b.T, out=out).shape for a, b in pairs], repeats=1)[0]
    print_header("60,000 images", "conflicts", "search s", "product s", "share")
    for eps, p in ((2.5, 2), (0.3, np.inf)):
        seconds, count = best_time(partial(ours, eps, p), repeats=2)
        print_row(f"l{p:g} {eps}", count, seconds, product, seconds / product)


PARTS = {part.__name__: part for part in (peer, rows, columns, classes, search)}


def main(names=()):
    for name in names or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
