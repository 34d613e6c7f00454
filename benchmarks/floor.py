"""The floor, the surrogate optimum and the curve, beside the library pipeline.

python -m benchmarks.floor [l2 linf l1 continuous tables surrogate curve]
"""

import sys
from functools import partial

import numpy as np

import advrisk as ar
from benchmarks import peers, tables
from benchmarks.harness import best_time, geometric_mean, measure, print_header, print_row
from tests.data import fashion


def images(*classes, noise=0.0):
    X, y = fashion(*classes)
    X = X.astype(np.float32) / 255
    return X + noise * np.random.default_rng(0).standard_normal(X.shape, np.float32), y


def our_floor(X, y, eps, p):
    return ar.optimal_risk(X, y, eps, p).errors


def our_logistic(X, y, eps, p):
    return ar.optimal_risk(X, y, eps, p).surrogate_risk("logistic")


def compare(title, cases, ours=our_floor, theirs=peers.floor):
    print_header(title, "answer", "advrisk s", "MiB", "pipeline s", "MiB", "ratio", "its answer")
    ratios = []
    for name, (X, y), eps, p in cases:
        ours(X, y, eps, p)
        seconds, memory, answer = measure(partial(ours, X, y, eps, p), repeats=25, budget=1)
        slow, more_memory, other = measure(partial(theirs, X, y, eps, p), repeats=25, budget=2)
        ratios.append(slow / seconds)
        same = "same" if np.allclose(answer, other, rtol=0, atol=1e-9) else f"{other:.10g}"
        row = f"{name}, l{p:g} {np.max(eps):g}", f"{answer:.10g}", seconds, round(memory)
        print_row(*row, slow, round(more_memory), ratios[-1], same)
    print(f"\nGeometric mean of the ratios: {geometric_mean(ratios):.3g}")


def pair_cases(pairs, radii, p, noise=0.0):
    for pair in pairs:
        data = images(*pair, noise=noise)
        yield from ((f"{pair[0]} v {pair[1]}", data, eps, p) for eps in radii)


def l2():
    compare("Fashion-MNIST", pair_cases([(0, 6), (2, 4), (7, 9)], (2, 3, 4), 2))


def linf():
    compare("Fashion-MNIST", pair_cases([(0, 6)], (0.2, 0.4), np.inf))


def l1():
    compare("Fashion-MNIST", pair_cases([(0, 6)], (30, 40), 1))


def continuous():
    noisy = partial(pair_cases, [(0, 6)], noise=0.01)
    X = np.random.default_rng(0).standard_normal((12_000, 256), np.float32)
    isotropic = "isotropic, 256 columns", (X, np.arange(12_000) % 2), 10, 2
    compare(
        "Unquantised", [*noisy((2, 3, 4), 2), *noisy((0.3,), np.inf), *noisy((30,), 1), isotropic]
    )


def table_cases():
    for name, eps, p in TABLE_CASES:
        X, y = tables.load(name)
        yield f"{name} {X.shape[0]:,} x {X.shape[1]}", (X, y), eps, p
    for rows, columns, eps, p in GAUSSIAN_CASES:
        yield f"Gaussian {rows:,} x {columns}", gaussians(rows, columns), eps, p


TABLE_CASES = [
    ("wine", 0.02, np.inf),
    ("wine", 0.04, np.inf),
    ("wine", 0.05, 2),
    ("wine", 0.1, 1),
    ("churn", 0.1, np.inf),
    ("diamonds", 0.002, np.inf),
    ("diamonds", 0.01, np.inf),
    ("diamonds", 0.01, 2),
]
GAUSSIAN_CASES = [
    (5000, 2, 0.1, 2),
    (50_000, 2, 0.01, 2),
    (20_000, 4, 0.1, np.inf),
    (50_000, 8, 0.5, 2),
]


def gaussians(rows, columns, seed=0):
    """Unit Gaussians whose means lie at -1 and +1 on the first axis."""
    random = np.random.default_rng(seed)
    y, X = random.integers(2, size=rows), random.standard_normal((rows, columns))
    X[:, 0] += 2 * y - 1
    return X, y


def real_tables():
    compare("Table", table_cases())


def surrogate():
    cases = pair_cases([(0, 6), (2, 4)], (2, 3, 4), 2)
    compare("Logistic optimum", cases, our_logistic, peers.logistic_optimum)
    best = ar.optimal_risk(*images(0, 6), 3, 2)
    best.surrogate_risk("logistic")
    print(f"A further loss: {best_time(partial(best.surrogate_risk, 'savage'))[0] * 1e3:.2g} ms")


def curve():
    def ours(X, y, radii, p):
        return round(ar.risk_curve(X, y, radii, p).risk.sum() * len(y))

    cases = pair_cases([(0, 6), (7, 9)], [np.linspace(1, 4, 20)], 2)
    compare("20 radii from 1 (errors summed)", cases, ours, lambda *case: sum(peers.curve(*case)))


PARTS = {f.__name__: f for f in (l2, linf, l1, continuous, surrogate, curve)} | {
    "tables": real_tables
}


def main(names=()):
    for name in names or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
